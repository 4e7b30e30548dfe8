"""What all results share. A result's attributes are the keys of its command's JSON, and are public."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, TypeVar

import msgspec

from wmcore_lite.jobs.states import State

K = TypeVar("K")
V = TypeVar("V")


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """An immutable answer. Like the JSON that it stands for, it can also be read by key."""

    def __getitem__(self, key: str) -> Any:
        if key not in self.keys():
            raise KeyError(key)
        # They differ for `from`, which Python has taken.
        return getattr(self, self.__struct_fields__[self.keys().index(key)])

    def keys(self) -> tuple[str, ...]:
        return self.__struct_encode_fields__

    def values(self) -> tuple[Any, ...]:
        return msgspec.structs.astuple(self)

    def items(self) -> Iterator[tuple[str, Any]]:
        return zip(self.keys(), self.values(), strict=True)

    def as_json(self) -> dict[str, Any]:
        """Plain dicts and lists, as the command prints them with `--json`."""
        plain: dict[str, Any] = msgspec.json.decode(_encode(self))
        return plain


_encode = msgspec.json.Encoder(enc_hook=dict).encode


class Counts(Result, frozen=True, kw_only=True):
    """How many jobs are in each state."""

    waiting: int = 0
    pending: int = 0
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    killed: int = 0

    @property
    def active(self) -> int:
        return self.waiting + self.pending + self.running

    @property
    def total(self) -> int:
        return self.active + self.succeeded + self.failed + self.killed


def frozen(mapping: Mapping[K, V]) -> Mapping[K, V]:
    return MappingProxyType(dict(mapping))


def by_state(counts: Mapping[State, int]) -> dict[str, int]:
    """As the keyword arguments of `Counts`."""
    return {state.value: count for state, count in counts.items()}


def counts_by_name(counted: Iterable[tuple[K, State, int]]) -> dict[K, Counter[State]]:
    """Adds up (name, state, jobs)."""
    groups: dict[K, Counter[State]] = {}
    for name, state, jobs in counted:
        groups.setdefault(name, Counter())[state] += jobs
    return groups
