"""The HTCondor plugin, but for where its schedd comes from."""

import abc
import getpass
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import classad2
import htcondor2

from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.submit_commands import REMAPS, STREAMS
from wmcore_lite.parameters.description import Description, describe
from wmcore_lite.parameters.settings import Aspect
from wmcore_lite.plugin import (
    Attempt,
    Edit,
    Observation,
    Obstacle,
    Plugin,
    PluginContext,
    Receipt,
    Removed,
    Submission,
    TrackRequest,
    TrackResult,
    Unedited,
)
from wmcore_lite_plugins.condor import adopting, ads, matching
from wmcore_lite_plugins.condor.editing import QueueEditor
from wmcore_lite_plugins.condor.event_log import EventLog, logging_commands
from wmcore_lite_plugins.condor.factories import Factories, wait_until_made
from wmcore_lite_plugins.condor.finding import NOT_LISTED_YET, JobFinder
from wmcore_lite_plugins.condor.schedd import ScheddClient, translated
from wmcore_lite_plugins.condor.spooling import Spool, spooled
from wmcore_lite_plugins.condor.submitting import Submitter

# A stock history with fewer records has not filled its first file, so it has not rotated.
UNROTATED_RECORDS = 1000
_MAY_VARY = (*STREAMS, REMAPS, "log", "arguments", "environment")
_HAS_SPOOLED = "has spooled"  # A key of the notes.


class ScheddLimits(NamedTuple):
    """What a schedd's config allows."""

    jobs: int | None
    factories: bool
    unrotated_records: int | None = UNROTATED_RECORDS  # None for a history that never rotates.


