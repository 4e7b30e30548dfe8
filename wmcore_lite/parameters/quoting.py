"""Text as a submit description must spell it to arrive unchanged."""

import functools
import re
from collections.abc import Iterable

UNDEFINED = "undefined"

_MACRO_START = re.compile(r"\$(?=\w*\()")
_SUBMIT_MACRO_START = re.compile(r"(?<!\$)\$(?=\w*\()")


def plain(text: str) -> str:
    if "$" not in text:
        return text
    return _MACRO_START.sub("$(DOLLAR)", text)


def with_match_macros(text: str) -> str:
    """As `plain`, except that a `$$(NAME)` is left for HTCondor to fill in from the machine."""
    return _SUBMIT_MACRO_START.sub("$(DOLLAR)", text)


@functools.lru_cache(maxsize=4096)  # Each job has some twenty, and shares nearly all with others.
def string(text: str | None) -> str:
    """A ClassAd string in the old syntax of submit files, where a backslash escapes nothing but a quote."""
    if text is None:
        return UNDEFINED
    escaped = plain(text).replace('"', '\\"')
    return f'"{escaped}"'


def string_list(items: Iterable[str]) -> str:
    return string(",".join(items) or None)


def literal(value: bool | int | float | None) -> str:
    if value is None:
        return UNDEFINED
    return str(value).lower()


def token(text: str) -> str:
    """One argument, or one value in the environment."""
    escaped = plain(text).replace("'", "''").replace('"', '""')
    return f"'{escaped}'"
