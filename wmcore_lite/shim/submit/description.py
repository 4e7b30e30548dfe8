"""A submit description and its item data, expanded to one set of commands for each job."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

import htcondor2

from wmcore_lite.shim.common.errors import NotSimulatedError

# The default of `itemdata`: None means "no items", which overrides a queue statement.
FROM_DESCRIPTION: Any = object()

Item = dict[str, str]

_ENDS_WITH_MACRO = re.compile(r"(?P<prefix>/?)\$\((?P<column>\w+)\)")


@dataclasses.dataclass(frozen=True)
class Submission:
    """What one call of `submit` asks for: a description, its items, and how many jobs each item makes."""

    text: str
    items: list[Item]
    jobs_per_item: int

    @property
    def size(self) -> int:
        return len(self.items) * self.jobs_per_item

    def commands(self, cluster: int) -> Iterator[dict[str, str]]:
        """The first job's commands in full, and for each later job those that can differ."""
        macros = htcondor2.Submit(self.text)
        columns = list(next(iter(self.items), {}))
        keys = [*macros, *columns]
        varying = [key for key in macros if "$" in macros[key]] + columns
        copies = _copies_of_columns(macros, columns)
        macros.update(Cluster=str(cluster), ClusterId=str(cluster))
        for proc in range(self.size):
            row, step = divmod(proc, self.jobs_per_item)
            item = self.items[row]
            if proc and copies is not None and not _has_macro("\n".join(item.values())):
                yield {key: prefix + item[column] for key, prefix, column in copies} | item
                continue
            counters = {"Process": proc, "ProcId": proc, "Step": step, "Row": row, "ItemIndex": row}
            for name, value in (counters | item).items():
                macros[name] = str(value)
            yield {key: _expand(macros, key) for key in keys}
            keys = varying


def _copies_of_columns(macros: Any, columns: list[str]) -> list[tuple[str, str, str]] | None:
    """Each command that varies, as (key, prefix, column). None unless all are that simple, and so need no engine."""
    names = [name.lower() for name in (*macros, *columns)]
    if len(set(names)) < len(names):
        return None
    copies = []
    for key, text in macros.items():
        if not _has_macro(text):
            continue
        copy = _ENDS_WITH_MACRO.fullmatch(text)
        if not copy or copy["column"] not in columns:
            return None
        copies.append((key, copy["prefix"], copy["column"]))
    return copies


def _has_macro(text: str) -> bool:
    """A `$$(` is left for the match to expand."""
    return "$" in text.replace("$$(", "")


def _expand(macros: Any, key: str) -> str:
    try:
        return str(macros.expand(key)).strip(" \t")
    except KeyError:
        # This is how the bindings say that the result is empty.
        return ""


def read_submission(description: Any, count: int, itemdata: Any, queue: str | None) -> Submission:
    if not isinstance(description, htcondor2.Submit):
        raise TypeError("description must be an htcondor2.Submit object")
    if queue is not None and (count or itemdata is not FROM_DESCRIPTION):
        raise ValueError("queue and count/itemdata are mutually exclusive")
    # The bindings also go through text, where a final backslash joins two lines.
    text = "".join(f"{key} = {value}\n" for key, value in description.items()) + "\n"
    if itemdata is FROM_DESCRIPTION:
        if queue is not None:
            description = htcondor2.Submit(text, queue=queue)
        count = count or _count_in(description.getQArgs())
        itemdata = description.itemdata()
    return Submission(text, _items(itemdata), count or 1)


def _count_in(statement: str) -> int:
    count = re.fullmatch(r"(\d*)\s*(?:[\w\s,]*\b(?:in|from|matching)\b[^\[]*)?", statement.strip(), re.IGNORECASE)
    if not count or count[1] == "0":
        raise NotSimulatedError(f"The statement 'queue {statement}'")
    return int(count[1] or 1)


def _items(itemdata: Iterator[Any] | None) -> list[Item]:
    if itemdata is None:
        return [{}]
    first = next(itemdata)
    columns = _columns(first)
    items = [_item(each, columns) for each in (first, *itemdata)]
    return [item for item in items if not _is_comment(item)]


def _columns(first_item: object) -> list[str]:
    if isinstance(first_item, str):
        return ["item"]
    if not isinstance(first_item, dict):
        raise TypeError("itemdata must be a list of strings or dictionaries")
    if not all(isinstance(column, str) for column in first_item):
        raise TypeError("itemdata dictionaries must have string keys")
    return list(first_item)


def _is_comment(item: Item) -> bool:
    """Items become lines of a submit file, so one that starts with `#` is a comment."""
    first_value = next(iter(item.values()), "")
    return first_value.startswith("#")


def _item(given: str | Item, columns: list[str]) -> Item:
    if isinstance(given, str):
        if "\n" in given:
            raise ValueError("itemdata strings must not contain newlines")
        given = {columns[0]: given}
    if "\n" in "".join(given.values()):
        raise ValueError("itemdata values must not contain newlines")
    return {column: given.get(column, "").strip(" \t") for column in columns}
