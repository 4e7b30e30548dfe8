"""What batch jobs are known by: what each array holds, what we removed, and what each run recorded.

The runs write their records in the shared folder. All else is in the plugin's notes, and so in every backup.
"""

import contextlib
import json
import os
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, MutableMapping, Sequence
from pathlib import Path
from typing import NamedTuple

from wmcore_lite.errors import SchedulerError
from wmcore_lite.plugin import Usage
from wmcore_lite_plugins.batch.commands import whole_number
from wmcore_lite_plugins.batch.dialect import Entry
from wmcore_lite_plugins.batch.usage import measured_by_wrapper

ARRAY_SUFFIX = "_a"
# So that an array whose submit timed out is still recognised if it turns up late.
MANIFEST_KEPT_SECONDS = 86_400
MOST_FOLDERS_REMEMBERED = 5

# The keys of the notes.
_ARRAY, _REMOVED, _HOLDING, _FOLDERS = "array ", "removed", "holding", "folders of runs"


class Run(NamedTuple):
    """What the wrapper wrote. With neither an exit code nor a fault, it has started and not ended."""

    batch_id: str
    queue: str | None
    cores: int | None
    exit_code: int | None
    fault: str | None  # The site's.
    lacks: str | None  # An output that the payload did not make.
    written_at: float
    usage: Usage | None = None

    @property
    def ended(self) -> bool:
        return self.exit_code is not None or self.fault is not None


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turn an error of the file system into one that a cycle reports."""
    try:
        yield
    except OSError as error:
        raise SchedulerError(f"{error.filename}: {error.strerror}") from error


class Ledger:
    """A batch plugin's own records: its notes, and the folder in which runs leave theirs."""

    def __init__(self, notes: MutableMapping[str, str], shared: Path) -> None:
        self.runs = shared
        self._notes = notes
        self._manifests: dict[str, list[str]] = {}
        self._folders = [shared]

    def prepare(self) -> None:
        """Queued jobs write to the folder that they were sent with, so earlier ones are remembered."""
        with explained():
            self.runs.mkdir(parents=True, exist_ok=True)
        known = json.loads(self._notes.get(_FOLDERS, "[]"))
        folders = list(dict.fromkeys([str(self.runs), *known]))[:MOST_FOLDERS_REMEMBERED]
        if folders != known:
            self._notes[_FOLDERS] = json.dumps(folders)
        self._folders = list(map(Path, folders))

    def take_over_files(self, folder: Path) -> None:
        """Format 1 kept the notes as files in the plugin's own folder."""
        with explained():
            for file in folder.glob("arrays/*"):
                self.note_array(file.name, file.read_text().split())
            self.mark_removed(file.name for file in folder.glob("removed/*"))
            for file in folder.glob("holding"):
                self.note_holding(file.read_text().split())
            shutil.rmtree(folder)

    def name_for(self, tokens: Sequence[str]) -> str:
        """The job's name. For an array, its tokens are on disk before this returns."""
        if len(tokens) == 1:
            return tokens[0]
        name = tokens[0] + ARRAY_SUFFIX
        self.note_array(name, tokens)
        return name

    def note_array(self, name: str, tokens: Sequence[str]) -> None:
        if name.endswith(ARRAY_SUFFIX) and self._manifest(name) != list(tokens):
            self._notes[_ARRAY + name] = " ".join([str(time.time()), *tokens])
            self._manifests[name] = list(tokens)

    def _manifest(self, name: str) -> list[str]:
        return self._notes.get(_ARRAY + name, "").split()[1:]

    def token_of(self, entry: Entry) -> str | None:
        if not entry.name.endswith(ARRAY_SUFFIX):
            return entry.name
        if entry.name not in self._manifests:
            self._manifests[entry.name] = self._manifest(entry.name)
        tokens = self._manifests[entry.name]
        if entry.position is None or not 0 <= entry.position < len(tokens):
            return None
        return tokens[entry.position]

    def start_look(self) -> None:
        """Another process may have sent arrays since the last one."""
        self._manifests.clear()

    def run_of(self, token: str) -> Run | None:
        if "/" in token:  # Anyone can give a job a name like ours.
            return None
        with explained():
            for folder in self._folders:
                with contextlib.suppress(FileNotFoundError), (folder / token).open(errors="replace") as file:
                    return _run(file.read(4096).splitlines(), os.fstat(file.fileno()).st_mtime)
        return None

    def mark_removed(self, tokens: Iterable[str]) -> None:
        self._save_words(_REMOVED, self.removed().union(tokens))

    def removed(self) -> set[str]:
        return set(self._notes.get(_REMOVED, "").split())

    def note_holding(self, batch_ids: Collection[str]) -> None:
        self._save_words(_HOLDING, batch_ids)

    def holding(self) -> list[str]:
        return self._notes.get(_HOLDING, "").split()

    def _save_words(self, key: str, words: Collection[str]) -> None:
        text = " ".join(sorted(words))
        if text != self._notes.get(key, ""):
            self._notes[key] = text

    def forget(self, tokens: Collection[str]) -> None:
        self._save_words(_REMOVED, self.removed().difference(tokens))
        with explained():
            for token in tokens:
                for folder in self._folders:
                    (folder / token).unlink(missing_ok=True)

    def forget_arrays_but(self, listed_names: Collection[str]) -> None:
        for key in list(self._notes):
            if key.startswith(_ARRAY) and key.removeprefix(_ARRAY) not in listed_names:
                noted_at = float(self._notes[key].partition(" ")[0])
                if time.time() - noted_at > MANIFEST_KEPT_SECONDS:
                    del self._notes[key]


def _run(lines: Sequence[str], written_at: float) -> Run:
    fields = {}
    for line in lines:
        key, _, value = line.partition("=")
        fields[key] = value
    if "lacks an output" in fields.get("fault", ""):  # The wrapper of format 1 said it so.
        fields |= {"exit": "0", "lacks": "an output"}
        del fields["fault"]
    return Run(
        batch_id=fields.get("batch_id", ""),
        queue=fields.get("queue") or None,
        cores=whole_number(fields.get("cores", "")),
        exit_code=whole_number(fields.get("exit", "")),
        fault=fields.get("fault"),
        lacks=fields.get("lacks"),
        written_at=written_at,
        usage=measured_by_wrapper(fields),
    )
