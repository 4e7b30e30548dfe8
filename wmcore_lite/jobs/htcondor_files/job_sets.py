"""A job set as jobs: each of its descriptions is a task, with a job for each row of its table."""

import dataclasses
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from wmcore_lite.dags.errors import shown
from wmcore_lite.errors import UsageError
from wmcore_lite.jobs.entries import Item
from wmcore_lite.jobs.htcondor_files import translating
from wmcore_lite.jobs.htcondor_files.descriptions import Description, QueueStatement
from wmcore_lite.jobs.htcondor_files.naming import job_names
from wmcore_lite.jobs.htcondor_files.queued_jobs import QueuedJob, warn
from wmcore_lite.jobs.htcondor_files.text import BadFileError, check_count, read_text, stem_of
from wmcore_lite.jobs.parsing import JobParser
from wmcore_lite.submit_language.queue_statement import Queued
from wmcore_lite.submit_language.submit_file import has_queue_statement

_COMMENT = re.compile(r"(?:^|\s)#.*")
_NAME = re.compile(r"name\s*=\s*(.+)", re.IGNORECASE)
_ITERATOR = re.compile(r"iterator\s*=\s*table\s+(\w[\w\s,]*?)(?:\s*(\{)|\s+([^\s,]+))", re.IGNORECASE)
_JOB = re.compile(r"job((?:[\s,]+\w+\s*=\s*\w+)*)(?:[\s,]*(\{)|[\s,]+([^\s=]+))", re.IGNORECASE)
_MAPPING = re.compile(r"(\w+)\s*=\s*(\w+)")
_EXPECTED = "expected `name = NAME`, `iterator = table COLUMNS {` or `job {`; a file's name may stand for `{`"


class _SetJob(NamedTuple):
    """One `job` of a set."""

    line: int
    task: str
    description: Description
    columns_by_macro: dict[str, str]


def read(file: str, parser: JobParser, workflow: str | None) -> Iterator[Item]:
    try:
        job_set = _JobSet(file, read_text(file))
    except OSError as error:
        raise UsageError(f"{file}: {error.strerror}") from None
    workflow = workflow or job_set.name or stem_of(file)
    check_count(file, job_set.jobs[-1].line, len(job_set.jobs) * len(job_set.rows))
    # All are read before any job is given.
    for job, statement in [(job, job_set.queue_statement(job)) for job in job_set.jobs]:
        for warning in job.description.warnings():
            warn(parser, warning)
        jobs = job.description.jobs([statement], f"{workflow}/{job.task}")
        for name, (line, expanded) in zip(job_names(job.task, [job_set.rows_of(statement)]), jobs, strict=True):
            keys = {"request_name": workflow, "task_name": job.task, "name": name}
            yield QueuedJob(job.description, line, translating.commands_of(expanded)).read(parser, keys)


class _JobSet:
    """What a job set's file says."""

    def __init__(self, file: str, text: str) -> None:
        self.name: str | None = None
        self.columns: list[str] = []
        self.rows: list[dict[str, str]] = []
        self.jobs: list[_SetJob] = []
        self._file = file
        self._tasks: set[str] = set()
        self._lines = enumerate(text.split("\n"), 1)
        for number, line in self._lines:
            self._read_statement(number, _COMMENT.sub("", line).strip())
        last_line = text.rstrip().count("\n") + 1
        if not self.columns:
            raise BadFileError(file, last_line, "it has no iterator")
        if not self.jobs:
            raise BadFileError(file, last_line, "it has no job")

    def _read_statement(self, number: int, line: str) -> None:
        name, iterator, job = _NAME.fullmatch(line), _ITERATOR.fullmatch(line), _JOB.fullmatch(line)
        if (name and self.name) or (iterator and self.columns):
            raise BadFileError(self._file, number, "a job set has only one name, and one iterator")
        if name:
            self.name = name[1].strip('"')
        elif iterator:
            self.columns = iterator[1].replace(",", " ").split()
            self._read_table(self._part(number, iterator[3]))
        elif job:
            task = stem_of(job[3]) if job[3] else "job"
            if task in self._tasks or not job[3]:
                task += str(len(self.jobs) + 1)
            self._tasks.add(task)
            self.jobs.append(_SetJob(number, task, self._part(number, job[3]), dict(_MAPPING.findall(job[1]))))
        elif line:
            raise BadFileError(self._file, number, f"{_EXPECTED}; got {shown(line)}")

    def _part(self, number: int, file: str | None) -> Description:
        """The text of that file, or else the lines up to the closing brace."""
        if file:
            try:
                return Description.from_file(file)
            except OSError as error:
                raise BadFileError(self._file, number, f"{file}: {error.strerror}") from None
        lines: list[str] = []
        for _, line in self._lines:
            if _COMMENT.sub("", line).strip() == "}":
                return Description(self._file, "\n".join(lines), os.path.getmtime(self._file), lines_before=number)
            lines.append(line)
        raise BadFileError(self._file, number, "its { is never closed by a line with only }")

    def _read_table(self, table: Description) -> None:
        for number, line in enumerate(table.text.split("\n"), table.lines_before + 1):
            row = _COMMENT.sub("", line).strip()
            if not row:
                continue
            fields = [field.strip() for field in row.split(",")]
            if len(fields) != len(self.columns):
                problem = f"expected {len(self.columns)} value(s) between commas, and got {len(fields)}"
                raise BadFileError(table.file, number, problem)
            self.rows.append(dict(zip(self.columns, fields, strict=True)))
            check_count(table.file, number, len(self.rows))

    def rows_of(self, statement: QueueStatement) -> QueueStatement:
        """The same statement with only the table's own columns, which name its jobs."""
        queued = statement.submission.queued._replace(items=self.rows)
        return statement._replace(submission=dataclasses.replace(statement.submission, queued=queued))

    def queue_statement(self, job: _SetJob) -> QueueStatement:
        """The statement that makes a job of each row."""
        description = job.description
        if not has_queue_statement(description.text):
            description = dataclasses.replace(description, text=description.text + "\n\nqueue")
        found = description.queue_statements()
        if len(found) != 1 or found[0].submission.queued.items != [{}]:
            raise BadFileError(self._file, job.line, "its job has a queue statement with items of its own, or several")
        (first,) = found
        by_lower_case = {column.lower(): column for column in self.columns}
        columns = {}
        for macro, column in job.columns_by_macro.items():
            if column.lower() not in by_lower_case:
                raise BadFileError(self._file, job.line, f"the table has no column {shown(column)}")
            columns[macro] = by_lower_case[column.lower()]
        items = [row | {macro: row[column] for macro, column in columns.items()} for row in self.rows]
        queued = Queued(1, items, range(len(items)))
        last_line = job.description.lines_before + job.description.text.count("\n") + 2
        return QueueStatement(min(first.line, last_line), dataclasses.replace(first.submission, queued=queued))
