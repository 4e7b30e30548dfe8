"""The values of submit commands: numbers, sizes and environments."""

import fnmatch
import math
import os
import re

from wmcore_lite.submit_language import quoting

KIB = 1024
MIB = 1024**2
_UNITS = {"K": KIB, "M": MIB, "G": 1024**3, "T": 1024**4}
_SIZE = re.compile(r"(\d+(?:\.\d*)?)\s*(?:([KMGT])B?)?", re.IGNORECASE)


def constant(text: str) -> object:
    """The value of a ClassAd expression that needs no ad. None for any other text."""
    import classad2

    try:
        value = classad2.ExprTree(text).eval()
    except (classad2.ClassAdException, RuntimeError):
        return None
    if isinstance(value, classad2.Value):
        return None
    return value


def size(text: str, unit: int) -> int | None:
    """An amount such as `2 GB`, in that unit. None for an expression."""
    found = _SIZE.fullmatch(text)
    if not found:
        return None
    amount, prefix = found.groups("")
    return math.ceil(float(amount) * _UNITS.get(prefix.upper(), unit) / unit)


def environment(text: str) -> dict[str, str]:
    """The variables of the command `environment`, in either of its syntaxes."""
    words = text.split(";")
    if quoting.is_new_syntax(text):
        words = quoting.split(quoting.unwrap(text))
    return quoting.variables(filter(None, words))


def inherited_environment(getenv: str) -> dict[str, str]:
    """The variables of this process that the command `getenv` asks for."""
    patterns = {"true": ["*"], "false": []}.get(getenv.lower(), getenv.replace(",", " ").split())
    excluded = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    included = [pattern for pattern in patterns if not pattern.startswith("!")]
    if excluded and not included:
        included = ["*"]
    return {name: os.environ[name] for name in sorted(_variables_like(included) - _variables_like(excluded))}


def _variables_like(patterns: list[str]) -> set[str]:
    return {name for pattern in patterns for name in fnmatch.filter(os.environ, pattern)}
