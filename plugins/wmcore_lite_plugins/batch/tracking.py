"""Learns what became of batch jobs: from the queue, then the scheduler's records, then the wrapper's and our own."""

import contextlib
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from wmcore_lite.errors import SchedulerError
from wmcore_lite.plugin import Attempt, Observation, Status, TrackRequest, TrackResult
from wmcore_lite_plugins.batch.dialect import UNSTARTED, Dialect, Entry, Record, Records
from wmcore_lite_plugins.batch.journal import Journal, News
from wmcore_lite_plugins.batch.ledger import Ledger, Run, explained
from wmcore_lite_plugins.batch.outcomes import outcome
from wmcore_lite_plugins.batch.usage import combined

# How long the wrapper's record waits for one of the scheduler's, which would outrank it.
RECORD_WAIT_SECONDS = 90
_ENDED = (Status.EXITED, Status.REMOVED)


class _Cursor(msgspec.Struct):
    """Where the last look left off.

    `told` are the tokens that it reported as gone. Their files go once the core no longer asks about them.
    """

    told: list[str] = []
    records: Any = None
    journal_offsets: dict[str, int] = {}


class Look:
    """One look at the scheduler, whose `listing` has just been taken."""

    def __init__(self, dialect: Dialect, ledger: Ledger, journal: Journal, listing: Sequence[Entry]) -> None:
        self._dialect = dialect
        self._ledger = ledger
        self._journal = journal
        self._listing = listing
        self._removed_by_us = ledger.removed()

    def find(self, attempts: Sequence[Attempt]) -> Iterator[Observation]:
        listed = {self._ledger.token_of(entry): entry for entry in self._listing}
        unlisted = {attempt.token: attempt.created_at for attempt in attempts if attempt.token not in listed}
        journalled = {}
        if unlisted:
            with explained():
                journalled = self._journal.search(unlisted, since=min(unlisted.values()))
        for attempt in attempts:
            if attempt.token in listed:
                yield self._observe(attempt, listed[attempt.token])
            else:
                yield journalled.get(attempt.token) or self._by_its_run(attempt)

    def _by_its_run(self, attempt: Attempt) -> Observation:
        run = self._ledger.run_of(attempt.token)
        if run:
            return Observation(token=attempt.token, status=Status.UNKNOWN, batch_id=run.batch_id or None)
        if self._runs_are_whole(attempt):
            return Observation(token=attempt.token, status=Status.ABSENT)
        return Observation(token=attempt.token, status=Status.UNKNOWN)

    def track(self, request: TrackRequest) -> TrackResult:
        cursor = msgspec.json.decode(request.cursor or "{}", type=_Cursor)
        self._ledger.forget(set(cursor.told) - request.attempts.among(cursor.told))
        news = self._read_journal(cursor)
        live = {attempt.token: attempt for attempt in request.attempts}
        seen = self._observe_listed(live)
        _add_from_journal(news, live, seen)
        missing = [attempt for token, attempt in live.items() if token not in seen]
        try:
            records, departed = self._observe_departed(missing, cursor.records)
        except SchedulerError as error:
            problem: str | None = str(error)
        else:
            problem = _doubt(records)
            cursor.records = records.state
            seen |= departed
        ours = [each for token, each in seen.items() if token in live]
        ended = [each for each in ours if each.status in _ENDED]
        self._journal.note_ended([each for each in ended if each != news.latest.get(each.token)])
        if request.full:
            self._tidy(live.values())
        cursor.told = [each.token for each in ours if each.status in (*_ENDED, Status.ABSENT)]
        cursor.journal_offsets = news.offsets
        return TrackResult(list(seen.values()), msgspec.json.encode(cursor).decode(), problem)

    def _read_journal(self, cursor: _Cursor) -> News:
        with explained():
            news = self._journal.news(cursor.journal_offsets)
        for sent in news.sent:
            self._ledger.note_array(sent.name, sent.tokens)
        return news

    def _tidy(self, live: Collection[Attempt]) -> None:
        self._ledger.forget_arrays_but({entry.name for entry in self._listing})
        with contextlib.suppress(OSError):
            self._journal.files.trim(live)

    def _observe_listed(self, live: Mapping[str, Attempt]) -> dict[str, Observation]:
        tokens_by_batch_id = {attempt.batch_id: attempt.token for attempt in live.values()}
        listed_ids = {entry.batch_id for entry in self._listing}
        seen = {}
        second_copies = []
        for entry in self._listing:
            # A backup of format 1 has no record of what its arrays hold.
            token = self._ledger.token_of(entry) or tokens_by_batch_id.get(entry.batch_id)
            attempt = live.get(token or "")
            if attempt and attempt.batch_id != entry.batch_id and attempt.batch_id in listed_ids:
                if not entry.record:
                    second_copies.append(entry.batch_id)
            elif attempt:
                seen[attempt.token] = self._observe(attempt, entry)
            elif token and not entry.record:
                seen[token] = self._observe(Attempt(token=token, job_id=0, created_at=0), entry)
        if second_copies:  # A submit that was refused has been queued after all.
            self._dialect.cancel(second_copies)
        return seen

    def _observe(self, attempt: Attempt, entry: Entry) -> Observation:
        if entry.record:
            return self._ended(attempt, entry.batch_id, entry.record, self._ledger.run_of(attempt.token))
        started = entry.status not in UNSTARTED
        held_by_system = entry.status is Status.HELD and not entry.by_person
        return Observation(
            token=attempt.token,
            batch_id=entry.batch_id,
            status=entry.status,
            site=self._dialect.site_of(entry.queue) if started and entry.queue else None,
            cores=entry.cores if started else None,
            reason=entry.reason,
            by_person=entry.by_person,
            site_fault=held_by_system and self._ledger.run_of(attempt.token) is None,
        )

    def _observe_departed(self, missing: Sequence[Attempt], state: Any) -> tuple[Records, dict[str, Observation]]:
        if not missing:
            return Records({}, state), {}
        batch_ids = [str(attempt.batch_id) for attempt in missing]
        renamed = self._dialect.renamed(batch_ids)
        records = self._dialect.records(batch_ids, state)
        known_ids = {*records.found, *(entry.batch_id for entry in self._listing)}
        seen = {}
        for attempt in missing:
            if attempt.batch_id in renamed:
                observation = self._renamed(attempt)
            else:
                observation = self._departed(attempt, records, known_ids)
            if observation:
                seen[attempt.token] = observation
        return records, seen

    def _renamed(self, attempt: Attempt) -> Observation | None:
        """Its id may since have been given to another job, so only its own run can say that it has started."""
        run = self._ledger.run_of(attempt.token)
        if run is None:
            return None
        site = run.queue and self._dialect.site_of(run.queue)
        return Observation(
            token=attempt.token, batch_id=attempt.batch_id, status=Status.RUNNING, site=site, cores=run.cores
        )

    def _departed(self, attempt: Attempt, records: Records, known_ids: Collection[str]) -> Observation | None:
        """None while it cannot be told."""
        batch_id = str(attempt.batch_id)
        run = self._ledger.run_of(attempt.token)
        record = records.found.get(batch_id)
        unproven = batch_id in records.unproven
        if unproven and not (run and run.ended):
            return None
        if not (record or run) and self._runs_are_whole(attempt):
            record = self._dialect.never_started(batch_id, known_ids)
        record_may_follow = not record and (records.may_follow or unproven)
        if record_may_follow and run and abs(time.time() - run.written_at) < RECORD_WAIT_SECONDS:
            return None
        return self._ended(attempt, batch_id, record, run)

    def _ended(self, attempt: Attempt, batch_id: str, record: Record | None, run: Run | None) -> Observation:
        whole = run is not None or self._runs_are_whole(attempt)
        fields = outcome(record, run, removed_by_us=attempt.token in self._removed_by_us, runs_are_whole=whole)
        place: Run | Record | None = run
        # The scheduler names a queue also for a job that was cancelled while it waited there.
        if not run and record and (record.had_node or not record.cancelled):
            place = record
        if place:
            fields["site"] = place.queue and self._dialect.site_of(place.queue)
            fields["cores"] = place.cores
            fields["usage"] = combined(run.usage if run else None, record.usage if record else None)
        if run and run.ended:
            fields["since"] = min(run.written_at, time.time())
        return Observation(token=attempt.token, batch_id=batch_id, job_id=attempt.job_id, **fields)

    def _runs_are_whole(self, attempt: Attempt) -> bool:
        """False if the shared folder is newer than the attempt, as after the loss of a disk."""
        return self._journal.files.reaches_back_to(attempt.created_at)


def _add_from_journal(news: News, live: Mapping[str, Attempt], seen: dict[str, Observation]) -> None:
    """These are news only to a restored backup: other attempts, and ends whose records have been tidied away."""
    for token, journalled in news.latest.items():
        if token not in live and token in seen:
            seen[token] = replace(seen[token], job_id=journalled.job_id)
        elif token not in live or journalled.status in _ENDED:
            seen[token] = journalled


def _doubt(records: Records) -> str | None:
    if not records.unproven:
        return None
    jobs = f"{len(records.unproven):,} batch job(s), such as {min(records.unproven)},"
    return f"{jobs} are not listed, yet the scheduler does not say that they ended"
