"""The cycle's side: it queues the commands that are due, and moves the jobs whose commands have ended."""

from collections.abc import Sequence

from wmcore_lite.agent.core import Agent
from wmcore_lite.jobs.states import State
from wmcore_lite.policy.outcomes import after_script
from wmcore_lite.policy.retries import Size, next_state_of
from wmcore_lite.store.format.resources import decode_resources
from wmcore_lite.store.scripts import Script

BATCH = 2000


def queue_due(agent: Agent) -> None:
    if not agent.store.scripts.any():
        return
    if any(backend.plugin.runs_payloads for backend in agent.backends()):
        steering = agent.steering()
        tasks = agent.store.demand.tasks([State.WAITING])
        agent.store.scripts.queue_pres(
            [number for number, task in tasks.items() if steering.pause_of(task) is not None]
        )
    else:
        agent.store.scripts.skip_pres()


def act_on_results(agent: Agent) -> None:
    store = agent.store
    while store.scripts.ended(1):  # Asked first, since a quiet cycle should take no write lock.
        with store.transaction():
            store.scripts.drop_unwanted()
            ended = store.scripts.ended(BATCH)
            store.scripts.finish_pres([script for script in ended if _lets_it_start(script)])
            _close(agent, [script for script in ended if not _lets_it_start(script)])


def _lets_it_start(script: Script) -> bool:
    return script.kind == "pre" and script.exit_code == 0


def _close(agent: Agent, scripts: Sequence[Script]) -> None:
    store = agent.store
    profiles = store.profiles.get(script.profile for script in scripts)
    failures = store.attempts.failures_so_far(script.job for script in scripts)
    estimates = store.jobs.estimates(script.job for script in scripts)
    closed = []
    for script in scripts:
        profile = profiles[script.profile]
        own = estimates[script.job]
        had = decode_resources(script.resources) if script.resources else profile.shape.sized(own)
        outcome = after_script(script.kind, script.exit_code or 0, script.detail or "", script.outcome)
        closed.append((script, next_state_of(outcome, profile, Size(had, own), failures[script.job], agent.config)))
    store.scripts.close(closed, agent.clock.now())
    store.jobs.reprofile({script.job: state.profile for script, state in closed if state.profile})
