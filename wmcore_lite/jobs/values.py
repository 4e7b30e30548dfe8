"""Readers of single values as people type them. Each returns the clean value or raises ValueError."""

import contextlib
import math
import re
import reprlib
import shlex
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any

from wmcore_lite.jobs.memo import is_only_text, remembered

MAX_TEXT_LENGTH = 100_000
MAX_LIST_LENGTH = 10_000
MAX_PARENTS = 200_000

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\ud800-\udfff]")
# HTCondor expands these whatever the quoting.
_UNQUOTABLE = re.compile(r"\$\$\w*\(|\$\(DOLLAR\)", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(\d{1,30}(\.\d*)?|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_SITE = re.compile(r"\w[\w.@:+-]{0,199}")
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_TEXT_TYPES = (str, int, float, PurePath)  # A union would be built anew for each value.
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def expected(what: str, value: object) -> ValueError:
    return ValueError(f"expected {what}, got {reprlib.repr(value)}")


def shown_key(key: str) -> str:
    """A user's key as a refusal names it: short, on one line and printable."""
    return repr(key[:200])[1:-1]


def text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, _TEXT_TYPES):
        raise expected("text", value)
    string = str(value)
    if len(string) > MAX_TEXT_LENGTH:
        raise ValueError(f"is longer than {MAX_TEXT_LENGTH:,} characters")
    # These two cheap tests spare nearly all text the searches.
    if not string.isprintable():
        _refuse_control_characters(string)
    if "$" in string:
        _refuse_macros(string)
    return string


def _refuse_control_characters(string: str) -> None:
    found = _CONTROL.search(string)
    if not found:
        return
    character = found[0]
    if character >= "\ud800":
        raise ValueError("is not UTF-8 text")
    if character in "\r\n":
        raise ValueError("holds a line break, which a scheduler cannot carry")
    raise ValueError(f"holds the character {character!r}, which a scheduler cannot carry")


def _refuse_macros(string: str) -> None:
    found = _UNQUOTABLE.search(string)
    if found:
        raise ValueError(f"holds {found[0]!r}, which HTCondor would expand")


def word(value: object) -> str:
    return text(value).strip()


def number(value: object) -> int | float:
    if type(value) is int:  # Most are, and need no check.
        return value
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        typed = value.strip()
        if typed.lstrip("+-").isdigit():
            return int(typed)
        value = float(typed)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise expected("a plain number, with no unit or separator", value)
    if isinstance(value, float) and not math.isfinite(value):
        raise expected("a finite number", value)
    return value


def whole(lowest: int, highest: int) -> Callable[[object], int]:
    def read(value: object) -> int:
        if type(value) is int and lowest <= value <= highest:  # Most are, and every job has several.
            return value
        amount = number(value)
        if amount != int(amount) or not lowest <= amount <= highest:
            raise expected(f"a whole number from {lowest:,} to {highest:,}", value)
        return int(amount)

    return read


def estimate(unit: str, highest: int) -> Callable[[object], int | None]:
    """WMAgent computes its estimates, so they have fractions, and zero stands for no estimate."""

    def read(value: object) -> int | None:
        amount = number(value)
        if not 0 <= amount <= highest:
            raise expected(f"{unit} from 0 to {highest:,}", value)
        if amount == 0:
            return None
        return max(1, int(amount))

    return read


def truth(value: object) -> bool:
    if isinstance(value, str | int):
        typed = str(value).strip().lower()
        if typed in _TRUTHS:
            return _TRUTHS[typed]
    raise expected("true or false", value)


def items(value: object, most: int = MAX_LIST_LENGTH) -> tuple[object, ...]:
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if not isinstance(value, list | tuple):
        raise expected("a list", value)
    if len(value) > most:
        raise ValueError(f"has more than {most:,} items")
    return tuple(value)


def words(value: object) -> tuple[str, ...]:
    """A list, or a comma-separated string, in the order given."""
    if isinstance(value, str):
        value = value.split(",")
    found = [word(item) for item in items(value)]
    if any("," in item for item in found):
        raise ValueError("an item holds a comma, which separates items in the job ad")
    return tuple(dict.fromkeys(filter(None, found)))


def sorted_words(value: object) -> tuple[str, ...]:
    return tuple(sorted(words(value)))


def references(value: object) -> tuple[str, ...]:
    """Ids and names, as text and in order. One may stand alone, with no list."""
    if isinstance(value, str | int):
        value = [value]
    found = {word(item) for item in items(value, MAX_PARENTS)}
    if "" in found:
        raise ValueError("has a blank item")
    return tuple(sorted(found))


def exit_codes(value: object) -> tuple[int, ...]:
    if isinstance(value, int):
        value = [value]
    return tuple(sorted(set(map(whole(1, 10**9), words(value)))))


def site(value: object) -> str:
    name = word(value)
    if not _SITE.fullmatch(name):
        raise expected("a site name made of letters, digits and _.@:+-", value)
    return name


def sites(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        value = value.split(",")
    listed = items(value)
    if is_only_text(listed):
        return _remembered_sites(listed)
    try:
        hash(listed)
    except TypeError:  # An item is a list or an object.
        raise expected("site names", value) from None
    return _sites(listed)


def _sites(listed: tuple[Any, ...]) -> tuple[str, ...]:
    return tuple(map(site, sorted_words(listed)))


_remembered_sites = remembered(_sites)  # Thousands of jobs share each list.


def path(value: object) -> str:
    string = word(value)
    if string.endswith("\\"):
        raise ValueError("ends in a backslash, which continues a line in a submit file")
    return string


def paths(value: object) -> tuple[str, ...]:
    if isinstance(value, PurePath):
        value = [value]
    return tuple(map(path, words(value)))


def arguments(value: object) -> tuple[str, ...]:
    if isinstance(value, str | int | float):
        value = shlex.split(text(value))
    return tuple(map(text, items(value)))


def environment(value: object) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise expected("an object of names and values", value)
    for name in value:
        if not isinstance(name, str) or not _VARIABLE.fullmatch(name):
            raise expected("a variable name", name)
        if name.startswith("WMLITE_"):
            raise ValueError(f"{name} is set by the agent")
    return {name: text(value[name]) for name in sorted(value) if value[name] is not None}


def inherited_environment(value: object) -> dict[str, str]:
    """A shell's variables, without those that a scheduler cannot carry, such as its functions."""
    if not isinstance(value, Mapping):
        raise expected("an object of names and values", value)
    found: dict[str, str] = {}
    for name in value:
        with contextlib.suppress(ValueError):
            found |= environment({name: value[name]})
    return found
