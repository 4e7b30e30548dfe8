"""The requests that the simulated schedd answers. Their replies are plain data, so a client may be another process."""

import collections
import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import htcondor2
from htcondor2 import QueryOpt, TransactionFlag

from wmcore_lite.shim.common import ads, identity, selection
from wmcore_lite.shim.common.ads import Attributes, Lines
from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.common.records import Call, Job, NewCluster, Reservation, Status, Universe
from wmcore_lite.shim.schedd import actions, job_sets, search
from wmcore_lite.shim.schedd.admission import Admission
from wmcore_lite.shim.schedd.constraint import Constraint
from wmcore_lite.shim.schedd.dispatcher import Dispatcher
from wmcore_lite.shim.schedd.faults import Faults
from wmcore_lite.shim.schedd.job_queue import JobQueue
from wmcore_lite.shim.schedd.spooling import Spooling

_SCHEDULER_UNIVERSE = f"JobUniverse = {Universe.SCHEDULER.value}"
# The pool has one user, so asking for one's own jobs changes nothing.
_SIMULATED_OPTIONS = int(
    QueryOpt.SummaryOnly | QueryOpt.IncludeClusterAd | QueryOpt.IncludeJobsetAds | QueryOpt.DefaultMyJobsOnly
)


@dataclasses.dataclass
class Daemon:
    """The simulated schedd, and the collector beside it, as their clients meet them."""

    queue: JobQueue
    admission: Admission
    dispatcher: Dispatcher
    spooling: Spooling
    faults: Faults
    # None: calls are not recorded.
    calls: list[Call] | None
    checks_files: bool

    def _record(self, name: str, args: dict[str, Any]) -> None:
        if self.calls is not None:
            self.calls.append(Call(name, args))

    def _call(self, name: str, **args: Any) -> contextlib.AbstractContextManager[None]:
        self._record(name, args)
        return self.faults.around(name)

    def connect(self) -> None:
        with self.faults.around("connect"):
            pass

    def reserve_clusters(self, count: int, args: dict[str, Any]) -> list[Reservation]:
        """The first half of a submit. The ids are used up, whether or not the client goes on to `commit`."""
        self._record("submit", args)
        self.faults.before("submit")
        with self.queue.writing():
            now = self.queue.now()
            return [Reservation(self.queue.next_cluster_id(), now, self.checks_files) for _ in range(count)]

    def commit(self, new_clusters: list[NewCluster]) -> None:
        with self.faults.around("submit"), self.queue.writing():
            self.admission.admit(new_clusters)

    def spool(self, cluster_id: int) -> None:
        with self._call("spool", cluster=cluster_id):
            self.spooling.receive_inputs(cluster_id)

    def retrieve(self, job_spec: Any) -> None:
        chosen = selection.parse_job_spec(job_spec)
        with self._call("retrieve", job_spec=job_spec):
            self.spooling.send_outputs(chosen)

    def query(self, constraint: Any, projection: Sequence[str], limit: int, opts: Any) -> list[Lines]:
        if int(opts) & ~_SIMULATED_OPTIONS:
            raise NotSimulatedError(repr(QueryOpt(opts)))
        call = self._call("query", constraint=constraint, projection=projection, limit=limit, opts=opts)
        with call, self.queue.reading():
            text = selection.parse_constraint(constraint)
            if text is None:
                raise htcondor2.HTCondorException("Failed to fetch ads from schedd, errmsg=")
            return self._answer(text, projection, limit, opts)

    def _answer(self, text: str, projection: Sequence[str], limit: int, opts: Any) -> list[Lines]:
        now = int(self.queue.now())
        if opts & QueryOpt.SummaryOnly:
            summary = {"MyType": "Summary", "ErrorCode": 0, "ServerTime": now, **self._totals(text, limit)}
            return [tuple(ads.from_values(summary).values())]
        names = selection.projected_names(projection)
        if opts & QueryOpt.IncludeClusterAd:
            found = self._matching_with_clusters(text)
        else:
            found = map(Job.attributes, self._matching(text))
        if opts & QueryOpt.IncludeJobsetAds:
            wanted = Constraint(text, now)
            found = itertools.chain(filter(wanted.accepts_ad, job_sets.set_ads(self.queue)), found)
        server_time = (f"ServerTime = {now}",)
        return [selection.projected(ad, names) + server_time for ad in _first(limit, found)]

    def _totals(self, text: str, limit: int) -> dict[str, int]:
        """Jobs of the scheduler universe are counted apart."""
        clusters = [each for each in self.queue.clusters.values() if each.ad.get("jobuniverse") == _SCHEDULER_UNIVERSE]
        beside = [job for cluster in clusters for job in cluster.jobs.values()]
        all_beside = collections.Counter(job.status for job in beside)
        wanted = Constraint(text, self.queue.now())
        matching_beside = collections.Counter(job.status for job in beside if wanted.accepts(job))
        return {
            **_totals("", self._count(text, limit) - matching_beside),
            **_totals("Scheduler", matching_beside),
            **_totals("Allusers", self.queue.index.by_status - all_beside),
            **_totals("AllusersScheduler", all_beside),
        }

    def _count(self, text: str, limit: int) -> collections.Counter[int]:
        if limit < 0:
            return search.count_by_status(self.queue, text)
        return collections.Counter(job.status for job in _first(limit, self._matching(text)))

    def _matching(self, text: str) -> Iterator[Job]:
        return filter(Constraint(text, self.queue.now()).accepts, search.candidates(self.queue, text))

    def _matching_with_clusters(self, text: str) -> Iterator[Attributes]:
        constraint = Constraint(text, self.queue.now())
        for cluster in self.queue.clusters.values():
            if constraint.accepts_cluster(cluster):
                yield cluster.published()
            yield from map(Job.attributes, filter(constraint.accepts, cluster.jobs.values()))

    def history(self, constraint: Any, projection: Sequence[str], match: int, since: Any) -> list[Lines]:
        text = selection.parse_constraint(constraint)
        stop_text = selection.parse_since(since)
        if text is None:
            raise ValueError("invalid constraint")
        names = selection.projected_names(projection)
        call = self._call("history", constraint=constraint, projection=projection, match=match, since=since)
        with call, self.queue.reading(), contextlib.closing(self.queue.database.history()) as newest_first:
            wanted = Constraint(text, self.queue.now())
            stop = Constraint(stop_text, self.queue.now())
            recent = itertools.takewhile(lambda job: not stop.accepts(job), newest_first)
            found = _first(match or -1, filter(wanted.accepts, recent))
            return [selection.projected(job.attributes(), names) for job in found]

    def edit(self, job_spec: Any, attr: str, value: Any, flags: Any) -> int:
        if not isinstance(flags, TransactionFlag):
            raise TypeError("flags must be a TransactionFlag")
        chosen = selection.parse_job_spec(job_spec)
        text = actions.edited_text(attr, value)
        with self._call("edit", job_spec=job_spec, attr=attr, value=value), self.queue.writing():
            return actions.edit(self.queue, chosen, attr, text)

    def act(self, action: Any, job_spec: Any, reason: object) -> dict[str, int]:
        request = actions.Request.parse(action, reason)
        chosen = selection.parse_job_spec(job_spec)
        with self._call("act", action=action, job_spec=job_spec, reason=reason):
            with self.queue.writing():
                totals = actions.act(self.queue, request, chosen)
            self.dispatcher.request_stops()
            return totals

    def reschedule(self) -> None:
        """Matching waits for `Pool.advance`. Like the real call, this one never fails."""
        self._record("reschedule", {})

    def advertised(self, constraint: str, names: tuple[str, ...], *, schedd: bool, slots: bool) -> list[Lines]:
        """The collector's ads of those kinds."""
        found = []
        if schedd:
            found.append(self._schedd_ad())
        if slots:
            found += self.dispatcher.slot_ads()
        wanted = Constraint(constraint, self.queue.now())
        return [selection.projected(ad, names) for ad in found if wanted.accepts_ad(ad)]

    def _schedd_ad(self) -> Attributes:
        with self.queue.reading():
            counts = self.queue.index.by_status.copy()
        statuses = (Status.IDLE, Status.RUNNING, Status.HELD, Status.REMOVED)
        values = {
            **identity.schedd_location(),
            "ScheddIpAddr": identity.SCHEDD_ADDRESS,
            **{f"Total{status.name.capitalize()}Jobs": counts[status] for status in statuses},
            "TotalJobAds": counts.total(),
            "NumUsers": int(counts.total() > 0),
            "CurbMatchmaking": False,
        }
        return ads.from_values(values)


def _first(limit: int, found: Iterable[Any]) -> Iterable[Any]:
    if limit < 0:
        return found
    return itertools.islice(found, limit)


def _totals(prefix: str, counts: collections.Counter[int]) -> dict[str, int]:
    totals = {"Jobs": counts.total()} | {status.name.capitalize(): counts[status] for status in Status}
    return {prefix + name: count for name, count in totals.items()}
