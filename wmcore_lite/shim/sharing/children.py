"""Keeps the child processes of this one on a fake pool."""

import contextlib
import functools
import multiprocessing.process
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from wmcore_lite.shim.sharing.folder import PoolFolder
from wmcore_lite.shim.sharing.wire import Server

# The ways to start a process that run no fork handler. A child that starts in yet another way may find no socket.
_STARTERS = (
    (subprocess.Popen, "__init__"),
    (multiprocessing.process.BaseProcess, "start"),
    (os, "system"),
    (os, "posix_spawn"),
    (os, "posix_spawnp"),
)

# The pools in force, the innermost last. Each has its server, if it lives in this process.
_pools: list[tuple[PoolFolder, Server | None]] = []


@contextlib.contextmanager
def confined(folder: PoolFolder, server: Server | None = None) -> Iterator[None]:
    """Lead every child that starts in the block to that pool. The `server` gets its thread only with the first."""
    with contextlib.ExitStack() as undo:
        undo.enter_context(_environment(folder.environment(os.environ)))
        if not _pools:
            for owner, name in _STARTERS:
                start = getattr(owner, name)
                undo.callback(setattr, owner, name, start)
                setattr(owner, name, _confining(start))
        _pools.append((folder, server))
        undo.callback(_pools.remove, (folder, server))
        yield


@contextlib.contextmanager
def _environment(wanted: Mapping[str, str]) -> Iterator[None]:
    """Variables that are not changed here keep whatever the block makes of them."""
    changed = [name for name in {*os.environ, *wanted} if os.environ.get(name) != wanted.get(name)]
    before = {name: os.environ.get(name) for name in changed}
    _set_variables({name: wanted.get(name) for name in changed})
    try:
        yield
    finally:
        _set_variables(before)


def _set_variables(values: Mapping[str, str | None]) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _confining(start: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(start)
    def start_confined(*args: Any, **kwargs: Any) -> Any:
        if _pools and start.__qualname__ == "Popen.__init__":
            kwargs["env"] = _child_environment(kwargs.get("env"))
        _serve()
        return start(*args, **kwargs)

    return start_confined


def _child_environment(given: Mapping[Any, Any] | None) -> dict[str, str] | None:
    """An environment of the caller's own, or one that it has changed, could lead to a real pool."""
    folder, _ = _pools[-1]
    if given is not None:
        return folder.environment({os.fsdecode(name): os.fsdecode(value) for name, value in given.items()})
    return folder.environment(os.environ)


def _listen() -> None:
    for _, server in _pools[-1:]:
        if server:
            server.listen()


def _serve() -> None:
    for _, server in _pools[-1:]:
        if server:
            server.serve()


os.register_at_fork(before=_listen, after_in_parent=_serve)
