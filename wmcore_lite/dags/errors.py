"""The reasons for which a DAG file is refused."""

from wmcore_lite.errors import UsageError

_LONGEST_SHOWN = 60


class DagError(UsageError):
    """A DAG file that cannot be used. `line` is None if no one line is at fault."""

    def __init__(self, file: str, line: int | None, problem: str) -> None:
        super().__init__(file, line, problem)
        self.file = file
        self.line = line
        self.problem = problem

    def __str__(self) -> str:
        if self.line is None:
            return f"{self.file}: {self.problem}"
        return f"{self.file} (line {self.line}): {self.problem}"


class UnsupportedKeywordError(DagError):
    """A feature that HTCondor's DAGMan has, and this reader lacks."""


class UnknownKeywordError(DagError):
    """A line whose first word is no keyword of DAGMan's."""


class DagTooLargeError(DagError):
    """A file that is over one of the limits of size."""


def shown(text: str) -> str:
    """A piece of the file as a message quotes it. A line may be megabytes long."""
    if len(text) > _LONGEST_SHOWN:
        return f"{text[:_LONGEST_SHOWN]!r}..."
    return repr(text)
