"""Which sites a job may use now, and which backend serves each."""

import functools
import itertools
import math
from collections.abc import Collection

from wmcore_lite.config.schema import DEFAULT_BACKEND, Config
from wmcore_lite.parameters.resources import JudgedAt, Resources
from wmcore_lite.parameters.settings import Sites
from wmcore_lite.policy.controls import WHOLE_AGENT, BackendCapabilities, Controls
from wmcore_lite.policy.profile import Profile, Task
from wmcore_lite.policy.rules import Overrides, Rulebook
from wmcore_lite.policy.sites import (
    Block,
    Cause,
    Site,
    block_at,
    block_by_coming_downtime,
    block_by_size,
    sites_in_force,
)
from wmcore_lite.policy.size_limits import SizeLimit

# In the list of a job that has none, and whose task is held everywhere.
ANY_OTHER_SITE = "any site"
UNEDITED = Overrides()

remembered = functools.lru_cache(maxsize=30_000)


class SiteSteering:
    """The half of `Steering` that is about sites."""

    def __init__(self, config: Config, controls: Controls, now: float) -> None:
        self.config = config
        self.controls = controls
        self.sites = sites_in_force(config, controls, now)
        self.made_at = now
        self.lasts_until = min((site.phase.lasts_until for site in self.sites.values()), default=math.inf)
        self.pauses = {name: pause for name, pause in controls.pauses.items() if pause.resumed_at is None}
        self.rulebook = Rulebook(controls.document)
        self.auto_drains = {name: drain for name, drain in controls.auto_drains.items() if drain.active}
        self._edits = {(edit.workflow, edit.task): edit.overrides for edit in controls.edits.values()}
        backends = list(config.backends) or [DEFAULT_BACKEND]
        self._first_backend = backends[0]  # It takes the jobs that have no site list.
        self._capabilities = {name: controls.capabilities.get(name, BackendCapabilities()) for name in backends}
        self._serves_any_site = all(each.sites is None for each in self._capabilities.values())
        self._size_limits = {name: self._size_limit(site) for name, site in self.sites.items() if site.limits_size}
        self._downtime_limits = {
            name: self._time_left(site) for name, site in self.sites.items() if site.phase.next_down
        }
        self._limits_slots = any(site.has_slots for site in self.sites.values())
        self.backend_of = remembered(self._backend_of)
        self.edit_of = remembered(self._edit_of)
        self._cached_closed_sites = remembered(self._closed_sites)

    # Sites and backends.

    def site(self, name: str) -> Site:
        return self.sites.get(name) or Site(name)

    def named_sites(self) -> set[str]:
        """All that the config, the backends and the controls speak of."""
        names = set(self.sites)
        for capabilities in self._capabilities.values():
            names.update(capabilities.sites or ())
        for tasks in self.rulebook.rules.modifications.values():
            for modification in tasks.values():
                names.update(modification.replacement or (), modification.overflow)
        for edit in self._edits.values():
            names.update(edit.sites or ())
        return names

    def _backend_of(self, site: str) -> str | None:
        """The one that the config names, or else the first that has such a site."""
        named = self.sites[site].options.backend if site in self.sites else None
        for name, capabilities in self._capabilities.items():
            has_site = capabilities.sites is None or site in capabilities.sites
            if has_site and named in (None, name):
                return name
        return None

    def takes_unlisted_jobs(self, site: str) -> bool:
        """Whether a job with no site list may go there. An empty name is a site that its scheduler does not name."""
        return not site or self.backend_of(site) == self._first_backend

    def _size_limit(self, site: Site) -> SizeLimit:
        judged_at = self._capabilities.get(self._backend_of(site.name) or "", BackendCapabilities()).judged_at
        limits = site.limits
        return SizeLimit(limits.max_cores or 0, limits.max_memory or 0, limits.max_wall_time or 0, judged_at)

    def _time_left(self, site: Site) -> SizeLimit:
        """A resizable job must end before the downtime even on its fewest cores."""
        judged_at = self._size_limit(site).judged_at
        if judged_at is JudgedAt.ANY_SIZE:
            judged_at = JudgedAt.FEWEST_CORES
        return SizeLimit(wall_seconds=max(1, site.phase.longest_job), judged_at=judged_at)

    def sites_to_count_against(self, sites: Sites, others: Collection[str]) -> tuple[str, ...] | None:
        """The sites whose slots a job may take. A job with no list may take those of any site that is known here.

        `others` are the sites that jobs name or have run at. None means that no limit bears on the job.
        """
        if sites.only is not None or not self._limits_slots:
            return sites.only
        capabilities = self._capabilities[self._first_backend]
        if capabilities.default_sites is not None:
            allowed = [site for site in capabilities.default_sites if sites.allows(site)]
            return tuple(allowed[:1]) or None
        known = sorted({*self.sites, *(capabilities.sites or ()), *others})
        allowed = [site for site in known if sites.allows(site) and self.backend_of(site) == self._first_backend]
        return tuple(allowed) or None

    # Pauses.

    def pause_of(self, task: Task) -> str | None:
        """The key of the pause that holds the task, if one does."""
        if not self.pauses:
            return None
        return next((key for key in (WHOLE_AGENT, task.workflow) if key in self.pauses), None)

    def timeouts_count_from(self, task: Task) -> float:
        """No timeout runs during a pause, and each starts again at its end."""
        if self.pause_of(task) is not None:
            return math.inf
        pauses = (self.controls.pauses.get(key) for key in (WHOLE_AGENT, task.workflow or WHOLE_AGENT))
        return max((pause.resumed_at or 0 for pause in pauses if pause), default=0)

    # A job's sites.

    def own_sites(self, profile: Profile) -> tuple[str, ...]:
        return profile.potential_sites or profile.possible_sites or ()

    def candidates(self, profile: Profile) -> tuple[str, ...] | None:
        """A job's sites before any is blocked; None for anywhere."""
        task = profile.task
        edited = self.edit_of(task).sites
        if edited:
            return edited
        modification = self.rulebook.modification(task.workflow, task.name)
        listed = modification.replacement or self._listed_sites(profile)
        if listed is None and self.rulebook.holds_task(task.name, None):
            return self.rulebook.rules.release.get(task.name or "", (ANY_OTHER_SITE,))
        overflow = self.rulebook.overflow(modification, self.own_sites(profile))
        if listed and overflow:
            return tuple(sorted({*listed, *overflow}))
        return listed

    def sites_given_to(self, task: Task) -> tuple[str, ...]:
        """Those that an edit or a rule may give its jobs, whatever their own lists say."""
        modification = self.rulebook.modification(task.workflow, task.name)
        return (*(self.edit_of(task).sites or ()), *(modification.replacement or ()), *modification.overflow)

    def _listed_sites(self, profile: Profile) -> tuple[str, ...] | None:
        """The job's list, with the spare sites that have been opened since. With no list, the config's sites."""
        if profile.possible_sites is None:
            return tuple(sorted(self.config.sites)) or None
        if self.config.submit.under_wmagent:  # A spare site is one that it has closed, and only it opens one.
            return profile.possible_sites
        opened = [name for name in profile.spare_sites() if self.site(name).change.opened > profile.sites_version]
        if not opened:
            return profile.possible_sites
        return tuple(sorted((*profile.possible_sites, *opened)))

    def _blocks(self, profile: Profile, needs: Resources | None) -> tuple[Block, ...]:
        """`needs` is None for a job that fits everywhere."""
        pause = self.pause_of(profile.task)
        if pause is not None:
            paused = "The agent" if pause == WHOLE_AGENT else "Its workflow"
            return (Block(Site(pause), Cause.PAUSED, f"{paused} is paused"),)
        candidates = self.candidates(profile)
        names = candidates or self._sites_that_may_block(profile.task)
        blocks = (self._block(name, profile.task, needs, listed=bool(candidates)) for name in names)
        return tuple(filter(None, blocks))

    def _sites_that_may_block(self, task: Task) -> list[str]:
        held_for_task = self.rulebook.rules.hold.get(task.name or "", ())
        return sorted({*self.sites, *self.rulebook.held_sites, *held_for_task})

    def _block(self, name: str, task: Task, needs: Resources | None, *, listed: bool) -> Block | None:
        site = self.site(name)
        if listed and self._lacks_queue(name):
            return Block(site, Cause.NO_QUEUE, f"no backend has a queue for {name}")
        block = None
        if needs and name in self._size_limits:
            block = block_by_size(site, self._size_limits[name], needs)
        block = block or block_at(site, task.type, self.config.drain.exempt_task_types)
        if block:
            return block
        if name in self.rulebook.held_sites:
            return Block(site, Cause.HELD, f"the rule hold_site closes {name}")
        if self.rulebook.holds_task(task.name, name):
            return Block(site, Cause.HELD, f"the rule hold keeps its task from {name}")
        if needs and site.phase.next_down and not self._downtime_limits[name].admits(needs):
            return block_by_coming_downtime(site, site.phase.next_down)
        return None

    def _lacks_queue(self, name: str) -> bool:
        return not self._serves_any_site and name != ANY_OTHER_SITE and self.backend_of(name) is None

    def closed_sites(self, task: Task) -> frozenset[str]:
        """The sites known here that no job of the task may use."""
        return self._cached_closed_sites(task, ())

    def _closed_sites(self, task: Task, exceeded: tuple[SizeLimit, ...]) -> frozenset[str]:
        closed = [name for name in self._sites_that_may_block(task) if self._block(name, task, None, listed=False)]
        too_small = [name for name, limit in self._size_limits.items() if limit in exceeded]
        closing_soon = [name for name, limit in self._downtime_limits.items() if limit in exceeded]
        return frozenset((*closed, *too_small, *closing_soon))

    def _allowed_sites(self, profile: Profile, exceeded: tuple[SizeLimit, ...], backend: str | None) -> Sites:
        task = profile.task
        if self.pause_of(task) is not None:
            return Sites(only=())
        candidates = self.candidates(profile)
        blocked = set(self._cached_closed_sites(task, exceeded))
        if candidates is None:
            return self._anywhere_but(blocked, backend)
        if not self._serves_any_site:
            blocked.update(filter(self._lacks_queue, candidates))
        if task.name in self.rulebook.rules.hold:
            blocked.update(name for name in candidates if self.rulebook.holds_task(task.name, name))
        closed = self._with_auto_drains(blocked, candidates)
        only = tuple(itertools.filterfalse(closed.__contains__, candidates))
        if backend:
            only = tuple(site for site in only if self.backend_of(site) == backend)
        own = {*profile.potential_sites, *(profile.possible_sites or ())}
        goes_beyond_own = bool(own) and not own.issuperset(only)
        return Sites(only, prefers_own=goes_beyond_own)

    def _anywhere_but(self, blocked: set[str], backend: str | None) -> Sites:
        if backend not in (None, self._first_backend):
            return Sites(only=())
        served = self._capabilities[self._first_backend].sites
        if served is not None and blocked.issuperset(served):
            return Sites(only=())
        # With no list of its own to go by, only these can show that another site is left.
        known = served or [site for drain in self.auto_drains.values() for site in drain.healthy_sites]
        return Sites(never=tuple(sorted(self._with_auto_drains(blocked, known))))

    def _with_auto_drains(self, blocked: set[str], sites: Collection[str]) -> set[str]:
        """A failing site is drained only for jobs that have another."""
        closed = blocked.union(self.auto_drains)
        return blocked if closed.issuperset(sites) else closed

    def _limits_at_its_sites(self, profile: Profile) -> tuple[SizeLimit, ...]:
        found: set[SizeLimit] = set()
        for limits in filter(None, (self._size_limits, self._downtime_limits)):
            found.update(limits[name] for name in self.candidates(profile) or limits if name in limits)
        return tuple(sorted(found))

    def _edit_of(self, task: Task) -> Overrides:
        """The edits that bear on the task. The narrower one counts."""
        edit = UNEDITED
        for key in ((task.workflow, None), (None, task.name), (task.workflow, task.name)):
            if key in self._edits:
                edit = edit.under(self._edits[key])
        return edit
