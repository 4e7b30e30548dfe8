"""The calls of `htcondor2.Collector`, answered from the simulated pool."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import htcondor2
from htcondor2 import AdType, DaemonType

from wmcore_lite.shim.common import ads, identity, selection
from wmcore_lite.shim.common.errors import NotSimulatedError

if TYPE_CHECKING:
    from wmcore_lite.shim.schedd.daemon import Daemon

_LOCATION = ["MyType", "Name", "Machine", "MyAddress", "CondorVersion", "CondorPlatform"]


class Collector:
    """A handle on the simulated collector, which has the ads of the schedd and the slots."""

    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon

    def query(
        self,
        ad_type: Any = AdType.Any,
        constraint: Any = None,
        projection: Sequence[str] | None = None,
        statistics: str | None = None,
    ) -> list[Any]:
        if statistics:
            raise NotSimulatedError("Daemon statistics")
        text = selection.parse_constraint(constraint)
        if text is None:
            raise htcondor2.HTCondorException("Unknown error from collector query.")
        if ad_type not in (AdType.Any, AdType.Schedd, AdType.Startd, AdType.Slot):
            raise NotSimulatedError(f"Ads of {ad_type!r}")
        names = selection.projected_names(projection or ())
        schedd = ad_type in (AdType.Any, AdType.Schedd)
        found = self._daemon.advertised(text, names, schedd=schedd, slots=ad_type != AdType.Schedd)
        return list(map(ads.to_classad, found))

    def locate(self, daemon_type: Any, name: str | None = None) -> Any:
        """The one schedd answers to any name, since the code under test has its own."""
        if daemon_type == DaemonType.Schedd:
            return identity.schedd_location(name)
        found = self.locateAll(daemon_type)
        return next((ad for ad in found if name in (None, ad["Name"], ad["Machine"])), None)

    def locateAll(self, daemon_type: Any) -> list[Any]:
        if daemon_type == DaemonType.Schedd:
            return [identity.schedd_location()]
        if daemon_type == DaemonType.Collector:
            return [identity.collector_location()]
        if daemon_type != DaemonType.Startd:
            raise NotSimulatedError(f"Locating {daemon_type!r}")
        return self.query(AdType.Startd, "PartitionableSlot", _LOCATION)
