"""A job that a queue statement makes, on its way to being a Job or a refusal."""

import os
from pathlib import Path
from typing import NamedTuple

from wmcore_lite.errors import InvalidJobError
from wmcore_lite.jobs.entries import Entry, Refusal
from wmcore_lite.jobs.htcondor_files import translating
from wmcore_lite.jobs.htcondor_files.descriptions import Description
from wmcore_lite.jobs.htcondor_files.translating import JobDict
from wmcore_lite.jobs.parsing import JobParser, stated_identity

MOST_WARNINGS = 100


class QueuedJob(NamedTuple):
    """A job's commands, and where its queue statement is."""

    description: Description
    line: int
    commands: dict[str, str]

    def read(self, parser: JobParser, keys: JobDict, folder: str = "") -> Entry | Refusal:
        """`keys` outrank the commands, and give the job its names. `folder` is where its paths start, from here."""
        description = self.description
        try:
            job_dict = translating.job_dict(self.commands, os.path.abspath(folder)) | keys
            return Entry(description.file, self.line, parser.parse(job_dict, Path.cwd()))
        except InvalidJobError as error:
            command = translating.COMMAND_OF_KEY.get(error.field, error.field)
            line = description.line_of(command, self.line)
            return Refusal(description.file, line, stated_identity(keys), command, error.problem)


def warn(parser: JobParser, warning: str) -> None:
    if len(parser.warnings) < MOST_WARNINGS:
        parser.warnings[warning] = warning
