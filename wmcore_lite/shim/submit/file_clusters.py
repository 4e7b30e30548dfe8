"""The clusters that a submit file makes."""

import re
from collections.abc import Iterable

from wmcore_lite.submit_language import queue_statement
from wmcore_lite.submit_language.submission import Submission
from wmcore_lite.submit_language.submit_file import Statement, SubmitFileError


def clusters_of(statements: Iterable[Statement]) -> list[list[Submission]]:
    """Queue statements share a cluster until the executable changes. One that makes no job is left out."""
    clusters: list[list[Submission]] = []
    last_executable = None
    for statement in statements:
        submission = _submission(statement)
        if not submission.size:
            continue
        executable = statement.description.get("executable")
        if not clusters or executable != last_executable:
            clusters.append([])
        clusters[-1].append(submission)
        last_executable = executable
    return clusters


def _submission(statement: Statement) -> Submission:
    try:
        return Submission.of(statement.description, queue_statement.read(statement.description))
    except ValueError as error:
        # The parser's own line number is not the file's.
        raise SubmitFileError(statement.line, re.sub(r" on line \d+", "", str(error))) from None
