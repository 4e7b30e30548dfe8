"""A cache for functions of text, since the jobs of a file share their keys and their lists of sites."""

import sys
from collections.abc import Callable, Iterable
from typing import TypeVar

MAX_BYTES = 1_000_000

# Only text is safe as an argument: True, 1 and 1.0 are one key to a dict, and three values to a reader.
Texts = TypeVar("Texts", bound=str | tuple[str, ...])
Result = TypeVar("Result")

_ONLY_TEXT = frozenset([str])


def is_only_text(items: Iterable[object]) -> bool:
    """A subclass of `str` does not count, since it can equal a text and yet print as another."""
    return _ONLY_TEXT.issuperset(map(type, items))


def remembered(function: Callable[[Texts], Result]) -> Callable[[Texts], Result]:
    """Like `functools.lru_cache`, but bounded in bytes, since one value of a job dict can be very long."""
    return _Memo(function).__getitem__


class _Memo(dict[Texts, Result]):
    """A function's results, by its argument. It starts afresh when it is full."""

    __slots__ = ("_bytes", "_function")

    def __init__(self, function: Callable[[Texts], Result]) -> None:
        self._function = function
        self._bytes = 0

    def __missing__(self, argument: Texts) -> Result:
        result = self._function(argument)
        self[argument] = result
        self._bytes += _size(argument) + _size(result)
        if self._bytes > MAX_BYTES:
            self.clear()
            self._bytes = 0
        return result


def _size(value: object) -> int:
    size = sys.getsizeof(value)
    if isinstance(value, tuple):
        size += sum(map(sys.getsizeof, value))
    return size
