"""A submit file, cut at its queue statements. HTCondor's parser reads each piece, as it stops at the first."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

import htcondor2

_QUEUE = re.compile(r"\s*queue(?:\s+(?![=\s])(?P<arguments>.*)|\s*)", re.IGNORECASE | re.DOTALL)
_CONDITIONAL = re.compile(r"\s*(if|endif)(?:\s+(?![=\s])|\s*$)", re.IGNORECASE)
_MULTILINE_VALUE = re.compile(r"\s*[\w.+]+\s*@=\s*(\w*)\s*")
# A macro that shows whether the parser has come past a queue statement inside an `if`.
_REACHED = "queue_statement_is_reached"


class SubmitFileError(ValueError):
    """A line of a submit file that cannot be read."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")
        self.line = line
        self.problem = problem


@dataclasses.dataclass(frozen=True)
class Statement:
    """A queue statement, in an `htcondor2.Submit` with the commands that are in force there."""

    line: int
    description: Any


def statements(text: str, before: Sequence[str] = (), appended: Sequence[str] = ()) -> Iterator[Statement]:
    """`before` are lines that come before the file's, and `appended` ones that come before each queue statement."""
    settled = "".join(f"{line}\n" for line in before)
    pending: list[tuple[int, str]] = []
    depth = 0
    for number, line in _logical_lines(text):
        if not _QUEUE.fullmatch(line):
            pending.append((number, line))
            depth += _change_of_depth(line)
            continue
        macros = _macros(settled, pending, depth, number)
        if macros is None:
            continue
        if "(" in line and _goes_on(line.split("\n")):
            # The parser of HTCondor 24.0 lets this pass.
            raise SubmitFileError(number, "Reached end of file without finding closing brace ')' for Queue command")
        commands = _as_text(macros)
        yield Statement(number, _parsed("\n".join([commands, *appended, line, ""]), number))
        if not depth:
            settled = commands
            pending = []
    _macros(settled, pending, depth, len(text.splitlines()))


def has_queue_statement(text: str) -> bool:
    return any(_QUEUE.fullmatch(line) for _, line in _logical_lines(text))


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each statement with all its lines, and the number of the first."""
    numbered = enumerate(text.split("\n"), 1)
    for number, line in numbered:
        if line.lstrip().startswith("#"):
            continue
        lines = [line]
        for _, following in numbered if _goes_on(lines) else ():
            lines.append(following)
            if not _goes_on(lines):
                break
        yield number, "\n".join(lines)


def _goes_on(lines: list[str]) -> bool:
    first, last = lines[0], lines[-1].strip()
    multiline = _MULTILINE_VALUE.fullmatch(first)
    if multiline:
        return last != f"@{multiline[1]}"
    if _QUEUE.fullmatch(first) and first.count("(") > first.count(")"):
        return not last.startswith(")")
    return last.endswith("\\") or last.startswith("#")


def _change_of_depth(line: str) -> int:
    conditional = _CONDITIONAL.match(line)
    if not conditional:
        return 0
    return {"if": 1, "endif": -1}[conditional[1].lower()]


def _macros(settled: str, pending: list[tuple[int, str]], depth: int, number: int) -> Any:
    """The macros after those lines, or None if what follows them is in a branch that is not taken."""
    lines = [line for _, line in pending]
    try:
        macros = htcondor2.Submit("\n".join([settled, *lines, f"{_REACHED} = true", *["endif"] * depth, ""]))
    except ValueError:
        bad_line = _first_bad_line(pending) or number
        if dict(pending).get(bad_line, "").lstrip().lower().startswith("include"):
            raise SubmitFileError(bad_line, "what it includes cannot be found from here, or cannot be read") from None
        raise SubmitFileError(bad_line, "it is not a submit command") from None
    if _REACHED not in macros:
        return None
    return macros


def _first_bad_line(pending: list[tuple[int, str]]) -> int | None:
    """The parser does not say where it failed. A line with no `=` may be a fault, and each is tried alone."""
    for number, line in pending:
        if re.match(r"\s*(?:(?:if|elif|else|endif)\b|$|[\w.+]+\s*@?=)", line, re.IGNORECASE):
            continue
        try:
            htcondor2.Submit(line)
        except ValueError:
            return number
    return None


def _as_text(macros: Any) -> str:
    return "".join(_assignment(key, value) for key, value in macros.items() if key != _REACHED)


def _assignment(key: str, value: str) -> str:
    if "\n" in value:
        return f"{key} @=end_of_value\n{value}\n@end_of_value\n"
    return f"{key} = {value}\n"


def _parsed(text: str, number: int) -> Any:
    try:
        return htcondor2.Submit(text)
    except ValueError as error:
        raise SubmitFileError(number, str(error)) from None
