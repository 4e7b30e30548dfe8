"""Counts of the queue's jobs, and the times at which they entered their status.

A poller asks in every cycle how many of its jobs are unchanged, and which have changed. With these, neither question
takes a pass over the queue.
"""

import collections
import dataclasses
import functools
import math
import re
from collections.abc import Iterator

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.records import FACTORY_PROGRESS, Cluster, Job, JobId

_VERDICTS_KEPT = 16
_WHOLE_SECONDS = re.compile(r"\w+ = (\d+)")


class Tally:
    """What is known of all the jobs of one cluster."""

    def __init__(self, cluster: Cluster) -> None:
        self.by_status: collections.Counter[int] = collections.Counter()
        # What may differ between the jobs or with time. Each attribute of a proc ad is added.
        self.varying = {ads.CLOCK, ads.RANDOM, ads.ANY_ATTRIBUTE, *FACTORY_PROGRESS}
        self._cluster = cluster
        # By constraint: the names that it reaches in the cluster ad, and its value there.
        self._verdicts: dict[str, tuple[tuple[str, ...], bool]] = {}

    def verdict(self, constraint: str) -> bool | None:
        """Whether all the jobs meet the constraint, or none does. None if the cluster ad cannot tell."""
        if constraint not in self._verdicts:
            if len(self._verdicts) >= _VERDICTS_KEPT:
                self._verdicts.clear()
            names = ads.reachable(ads.references(constraint), self._cluster.ad)
            self._verdicts[constraint] = names, ads.is_true(ads.evaluate(constraint, self._cluster.ad, 0))
        names, accepted = self._verdicts[constraint]
        if not self.varying.isdisjoint(names):
            return None
        return accepted


@dataclasses.dataclass(slots=True)
class _Cohort:
    """The jobs that entered one status at one time. That is infinite if EnteredCurrentStatus is no plain number."""

    status: int
    entered: float
    jobs: dict[JobId, Job] = dataclasses.field(default_factory=dict)


class QueueIndex:
    """The jobs as they were last saved, by cluster and by the time of their last change of status."""

    def __init__(self) -> None:
        self.tallies: dict[Cluster, Tally] = {}
        self.by_status: collections.Counter[int] = collections.Counter()
        self._cohorts: dict[tuple[float, int], _Cohort] = {}
        self._cohort_of: dict[JobId, _Cohort] = {}

    def put(self, job: Job) -> None:
        self.drop(job)
        status = job.status
        entered = _seconds(job.definition("enteredcurrentstatus"))
        cohort = self._cohorts.get((entered, status))
        if cohort is None:
            cohort = _Cohort(status, entered)
            self._cohorts[entered, status] = cohort
        cohort.jobs[job.id] = job
        self._cohort_of[job.id] = cohort
        self.by_status[status] += 1
        if job.cluster not in self.tallies:
            self.tallies[job.cluster] = Tally(job.cluster)
        tally = self.tallies[job.cluster]
        tally.by_status[status] += 1
        tally.varying.update(job.proc_ad)

    def drop(self, job: Job) -> None:
        cohort = self._cohort_of.pop(job.id, None)
        if cohort is None:
            return
        del cohort.jobs[job.id]
        if not cohort.jobs:
            del self._cohorts[cohort.entered, cohort.status]
        self.by_status[cohort.status] -= 1
        self.tallies[job.cluster].by_status[cohort.status] -= 1
        if not job.cluster.jobs:
            del self.tallies[job.cluster]

    def perhaps_since(self, moment: int) -> Iterator[Job]:
        """All but the jobs whose EnteredCurrentStatus is surely before that moment, in no order."""
        for cohort in self._cohorts.values():
            if cohort.entered >= moment:
                yield from cohort.jobs.values()


@functools.lru_cache(maxsize=256)
def _seconds(definition: str | None) -> float:
    found = _WHOLE_SECONDS.fullmatch(definition or "")
    if not found:
        return math.inf
    return int(found[1])
