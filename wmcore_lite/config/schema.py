"""Every config key, with its default."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import msgspec

from wmcore_lite.parameters.options import SubmitOptions

DEFAULT_BACKEND = "main"
HOUR, DAY = 3600, 86_400

Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)]
Positive = Annotated[int, msgspec.Meta(ge=1, le=10**9)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=10**9)]
Factor = Annotated[float, msgspec.Meta(ge=1, le=100)]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of the config, which refuses a key that it does not know."""


class SiteState(StrEnum):
    """Whether a site takes jobs, in WMAgent's words."""

    NORMAL = "Normal"
    DRAINING = "Draining"
    DOWN = "Down"
    ABORTED = "Aborted"


class Backoff(StrEnum):
    """How the wait before a retry grows from one retry to the next."""

    FIXED = "fixed"
    LINEAR = "linear"
    SQUARED = "squared"
    EXPONENTIAL = "exponential"


class AgentOptions(Table, frozen=True):
    """The `[agent]` table: the agent's name, and the pace of its cycles."""

    name: str | None = None
    poll_interval: Annotated[float, msgspec.Meta(gt=0, le=DAY)] = 60
    full_comparison_interval: Seconds = 900
    metrics: str | int | None = None
    call_timeout: Annotated[float, msgspec.Meta(ge=5, le=DAY)] = 120
    max_scripts: Annotated[int, msgspec.Meta(ge=1, le=500)] = 20


class RetryOptions(Table, frozen=True):
    """The `[retry]` table: how often and how soon a failed job runs again, and with how much more."""

    max_retries: Count = 3
    retry_lost: bool = False
    cool_off: Seconds = 0
    backoff: Backoff = Backoff.FIXED
    max_cool_off: Seconds = DAY
    never_retry: tuple[int, ...] = ()
    memory_factor: Factor = 1.5
    max_memory: Positive = 16_000
    time_factor: Factor = 1.5
    max_wall_time: Positive = 47 * HOUR


class SiteTimeouts(Table, frozen=True):
    """A site's own timeouts. None leaves that one to `[timeouts]`."""

    pending: Seconds | None = None
    running: Seconds | None = None
    held: Seconds | None = None


class TimeoutOptions(Table, frozen=True):
    """The `[timeouts]` table: how long an attempt may stay in each status."""

    pending: Seconds = 5 * DAY
    running: Seconds | None = None
    held: Seconds = 600
    lost: Seconds = 900
    script: Seconds = 600


class DrainOptions(Table, frozen=True):
    """The `[drain]` table: what becomes of the jobs of a draining site."""

    grace: Seconds = 2 * DAY
    exempt_task_types: tuple[str, ...] = ("Merge", "Cleanup", "LogCollect", "Harvesting")


class SiteHealthOptions(Table, frozen=True):
    """The `[site_health]` table: when a site counts as failing, and for how long it is then drained."""

    window: Seconds = HOUR
    min_jobs: Annotated[int, msgspec.Meta(ge=1, le=100_000)] = 10
    failure_fraction: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.5
    drain_for: Seconds = 0


class TaskTypeOptions(Table, frozen=True):
    """A `[task_types.NAME]` table: what differs for jobs of that type."""

    priority: Annotated[int, msgspec.Meta(ge=-200, le=200)] | None = None
    max_retries: Count | None = None


class Slots(Table, frozen=True):
    """The most jobs that may be pending, and the most that may be running."""

    pending_slots: Count | None = None
    running_slots: Count | None = None


class SiteLimits(Slots, frozen=True):
    """A site's state and limits, as the config, a feed or an operator gives them.

    None leaves that value to the layer below.
    """

    state: SiteState | None = None
    max_cores: Positive | None = None
    max_memory: Positive | None = None
    max_wall_time: Positive | None = None
    task_types: dict[str, Slots] = {}


class SiteOptions(SiteLimits, frozen=True):
    """A `[sites.NAME]` table: the site's limits, and what only the config can say of it."""

    backend: str | None = None
    timeouts: SiteTimeouts = SiteTimeouts()
    transform: dict[str, Any] = {}


class Origin(Table, frozen=True):
    """Where a config came from. With neither a file nor `given`, there was none to read."""

    file: str | None = None
    given: bool = True  # False for the state folder's own file, unless it was named.
    empty: bool = False


class Config(Table, frozen=True):
    """The whole configuration of an agent.

    A backend's table holds `plugin`, perhaps `transform`, and that plugin's own options.
    """

    agent: AgentOptions = AgentOptions()
    backends: dict[str, dict[str, Any]] = {}
    submit: SubmitOptions = msgspec.field(default_factory=SubmitOptions)
    retry: RetryOptions = RetryOptions()
    timeouts: TimeoutOptions = TimeoutOptions()
    drain: DrainOptions = DrainOptions()
    site_health: SiteHealthOptions = SiteHealthOptions()
    task_types: dict[str, TaskTypeOptions] = {}
    sites: dict[str, SiteOptions] = {}
    state: Path = Path(".wmlite")
    origin: Origin = Origin()

    @property
    def jobs_folder(self) -> str:
        return self.submit.jobs_folder or f"{self.state}/jobs"
