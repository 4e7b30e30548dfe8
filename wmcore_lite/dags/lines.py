"""A DAG file cut into its commands, within the limits of size."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from wmcore_lite.dags.errors import DagError, DagTooLargeError

MAX_BYTES = 2**29
MAX_LINES = 20_000_000
MAX_NODES = 1_000_000

_CHUNK = 2**20
_NODE_LINE = re.compile(r"^[ \t]*+(?:JOB|NODE)\b", re.IGNORECASE | re.MULTILINE)
# Bytes that are not UTF-8 are read as these surrogates, so that they do no harm in a comment.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


class Line(NamedTuple):
    """One command, with its continuations. `keyword` is as it was written, and `rest` is what follows it."""

    file: str
    number: int
    keyword: str
    rest: str

    def error(self, problem: str, kind: type[DagError] = DagError) -> DagError:
        return kind(self.file, self.number, problem)


def read_lines(file: str) -> Iterator[Line]:
    text = _read(file)
    _check_size(file, text)
    for number, command in _commands(text):
        if _NOT_TEXT.search(command):
            raise DagError(file, number, "this is not UTF-8 text")
        if command:
            yield Line(file, number, *first_word(command))


def first_word(text: str) -> tuple[str, str]:
    """The first word and the rest. Either may be empty."""
    word, rest, *_ = *text.split(maxsplit=1), "", ""
    return word, rest


def _read(file: str) -> str:
    content = bytearray()
    try:
        with open(file, "rb") as stream:
            # A pipe does not tell its size.
            for chunk in iter(lambda: stream.read(_CHUNK), b""):
                content += chunk
                if len(content) > MAX_BYTES:
                    raise DagTooLargeError(file, None, f"a DAG file may have at most {MAX_BYTES:,} bytes")
    except OSError as error:
        raise DagError(file, None, f"cannot be read: {error.strerror}") from None
    text = content.decode("utf-8-sig", "surrogateescape")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _check_size(file: str, text: str) -> None:
    """Counting is many times quicker than parsing."""
    if text.count("\n") > MAX_LINES:
        raise DagTooLargeError(file, MAX_LINES + 1, f"a DAG file may have at most {MAX_LINES:,} lines")
    excess = next(itertools.islice(_NODE_LINE.finditer(text), MAX_NODES, None), None)
    if excess:
        number = text.count("\n", 0, excess.start()) + 1
        raise DagTooLargeError(file, number, f"a DAG may have at most {MAX_NODES:,} nodes")


def _commands(text: str) -> Iterator[tuple[int, str]]:
    """Each with the number of its first line. A comment is never continued."""
    parts: list[str] = []
    first = 0
    # The empty line ends a continuation at the end of the file.
    for number, line in enumerate(map(str.strip, [*text.split("\n"), ""]), 1):
        if line.startswith("#"):
            continue
        if not parts:
            first = number
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            yield first, "".join(parts).strip()
            parts.clear()
