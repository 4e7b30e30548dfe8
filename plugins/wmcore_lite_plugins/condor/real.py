"""The `htcondor` plugin: this host's schedd, or one that a collector knows by name."""

import logging
from typing import Any

import htcondor2
import msgspec

from wmcore_lite.clock import Clock
from wmcore_lite.errors import SchedulerError
from wmcore_lite.host import current_host
from wmcore_lite.plugin import PluginContext
from wmcore_lite_plugins.condor.base import UNROTATED_RECORDS, CondorPlugin, ScheddLimits
from wmcore_lite_plugins.condor.event_log import EventLog
from wmcore_lite_plugins.condor.schedd import Ad, translated
from wmcore_lite_plugins.log_files import LogFiles

log = logging.getLogger(__name__)

# Shorter than a usual poll interval, so that each cycle that submits knows of a changed limit.
LIMITS_FRESH_SECONDS = 30
LARGE_RECORD_BYTES = 20_000


class HTCondorOptions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The config keys of an `htcondor` backend."""

    schedd: str | None = None
    collector: str | None = None
    late_materialization: bool = True
    event_log: bool = True
    spool: bool = False


class HTCondorPlugin(CondorPlugin):
    """HTCondor, through its Python bindings."""

    options_type = HTCondorOptions
    # The bindings' time is quadratic in a batch's text. And the schedd makes this many while we prepare the next.
    batch_size = 400
    needs_own_process = True
    # With no cgroups, it looks at a payload's child processes every 15 seconds.
    measures_after_seconds = 20

    def __init__(self, context: PluginContext) -> None:
        super().__init__(context)
        self._options: HTCondorOptions = context.options
        self._limits: tuple[float, ScheddLimits] | None = None

    @property
    def clock(self) -> Clock:
        return current_host().clock

    @property
    def runs_payloads(self) -> bool:
        return current_host().runs_payloads

    @property
    def works_in_child_process(self) -> bool:
        return current_host().shared_with_children

    @property
    def spools(self) -> bool:
        return self._options.spool

    def event_log(self) -> EventLog | None:
        context = self.context
        if not context.options.event_log or context.options.spool:  # The schedd could not write it.
            return None
        return EventLog(LogFiles(context.shared_folder / f"{context.backend}.events", context.notes))

    def identity(self) -> str:
        """This host's schedd is whichever $CONDOR_CONFIG says."""
        name = self._options.schedd or htcondor2.param.get("SCHEDD_HOST")
        if name:
            return f"the schedd {name}"
        return f"the schedd of {htcondor2.param.get('SCHEDD_ADDRESS_FILE')}"

    def collector(self) -> Any:
        if self._options.collector:
            return htcondor2.Collector(self._options.collector)
        return htcondor2.Collector()

    def _locate(self) -> Ad:
        name = self._options.schedd
        location = self.collector().locate(htcondor2.DaemonType.Schedd, *([name] if name else []))
        if location is None:
            raise SchedulerError(f"the collector knows no schedd named {name}")
        return location

    def connect(self) -> Any:
        if self._options.schedd:
            return htcondor2.Schedd(self._locate())
        return htcondor2.Schedd()

    def limits(self) -> ScheddLimits:
        now = self.clock.now()
        if self._limits is None or not 0 <= now - self._limits[0] < LIMITS_FRESH_SECONDS:
            try:
                self._limits = now, self._ask_limits()
            except SchedulerError as error:
                # A plain submit is refused whole when it does not fit, so it is safe without them.
                log.debug("%s", error)
                return ScheddLimits(jobs=None, factories=False)
        return self._limits[1]

    def _ask_limits(self) -> ScheddLimits:
        with translated("reading the schedd's limits"):
            knobs = htcondor2.RemoteParam(self._locate())
            return ScheddLimits(
                jobs=_least(knobs, "MAX_JOBS_PER_OWNER", "MAX_JOBS_SUBMITTED"),
                factories=self._options.late_materialization and self._factories_are_safe(knobs),
                unrotated_records=_unrotated_records(knobs),
            )

    def _factories_are_safe(self, knobs: Any) -> bool:
        """A job that its factory has not made can be neither edited nor removed, so all must be made at once."""
        if str(knobs.get("SCHEDD_ALLOW_LATE_MATERIALIZE", "true")).lower() == "false":
            return False
        # A factory stalls for good, and silently, at the first job that a submit requirement rejects.
        if knobs.get("SUBMIT_REQUIREMENT_NAMES") not in (None, "", "Not defined"):
            return False
        most_made = _least(knobs, "MAX_MATERIALIZED_JOBS_PER_CLUSTER")
        return most_made is None or most_made >= self.batch_size


def _least(knobs: Any, *names: str) -> int | None:
    """The least of those knobs that are whole numbers."""
    values = [str(knobs.get(name)) for name in names]
    return min((int(value) for value in values if value.isdecimal()), default=None)


def _unrotated_records(knobs: Any) -> int:
    records = UNROTATED_RECORDS
    scanned = _least(knobs, "HISTORY_HELPER_MAX_HISTORY")
    if scanned is not None:
        records = min(records, scanned)
    file_size = _least(knobs, "MAX_HISTORY_LOG")
    if file_size is not None:
        records = min(records, file_size // LARGE_RECORD_BYTES)
    return records
