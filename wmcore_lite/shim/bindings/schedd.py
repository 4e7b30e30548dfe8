"""The calls of `htcondor2.Schedd`. As in HTCondor, the client builds the job ads, and the daemon does the rest."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import classad2
import htcondor2
from htcondor2 import QueryOpt, TransactionFlag

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.common.records import NewCluster
from wmcore_lite.shim.submit import job_ads
from wmcore_lite.shim.submit.description import FROM_DESCRIPTION, read_submission
from wmcore_lite.submit_language.submission import Submission

if TYPE_CHECKING:
    from wmcore_lite.shim.schedd.daemon import Daemon


class Schedd:
    """A handle on the simulated schedd, with the methods of `htcondor2.Schedd`."""

    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(htcondor2.Schedd, name):
            raise NotSimulatedError(f"Schedd.{name}")
        raise AttributeError(name)

    def submit(
        self,
        description: Any,
        count: int = 0,
        spool: bool = False,
        itemdata: Any = FROM_DESCRIPTION,
        queue: str | None = None,
    ) -> Any:
        submission = read_submission(description, count, itemdata, queue)
        items = [item for item in submission.queued.items if item]
        args = {"description": description, "count": count, "itemdata": items}
        (new_cluster,) = self.submit_clusters([[submission]], args, spool=spool)
        cluster_id = new_cluster.cluster.id
        cluster_ad = ads.to_classad(new_cluster.cluster.ad.values())
        # The real bindings keep the job ads here, for `spool`.
        spooled = cluster_id if spool else None
        return htcondor2.SubmitResult(cluster_id, 0, submission.size, cluster_ad, spooled)

    def submit_clusters(
        self, clusters: Sequence[Sequence[Submission]], args: dict[str, Any], *, spool: bool
    ) -> list[NewCluster]:
        """Queue all or none. The pool records the call with those `args`."""
        reservations = self._daemon.reserve_clusters(len(clusters), args)
        pairs = zip(clusters, reservations, strict=True)
        new_clusters = [job_ads.build(submissions, reservation, spool=spool) for submissions, reservation in pairs]
        self._daemon.commit(new_clusters)
        return new_clusters

    def spool(self, result: Any) -> None:
        if result._spooledProcAds is None:
            raise ValueError("result must have come from submit() with spool set")
        self.spool_cluster(result.cluster())

    def spool_cluster(self, cluster_id: int) -> None:
        self._daemon.spool(cluster_id)

    def retrieve(self, job_spec: Any) -> None:
        self._daemon.retrieve(job_spec)

    def query(
        self,
        constraint: Any = "True",
        projection: Sequence[str] = (),
        callback: Callable[[Any], Any] | None = None,
        limit: int = -1,
        opts: Any = QueryOpt.Default,
    ) -> list[Any]:
        # Parsed ads are large, so with a callback only one exists at a time.
        found = map(ads.to_classad, self._daemon.query(constraint, projection, limit, opts))
        if callback is None:
            return list(found)
        return [result for result in map(callback, found) if result is not None]

    def history(
        self, constraint: Any = None, projection: Sequence[str] = (), match: int = -1, since: Any = None
    ) -> list[Any]:
        return list(map(ads.to_classad, self._daemon.history(constraint, projection, match, since)))

    def edit(self, job_spec: Any, attr: str, value: Any, flags: Any = TransactionFlag.Default) -> int:
        return self._daemon.edit(job_spec, attr, value, flags)

    def act(self, action: Any, job_spec: Any, reason: str | tuple[str, int | None] | None = None) -> Any:
        return classad2.ClassAd(self._daemon.act(action, job_spec, reason))

    def reschedule(self) -> None:
        self._daemon.reschedule()
