"""What reading a job file gives: jobs, refusals and limits, each with its place."""

from collections.abc import Callable
from typing import NamedTuple

from wmcore_lite.jobs.job import Job


class Entry(NamedTuple):
    """A valid job, and where it was given."""

    file: str
    line: int
    job: Job
    # For a job of a submit file: the file and the line that set a command, if one does.
    place_of: Callable[[str], tuple[str, int] | None] | None = None

    def refused(self, field: str, problem: str) -> "Refusal":
        file, line = (self.place_of and self.place_of(field)) or (self.file, self.line)
        return Refusal(file, line, self.job, field, problem)


class Refusal(NamedTuple):
    """A job that was not accepted: where it was given, and what is wrong with which field."""

    file: str
    line: int
    job: Job | None  # As far as it could be read.
    field: str
    problem: str

    @property
    def id(self) -> int | None:
        return (self.job and self.job.id) or None


class ActiveLimit(NamedTuple):
    """A file's limit on how many jobs of one task may be in a scheduler at once."""

    workflow: str
    task: str
    most: int


Item = Entry | Refusal | ActiveLimit
