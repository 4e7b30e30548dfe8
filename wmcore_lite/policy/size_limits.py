"""The largest job that a site takes."""

from typing import NamedTuple

from wmcore_lite.config.schema import HOUR
from wmcore_lite.parameters.resources import Resources


class Excess(NamedTuple):
    """By what a job is too large."""

    needed: str
    allowed: str
    option: str  # It asks for no more than is allowed.


class SizeLimit(NamedTuple):
    """A site's limits on one job. Zero is no limit."""

    cores: int = 0
    memory_mb: int = 0
    wall_seconds: int = 0

    def admits(self, resources: Resources) -> bool:
        """Whether some size of the job fits."""
        return self.excess(resources) is None

    def excess(self, resources: Resources) -> Excess | None:
        fewest_cores = resources.min_cores if resources.resizable else resources.cores
        if self.cores and fewest_cores > self.cores:
            return Excess(f"{fewest_cores} cores", str(self.cores), f"--cores {self.cores}")
        if self.memory_mb:
            memory = resources.memory_on(fewest_cores)
            if memory > self.memory_mb:
                return Excess(f"{memory:,} MB", f"{self.memory_mb:,} MB", f"--memory {self.memory_mb}")
        if self.wall_seconds:
            # The largest size that fits is the quickest.
            seconds = resources.wall_minutes_on(self._most_cores_that_fit(resources)) * 60
            if seconds > self.wall_seconds:
                return Excess(_hours(seconds), _hours(self.wall_seconds), f"--wall-time {self.wall_seconds}")
        return None

    def _most_cores_that_fit(self, resources: Resources) -> int:
        """The job's smallest size must fit."""
        if not resources.resizable:
            return resources.cores
        cores = min(resources.max_cores, self.cores or resources.max_cores)
        while self.memory_mb and resources.memory_on(cores) > self.memory_mb:
            cores -= 1
        return cores


def _hours(seconds: int) -> str:
    return f"{seconds / HOUR:.4g} h"
