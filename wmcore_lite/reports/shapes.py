"""The advice to round estimates up, for a scheduler that holds very many different requests."""

from collections.abc import Collection

from wmcore_lite.agent.core import Agent
from wmcore_lite.parameters.rounding import round_up_disk, round_up_memory, round_up_minutes
from wmcore_lite.policy.controls import BackendCapabilities
from wmcore_lite.store.reports import Request

SUGGESTED_FRACTION = 0.1
JOBS_SAMPLED = 1000
VERY_MANY = 200


def warnings(agent: Agent) -> list[str]:
    """Each request costs HTCondor an autocluster, and a batch system an array of its own."""
    options = agent.config.submit
    if options.round_up or options.under_wmagent:
        return []
    requests = agent.store.reports.latest_requests(JOBS_SAMPLED)
    different = {_as_sent(agent, request) for request in requests}
    if len(different) < VERY_MANY or 2 * _count_rounded(different) > len(different):
        return []
    return [
        f"{len(requests):,} recently queued jobs make {len(different):,} different requests, which slows a scheduler. "
        f"With submit.round_up = {SUGGESTED_FRACTION} in the config, later jobs would share theirs"
    ]


def _as_sent(agent: Agent, request: Request) -> Request:
    """Only HTCondor is asked for disk."""
    capabilities = agent.steering().controls.capabilities.get(request.backend, BackendCapabilities())
    if capabilities.classads:
        return request
    return request._replace(disk_kb=0)


def _count_rounded(requests: Collection[Request]) -> int:
    rounded = set()
    for request in requests:
        memory = round_up_memory(request.memory_mb, SUGGESTED_FRACTION)
        minutes = round_up_minutes(request.wall_minutes, SUGGESTED_FRACTION)
        disk = round_up_disk(request.disk_kb, SUGGESTED_FRACTION)
        rounded.add((memory, minutes, disk))
    return len(rounded)
