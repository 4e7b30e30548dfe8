"""Cores, memory, wall time and disk."""

import msgspec

from wmcore_lite.jobs.job import Job
from wmcore_lite.parameters.platform import gpu_count

DEFAULT_MEMORY_MB = 1000
DEFAULT_WALL_MINUTES = 720
CMS_DISK_KB_PER_CORE = 20_000_000
RESIZE_MARGIN_MINUTES = 15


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
        share = -(-self.memory_mb * cores // self.cores)
        return max(by_slope, share) if cores < self.cores else by_slope

    def wall_minutes_on(self, cores: int) -> int:
        return self.single_core_minutes // cores + RESIZE_MARGIN_MINUTES if self.resizable else self.wall_minutes

    def changed(
        self, *, cores: int | None = None, memory_mb: int | None = None, wall_minutes: int | None = None
    ) -> "Resources":
        cores, minutes = cores or self.cores, wall_minutes or self.wall_minutes
        bounds = (self.min_cores, self.max_cores) if self.resizable or cores == self.cores else (cores // 2 or 1, cores)
        return msgspec.structs.replace(
            self,
            cores=cores,
            min_cores=min(bounds[0], cores),
            max_cores=max(bounds[1], cores),
            memory_mb=memory_mb or self.memory_mb,
            wall_minutes=minutes,
            single_core_minutes=minutes * cores,
        )


def resources_of(job: Job, extra_memory_mb: int) -> Resources:
    minutes = DEFAULT_WALL_MINUTES if job.seconds is None else max(1, job.seconds // 60)
    return Resources(
        cores=job.cores,
        min_cores=job.min_cores or max(1, job.cores // 2),
        max_cores=max(job.max_cores or 0, job.cores),
        resizable=job.resizable,
        memory_mb=job.memory_mb or DEFAULT_MEMORY_MB,
        extra_memory_mb=extra_memory_mb if job.extra_memory_mb is None else job.extra_memory_mb,
        wall_minutes=minutes,
        single_core_minutes=minutes * job.cores,
        gpus=gpu_count(job),
    )


def disk_kb(job: Job) -> int | None:
    """None leaves it to the scheduler: few machines outside CMS have WMAgent's default."""
    return job.disk_kb or (CMS_DISK_KB_PER_CORE * job.cores if job.scram_archs else None)


def _clamped(cores: str) -> str:
    return f"min({{max({{{cores}, MinCores}}), MaxCores}})"


# The methods of Resources again, as expressions, so that editing one attribute resizes a queued job.
_UNMATCHED_CORES = (
    "ifThenElse((JobStatus =?= 2 || JobStatus =?= 6 || JobStatus =?= 7) && MATCH_EXP_JOB_GLIDEIN_Cpus =!= undefined, "
    f"{_clamped('int(MATCH_EXP_JOB_GLIDEIN_Cpus)')}, OriginalCpus)"
)
_MEMORY_BY_SLOPE = "OriginalMemory + ExtraMemory * (RequestCpus - OriginalCpus)"
_MEMORY_SHARE = "(OriginalMemory * RequestCpus + OriginalCpus - 1) / OriginalCpus"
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
    "rank": "ifThenElse(isUndefined(TARGET.Cpus), 0, ifThenElse(TARGET.Cpus > MaxCores, -TARGET.Cpus, TARGET.Cpus))",
    "My.JOB_GLIDEIN_Cpus": '"$$(Cpus:0)"',
}
