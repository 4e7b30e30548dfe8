"""Command lines as HTCondor's tools read them: options may be shortened, and may stand anywhere."""

import collections
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.tools.errors import ToolError

# As a number of values: all up to the next option, and at least one.
SEVERAL = -1

_SPELLING = re.compile(r"(?P<needed>[\w-]+)(?:\[(?P<rest>[\w-]+)\])?(?P<colon>:?)")
_has_raw_bytes = re.compile("[\udc80-\udcff]").search
_LEADING_INTEGER = re.compile(r"\s*[+-]?\d+")


class Option(NamedTuple):
    """An option that a program has."""

    # Such as "lim[it]", whose last two letters may be left out; or "af:", which may have a suffix.
    spelling: str
    values: int = 0
    # The complaint when values are missing. "{}" stands for the option as it was typed.
    missing: str = ""
    two_dashes: bool = True
    simulated: bool = True

    @property
    def name(self) -> str:
        return re.sub(r"[\[\]:]", "", self.spelling)

    def matches(self, argument: str) -> bool:
        spelling = _SPELLING.fullmatch(self.spelling)
        assert spelling
        typed = argument.removeprefix("-")
        if self.two_dashes:
            typed = typed.removeprefix("-")
        if spelling["colon"]:
            typed = typed.partition(":")[0]
        return typed.startswith(spelling["needed"]) and self.name.startswith(typed)


def not_simulated(spellings: str) -> list[Option]:
    return [Option(spelling, simulated=False) for spelling in spellings.split()]


class Given(NamedTuple):
    """An option as it stands on a command line."""

    name: str
    suffix: str
    values: list[str]


class CommandLine(NamedTuple):
    """A command line, split into its options and its other words. Both keep their order."""

    options: list[Given]
    words: list[str]

    def named(self, *names: str) -> list[Given]:
        return [given for given in self.options if given.name in names]

    def has(self, *names: str) -> bool:
        return bool(self.named(*names))

    def values(self, *names: str) -> list[str]:
        return [value for given in self.named(*names) for value in given.values]

    def value(self, *names: str) -> str | None:
        """The last one counts."""
        return next(reversed(self.values(*names)), None)

    def last_of(self, *names: str) -> str | None:
        """The name of the one that was given last, of options that undo each other."""
        return next((given.name for given in reversed(self.named(*names))), None)


def _starts_with_dash(argument: str) -> bool:
    return argument.startswith("-")


def parse(
    arguments: Iterable[str],
    options: list[Option],
    unknown: Callable[[str], ToolError],
    is_option: Callable[[str], object] = _starts_with_dash,
) -> CommandLine:
    """Of the `options` that an argument could stand for, the first is meant."""
    line = CommandLine([], [])
    waiting = collections.deque(arguments)
    # The bindings crash on such text.
    if any(map(_has_raw_bytes, waiting)):
        raise NotSimulatedError("An argument that is not UTF-8")
    while waiting:
        argument = waiting.popleft()
        if not is_option(argument):
            line.words.append(argument)
            continue
        option = next((each for each in options if each.matches(argument)), None)
        if option is None:
            raise unknown(argument)
        if not option.simulated:
            raise NotSimulatedError(f"The option -{option.name}")
        values = _take_values(option, waiting)
        if option.values and len(values) < abs(option.values):
            raise ToolError(option.missing.replace("{}", argument))
        line.options.append(Given(option.name, argument.partition(":")[2], values))
    return line


def _take_values(option: Option, waiting: collections.deque[str]) -> list[str]:
    values: list[str] = []
    while waiting and len(values) != option.values:
        if option.values == SEVERAL and waiting[0].startswith("-"):
            break
        values.append(waiting.popleft())
    return values


def usage(synopsis: str, options: list[Option]) -> str:
    """A program's help, which lists only what is simulated."""
    lines = [synopsis, "  where the simulated options are"]
    for option in options:
        if not option.simulated:
            continue
        spelling = option.spelling.replace(":", "[:<suffix>]")
        values = " <value>" * option.values
        if option.values == SEVERAL:
            values = " <value> ..."
        lines.append(f"    -{spelling}{values}")
    return "\n".join(lines)


def lenient_integer(text: str | None) -> int:
    """A number as most of the tools read it: what does not start with one is 0."""
    found = _LEADING_INTEGER.match(text or "")
    if not found:
        return 0
    return int(found[0])
