"""Calls to an object in another process, over a Unix socket. Each call has a connection of its own, so any thread or
fork may make one.

The calls are pickled, which is safe only because the socket is in a folder that no other user can enter.
"""

import contextlib
import functools
import io
import os
import pickle
import socket
import threading
from collections.abc import Iterator, KeysView
from pathlib import Path
from typing import Any

import classad2
import htcondor2

# Fixed, since the two ends may be different versions of Python.
_PROTOCOL = 5


def call(path: Path, method: str, *args: Any, **kwargs: Any) -> Any:
    """Call a method, such as "daemon.query", of the object that is served there."""
    request = _pickled((method, args, kwargs))
    try:
        with socket.socket(socket.AF_UNIX) as connection, _short_name(path) as address:
            connection.settimeout(None)
            connection.connect(address)
            connection.sendall(request)
            with connection.makefile("rb") as reply:
                result, error = pickle.load(reply)
    except (OSError, EOFError, pickle.UnpicklingError) as cause:
        raise htcondor2.HTCondorException(f"Failed to connect to the fake pool in {path.parent}: {cause}") from None
    if error is not None:
        raise error
    return result


class Server:
    """The end that answers. It has no socket until `listen`, and no thread until `serve`."""

    def __init__(self, path: Path, target: object) -> None:
        self._path = path
        self._target = target
        self._owner = os.getpid()
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None
        self._thread: threading.Thread | None = None

    def listen(self) -> None:
        if os.getpid() != self._owner:
            return
        with self._lock:
            if self._socket is None:
                self._socket = _listening_socket(self._path)

    def serve(self) -> None:
        if os.getpid() != self._owner:
            return
        self.listen()
        with self._lock:
            if self._thread is None:
                self._thread = threading.Thread(target=self._accept, args=[self._socket], name="fake pool", daemon=True)
                self._thread.start()

    def close(self) -> None:
        if self._socket is None or os.getpid() != self._owner:
            return
        # This also wakes the thread from `accept`.
        self._socket.shutdown(socket.SHUT_RDWR)
        if self._thread:
            self._thread.join()
        self._socket.close()

    def _accept(self, listening: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = listening.accept()
                threading.Thread(target=self._answer, args=[connection], daemon=True).start()

    def _answer(self, connection: socket.socket) -> None:
        # A client may be killed at any moment.
        with contextlib.suppress(OSError), connection, connection.makefile("rb") as request:
            connection.settimeout(None)
            try:
                method, args, kwargs = pickle.load(request)
                function: Any = functools.reduce(getattr, method.split("."), self._target)
                reply = _pickled((function(*args, **kwargs), None))
            except Exception as error:  # noqa: BLE001 (the caller raises it)
                reply = _pickled((None, error))
            connection.sendall(reply)


def _listening_socket(path: Path) -> socket.socket:
    listening = socket.socket(socket.AF_UNIX)
    listening.settimeout(None)
    with _short_name(path) as address:
        listening.bind(address)
    listening.listen(socket.SOMAXCONN)
    return listening


@contextlib.contextmanager
def _short_name(path: Path) -> Iterator[str]:
    """A socket's address has room for only 107 bytes, which a deep TMPDIR uses up."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


class _Pickler(pickle.Pickler):
    """A pickler that also knows the bindings' objects, and views of dicts."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, classad2.ExprTree):
            return classad2.ExprTree, (repr(value),)
        if isinstance(value, classad2.ClassAd):
            return classad2.ClassAd, (repr(value),)
        if isinstance(value, htcondor2.Submit):
            return _description, (list(value.items()),)
        if isinstance(value, htcondor2.HTCondorException):
            return _exception, value.args
        if isinstance(value, KeysView):
            return list, (list(value),)
        return NotImplemented


def _description(commands: list[tuple[str, str]]) -> Any:
    description = htcondor2.Submit()
    description.update(commands)
    return description


def _exception(*args: object) -> Any:
    return htcondor2.HTCondorException(*args)


def _pickled(value: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer, _PROTOCOL).dump(value)
    return buffer.getvalue()
