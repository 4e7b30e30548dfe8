"""Job sets: the clusters that share a JobSetName, for as long as one of them is in the queue."""

import collections
import contextlib
from collections.abc import Iterator

from wmcore_lite.shim.common import ads, identity
from wmcore_lite.shim.common.ads import Attributes
from wmcore_lite.shim.common.records import Cluster, Job, Status, Universe
from wmcore_lite.shim.schedd.job_queue import JobQueue


def join(queue: JobQueue, cluster: Cluster) -> None:
    """Give a new cluster its set's id, which is that of the set's first cluster."""
    name = cluster.ad.get("jobsetname")
    if name is None:
        return
    members = (other for other in queue.clusters.values() if _name(other) == _name(cluster) and "jobsetid" in other.ad)
    first = next(members, None)
    set_id = ads.value(first.ad, "JobSetId") if first else cluster.id
    cluster.ad = cluster.ad | ads.from_values({"JobSetId": set_id})


def _name(cluster: Cluster) -> object:
    return ads.value(cluster.ad, "JobSetName")


def set_ads(queue: JobQueue) -> Iterator[Attributes]:
    """An ad for each set. Its counts include the jobs that have left for the history."""
    first_clusters = {each.ad["jobsetid"]: each for each in queue.clusters.values() if "jobsetid" in each.ad}
    if not first_clusters:
        return
    counts: dict[str, collections.Counter[str]] = {set_id: collections.Counter() for set_id in first_clusters}
    with contextlib.closing(queue.database.history()) as history:
        for jobs in (queue.jobs(), history):
            for job in jobs:
                _count(job, counts)
    for set_id, cluster in first_clusters.items():
        yield _ad(cluster, counts[set_id])


def _count(job: Job, counts: dict[str, collections.Counter[str]]) -> None:
    set_id = job.cluster.ad.get("jobsetid", "")
    if set_id in counts:
        prefix = "NumScheduler" if job.value("JobUniverse") == Universe.SCHEDULER else "Num"
        counts[set_id].update([f"{prefix}Jobs", prefix + Status(job.status).name.capitalize()])


def _ad(cluster: Cluster, counts: collections.Counter[str]) -> Attributes:
    kinds = ["Jobs", *(status.name.capitalize() for status in Status)]
    totals = {prefix + kind: counts[prefix + kind] for prefix in ("Num", "NumScheduler") for kind in kinds}
    del totals["NumSchedulerSuspended"]
    values = {"MyType": "JobSet", "Owner": identity.owner(), "User": identity.user(), **totals}
    return ads.from_values(values) | {key: cluster.ad[key] for key in ("jobsetid", "jobsetname")}
