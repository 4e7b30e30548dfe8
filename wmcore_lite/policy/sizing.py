"""From a job's own estimates to what it asks a scheduler for."""

import functools
import hashlib

import msgspec

from wmcore_lite.parameters.resources import Estimates, Resources, Shape
from wmcore_lite.parameters.rounding import round_up_memory, round_up_minutes
from wmcore_lite.policy.estimates import EstimateRange
from wmcore_lite.policy.rules import Overrides, ResourceRules
from wmcore_lite.policy.size_limits import SizeLimit


class Sizing(msgspec.Struct, frozen=True, cache_hash=True):
    """All but its estimates that decides a job's resources, and the size limits that its sites have.

    Larger estimates never give smaller resources, and so never fit where smaller ones do not.
    """

    shape: Shape
    rules: ResourceRules | None
    edit: Overrides | None
    least: Estimates  # What the job was found to need.
    round_up: float
    limits: tuple[SizeLimit, ...]

    def resources(self, estimates: Estimates) -> Resources:
        """What the job asks for."""
        return self.needs(self.rounded(estimates))

    def needs(self, estimates: Estimates) -> Resources:
        """The same without rounding. It is what must fit at a site."""
        resources = self.shape.sized(estimates)
        if self.rules:
            resources = self.rules.applied_to(resources)
        if self.edit:
            resources = self.edit.applied_to(resources)
        if self.least.memory_mb > resources.memory_mb:
            resources = resources.changed(memory_mb=self.least.memory_mb)
        if self.least.wall_minutes > resources.wall_minutes:
            resources = resources.changed(wall_minutes=self.least.wall_minutes)
        return resources

    def rounded(self, estimates: Estimates) -> Estimates:
        """The estimates rounded up, but only as far as the job still fits wherever it did."""
        if not self.round_up:
            return estimates
        memory = round_up_memory(estimates.memory_mb, self.round_up)
        minutes = round_up_minutes(estimates.wall_minutes, self.round_up)
        return EstimateRange(estimates, Estimates(memory, minutes)).last_alike(self.exceeded)

    def exceeded(self, estimates: Estimates) -> tuple[SizeLimit, ...]:
        """The limits that the job is too large for. Estimates bear on where it may run only through these."""
        if not self.limits:
            return ()
        needs = self.needs(estimates)
        return tuple(limit for limit in self.limits if not limit.admits(needs))

    def split(self, estimates: EstimateRange) -> list[EstimateRange]:
        """The range, in parts whose jobs all fit at the same sites."""
        if not self.limits:
            return [estimates]
        return list(estimates.split(self.exceeded))

    def digest(self) -> int:
        """A number that changes whenever some estimates may give other resources. It is never 0."""
        return _digest(self)


@functools.lru_cache(maxsize=4096)
def _digest(sizing: Sizing) -> int:
    if not sizing.round_up:
        sizing = msgspec.structs.replace(sizing, limits=())
    hashed = hashlib.blake2b(msgspec.json.encode(sizing), digest_size=7)
    return 1 + int.from_bytes(hashed.digest())
