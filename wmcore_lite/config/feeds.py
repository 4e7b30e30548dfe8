"""A feed of site states and slots, as JSON or CSV: rows of our own, or the records of CMS's site status board."""

import csv
import io
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wmcore_lite.config import status_board
from wmcore_lite.config.feed_columns import COLUMNS, READERS, Row, has_site_column, is_blank
from wmcore_lite.config.schema import SiteLimits, SiteState
from wmcore_lite.config.tables import fold
from wmcore_lite.errors import UsageError, suggestion
from wmcore_lite.jobs import values
from wmcore_lite.moments import seconds_of

SECONDS_OF_DOUBT = 3 * 3600

_SHAPE = "a feed is CSV with a header that has a `site` column, a JSON list of such rows, or a JSON object by site"


class AnnouncedDowntime(NamedTuple):
    """A feed's row that has a start or an end."""

    state: SiteState
    start: float | None  # None: it has begun.
    end: float | None
    reason: str | None


@dataclass
class Feed:
    """What a feed says of each site.

    A bad row is refused alone, so that one site's slip does not hold back the drain of another.
    """

    sites: dict[str, SiteLimits] = field(default_factory=dict)
    downtimes: dict[str, list[AnnouncedDowntime]] = field(default_factory=dict)
    refusals: list[str] = field(default_factory=list)
    warnings: dict[str, str] = field(default_factory=dict)


def read_feed(text: str, now: float) -> Feed:
    feed = Feed()
    spellings: dict[str, str] = {}
    disputed: set[str] = set()
    for place, row in status_board.without_outdated(_rows(text)):
        try:
            stated = _read_row(row, feed.warnings)
            _check_no_time_is_missed(row, stated.get("state"), now)
            downtime = _take_downtime(stated, now)
        except ValueError as error:
            feed.refusals.append(f"{place}: {error}")
            continue
        typed = stated.pop("site")
        if not stated and status_board.is_record(row):
            continue
        site = spellings.setdefault(typed.casefold(), typed)
        if downtime:
            feed.downtimes.setdefault(site, []).append(downtime)
            if not stated:
                continue
        limits = SiteLimits(**stated)
        if feed.sites.setdefault(site, limits) != limits:
            feed.refusals.append(f"{place}: {site} is given twice, with different values")
            disputed.add(site)
    feed.sites = {site: limits for site, limits in feed.sites.items() if site not in disputed}
    return feed


def _check_no_time_is_missed(row: Any, state: SiteState | None, now: float) -> None:
    """A downtime whose times are in unknown columns would close the site at once, and for good."""
    if state in (None, SiteState.NORMAL) or status_board.is_record(row):
        return
    for key, value in row.items():
        if key is not None and fold(key) not in COLUMNS and _is_to_come(value, now):
            raise ValueError(f"the unknown column {key[:200]!r} has a time to come; a downtime's are `start` and `end`")


def _is_to_come(value: object, now: float) -> bool:
    """The time at which the feed was written may look a little ahead, if it names no zone."""
    try:
        return "-" in str(value) and seconds_of(value, now) > now + SECONDS_OF_DOUBT
    except ValueError:
        return False


def _take_downtime(stated: dict[str, Any], now: float) -> AnnouncedDowntime | None:
    """Take out of a row what it says of a downtime. Its state is then that downtime's, and not the site's now."""
    reason = stated.pop("reason", None)
    moments = {}
    for name in ("start", "end"):
        if name in stated:
            try:
                moments[name] = seconds_of(stated.pop(name), now)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
    if not moments:
        return None
    state = stated.pop("state", None)
    if state not in (SiteState.DRAINING, SiteState.DOWN):
        raise ValueError("state: must be draining or down in a row with a start or an end")
    if moments.get("start", 0) >= moments.get("end", math.inf):
        raise ValueError("end: is not after its start")
    return AnnouncedDowntime(state, moments.get("start"), moments.get("end"), reason)


def _read_row(row: object, warnings: dict[str, str]) -> dict[str, Any]:
    if not isinstance(row, Mapping):
        raise values.expected("an object", row)
    if status_board.is_record(row):
        row = status_board.in_our_columns(row, warnings)
    stated: dict[str, Any] = {}
    for key, value in row.items():
        if is_blank(value):
            continue
        if key is None:
            raise ValueError("has more fields than the header")
        name = COLUMNS.get(fold(key))
        if name is None:
            warnings.setdefault(key, f"unknown column {key[:200]!r} has no effect{suggestion(key, READERS)}")
            continue
        try:
            clean = READERS[name](value)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        if stated.setdefault(name, clean) != clean:
            raise ValueError(f"{name}: is given twice, with different values")
    if "site" not in stated:
        raise ValueError("site: is missing")
    if stated["site"].lower().rstrip(":") in ("total", "totals", "sum"):
        raise ValueError(f"site: {stated['site']} looks like a row of totals")
    return stated


def _rows(text: str) -> Iterator[Row]:
    if text.lstrip().startswith(("[", "{")):
        return _json_rows(text)
    return _csv_rows(text)


def _json_rows(text: str) -> Iterator[Row]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"is not valid JSON: {error}") from None
    hits = status_board.search_hits(document)
    if hits is not None:
        document = hits
    elif has_site_column(status_board.unwrapped(document)):
        document = [document]
    if isinstance(document, list):
        for number, item in enumerate(document, 1):
            yield f"item {number}", status_board.unwrapped(item)
        return
    for site, row in document.items():
        if isinstance(row, list):
            raise UsageError(f"{site[:200]!r} holds a list; {_SHAPE}")
        if isinstance(row, dict):
            yield site[:200], {"site": site} | row
        else:
            yield site[:200], {"site": site, "state": row}


def _csv_rows(text: str) -> Iterator[Row]:
    header = next((line for line in text.splitlines() if line.strip(" \t,;")), "")
    delimiter = max(",;\t", key=header.count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise UsageError(f"line {reader.line_num}: {error}") from None
    if not rows:
        return
    header_line, names = rows[0]
    _check_header(names, header_line)
    for line, row in rows[1:]:
        surplus = "".join(row[len(names) :])
        yield f"line {line}", dict(zip(names, row, strict=False)) | {None: surplus}


def _check_header(names: list[str], line: int) -> None:
    columns = [fold(name) for name in names]
    if not status_board.STATUS_COLUMNS.isdisjoint(columns):
        columns = [column for column in columns if column not in status_board.NOTE_COLUMNS]
    known = [COLUMNS[column] for column in columns if column in COLUMNS]
    if "site" not in known:
        raise UsageError(f"line {line}: {_SHAPE}")
    if len(set(known)) < len(known):
        raise UsageError(f"line {line}: a column is given twice")
