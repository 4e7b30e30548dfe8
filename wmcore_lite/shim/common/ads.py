"""ClassAds kept as text, and handed to classad2 a few attributes at a time.

Parsing a whole job ad takes a hundred times as long as evaluating a constraint in it. So an
expression is evaluated in an ad of only the attributes it can reach, and equal questions are asked once.
"""

import functools
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import classad2

# Lower-case name -> "Name = expression", in the new ClassAd syntax.
Attributes = dict[str, str]
# Some of those definitions, in a form that can be a key.
Lines = tuple[str, ...]

# What an expression can depend on besides attributes, under names that sit beside theirs.
CLOCK = "currenttime"
RANDOM = "random()"
ANY_ATTRIBUTE = "eval()"

_INTEGER = r"0|-?[1-9][0-9]{0,17}"
_PLAIN_TEXT = r"[ !#-\[\]-~]*"
_is_plain_text = re.compile(_PLAIN_TEXT).fullmatch
_is_simple_literal = re.compile(rf'{_INTEGER}|"{_PLAIN_TEXT}"').fullmatch
_defines_simple_literal = re.compile(rf'\w+ = (?:{_INTEGER}|"{_PLAIN_TEXT}")').fullmatch
_STRING = r'"(?:[^"\\]|\\.)*"'
_STRING_OR_TIME = re.compile(rf"({_STRING})|\btime\(\)", re.IGNORECASE)
# The engine does not list these among an expression's references.
_STRING_OR_CALL = re.compile(rf"{_STRING}|\b(time\(|random\(|eval\(|currenttime\b)", re.IGNORECASE)
_CALL_DEPENDS_ON = {"time(": CLOCK, "currenttime": CLOCK, "random(": RANDOM, "eval(": ANY_ATTRIBUTE}
_LITERAL_BACKSLASH = re.compile(r'\\(?!"(?!\s*$))')

is_attribute_name = re.compile(r"(?!(?:true|false|undefined|error|is|isnt)$)[a-z_]\w*", re.I | re.ASCII).fullmatch


