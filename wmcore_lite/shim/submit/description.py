"""A submit description and its item data, expanded to one set of commands for each job."""

import dataclasses
import re
import time
from collections.abc import Iterator
from typing import Any

import htcondor2

from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.submit import queue_statement
from wmcore_lite.shim.submit.queue_statement import Item, Queued

# The default of `itemdata`: None means "no items", which overrides a queue statement.
FROM_DESCRIPTION: Any = object()

_ENDS_WITH_MACRO = re.compile(r"(?P<prefix>/?)\$\((?P<column>\w+)\)")


@dataclasses.dataclass(frozen=True)
class Submission:
    """What one queue statement asks for: the commands that are in force, and the jobs."""

    text: str
    queued: Queued
    # JobSubmitMethod, which a job lacks if it is negative.
    method: int

    @classmethod
    def of(cls, description: Any, queued: Queued) -> "Submission":
        return cls(_text_of(description), queued, description.getSubmitMethod())

    @property
    def size(self) -> int:
        return len(self.queued.items) * self.queued.jobs_per_item

    def first_job(self) -> "Submission":
        return dataclasses.replace(self, queued=Queued(1, self.queued.items[:1], self.queued.rows[:1]))

    def commands(self, cluster: int, first_proc: int, now: float) -> Iterator[dict[str, str]]:
        """The first job's commands in full, and for each later job those that can differ."""
        jobs_per_item, items, rows = self.queued
        macros = htcondor2.Submit(self.text)
        columns = list(next(iter(items), {}))
        keys = [*iter(macros), *columns]
        varying = [key for key in macros if "$" in macros[key]] + columns
        copies = _copies_of_columns(macros, columns)
        macros.update({name: value for name, value in _built_in_macros(now).items() if name not in macros})
        macros.update(Cluster=str(cluster), ClusterId=str(cluster))
        for number in range(self.size):
            index, step = divmod(number, jobs_per_item)
            item = items[index]
            if number and copies is not None and not _has_macro("\n".join(item.values())):
                yield {key: prefix + item[column] for key, prefix, column in copies} | item
                continue
            proc = first_proc + number
            counters = {"Process": proc, "ProcId": proc, "Step": step, "Row": rows[index], "ItemIndex": rows[index]}
            for name, value in (counters | item).items():
                macros[name] = str(value)
            yield {key: _expand(macros, key) for key in keys}
            keys = varying


def _built_in_macros(now: float) -> dict[str, str]:
    """Those that the bindings define only during a real submission."""
    year, month, day = time.strftime("%Y %m %d", time.localtime(now)).split()
    ids = {"JobId": "$(ClusterId).$(ProcId)", "JobListId": "$(ClusterId)", "TaskId": "$(ProcId)"}
    return {"SUBMIT_TIME": str(int(now)), "YEAR": year, "MONTH": month, "DAY": day, **ids}


def _copies_of_columns(macros: Any, columns: list[str]) -> list[tuple[str, str, str]] | None:
    """Each command that varies, as (key, prefix, column). None unless all are that simple, and so need no engine."""
    names = [name.lower() for name in (*iter(macros), *columns)]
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
    if itemdata is not FROM_DESCRIPTION:
        items = _items(itemdata)
        return Submission.of(description, Queued(count or 1, items, range(len(items))))
    with_statement = description
    if queue is not None:
        with_statement = htcondor2.Submit(_text_of(description))
        with_statement.setQArgs(re.sub(r"(?i)^queue ", "", queue))
    queued = queue_statement.read(with_statement)
    if not queued.items:
        raise ValueError("invalid Queue statement")
    if not count and not queued.jobs_per_item:
        raise NotSimulatedError("The statement 'queue 0' in the bindings")
    return Submission.of(description, queued._replace(jobs_per_item=count or queued.jobs_per_item))


def _text_of(description: Any) -> str:
    """The bindings also go through text, where a final backslash joins two lines."""
    return "".join(f"{key} = {value}\n" for key, value in description.items()) + "\n"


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
