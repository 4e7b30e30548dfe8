"""The methods of `Client` that pause and resume."""

import logging
from collections.abc import Callable
from datetime import timedelta

from wmcore_lite.agent.core import Agent
from wmcore_lite.client import arguments, names
from wmcore_lite.client.changing import ChangingClient, flags
from wmcore_lite.client.results import Change
from wmcore_lite.client.type_checks import checked
from wmcore_lite.errors import UsageError, WaitTimeoutError
from wmcore_lite.policy.controls import WHOLE_AGENT
from wmcore_lite.wording import some

log = logging.getLogger(__name__)


class PausingMethods(ChangingClient):
    """Pauses, each of one `workflow` or of the `whole_agent`."""

    @checked
    def pause(
        self,
        workflow: str | None = None,
        *,
        whole_agent: bool = False,
        dry_run: bool = False,
        reason: str | None = None,
    ) -> Change:
        """Start nothing more. Running jobs finish, no retry is spent, and no timeout runs."""
        from wmcore_lite.agent.operations import job_changes

        request = self._request("pause", *flags(workflow=workflow, all=whole_agent), reason=reason, dry_run=dry_run)
        key = _key(request.agent, workflow, whole_agent)
        with request.storing() as change:
            job_changes.pause(request.agent, change, key)
        return request.result()

    @checked
    def resume(
        self,
        workflow: str | None = None,
        *,
        whole_agent: bool = False,
        dry_run: bool = False,
        reason: str | None = None,
    ) -> Change:
        """End a pause. Ending the whole agent's leaves those of workflows; if it has none, they all end."""
        from wmcore_lite.agent.operations import job_changes

        request = self._request("resume", *flags(workflow=workflow, all=whole_agent), reason=reason, dry_run=dry_run)
        pauses = set(request.agent.steering().pauses)
        ending = {_key(request.agent, workflow, whole_agent)}
        if whole_agent and WHOLE_AGENT not in pauses:
            ending = pauses
        with request.storing() as change:
            for key in sorted(ending):
                job_changes.resume(request.agent, change, key)
        _warn_of_what_stays(pauses, ending, whole_agent)
        return request.result()

    @checked
    def wait_until_idle(
        self,
        workflow: str | None = None,
        timeout: float | timedelta | None = None,
        *,
        progress: Callable[[str], None] | None = None,
    ) -> None:
        """Return when the stored changes are applied, and no job of the workflow, or with None of the agent, runs.

        It sends no job meanwhile. `progress` and `timeout` are as for `wait_until_empty`.
        """
        from wmcore_lite.agent.loops.emptying import wait_until_empty

        seconds = arguments.timeout(timeout)
        agent = self._for_change()
        names.check_task(agent, workflow, None)
        awaited = wait_until_empty(
            agent,
            lambda tally: workflow in (None, tally.task.workflow),
            "to finish",
            progress or log.info,
            agent.deadline(seconds),
        )
        if awaited:
            raise WaitTimeoutError(f"still waiting for {awaited} after {seconds:g} s")


def _key(agent: Agent, workflow: str | None, whole_agent: bool) -> str:
    if whole_agent == (workflow is not None):
        raise UsageError("give either --workflow or --all")
    if workflow is None:
        return WHOLE_AGENT
    if workflow == WHOLE_AGENT or workflow not in agent.steering().pauses:  # A purge may have taken a paused one.
        names.check_workflow(agent, workflow)
    return workflow


def _warn_of_what_stays(pauses: set[str], ending: set[str], whole_agent: bool) -> None:
    staying = sorted(pauses - ending)
    if WHOLE_AGENT in staying:
        log.warning("the whole agent stays paused, until `wmlite resume --all`")
    elif whole_agent and staying:
        log.warning("these workflows stay paused, each until `wmlite resume --workflow`: %s", some(staying))
    elif not pauses & ending:
        log.warning("it was not paused")
