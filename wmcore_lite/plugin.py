"""The contract between the core and a scheduler."""

import abc
from collections.abc import Callable, Collection, Iterable, Mapping, MutableMapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from wmcore_lite.clock import Clock
from wmcore_lite.jobs.job import Job
from wmcore_lite.parameters.options import SubmitOptions
from wmcore_lite.parameters.payload import Payload
from wmcore_lite.parameters.resources import JudgedAt
from wmcore_lite.parameters.settings import NO_ASPECT, Aspect, Settings

# What a job may need of a plugin. See `Plugin.supports`.
CONTAINERS = "container_image"
OUTPUT_PATTERNS = "pattern in output_files"
ATTRIBUTES = "attributes"


class Status(StrEnum):
    """Where an attempt stands in its scheduler. Only EXITED and REMOVED are final."""

    PENDING = "pending"
    RUNNING = "running"
    HELD = "held"
    SUSPENDED = "suspended"
    LEAVING = "leaving"  # Being removed, and perhaps still running.
    UNKNOWN = "unknown"
    ABSENT = "absent"  # Both the queue and the records answered, and neither has it.
    EXITED = "exited"
    REMOVED = "removed"


class Limit(StrEnum):
    """A resource limit for which a scheduler holds or stops a job."""

    MEMORY = "memory"
    WALL_TIME = "wall_time"


