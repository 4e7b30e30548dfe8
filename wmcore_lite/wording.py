"""Times and counts, as messages and reports give them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import overload

_UNITS = {"days": 86_400, "h": 3600, "min": 60}


@overload
def timestamp(seconds: float) -> str: ...
@overload
def timestamp(seconds: float | None) -> str | None: ...
def timestamp(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def in_words(seconds: float) -> str:
    for unit, size in _UNITS.items():
        if seconds >= 2 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def counted(count: int, noun: str = "job") -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"


def some(items: Sequence[object], limit: int = 10) -> str:
    """The first few, and how many more there are."""
    shown = ", ".join(map(str, items[:limit]))
    if len(items) <= limit:
        return shown
    return f"{shown} and {len(items) - limit:,} more"


def task_in_words(workflow: str | None, task: str | None) -> str:
    """Such as "reco/merge". WMAgent's task names have the workflow in them already."""
    if task and task.startswith(f"/{workflow}/"):
        return task
    return "/".join(filter(None, (workflow, task))) or "(none)"


def clause(text: object) -> str:
    """Another's message without its full stop, so that a sentence can go on after it."""
    return str(text).rstrip().rstrip(".")


def printable(text: object) -> str:
    """The text with control codes spelled out, so that they cannot drive a terminal."""
    string = str(text)
    if string.isprintable():
        return string
    return "".join(map(_printable_character, string))


def _printable_character(character: str) -> str:
    if character.isprintable() or character == "\t":
        return character
    return character.encode("unicode_escape").decode()
