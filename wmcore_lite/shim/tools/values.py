"""The values of attributes and expressions in an ad that a daemon has sent, and their text."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import classad2

from wmcore_lite.shim.common import ads

UNDEFINED = classad2.Value.Undefined


class Record:
    """An ad to be shown. In its expressions, `time()` is what the `clock` says."""

    def __init__(self, ad: Any, clock: Callable[[], int]) -> None:
        self.ad = ad
        self.clock = clock

    @property
    def job_id(self) -> tuple[int, int]:
        return self.integer("ClusterId"), self.integer("ProcId")

    def value(self, expression: str) -> Any:
        if ads.is_attribute_name(expression) and expression in self.ad:
            stored = self.ad[expression]
            if not isinstance(stored, classad2.ExprTree):
                return stored
        text = ads.parse(expression)
        if text is None:
            return UNDEFINED
        if not _reads_clock(text, self.ad):
            return _tree(text).eval(self.ad)
        lines = [f"{name} = {self.ad.lookup(name)!r}" for name in self.ad]
        timed = ads.at_time([text, *lines], self.clock())
        return _tree(timed[0]).eval(ads.to_classad(timed[1:]))

    def number(self, name: str, default: float = 0) -> float:
        value = self.value(name)
        if is_number(value):
            return ads.number(value)
        return default

    def integer(self, name: str) -> int:
        return int(self.number(name))

    def string(self, name: str, default: str = "") -> str:
        value = self.value(name)
        if isinstance(value, str):
            return value
        return default

    def raw(self, expression: str) -> str:
        """An attribute's own expression, not evaluated."""
        if expression in self.ad:
            return unparse(self.ad.lookup(expression))
        text = ads.parse(expression)
        if text is None or ads.is_attribute_name(expression.rpartition(".")[2]):
            return "undefined"
        return unparse(_tree(text))


def records(found: Iterable[Any], clock: Callable[[], int]) -> list[Record]:
    """The clock is read once, and only if something needs the time."""
    cached = functools.cache(clock)
    return [Record(ad, cached) for ad in found]


@functools.lru_cache(maxsize=256)
def _tree(text: str) -> Any:
    return classad2.ExprTree(text)


def _reads_clock(text: str, ad: Any) -> bool:
    names = list(ads.references(text))
    for name in names:
        if name in ad:
            more = ads.references(repr(ad.lookup(name)))
            names += [other for other in more if other not in names]
    return ads.CLOCK in names


def is_number(value: object) -> bool:
    # The members of `classad2.Value` are integers to Python.
    return isinstance(value, int | float) and not isinstance(value, classad2.Value)


def unparse(value: object) -> str:
    """A value or an expression in the old ClassAd syntax, which the tools print."""
    if type(value) is int:
        return str(value)
    line: str = classad2.ClassAd({"v": value}).printOld()
    return line.removeprefix("v = ").removesuffix("\n")


def plain(value: object) -> str:
    """Like `unparse`, but a string has no quotes."""
    if isinstance(value, str):
        return value
    return unparse(value)


def mentioned(expression: str) -> list[str]:
    """The attributes that an expression names, in its own spelling."""
    text = ads.parse(expression)
    if text is None:
        return []
    paths = classad2.ClassAd().externalRefs(_tree(text))
    names = [part for path in paths for part in path.split(".")]
    return [name for name in names if name.lower() not in ("", "my", "target")]
