"""The plugin that Slurm, Grid Engine and PBS share."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import msgspec

from wmcore_lite.errors import SchedulerError
from wmcore_lite.parameters.settings import Aspect, Sites
from wmcore_lite.plugin import (
    Attempt,
    Edit,
    Observation,
    Obstacle,
    Plugin,
    PluginContext,
    Receipt,
    Status,
    Submission,
    TrackRequest,
    TrackResult,
    Unedited,
)
from wmcore_lite.retrying import with_retries
from wmcore_lite_plugins.batch.commands import Commands
from wmcore_lite_plugins.batch.dialect import Change, Dialect, Entry, Record, Records
from wmcore_lite_plugins.batch.ledger import Ledger, Run
from wmcore_lite_plugins.batch.options import BatchOptions
from wmcore_lite_plugins.batch.outcomes import outcome
from wmcore_lite_plugins.batch.submitting import Submitter

QUEUES_FRESH_SECONDS = 300
# How long an exit record waits for a verdict of the scheduler that would outrank it.
VERDICT_WAIT_SECONDS = 90
_UNSTARTED = (Status.PENDING, Status.HELD)


class _Cursor(msgspec.Struct):
    """`told` are the tokens last reported as gone. Their files go once the core no longer asks about them."""

    told: list[str] = []
    records: Any = None


class BatchPlugin(Plugin):
    options_type: ClassVar[type[msgspec.Struct]] = BatchOptions
    dialect_type: ClassVar[type[Dialect]]
    edits = Aspect.SITES | Aspect.PRIORITY | Aspect.RESOURCES

    def __init_subclass__(cls) -> None:
        cls.priority_levels = cls.dialect_type.priority_levels

    def __init__(self, context: PluginContext) -> None:
        super().__init__(context)
        self._options: BatchOptions = context.options
        commands = Commands(self._options, self.dialect_type.ignored_variables)
        self._dialect = self.dialect_type(commands, self._options, f"{context.store_id}-")
        self._ledger = Ledger(context.folder, context.shared_folder)
        self._sites_by_queue = {queue: site for site, queue in self._options.queues.items()}
        self._queues: tuple[float, list[str]] | None = None

    def _known_queues(self) -> list[str]:
        if self._queues is None or time.monotonic() - self._queues[0] > QUEUES_FRESH_SECONDS:
            self._queues = time.monotonic(), with_retries(self._dialect.queues, self.clock.back_off)
        return self._queues[1]

    def _site(self, queue: str | None) -> str | None:
        return queue and self._sites_by_queue.get(queue, queue)

    def sites(self) -> Collection[str]:
        return [self._sites_by_queue.get(queue, queue) for queue in self._known_queues()]

    def _queues_for(self, sites: Sites) -> Sequence[str]:
        allowed = [queue for queue in self._known_queues() if sites.allows(self._sites_by_queue.get(queue, queue))]
        return self._dialect.for_any_site(allowed) if sites.only is None else allowed

    def capacity(self, active: int) -> int | None:
        return self._options.max_jobs and self._options.max_jobs - active

    def submit(self, submissions: Sequence[Submission]) -> Iterable[Receipt]:
        self._ledger.prepare()
        return Submitter(self._dialect, self._ledger, self._queues_for).submit(submissions)

    def _listing(self) -> list[tuple[str, Entry]]:
        entries = with_retries(self._dialect.listing, self.clock.back_off)
        return [(token, entry) for entry in entries if (token := self._ledger.token_of(entry))]

    def _observe(self, token: str, entry: Entry) -> Observation:
        if entry.record:
            return self._ended(token, entry.batch_id, entry.record, self._ledger.run_of(token))
        started = entry.status not in _UNSTARTED
        return Observation(
            token=token,
            batch_id=entry.batch_id,
            status=entry.status,
            site=self._site(entry.queue) if started else None,
            cores=entry.cores if started else None,
            reason=entry.reason,
            by_person=entry.by_person,
        )

    def _ended(self, token: str, batch_id: str | None, record: Record | None, run: Run | None) -> Observation:
        fields = outcome(record, run, removed_by_us=self._ledger.was_removed(token))
        # The scheduler names a queue also for a job that was cancelled while it waited there.
        place = run or (Record() if record is None or record.cancelled else record)
        return Observation(
            token=token,
            batch_id=batch_id,
            site=self._site(place.queue),
            cores=place.cores,
            **fields,
        )

    def find(self, attempts: Sequence[Attempt]) -> Iterator[Observation]:
        listed = dict(self._listing())
        for attempt in attempts:
            if entry := listed.get(attempt.token):
                yield self._observe(attempt.token, entry)
            elif run := self._ledger.run_of(attempt.token):
                yield Observation(token=attempt.token, status=Status.UNKNOWN, batch_id=run.batch_id or None)
            else:
                yield Observation(token=attempt.token, status=Status.ABSENT)

    def track(self, request: TrackRequest) -> TrackResult:
        ledger, cursor = self._ledger, msgspec.json.decode(request.cursor or "{}", type=_Cursor)
        ledger.prepare()
        self._end_holding()
        ledger.forget(set(cursor.told) - request.attempts.among(cursor.told))
        listing = self._listing()
        live = {attempt.token: attempt for attempt in request.attempts}
        seen = [self._observe(token, entry) for token, entry in listing if token in live or not entry.record]
        missing = [live[token] for token in live.keys() - {token for token, _ in listing}]
        if request.full:
            ledger.forget_arrays_but({entry.name for _, entry in listing})
        problem = None
        try:
            ids = [str(attempt.batch_id) for attempt in missing]
            records = self._dialect.records(ids, cursor.records) if ids else Records({}, cursor.records)
            known = {*records.found, *(entry.batch_id for _, entry in listing)}
            seen += filter(None, (self._departed(attempt, records, known) for attempt in missing))
        except SchedulerError as error:
            records, problem = Records({}, cursor.records), str(error)
        told = [each.token for each in seen if each.status in (Status.EXITED, Status.REMOVED, Status.ABSENT)]
        return TrackResult(seen, msgspec.json.encode(_Cursor(told, records.state)).decode(), problem)

    def _departed(self, attempt: Attempt, records: Records, known_ids: Collection[str]) -> Observation | None:
        batch_id, run = str(attempt.batch_id), self._ledger.run_of(attempt.token)
        record = records.found.get(batch_id) or (None if run else self._dialect.never_started(batch_id, known_ids))
        if run and not record and records.may_follow and time.time() - run.written_at < VERDICT_WAIT_SECONDS:
            return None
        return self._ended(attempt.token, batch_id, record, run)

    def kill(self, attempts: Sequence[Attempt]) -> None:
        self._ledger.mark_removed(attempt.token for attempt in attempts)
        self._dialect.cancel([str(attempt.batch_id) for attempt in attempts])

    def withdraw(self, attempts: Sequence[Attempt]) -> None:
        """Hold them, look which had not started, remove those and release the rest."""
        ids = [str(attempt.batch_id) for attempt in attempts]
        self._ledger.note_holding(ids)
        self._dialect.hold(ids)
        unstarted = {entry.batch_id for _, entry in self._listing() if entry.status in _UNSTARTED}
        if doomed := [attempt for attempt in attempts if attempt.batch_id in unstarted]:
            self.kill(doomed)
        self._ledger.note_holding([batch_id for batch_id in ids if batch_id not in unstarted])
        self._end_holding()

    def _end_holding(self) -> None:
        """Also after a crash, or our own hold would pass for a person's and stay for good."""
        if held := self._ledger.holding():
            self._dialect.release(held)
            self._ledger.note_holding([])

    def updateJobInformation(self, edits: Sequence[Edit]) -> Iterator[Unedited]:
        listed = {entry.batch_id: entry for _, entry in self._listing() if not entry.record}
        for edit in edits:
            entries = {a.token: listed[a.batch_id] for a in edit.attempts if a.batch_id in listed}
            waiting = {token: entry for token, entry in entries.items() if entry.status in _UNSTARTED}
            yield from map(Unedited, entries.keys() - waiting.keys())
            change = Change(
                # No queue at all cannot be said; such a job is withdrawn instead.
                queues=(self._queues_for(edit.settings.sites) or None) if Aspect.SITES in edit.aspects else None,
                priority=edit.settings.priority if Aspect.PRIORITY in edit.aspects else None,
                resources=edit.settings.resources if Aspect.RESOURCES in edit.aspects else None,
            )
            if waiting and change != Change():
                refused = set(self._dialect.edit(list(waiting.values()), change))
                yield from (Unedited(token, True) for token, entry in waiting.items() if entry.batch_id in refused)

    def explain(self, attempts: Sequence[Attempt]) -> Mapping[str, Obstacle]:
        listed = {entry.batch_id: entry for _, entry in self._listing()}
        asked = self._dialect.reasons([a.batch_id for a in attempts if a.batch_id and a.batch_id in listed])
        obstacles = {}
        for attempt in attempts:
            if attempt.batch_id in asked:
                obstacles[attempt.token] = Obstacle(*asked[attempt.batch_id])
            elif (entry := listed.get(attempt.batch_id or "")) and entry.reason:
                obstacles[attempt.token] = Obstacle(entry.reason, self._dialect.is_lasting(entry.reason))
        return obstacles
