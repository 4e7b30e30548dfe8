"""The `local` and `sim` plugins: the HTCondor plugin over the built-in schedd."""

import functools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar

import msgspec

from wmcore_lite import containers
from wmcore_lite.clock import Clock
from wmcore_lite.plugin import (
    CONTAINERS,
    Attempt,
    Observation,
    Obstacle,
    Purged,
    Receipt,
    Status,
    Submission,
    TrackRequest,
    TrackResult,
)
from wmcore_lite.shim import Pool
from wmcore_lite.shim.clock import PoolClock
from wmcore_lite.shim.common.records import Job
from wmcore_lite.submit_language.keywords import NOT_SIMULATED
from wmcore_lite_plugins.condor import ads
from wmcore_lite_plugins.condor.base import CondorPlugin, ScheddLimits
from wmcore_lite_plugins.condor.matching import BUSY
from wmcore_lite_plugins.condor.schedd import translated

Positive = Annotated[int, msgspec.Meta(ge=1, le=10**12)]

_ESTIMATED_SECONDS = "60 * ifThenElse(WMCore_ResizeJob, EstimatedSingleCoreMins / RequestCpus, MaxWallTimeMins)"


class Gpu(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One GPU of a pretend machine, in the config."""

    capability: float = 8.0
    memory: Positive = 16_000
    name: str = "GPU"
    runtime: Positive = 12_040


class Machines(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A group of like pretend machines, in the config."""

    site: str
    cores: Positive = 8
    memory: Positive | None = None
    disk: Positive | None = None
    count: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 1
    arch: str = "X86_64"
    gpus: tuple[Gpu, ...] = ()
    attributes: dict[str, str | int | float | bool] = {}


class BuiltinOptions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The config keys of a `local` backend."""

    machines: tuple[Machines, ...] = ()
    max_jobs: Positive = 100_000


class Rates(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How often jobs fail, or are evicted, at a simulated site."""

    failure: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0
    eviction: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0


class SimOptions(BuiltinOptions, frozen=True):
    """The config keys of a `sim` backend."""

    seed: int = 0
    rates: dict[str, Rates] = msgspec.field(default_factory=dict)


class BuiltinPlugin(CondorPlugin):
    """A plugin for the built-in schedd, whose queue is in the plugin's own folder."""

    options_type: ClassVar[type[msgspec.Struct]] = BuiltinOptions
    executes: ClassVar[bool]
    release_command = None

    @functools.cached_property
    def pool(self) -> Pool:
        options: BuiltinOptions = self.context.options
        simulation = options if isinstance(options, SimOptions) else SimOptions()
        with translated("opening the built-in schedd"):
            # Its queue holds the jobs' environments.
            self.context.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            pool = Pool(
                self.context.folder,
                execute=self.executes,
                auto_machines=not options.machines,
                runtime=_ESTIMATED_SECONDS,
                seed=simulation.seed,
            )
        for site, rates in simulation.rates.items():
            pool.set_rates(site, failure=rates.failure, eviction=rates.eviction)
        pool.max_jobs = options.max_jobs
        for group in options.machines:
            pool.add_site(
                group.site,
                group.cores,
                memory=group.memory,
                disk=group.disk,
                machines=group.count,
                arch=group.arch,
                gpus=[_gpu_properties(gpu) for gpu in group.gpus],
                attributes=group.attributes,
            )
        return pool

    @property
    def runs_payloads(self) -> bool:
        return self.executes

    def supports(self, feature: str) -> bool:
        if feature == CONTAINERS and self.executes:
            return containers.find_engine() is not None
        return feature not in NOT_SIMULATED

    def connect(self) -> Any:
        return self.pool.schedd()

    def limits(self) -> ScheddLimits:
        return ScheddLimits(jobs=self.pool.max_jobs, factories=False, unrotated_records=None)

    def _let_jobs_move(self) -> None:
        """The built-in schedd has no daemon, so its jobs start and leave only when it is told to look."""
        with translated("running the built-in schedd"):
            self.pool.advance(0)

    def submit(self, submissions: Sequence[Submission]) -> Iterable[Receipt]:
        yield from super().submit(submissions)
        self._let_jobs_move()

    def track(self, request: TrackRequest) -> TrackResult:
        self._let_jobs_move()
        return super().track(request)

    def find(self, attempts: Sequence[Attempt]) -> Iterable[Observation]:
        """A restored backup may ask for an attempt whose record has been trimmed since, and must not send it again."""
        observations = list(super().find(attempts))
        with translated("reading the history"):
            trimmed_before = self.pool.trimmed_before()
        too_old = {each.token for each in attempts if each.batch_id is None and each.created_at < trimmed_before}
        for seen in observations:
            if seen.status is Status.ABSENT and seen.token in too_old:
                yield Observation(token=seen.token, status=Status.UNKNOWN)
            else:
                yield seen

    def trim(self, purged: Purged, confirmed_before: float) -> None:
        if not self.context.folder.exists():
            return
        with translated("trimming the built-in schedd"):
            self.pool.trim_history(functools.partial(_of_purged_jobs, purged), confirmed_before)

    def explain(self, attempts: Sequence[Attempt]) -> Mapping[str, Obstacle]:
        """Machines that are made to a job's measure have no ads, so the pool says which jobs to look into."""
        unmatched = self.pool.unmatched()
        busy = {attempt.token: BUSY for attempt in attempts if attempt.batch_id not in unmatched}
        others = [attempt for attempt in attempts if attempt.token not in busy]
        if not others:
            return busy
        return busy | dict(super().explain(others))

    def collector(self) -> Any:
        return self.pool.collector()

    def close(self) -> None:
        if "pool" in vars(self):
            self.pool.close()


def _of_purged_jobs(purged: Purged, records: Sequence[Job]) -> list[Job]:
    by_token = {record.value(ads.TOKEN): record for record in records}
    by_token.pop(None, None)
    job_ids = {token: record.value("WMAgent_JobID") for token, record in by_token.items()}
    if not job_ids:
        return []
    return [by_token[token] for token in purged(job_ids)]


def _gpu_properties(gpu: Gpu) -> dict[str, Any]:
    return {
        "Capability": gpu.capability,
        "GlobalMemoryMb": gpu.memory,
        "DeviceName": gpu.name,
        "MaxSupportedVersion": gpu.runtime,
    }


class LocalPlugin(BuiltinPlugin):
    """The built-in schedd, running payloads on this machine."""

    executes = True


class SimPlugin(BuiltinPlugin):
    """The built-in schedd on a virtual clock; nothing is executed."""

    options_type = SimOptions
    executes = False

    @property
    def clock(self) -> Clock:
        return _SimClock(lambda: self.pool, self.context.folder)

    @property
    def works_in_child_process(self) -> bool:
        return False


class _SimClock(PoolClock):
    """The clock of `sim`. No test moves it, so each cycle does."""

    def __init__(self, pool: Callable[[], Pool], folder: Path) -> None:
        super().__init__(pool)
        self._folder = folder

    def now(self) -> float:
        # Until there is a pool it reads as a new one would, so that a report or a dry run makes none.
        if not self._folder.exists():
            return float(int(time.time()))
        return super().now()

    def uptime(self) -> None:
        return None

    def upkeep_time(self) -> float:
        """Virtual hours pass between two cycles, which would otherwise each compare every job."""
        return time.time()

    def start_cycle(self, poll_interval: float) -> None:
        self.advance(at_least=poll_interval, at_most=poll_interval)
