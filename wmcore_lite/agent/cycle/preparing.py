"""Checks and makes what a job needs on disk. A scheduler would accept it without, and then hold it."""

import contextlib
import errno
import functools
import os
import stat
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wmcore_lite.agent.folders import AGENTS_FILES
from wmcore_lite.agent.proxy import expiry_of
from wmcore_lite.config.schema import Config
from wmcore_lite.disks import is_full
from wmcore_lite.errors import ConfigError
from wmcore_lite.parameters.payload import Payload
from wmcore_lite.plugin import Declined, Receipt, Refused, Submission
from wmcore_lite.wording import timestamp

_PATH_FAULTS = (errno.EEXIST, errno.ENOTDIR, errno.ENOENT, errno.EACCES, errno.EPERM, errno.ENAMETOOLONG)


class _Files(NamedTuple):
    """The files that a job takes in and leaves. Many jobs have the same."""

    executable: str | None
    transfer_executable: bool
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    proxy: str | None
    stdin: str | None
    image: str | None


def _files_of(submission: Submission) -> _Files:
    payload = submission.payload
    transfers = submission.job.transfer_executable
    stdin = payload.stdin and os.path.join(payload.folder or ".", payload.stdin)
    image = submission.job.container_image
    return _Files(payload.executable, transfers, payload.input_files, payload.output_files, payload.proxy, stdin, image)


class Preparer:
    """The file checks and folders of one batch. It looks only once at each file that the jobs share."""

    def __init__(self, config: Config) -> None:
        self.config_error: ConfigError | None = None
        self._options = config.submit
        self._exists = functools.cache(os.path.exists)
        self._readable = functools.cache(lambda path: os.access(path, os.R_OK))
        self._is_folder = functools.cache(os.path.isdir)
        self._unreadable_within = functools.cache(_unreadable_within)
        self._has_windows_line_ends = functools.cache(_has_windows_line_ends)
        self._expiry_of = functools.cache(expiry_of)
        self._fault_of = functools.cache(self._fault)
        self._make_folder = functools.cache(_make_folder)

    def prepare(self, submission: Submission, attempt_number: int) -> Receipt | None:
        """Check the job's files and make its folder. Returns a receipt only if the job cannot be sent."""
        token = submission.token
        payload = submission.payload
        obstacle = self._missing_config_file(submission) or self._expired_proxy(payload)
        if obstacle:
            return Declined(token, obstacle)
        fault = self._fault_of(_files_of(submission))
        if fault:
            return Refused(token, fault)
        folder = payload.folder or "."
        try:
            has_room = self._make_folder(folder)
            if not has_room:
                return Declined(token, f"The disk of {_mount_point(Path(folder))}, where its files go, is full")
            if submission.job.submit_commands:
                for other in _other_folders(payload):
                    self._make_folder(other)
            if attempt_number > 1:
                _clear_last_attempt(submission, Path(folder), attempt_number - 1)
        except OSError as error:
            if submission.job.cache_dir and error.errno in _PATH_FAULTS:
                return Refused(token, f"Its folder {folder} cannot be made: {error.strerror}")
            return Declined(token, f"Its folder cannot be made ready in {Path(folder).parent}: {error.strerror}")
        return None

    def _missing_config_file(self, submission: Submission) -> str | None:
        """Why a file that the config names cannot be used. That holds back the jobs that need it, and fails none."""
        job = submission.job
        needed = {"executable": not job.executable, "unpacker": bool(job.sandbox), "proxy": not job.proxy_path}
        for key, is_needed in needed.items():
            path = getattr(self._options, key)
            if is_needed and path and not self._readable(path):
                fault = self._why_unreadable(path)
                self.config_error = ConfigError(f"submit.{key}: {path} {fault}; jobs wait until that is mended")
                return str(self.config_error)
        return None

    def _why_unreadable(self, path: str) -> str:
        return "cannot be read" if self._exists(path) else "does not exist"

    def _expired_proxy(self, payload: Payload) -> str | None:
        expiry = payload.proxy and self._expiry_of(payload.proxy)
        if expiry and expiry <= time.time():
            return f"The proxy {payload.proxy} expired at {timestamp(expiry)}"
        return None

    def _fault(self, files: _Files) -> str | None:
        return self._missing_file(files) or self._name_clash(files) or self._unstartable_script(files)

    def _unstartable_script(self, files: _Files) -> str | None:
        if files.transfer_executable and self._has_windows_line_ends(str(files.executable)):
            return f"Its executable {files.executable} is a script with Windows line ends; run dos2unix on it"
        return None

    def _missing_file(self, files: _Files) -> str | None:
        if files.executable is None:
            return "It names no executable, and the config has no submit.executable"
        needed = []
        if files.transfer_executable:
            needed.append(("executable", files.executable))
        needed += [("input file", path) for path in files.inputs if "://" not in path]
        if files.proxy:
            needed.append(("proxy", files.proxy))
        if files.stdin:
            needed.append(("standard input", files.stdin))
        # Only workers need mount CVMFS.
        image_is_here = files.image and "://" not in files.image and not files.image.startswith("/cvmfs/")
        if files.image and image_is_here and not self._readable(files.image):
            return f"Its container_image {files.image} {self._why_unreadable(files.image)}"
        for kind, path in needed:
            if not self._readable(path):
                return f"Its {kind} {path} {self._why_unreadable(path)}"
            within = self._is_folder(path) and self._unreadable_within(path)
            if within:
                return f"Its {kind} {within} {self._why_unreadable(within)}"
        return None

    def _name_clash(self, files: _Files) -> str | None:
        """Which two files would take each other's place, since files lose their folders on the way in and out."""
        inputs = list(files.inputs)
        if files.proxy:
            inputs.append(files.proxy)
        if files.transfer_executable:
            inputs.append(str(files.executable))
        pair = self._same_name(inputs)
        if pair:
            return f"Its inputs {pair[0]} and {pair[1]} would have the same name on the worker"
        outputs: dict[str, str] = {}
        for output in files.outputs:
            if output.endswith("/"):
                continue
            path = os.path.normpath(output)
            first = outputs.setdefault(os.path.basename(path), path)
            if first != path:
                return f"Its outputs {first} and {path} would have the same name in its folder"
        return None

    def _same_name(self, paths: Sequence[str]) -> tuple[str, str] | None:
        """The first two of these inputs that would have the same name on the worker."""
        if len(paths) < 2:
            return None
        by_name: dict[str, list[str]] = {}
        for path in dict.fromkeys(_with_contents(paths)):
            by_name.setdefault(os.path.basename(path), []).append(path)
        for alike in by_name.values():
            if len(alike) < 2:
                continue
            if not all(map(self._is_folder, alike)):
                return alike[0], alike[1]
            # Folders of one name are merged, which loses nothing unless what they hold clashes too.
            pair = self._same_name([f"{folder}/" for folder in alike])
            if pair:
                return pair
        return None


