"""Text as a submit description must spell it to arrive unchanged."""

import re
from collections.abc import Iterable

UNDEFINED = "undefined"

_MACRO_START = re.compile(r"\$(?=\w*\()")


def plain(text: str) -> str:
    return _MACRO_START.sub("$(DOLLAR)", text) if "$" in text else text


def string(text: str | None) -> str:
    """A ClassAd string in the old syntax of submit files, where a backslash escapes nothing but a quote."""
    return UNDEFINED if text is None else '"' + plain(text).replace('"', '\\"') + '"'


def string_list(items: Iterable[str]) -> str:
    return string(",".join(items) or None)


def literal(value: bool | int | float | None) -> str:
    return UNDEFINED if value is None else str(value).lower()


def token(text: str) -> str:
    """One argument, or one value in the environment."""
    return "'" + plain(text).replace("'", "''").replace('"', '""') + "'"
