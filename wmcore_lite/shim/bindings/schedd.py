"""The calls of `htcondor2.Schedd`, answered from the simulated queue."""

import collections
import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import htcondor2
from htcondor2 import QueryOpt, TransactionFlag

from wmcore_lite.shim.bindings import selection
from wmcore_lite.shim.bindings.faults import Faults
from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.ads import Attributes, Lines
from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.common.records import Cluster, Job, Status
from wmcore_lite.shim.schedd import actions, search
from wmcore_lite.shim.schedd.admission import Admission
from wmcore_lite.shim.schedd.constraint import Constraint
from wmcore_lite.shim.schedd.dispatcher import Dispatcher
from wmcore_lite.shim.schedd.job_queue import JobQueue
from wmcore_lite.shim.submit import job_ads
from wmcore_lite.shim.submit.description import FROM_DESCRIPTION, Submission, read_submission

# The pool has one user, so asking for one's own jobs changes nothing.
_SIMULATED_OPTIONS = int(QueryOpt.SummaryOnly | QueryOpt.IncludeClusterAd | QueryOpt.DefaultMyJobsOnly)


@dataclasses.dataclass(frozen=True)
class Call:
    """One call that a client made to the schedd."""

    name: str
    # By the names of the method's parameters.
    args: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Daemon:
    """The parts of the simulated schedd, which all its handles share."""

    queue: JobQueue
    admission: Admission
    dispatcher: Dispatcher
    faults: Faults
    # None: calls are not recorded.
    calls: list[Call] | None
    checks_files: bool


