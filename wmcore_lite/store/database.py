"""The connection: durable, shared between processes, and with errors that say what to do."""

import contextlib
import functools
import itertools
import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec

from wmcore_lite.batches import batches
from wmcore_lite.errors import DiskError, StoreError
from wmcore_lite.locks import POLLER_LOCK, file_lock, is_locked
from wmcore_lite.store.migrations import format_version, migrate
from wmcore_lite.users import create_file

if TYPE_CHECKING:
    import sqlite_utils

T = TypeVar("T")
R = TypeVar("R", bound=NamedTuple)

LOCK_WAIT_SECONDS = 60
# How long a change of many jobs keeps the write lock at a time.
LOCK_TURN_SECONDS = 0.6
# A process that waits for the lock tries again every tenth of a second.
LOCK_PAUSE_SECONDS = 0.12
ROWS_AT_ONCE = 5000
# Jobs' environments can hold secrets.
PRIVATE = 0o600
# Enterprise Linux 9 has 3.34, so the SQL here uses nothing newer, such as RETURNING.
OLDEST_SQLITE = (3, 34)

_LIST_PARAMETER = re.compile(r"\bIN :(\w+)")

_ADVICE = {
    sqlite3.SQLITE_BUSY: "another process holds it locked; try again once that has ended",
    sqlite3.SQLITE_FULL: "the disk is full; free some space and try again",
    sqlite3.SQLITE_IOERR: "it cannot be written; check the disk for space and faults",
    sqlite3.SQLITE_READONLY: "it is read-only for this user",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened; check the folder, its permissions and the disk's free space",
    sqlite3.SQLITE_CORRUPT: "it is damaged; keep the file, and restore a backup",
    sqlite3.SQLITE_NOTADB: "it is damaged, or is not a state database; keep the file, and restore a backup",
}


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _lenient_text(stored: bytes) -> str:
    return stored.decode(errors="replace")


@functools.cache
def _with_lists_expanded(sql: str) -> tuple[str, frozenset[str]]:
    """The statement as SQLite takes it, and the names of its parameters that are lists."""
    names = frozenset(_LIST_PARAMETER.findall(sql))
    return _LIST_PARAMETER.sub(r"IN (SELECT value FROM json_each(:\1))", sql), names


