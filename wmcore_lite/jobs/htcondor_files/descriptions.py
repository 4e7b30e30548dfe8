"""A submit description, expanded by HTCondor's parser into the commands of each job."""

import dataclasses
import functools
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wmcore_lite.errors import suggestion
from wmcore_lite.jobs.htcondor_files.text import BadFileError, check_count, read_text
from wmcore_lite.submit_language import keywords, queue_statement
from wmcore_lite.submit_language.submission import Submission
from wmcore_lite.submit_language.submit_file import SubmitFileError, statements

_ASSIGNMENT = re.compile(r"^[ \t]*(\+?[\w.]+)[ \t]*@?=", re.MULTILINE)
_MACRO_USE = re.compile(r"\$\w*\(([^()]*)")
_CONDITION = re.compile(r"^[ \t]*(?:if|elif|queue)\b(.*)", re.MULTILINE | re.IGNORECASE)
_WORD = re.compile(r"[\w.]+")
_USUAL_REQUESTS = ("request_cpus", "request_memory", "request_disk", "request_gpus")
_BYTE_ORDER_MARK = "\ufeff"


class QueueStatement(NamedTuple):
    """One of a description's queue statements, and its line in the file."""

    line: int
    submission: Submission


@dataclasses.dataclass(frozen=True)
class Description:
    """The text of a submit file, or of a job in a job set."""

    file: str
    text: str
    saved_at: float  # It stands for the time of submission, so that the same file gives the same jobs.
    lines_before: int = 0

    @classmethod
    def from_file(cls, file: str) -> "Description":
        return cls(file, read_text(file), os.path.getmtime(file))

    def queue_statements(self, before: Sequence[str] = (), appended: Sequence[str] = ()) -> list[QueueStatement]:
        """`before` are lines that come before the file's, and `appended` ones that come after."""
        found = []
        jobs = 0
        line = 1
        try:
            for statement in statements(self.text, before, appended):
                line = statement.line
                submission = Submission.of(statement.description, _queued(statement.description))
                jobs += submission.size
                check_count(self.file, self.lines_before + line, jobs)
                found.append(QueueStatement(self.lines_before + line, submission))
        except SubmitFileError as error:
            raise BadFileError(self.file, self.lines_before + error.line, _one_line(error.problem)) from None
        except (ValueError, RuntimeError) as error:
            raise BadFileError(self.file, self.lines_before + line, _one_line(str(error))) from None
        return found

    def jobs(self, queue_statements: Sequence[QueueStatement], seed: str) -> Iterator[tuple[int, dict[str, str]]]:
        """For each job, the line of its queue statement and its commands. `seed` decides what $(Cluster) is."""
        cluster = 100_000_000 + zlib.crc32(seed.encode(errors="replace")) % 900_000_000
        first_proc = 0
        for line, submission in queue_statements:
            first: dict[str, str] = {}
            for commands in submission.commands(cluster, first_proc, self.saved_at):
                first = first or commands
                yield line, first | commands
            first_proc += submission.size

    def place_of(self, queue_line: int, command: str) -> tuple[str, int] | None:
        """Where that command was last set before a queue statement."""
        lines = self._assignments.get(command.lower(), ())
        return next(((self.file, line) for line in reversed(lines) if line < queue_line), None)

    @functools.cached_property
    def _assignments(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for number, line in enumerate(self.text.split("\n"), self.lines_before + 1):
            assignment = _ASSIGNMENT.match(line)
            if assignment:
                found.setdefault(keywords.usual_name(assignment[1].replace("+", "my.")), []).append(number)
        return found

    def warnings(self) -> Iterator[str]:
        """One for each key that is no command, and that nothing uses as a macro."""
        uses = " ".join([*_MACRO_USE.findall(self.text), *_CONDITION.findall(self.text)])
        used = set(_WORD.findall(uses.lower()))
        for key, lines in self._assignments.items():
            if not keywords.is_command(key) and key not in used:
                hint = suggestion(key, keywords.COMMANDS, cutoff=0.8)
                yield f"{self.file}:{lines[0]}: {key[:200]} is no submit command, and has no effect{hint}"
            elif key.startswith("request_") and key not in keywords.COMMANDS:
                hint = suggestion(key, _USUAL_REQUESTS, cutoff=0.9)
                if hint:
                    yield f"{self.file}:{lines[0]}: {key} asks for a resource of that name{hint}"


def _queued(description: object) -> queue_statement.Queued:
    """A file of items may start with a byte order mark, which HTCondor would leave in the first."""
    queued = queue_statement.read(description)
    for item in queued.items[:1]:
        item.update({column: value.removeprefix(_BYTE_ORDER_MARK) for column, value in item.items()})
    return queued


def _one_line(message: str) -> str:
    return " ".join(message.split())[:500]
