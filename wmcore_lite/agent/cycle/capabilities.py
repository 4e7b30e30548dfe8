"""Stores what a backend can serve, so that steering and reports need not ask it."""

from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.core import Agent
from wmcore_lite.jobs.states import ACTIVE_STATES
from wmcore_lite.policy.controls import BackendCapabilities
from wmcore_lite.policy.priority_levels import assign_levels
from wmcore_lite.policy.steering import Steering


def note_capabilities(agent: Agent, backend: Backend) -> None:
    plugin = backend.plugin
    sites = plugin.sites()
    steering = agent.steering()
    before = steering.controls.capabilities.get(backend.name, BackendCapabilities())
    priority_levels = _priority_levels(backend, steering, before.priority_levels or {})
    default_sites = plugin.default_sites()
    capabilities = BackendCapabilities(
        sites=None if sites is None else tuple(sorted(sites)),
        priority_levels=priority_levels,
        classads=plugin.uses_classads,
        default_sites=None if default_sites is None else tuple(default_sites),
        judged_at=plugin.judged_at,
        measures_after_seconds=plugin.measures_after_seconds,
    )
    if capabilities != before:
        agent.store.controls.put("capabilities", backend.name, capabilities)


def _priority_levels(backend: Backend, steering: Steering, assigned: dict[int, int]) -> dict[int, int] | None:
    """The level of each priority in use. None if the backend takes priorities as they are."""
    level_count = backend.plugin.priority_levels
    if not level_count:
        return None
    priorities = {steering.priority(tally.task) for tally in backend.store.reports.job_counts(ACTIVE_STATES)}
    if priorities <= assigned.keys():
        return assigned
    return assign_levels(priorities, assigned, level_count)
