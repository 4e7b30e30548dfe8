"""What WMAgent's interfaces need of `Client` beyond the commands. None of it is public."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from wmcore_lite.agent import intake
from wmcore_lite.agent.cycle.turn import Submitting
from wmcore_lite.agent.loops.cycles import run_cycle
from wmcore_lite.agent.operations import adding, job_changes, site_changes
from wmcore_lite.batches import batches
from wmcore_lite.client import Client, arguments, names
from wmcore_lite.client.results import Change
from wmcore_lite.config.schema import SiteLimits, SiteState
from wmcore_lite.errors import InvalidJobError, WmliteError
from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.states import ACTIVE_STATES, ENDED_STATES, State
from wmcore_lite.reports.tries import Try, tries

log = logging.getLogger(__name__)

__all__ = ["Try", "WMAgentClient", "log_if_unapplied"]


class WMAgentClient(Client):
    """A client for a caller that keeps its own limits and does its own retries, as WMAgent does."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._warned_of: set[str] = set()

    def open(self) -> None:
        """Open the state folder now, and make it if need be."""
        self._for_change(may_be_new=True)

    def has_state(self) -> bool:
        return self._exists()

    def is_under_wmagent(self) -> bool:
        """Whether the state folder is that of the plugin inside WMAgent, or is to be."""
        if self._config.submit.under_wmagent:
            return True
        return self._exists() and self._for_report().config.submit.under_wmagent

    def add_tries(self, job_dicts: Sequence[object]) -> list[Job | str]:
        """For each dict, its job or why it is refused. A higher `retry_count` is the next try at a stored job."""
        agent = self._for_change()
        adding.check_takes_jobs(agent)
        results = self._parse(job_dicts)
        jobs = [(place, job) for place, job in enumerate(results) if isinstance(job, Job)]
        for batch in batches(jobs, intake.BATCH):
            taken = intake.add_jobs(agent, [job for _, job in batch], by_caller=True)
            for (place, _), result in zip(batch, taken, strict=True):
                if result is intake.Intake.CONFLICT:
                    results[place] = f"id: {intake.ID_TAKEN}; a next try needs a higher retry_count"
        return results

    def _parse(self, job_dicts: Sequence[object]) -> list[Job | str]:
        parser, folder = adding.parser_for(self._for_change(), by_caller=True), Path.cwd()
        results: list[Job | str] = []
        for job_dict in job_dicts:
            try:
                results.append(parser.parse(job_dict, folder))
            except InvalidJobError as error:
                results.append(str(error))
        for key in parser.warnings.keys() - self._warned_of:
            log.warning("%s", parser.warnings[key])
        self._warned_of |= parser.warnings.keys()
        return results

    def cycle_for_caller(self) -> Mapping[str, WmliteError]:
        """A cycle that submits only the caller's own jobs, also beside a poller. Returns the backends' problems."""
        return run_cycle(self._for_change(), Submitting.CALLERS_JOBS).problems

    def present_tries(self, ids: Iterable[int] | None = None, *, active_only: bool, with_jobs: bool) -> list[Try]:
        agent = self._for_report()
        rows = agent.store.reports.jobs(ids=ids, states=ACTIVE_STATES if active_only else ())
        return tries(agent, rows, with_jobs=with_jobs)

    def ended_tries(self) -> list[Try]:
        """Those of ended jobs, and the last one of each job that waits for its retry."""
        agent = self._for_report()
        ended = agent.store.reports.jobs(states=ENDED_STATES)
        # A job that waits without having spent a retry was only withdrawn, and its caller must not replace it.
        retrying = (
            row
            for row in agent.store.reports.jobs(states=[State.WAITING])
            if row.attempt and row.attempt_retry_count != row.retry_count and row.error_code is not None
        )
        return tries(agent, ended) + tries(agent, retrying, as_sent=True)

    def sent_tries(self, keys: Iterable[tuple[int, int]]) -> list[Try]:
        """By id and retry count."""
        agent = self._for_report()
        return tries(agent, agent.store.reports.attempts(keys), as_sent=True)

    def note_on_tries(self, notes: Iterable[tuple[int, int, dict[str, object]]]) -> None:
        """Keep what the caller says of each id and retry count, until the scheduler tells of a change."""
        self._for_change().store.attempts.save_caller_notes(notes)

    def kill_tries(
        self, keys: Sequence[tuple[int, int | None]], workflow: str | None, code: int, reason: str | None
    ) -> Change:
        """A retry count that the caller has since replaced kills nothing."""
        request = self._request("BossAirAPI.kill", *filter(None, [workflow]), reason=None, dry_run=False)
        request.reason = reason
        agent, why = request.agent, reason or "It was killed"
        rows = list(agent.store.reports.jobs(ids=[job_id for job_id, _ in keys]))
        profiles = agent.store.profiles.get(row.profile for row in rows)
        present = {row.id: row.retry_count for row in rows if profiles[row.profile].by_caller}
        ids = [job_id for job_id, count in keys if count is None or count >= present.get(job_id, 0)]
        with request.storing() as change:
            job_changes.kill_jobs(agent, change, ids, code, why)
            if workflow is not None:
                job_changes.kill_workflow(agent, change, workflow, code, why, everything=False)
        return request.result()

    def set_priorities(self, workflow: str, task: str | None, of_workflow: object, of_task: object) -> Change:
        """Either may be None, which leaves it as it is."""
        workflow_priority = arguments.optional_number("priority", of_workflow, "requestPriority")
        task_priority = arguments.optional_number("task priority", of_task, "taskPriority")
        request = self._request("BossAirAPI.updateJobInformation", workflow, of_workflow, reason=None, dry_run=False)
        with request.storing():
            if workflow_priority is not None:
                job_changes.set_priority(request.agent, workflow, workflow_priority)
            if task is not None and task_priority is not None:
                job_changes.set_task_priority(request.agent, workflow, task, task_priority)
        return request.result()

    def stranded_among(self, ids: Iterable[int]) -> set[int]:
        """Those that have not started, and have no site."""
        agent = self._for_report()
        unstarted = agent.store.reports.job_ids(ids=ids, states=[State.WAITING, State.PENDING])
        steering = agent.steering()
        profiles = agent.store.jobs.profiles_of(unstarted)
        estimates = agent.store.jobs.estimates(profiles)
        return {job for job in estimates if steering.is_stranded(profiles[job], estimates[job])}

    def describe_site(
        self, site: str, limits: SiteLimits, labels: Mapping[str, str], *, state: str | None = None, dry_run: bool
    ) -> Change:
        """Set its limits, WMAgent's names for it, and perhaps its state, as one change."""
        request = self._request("site", "set", site, reason=None, dry_run=dry_run)
        with request.storing() as change:
            site_changes.set_limits(request.agent, site, limits)
            site_changes.set_labels(request.agent, site, labels)
            if state:
                site_changes.set_state(request.agent, change, site, SiteState(state))
        return request.result()

    def site_name(self, typed: str, *, new: bool = False) -> str:
        """As it is spelled here."""
        (site,) = names.resolve_sites(self._for_report(), [typed], new=new)
        return site

    def task_type_name(self, typed: str) -> str:
        return names.resolve_task_type(self._for_report(), typed)

    def site_labels(self, site: str) -> Mapping[str, str]:
        setting = self._for_report().steering().controls.sites.get(site)
        return setting.labels if setting else {}

    def types_with_slots(self, site: str) -> list[str]:
        return list(self._for_report().steering().site(site).limits.task_types)

    def task_type_priority(self, task_type: str) -> int:
        return self._for_report().steering().type_priority(task_type)


def log_if_unapplied(change: Change) -> None:
    if change.cause:
        log.warning("%s; a later call will settle it", change.cause)
