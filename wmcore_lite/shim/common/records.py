"""The records that the daemons pass to each other: clusters, jobs, matches, claims and outcomes."""

import dataclasses
import enum
from pathlib import Path
from typing import Any

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.ads import Attributes
from wmcore_lite.shim.common.hold_codes import HoldCode

JobId = tuple[int, int]

# What `Cluster.inherited` adds to a factory's cluster ad.
FACTORY_PROGRESS = ("jobmaterializenextprocid", "jobmaterializepaused")
# The values of JobFactoryPaused.
_FACTORY_RUNNING = 0
_FACTORY_HELD = 1
_FACTORY_REMOVED = 3


class Status(enum.IntEnum):
    """The values of JobStatus."""

    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    SUSPENDED = 7


class Universe(enum.IntEnum):
    """The values of JobUniverse that are simulated. Jobs of the last two run beside the schedd, with no match."""

    VANILLA = 5
    SCHEDULER = 7
    LOCAL = 12


_BESIDE_THE_SCHEDD = {f"JobUniverse = {universe.value}" for universe in (Universe.SCHEDULER, Universe.LOCAL)}


@dataclasses.dataclass(frozen=True, slots=True)
class Outcome:
    """How a run ended. With no exit code, signal or hold, it was stopped before its end.

    The names of its fields are stored, as the keys of a virtual run's plan and of a supervisor's result.
    """

    exit_code: int | None = None
    signal: int | None = None
    hold_reason: str | None = None
    hold_code: int = HoldCode.UNSPECIFIED
    hold_subcode: int = 0
    # What a real payload used.
    wall_seconds: float | None = None
    user_seconds: float | None = None
    system_seconds: float | None = None
    peak_memory_kb: int | None = None

    @property
    def exited(self) -> bool:
        return self.exit_code is not None or self.signal is not None


@dataclasses.dataclass(frozen=True, slots=True)
class DynamicSlot:
    """The part of a machine that one job occupies."""

    machine: str
    number: int
    cpus: int
    memory: int
    disk: int
    gpus: list[str]

    @property
    def name(self) -> str:
        return f"slot1_{self.number}@{self.machine}"


@dataclasses.dataclass(frozen=True, slots=True)
class Match:
    """The dynamic slot that the negotiator has found for a job, and that slot's ad."""

    slot: DynamicSlot
    machine_ad: Attributes


@dataclasses.dataclass(frozen=True, slots=True)
class Claim:
    """A job's use of a slot for one run. It outlasts the job's Running status until the payload is really gone."""

    slot: DynamicSlot
    # The starter's own notes on this run, as JSON values.
    plan: dict[str, Any]
    ends_at: float | None = None
    stopping: bool = False
    # While the job is suspended, the seconds that it has yet to run.
    remaining: float | None = None


@dataclasses.dataclass(slots=True)
class Factory:
    """The progress of a cluster whose jobs materialize late."""

    total: int
    max_jobs: int
    max_idle: int
    next_proc: int = 0
    # None until the factory is first paused.
    paused: bool | None = None
    removed: bool = False

    @property
    def exhausted(self) -> bool:
        return self.removed or self.next_proc >= self.total

    @property
    def pause_mode(self) -> int:
        if self.removed:
            return _FACTORY_REMOVED
        if self.paused:
            return _FACTORY_HELD
        return _FACTORY_RUNNING


@dataclasses.dataclass(slots=True, eq=False)
class Cluster:
    """The jobs of one submission, and their cluster ad."""

    id: int
    # The first job's attributes, which the others inherit. They never change.
    ad: Attributes
    factory: Factory | None = None
    jobs: dict[int, "Job"] = dataclasses.field(default_factory=dict)

    @property
    def finished(self) -> bool:
        return not self.jobs and (self.factory is None or self.factory.exhausted)

    def inherited(self) -> Attributes:
        """The cluster ad as its jobs see it."""
        if self.factory is None:
            return self.ad
        progress = {"JobMaterializeNextProcId": self.factory.next_proc}
        if self.factory.paused is not None:
            progress["JobMaterializePaused"] = int(self.factory.paused)
        return self.ad | ads.from_values(progress)

    def published(self) -> Attributes:
        """The cluster ad as a query shows it."""
        if self.factory is None:
            return self.ad
        return self.inherited() | ads.from_values(
            {"JobFactoryId": self.id, "JobFactoryPaused": self.factory.pause_mode}
        )


@dataclasses.dataclass(slots=True, eq=False)
class Job:
    """One job, whose ad is its proc ad laid over its cluster's."""

    cluster: Cluster
    proc: int
    proc_ad: Attributes
    claim: Claim | None = None
    # The log and the text of each event since the job was last saved.
    events: tuple[tuple[Path, str], ...] = ()
    id: JobId = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        self.id = self.cluster.id, self.proc

    @property
    def status(self) -> int:
        # Always "JobStatus = <digit>", and read too often to evaluate.
        return int(self.proc_ad["jobstatus"][-1])

    @property
    def needs_match(self) -> bool:
        return self.definition("jobuniverse") not in _BESIDE_THE_SCHEDD

    def attributes(self) -> Attributes:
        return self.cluster.inherited() | self.proc_ad

    def definition(self, key: str) -> str | None:
        return self.proc_ad.get(key) or self.cluster.ad.get(key)

    def defines_any(self, keys: tuple[str, ...]) -> bool:
        return not (self.proc_ad.keys().isdisjoint(keys) and self.cluster.ad.keys().isdisjoint(keys))

    def value(self, name: str, now: float = 0) -> Any:
        if not self.definition(name.lower()):
            return None
        return ads.value(self.attributes(), name, now)

    def set(self, **values: object) -> None:
        for name, value in values.items():
            key, definition = ads.define(name, value)
            self.proc_ad[key] = definition

    def increment(self, name: str, amount: float = 1) -> None:
        definition = self.definition(name.lower())
        before: float = 0
        if definition:
            before = ads.number(ads.evaluate(ads.text_of(definition), {}, 0))
        self.set(**{name: before + amount})

    def move_to_last(self, *names: str) -> None:
        """Rename each attribute X to LastX. One that the cluster defines cannot be deleted, only hidden."""
        for name in names:
            key = name.lower()
            definition = self.definition(key)
            if not definition or ads.text_of(definition) == "undefined":
                continue
            changes = {f"Last{name}": ads.text_of(definition)}
            if key in self.cluster.ad:
                changes[name] = "undefined"
            self.proc_ad.pop(key, None)
            self.proc_ad.update(ads.from_expressions(changes))


@dataclasses.dataclass(frozen=True)
class Reservation:
    """What the schedd tells a client that begins a submission."""

    cluster_id: int
    now: float
    # Whether the jobs' files are on this host.
    checks_files: bool


@dataclasses.dataclass(frozen=True)
class NewCluster:
    """A cluster that has yet to be queued, with the proc ads of all its jobs."""

    cluster: Cluster
    proc_ads: list[Attributes]
    # Whether their files will be sent to the schedd.
    spooled: bool = False


@dataclasses.dataclass(frozen=True)
class Call:
    """One call that a client made to the schedd."""

    name: str
    # By the names of the method's parameters.
    args: dict[str, Any]


def format_job_id(job_id: JobId) -> str:
    return f"{job_id[0]}.{job_id[1]}"


def spool_folder(pool_folder: Path, job_id: JobId) -> Path:
    """Where the schedd keeps a job's spooled files, and what it had written when it was evicted."""
    return pool_folder / "spool" / format_job_id(job_id)
