"""A constraint, evaluated over many jobs."""

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.ads import Attributes
from wmcore_lite.shim.common.records import Cluster, Job


class Constraint:
    """An expression that selects jobs.

    It is evaluated once for each cluster and each combination of the attributes that it can reach.
    """

    def __init__(self, text: str, now: float) -> None:
        self._text = text
        self._now = now
        # The attributes that it has reached in any job so far.
        self._names: tuple[str, ...] = ()
        self._results: dict[tuple[object, ...], bool] = {}

    def accepts(self, job: Job) -> bool:
        accepted = self._results.get(self._key(job))
        if accepted is None:
            return self._evaluate(job)
        return accepted

    def _evaluate(self, job: Job) -> bool:
        attributes = job.attributes()
        accepted = self.accepts_ad(attributes)
        names = ads.reachable([*self._names, *ads.references(self._text)], attributes)
        if len(names) > len(self._names):
            self._names = names
            self._results.clear()
        if ads.RANDOM not in names:
            self._results[self._key(job)] = accepted
        return accepted

    def accepts_ad(self, attributes: Attributes) -> bool:
        return ads.is_true(ads.evaluate(self._text, attributes, self._now))

    def accepts_cluster(self, cluster: Cluster) -> bool:
        return self.accepts_ad(cluster.published())

    def _key(self, job: Job) -> tuple[object, ...]:
        return job.cluster, *map(job.proc_ad.get, self._names)
