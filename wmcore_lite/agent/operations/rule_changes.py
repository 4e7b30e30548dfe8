"""Changes to the steering document and to operators' edits. Call these within `changing`."""

import json
from collections import Counter

from wmcore_lite.agent.core import Agent
from wmcore_lite.jobs.states import ACTIVE_STATES
from wmcore_lite.policy.controls import DOCUMENT
from wmcore_lite.policy.rules import ManualEdit, Overrides, Rules
from wmcore_lite.policy.site_steering import UNEDITED


def put_rules(agent: Agent, rules: Rules) -> None:
    agent.store.controls.put("rules", DOCUMENT, None if rules == Rules() else rules)


def jobs_by_rule(agent: Agent) -> dict[tuple[str, ...], int]:
    """How many waiting, pending and running jobs each rule in force bears on."""
    steering = agent.steering()
    counts = Counter(dict.fromkeys(steering.rulebook.names(), 0))
    for _, profile, _, unstarted, started in agent.store.demand.all():
        task = profile.task
        own_sites = steering.own_sites(profile)
        for name in steering.rulebook.matching(task.workflow, task.name, own_sites, steering.candidates(profile)):
            counts[name] += unstarted + started
    return counts


def edit(
    agent: Agent, workflow: str | None, task: str | None, overrides: Overrides = UNEDITED, max_active: int | None = None
) -> None:
    """Add to any earlier edit of the same jobs."""
    earlier = _edit_of(agent, workflow, task)
    if max_active is None:
        max_active = earlier.max_active
    edited = ManualEdit(workflow, task, earlier.overrides.under(overrides), max_active)
    agent.store.controls.put("edits", _key(workflow, task), edited)


def clear_edit(agent: Agent, workflow: str | None, task: str | None) -> None:
    agent.store.controls.put("edits", _key(workflow, task), None)


def max_active(agent: Agent, workflow: str | None, task: str | None) -> int | None:
    return _edit_of(agent, workflow, task).max_active


def count_active(agent: Agent, workflow: str | None, task: str | None) -> int:
    tallies = agent.store.reports.job_counts(ACTIVE_STATES)
    return sum(
        each.jobs for each in tallies if workflow in (None, each.task.workflow) and task in (None, each.task.name)
    )


def _edit_of(agent: Agent, workflow: str | None, task: str | None) -> ManualEdit:
    return agent.steering().controls.edits.get(_key(workflow, task), ManualEdit(workflow, task, UNEDITED))


def _key(workflow: str | None, task: str | None) -> str:
    return json.dumps([workflow, task])
