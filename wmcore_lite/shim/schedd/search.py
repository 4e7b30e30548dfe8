"""Finds and counts the jobs that meet a constraint, through the queue's index where it can."""

import collections
import operator
import re
from collections.abc import Iterable

from wmcore_lite.clauses import conjuncts
from wmcore_lite.shim.common.records import Job
from wmcore_lite.shim.schedd.constraint import Constraint
from wmcore_lite.shim.schedd.job_queue import JobQueue

_SINCE = re.compile(r"EnteredCurrentStatus >= (\d+)(?: && .*)?")
_BEFORE = re.compile(r"(?P<rest>.*) && EnteredCurrentStatus < (?P<moment>\d+)")


def candidates(queue: JobQueue, text: str) -> Iterable[Job]:
    """Jobs in the queue's order, among which are all that meet the constraint."""
    since = _SINCE.fullmatch(text)
    if not since or not _is_conjunction(text):
        return queue.jobs()
    return sorted(queue.index.perhaps_since(int(since[1])), key=operator.attrgetter("id"))


def count_by_status(queue: JobQueue, text: str) -> collections.Counter[int]:
    """A cluster is counted whole if its ad decides for all its jobs. Only recent jobs are then looked at."""
    general, recent = _apart_from_age(queue, text)
    constraint = Constraint(text, queue.now())
    counts: collections.Counter[int] = collections.Counter()
    counted_whole = set()
    for cluster, tally in queue.index.tallies.items():
        accepted = tally.verdict(general)
        if accepted is None:
            counts.update(job.status for job in filter(constraint.accepts, cluster.jobs.values()))
        elif accepted:
            counted_whole.add(cluster)
            for status, count in tally.by_status.items():
                counts[status] += count
    counts.subtract(job.status for job in recent if job.cluster in counted_whole and not constraint.accepts(job))
    return counts


def _apart_from_age(queue: JobQueue, text: str) -> tuple[str, Iterable[Job]]:
    """The constraint without a final limit on EnteredCurrentStatus, and the jobs that this limit may turn away."""
    before = _BEFORE.fullmatch(text)
    if not before or not _is_conjunction(text):
        return text, ()
    return before["rest"], queue.index.perhaps_since(int(before["moment"]))


def _is_conjunction(text: str) -> bool:
    return len(conjuncts(text)) > 1
