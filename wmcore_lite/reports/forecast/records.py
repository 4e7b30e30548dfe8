"""What a site has lately done: how much it ran at once, how often jobs failed, and how soon a slot was used again."""

import itertools
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from wmcore_lite.store.outlook import Run

# A load counts only if the site kept it up for this share of its busy time. Clocks that differ make short spikes.
SUSTAINED_SHARE = 0.05
# Few runs say little. So a site's failure rate leans on that of all sites, and a task's on its site's, as on this many.
BORROWED_RUNS = 20


class Stint(NamedTuple):
    """The time for which a job held a slot."""

    start: float
    end: float
    cores: int


class SiteRecord:
    """One site's latest runs, and those that are under way."""

    def __init__(
        self, runs: Sequence[Run], under_way: Sequence[Stint], longest_gap: float, usual_failure_rate: float
    ) -> None:
        stints = [Stint(run.ended - run.seconds, run.ended, run.cores) for run in runs]
        every = [*stints, *under_way]
        self.cores = max(_sustained(every), sum(stint.cores for stint in under_way))
        self.jobs = max(_sustained([stint._replace(cores=1) for stint in every]), len(under_way))
        self.gap = _mean_gap([stint.start for stint in every], [stint.end for stint in stints], longest_gap)
        self.runs_of = Counter(run.task for run in runs)
        self.cores_given_to = Counter[int]()
        for run in runs:
            self.cores_given_to[run.task] += run.cores
        self._failures = Counter(run.task for run in runs if run.failed)
        self.failure_rate = _leaning_on(usual_failure_rate, self._failures.total(), len(runs))
        self.failure_length = _failure_length(runs)

    def failure_rate_of(self, task: int) -> float:
        return _leaning_on(self.failure_rate, self._failures[task], self.runs_of[task])


def _leaning_on(wider_rate: float, failures: int, runs: int) -> float:
    return (failures + BORROWED_RUNS * wider_rate) / (runs + BORROWED_RUNS)


def _sustained(stints: Sequence[Stint]) -> int:
    """The most cores that were in use for more than a moment."""
    starts = ((stint.start, stint.cores) for stint in stints)
    ends = ((stint.end, -stint.cores) for stint in stints)
    seconds_at: dict[int, float] = {}
    in_use = 0
    for (moment, change), (next_moment, _) in itertools.pairwise(sorted([*starts, *ends])):
        in_use += change
        if in_use > 0:
            seconds_at[in_use] = seconds_at.get(in_use, 0) + next_moment - moment
    needed = SUSTAINED_SHARE * sum(seconds_at.values())
    for cores in sorted(seconds_at, reverse=True):
        needed -= seconds_at[cores]
        if needed <= 0:
            return cores
    # A run may take less than the second by which a scheduler counts.
    return max((stint.cores for stint in stints), default=0)


def _mean_gap(starts: Sequence[float], ends: Sequence[float], longest: float) -> float:
    """The seconds from a job's end to the start of the next in its slot. After `longest`, no job was waiting."""
    free_since: list[float] = []
    gaps = []
    for moment, is_start in sorted([*((end, False) for end in ends), *((start, True) for start in starts)]):
        if not is_start:
            free_since.append(moment)
        elif free_since:
            gaps.append(moment - free_since.pop())
    return statistics.fmean([gap for gap in gaps if gap <= longest] or [0])


def _failure_length(runs: Sequence[Run]) -> float:
    """How long a failed run takes, as a share of a good one."""
    failed = [run.seconds for run in runs if run.failed]
    good = [run.seconds for run in runs if not run.failed]
    if not (failed and any(good)):
        return 1
    return min(1, statistics.fmean(failed) / statistics.fmean(good))
