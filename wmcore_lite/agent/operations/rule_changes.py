"""Changes to the steering document and to operators' edits. Call these within `changing`."""

import json
from collections import Counter

from wmcore_lite.agent.core import Agent
from wmcore_lite.policy.controls import DOCUMENT
from wmcore_lite.policy.rules import ManualEdit, Overrides, Rules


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


def edit(agent: Agent, workflow: str | None, task: str | None, overrides: Overrides | None) -> None:
    """Add the overrides to any earlier edit of the same jobs. None takes that edit away."""
    key = json.dumps([workflow, task])
    if not overrides:
        agent.store.controls.put("edits", key, None)
        return
    earlier = agent.steering().controls.edits.get(key)
    earlier_overrides = earlier.overrides if earlier else Overrides()
    agent.store.controls.put("edits", key, ManualEdit(workflow, task, earlier_overrides.under(overrides)))
