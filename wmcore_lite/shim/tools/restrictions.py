"""The ids and owners on a command line, as constraints."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from wmcore_lite.shim.common import ads

_ID = re.compile(r"(\d+)(?:\.(\d+))?", re.ASCII)


class Id(NamedTuple):
    """A cluster, or one job of it."""

    cluster: int
    proc: int | None

    def __str__(self) -> str:
        if self.proc is None:
            return str(self.cluster)
        return f"{self.cluster}.{self.proc}"

    @property
    def constraint(self) -> str:
        if self.proc is None:
            return f"ClusterId == {self.cluster}"
        return f"ClusterId == {self.cluster} && ProcId == {self.proc}"


def parse_id(word: str) -> Id | None:
    found = _ID.fullmatch(word)
    if not found:
        return None
    if found[2] is None:
        return Id(int(found[1]), None)
    return Id(int(found[1]), int(found[2]))


def quoted(text: str) -> str:
    """The text as a string in the old ClassAd syntax, in which the schedd reads constraints."""
    escaped = text.replace('"', '\\"')
    if text.endswith("\\"):
        # That syntax cannot end a string with a backslash, which would escape the closing quote.
        return f'substr("{escaped} ", 0, -1)'
    return f'"{escaped}"'


def for_word(word: str) -> str:
    """A word that is no id is the name of an owner."""
    job_id = parse_id(word)
    if job_id:
        return job_id.constraint
    return f"Owner == {quoted(word)}"


def any_of(constraints: Iterable[str]) -> str:
    """Of no constraints, the empty one, which `all_of` leaves out."""
    return " || ".join(constraints)


def all_of(constraints: Iterable[str]) -> str:
    # The parentheses also keep the bindings from taking a number for a cluster.
    return " && ".join(f"({each})" for each in constraints if each) or "true"


def first_invalid(expressions: Iterable[str]) -> str | None:
    # Each is tried as `all_of` will send it, since the old syntax reads a backslash before the last quote otherwise.
    return next((each for each in expressions if ads.parse(each) is None or ads.parse(f"({each})") is None), None)