class Attempt(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """One try at a job, as last confirmed. `batch_id` is None until the scheduler is known to have it."""

    token: str
    job_id: int
    created_at: float
    batch_id: str | None = None
    status: Status = Status.UNKNOWN


class Submission(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """One attempt to send to the scheduler.

    `settings` outranks what `job` says of sites, priority and resources. Those of one `group` are steered alike,
    except that with `submit.round_up` a later change of that, or of a site's size limit, can set them apart.
    """

    token: str
    group: int
    job: Job
    settings: Settings
    payload: Payload


class Accepted(msgspec.Struct, frozen=True, gc=False):
    """The receipt for a job that the scheduler has queued."""

    token: str
    batch_id: str


class Refused(msgspec.Struct, frozen=True, gc=False):
    """The receipt for a job that was surely not submitted, through a fault of its own."""

    token: str
    reason: str


class Deferred(msgspec.Struct, frozen=True, gc=False):
    """The receipt for a job that was surely not submitted, when no other would be: the scheduler is full, say."""

    token: str
    reason: str


class Declined(msgspec.Struct, frozen=True, gc=False):
    """The receipt for a job that was surely not submitted, though others may be.

    The job waits, and is offered again in later cycles. `full` says that the cause is a limit on the number of jobs,
    which passes by itself.
    """

    token: str
    reason: str
    full: bool = False


Receipt = Accepted | Refused | Deferred | Declined


class Removed(msgspec.Struct, frozen=True):
    """The tokens of jobs that the scheduler says it has just removed for us. They need no other record."""

    tokens: Sequence[str]


class Usage(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What an attempt has used. None is unknown."""

    wall_seconds: float | None = None
    cpu_seconds: float | None = None
    peak_memory_mb: int | None = None
    evicted_seconds: float = 0  # The part of the wall time that was lost in runs which the scheduler started again.


class Observation(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """What the scheduler says of one attempt.

    A held job has an exit code or a signal only if its payload has ended and a release would not help.
    """

    token: str
    status: Status
    batch_id: str | None = None
    job_id: int | None = None
    since: float | None = None  # When the status began.
    site: str | None = None
    cores: int | None = None
    exit_code: int | None = None
    signal: int | None = None
    reason: str | None = None
    by_person: bool = False  # A person held or removed it.
    by_agent: bool | None = None  # The removal was this plugin's own. None: it cannot tell.
    evicted: bool = False  # It was removed through no fault of its own.
    site_fault: bool = False  # A hold or an ending that the job could not help, such as a full disk.
    lacks_output: bool = False
    limit: Limit | None = None  # The limit for which it is held or was stopped.
    lasting: bool = False  # A hold that would come again, until a person mends its cause.
    usage: Usage | None = None  # Of one that has ended.


class LiveAttempts(Collection[Attempt]):
    """A backend's attempts that have not ended.

    They are counted at once, but read from the store only if they are iterated.
    """

    @abc.abstractmethod
    def among(self, tokens: Iterable[str]) -> set[str]:
        """Those of the tokens that are theirs."""

    def with_batch_ids(self, batch_ids: Collection[str]) -> Sequence[Attempt]:
        return [attempt for attempt in self if attempt.batch_id in batch_ids]

    def of_jobs(self, job_ids: Collection[int]) -> Sequence[Attempt]:
        return [attempt for attempt in self if attempt.job_id in job_ids]


class TrackRequest(msgspec.Struct, frozen=True, kw_only=True):
    """The core's question to `Plugin.track`: what has become of these attempts?

    `full` asks to trust no short cut, and to tell of every batch job that has one of this store's tokens.
    """

    attempts: LiveAttempts
    cursor: str | None = None
    full: bool = True


class TrackResult(msgspec.Struct, frozen=True):
    """The answer of `Plugin.track`.

    An attempt with no observation stays as it was. `cursor` is stored with the observations, and comes back in the
    next request. `problem` says why the answer is partial.
    """

    observations: Sequence[Observation]
    cursor: str | None = None
    problem: str | None = None


class Edit(msgspec.Struct, frozen=True, kw_only=True):
    """A change to queued attempts, which are to get these `aspects` of `settings`.

    `before` is what they have, if that is certain.
    """

    attempts: Sequence[Attempt]
    settings: Settings
    aspects: Aspect
    before: Settings | None = None


class Unedited(msgspec.Struct, frozen=True, gc=False):
    """An attempt that an edit missed.

    The core offers the edit again. With `resubmit`, it withdraws the job if pending, and sends it anew. `refusal`
    tells the operator why the scheduler will not take the edit.
    """

    token: str
    resubmit: bool = False
    refusal: str | None = None


class Obstacle(msgspec.Struct, frozen=True):
    """Why a pending attempt does not start. `lasting` means that waiting for a free slot will not help.

    `option` is what to give `wmlite edit` to lift it, such as "--memory 8000".
    """

    reason: str
    lasting: bool = False
    option: str | None = None


# It is given job ids by token, and returns those of the tokens whose jobs have been purged.
Purged = Callable[[Mapping[str, int]], Collection[str]]


class NoOptions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The options of a plugin that has no config keys."""


class PluginContext(msgspec.Struct, frozen=True, kw_only=True):
    """What the core gives a plugin: its options, the agent's names, and places to keep things.

    Every token starts with `store_id`.

    Both folders are the plugin's own, and do not exist until it makes them. Worker nodes can reach `shared_folder`.
    Neither is in a backup, so what the plugin needs after a restore belongs in `notes`.
    """

    backend: str
    options: Any
    agent_name: str
    store_id: str
    folder: Path
    shared_folder: Path
    submit: SubmitOptions
    notes: MutableMapping[str, str] = {}


class Plugin(abc.ABC):
    """The interface to one scheduler.

    A method that gets no answer raises SchedulerError, and the core calls it again in a later cycle.
    """

    options_type: ClassVar[type[msgspec.Struct]] = NoOptions
    # What it can change in a job that is pending, and in one that has started.
    # For any other change, a pending job is withdrawn and sent again.
    edits: ClassVar[Aspect] = NO_ASPECT
    edits_started: ClassVar[Aspect] = NO_ASPECT
    # For a scheduler with few priorities: it is then given 0 for the highest, down to 1 - priority_levels.
    priority_levels: ClassVar[int | None] = None
    # The size at which a resizable job must fit the limits of its sites.
    judged_at: ClassVar[JudgedAt] = JudgedAt.ANY_SIZE
    # The seconds that a job must run for its memory and CPU time to be measured surely.
    measures_after_seconds: ClassVar[int] = 0
    # Whether accounting groups and transforms mean anything to it.
    uses_classads: ClassVar[bool] = False
    # With a batch id after it, what a person types to release a held job.
    release_command: ClassVar[str | None] = None
    # The most that one call of `submit` is given.
    batch_size: ClassVar[int] = 2000
    # For calls that keep the interpreter's lock, or can crash it. The poller then watches them from outside.
    needs_own_process: ClassVar[bool] = False
    # Under WMAgent: whether `track` also tells of the batch jobs that WMAgent's own plugin has sent.
    adopts: ClassVar[bool] = False

    def __init__(self, context: PluginContext) -> None:
        """Must not need the scheduler to be up."""
        self.context = context

    @property
    def clock(self) -> Clock:
        return Clock()

    @property
    def runs_payloads(self) -> bool:
        """False for a simulation, whose jobs need no files."""
        return True

    @property
    def works_in_child_process(self) -> bool:
        """False if its scheduler, or its clock, exists only in this process."""
        return True

    @abc.abstractmethod
    def submit(self, submissions: Sequence[Submission]) -> Iterable[Receipt]:
        """Send each at most once, with its token. One that gets no receipt is looked up with `find`."""

    @abc.abstractmethod
    def find(self, attempts: Sequence[Attempt]) -> Iterable[Observation]:
        """Look up by token. ABSENT lets the core submit again, so it must be certain.

        UNKNOWN with no batch id says that the records no longer reach back that far. With no answer, it is asked again.
        """

    @abc.abstractmethod
    def track(self, request: TrackRequest) -> TrackResult:
        """Observe at least every attempt that has changed."""

    @abc.abstractmethod
    def kill(self, attempts: Sequence[Attempt]) -> Removed | None:
        """Ask for removal. The core repeats this until `track` shows that they have gone."""

    def withdraw(self, attempts: Sequence[Attempt]) -> Removed | None:
        """Remove only those that are still pending. This default can hit one that has started since `track`."""
        return self.kill(attempts)

    def force_out(self, attempts: Sequence[Attempt]) -> None:  # noqa: B027
        """Take out of the queue jobs that were removed long ago, and are still LEAVING."""

    def supports(self, feature: str) -> bool:
        """Whether it honours that: CONTAINERS, OUTPUT_PATTERNS, ATTRIBUTES, or a submit command by its name.

        A job that needs any other is refused before it reaches `submit`.
        """
        return False

    def finish_tracking(self) -> None:  # noqa: B027
        """Called once the observations of `track` are stored, for what must not happen before."""

    def identity(self) -> str | None:
        """Which scheduler it reaches, where that depends on the environment. Absence from another proves nothing."""
        return None

    def updateSiteInformation(self, edits: Sequence[Edit]) -> Iterable[Unedited]:
        """Change the sites, and tell of those that it could not."""
        return self.updateJobInformation(edits)

    def updateJobInformation(self, edits: Sequence[Edit]) -> Iterable[Unedited]:
        """The same for priority and resources."""
        unedited: list[Unedited] = []
        for edit in edits:
            unedited += [Unedited(attempt.token, resubmit=True) for attempt in edit.attempts]
        return unedited

    def sites(self) -> Collection[str] | None:
        """Those that it has; None if it takes any name."""
        return None

    def default_sites(self) -> Sequence[str] | None:
        """A job with no site list gets the first of these that is open to it. With None it may start at any."""
        return None

    def differing(self, expected: Sequence[Edit]) -> Iterable[str]:
        """For `wmlite check`: the tokens whose batch jobs do not have these settings, if it can tell."""
        return ()

    def capacity(self, active: int) -> int | None:
        """How many more jobs it can take, beside this agent's `active` ones there; None for no limit."""
        return None

    def explain(self, attempts: Sequence[Attempt]) -> Mapping[str, Obstacle]:
        """By token, for those pending attempts whose obstacle can be found."""
        return {}

    def finish_submitting(self) -> None:  # noqa: B027
        """Called after a turn's last `submit`, for what would slow each batch down."""

    def read_jobs(self, batch_ids: Collection[str]) -> Mapping[str, Job]:
        """For a plugin that adopts: by batch id, what the scheduler's queue tells of these jobs."""
        return {}

    def read_site_lists(self) -> Mapping[str, tuple[str, ...]]:
        """For a plugin that adopts: by batch id, the sites that each queued job may start at, in order of name."""
        return {}

    def trim(self, purged: Purged, confirmed_before: float) -> None:  # noqa: B027
        """For `wmlite purge`: delete the records that it keeps of purged jobs. It is called without the backend's lock.

        Only a restored backup can have an unconfirmed attempt that is older than `confirmed_before`.
        """

    def close(self) -> None:  # noqa: B027
        """Release what the plugin holds. Its jobs go on."""
