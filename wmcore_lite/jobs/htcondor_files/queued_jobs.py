"""A job that a queue statement makes, on its way to being a Job or a refusal."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

from wmcore_lite.errors import InvalidJobError
from wmcore_lite.jobs.entries import Entry, Refusal
from wmcore_lite.jobs.htcondor_files import translating
from wmcore_lite.jobs.htcondor_files.descriptions import Description
from wmcore_lite.jobs.htcondor_files.translating import JobDict
from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.parsing import JobParser, stated_identity
from wmcore_lite.jobs.submit_commands import TRANSFER

MOST_WARNINGS = 100


class QueuedJob(NamedTuple):
    """A job's commands, and where its queue statement is."""

    description: Description
    line: int
    commands: dict[str, str]

    def read(self, parser: JobParser, keys: JobDict, folder: str = "") -> Entry | Refusal:
        """`keys` outrank the commands, and give the job its names. `folder` is where its paths start, from here."""
        description = self.description
        place_of = functools.partial(description.place_of, self.line)
        try:
            job = parser.parse(translating.job_dict(self.commands, os.path.abspath(folder)) | keys, Path.cwd())
        except InvalidJobError as error:
            command = translating.COMMAND_OF_KEY.get(error.field, error.field)
            file, line = place_of(command) or (description.file, self.line)
            return Refusal(file, line, stated_identity(keys), command, error.problem)
        doubt = _doubt_about_executable(job)
        if doubt:
            warn(parser, f"{description.file}: its executable {job.executable} {doubt}")
        return Entry(description.file, self.line, job, place_of)


def _doubt_about_executable(job: Job) -> str | None:
    """It is checked for good only when the job is sent, since a parent may yet make it."""
    if not job.transfer_executable or os.access(job.executable or "", os.X_OK):
        return None
    if not os.path.exists(job.executable or ""):
        return "does not exist"
    if job.submit_commands[TRANSFER] != "YES":
        return "is not executable, which it must be wherever it is not transferred"
    return None


def warn(parser: JobParser, warning: str) -> None:
    if len(parser.warnings) < MOST_WARNINGS:
        parser.warnings[warning] = warning