class CondorPlugin(Plugin):
    """A plugin for a schedd. A subclass says which."""

    uses_classads = True
    adopts = True
    release_command: ClassVar[str | None] = "condor_release"
    edits = ~Aspect.TRANSFORM
    # An evicted job must not start again at a drained site. New resources could get a running one stopped.
    edits_started = Aspect.SITES | Aspect.PRIORITY

    def __init__(self, context: PluginContext) -> None:
        super().__init__(context)
        self.client = ScheddClient(self.connect, lambda seconds: self.clock.back_off(seconds))
        self._log = self.event_log()
        self._ours = ads.ours(context)
        self._finder = JobFinder(
            self.client, self._ours, self._log, lambda: self.clock.now(), adopts=context.submit.under_wmagent
        )
        self._spool = Spool(self.client, self._ours)
        self._known_owner: str | None = None
        # Whether the last look showed that no job has yet to be made, which spares an edit a scan of the queue.
        self._all_listed = False
        self._awaited_jobs: list[tuple[int, int]] = []
        self._editor = QueueEditor(
            self.client, self._ours, lambda: context.submit.accounting_group_user or self._owner()
        )

    @abc.abstractmethod
    def connect(self) -> Any:
        """An htcondor2.Schedd, or something that stands for one."""

    @abc.abstractmethod
    def limits(self) -> ScheddLimits: ...

    @abc.abstractmethod
    def collector(self) -> Any:
        """An htcondor2.Collector, or something that stands for one."""

    @property
    def spools(self) -> bool:
        """Whether new jobs' files go through the schedd."""
        return False

    def supports(self, feature: str) -> bool:
        return True

    def event_log(self) -> EventLog | None:
        """None where the history is enough, or a log is not wanted."""
        return None

    def explain(self, attempts: Sequence[Attempt]) -> Mapping[str, Obstacle]:
        with translated("reading the machines"):
            slots = self.collector().query(htcondor2.AdType.Startd, "DynamicSlot =!= true")
        return matching.explain(self.client, self._ours, attempts, slots)

    def _description(self, submission: Submission, log_file: Path | None) -> Description:
        context = self.context
        description = describe(
            submission.job, submission.settings, submission.payload, context.submit, context.agent_name
        )
        description[f"My.{ads.STORE}"] = f'"{context.store_id}"'
        description[f"My.{ads.TOKEN}"] = f'"{submission.token}"'
        if log_file:
            description |= logging_commands(log_file, submission)
        return spooled(description) if self.spools else description

    def submit(self, submissions: Sequence[Submission]) -> Iterable[Receipt]:
        self._all_listed = False
        with_own_proxy = {submission.token for submission in submissions if submission.job.proxy_path}
        submitter = Submitter(self.client, self.limits().factories, with_own_proxy, spool=self.spools)
        if self.spools and _HAS_SPOOLED not in self.context.notes:
            self.context.notes[_HAS_SPOOLED] = "true"
        log_file = self._log.file_for_new_jobs(self.clock.now()) if self._log else None
        descriptions = {each.token: self._description(each, log_file) for each in submissions}
        yield from submitter.submit(descriptions, {each.token: _kind(each.job) for each in submissions})
        if self.context.submit.under_wmagent:
            self._awaited_jobs += submitter.last_jobs_of_factories

    def finish_submitting(self) -> None:
        """WMAgent's own plugin takes a job that is not listed yet for a finished one, and may be switched back in."""
        awaited, self._awaited_jobs = self._awaited_jobs, []
        wait_until_made(self.client, awaited)

    def find(self, attempts: Sequence[Attempt]) -> Iterable[Observation]:
        return self._finder.find(attempts, lambda: self.limits().unrotated_records)

    def track(self, request: TrackRequest) -> TrackResult:
        self.client.forget_address()
        if self._log:  # Made before the first attempt is, so that it reaches back to that.
            self._log.file_for_new_jobs(self.clock.now())
        self._all_listed = False
        has_spooled = self._has_spooled()
        fetched = self._spool.fetch(request.attempts) if has_spooled else []
        result = self._finder.track(request)
        self._all_listed = not result.problem and all(each.reason != NOT_LISTED_YET for each in result.observations)
        if not has_spooled:
            return result
        by_token = {each.token: each for each in (*result.observations, *fetched)}
        return TrackResult(list(by_token.values()), result.cursor, result.problem or self._spool.problem())

    def _has_spooled(self) -> bool:
        """Also once the config no longer says so, since spooled jobs may still be queued."""
        return self.spools or _HAS_SPOOLED in self.context.notes

    def finish_tracking(self) -> None:
        self._spool.release()

    def kill(self, attempts: Sequence[Attempt]) -> Removed:
        if self._has_spooled():
            self._spool.salvage(attempts)
        return self._editor.kill(attempts)

    def withdraw(self, attempts: Sequence[Attempt]) -> Removed:
        return self._editor.withdraw(attempts)

    def force_out(self, attempts: Sequence[Attempt]) -> None:
        self._editor.force_out(attempts)

    def updateJobInformation(self, edits: Sequence[Edit]) -> Iterable[Unedited]:
        factories = Factories({})
        if not self._all_listed:
            factories = Factories.unfinished(self.client, self._ours)
        anew = filter(_needs_new_submit, edits)
        in_place = [edit for edit in edits if not _needs_new_submit(edit)]
        yield from (Unedited(attempt.token, resubmit=True) for edit in anew for attempt in edit.attempts)
        yield from self._editor.edit(in_place, factories)

    def differing(self, expected: Sequence[Edit]) -> Iterable[str]:
        return self._editor.differing(expected)

    def read_jobs(self, batch_ids: Collection[str]) -> Mapping[str, Job]:
        return adopting.read_jobs(self.client, self._ours, batch_ids, self.context.submit.max_task_priority)

    def read_site_lists(self) -> Mapping[str, tuple[str, ...]]:
        return adopting.read_site_lists(self.client, self._ours)

    def capacity(self, active: int) -> int | None:
        limit = self.limits().jobs
        if limit is None:
            return None
        allowed = max(1, int(limit * self.context.submit.queue_fraction))
        if active >= allowed:
            return 0
        # The schedd's own count has this user's other jobs, but not those that it has yet to list.
        summary = self.client.summary(f"Owner == {classad2.quote(self._owner())}")
        return allowed - max(active, int(summary["Jobs"]))

    def _owner(self) -> str:
        """The schedd may know us by another name than this host does, which one of our jobs can tell."""
        if self._known_owner is None:
            for ad in self.client.query(self._ours, ["Owner"], limit=1):
                self._known_owner = ads.text(ad, "Owner")
        return self._known_owner or getpass.getuser()


def _kind(job: Job) -> object:
    """What a job has asked for itself, and that may not vary within a cluster."""
    if not (job.submit_commands or job.container_image):
        return None
    return job.container_image, *(value for key, value in job.submit_commands.items() if key not in _MAY_VARY)


def _needs_new_submit(edit: Edit) -> bool:
    """A transform may have set the resources' attributes, or others from them."""
    return bool(edit.settings.transform) and Aspect.RESOURCES in edit.aspects
