"""A description's queue statement: how many jobs each item makes, and the items."""

import re
from typing import Any, NamedTuple

import htcondor2

from wmcore_lite import older_htcondor
from wmcore_lite.submit_language import values

Item = dict[str, str]

_ITEMS_FOLLOW = re.compile(
    r"(?:^|\s)(?:in|from|matching(?:\s+(?:files|dirs|any))?)\b\s*(?:\[(?P<slice>-?\d*(?::-?\d*){0,2})\])?",
    re.IGNORECASE,
)
_COLUMN_NAMES = re.compile(r"(?:(?:^|[\s,]+)[A-Za-z_][\w.]*)*[\s,]*$")
# HTCondor's own separator of an item's fields.
_UNIT_SEPARATOR = "\x1f"


class Queued(NamedTuple):
    """What a queue statement asks for. With no list of items, there is one that is empty."""

    jobs_per_item: int
    items: list[Item]
    # The place of each item in the whole list, of which a slice takes a part.
    rows: range


def read(description: Any) -> Queued:
    statement = _expanded(description, description.getQArgs())
    items_follow = _ITEMS_FOLLOW.search(statement)
    if not items_follow:
        return Queued(_count(statement), [{}], range(1))
    count = _count(_COLUMN_NAMES.sub("", statement[: items_follow.start()]))
    items = _items(description)
    rows = _sliced(range(len(items)), items_follow["slice"])
    return Queued(count, [items[row] for row in rows], rows)


def _expanded(description: Any, text: str) -> str:
    if "$" not in text:
        return text
    macros = htcondor2.Submit()
    macros.update(description.items(), queue_arguments=text)
    return str(macros.expand("queue_arguments"))


def _count(text: str) -> int:
    count = values.constant(text.strip() or "1")
    if not isinstance(count, int | float) or count < 0:
        raise ValueError("Invalid Queue count expression")
    return int(count)


def _sliced(rows: range, text: str | None) -> range:
    if not text:
        return rows
    bounds = [int(bound) if bound else None for bound in text.split(":")]
    if len(bounds) == 1:
        return rows[bounds[0] :][:1]
    return rows[slice(*bounds)]


def _items(description: Any) -> list[Item]:
    names, lines = older_htcondor.item_data(description)
    columns = (names or "Item").split("\n")
    return [_item(line, columns) for line in (lines or "").split("\n") if line]


def _item(line: str, columns: list[str]) -> Item:
    """The last column takes the rest of the line."""
    if _UNIT_SEPARATOR in line:
        fields = line.split(_UNIT_SEPARATOR)
    elif len(columns) > 1:
        fields = re.split(r"\s*,\s*|\s+", line.strip(), maxsplit=len(columns) - 1)
    else:
        fields = [line]
    return dict.fromkeys(columns, "") | dict(zip(columns, map(str.strip, fields), strict=False))
