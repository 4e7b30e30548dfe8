"""The old item data, as rows that `htcondor2` reads in the same way."""

import re
from collections.abc import Iterable
from typing import Any

from wmcore_lite.shim.legacy.arguments import as_text
from wmcore_lite.shim.legacy.errors import HTCondorInternalError

Row = dict[str, str]

# The name of a macro that nobody defines.
_NOTHING = "$(wmlite_nothing)"


def read(itemdata: Iterable[Any]) -> list[Row]:
    """Rows that all have the same columns. As in the old bindings, a value stays in force until a row replaces it."""
    given = [_row(item) for item in itemdata]
    in_force = {column: "" for row in given for column in row}
    rows = []
    for row in given:
        in_force = in_force | row
        rows.append(in_force)
    return rows


def for_queue_statement(rows: list[Row]) -> tuple[dict[str, str], list[Row]]:
    """Some further commands, and the rows, so changed that they keep their meaning as the text of a submit file."""
    names = {column: _column_name(column, index) for index, column in enumerate(rows[0])}
    commands = {column: f"$({name})" for column, name in names.items() if name != column}
    return commands, [_as_line({names[column]: value for column, value in row.items()}) for row in rows]


def _row(item: Any) -> Row:
    if isinstance(item, str | bytes):
        return {"item": as_text(item)}
    if not isinstance(item, dict):
        raise HTCondorInternalError("'from' data must be an iterator of strings or of dicts")
    return {as_text(column): as_text(value) for column, value in item.items()} or {"item": ""}


def _column_name(column: str, index: int) -> str:
    """A queue statement takes a name such as `+Site` or `file1` for a part of its count."""
    if re.fullmatch(r"[A-Za-z_]+", column):
        return column
    return "wmlite_" + "".join("abcdefghij"[int(digit)] for digit in str(index))


def _as_line(row: Row) -> Row:
    """A line that is blank, or starts with `#` or `)`, would make no job."""
    column, first = next(iter(row.items()))
    if first.lstrip().startswith(("#", ")")) or not "".join(row.values()).strip():
        return row | {column: _NOTHING + first}
    return row
