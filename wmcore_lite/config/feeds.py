"""A feed of site states and slots, as JSON or CSV."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from wmcore_lite.config.schema import SiteLimits, SiteState
from wmcore_lite.config.tables import fold
from wmcore_lite.errors import UsageError, suggestion
from wmcore_lite.jobs import values

# With the words of CMS's site status board.
_STATES = {
    **dict.fromkeys(("normal", "enabled"), SiteState.NORMAL),
    **dict.fromkeys(("draining", "drain", "test"), SiteState.DRAINING),
    **dict.fromkeys(("down", "disabled"), SiteState.DOWN),
    **dict.fromkeys(("aborted", "abort"), SiteState.ABORTED),
}


def _state(value: object) -> SiteState:
    if (state := _STATES.get(values.word(value).lower())) is None:
        raise values.expected(f"one of {', '.join(_STATES)}", value)
    return state


def _count(lowest: int) -> Callable[[object], int]:
    def read(value: object) -> int:
        if isinstance(value, str) and re.fullmatch(r"\s*\d{1,3}\.\d{3}\s*", value):
            raise values.expected("a whole number with no separator", value)
        return values.whole(lowest, 10**9)(value)

    return read


_READERS: dict[str, Callable[[object], object]] = {
    "site": values.site,
    "state": _state,
    **dict.fromkeys(("pending_slots", "running_slots"), _count(0)),
    **dict.fromkeys(("max_cores", "max_memory", "max_wall_time"), _count(1)),
}
_COLUMNS = {fold(key): key for key in _READERS} | {"name": "site", "sitename": "site", "status": "state"}
_SHAPE = "a feed is CSV with a header that has a `site` column, a JSON list of such rows, or a JSON object by site"


@dataclass
class Feed:
    """A bad row is refused alone, so that one site's slip does not hold back the drain of another."""

    sites: dict[str, SiteLimits] = field(default_factory=dict)
    refusals: list[str] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)


def read_feed(text: str) -> Feed:
    feed, spellings, disputed = Feed(), dict[str, str](), set[str]()
    for place, row in _json_rows(text) if text.lstrip().startswith(("[", "{")) else _csv_rows(text):
        try:
            stated = _read_row(row, feed)
        except ValueError as error:
            feed.refusals.append(f"{place}: {error}")
            continue
        typed = stated.pop("site")
        site, limits = spellings.setdefault(typed.casefold(), typed), SiteLimits(**stated)
        if feed.sites.setdefault(site, limits) != limits:
            feed.refusals.append(f"{place}: {site} is given twice, with different values")
            disputed.add(site)
    feed.sites = {site: limits for site, limits in feed.sites.items() if site not in disputed}
    return feed


def _read_row(row: object, feed: Feed) -> dict[str, Any]:
    if not isinstance(row, Mapping):
        raise values.expected("an object", row)
    stated: dict[str, Any] = {}
    for key, value in row.items():
        if value is None or (isinstance(value, str) and not value.strip()):
            continue
        if key is None:
            raise ValueError("has more fields than the header")
        if (name := _COLUMNS.get(fold(key))) is None:
            feed.warnings.setdefault(key, f"unknown column {key[:200]!r} has no effect{suggestion(key, _READERS)}")
            continue
        try:
            clean = _READERS[name](value)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        if stated.setdefault(name, clean) != clean:
            raise ValueError(f"{name}: is given twice, with different values")
    if "site" not in stated:
        raise ValueError("site: is missing")
    if stated["site"].lower().rstrip(":") in ("total", "totals", "sum"):
        raise ValueError(f"site: {stated['site']} looks like a row of totals")
    return stated


def _json_rows(text: str) -> Iterator[tuple[str, object]]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"is not valid JSON: {error}") from None
    if isinstance(document, dict) and any(_COLUMNS.get(fold(key)) == "site" for key in document):
        document = [document]
    if isinstance(document, list):
        yield from ((f"item {number}", row) for number, row in enumerate(document, 1))
        return
    for site, row in document.items():
        if isinstance(row, list):
            raise UsageError(f"{site[:200]!r} holds a list; {_SHAPE}")
        yield site[:200], {"site": site} | (row if isinstance(row, dict) else {"state": row})


def _csv_rows(text: str) -> Iterator[tuple[str, object]]:
    header = next((line for line in text.splitlines() if line.strip(" \t,;")), "")
    reader = csv.reader(io.StringIO(text), delimiter=max(",;\t", key=header.count), skipinitialspace=True)
    try:
        rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise UsageError(f"line {reader.line_num}: {error}") from None
    if not rows:
        return
    names = rows[0][1]
    known = [_COLUMNS[fold(name)] for name in names if fold(name) in _COLUMNS]
    if "site" not in known or len(set(known)) < len(known):
        raise UsageError(f"line {rows[0][0]}: {'a column is given twice' if 'site' in known else _SHAPE}")
    for line, row in rows[1:]:
        yield f"line {line}", dict(zip(names, row, strict=False)) | {None: "".join(row[len(names) :])}
