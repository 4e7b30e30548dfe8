"""File transfer, as between a job's initial folder and its sandbox. Supervisors import this, so it needs no library."""

import errno
import os
import shutil
from collections.abc import Mapping
from pathlib import Path, PurePath


class Transfer:
    """The copying of named files and folders from one folder to another."""

    def __init__(
        self, source: Path, destination: Path, keeps_paths: bool = False, remaps: Mapping[str, str] | None = None
    ) -> None:
        self._source = source
        self._destination = destination
        self._keeps_paths = keeps_paths
        self._remaps = {PurePath(name): new_name for name, new_name in (remaps or {}).items()}

    def copy(self, name: str) -> None:
        """A folder that is named with a final slash stands for its contents."""
        source = self._source / name
        arrives_as = self._arrives_as(name)
        # The folders of a kept path arrive first, even if the file itself is remapped.
        self._make_folder(self._remapped(arrives_as.parent), source)
        self._copy(source, arrives_as)

    def copy_as(self, name: str, new_name: str) -> None:
        self._copy(self._source / name, PurePath(new_name))

    def _arrives_as(self, name: str) -> PurePath:
        path = PurePath(name)
        if self._keeps_paths and not path.is_absolute():
            if ".." in path.parts:
                raise OSError(errno.EPERM, "Attempt to write to illegal sandbox path", name)
            return path
        if name.endswith("/"):
            return PurePath()
        return PurePath(path.name)

    def _remapped(self, name: PurePath) -> PurePath:
        """A remap of a folder applies to all in it that has none of its own."""
        for ancestor in (name, *name.parents):
            if ancestor in self._remaps:
                return PurePath(self._remaps[ancestor], name.relative_to(ancestor))
        return name

    def _make_folder(self, name: PurePath, for_source: Path) -> None:
        """HTCondor makes the folders of a relative path, but never the destination itself."""
        if name.parts and not name.is_absolute() and for_source.exists() and self._destination.exists():
            (self._destination / name).mkdir(parents=True, exist_ok=True)

    def _copy(self, source: Path, name: PurePath) -> None:
        new_name = self._remapped(name)
        target = self._destination / new_name
        self._make_folder(new_name.parent, source)
        if source.is_dir():
            target.mkdir(exist_ok=True)
            for inner in source.iterdir():
                self._copy(inner, name / inner.name)
            return
        if source.exists() and target.is_file() and not os.access(target, os.W_OK):
            target.unlink()
        shutil.copyfile(source, target)
        if target.is_file():
            shutil.copymode(source, target)
