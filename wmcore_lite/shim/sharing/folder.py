"""A pool's temporary folder: what a child process needs to reach that pool, and no other."""

import contextlib
import dataclasses
import functools
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import wmcore_lite
from wmcore_lite.shim.common.programs import PROGRAMS

VARIABLE = "WMLITE_FAKE_POOL"

_HOOK = Path(__file__).with_name("import_hook.py")
# With this config, bindings and tools that are not the shim's find no daemon.
_CONFIG = """\
USER_CONFIG_FILE =
COLLECTOR_HOST =
SCHEDD_ADDRESS_FILE = /dev/null/fake-pool-has-no-real-schedd
SCHEDD_DAEMON_AD_FILE = $(SCHEDD_ADDRESS_FILE)
USE_JOBSETS = true
"""
# Variables that would override that config with the whereabouts of a real daemon.
_names_a_daemon = re.compile(r"_CONDOR_.*(_HOST|_ADDRESS_FILE|_AD_FILE|CONFIG_FILE|CONFIG_DIR)", re.I).fullmatch
# Where a shell looks when PATH is unset, as it is for most jobs.
_DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"


@dataclasses.dataclass(frozen=True)
class PoolFolder:
    """The folder with a pool's socket, its config, its `condor_*` programs and a `sitecustomize` module."""

    path: Path

    @classmethod
    @contextlib.contextmanager
    def temporary(cls, *, virtual: bool) -> Iterator["PoolFolder"]:
        """`virtual` tells child processes that the pool has a clock of its own."""
        folder = cls(Path(tempfile.mkdtemp(prefix="fake-pool-")).resolve())
        owner = os.getpid()
        try:
            folder._fill(virtual)
            yield folder
        finally:
            # A fork may leave the block too.
            if os.getpid() == owner:
                folder.remove()

    @property
    def socket(self) -> Path:
        return self.path / "socket"

    @property
    def config(self) -> Path:
        return self.path / "condor_config"

    @property
    def is_virtual(self) -> bool:
        return (self.path / "virtual").exists()

    def command(self, module: str) -> list[str]:
        """What calls `main(folder, arguments)` of a module with this process's Python, whatever the environment."""
        return [sys.executable, "-I", str(self.path / "run.py"), module]

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        """That environment, changed so that it leads to this pool."""
        environment = {name: value for name, value in given.items() if not _names_a_daemon(name)}
        # Pools may be nested, and only the innermost counts.
        outer = Path(given.get(VARIABLE, self.path))
        programs = str(self.path / "bin")
        search_path = given.get("PATH", _DEFAULT_PATH)
        # A test may have put programs of its own before ours.
        if programs not in _entries(search_path):
            environment["PATH"] = _led_by(programs, search_path, without=str(outer / "bin"))
        hook = str(self.path / "python")
        environment["PYTHONPATH"] = _led_by(hook, given.get("PYTHONPATH", ""), without=str(outer / "python"))
        return environment | {VARIABLE: str(self.path), "CONDOR_CONFIG": str(self.config)}

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        if self.path.exists():
            # A job has left a folder that is not writable.
            for parent, folders, _ in os.walk(self.path):
                _make_writable([Path(parent, name) for name in folders])
            shutil.rmtree(self.path, ignore_errors=True)

    def _fill(self, virtual: bool) -> None:
        self.config.write_text(_CONFIG)
        if virtual:
            (self.path / "virtual").touch()
        for part in ("bin", "python", "package"):
            (self.path / part).mkdir()
        (self.path / "python" / "sitecustomize.py").symlink_to(_HOOK)
        (self.path / "package" / "wmcore_lite").symlink_to(Path(wmcore_lite.__file__).parent)
        (self.path / "run.py").write_text(self._runner())
        self._add_programs()

    def _runner(self) -> str:
        search_path = [str(self.path / "package"), *filter(os.path.isabs, sys.path)]
        return (
            "import importlib, sys\n"
            f"sys.path += {search_path!a}\n"
            f"sys.exit(importlib.import_module(sys.argv[1]).main({str(self.path)!a}, sys.argv[2:]))\n"
        )

    def _add_programs(self) -> None:
        """Real tools that the shim lacks are covered too, and say that they are not simulated."""
        script = self.path / "tool"
        command = shlex.join(self.command("wmcore_lite.shim.tools.dispatch"))
        script.write_bytes(os.fsencode(f'#!/bin/sh\nexec {command} "${{0##*/}}" "$@"\n'))
        script.chmod(0o700)
        real = [name for entry in _entries(os.environ.get("PATH", "")) for name in _condor_programs(entry)]
        for name in {*PROGRAMS, *real}:
            (self.path / "bin" / name).symlink_to(script)


def _led_by(first: str, search_path: str, *, without: str) -> str:
    others = [entry for entry in _entries(search_path) if entry not in (first, without)]
    return os.pathsep.join([first, *others])


def _entries(search_path: str) -> list[str]:
    if not search_path:
        return []
    return search_path.split(os.pathsep)


@functools.lru_cache(maxsize=64)
def _condor_programs(folder: str) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name.startswith("condor_")]
    except OSError:
        return []


def _make_writable(folders: list[Path]) -> None:
    for folder in folders:
        if not folder.is_symlink():
            with contextlib.suppress(OSError):
                folder.chmod(0o700)
