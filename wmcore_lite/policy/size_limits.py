"""The largest job that a site takes."""

from typing import NamedTuple

from msgspec.structs import replace

from wmcore_lite.config.schema import HOUR
from wmcore_lite.parameters.resources import RESIZE_MARGIN_MINUTES, JudgedAt, Resources


class Excess(NamedTuple):
    """By what a job is too large."""

    kind: str
    needed: str
    allowed: str
    option: str  # It asks for no more than is allowed.


class SizeLimit(NamedTuple):
    """A site's limits on one job. Zero is no limit."""

    cores: int = 0
    memory_mb: int = 0
    wall_seconds: int = 0
    judged_at: JudgedAt = JudgedAt.ANY_SIZE

    def admits(self, resources: Resources) -> bool:
        """Whether some size of the job fits."""
        return self.excess(resources) is None

    def excess(self, resources: Resources) -> Excess | None:
        resources = self._as_requested(resources)
        fewest_cores = resources.min_cores if resources.resizable else resources.cores
        if self.cores and fewest_cores > self.cores:
            return Excess("cores", f"{fewest_cores} cores", str(self.cores), f"--cores {self.cores}")
        if self.memory_mb:
            memory = resources.memory_on(fewest_cores)
            if memory > self.memory_mb:
                return Excess("memory", f"{memory:,} MB", f"{self.memory_mb:,} MB", f"--memory {self.memory_mb}")
        if self.wall_seconds:
            # The largest size that fits is the quickest.
            cores = self._most_cores_that_fit(resources)
            seconds = resources.wall_minutes_on(cores) * 60
            if seconds > self.wall_seconds:
                option = f"--wall-time {self._longest_wall_time(resources, cores)}"
                return Excess("time", _hours(seconds), _hours(self.wall_seconds), option)
        return None

    def _as_requested(self, resources: Resources) -> Resources:
        if not resources.resizable or self.judged_at is JudgedAt.ANY_SIZE:
            return resources
        if self.judged_at is JudgedAt.OWN_SIZE:
            return replace(resources, resizable=False)
        return replace(resources, max_cores=resources.min_cores)

    def _longest_wall_time(self, resources: Resources, cores: int) -> int:
        """The most seconds that the job may state for its own size, if it is to fit on so many cores."""
        if not resources.resizable:
            return self.wall_seconds
        minutes = (self.wall_seconds // 60 - RESIZE_MARGIN_MINUTES) * cores // resources.cores
        return 60 * max(1, minutes)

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
