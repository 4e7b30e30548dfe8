"""Further ClassAd attributes, which a job or a config asks for."""

import math
import re
from collections.abc import Mapping

from wmcore_lite.jobs import values
from wmcore_lite.jobs.expressions import expression

MAX_ATTRIBUTES = 1000

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_TRACKING_ATTRIBUTE = re.compile(
    r"WMLite_.*|WMAgent_(AgentName|JobID)|(UN)?DESIRED_Sites|JobPrio|JobStatus|EnteredCurrentStatus", re.IGNORECASE
)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise ValueError("not a ClassAd attribute name")
    if _TRACKING_ATTRIBUTE.fullmatch(name):
        raise ValueError("the agent sets this attribute itself")


def attributes(table: object) -> dict[str, str]:
    """Each as a ClassAd expression, by its name."""
    if not isinstance(table, Mapping):
        raise values.expected("an object of names and values", table)
    if len(table) > MAX_ATTRIBUTES:
        raise ValueError(f"has more than {MAX_ATTRIBUTES:,} items")
    found = {}
    for key, value in table.items():
        name = str(key).strip()
        try:
            check_name(name)
            if value is not None:
                found[name] = _as_expression(value)
        except ValueError as error:
            raise ValueError(f"{values.shown_key(name)}: {error}") from None
    if len({name.lower() for name in found}) < len(found):
        raise ValueError("has a name twice, in two spellings")
    return found


def _as_expression(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        raise values.expected("a finite number", value)
    return expression(value)
