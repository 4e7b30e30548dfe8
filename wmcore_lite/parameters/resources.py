"""Cores, memory, wall time and disk."""

from enum import StrEnum
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from wmcore_lite.jobs.job import Job
from wmcore_lite.parameters.platform import gpu_count
from wmcore_lite.parameters.rounding import round_up_disk

DEFAULT_MEMORY_MB = 1000
DEFAULT_WALL_MINUTES = 720
CMS_DISK_KB_PER_CORE = 20_000_000
RESIZE_MARGIN_MINUTES = 15
# More than any number of cores can make up for.
OWN_SITE_RANK = 100_000


class JudgedAt(StrEnum):
    """The size of a resizable job that must fit a site's limits. It follows from how the backend asks for one."""

    ANY_SIZE = "any"
    OWN_SIZE = "own"  # The backend does not resize.
    FEWEST_CORES = "fewest"  # It asks for a range of cores, and for the time that the fewest need.


class Resources(msgspec.Struct, frozen=True):
    """What a job asks for at its original size, and how far it may be resized."""

    cores: int
    min_cores: int
    max_cores: int
    resizable: bool
    memory_mb: int
    extra_memory_mb: int
    wall_minutes: int
    single_core_minutes: int
    gpus: int = 0

    def memory_on(self, cores: int) -> int:
        by_slope = self.memory_mb + self.extra_memory_mb * (cores - self.cores)
        if cores >= self.cores:
            return by_slope
        share = divide_rounding_up(self.memory_mb * cores, self.cores)
        return max(by_slope, share)

    def wall_minutes_on(self, cores: int) -> int:
        if not self.resizable:
            return self.wall_minutes
        return self.single_core_minutes // cores + RESIZE_MARGIN_MINUTES

    def changed(
        self, *, cores: int | None = None, memory_mb: int | None = None, wall_minutes: int | None = None
    ) -> "Resources":
        new = self
        if cores and cores != self.cores:
            new = new._with_cores(cores)
        if wall_minutes:
            new = replace(new, wall_minutes=wall_minutes, single_core_minutes=wall_minutes * new.cores)
        if memory_mb:
            new = replace(new, memory_mb=memory_mb)
        return new

    def _with_cores(self, cores: int) -> "Resources":
        """The wall time stays."""
        least, most = _range_of_cores(self, cores)
        single_core_minutes = self.wall_minutes * cores
        return replace(self, cores=cores, min_cores=least, max_cores=most, single_core_minutes=single_core_minutes)


def _range_of_cores(job: "Resources | Shape", cores: int) -> tuple[int, int]:
    """The fewest and most cores of a job that is given so many. A resizable job keeps its range, widened if need be."""
    if job.resizable:
        return min(job.min_cores, cores) or 1, max(job.max_cores, cores)
    return cores // 2 or 1, cores


def divide_rounding_up(amount: int, divisor: int) -> int:
    return -(-amount // divisor)


class Estimates(NamedTuple):
    """A job's own memory and time. Unlike its shape, they may differ for every job of a task."""

    memory_mb: int
    wall_minutes: int


class Shape(msgspec.Struct, frozen=True, gc=False):
    """A job's cores and GPUs, and how it may be resized: its resources without its estimates."""

    cores: int
    min_cores: int
    max_cores: int
    resizable: bool
    extra_memory_mb: int
    gpus: int = 0

    def with_cores(self, cores: int) -> "Shape":
        if cores == self.cores:
            return self
        least, most = _range_of_cores(self, cores)
        return replace(self, cores=cores, min_cores=least, max_cores=most)

    def sized(self, estimates: Estimates) -> Resources:
        return Resources(
            cores=self.cores,
            min_cores=self.min_cores,
            max_cores=self.max_cores,
            resizable=self.resizable,
            memory_mb=estimates.memory_mb,
            extra_memory_mb=self.extra_memory_mb,
            wall_minutes=estimates.wall_minutes,
            single_core_minutes=estimates.wall_minutes * self.cores,
            gpus=self.gpus,
        )


def estimates_of(job: Job) -> Estimates:
    minutes = DEFAULT_WALL_MINUTES
    if job.seconds is not None:
        minutes = job.seconds // 60 or 1
    return Estimates(job.memory_mb or DEFAULT_MEMORY_MB, minutes)


def shape_of(job: Job, extra_memory_mb: int) -> Shape:
    if job.extra_memory_mb is not None:
        extra_memory_mb = job.extra_memory_mb
    return Shape(
        cores=job.cores,
        min_cores=job.min_cores or job.cores // 2 or 1,
        max_cores=max(job.max_cores or 0, job.cores),
        resizable=job.resizable,
        extra_memory_mb=extra_memory_mb,
        gpus=gpu_count(job),
    )


def disk_kb(job: Job, round_up: float) -> int | None:
    """None leaves it to the scheduler: few machines outside CMS have WMAgent's default."""
    if job.disk_kb:
        return round_up_disk(job.disk_kb, round_up)
    if job.scram_archs:
        return CMS_DISK_KB_PER_CORE * job.cores
    return None


def _clamped(cores: str) -> str:
    return f"min({{max({{{cores}, MinCores}}), MaxCores}})"


# The methods of Resources again, as expressions, so that editing one attribute resizes a queued job.
_UNMATCHED_CORES = (
    "ifThenElse((JobStatus =?= 2 || JobStatus =?= 6 || JobStatus =?= 7) && MATCH_EXP_JOB_GLIDEIN_Cpus =!= undefined, "
    f"{_clamped('int(MATCH_EXP_JOB_GLIDEIN_Cpus)')}, OriginalCpus)"
)
_MEMORY_BY_SLOPE = "OriginalMemory + ExtraMemory * (RequestCpus - OriginalCpus)"
_MEMORY_SHARE = "(OriginalMemory * RequestCpus + OriginalCpus - 1) / OriginalCpus"
_AT_OWN_SITE = 'WMLite_PrefersOwnSites && stringListMember(TARGET.GLIDEIN_CMSSite ?: "", ExtDESIRED_Sites)'
RESIZING = {
    "request_cpus": (
        "ifThenElse(WMCore_ResizeJob, "
        f"ifThenElse(isUndefined(TARGET.Cpus), {_UNMATCHED_CORES}, {_clamped('TARGET.Cpus')}), OriginalCpus)"
    ),
    "request_memory": (
        f"ifThenElse(RequestCpus < OriginalCpus, max({{{_MEMORY_BY_SLOPE}, {_MEMORY_SHARE}}}), {_MEMORY_BY_SLOPE})"
    ),
    "My.MaxWallTimeMins": (
        "ifThenElse(WMCore_ResizeJob, "
        f"EstimatedSingleCoreMins / RequestCpus + {RESIZE_MARGIN_MINUTES}, OriginalMaxWallTimeMins)"
    ),
    "rank": (
        "ifThenElse(isUndefined(TARGET.Cpus), 0, ifThenElse(TARGET.Cpus > MaxCores, -TARGET.Cpus, TARGET.Cpus))"
        f" + ifThenElse({_AT_OWN_SITE}, {OWN_SITE_RANK}, 0)"
    ),
    "My.JOB_GLIDEIN_Cpus": '"$$(Cpus:0)"',
}
