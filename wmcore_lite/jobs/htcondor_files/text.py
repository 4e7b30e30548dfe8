"""The text of a submit file or a job set, within the limits of size."""

import re
from pathlib import Path

MAX_BYTES = 2**25
MAX_JOBS = 1_000_000

# Bytes that are not UTF-8 are read as these surrogates, so that they do no harm in a comment.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


class BadFileError(Exception):
    """A fault that keeps a whole file from being read."""

    def __init__(self, file: str, line: int, problem: str) -> None:
        super().__init__(file, line, problem)
        self.file = file
        self.line = line
        self.problem = problem


def read_text(file: str) -> str:
    """With line feeds, and no byte order mark. It raises OSError if the file cannot be opened."""
    with open(file, "rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise BadFileError(file, 1, f"is larger than {MAX_BYTES:,} bytes")
    text = content.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").replace("\r", "\n")
    if not _NOT_TEXT.search(text):
        return text
    for number, line in enumerate(text.split("\n"), 1):
        if _NOT_TEXT.search(line) and not line.lstrip().startswith("#"):
            raise BadFileError(file, number, "this is not UTF-8 text")
    return _NOT_TEXT.sub("?", text)


def stem_of(file: str) -> str:
    return Path(file).stem


def check_count(file: str, line: int, jobs: int) -> None:
    if jobs > MAX_JOBS:
        raise BadFileError(file, line, f"a file may make at most {MAX_JOBS:,} jobs")
