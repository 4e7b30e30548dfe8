"""The arguments of `Schedd.submit`: a description, a count and item data."""

import re
from collections.abc import Iterator
from typing import Any

import htcondor2

from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.submit_language import queue_statement
from wmcore_lite.submit_language.queue_statement import Item, Queued
from wmcore_lite.submit_language.submission import Submission, text_of

# The default of `itemdata`: None means "no items", which overrides a queue statement.
FROM_DESCRIPTION: Any = object()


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
        with_statement = htcondor2.Submit(text_of(description))
        with_statement.setQArgs(re.sub(r"(?i)^queue ", "", queue))
    queued = queue_statement.read(with_statement)
    if not queued.items:
        raise ValueError("invalid Queue statement")
    if not count and not queued.jobs_per_item:
        raise NotSimulatedError("The statement 'queue 0' in the bindings")
    return Submission.of(description, queued._replace(jobs_per_item=count or queued.jobs_per_item))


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
