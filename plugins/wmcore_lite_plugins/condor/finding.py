"""Finds attempts. A job moves from its factory to the queue to the records, so they are read in that order.

The records are the schedd's history, which tells most, and the agent's event log, which cannot rotate away.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from wmcore_lite.errors import SchedulerError
from wmcore_lite.plugin import Attempt, LiveAttempts, Observation, Status, TrackRequest, TrackResult
from wmcore_lite_plugins.condor import adopting, ads, constraints
from wmcore_lite_plugins.condor.event_log import EventLog, News, Search
from wmcore_lite_plugins.condor.factories import Factories
from wmcore_lite_plugins.condor.schedd import ScheddClient

# A change is stamped a moment before it is committed, so each look goes back this far before the last.
OVERLAP_SECONDS = 5
# The schedd's clock may differ from ours by this much, and count as the same.
CLOCK_SLACK_SECONDS = 60
RECENT_SECONDS = 900
# The bindings hold a whole answer in memory.
ADS_AT_ONCE = 40_000
NOT_LISTED_YET = "The schedd has accepted it, and does not list it yet"

Seen = dict[str, Observation]


class _Cursor(msgspec.Struct):
    """Where the last look left off. `since` is on the schedd's clock, and every change before it has been told."""

    since: int = 0
    log_offsets: dict[str, int] = msgspec.field(default_factory=dict)


def _decoded(text: str | None) -> _Cursor:
    stored: int | _Cursor = msgspec.json.decode(text or "0", type=int | _Cursor)
    if isinstance(stored, int):  # Format 1 kept only the time.
        return _Cursor(stored)
    return stored


@dataclass
class _Look:
    """What one call of `track` has found. `history_error` is set if the history did not answer."""

    seen: Seen = field(default_factory=dict)
    history_error: str | None = None
    complete: bool = True


