"""The jobs and sites of a forecast, reduced to what decides when each job runs."""

import math
from dataclasses import dataclass, field

import msgspec

from wmcore_lite.policy.controls import Downtime
from wmcore_lite.policy.dependencies import TaskName
from wmcore_lite.policy.profile import Task
from wmcore_lite.reports.forecast.records import SiteRecord

# The site of runs whose scheduler named none.
NAMELESS = ""


@dataclass(eq=False)
class Kind:
    """What many jobs share. `sites` are those that they may use and that are known to run jobs."""

    task: Task
    task_id: int
    task_name: TaskName
    workflow: str
    priority: int
    cores: int
    sites: frozenset[str]
    anywhere: bool
    max_retries: int
    listed_sites: int  # Of jobs with one priority, HTCondor starts those with the shortest list first.
    waits_in_agent: bool  # Slots or --max-active keep such jobs back. Any other is sent as soon as it is ready.


class Job(msgspec.Struct, gc=False):
    """An active job."""

    id: int
    place: int  # Among the active jobs, by id.
    kind: Kind
    seconds: float  # How long it is expected to run.
    wall_seconds: int  # The time that it asks for. It is 0 where no downtime could depend on that.
    retries_spent: int


@dataclass
class Capacity:
    """How much a site runs at once."""

    record: SiteRecord
    jobs: float = math.inf
    cores: float = math.inf
    jobs_of_type: dict[str, int] = field(default_factory=dict)
    downtimes: tuple[Downtime, ...] = ()

    def cores_taken_by(self, kind: Kind) -> int:
        """0 where only jobs are counted. A job that is larger than all that the site has run has it to itself."""
        return 0 if self.cores == math.inf else int(min(kind.cores, self.cores))


@dataclass
class Gate:
    """The jobs behind one list of parents."""

    unmet: int = 0
    jobs: list[Job] = field(default_factory=list)


@dataclass
class Work:
    """All active jobs, by what each waits for."""

    kinds: list[Kind] = field(default_factory=list)
    running: list[tuple[Job, str, int, float]] = field(default_factory=list)  # With site, cores and seconds to go.
    queued: list[Job] = field(default_factory=list)  # In a scheduler, and in the order in which they were sent.
    ready: list[Job] = field(default_factory=list)  # In the agent.
    cooling: list[tuple[Job, float]] = field(default_factory=list)  # With the moment at which it is ready.
    gates_after: dict[int | TaskName, list[Gate]] = field(default_factory=dict)  # By parent.
    jobs_of_task: dict[TaskName, int] = field(default_factory=dict)  # Of awaited tasks: how many have yet to succeed.
    jobs_of_workflow: dict[str, int] = field(default_factory=dict)
    stuck: dict[str, str] = field(default_factory=dict)  # By workflow, why one of its jobs cannot run.
    estimated_tasks: set[TaskName] = field(default_factory=set)  # Those with no measured run time.
