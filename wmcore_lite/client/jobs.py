"""The methods of `Client` that change workflows and jobs."""

import logging

from wmcore_lite.agent.core import Agent
from wmcore_lite.client import arguments, names
from wmcore_lite.client.arguments import Duration, Ids, Names, Since
from wmcore_lite.client.changing import ChangingClient, flags
from wmcore_lite.client.results import Change, Kill, Resubmission
from wmcore_lite.client.selecting import selection, words_of
from wmcore_lite.client.type_checks import checked
from wmcore_lite.errors import UsageError
from wmcore_lite.jobs import codes
from wmcore_lite.jobs.states import ENDED_STATES
from wmcore_lite.policy.rules import Overrides

log = logging.getLogger(__name__)


class JobMethods(ChangingClient):
    """Priorities, kills and resubmissions."""

    @checked
    def set_priority(
        self, workflow: str, priority: int, *, new: bool = False, dry_run: bool = False, reason: str | None = None
    ) -> Change:
        """Set a workflow's priority, for its waiting, queued, retried and later jobs. `new` accepts a new name."""
        from wmcore_lite.agent.operations import job_changes

        number = arguments.number("priority", priority)
        request = self._request("priority", workflow, number, reason=reason, dry_run=dry_run)
        if not new:
            names.check_workflow(request.agent, workflow)
        with request.storing():
            job_changes.set_priority(request.agent, workflow, number)
        return request.result()

    @checked
    def set_task_priority(
        self, task_types: Names, priority: int | None, *, dry_run: bool = False, reason: str | None = None
    ) -> Change:
        """Set a task type's priority, in every workflow. None goes back to what the jobs and the config say."""
        from wmcore_lite.agent.operations import job_changes

        typed, number = arguments.names(task_types, "task_types"), arguments.optional_number("task priority", priority)
        words = ("task-priority", ",".join(typed), "--unset" if number is None else number)
        request = self._request(*words, reason=reason, dry_run=dry_run)
        resolved = [names.resolve_task_type(request.agent, each) for each in typed]
        with request.storing():
            for task_type in resolved:
                job_changes.set_type_priority(request.agent, task_type, number)
        return request.result()

    @checked
    def kill(
        self,
        ids: Ids | None = None,
        *,
        workflow: str | None = None,
        task: str | None = None,
        state: Names = (),
        site: str | None = None,
        error_code: Ids = (),
        since: Since | None = None,
        all_types: bool = False,
        dry_run: bool = False,
        reason: str | None = None,
    ) -> Kill:
        """End the selected jobs. A job is `killed` once its scheduler no longer has it.

        With `workflow` alone, the workflow is killed: that meets its later jobs too, and its Cleanup and LogCollect
        jobs go on unless `all_types` is set.
        """
        from wmcore_lite.agent.operations import job_changes

        agent = self._for_change(dry_run=dry_run)
        selected = selection(agent, ids, workflow, task, state, site, error_code, since, for_change=True)
        words = ("kill", *words_of(selected), *flags(all=all_types))
        request = self._request(*words, reason=reason, dry_run=dry_run, also_under_wmagent=True)
        agent = request.agent
        ended = agent.store.reports.job_ids(ids=selected.ids or (), states=ENDED_STATES)
        whole_workflow = selected.whole_workflow
        chosen = [] if whole_workflow else selected.job_ids(agent)
        with request.storing() as change:
            why = f"Killed by {change.stamp.by}"
            if request.reason:
                why += f": {request.reason}"
            if whole_workflow:
                job_changes.kill_workflow(agent, change, whole_workflow, codes.KILLED, why, everything=all_types)
            else:
                job_changes.kill_jobs(agent, change, chosen, codes.KILLED, why)
        return Kill(left_alone=tuple(ended), **request.fields())

    @checked
    def resubmit(
        self,
        ids: Ids | None = None,
        *,
        workflow: str | None = None,
        task: str | None = None,
        state: Names = (),
        site: str | None = None,
        error_code: Ids = (),
        since: Since | None = None,
        cores: int | None = None,
        memory: int | None = None,
        wall_time: Duration | None = None,
        priority: int | None = None,
        sites: Names | None = None,
        again: bool = False,
        new: bool = False,
        dry_run: bool = False,
        reason: str | None = None,
    ) -> Resubmission:
        """Give those of the selected jobs that failed or were killed another go, with all their retries.

        The next cycle submits them. With `again`, those of the `ids` that have succeeded run once more.
        The other keywords replace what the jobs ask for. Memory is in MB, and time in seconds.
        """
        from wmcore_lite.agent.operations import job_changes

        if again and ids is None:
            raise UsageError("--again needs the ids of the jobs, and not a workflow")
        agent = self._for_change(dry_run=dry_run)
        selected = selection(agent, ids, workflow, task, state, site, error_code, since, for_change=True)
        sites = arguments.optional_names(sites, "sites")
        memory = arguments.megabytes("memory", memory)
        wall_time = arguments.wall_seconds("wall_time", wall_time)
        options = flags(
            cores=cores,
            memory=memory,
            wall_time=wall_time,
            priority=priority,
            sites=sites,
            again=again,
        )
        request = self._request("resubmit", *words_of(selected), *options, reason=reason, dry_run=dry_run)
        agent = request.agent
        overrides = overrides_of(agent, cores, memory, wall_time, priority, sites, new)
        if not dry_run:
            job_changes.finish_kills(agent)
        whole_workflow = selected.whole_workflow
        chosen = [] if whole_workflow else selected.job_ids(agent)
        with request.storing() as change:
            if whole_workflow:
                taken = job_changes.resubmit_workflow(agent, change, whole_workflow, overrides)
            else:
                taken = job_changes.resubmit_jobs(agent, change, chosen, overrides, again=again)
        _warn_of_resubmitted(agent, taken, overrides)
        left_alone = [] if selected.ids is None else sorted(set(chosen).difference(taken))
        return Resubmission(left_alone=tuple(left_alone), **request.fields(apply=False))


def _warn_of_resubmitted(agent: Agent, ids: list[int], overrides: Overrides) -> None:
    from wmcore_lite.agent.operations import job_changes

    if job_changes.outranked(agent, ids, overrides):
        log.warning("an edit or a rule outranks these values for some of the jobs; see `wmlite status`")
    still_queued = agent.store.foreign.queued(ids)
    if still_queued:
        example = min(still_queued)
        message = "%d job(s) may now run twice, unless you remove their earlier batch jobs. Job %d: %s"
        log.warning(message, len(still_queued), example, still_queued[example])


def overrides_of(
    agent: Agent,
    cores: int | None,
    memory: int | None,
    wall_time: int | None,
    priority: int | None,
    sites: list[str] | None,
    new: bool,
) -> Overrides:
    """The memory and the wall time are checked already."""
    resolved = None
    if sites is not None:
        resolved = tuple(sorted(names.resolve_sites(agent, sites, new=new, introduces=True)))
    return Overrides(
        cores=arguments.optional_number("cores", cores),
        memory_mb=memory,
        wall_minutes=wall_time and max(1, wall_time // 60),
        priority=arguments.optional_number("priority", priority),
        sites=resolved,
    )
