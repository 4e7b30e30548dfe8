"""Finds attempts. A job moves from its factory to the queue to the history, so they are read in that order."""

from collections.abc import Iterator, Sequence

import htcondor2

from wmcore_lite.errors import SchedulerError
from wmcore_lite.plugin import Attempt, Observation, Status, TrackRequest, TrackResult
from wmcore_lite_plugins.condor import ads
from wmcore_lite_plugins.condor.schedd import ScheddClient

# For a schedd whose clock is behind ours.
CLOCK_SLACK_SECONDS = 3600
NOT_LISTED_YET = "The schedd has accepted it, and does not list it yet"


class Looker:
    def __init__(self, client: ScheddClient, store_id: str) -> None:
        self._client = client
        self._ours = ads.ours(store_id)

    def track(self, request: TrackRequest) -> TrackResult:
        if not request.attempts:
            self._client.query("false", ["ProcId"], limit=1)  # Still tells whether the schedd answers.
            return TrackResult([])
        factories = self._unfinished_factories()
        seen = self._queue()
        missing = []
        for attempt in request.attempts:
            if attempt.token in seen:
                continue
            cluster, proc = ads.cluster_and_proc(attempt)
            if proc >= factories.get(cluster, proc + 1):
                seen[attempt.token] = Observation(token=attempt.token, status=Status.PENDING, reason=NOT_LISTED_YET)
            else:
                missing.append(attempt)
        try:
            return TrackResult([*seen.values(), *self._departed(missing)])
        except SchedulerError as error:
            return TrackResult(list(seen.values()), problem=str(error))

    def find(self, attempts: Sequence[Attempt]) -> Iterator[Observation]:
        may_be_unlisted = bool(self._unfinished_factories())
        queue = self._queue()
        yield from (queue[attempt.token] for attempt in attempts if attempt.token in queue)
        for seen in self._departed([attempt for attempt in attempts if attempt.token not in queue]):
            if seen.status is not Status.ABSENT or not may_be_unlisted:
                yield seen

    def _unfinished_factories(self) -> dict[int, int]:
        """The next ProcId of each of our clusters that has jobs still to make."""
        found = self._client.query(
            f"isUndefined(ProcId) && {self._ours}",
            ["ClusterId", "JobMaterializeNextProcId", "TotalSubmitProcs"],
            opts=htcondor2.QueryOpt.IncludeClusterAd,
        )
        made = {ad["ClusterId"]: ads.number(ad, "JobMaterializeNextProcId") for ad in found}
        totals = {ad["ClusterId"]: ads.number(ad, "TotalSubmitProcs") for ad in found}
        return {
            cluster: count
            for cluster, count in made.items()
            if count is not None and count < (totals[cluster] or count + 1)
        }

    def _queue(self) -> dict[str, Observation]:
        found = self._client.query(self._ours, ads.PROJECTION)
        return {seen.token: seen for seen in (ads.observe(ad, in_queue=True) for ad in found)}

    def _departed(self, attempts: Sequence[Attempt]) -> list[Observation]:
        if not attempts:
            return []
        oldest = int(min(attempt.created_at for attempt in attempts)) - CLOCK_SLACK_SECONDS
        found = self._client.history(self._ours, ads.PROJECTION, since=f"JobFinishedHookDone < {oldest}")
        records = {ad[ads.TOKEN]: ad for ad in reversed(found)}
        return [
            ads.observe(records[attempt.token], in_queue=False)
            if attempt.token in records
            else Observation(token=attempt.token, status=Status.ABSENT)
            for attempt in attempts
        ]
