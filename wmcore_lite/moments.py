"""A moment as people give it: ISO 8601, which is UTC unless it says otherwise, or a time from now such as +2h."""

import re
import reprlib
from datetime import UTC, datetime, timedelta

Moment = str | datetime | timedelta

SECONDS_IN = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_SPAN = re.compile(r"(\d{1,9}(?:\.\d{1,3})?) ?(s|m|min|h|d)", re.ASCII)
_LATEST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


def seconds_of(given: object, now: float) -> float:
    """Seconds since the epoch. It raises ValueError for anything else."""
    seconds = _read(given, now)
    if seconds is None or not 0 <= seconds < _LATEST:
        examples = "2027-03-02T08:00 (UTC), 2027-03-02T09:00+01:00 or +2h"
        raise ValueError(f"expected a moment such as {examples}, got {reprlib.repr(given)}")
    return seconds


def span_of(text: str) -> float | None:
    """The seconds in such as 90m. None for any other text."""
    found = _SPAN.fullmatch(text.strip().lower())
    return float(found[1]) * SECONDS_IN[found[2]] if found else None


def _read(given: object, now: float) -> float | None:
    if isinstance(given, timedelta):
        return now + given.total_seconds()
    if isinstance(given, datetime):
        return given.replace(tzinfo=given.tzinfo or UTC).timestamp()
    if not isinstance(given, str):
        return None
    text = given.strip().upper()
    if text == "NOW":
        return now
    if text.startswith("+"):
        span = span_of(text[1:])
        return None if span is None else now + span
    try:
        return _read(datetime.fromisoformat(text.removesuffix("UTC").strip()), now)
    except ValueError:
        return None
