"""What operators have asked for. It is stored first, and every cycle brings the schedulers into line with it."""

import msgspec

from wmcore_lite.config.schema import SiteLimits, SiteState
from wmcore_lite.parameters.resources import JudgedAt
from wmcore_lite.policy.rules import ManualEdit, Rules

# The one key of `Controls.rules`.
DOCUMENT = "document"
# The key of `Controls.pauses` for the whole agent. No workflow has this name.
WHOLE_AGENT = ""


class Stamp(msgspec.Struct, frozen=True):
    """Who gave a command, when, and why."""

    at: float
    by: str
    reason: str | None = None


class SiteSetting(SiteLimits, frozen=True):
    """What an operator or a feed has said of a site."""

    stamp: Stamp | None = None  # Of the command that set the state.
    fail_stranded: bool = False  # Jobs that the state leaves with no site fail at once.
    labels: dict[str, str] = {}  # WMAgent's names for the site, kept for scripts.


class SiteChange(msgspec.Struct, frozen=True):
    """A site's latest change of state, whichever layer made it."""

    state: SiteState = SiteState.NORMAL
    since: float | None = None
    opened: int = 0  # The version of the controls at which it last became Normal.


class Downtime(msgspec.Struct, frozen=True):
    """A time for which a site is planned to be Draining or Down."""

    state: SiteState
    start: float
    end: float | None  # None: until someone opens the site.
    stamp: Stamp
    from_feed: bool = False
    cancelled: bool = False  # A feed's is kept until its end, or the next import would bring it back.

    def is_over(self, now: float) -> bool:
        return self.end is not None and self.end <= now

    def still_holds(self, now: float) -> bool:
        """Whether it is under way or to come."""
        return not (self.cancelled or self.is_over(now))


class Pause(msgspec.Struct, frozen=True):
    """The pause of a workflow, or of the whole agent. It is kept after its end, from which timeouts then count."""

    stamp: Stamp
    resumed_at: float | None = None


class WorkflowKill(msgspec.Struct, frozen=True):
    """The kill of a whole workflow. It also meets the jobs that are added later."""

    code: int
    reason: str
    spared_types: tuple[str, ...] = ()


class WorkflowControl(msgspec.Struct, frozen=True):
    """What operators have asked of one workflow."""

    priority: int | None = None
    priority_version: int = 0  # The version of the controls at which `priority` was set.
    task_priorities: dict[str, int] = {}
    kill: WorkflowKill | None = None


class BackendCapabilities(msgspec.Struct, frozen=True):
    """What a backend can serve, as it last told us."""

    sites: tuple[str, ...] | None = None  # None: it takes any site name.
    priority_levels: dict[int, int] | None = None  # The level of each priority, if it has few.
    classads: bool = True
    default_sites: tuple[str, ...] | None = None  # A job with no site list gets the first of these that is open.
    judged_at: JudgedAt = JudgedAt.ANY_SIZE
    measures_after_seconds: int = 0  # It may miss the memory and CPU time of a shorter job.


class AutoDrain(msgspec.Struct, frozen=True):
    """A failing site's time out of use."""

    until: float
    healthy_sites: tuple[str, ...] = ()  # Where jobs with no site list could go instead.
    active: bool = True


class Controls(msgspec.Struct, frozen=True):
    """All that steers jobs besides the config. Each table is by the name of a site, workflow, backend and so on."""

    version: int = 0  # It rises with every change, so it also tells which of two came first.
    sites: dict[str, SiteSetting] = {}  # From operators, who outrank the feed.
    feed: dict[str, SiteSetting] = {}
    site_changes: dict[str, SiteChange] = {}
    workflows: dict[str, WorkflowControl] = {}
    type_priorities: dict[str, int] = {}
    capabilities: dict[str, BackendCapabilities] = {}
    rules: dict[str, Rules] = {}
    edits: dict[str, ManualEdit] = {}
    auto_drains: dict[str, AutoDrain] = {}
    downtimes: dict[str, tuple[Downtime, ...]] = {}  # In order of start.
    pauses: dict[str, Pause] = {}

    @property
    def document(self) -> Rules:
        return self.rules.get(DOCUMENT, Rules())