class Schedd:
    """A handle on the simulated schedd, with the methods of `htcondor2.Schedd`."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._queue = daemon.queue

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(htcondor2.Schedd, name):
            raise NotSimulatedError(f"Schedd.{name}")
        raise AttributeError(name)

    def _record(self, name: str, args: dict[str, Any]) -> None:
        if self._daemon.calls is not None:
            self._daemon.calls.append(Call(name, args))

    def _call(self, name: str, **args: Any) -> contextlib.AbstractContextManager[None]:
        self._record(name, args)
        return self._daemon.faults.around(name)

    def submit(
        self,
        description: Any,
        count: int = 0,
        spool: bool = False,
        itemdata: Any = FROM_DESCRIPTION,
        queue: str | None = None,
    ) -> Any:
        if spool:
            raise NotSimulatedError("Spooling")
        submission = read_submission(description, count, itemdata, queue)
        items = [item for item in submission.items if item]
        with self._call("submit", description=description, count=count, itemdata=items):
            cluster = self._admit(submission)
        cluster_ad = ads.to_classad(cluster.ad.values())
        return htcondor2.SubmitResult(cluster.id, 0, submission.size, cluster_ad, None)

    def _admit(self, submission: Submission) -> Cluster:
        try:
            with self._queue.writing():
                cluster_id = self._queue.next_cluster_id()
                now = self._queue.now()
                new_cluster = job_ads.build(submission, cluster_id, now, check_files=self._daemon.checks_files)
                self._daemon.admission.admit(new_cluster)
        except htcondor2.HTCondorException:
            # A refused submission uses up its cluster id.
            with self._queue.writing():
                self._queue.next_cluster_id()
            raise
        return new_cluster.cluster

    def query(
        self,
        constraint: Any = "True",
        projection: Sequence[str] = (),
        callback: Callable[[Any], Any] | None = None,
        limit: int = -1,
        opts: Any = QueryOpt.Default,
    ) -> list[Any]:
        if int(opts) & ~_SIMULATED_OPTIONS:
            raise NotSimulatedError(repr(QueryOpt(opts)))
        call = self._call("query", constraint=constraint, projection=projection, limit=limit, opts=opts)
        with call, self._queue.reading():
            text = selection.parse_constraint(constraint)
            if text is None:
                raise htcondor2.HTCondorException("Failed to fetch ads from schedd, errmsg=")
            answer = self._answer(text, projection, limit, opts)
        # Parsed ads are large, so with a callback only one exists at a time.
        found = map(ads.to_classad, answer)
        if callback is None:
            return list(found)
        return [result for result in map(callback, found) if result is not None]

    def _answer(self, text: str, projection: Sequence[str], limit: int, opts: Any) -> list[Lines]:
        now = int(self._queue.now())
        if opts & QueryOpt.SummaryOnly:
            totals = _totals("", self._count(text, limit)) | _totals("Allusers", self._queue.index.by_status)
            summary = ads.from_values({"MyType": "Summary", "ErrorCode": 0, "ServerTime": now, **totals})
            return [tuple(summary.values())]
        names = selection.projected_names(projection)
        if opts & QueryOpt.IncludeClusterAd:
            found = self._matching_with_clusters(text)
        else:
            found = map(Job.attributes, self._matching(text))
        server_time = (f"ServerTime = {now}",)
        return [selection.projected(ad, names) + server_time for ad in _first(limit, found)]

    def _count(self, text: str, limit: int) -> collections.Counter[int]:
        if limit < 0:
            return search.count_by_status(self._queue, text)
        return collections.Counter(job.status for job in _first(limit, self._matching(text)))

    def _matching(self, text: str) -> Iterator[Job]:
        return filter(Constraint(text, self._queue.now()).accepts, search.candidates(self._queue, text))

    def _matching_with_clusters(self, text: str) -> Iterator[Attributes]:
        constraint = Constraint(text, self._queue.now())
        for cluster in self._queue.clusters.values():
            if constraint.accepts_cluster(cluster):
                yield cluster.published()
            yield from map(Job.attributes, filter(constraint.accepts, cluster.jobs.values()))

    def history(
        self, constraint: Any = None, projection: Sequence[str] = (), match: int = -1, since: Any = None
    ) -> list[Any]:
        text = selection.parse_constraint(constraint)
        stop_text = selection.parse_since(since)
        if text is None:
            raise ValueError("invalid constraint")
        names = selection.projected_names(projection)
        call = self._call("history", constraint=constraint, projection=projection, match=match, since=since)
        with call, self._queue.reading(), contextlib.closing(self._queue.database.history()) as newest_first:
            wanted = Constraint(text, self._queue.now())
            stop = Constraint(stop_text, self._queue.now())
            recent = itertools.takewhile(lambda job: not stop.accepts(job), newest_first)
            found = _first(match or -1, filter(wanted.accepts, recent))
            return [selection.project(job.attributes(), names) for job in found]

    def edit(self, job_spec: Any, attr: str, value: Any, flags: Any = TransactionFlag.Default) -> int:
        if not isinstance(flags, TransactionFlag):
            raise TypeError("flags must be a TransactionFlag")
        chosen = selection.parse_job_spec(job_spec)
        text = actions.edited_text(attr, value)
        with self._call("edit", job_spec=job_spec, attr=attr, value=value), self._queue.writing():
            return actions.edit(self._queue, chosen, attr, text)

    def act(self, action: Any, job_spec: Any, reason: str | tuple[str, int | None] | None = None) -> Any:
        request = actions.Request.parse(action, reason)
        chosen = selection.parse_job_spec(job_spec)
        with self._call("act", action=action, job_spec=job_spec, reason=reason):
            with self._queue.writing():
                totals = actions.act(self._queue, request, chosen)
            self._daemon.dispatcher.request_stops()
            return totals

    def reschedule(self) -> None:
        """Matching waits for `Pool.advance`. Like the real call, this one never fails."""
        self._record("reschedule", {})


def _first(limit: int, found: Iterable[Any]) -> Iterable[Any]:
    if limit < 0:
        return found
    return itertools.islice(found, limit)


def _totals(prefix: str, counts: collections.Counter[int]) -> dict[str, int]:
    totals = {"Jobs": counts.total()} | {status.name.capitalize(): counts[status] for status in Status}
    scheduler_universe = {f"Scheduler{name}": 0 for name in totals}
    return {prefix + name: count for name, count in (totals | scheduler_universe).items()}