def literal(value: object) -> str:
    """A Python value as the text of an expression."""
    if type(value) is int:
        return str(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and _is_plain_text(value):
        return f'"{value}"'
    if type(value) is float and math.isfinite(value):
        return repr(value)
    return repr(classad2.ClassAd({"value": value}).lookup("value"))


@functools.lru_cache(maxsize=4096)
def key_of(name: str) -> str:
    """One string for all the ads that have the attribute."""
    return name.lower()


def from_expressions(expressions: Mapping[str, str]) -> Attributes:
    return {key_of(name): f"{name} = {text}" for name, text in expressions.items()}


def from_values(values: Mapping[str, object]) -> Attributes:
    return dict(map(define, values, values.values()))


def define(name: str, value: object) -> tuple[str, str]:
    """An attribute's key and its definition."""
    if type(value) in (int, str, bool):
        return _define_cached(name, value)
    return _define(name, value)


def _define(name: str, value: object) -> tuple[str, str]:
    return key_of(name), f"{name} = {literal(value)}"


# Besides the time, it saves memory: jobs with the same value share one string.
_define_cached = functools.lru_cache(maxsize=4096, typed=True)(_define)


def from_lines(lines: Iterable[str]) -> Attributes:
    return {name_of(line).lower(): line for line in lines}


def name_of(definition: str) -> str:
    return definition.partition(" = ")[0]


def text_of(definition: str) -> str:
    return definition.partition(" = ")[2]


def parse(text: str) -> str | None:
    """The canonical text of what a client sent, or None if it is no expression.

    Clients speak the old ClassAd syntax, where a backslash is itself unless it precedes a quote that
    is not the last character.
    """
    if _is_simple_literal(text):
        return text
    return _parse(text)


@functools.lru_cache(maxsize=4096)
def _parse(text: str) -> str | None:
    escaped = _LITERAL_BACKSLASH.sub(r"\\\\", text)
    try:
        # ExprTree ignores what follows a `;` or `]`, but cannot inside parentheses.
        classad2.ExprTree(f"({escaped})")
        return repr(classad2.ExprTree(escaped))
    except (classad2.ClassAdException, ValueError):
        return None


def references(text: str) -> tuple[str, ...]:
    """The lower-case names that an expression mentions, in any scope."""
    if _is_simple_literal(text):
        return ()
    return _references(text)


@functools.lru_cache(maxsize=4096)
def _references(text: str) -> tuple[str, ...]:
    names = {part for path in scoped_references(text) for part in path.split(".")} - {"target", "my"}
    names.update(_CALL_DEPENDS_ON[call.lower()] for call in _STRING_OR_CALL.findall(text) if call)
    return tuple(sorted(names))


def all_references(lines: Iterable[str]) -> set[str]:
    """The `references` of several "Name = expression" lines together."""
    return {name for line in lines for name in references(text_of(line))}


def scoped_references(text: str) -> set[str]:
    """Like `references`, but "target.cpus" stays whole."""
    return {path.lower() for path in classad2.ClassAd().externalRefs(_tree(text)) if path}


@functools.lru_cache(maxsize=8192)
def _references_of_line(line: str | None) -> tuple[str, ...]:
    if line is None or _defines_simple_literal(line):
        return ()
    return _references(text_of(line))


class _Walk(NamedTuple):
    """The names that a search reached, and for each ad what their definitions referred to."""

    names: tuple[str, ...]
    references: list[list[tuple[str, ...]]]


def reachable(names: Iterable[str], *ads: Attributes) -> tuple[str, ...]:
    """These names and all that their expressions lead to, defined or not.

    Most jobs differ only in their values, so the last search from the same names usually holds for the next.
    """
    roots = tuple(names)
    last = _last_walk(roots)
    for walk in last:
        if walk.references == _references_in(ads, walk.names):
            return walk.names
    found = _search(roots, ads)
    if ANY_ATTRIBUTE not in found:
        last[:] = [_Walk(found, _references_in(ads, found))]
    return found


@functools.lru_cache(maxsize=1024)
def _last_walk(_roots: tuple[str, ...]) -> list[_Walk]:
    """A place for one walk."""
    return []


def _references_in(ads: Iterable[Attributes], names: tuple[str, ...]) -> list[list[tuple[str, ...]]]:
    return [list(map(_references_of_line, map(ad.get, names))) for ad in ads]


def _search(roots: Iterable[str], ads: tuple[Attributes, ...]) -> tuple[str, ...]:
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for name in found:
        for ad in ads:
            more = _references_of_line(ad.get(name))
            if name == ANY_ATTRIBUTE:
                more = tuple(ad)
            found += [other for other in more if other not in seen]
            seen.update(more)
    return tuple(found)


def definitions(names: Iterable[str], ad: Attributes) -> Lines:
    """The "Name = expression" lines of those names that the ad defines."""
    return tuple(filter(None, map(ad.get, names)))


def to_classad(lines: Iterable[str]) -> Any:
    return classad2.ClassAd(f"[{';'.join(lines)}]")


def at_time(lines: Iterable[str], now: float) -> tuple[str, ...]:
    """The engine's own clock cannot be set, so the time goes into the text."""
    return (*(_with_time(line, now) for line in lines), f"CurrentTime = {int(now)}")


def _with_time(text: str, now: float) -> str:
    return _STRING_OR_TIME.sub(lambda found: found[1] or str(int(now)), text)


def evaluate(text: str, my: Attributes, now: float, target: Attributes | None = None) -> Any:
    """An expression's value, or None if that is undefined or an error."""
    if _is_simple_literal(text):
        if text[0] == '"':
            return text[1:-1]
        return int(text)
    if target:
        names = reachable(_references(text), my, target)
        target_lines = definitions(names, target)
    else:
        names = reachable(_references(text), my)
        target_lines = ()
    my_lines = definitions(names, my)
    if CLOCK in names:
        text = _with_time(text, now)
        my_lines = at_time(my_lines, now)
        if target_lines:
            target_lines = at_time(target_lines, now)
    if RANDOM in names:
        return _evaluate(text, my_lines, target_lines)
    return _evaluate_cached(text, my_lines, target_lines)


def value(ad: Attributes, name: str, now: float = 0, target: Attributes | None = None) -> Any:
    definition = ad.get(name.lower())
    if definition is None:
        return None
    return evaluate(text_of(definition), ad, now, target)


def evaluate_in(text: str, my: Any, target: Any = None) -> Any:
    """`evaluate`, for ClassAds that are parsed already."""
    result = _tree(text).eval(my, target)
    if isinstance(result, classad2.Value):
        return None
    return result


def _evaluate(text: str, my_lines: tuple[str, ...], target_lines: tuple[str, ...]) -> Any:
    if not target_lines:
        return evaluate_in(text, to_classad(my_lines))
    return evaluate_in(text, to_classad(my_lines), to_classad(target_lines))


_evaluate_cached = functools.lru_cache(maxsize=16384)(_evaluate)


@functools.lru_cache(maxsize=1024)
def _tree(text: str) -> Any:
    return classad2.ExprTree(text)


def number(result: object, default: float = 0) -> float:
    if isinstance(result, int | float):
        return result
    return default


def is_true(result: object) -> bool:
    return number(result) != 0


def string_list(result: object) -> list[str]:
    if not isinstance(result, str):
        return []
    return result.replace(",", " ").split()
