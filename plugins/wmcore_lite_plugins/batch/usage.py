"""What a batch job has used, by the wrapper's measure and by the scheduler's."""

import math
import re
from collections.abc import Mapping

from wmcore_lite.plugin import Usage

# As the shell's `times` prints them, in any locale; or bare seconds.
_TIME = re.compile(r"(?:(\d{1,9})m)?(\d{1,12}(?:[.,]\d+)?)s?", re.ASCII)


def measured_by_wrapper(fields: Mapping[str, str]) -> Usage | None:
    began, ended, user, system, kb = (
        _number(fields.get(key, "")) for key in ("began", "ended", "user", "system", "kb")
    )
    if began is None or ended is None:
        return None
    return Usage(
        wall_seconds=round(ended - began, 2),
        cpu_seconds=None if user is None or system is None else user + system,
        peak_memory_mb=math.ceil(kb / 1024) if kb else None,
    )


def _number(text: str) -> float | None:
    parts = _TIME.fullmatch(text)
    if not parts:
        return None
    return 60 * int(parts[1] or 0) + float(parts[2].replace(",", "."))


def combined(wrappers: Usage | None, schedulers: Usage | None) -> Usage | None:
    """The wrapper's wall time is the finer. Either may have missed a process, so of the rest the larger counts."""
    if wrappers is None or schedulers is None:
        return wrappers or schedulers
    both = (wrappers, schedulers)
    return Usage(
        wall_seconds=wrappers.wall_seconds,
        cpu_seconds=max((each.cpu_seconds for each in both if each.cpu_seconds is not None), default=None),
        peak_memory_mb=max((each.peak_memory_mb for each in both if each.peak_memory_mb), default=None),
    )
