"""The report behind `usage`: what attempts have used, against what they asked for."""

from collections import defaultdict
from collections.abc import Sequence

from wmcore_lite.agent.core import Agent
from wmcore_lite.config.schema import HOUR
from wmcore_lite.reports.result import Result
from wmcore_lite.reports.right_sizing import Advice, right_sizing
from wmcore_lite.store.usage import UsageTotals, merged_by

GROUPINGS = ("workflow", "task", "site")


class UsageInfo(Result, frozen=True, kw_only=True):
    """What the attempts of one workflow, task or site have used. Memory is in MB, and None is unknown."""

    name: str | None
    attempts: int
    core_hours: float | None
    cpu_hours: float | None
    wasted_core_hours: float | None  # In runs that failed, or were evicted or stopped.
    efficiency: float | None  # CPU time over core time.
    peak_memory: int | None
    requested_memory: int | None
    advice: tuple[Advice, ...]


def usage_infos(agent: Agent, totals: Sequence[UsageTotals], by: str) -> list[UsageInfo]:
    advice: dict[str, list[Advice]] = defaultdict(list)
    if by != "site":
        # An edit reaches a whole task, so it is judged by all of the task's attempts and not by those selected.
        shown = {(each.workflow, each.task) for each in totals}
        for each in right_sizing(agent):
            if (each.workflow or "", each.task or "") in shown:
                advice[each[by] or ""].append(each)
    return [_usage_info(name, total, advice[name]) for name, total in merged_by(by, totals).items()]


def _usage_info(name: str, total: UsageTotals, advice: Sequence[Advice]) -> UsageInfo:
    efficiency = None
    if total.cpu_seconds is not None and total.core_seconds_with_cpu:
        efficiency = round(total.cpu_seconds / total.core_seconds_with_cpu, 3)
    return UsageInfo(
        name=name or None,
        attempts=total.attempts,
        core_hours=_hours(total.core_seconds),
        cpu_hours=_hours(total.cpu_seconds),
        wasted_core_hours=_hours(total.wasted_core_seconds),
        efficiency=efficiency,
        peak_memory=total.peak_memory_mb,
        requested_memory=total.requested_memory_mb,
        advice=tuple(advice),
    )


def _hours(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds / HOUR, 6)
