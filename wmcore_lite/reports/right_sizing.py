"""Finds the tasks that ask for far more than they use, and the `edit` that would right-size each."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from wmcore_lite.agent.core import Agent
from wmcore_lite.policy.dependencies import TaskName
from wmcore_lite.policy.profile import Task
from wmcore_lite.policy.rules import Overrides
from wmcore_lite.reports.remedies import edit_command
from wmcore_lite.reports.result import Result
from wmcore_lite.store.usage import UsageTotals, merged
from wmcore_lite.wording import counted, in_words

# A request is far above use if it is this many times what would do.
FAR_ABOVE = 1.5
MEMORY_MARGIN, MEMORY_STEP_MB = 1.25, 100
TIME_MARGIN, TIME_STEP_MINUTES = 2, 30
CORE_MARGIN = 0.9  # A job that keeps 1.05 cores busy is a single-core job.


class Advice(Result, frozen=True, kw_only=True):
    """A task whose requests are far above its use, and the command that would lower them."""

    workflow: str | None
    task: str | None
    reason: str
    command: str


class _Saving(NamedTuple):
    """One request that could be lower."""

    words: str
    option: str


def right_sizing(agent: Agent) -> Iterator[Advice]:
    if agent.config.submit.under_wmagent:  # It decides the resources, and `edit` would be refused.
        return
    by_task: dict[TaskName, list[UsageTotals]] = defaultdict(list)
    for each in agent.store.usage.totals():
        by_task[each.workflow, each.task].append(each)
    # Jobs with no task name can be edited only with their whole workflow, which may hold other tasks.
    with_named_tasks = {workflow for workflow, name in agent.store.gates.task_names() | by_task.keys() if name}
    capabilities = agent.steering().controls.capabilities.values()
    measured_after = max((each.measures_after_seconds for each in capabilities), default=0)
    for (workflow, name), totals in sorted(by_task.items()):
        if not name and (not workflow or workflow in with_named_tasks):
            continue
        task = Task(workflow or None, name or None, type="", priority=None, workflow_priority=0)
        total = merged(totals)
        savings = list(_savings(total, agent.steering().edit_of(task), measured_after))
        if savings:
            yield _advice(task, total, savings)


def _savings(total: UsageTotals, edit: Overrides, measured_after: int) -> Iterator[_Saving]:
    """Only a success shows all that a job needs. What an edit has set since takes the place of earlier requests."""
    if not total.successes:
        return
    if (total.longest_seconds or 0) < measured_after:
        total = total._replace(peak_memory_mb=None, busiest_cores=None)
    memory = edit.memory_mb or total.requested_memory_mb or 0
    if total.peak_memory_mb:
        enough = _rounded_up(total.peak_memory_mb * MEMORY_MARGIN, MEMORY_STEP_MB)
        if memory >= FAR_ABOVE * enough:
            yield _Saving(f"{total.peak_memory_mb:,} MB of {memory:,}", f"--memory {enough}M")
    minutes = edit.wall_minutes or total.requested_minutes or 0
    if total.longest_seconds is not None:
        enough = _rounded_up(total.longest_seconds / 60 * TIME_MARGIN, TIME_STEP_MINUTES)
        if minutes >= FAR_ABOVE * enough:
            yield _Saving(f"{in_words(total.longest_seconds)} of {in_words(60 * minutes)}", f"--wall-time {enough}m")
    cores = edit.cores or total.requested_cores or 0
    if total.busiest_cores is not None:
        enough = _rounded_up(total.busiest_cores * CORE_MARGIN, 1)
        if cores >= FAR_ABOVE * enough:
            yield _Saving(f"{total.busiest_cores:.1f} cores of {cores}", f"--cores {enough}")


def _rounded_up(amount: float, step: int) -> int:
    return max(1, math.ceil(amount / step)) * step


def _advice(task: Task, total: UsageTotals, savings: list[_Saving]) -> Advice:
    used = ", ".join(saving.words for saving in savings)
    return Advice(
        workflow=task.workflow,
        task=task.name,
        reason=f"In {counted(total.attempts, 'attempt')} it used at most {used}",
        command=edit_command(task.workflow, task.name, " ".join(saving.option for saving in savings)),
    )
