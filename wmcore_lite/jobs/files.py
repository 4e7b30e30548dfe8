"""Job files: a JSON array or JSON Lines, read a job at a time so that a bad one is refused alone."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from wmcore_lite.errors import InvalidJobError
from wmcore_lite.jobs.entries import Entry, Refusal
from wmcore_lite.jobs.parsing import MAX_NESTING, JobParser, stated_identity
from wmcore_lite.jobs.values import shown_key

MAX_JOB_LENGTH = 1_000_000

_BETWEEN_JOBS = re.compile(r"[\s,\[\]\ufeff]+")
_ENDS_ITEM = re.compile(r"\s*[,\]]")
_NOT_UTF8 = re.compile(r"[\x00\udc80-\udcff]")
_TOO_LONG = f"is longer than {MAX_JOB_LENGTH:,} characters"
GOES_ON = "; reading goes on at the next line that starts a job"


def read_jobs(stream: TextIO, name: str, folder: Path, parser: JobParser) -> Iterator[Entry | Refusal]:
    for line, document in _Documents(stream):
        try:
            if isinstance(document, InvalidJobError):
                raise document
            yield Entry(name, line, parser.parse(document, folder))
        except InvalidJobError as error:
            yield Refusal(name, line, stated_identity(document), error.field, error.problem)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        for key, value in pairs:
            if merged[key] != value:
                raise InvalidJobError(shown_key(key), "is given twice with different values")
    return merged


class _Documents:
    """The JSON values of a stream, each with its line. An outer array's brackets and commas count as blanks.

    Only a window of the text is held, so memory does not grow with the file.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, strict=False)
        self._text = ""
        self._at = 0
        self._line = 1
        self._at_end_of_stream = False

    def __iter__(self) -> Iterator[tuple[int, object]]:
        self._fill()
        while self._skip_blanks():
            yield self._line, self._next()

    def _fill(self) -> None:
        more = self._stream.read(2 * MAX_JOB_LENGTH)
        self._text = self._text[self._at :] + more
        self._at = 0
        self._at_end_of_stream = len(more) < 2 * MAX_JOB_LENGTH

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position
        if len(self._text) - position <= MAX_JOB_LENGTH and not self._at_end_of_stream:
            self._fill()

    def _skip_blanks(self) -> bool:
        while blanks := _BETWEEN_JOBS.match(self._text, self._at):
            self._move_to(blanks.end())
        return self._at < len(self._text)

    def _next(self) -> object:
        try:
            document, end = self._decoder.raw_decode(self._text, self._at)
        except json.JSONDecodeError as error:
            return self._skip_broken(InvalidJobError("JSON", self._explain(error)))
        except RecursionError:
            return self._skip_broken(InvalidJobError("JSON", f"is nested more than {MAX_NESTING} deep"))
        except ValueError:
            return self._skip_broken(InvalidJobError("JSON", "holds a number with too many digits"))
        except InvalidJobError as error:
            return self._skip_repeating(error)
        if not isinstance(document, dict) and not _ENDS_ITEM.match(self._text, end):
            return self._skip_broken(InvalidJobError("JSON", "expected a job, which starts with {"))
        length = end - self._at
        self._move_to(end)
        if length > MAX_JOB_LENGTH:
            return InvalidJobError("JSON", _TOO_LONG)
        return document

    def _explain(self, error: json.JSONDecodeError) -> str:
        if not self._at_end_of_stream and (
            error.msg.startswith("Unterminated") or error.pos - self._at > MAX_JOB_LENGTH
        ):
            return _TOO_LONG
        before = self._text[max(self._at, error.pos - 20) : error.pos]
        after = self._text[error.pos : error.pos + 20]
        if _NOT_UTF8.search(before + after):
            return "the file is not UTF-8 text"
        # Only the faulty line is quoted, unless the fault is that the text has ended.
        near = before.rpartition("\n")[2] + after.partition("\n")[0]
        near = " ".join(near.split() or before.split())
        line = self._line + self._text.count("\n", self._at, error.pos)
        fault = error.msg.removesuffix(" at").removesuffix(" starting")
        return f"{fault} on line {line}, near {near!r}{GOES_ON}"

    def _skip_repeating(self, error: InvalidJobError) -> InvalidJobError:
        try:
            _, end = json.JSONDecoder(strict=False).raw_decode(self._text, self._at)
            self._move_to(end)
        except (ValueError, RecursionError):
            self._skip_broken(error)
        return error

    def _skip_broken(self, error: InvalidJobError) -> InvalidJobError:
        """Go on at the next line that opens a job: one indented deeper is part of the broken job."""
        indent = self._at - self._text.rfind("\n", 0, self._at) - 1
        deepest = min(max(indent, 1), 64)
        opening = re.compile(rf"\n[ \t]{{0,{deepest}}}(?=\[?\{{)")
        found = opening.search(self._text, self._at)
        while not found and not self._at_end_of_stream:
            self._move_to(len(self._text) - 100)  # An opening may straddle the end of the window.
            found = opening.search(self._text, self._at)
        if found:
            self._move_to(found.end())
        else:
            self._move_to(len(self._text))
        return error
