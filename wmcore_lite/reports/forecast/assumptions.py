"""What a forecast takes for granted, in sentences."""

import math
from collections.abc import Iterator, Mapping

from wmcore_lite.reports.forecast.model import Capacity, Work
from wmcore_lite.reports.forecast.situation import Situation
from wmcore_lite.wording import counted, some, task_in_words, timestamp

MOST_NAMED = 5


def assumptions(situation: Situation, work: Work, capacities: Mapping[str, Capacity]) -> Iterator[str]:
    if not work.kinds:
        return
    yield "No job is added, and the agent keeps polling"
    yield from _run_times(situation, work)
    used = sorted({site for kind in work.kinds for site in kind.sites})
    for site in used:
        yield _site(site, capacities[site])
    unknown = sorted(set(filter(None, situation.records)).difference(capacities))
    if unknown:
        yield f"Nothing runs where no job has run yet and no running slots are set: {some(unknown, MOST_NAMED)}"


def _run_times(situation: Situation, work: Work) -> Iterator[str]:
    tasks = {kind.task_name for kind in work.kinds}
    if tasks - work.estimated_tasks:
        yield "A task's jobs take the same share of their estimated time as those that have succeeded"
    if not work.estimated_tasks:
        return
    names = sorted(task_in_words(*task) for task in work.estimated_tasks)
    without = "the mean of other jobs" if situation.run_times.any_measured else "12 h"
    yield f"Jobs take their estimated time, or with none {without}, where none has succeeded: {some(names, MOST_NAMED)}"


def _site(name: str, capacity: Capacity) -> str:
    record = capacity.record
    if capacity.cores != math.inf:
        parts = [f"runs {counted(int(capacity.cores), 'core')} at once, as it lately has"]
    else:
        parts = [f"runs {counted(int(capacity.jobs))} at once, by its slots"]
    if round(record.failure_rate, 2):
        parts.append(f"will fail {record.failure_rate:.0%} of its runs")
    for downtime in capacity.downtimes[:1]:
        until = f" until {timestamp(downtime.end)}" if downtime.end else ""
        parts.append(f"is {downtime.state} from {timestamp(downtime.start)}{until}")
    if len(capacity.downtimes) > 1:
        parts.append(f"has {counted(len(capacity.downtimes) - 1, 'later downtime')}")
    return f"{name or 'The scheduler, which names no site,'} {'; '.join(parts)}"
