"""The columns of a site feed: the names that each goes by, and how its values are read."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from wmcore_lite.config.schema import SiteState
from wmcore_lite.config.tables import fold
from wmcore_lite.jobs import values
from wmcore_lite.wording import printable

LONGEST_NOTE = 1000

Row = tuple[str, object]  # Its place in the file, and its content.

# With the words of CMS's site status board.
_STATES = {
    **dict.fromkeys(("normal", "enabled"), SiteState.NORMAL),
    **dict.fromkeys(("draining", "drain", "test"), SiteState.DRAINING),
    **dict.fromkeys(("down", "disabled"), SiteState.DOWN),
    **dict.fromkeys(("aborted", "abort"), SiteState.ABORTED),
}


def _state(value: object) -> SiteState:
    name = values.word(value).lower()
    if name not in _STATES:
        raise values.expected(f"one of {', '.join(_STATES)}", value)
    return _STATES[name]


def _count(lowest: int) -> Callable[[object], int]:
    def read(value: object) -> int:
        if isinstance(value, str) and re.fullmatch(r"\s*\d{1,3}\.\d{3}\s*", value):
            raise values.expected("a whole number with no separator", value)
        return values.whole(lowest, 10**9)(value)

    return read


def _note(value: object) -> str:
    """On one line. Nothing in a note is worth losing its downtime for."""
    return printable(" ".join(str(value).split())[:LONGEST_NOTE])


READERS: dict[str, Callable[[object], object]] = {
    "site": values.site,
    "state": _state,
    **dict.fromkeys(("pending_slots", "running_slots"), _count(0)),
    **dict.fromkeys(("max_cores", "max_memory", "max_wall_time"), _count(1)),
    # Of a planned downtime. The moments are read once the agent's time is known.
    **dict.fromkeys(("start", "end"), values.word),
    "reason": _note,
}
# Our name for a column, by each of its folded names.
COLUMNS = {fold(key): key for key in READERS} | {"name": "site", "sitename": "site", "status": "state"}
COLUMNS |= dict.fromkeys(("from", "begin", "starttime", "startdate"), "start")
COLUMNS |= dict.fromkeys(("until", "finish", "endtime", "enddate"), "end")


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def by_folded_name(row: object) -> dict[str, Any]:
    """Empty for what is no row."""
    if not isinstance(row, Mapping):
        return {}
    return {fold(key): value for key, value in row.items() if key is not None}


def has_site_column(row: object) -> bool:
    return any(COLUMNS.get(column) == "site" for column in by_folded_name(row))


def site_of(row: object) -> str:
    """Unchecked, and empty if the row names none."""
    for column, value in by_folded_name(row).items():
        if COLUMNS.get(column) == "site":
            return str(value).strip()[:200]
    return ""
