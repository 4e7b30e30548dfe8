"""Reads a steering document. One wrong rule refuses it whole, since it replaces the one before."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from wmcore_lite.config.tables import fold
from wmcore_lite.errors import UsageError, suggestion
from wmcore_lite.jobs import values
from wmcore_lite.jobs.parsing import MAX_CORES
from wmcore_lite.policy.rules import Modification, Names, Resizing, Rules

T = TypeVar("T")

MAX_DOCUMENT_LENGTH = 20_000_000


class RuleReader:
    def __init__(self, known_sites: Iterable[str]) -> None:
        self.warnings: list[str] = []
        self._spellings = {name.casefold(): name for name in known_sites}

    def read(self, text: str) -> Rules:
        try:
            document = json.loads(text, object_pairs_hook=_without_repeats)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"is not valid JSON: {error}") from None
        readers: dict[str, Callable[[Any], object]] = {
            "modifications": lambda value: _table(value, lambda tasks: _table(tasks, self._modification)),
            "reversed_mapping": lambda value: {self._sites([k])[0]: v for k, v in _table(value, self._sites).items()},
            **dict.fromkeys(("hold", "release"), lambda value: _table(value, self._sites)),
            **dict.fromkeys(("hold_site", "release_site"), self._sites),
            "resizing": lambda value: _table(value, _resizing),
            **dict.fromkeys(("memory", "time"), lambda value: _amounts(value, values.whole(1, 10**9))),
            "slope": lambda value: _amounts(value, values.whole(0, 10**6)),
            "highprio": _names,
        }
        try:
            stated, unknown = _known_keys(document, readers)
        except ValueError as error:
            raise UsageError(str(error)) from None
        if unknown and not stated:
            raise UsageError(f"has no key of a steering document, only {unknown[0]!r}{suggestion(unknown[0], readers)}")
        self.warnings += [f"unknown key {key!r} is ignored{suggestion(key, readers)}" for key in unknown[:20]]
        return Rules(**stated)

    def _sites(self, value: object) -> Names:
        if not (names := values.sites(value)) and value not in ("", []):
            raise values.expected("site names", value)
        return tuple(sorted({self._spellings.get(name.casefold(), name) for name in names}))

    def _modification(self, value: object) -> Modification:
        stated, _ = _known_keys(value, dict.fromkeys(("ReplaceSiteWhitelist", "AddWhitelist"), self._sites))
        if stated.get("ReplaceSiteWhitelist") == ():
            raise ValueError("ReplaceSiteWhitelist: is empty; to keep a task from starting, use `hold`")
        return Modification(stated.get("ReplaceSiteWhitelist"), stated.get("AddWhitelist", ()))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    for key, value in pairs:
        if merged[key] is not value and merged[key] != value:
            raise UsageError(f"{key[:200]}: is given twice, with different values")
    return merged


def _under(key: str, read: Callable[[Any], T], value: object) -> T:
    try:
        return read(value)
    except ValueError as error:
        raise ValueError(f"{key[:200]}: {error}") from None


def _table(value: object, read: Callable[[Any], T]) -> dict[str, T]:
    if not isinstance(value, dict):
        raise values.expected("an object", value)
    return {values.text(key): _under(key, read, item) for key, item in value.items() if item is not None}


def _known_keys(value: object, readers: Mapping[str, Callable[[Any], object]]) -> tuple[dict[str, Any], list[str]]:
    by_folded, stated, unknown = {fold(key): key for key in readers}, dict[str, Any](), []
    for key, item in _table(value, lambda item: item).items():
        if (name := by_folded.get(fold(key))) is None:
            unknown.append(key[:200])
        elif stated.setdefault(name, clean := _under(key, readers[name], item)) != clean:
            raise ValueError(f"{name}: is given twice, in two spellings")
    return stated, unknown


def _names(value: object) -> Names:
    listed = [value] if isinstance(value, str) else value
    if not isinstance(listed, list):
        raise values.expected("a list", value)
    return tuple(sorted(set(map(values.text, listed))))


def _resizing(value: object) -> Resizing:
    cores = values.whole(1, MAX_CORES)
    readers: dict[str, Callable[[Any], object]] = {"minCores": cores, "maxCores": cores}
    readers["memoryPerThread"] = lambda amount: values.whole(0, 10**6)(round(values.number(amount)))
    stated, _ = _known_keys(value, readers)
    resizing = Resizing(stated.get("minCores", 3), stated.get("maxCores", 8), stated.get("memoryPerThread"))
    if resizing.min_cores > resizing.max_cores:
        raise ValueError(f"minCores ({resizing.min_cores}) is more than maxCores ({resizing.max_cores})")
    return resizing


def _amounts(value: object, read_amount: Callable[[object], int]) -> dict[int, Names]:
    by_task: dict[str, int] = {}
    for key, tasks in _table(value, _names).items():
        amount = _under(key, read_amount, key)
        for task in tasks:
            if by_task.setdefault(task, amount) != amount:
                raise ValueError(f"{task[:200]} is under both {by_task[task]} and {amount}")
    by_amount: dict[int, list[str]] = {}
    for task, amount in sorted(by_task.items()):
        by_amount.setdefault(amount, []).append(task)
    return {amount: tuple(tasks) for amount, tasks in sorted(by_amount.items())}
