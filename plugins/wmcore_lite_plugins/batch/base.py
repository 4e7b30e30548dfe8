"""The plugin that Slurm, Grid Engine and PBS share."""

import contextlib
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

import msgspec

from wmcore_lite.jobs.submit_commands import UNDERSTOOD
from wmcore_lite.parameters.settings import Aspect, Sites
from wmcore_lite.plugin import (
    CONTAINERS,
    OUTPUT_PATTERNS,
    Attempt,
    Edit,
    Observation,
    Obstacle,
    Plugin,
    PluginContext,
    Receipt,
    Submission,
    TrackRequest,
    TrackResult,
    Unedited,
)
from wmcore_lite.retrying import with_retries
from wmcore_lite_plugins.batch.commands import Commands
from wmcore_lite_plugins.batch.dialect import UNSTARTED, Dialect, Entry
from wmcore_lite_plugins.batch.editing import Editor
from wmcore_lite_plugins.batch.journal import Journal
from wmcore_lite_plugins.batch.ledger import Ledger
from wmcore_lite_plugins.batch.options import BatchOptions
from wmcore_lite_plugins.batch.submitting import Submitter
from wmcore_lite_plugins.batch.tracking import Look
from wmcore_lite_plugins.log_files import LogFiles

QUEUES_FRESH_SECONDS = 300


class BatchPlugin(Plugin):
    """A plugin for a scheduler that is driven by commands. Its dialect knows which."""

    options_type: ClassVar[type[msgspec.Struct]] = BatchOptions
    dialect_type: ClassVar[type[Dialect]]
    edits = Aspect.SITES | Aspect.PRIORITY | Aspect.RESOURCES

    def __init_subclass__(cls) -> None:
        cls.priority_levels = cls.dialect_type.priority_levels
        cls.judged_at = cls.dialect_type.judged_at

    def __init__(self, context: PluginContext) -> None:
        super().__init__(context)
        self._options: BatchOptions = context.options
        commands = Commands(self._options, self.dialect_type.ignored_variables)
        self._dialect = self.dialect_type(commands, self._options, f"{context.store_id}-")
        self._ledger = Ledger(context.notes, context.shared_folder)
        self._journal = Journal(LogFiles(context.shared_folder / f"{context.backend}.journal", context.notes))
        self._queues: tuple[float, list[str]] | None = None

    def _known_queues(self) -> list[str]:
        if self._queues is None or time.monotonic() - self._queues[0] > QUEUES_FRESH_SECONDS:
            self._queues = time.monotonic(), with_retries(self._dialect.queues, self.clock.back_off)
        return self._queues[1]

    def sites(self) -> Collection[str]:
        return [self._dialect.site_of(queue) for queue in self._known_queues()]

    def _queues_for(self, sites: Sites) -> Sequence[str]:
        allowed = [queue for queue in self._known_queues() if sites.allows(self._dialect.site_of(queue))]
        if sites.only is None and not self._dialect.any_site_is_every_queue:
            return allowed[:1]
        return allowed

    def default_sites(self) -> Sequence[str] | None:
        if self._dialect.any_site_is_every_queue:
            return None
        return list(self.sites())

    def supports(self, feature: str) -> bool:
        return feature in (CONTAINERS, OUTPUT_PATTERNS) or feature in UNDERSTOOD

    def identity(self) -> str | None:
        return self._dialect.identity()

    def capacity(self, active: int) -> int | None:
        if self._options.max_jobs is None:
            return None
        return self._options.max_jobs - active

    def submit(self, submissions: Sequence[Submission]) -> Iterable[Receipt]:
        # Tracking has prepared the ledger earlier in this cycle.
        return Submitter(self._dialect, self._ledger, self._journal, self._queues_for).submit(submissions)

    def find(self, attempts: Sequence[Attempt]) -> Iterator[Observation]:
        self._prepare()
        return self._look().find(attempts)

    def track(self, request: TrackRequest) -> TrackResult:
        self._prepare()
        self._end_holding()
        return self._look().track(request)

    def _prepare(self) -> None:
        has_files_of_format_1 = self.context.folder.exists()
        had_runs = self._ledger.runs.exists()
        self._ledger.prepare()
        self._ledger.start_look()
        with contextlib.suppress(OSError):  # A full disk must not stop the tracking.
            self._journal.files.current(self.clock.now())
        if has_files_of_format_1:
            if had_runs:
                self._journal.files.vouch_for_all_time()
            self._ledger.take_over_files(self.context.folder)

    def _look(self) -> Look:
        return Look(self._dialect, self._ledger, self._journal, self._listing())

    def _listing(self) -> list[Entry]:
        return with_retries(self._dialect.listing, self.clock.back_off)

    def kill(self, attempts: Sequence[Attempt]) -> None:
        self._ledger.mark_removed(attempt.token for attempt in attempts)
        self._dialect.cancel([str(attempt.batch_id) for attempt in attempts])

    def withdraw(self, attempts: Sequence[Attempt]) -> None:
        """Hold them, look which had not started, remove those and release the rest."""
        ids = [str(attempt.batch_id) for attempt in attempts]
        self._ledger.note_holding(ids)
        self._dialect.hold(ids)
        unstarted = {entry.batch_id for entry in self._listing() if entry.status in UNSTARTED}
        to_remove = [attempt for attempt in attempts if attempt.batch_id in unstarted]
        if to_remove:
            self.kill(to_remove)
        self._ledger.note_holding([batch_id for batch_id in ids if batch_id not in unstarted])
        self._end_holding()

    def _end_holding(self) -> None:
        """Also after a crash, or our own hold would pass for a person's and stay for good."""
        held = self._ledger.holding()
        if held:
            self._dialect.release(held)
            self._ledger.note_holding([])

    def updateJobInformation(self, edits: Sequence[Edit]) -> Iterator[Unedited]:
        return Editor(self._dialect, self._listing(), self._queues_for).edit(edits)

    def explain(self, attempts: Sequence[Attempt]) -> Mapping[str, Obstacle]:
        listed = {entry.batch_id: entry for entry in self._listing()}
        entries = {each.token: listed[each.batch_id] for each in attempts if each.batch_id in listed}
        reasons = self._dialect.reasons([entry.batch_id for entry in entries.values()])
        obstacles = {}
        for token, entry in entries.items():
            if entry.batch_id in reasons:
                obstacles[token] = Obstacle(*reasons[entry.batch_id])
            elif entry.reason:
                obstacles[token] = Obstacle(entry.reason, self._dialect.is_lasting(entry.reason))
        return obstacles
