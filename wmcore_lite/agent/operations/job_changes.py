"""Changes to workflows and jobs. Call these within `changing`."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.operations.changes import Change
from wmcore_lite.batches import batches
from wmcore_lite.jobs import task_types
from wmcore_lite.jobs.states import ACTIVE_STATES, State
from wmcore_lite.parameters.resources import Estimates
from wmcore_lite.policy.controls import Pause, WorkflowControl, WorkflowKill
from wmcore_lite.policy.outcomes import Outcome, OutcomeKind
from wmcore_lite.policy.profile import Profile
from wmcore_lite.policy.rules import Overrides

BATCH = 20_000


def _control(agent: Agent, workflow: str) -> WorkflowControl:
    return agent.steering().controls.workflows.get(workflow, WorkflowControl())


def _update(agent: Agent, workflow: str, **changes: Any) -> None:
    control = replace(_control(agent, workflow), **changes)
    agent.store.controls.put("workflows", workflow, None if control == WorkflowControl() else control)


def set_priority(agent: Agent, workflow: str, priority: int) -> None:
    _update(agent, workflow, priority=priority, priority_version=agent.store.controls.advance())


def set_task_priority(agent: Agent, workflow: str, task: str, priority: int) -> None:
    _update(agent, workflow, task_priorities=_control(agent, workflow).task_priorities | {task: priority})


def set_type_priority(agent: Agent, task_type: str, priority: int | None) -> None:
    agent.store.controls.put("type_priorities", task_type, priority)


def pause(agent: Agent, change: Change, key: str) -> None:
    """`key` is a workflow, or WHOLE_AGENT."""
    agent.store.controls.put("pauses", key, Pause(change.stamp))


def resume(agent: Agent, change: Change, key: str) -> None:
    earlier = agent.steering().pauses.get(key)
    if earlier:
        agent.store.controls.put("pauses", key, replace(earlier, resumed_at=change.stamp.at))


def kill_jobs(agent: Agent, change: Change, ids: Sequence[int], code: int, reason: str) -> None:
    """Ask for these jobs to be killed."""
    store = agent.store
    store.jobs.drop_successors(ids)
    change.jobs += store.kills.ask(ids, code, reason)


def kill_workflow(agent: Agent, change: Change, workflow: str, code: int, reason: str, *, everything: bool) -> None:
    earlier = _control(agent, workflow).kill
    spared_types: tuple[str, ...]
    if everything:
        spared_types = ()
    elif earlier:
        spared_types = earlier.spared_types
    else:
        spared_types = task_types.OUTLIVE_THEIR_WORKFLOW
    if not agent.config.submit.under_wmagent:  # It decides whether the workflow has later jobs.
        _update(agent, workflow, kill=WorkflowKill(code, reason, spared_types))
    ids = agent.store.reports.job_ids(workflow=workflow, states=ACTIVE_STATES, except_types=spared_types)
    kill_jobs(agent, change, ids, code, reason)


def finish_kills(agent: Agent) -> None:
    """Call it outside `changing`, and before a resubmit: a kill that was cut short would otherwise outlast that."""
    agent.store.kills.carry_out(agent.clock.now())


def resubmit_workflow(agent: Agent, change: Change, workflow: str, overrides: Overrides) -> list[int]:
    _update(agent, workflow, kill=None)
    return resubmit_jobs(agent, change, agent.store.reports.job_ids(workflow=workflow), overrides)


def resubmit_jobs(
    agent: Agent, change: Change, ids: Sequence[int], overrides: Overrides, *, again: bool = False
) -> list[int]:
    """Resubmit those of these jobs that have failed, are killed or being killed, or cool off. Returns their ids.

    With `again`, also those that have succeeded.
    """
    taken = []
    for batch in agent.store.in_turns(ids):
        taken += _resubmit_batch(agent, change, batch, overrides, again)
    return taken


def _resubmit_batch(agent: Agent, change: Change, ids: Sequence[int], overrides: Overrides, again: bool) -> list[int]:
    store = agent.store
    reason = f"Resubmitted by {change.stamp.by}"
    ended = store.reports.job_ids(ids=ids, states=[State.FAILED, State.KILLED])
    succeeded = store.reports.job_ids(ids=ids if again else (), states=[State.SUCCEEDED])
    being_killed = sorted(set(store.removals.being_killed()).intersection(ids))
    waiting = {*store.jobs.skip_cool_offs(ids), *store.jobs.just_replaced(ids)}.difference(being_killed)
    taken = [*ended, *succeeded, *being_killed, *sorted(waiting)]
    if overrides != Overrides():
        _override_jobs(agent, taken, overrides)
    store.refusals.forget(ended)
    store.jobs.resubmit(ended, reason, change.stamp.at)
    store.jobs.run_again(succeeded, reason, change.stamp.at)
    store.gates.move(change.stamp.at)
    # If the kill has landed, the job then waits again. If not, the next cycle takes the order back.
    store.removals.replace_kill(being_killed, Outcome(OutcomeKind.REQUEUE, reason))
    change.jobs += len(taken)
    return taken


def _override_jobs(agent: Agent, ids: Sequence[int], overrides: Overrides) -> None:
    store = agent.store
    version = store.controls.advance()
    profiles = store.jobs.profiles_of(ids)
    changed = {profile: _overridden(profile, overrides, version) for profile in set(profiles.values())}
    store.jobs.reprofile({job: changed[profile] for job, profile in profiles.items()})
    store.jobs.set_estimates({job: _with_estimates(own, overrides) for job, own in store.jobs.estimates(ids).items()})


def outranked(agent: Agent, ids: Sequence[int], new: Overrides) -> bool:
    """Whether any of these jobs will not get what it was just given."""
    steering = agent.steering()
    if new == Overrides():
        return False
    for batch in batches(ids, BATCH):
        # In a dry run, the store still has them as they were.
        estimates = agent.store.jobs.estimates(batch)
        for job, stored in agent.store.jobs.profiles_of(batch).items():
            profile = _overridden(stored, new, version=0)
            resources = steering.sizing(profile).needs(_with_estimates(estimates[job], new))
            gets_resources = new.applied_to(resources) == resources
            gets_sites = set(new.sites or ()).issubset(steering.candidates(profile) or ())
            if not (gets_resources and gets_sites):
                return True
    return False


def _with_estimates(own: Estimates, new: Overrides) -> Estimates:
    return Estimates(new.memory_mb or own.memory_mb, new.wall_minutes or own.wall_minutes)


def _overridden(profile: Profile, new: Overrides, version: int) -> Profile:
    if new.priority is not None:
        task = replace(profile.task, workflow_priority=new.priority, priority_version=version)
        profile = replace(profile, task=task)
    if new.sites:
        profile = replace(profile, possible_sites=tuple(sorted(new.sites)), potential_sites=(), sites_version=0)
    return replace(
        profile,
        shape=profile.shape.with_cores(new.cores or profile.shape.cores),
        least_memory_mb=0 if new.memory_mb else profile.least_memory_mb,
        least_wall_minutes=0 if new.wall_minutes else profile.least_wall_minutes,
    )
