"""Finds attempts. A job moves from its factory to the queue to the history, so they are read in that order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from wmcore_lite.errors import SchedulerError
from wmcore_lite.plugin import Attempt, Observation, Status, TrackRequest, TrackResult
from wmcore_lite_plugins.condor import ads, constraints
from wmcore_lite_plugins.condor.factories import Factories
from wmcore_lite_plugins.condor.schedd import Ad, ScheddClient

# A change is stamped a moment before it is committed, so each look goes back this far before the last.
OVERLAP_SECONDS = 5
# For a schedd whose clock is behind ours.
CLOCK_SLACK_SECONDS = 60
# A history with fewer records has not filled its first file, so it has not rotated.
UNROTATED_RECORDS = 1000
RECENT_SECONDS = 900
# The bindings hold a whole answer in memory.
ADS_AT_ONCE = 40_000
NOT_LISTED_YET = "The schedd has accepted it, and does not list it yet"


class Looker:
    """Its cursor is a time on the schedd's clock, before which every change has been told."""

    def __init__(self, client: ScheddClient, store_id: str) -> None:
        self._client = client
        self._ours = ads.ours(store_id)

    def track(self, request: TrackRequest) -> TrackResult:
        since = int(request.cursor or 0)
        unchanged, now = self._count_unchanged(since)
        cursor = str(now - OVERLAP_SECONDS)
        incremental = 0 < since <= now and not request.full
        changes = self._changes(request, since, unchanged, cursor) if incremental else None
        return changes or self._everything(request, since, cursor)

    def _count_unchanged(self, since: int) -> tuple[int, int]:
        """With the schedd's time."""
        summary = self._client.summary(f"{self._ours} && EnteredCurrentStatus < {since}")
        return int(summary["Jobs"]) - int(summary["Completed"]), int(summary["ServerTime"])

    def _changes(self, request: TrackRequest, since: int, unchanged: int, cursor: str) -> TrackResult | None:
        """None if the counts show that it does not account for every attempt."""
        unexplained = len(request.attempts) - unchanged
        if unexplained <= 0:
            return TrackResult([], cursor) if unexplained == 0 else None
        seen = self._queue(f"EnteredCurrentStatus >= {since}")
        try:
            # Always, since a job that changed between the two queries is counted twice and can hide one that left.
            seen |= self._history(since=f"JobFinishedHookDone < {since}")
        except SchedulerError as error:
            if len(request.attempts.among(seen)) < unexplained:
                return TrackResult(list(seen.values()), request.cursor, str(error))
            cursor = str(since)
        explained = len(request.attempts.among(seen))
        # A surplus that a second count does not clear is a batch job with no attempt.
        if explained > unexplained and explained + self._count_unchanged(since)[0] > len(request.attempts):
            return None
        return TrackResult(list(seen.values()), cursor) if explained >= unexplained else None

    def _everything(self, request: TrackRequest, since: int, cursor: str) -> TrackResult:
        factories = Factories.unfinished(self._client, self._ours)
        seen: dict[str, Observation] = {}
        parts = 1 + len(request.attempts) // ADS_AT_ONCE
        for part in range(parts):
            seen |= self._queue(f"ProcId % {parts} == {part}")
        missing = []
        for attempt in request.attempts:
            if attempt.token in seen:
                continue
            if factories.will_make(attempt):
                seen[attempt.token] = Observation(token=attempt.token, status=Status.PENDING, reason=NOT_LISTED_YET)
            else:
                missing.append(attempt)
        try:
            # Also with nothing missing, to tell of jobs that came and went unknown to this store.
            oldest = since or int(min((each.created_at for each in missing), default=0))
            recent = self._history(since=f"JobFinishedHookDone < {oldest}") if missing or request.full else {}
            return TrackResult(list((seen | recent | self._departed(missing, recent)).values()), cursor)
        except SchedulerError as error:
            return TrackResult(list(seen.values()), request.cursor, str(error))

    def find(self, attempts: Sequence[Attempt], now: float, *, history_rotates: bool) -> Iterator[Observation]:
        may_be_unlisted = bool(Factories.unfinished(self._client, self._ours).next_procs)
        queue: dict[str, Observation] = {}
        for constraint in _by_job_id(attempts):
            queue |= self._queue(constraint)
        yield from (queue[attempt.token] for attempt in attempts if attempt.token in queue)
        missing = [attempt for attempt in attempts if attempt.token not in queue]
        departed = self._departed(missing, {})
        yield from (seen for seen in departed.values() if seen.status is not Status.ABSENT)
        absent = [attempt for attempt in missing if departed[attempt.token].status is Status.ABSENT]
        if may_be_unlisted:
            return
        certain = {at: not history_rotates or self._remembers(at, now) for at in {each.created_at for each in absent}}
        for attempt in absent:
            yield Observation(
                token=attempt.token, status=Status.ABSENT if certain[attempt.created_at] else Status.UNKNOWN
            )

    def _remembers(self, moment: float, now: float) -> bool:
        """Whether the history would still hold a job that left the queue after that moment."""
        older = self._client.history(f"JobFinishedHookDone < {int(moment) - CLOCK_SLACK_SECONDS}", ["ProcId"], match=1)
        if older is None or older or now - moment > RECENT_SECONDS:
            return bool(older)
        return len(self._client.history("true", ["ProcId"], match=UNROTATED_RECORDS) or ()) < UNROTATED_RECORDS

    def _queue(self, constraint: str = "true") -> dict[str, Observation]:
        return _observed(self._client.query(f"{constraint} && {self._ours}", ads.PROJECTION), in_queue=True)

    def _history(self, constraint: str = "true", **options: str) -> dict[str, Observation]:
        found = self._client.history(f"{constraint} && {self._ours}", ads.PROJECTION, **options)
        return _observed(reversed(found or ()), in_queue=False)

    def _departed(self, attempts: Sequence[Attempt], recent: Mapping[str, Observation]) -> dict[str, Observation]:
        """The history is only roughly in order of time, so nothing is called absent before all of it has been read."""
        records = dict(recent)
        for constraint in _by_job_id(each for each in attempts if each.token not in recent):
            records |= self._history(constraint)
        return {a.token: records.get(a.token) or Observation(token=a.token, status=Status.ABSENT) for a in attempts}


def _by_job_id(attempts: Iterable[Attempt]) -> Iterator[str]:
    return constraints.among("WMAgent_JobID", (attempt.job_id for attempt in attempts))


def _observed(found: Iterable[Ad], *, in_queue: bool) -> dict[str, Observation]:
    return {seen.token: seen for seen in (ads.observe(ad, in_queue=in_queue) for ad in found)}
