"""What a batch system must add to the shared plugin: building its commands, and reading its replies.

A method that gets no answer, or one that it cannot read, raises SchedulerError.
"""

import abc
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

import msgspec

from wmcore_lite.batches import runs
from wmcore_lite.parameters.resources import JudgedAt, Resources
from wmcore_lite.plugin import Limit, Status, Usage
from wmcore_lite_plugins.batch.commands import Commands
from wmcore_lite_plugins.batch.names import labelled, without_label
from wmcore_lite_plugins.batch.options import BatchOptions

UNSTARTED = (Status.PENDING, Status.HELD)


class JobVariables(msgspec.Struct, frozen=True):
    """Shell words that a running job expands. `task_id` is its batch id in an array, and `job_id` outside one."""

    job_id: str
    task_id: str
    index: str
    queue: str
    cores: str
    first_index: int = 0


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How the scheduler says that a job ended. `limit`, `cancelled` and `evicted` say that it stopped the job.

    `site_fault` is trouble with the node or the launch. It counts only if the payload did not end by itself.
    """

    exit_code: int | None = None
    signal: int | None = None
    limit: Limit | None = None
    cancelled: bool = False
    had_node: bool = False  # It was cancelled after it had been given one.
    evicted: bool = False
    site_fault: bool = False
    reason: str | None = None
    queue: str | None = None
    cores: int | None = None
    usage: Usage | None = None


class Entry(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """A job or an array task in the queue.

    `position` counts from 0 in its array. `queue` is where it runs, or waits if that is one queue. An ended job that
    is still listed has a `record`.
    """

    batch_id: str
    name: str
    status: Status
    position: int | None = None
    queue: str | None = None
    cores: int | None = None
    reason: str | None = None
    by_person: bool = False
    record: Record | None = None


class Records(NamedTuple):
    """The scheduler's records of jobs that it no longer lists, by batch id.

    `state` is JSON that comes back in the next call. `may_follow` says that a missing record may yet be written.
    `unproven` are jobs of which the scheduler said neither that they have ended nor that it does not know them.
    """

    found: dict[str, Record]
    state: Any = None
    may_follow: bool = False
    unproven: Collection[str] = ()


class ArrayRequest(msgspec.Struct, frozen=True, kw_only=True):
    """One job, or an array of `count`. `priority` is from 0, the highest, down to 1 - `priority_levels`."""

    name: str
    script: str
    count: int
    queues: Sequence[str]
    priority: int
    resources: Resources
    label: str = ""

    @property
    def full_name(self) -> str:
        return labelled(self.label, self.name)


class Change(msgspec.Struct, frozen=True, kw_only=True):
    """An edit of queued jobs. None leaves that part as it is."""

    queues: Sequence[str] | None = None
    priority: int | None = None
    resources: Resources | None = None


class Why(Enum):
    """Why a submit was rejected. Where queues differ, the first of these counts, as the most hopeful."""

    UNREACHED = auto()  # The scheduler is down.
    ARRAY_TOO_LARGE = auto()
    FULL = auto()  # The whole scheduler. Fewer jobs may fit.
    AT_LIMIT = auto()  # The queue, or the user there, has as many jobs as it may.
    UNKNOWN = auto()  # Any other refusal. The job is looked for before it is taken to be unsent.
    BAD_QUEUE = auto()  # That queue would not take even the smallest job now.
    BAD_JOB = auto()  # That queue could never take it.


class Rejection(NamedTuple):
    """A submit that the scheduler turned down."""

    why: Why
    message: str


class Dialect(abc.ABC):
    """One batch system's commands, as the shared plugin needs them."""

    variables: ClassVar[JobVariables]
    priority_levels: ClassVar[int]
    judged_at: ClassVar[JudgedAt] = JudgedAt.OWN_SIZE
    # False where an edit reaches a whole array, whose waiting tasks then get only a change that is for them all.
    edits_tasks: ClassVar[bool] = False
    # False where a job waits in one queue only.
    takes_several_queues: ClassVar[bool] = True
    # Whether a job with no site list gets every queue, or only the first.
    any_site_is_every_queue: ClassVar[bool] = False
    ignored_variables: ClassVar[tuple[str, ...]] = ()

    def __init__(self, commands: Commands, options: BatchOptions, prefix: str) -> None:
        """The names of this agent's jobs, and of no others, start with `prefix` after their label."""
        self.commands = commands
        self.options = options
        self.prefix = prefix
        self.sites_by_queue = {queue: site for site, queue in options.queues.items()}

    def site_of(self, queue: str) -> str:
        return self.sites_by_queue.get(queue, queue)

    @abc.abstractmethod
    def queues(self) -> list[str]:
        """Those that jobs can be sent to, the default one first."""

    def identity(self) -> str | None:
        """Which cluster the commands reach."""
        return None

    @abc.abstractmethod
    def submit(self, request: ArrayRequest) -> list[str] | Rejection:
        """A batch id for each position. It raises where the scheduler gave no answer."""

    def would_take(self, request: ArrayRequest) -> bool:
        """Whether a trial says that this submit would succeed. False where the scheduler has no such trial."""
        return False

    @abc.abstractmethod
    def listing(self) -> list[Entry]:
        """Every job and array task of this agent."""

    def named(self, full_name: str) -> list[Entry]:
        return [entry for entry in self.listing() if entry.name == without_label(full_name)]

    def renamed(self, batch_ids: Collection[str]) -> Collection[str]:
        """Those of these unlisted jobs that are still queued, under a name that is not ours."""
        return ()

    @abc.abstractmethod
    def records(self, batch_ids: Collection[str], state: Any) -> Records:
        """For jobs that are no longer listed."""

    def never_started(self, batch_id: str, known_ids: Collection[str]) -> Record | None:
        """What it means that a job has vanished, with no record, before it ran; None if that cannot be told."""
        return None

    @abc.abstractmethod
    def cancel(self, batch_ids: Sequence[str]) -> None:
        """Jobs that have gone are no error."""

    def hold(self, batch_ids: Sequence[str]) -> None:  # noqa: B027
        """Keep those that are pending from starting, if the scheduler can. Running jobs must go on."""

    def release(self, batch_ids: Sequence[str]) -> None:  # noqa: B027
        """Undo `hold`."""

    @abc.abstractmethod
    def edit(self, entries: Sequence[Entry], change: Change) -> Collection[str]:
        """Change pending and held jobs. Returns the batch ids for which the scheduler refused it."""

    def reasons(self, batch_ids: Sequence[str]) -> dict[str, tuple[str, bool]]:
        """Why pending jobs wait, and whether for good, where that costs more than the listing tells."""
        return {}

    def is_lasting(self, reason: str) -> bool:
        """Whether a listed reason means that a free slot will not help."""
        return False


def job_list(batch_ids: Iterable[str], separator: str, range_form: str) -> list[str]:
    """The ids with runs of array tasks as ranges, each of which costs the scheduler one request."""
    listed = []
    tasks = defaultdict(list)
    for batch_id in batch_ids:
        job, is_task, index = batch_id.partition(separator)
        if is_task:
            tasks[job].append(int(index))
        else:
            listed.append(job)
    for job, indices in tasks.items():
        for first, last in runs(indices):
            some = range_form.format(first, last) if first < last else first
            listed.append(f"{job}{separator}{some}")
    return listed
