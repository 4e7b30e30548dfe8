"""A queue statement, expanded to one set of commands for each job."""

import dataclasses
import re
import time
from collections.abc import Iterator
from typing import Any

import htcondor2

from wmcore_lite.submit_language.queue_statement import Queued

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
        return cls(text_of(description), queued, description.getSubmitMethod())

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


def text_of(description: Any) -> str:
    """The bindings also go through text, where a final backslash joins two lines."""
    return "".join(f"{key} = {value}\n" for key, value in description.items()) + "\n"