def _has_windows_line_ends(executable: str) -> bool:
    if not os.path.isfile(executable):
        return False
    with contextlib.suppress(OSError), open(executable, "rb") as file:
        first_line = file.readline(256)
        return first_line.startswith(b"#!") and first_line.endswith(b"\r\n")
    return False


def _other_folders(payload: Payload) -> set[str]:
    """Those that its streams and its remapped outputs go to."""
    paths = [path for path in (payload.stdout, payload.stderr, *payload.remaps.values()) if "://" not in path]
    return {os.path.dirname(os.path.join(payload.folder or ".", path)) for path in paths if path != os.devnull}


def _make_folder(name: str) -> bool:
    """Returns whether its disk has room."""
    folder = Path(name)
    folder.mkdir(parents=True, exist_ok=True)
    return not is_full(folder)


def _unreadable_within(folder: str) -> str | None:
    """A file in this folder, at any depth, that cannot be copied. On a worker that would look like the site's fault."""
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            path = os.path.join(parent, name)
            if not os.access(path, os.R_OK):
                return path
    return None


def _with_contents(paths: Sequence[str]) -> Iterator[str]:
    """The paths, with what the folder holds in place of each that ends in a slash."""
    for path in paths:
        if not path.endswith("/"):
            yield path
        elif os.path.isdir(path):
            yield from (path + name for name in sorted(os.listdir(path)))


def _mount_point(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if path.is_mount())


def _clear_last_attempt(submission: Submission, folder: Path, last_attempt: int) -> None:
    """Keep what the last attempt left from passing for the new one's output, or from being in its way."""
    if submission.job.cache_dir:
        # The folder is the user's and may be shared, so nothing is moved.
        for name in submission.payload.output_files:
            _make_writable(folder / Path(name).name)
        return
    payload = submission.payload
    inputs = [Path(path) for path in (*payload.input_files, payload.executable, payload.proxy) if path]
    for path in list(folder.iterdir()):
        if AGENTS_FILES.fullmatch(path.name) or any(each.is_relative_to(path) for each in inputs):
            continue
        archive = folder / f"attempt.{last_attempt}"
        archive.mkdir(exist_ok=True)
        _make_writable(path)  # A folder cannot be moved otherwise.
        path.rename(archive / path.name)


def _make_writable(path: Path) -> None:
    paths = [path]
    if path.is_dir() and not path.is_symlink():
        paths += path.rglob("*")
    for each in paths:
        if not each.exists() or each.is_symlink():
            continue
        mode = each.stat().st_mode
        if not mode & stat.S_IWUSR:
            each.chmod(mode | stat.S_IWUSR)
