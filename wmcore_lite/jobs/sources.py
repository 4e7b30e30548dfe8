"""The jobs that a caller gives: job files, job dicts, or both."""

import contextlib
import io
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

from msgspec.structs import replace

from wmcore_lite.errors import InvalidJobError, UsageError
from wmcore_lite.jobs.entries import ActiveLimit, Entry, Item, Refusal
from wmcore_lite.jobs.files import GOES_ON, read_jobs
from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.parsing import JobParser, stated_identity

log = logging.getLogger(__name__)

STANDARD_INPUT = "-"
HTCONDOR_SUFFIXES = (".sub", ".submit", ".jdl", ".set", ".dag")
_NO_JOB = (
    "found no job; a job file is a JSON array of job dicts, or one job dict to a line, "
    f"unless its name ends in one of {', '.join(HTCONDOR_SUFFIXES)}"
)

FileOrDict = str | os.PathLike[str] | Mapping[str, Any]
GivenJobs = FileOrDict | Iterable[FileOrDict]


class JobSource:
    """The given jobs, read once and in order. A bad job is refused alone, and joins `refusals`."""

    def __init__(
        self, given: GivenJobs, on_refusal: Callable[[Refusal], None] | None = None, workflow: str | None = None
    ) -> None:
        """A list of files is checked now, before anything changes. Dicts may come from a generator of any length.

        `workflow` is that of HTCondor's files, and of the job dicts that name none.
        """
        self.refusals: list[Refusal] = []
        self.limits: list[ActiveLimit] = []  # Each is here before the first job that it bears on is given.
        self._workflow = workflow
        self._on_refusal = on_refusal
        self._held_json = False
        if isinstance(given, str | os.PathLike | Mapping):
            given = [given]
        if isinstance(given, list | tuple):
            _check_files([os.fspath(item) for item in given if isinstance(item, str | os.PathLike)])
        self._given = given

    def entries(self, parser: JobParser) -> Iterator[Entry]:
        for item in self._items(parser):
            if isinstance(item, Entry):
                self._held_json = True
                yield item._replace(job=self._in_workflow(item.job)) if self._workflow else item
            elif isinstance(item, ActiveLimit):
                self.limits.append(item)
            else:
                self._held_json |= _is_json(item)
                self.refuse(item)
        for warning in parser.warnings.values():
            log.warning("%s", warning)
        if self.refusals and not self._held_json:
            raise UsageError(_NO_JOB)

    def refuse(self, refusal: Refusal) -> None:
        if refusal.job:
            refusal = refusal._replace(job=self._in_workflow(refusal.job))
        self.refusals.append(refusal)
        self._tell(refusal)

    @contextlib.contextmanager
    def telling_afterwards(self) -> Iterator[None]:
        """Keep `on_refusal` waiting, since it must not run within a transaction."""
        on_refusal, self._on_refusal = self._on_refusal, None
        told = len(self.refusals)
        try:
            yield
        finally:
            self._on_refusal = on_refusal
        for refusal in self.refusals[told:]:
            self._tell(refusal)

    def _tell(self, refusal: Refusal) -> None:
        if self._on_refusal:
            self._on_refusal(refusal)

    def _in_workflow(self, job: Job) -> Job:
        return job if job.workflow else replace(job, workflow=self._workflow)

    def _items(self, parser: JobParser) -> Iterator[Item]:
        files_read: set[str] = set()
        folder = Path.cwd()
        for number, item in enumerate(self._given, 1):
            if not isinstance(item, str | os.PathLike):
                yield _read_dict(item, number, folder, parser)
            elif os.fspath(item) not in files_read:
                files_read.add(os.fspath(item))
                yield from _read_file(os.fspath(item), parser, self._workflow)


def _read_dict(job_dict: object, number: int, folder: Path, parser: JobParser) -> Entry | Refusal:
    place = "(job dicts)"
    try:
        return Entry(place, number, parser.parse(job_dict, folder))
    except InvalidJobError as error:
        return Refusal(place, number, stated_identity(job_dict), error.field, error.problem)


def _is_htcondors(name: str) -> bool:
    return name.lower().endswith(HTCONDOR_SUFFIXES)


def _read_file(name: str, parser: JobParser, workflow: str | None) -> Iterator[Item]:
    if _is_htcondors(name):
        from wmcore_lite.jobs.htcondor_files import read_file  # Slow to load, as HTCondor's parser is.

        yield from read_file(name, parser, workflow)
        return
    folder = Path.cwd()
    if not _is_piped(name):
        folder = Path(name).absolute().parent.resolve()
    shown_name = "(standard input)" if name == STANDARD_INPUT else name
    with _opened(name) as stream:
        yield from read_jobs(stream, shown_name, folder, parser)


def _is_piped(name: str) -> bool:
    """A pipe can be read only once, and has no folder of its own."""
    try:
        return name == STANDARD_INPUT or Path(name).is_fifo()
    except OSError as error:
        raise UsageError(f"{name}: {error.strerror}") from None


@contextlib.contextmanager
def _opened(name: str) -> Iterator[TextIO]:
    try:
        stream = sys.stdin.buffer if name == STANDARD_INPUT else open(name, "rb")  # noqa: SIM115
    except OSError as error:
        raise UsageError(f"{name}: {error.strerror}") from None
    # A byte that is not UTF-8 then costs one job, and not the file.
    with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape") as text:
        yield text


def _is_json(refusal: Refusal) -> bool:
    return refusal.field != "JSON"


def _check_files(names: list[str]) -> None:
    plain_files = [name for name in names if not _is_piped(name)]
    for name in plain_files:
        with _opened(name):
            pass
    if plain_files == names and not any(map(_is_htcondors, names)):
        _require_json(names)


def _require_json(names: list[str]) -> None:
    """Stops at the first job, so good files cost next to nothing."""
    fault: Refusal | None = None
    for name in names:
        with _opened(name) as stream:
            for item in read_jobs(stream, name, Path.cwd(), JobParser()):
                if isinstance(item, Entry) or _is_json(item):
                    return
                fault = fault or item
    if fault:
        raise UsageError(f"{fault.file}: {_NO_JOB} ({fault.problem.removesuffix(GOES_ON)})")