def _bound(sql: str, parameters: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """A list goes as one JSON parameter, so that SQLite's limit on their number does not bear on it."""
    expanded, list_names = _with_lists_expanded(sql)
    lists = {name: as_json(list(parameters[name])) for name in list_names}
    return expanded, parameters | lists


@functools.cache
def _row_type(columns: tuple[str, ...]) -> type[msgspec.Struct]:
    # Much faster to read by name than sqlite3.Row is.
    return msgspec.defstruct("Row", columns, gc=False)


class Database:
    """One connection to the state database.

    Parameters go by name. In `WHERE id IN :ids`, the parameter is any iterable, of any length.
    """

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise StoreError(f"this Python has SQLite {sqlite3.sqlite_version}, and 3.34 or later is needed")
        self.path = path
        self.on_rollback: list[Callable[[], None]] = []
        self._read_only = False
        self._locked_at = 0.0
        self._will_commit = True
        self._nested = 0
        try:
            create_file(path, PRIVATE)
        except OSError as error:
            raise StoreError(f"{path}: {error.strerror}") from error
        if not os.access(path, os.W_OK):
            self._open_for_reading()
            return
        try:
            self._open_for_writing()
        except DiskError:
            # Reports and `purge --files` must work on a full disk.
            self._open_for_reading()
            if self._version() != format_version():
                self.close()
                raise

    def _connect(self, query: str) -> None:
        with self._explained():
            self._connection = sqlite3.connect(
                f"{self.path.absolute().as_uri()}?{query}",
                uri=True,
                timeout=LOCK_WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )

    def _open_for_writing(self) -> None:
        self._read_only = False
        self._connect("mode=rw")
        try:
            self._prepare()
        except StoreError:
            self.close()
            raise

    def _open_for_reading(self) -> None:
        """It makes no file: one of another user's would lock the owner out, and a full disk takes none."""
        self._read_only = True
        log = self.path.with_name(f"{self.path.name}-wal")
        in_use = log.exists() and log.stat().st_size > 0
        self._connect("mode=ro" if in_use else "immutable=1")
        if self._version() != format_version() and not os.access(self.path, os.W_OK):
            raise StoreError(f"{self.path}: its format is older, and only a user who can write it can upgrade it")

    def require_writable(self) -> None:
        """A database that was opened on a full disk is opened again, since there may be room by now."""
        if not self._read_only:
            return
        if not os.access(self.path, os.W_OK):
            raise StoreError(f"{self.path}: {_ADVICE[sqlite3.SQLITE_READONLY]}")
        self.close()
        try:
            self._open_for_writing()
        except StoreError:
            self._open_for_reading()
            raise

    def _prepare(self) -> None:
        # FULL: an attempt must be on disk before its job is submitted, even if the power then fails.
        for pragma in (
            "synchronous = FULL",
            "foreign_keys = ON",
            "cache_size = -32000",
            "wal_autocheckpoint = 10000",
            "journal_size_limit = 64000000",
        ):
            self.run(f"PRAGMA {pragma}")
        if self._version() == format_version():
            return
        marker = self.path.with_suffix(".created")
        # Changing the journal mode does not wait for another process that is doing the same.
        with file_lock(self.path.with_suffix(".lock"), LOCK_WAIT_SECONDS):
            if self._version() == 0 and self.value("SELECT count(*) FROM sqlite_master"):
                raise StoreError(f"{self.path}: it is another program's database")
            # SQLite takes a file that was cut to nothing for a new database.
            if self._version() == 0 and marker.exists():
                raise StoreError(
                    f"{self.path}: it is missing or empty, though this folder has had one. "
                    f"Restore a backup; or, to start again with no jobs, delete {marker}"
                )
            if 0 < self._version() < format_version() and is_locked(self.path.with_name(POLLER_LOCK)):
                raise StoreError(
                    f"{self.path}: the poller of an older release is using it. Restart that with this release, "
                    "which then upgrades the database; nothing was changed"
                )
            self.run("PRAGMA journal_mode = WAL")
            with self.tables(writing=True) as tables:
                migrate(tables)
            with contextlib.suppress(OSError):
                create_file(marker)

    def _version(self) -> int:
        version: int = self.value("PRAGMA user_version")
        if version > format_version():
            raise StoreError(
                f"{self.path}: a newer wmcore_lite wrote it (format {version}; this one reads up to "
                f"{format_version()}). Upgrade wmcore_lite; nothing was changed"
            )
        return version

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # The rest is detail.
            advice = _ADVICE.get(code)
            if advice is None:
                raise
            message = f"{self.path}: {advice} ({error})"
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                raise DiskError(message) from error
            raise StoreError(message) from error

    @contextlib.contextmanager
    def transaction(self, *, commit: bool = True) -> Iterator[None]:
        """Takes the write lock at once: a deferred transaction fails, and does not wait, against a second writer."""
        if self._connection.in_transaction:
            self._nested += 1
            try:
                yield
            finally:
                self._nested -= 1
            return
        self.require_writable()
        with self._explained():
            self._begin()
            self._will_commit = commit
            committed = False
            try:
                yield
                if commit:
                    self._connection.execute("COMMIT")
                    committed = True
            finally:
                if not committed:
                    self._roll_back()

    def _begin(self) -> None:
        self._connection.execute("BEGIN IMMEDIATE")
        self._locked_at = time.monotonic()

    def _roll_back(self) -> None:
        for forget in self.on_rollback:
            forget()
        self._connection.rollback()

    def let_others_write(self) -> None:
        """End this transaction, if it has had the lock for long, and begin another after a pause.

        Call it only where what is written so far may stand alone, and what follows does not need it. Within a
        caller's transaction it does nothing, since that may have to stay whole.
        """
        if self._nested or time.monotonic() - self._locked_at < LOCK_TURN_SECONDS:
            return
        with self._explained():
            if self._will_commit:
                self._connection.execute("COMMIT")
            else:
                self._roll_back()
            time.sleep(LOCK_PAUSE_SECONDS)
            self._begin()

    def in_turns(self, items: Iterable[T]) -> Iterator[list[T]]:
        """The items in batches, between which others may write."""
        for batch in batches(items, ROWS_AT_ONCE):
            self.let_others_write()
            yield batch

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads that all see the same state, and keep no writer waiting."""
        self._connection.execute("BEGIN")
        try:
            yield
        finally:
            self._connection.rollback()

    @contextlib.contextmanager
    def tables(self, *, writing: bool) -> Iterator["sqlite_utils.Database"]:
        """sqlite-utils' table API. It takes 0.1 s to load, so it is only for commands that are seldom run."""
        import sqlite_utils

        # Its own transactions are deferred, so writes go within one of ours.
        scope = self.transaction() if writing else self._explained()
        with scope:
            yield sqlite_utils.Database(self._connection, recursive_triggers=False, execute_plugins=False)

    def run(self, sql: str, /, **parameters: object) -> int:
        """Returns the number of rows changed."""
        self.require_writable()
        with self._explained():
            return self._connection.execute(*_bound(sql, parameters)).rowcount

    def run_many(self, sql: str, rows: Iterable[Mapping[str, object]]) -> int:
        """Once for each row of parameters, none of which is a list."""
        with self.transaction(), self._explained():
            return self._connection.executemany(sql, rows).rowcount

    def rows(self, sql: str, /, **parameters: object) -> list[Any]:
        """Tuples, for a few columns that are unpacked at once."""
        _, rows = self._fetch(sql, parameters)
        return rows

    def named_rows(self, sql: str, /, **parameters: object) -> list[Any]:
        """Rows with an attribute for each column."""
        columns, rows = self._fetch(sql, parameters)
        return list(itertools.starmap(_row_type(columns), rows))

    def records(self, kind: type[R], sql: str, /, **parameters: object) -> list[R]:
        """Rows as that named tuple. The columns must have the names and the order of its fields."""
        columns, rows = self._fetch(sql, parameters)
        if columns != kind._fields:
            raise TypeError(f"{kind.__name__} has the fields {kind._fields}, and the query gives {columns}")
        return list(map(kind._make, rows))

    def column(self, sql: str, /, **parameters: object) -> list[Any]:
        return [value for (value,) in self.rows(sql, **parameters)]

    def value(self, sql: str, /, **parameters: object) -> Any:
        """None if there is no row."""
        values = self.column(sql, **parameters)
        return values[0] if values else None

    def _fetch(self, sql: str, parameters: dict[str, object]) -> tuple[tuple[str, ...], list[Any]]:
        """The names of the columns, and the rows."""
        statement = _bound(sql, parameters)
        with self._explained():
            try:
                cursor = self._connection.execute(*statement)
                rows = cursor.fetchall()
            except sqlite3.OperationalError as error:
                if "decode to UTF-8" not in str(error):
                    raise
                # A damaged byte must cost one row, and not every query that reads it.
                self._connection.text_factory = _lenient_text
                cursor = self._connection.execute(*statement)
                rows = cursor.fetchall()
        return tuple(name for name, *_ in cursor.description), rows

    def copy_to(self, file: Path) -> None:
        """The file appears only once it is whole, on disk, and found to be sound."""
        partial = file.with_name(f".{file.name}.{os.getpid()}.partial")
        try:
            create_file(partial, PRIVATE)
            with contextlib.closing(sqlite3.connect(partial, isolation_level=None)) as copy:
                self._connection.backup(copy)
                (report,) = copy.execute("PRAGMA integrity_check(1)").fetchone()
                if report != "ok":
                    raise sqlite3.DatabaseError(f"it is damaged: {' '.join(report.split())}")
                # If it is ever restored, its first cycle must compare every job.
                copy.execute("UPDATE backends SET compared_at = NULL, restored = 1")
            partial.replace(file)
        except (OSError, sqlite3.DatabaseError) as error:
            with contextlib.suppress(OSError):
                partial.unlink()
            raise StoreError(f"cannot copy {self.path} to {file}: {error}") from error

    def close(self) -> None:
        self._connection.close()
