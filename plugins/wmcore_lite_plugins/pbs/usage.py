"""What PBS says that a job has used."""

import math
import re
from typing import Any

from wmcore_lite.plugin import Usage

_DURATION = re.compile(r"(\d{1,9}):(\d\d):(\d\d)")
_SIZE = re.compile(r"(\d{1,18})([kmgt]?)b", re.IGNORECASE)


def usage_of(resources_used: Any) -> Usage | None:
    if not isinstance(resources_used, dict):
        return None
    return Usage(
        wall_seconds=_seconds(resources_used.get("walltime")),
        cpu_seconds=_seconds(resources_used.get("cput")),
        peak_memory_mb=_megabytes(resources_used.get("mem")),
    )


def _seconds(value: Any) -> int | None:
    parts = _DURATION.fullmatch(str(value))
    if not parts:
        return None
    hours, minutes, seconds = map(int, parts.groups())
    return (hours * 60 + minutes) * 60 + seconds


def _megabytes(value: Any) -> int | None:
    """A job that ended before PBS first looked at it has 0, which is no measure."""
    parts = _SIZE.fullmatch(str(value))
    if not parts:
        return None
    size: int = int(parts[1]) * 1024 ** ["", "k", "m", "g", "t"].index(parts[2].lower())
    return math.ceil(size / 1024**2) or None
