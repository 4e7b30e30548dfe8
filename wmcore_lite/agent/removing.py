"""Takes jobs out of a scheduler."""

from collections.abc import Sequence

from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.core import Agent
from wmcore_lite.jobs.states import State
from wmcore_lite.plugin import Status
from wmcore_lite.policy.endings import Ending, Verdict


def order_kill(agent: Agent, job_ids: Sequence[int], code: int, reason: str) -> int:
    """Store the wish. A job that a scheduler has, or may have, is killed once it is seen to be gone."""
    store, now = agent.store, agent.clock.now()
    with store.transaction():
        store.jobs.drop_successors(job_ids)
        at_once = store.jobs.end_waiting(job_ids, State.KILLED, code, reason, now)
        return at_once + store.attempts.order(job_ids, Ending(Verdict.KILL, reason, code))


def remove_ordered(backend: Backend) -> bool:
    """Whether anything was asked of the scheduler."""
    ordered = backend.store.attempts.ordered(backend.name)
    present = [live for live in ordered if live.batch_id and live.status is not Status.LEAVING]
    if present:
        backend.plugin.kill(present)
    return bool(present)