class JobFinder:
    """What learns the status of this agent's jobs from a schedd."""

    def __init__(
        self, client: ScheddClient, ours: str, log: EventLog | None, now: Callable[[], float], *, adopts: bool
    ) -> None:
        """`adopts` says that some of the jobs may have been sent by WMAgent's own plugin."""
        self._client = client
        self._ours = ours
        self._adopts = adopts
        self._log = log
        self._now = now

    def track(self, request: TrackRequest) -> TrackResult:
        cursor = _decoded(request.cursor)
        unchanged, schedd_time = self._count_unchanged(cursor.since)
        skew = self._skew(schedd_time)
        news = self._log.news(cursor.log_offsets) if self._log else News({}, {})
        look = None
        if 0 < cursor.since <= schedd_time and not request.full:
            look = self._changes(request, cursor.since, unchanged, news)
        look = look or self._everything(request, cursor.since)
        observations = list(look.seen.values())
        if skew:
            observations = [_on_our_clock(each, skew) for each in observations]
        observations += _without_attempt(news, look.seen, request)
        if not look.complete:
            return TrackResult(observations, request.cursor, look.history_error)
        cursor.log_offsets = news.offsets
        if not look.history_error:
            cursor.since = schedd_time - OVERLAP_SECONDS
        return TrackResult(observations, msgspec.json.encode(cursor).decode())

    def _count_unchanged(self, since: int) -> tuple[int, int]:
        """With the schedd's time."""
        summary = self._client.summary(f"{self._ours} && EnteredCurrentStatus < {since}")
        return int(summary["Jobs"]) - int(summary["Completed"]), int(summary["ServerTime"])

    def _skew(self, schedd_time: int) -> int:
        """How far our clock is ahead of the schedd's. It is rounded, so that it is the same in every cycle."""
        steps = (self._now() - schedd_time) / CLOCK_SLACK_SECONDS
        if abs(steps) <= 1:
            return 0
        return round(steps) * CLOCK_SLACK_SECONDS

    def _changes(self, request: TrackRequest, since: int, unchanged: int, news: News) -> _Look | None:
        """None if the counts show that it does not account for every attempt."""
        unexplained = len(request.attempts) - unchanged
        if unexplained < 0:
            return None
        if unexplained == 0 and not self._adopts:  # New jobs of another sender would not show in that count.
            return _Look()
        look = _Look(self._queue(f"EnteredCurrentStatus >= {since}"))
        if unexplained == 0 and not look.seen:
            return look
        # Always, since a job that changed between the two queries is counted twice and can hide one that left.
        with _noting_history_error(look):
            look.seen |= self._history(since=f"JobFinishedHookDone < {since}")
        look.seen = self._with_adopted_tokens(look.seen, request.attempts)
        explained = len(request.attempts.among(look.seen))
        if explained < unexplained:
            look.seen = news.ended(request.attempts) | look.seen
            explained = len(request.attempts.among(look.seen))
        if explained < unexplained:
            if self._log or not look.history_error:
                return None
            look.complete = False  # With no record to turn to, reading every job would tell no more.
            return look
        # A surplus that a second count does not clear is a batch job with no attempt.
        if explained > unexplained and explained + self._count_unchanged(since)[0] > len(request.attempts):
            return None
        return look

    def _everything(self, request: TrackRequest, since: int) -> _Look:
        factories = Factories.unfinished(self._client, self._ours)
        look = _Look()
        parts = 1 + len(request.attempts) // ADS_AT_ONCE
        for part in range(parts):
            look.seen |= self._queue(f"ProcId % {parts} == {part}")
        look.seen = self._with_adopted_tokens(look.seen, request.attempts)
        missing = []
        for attempt in request.attempts:
            if attempt.token in look.seen:
                continue
            if factories.will_make(attempt):
                unlisted = Observation(token=attempt.token, status=Status.PENDING, reason=NOT_LISTED_YET)
                look.seen[attempt.token] = unlisted
            else:
                missing.append(attempt)
        # Also with nothing missing, to tell of jobs that came and went unknown to this store.
        if missing or request.full:
            oldest = since or int(min((each.created_at for each in missing), default=0))
            with _noting_history_error(look):
                recent = self._history(since=f"JobFinishedHookDone < {oldest}")
                look.seen |= self._with_adopted_tokens(recent, request.attempts)
                look.seen |= self._in_history([each for each in missing if each.token not in look.seen])
        self._turn_to_the_log(look, [each for each in missing if each.token not in look.seen])
        if self._log and request.full:
            with contextlib.suppress(OSError):
                self._log.files.trim(request.attempts)
        return look

    def _with_adopted_tokens(self, seen: Seen, attempts: LiveAttempts) -> Seen:
        if not self._adopts:
            return seen
        strangers = seen.keys() - attempts.among(seen)
        job_ids = {seen[token].job_id or 0 for token in strangers}
        return adopting.with_tokens(seen, attempts.of_jobs(job_ids))

    def _turn_to_the_log(self, look: _Look, missing: Sequence[Attempt]) -> None:
        """These are in neither the queue nor the history."""
        logged = self._in_log(missing).found
        for attempt in missing:
            if attempt.token in logged and logged[attempt.token].status is not Status.UNKNOWN:
                look.seen[attempt.token] = logged[attempt.token]
            elif look.history_error:
                look.complete = False
            else:
                look.seen[attempt.token] = Observation(token=attempt.token, status=Status.ABSENT)

    def find(self, attempts: Sequence[Attempt], unrotated_records: Callable[[], int | None]) -> Iterator[Observation]:
        """A history with fewer than `unrotated_records` is whole. None stands for one that never rotates."""
        may_be_unlisted = bool(Factories.unfinished(self._client, self._ours).next_procs)
        seen: Seen = {}
        for constraint in _by_job_id(attempts):
            seen |= self._queue(constraint)
        seen |= self._in_history([attempt for attempt in attempts if attempt.token not in seen])
        yield from (seen[attempt.token] for attempt in attempts if attempt.token in seen)
        missing = [attempt for attempt in attempts if attempt.token not in seen]
        if may_be_unlisted or not missing:
            return
        records = unrotated_records()
        moments = {attempt.created_at for attempt in missing}
        remembered = {moment for moment in moments if records is None or self._remembers(moment, records)}
        search = self._in_log([attempt for attempt in missing if attempt.created_at not in remembered])
        for attempt in missing:
            logged = search.whole and self._log and self._log.files.reaches_back_to(attempt.created_at)
            if attempt.token in search.found:
                yield search.found[attempt.token]
            elif attempt.created_at in remembered or logged:
                yield Observation(token=attempt.token, status=Status.ABSENT)
            else:
                yield Observation(token=attempt.token, status=Status.UNKNOWN)

    def _remembers(self, moment: float, unrotated_records: int) -> bool:
        """Whether the history would still show a job that left the queue after that moment."""
        age = self._now() - moment
        by_its_clock = int(self._client.summary("false")["ServerTime"] - age) - CLOCK_SLACK_SECONDS
        older = self._client.history(f"JobFinishedHookDone < {by_its_clock}", ["ProcId"], match=1)
        if older is None or older or age > RECENT_SECONDS or not unrotated_records:
            return bool(older)
        return len(self._client.history("true", ["ProcId"], match=unrotated_records) or ()) < unrotated_records

    def _queue(self, constraint: str = "true") -> Seen:
        # A callback lets a schedd drop each ad as soon as it has been read.
        observe = functools.partial(ads.observe, in_queue=True)
        return _by_token(self._client.query(f"{constraint} && {self._ours}", ads.PROJECTION, callback=observe))

    def _history(self, constraint: str = "true", **options: str) -> Seen:
        found = self._client.history(f"{constraint} && {self._ours}", ads.PROJECTION, **options)
        return _by_token(ads.observe(ad, in_queue=False) for ad in reversed(found or []))

    def _in_history(self, attempts: Sequence[Attempt]) -> Seen:
        """The history is only roughly in order of time, so all of it is read."""
        records: Seen = {}
        for constraint in _by_job_id(attempts):
            records |= self._history(constraint)
        if self._adopts:
            records = adopting.with_tokens(records, attempts)
        return {attempt.token: records[attempt.token] for attempt in attempts if attempt.token in records}

    def _in_log(self, attempts: Sequence[Attempt]) -> Search:
        if not (self._log and attempts):
            return Search({}, whole=False)
        return self._log.search({attempt.token for attempt in attempts})


@contextlib.contextmanager
def _noting_history_error(look: _Look) -> Iterator[None]:
    try:
        yield
    except SchedulerError as error:
        look.history_error = str(error)


def _without_attempt(news: News, seen: Mapping[str, Observation], request: TrackRequest) -> list[Observation]:
    """Batch jobs that only the log knows of. Another copy of this state may have sent them."""
    unseen = {token: each for token, each in news.submitted().items() if token not in seen}
    live = request.attempts.among(unseen) if unseen else set()
    return [each for token, each in unseen.items() if token not in live]


def _on_our_clock(seen: Observation, skew: int) -> Observation:
    return replace(seen, since=seen.since and seen.since + skew)


def _by_job_id(attempts: Iterable[Attempt]) -> Iterator[str]:
    return constraints.among("WMAgent_JobID", (attempt.job_id for attempt in attempts))


def _by_token(observations: Iterable[Observation]) -> Seen:
    return {seen.token: seen for seen in observations}
