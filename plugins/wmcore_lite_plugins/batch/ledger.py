"""The files by which batch jobs are known: what each array holds, what we removed, and what each run recorded."""

import contextlib
import os
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from wmcore_lite.errors import SchedulerError
from wmcore_lite_plugins.batch.dialect import Entry

ARRAY_SUFFIX = "_a"
# So that an array whose submit timed out is still recognised if it turns up late.
MANIFEST_KEPT_SECONDS = 86_400


class Run(NamedTuple):
    """What the wrapper wrote. With neither an exit code nor a fault, it has started and not ended."""

    batch_id: str
    queue: str | None
    cores: int | None
    exit_code: int | None
    fault: str | None
    written_at: float

    @property
    def ended(self) -> bool:
        return self.exit_code is not None or self.fault is not None


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SchedulerError(f"{error.filename}: {error.strerror}") from error


class Ledger:
    def __init__(self, own: Path, shared: Path) -> None:
        self.runs = shared
        self._arrays, self._removed, self._holding = own / "arrays", own / "removed", own / "holding"
        self._manifests: dict[str, list[str]] = {}

    def prepare(self) -> None:
        with _explained():
            for folder in (self.runs, self._arrays, self._removed):
                folder.mkdir(parents=True, exist_ok=True)

    def name_for(self, tokens: Sequence[str]) -> str:
        """The job's name. For an array, its tokens are on disk before this returns."""
        if len(tokens) == 1:
            return tokens[0]
        name = tokens[0] + ARRAY_SUFFIX
        with _explained():
            _write_durably(self._arrays / name, tokens)
        self._manifests.pop(name, None)
        return name

    def token_of(self, entry: Entry) -> str | None:
        if not entry.name.endswith(ARRAY_SUFFIX):
            return entry.name
        if entry.name not in self._manifests:
            self._manifests[entry.name] = [] if "/" in entry.name else _words(self._arrays / entry.name)
        tokens = self._manifests[entry.name]
        return tokens[entry.position] if entry.position is not None and 0 <= entry.position < len(tokens) else None

    def run_of(self, token: str) -> Run | None:
        with _explained():
            try:
                with (self.runs / token).open(errors="replace") as file:
                    lines, written_at = file.read(4096).splitlines(), os.fstat(file.fileno()).st_mtime
            except FileNotFoundError:
                return None
        said = {key: value for key, _, value in (line.partition("=") for line in lines)}
        cores, code = (int(said[key]) if said.get(key, "").isdecimal() else None for key in ("cores", "exit"))
        return Run(said.get("batch_id", ""), said.get("queue") or None, cores, code, said.get("fault"), written_at)

    def mark_removed(self, tokens: Iterable[str]) -> None:
        with _explained():
            for token in tokens:
                (self._removed / token).touch()

    def was_removed(self, token: str) -> bool:
        return (self._removed / token).exists()

    def note_holding(self, batch_ids: Sequence[str]) -> None:
        with _explained():
            _write_durably(self._holding, batch_ids) if batch_ids else self._holding.unlink(missing_ok=True)

    def holding(self) -> list[str]:
        return _words(self._holding)

    def forget(self, tokens: Iterable[str]) -> None:
        with _explained():
            for token in tokens:
                (self.runs / token).unlink(missing_ok=True)
                (self._removed / token).unlink(missing_ok=True)

    def forget_arrays_but(self, listed_names: Collection[str]) -> None:
        self._manifests.clear()
        with _explained():
            for file in self._arrays.iterdir():
                if file.name not in listed_names and time.time() - file.stat().st_mtime > MANIFEST_KEPT_SECONDS:
                    file.unlink()


def _words(path: Path) -> list[str]:
    with _explained():
        try:
            return path.read_text().split()
        except FileNotFoundError:
            return []


def _write_durably(path: Path, lines: Sequence[str]) -> None:
    with path.open("w") as file:
        file.write("\n".join(lines))
        file.flush()
        os.fsync(file.fileno())
