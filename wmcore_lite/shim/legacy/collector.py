"""The old `Collector`."""

from collections.abc import Sequence
from typing import Any

import htcondor2

from wmcore_lite.shim.legacy.errors import (
    HTCondorIOError,
    HTCondorLocateError,
    HTCondorValueError,
    missing_attribute,
    raised_as,
)
from wmcore_lite.shim.legacy.expressions import as_current, as_legacy, constraint_text


class Collector:
    """A handle on a collector, which returns the old ads and raises the old errors."""

    def __init__(self, pool: Any = None) -> None:
        self._collector = htcondor2.Collector(as_current(pool))

    def __getattr__(self, name: str) -> Any:
        raise missing_attribute("Collector", name, "advertise directQuery location")

    def locate(self, daemon_type: Any, name: str | None = None) -> Any:
        with raised_as(HTCondorLocateError):
            found = self._collector.locate(htcondor2.DaemonType(int(daemon_type)), name or None)
        if found is None:
            raise HTCondorLocateError("Unable to find daemon.")
        return as_legacy(found)

    def locateAll(self, daemon_type: Any) -> Any:
        with raised_as(HTCondorIOError):
            return as_legacy(self._collector.locateAll(htcondor2.DaemonType(int(daemon_type))))

    def query(
        self,
        ad_type: Any = htcondor2.AdType.Any,
        constraint: Any = "",
        projection: Sequence[str] = (),
        statistics: str = "",
    ) -> Any:
        text = constraint_text(constraint, HTCondorValueError("Invalid constraint."))
        ad_type = htcondor2.AdType(int(ad_type))
        with raised_as(HTCondorIOError):
            return as_legacy(self._collector.query(ad_type, text, list(projection), statistics or None))
