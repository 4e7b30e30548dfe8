"""What is wanted of a job now. One answer serves submitting, editing and reports."""

from msgspec.structs import replace

from wmcore_lite.config.schema import DEFAULT_BACKEND, Config, TaskTypeOptions
from wmcore_lite.jobs import task_types
from wmcore_lite.parameters.priority import effective_priority
from wmcore_lite.parameters.resources import Resources
from wmcore_lite.parameters.settings import Settings, Sites
from wmcore_lite.policy.controls import Controls, Reach, WorkflowControl, WorkflowKill
from wmcore_lite.policy.ladders import level_on
from wmcore_lite.policy.profile import Profile, Task
from wmcore_lite.policy.sites import Block, Cause, Site, block_at, sites_in_force

_MOST_REMEMBERED = 100_000
_UNCONTROLLED = WorkflowControl()


class Steering:
    """A pure function of the config and one version of the controls, which remembers its answers."""

    def __init__(self, config: Config, controls: Controls) -> None:
        self.config = config
        self.controls = controls
        self.sites = sites_in_force(config, controls)
        self._reaches = {name: controls.reaches.get(name, Reach()) for name in config.backends or [DEFAULT_BACKEND]}
        self._limits_size = any(
            site.limits.max_cores or site.limits.max_memory or site.limits.max_wall_time for site in self.sites.values()
        )
        self._settings: dict[tuple[Profile, str | None], Settings] = {}
        self._site_lists: dict[tuple[object, ...], Sites] = {}

    def steers_like(self, other: "Steering") -> bool:
        return replace(self.controls, version=0) == replace(other.controls, version=0)

    def site(self, name: str) -> Site:
        return self.sites.get(name) or Site(name)

    def backend_of(self, site: str) -> str | None:
        """The one that the config names, or else the first that has such a site."""
        named = self.site(site).options.backend
        having = (name for name, reach in self._reaches.items() if reach.sites is None or site in reach.sites)
        return next((name for name in having if named in (None, name)), None)

    def settings(self, profile: Profile, backend: str | None = None) -> Settings:
        """With a backend, only the sites that it serves."""
        if (known := self._settings.get((profile, backend))) is None:
            if len(self._settings) >= _MOST_REMEMBERED:
                self._settings.clear()
                self._site_lists.clear()
            priority = self.priority(profile.task)
            if backend and (ladder := self._reaches[backend].ladder) is not None:
                priority = -level_on(ladder, priority)
            known = Settings(self._allowed(profile, backend), priority, self.resources(profile))
            self._settings[profile, backend] = known
        return known

    def candidates(self, profile: Profile) -> tuple[str, ...] | None:
        """A job's sites before any is blocked; None for anywhere."""
        if profile.possible_sites is None:
            return tuple(sorted(self.config.sites)) or None
        opened = [name for name in profile.spare_sites() if self.site(name).change.opened > profile.sites_version]
        return tuple(sorted((*profile.possible_sites, *opened))) if opened else profile.possible_sites

    def blocks(self, profile: Profile) -> list[Block]:
        candidates, resources = self.candidates(profile), self.resources(profile)
        blocks = []
        for name in self.sites if candidates is None else candidates:
            if candidates and self.backend_of(name) is None:
                blocks.append(Block(self.site(name), Cause.UNFIT, f"no backend has a queue for {name}"))
            elif name in self.sites:
                block = block_at(self.sites[name], profile.task.type, resources, self.config.drain.exempt_task_types)
                blocks += [block] if block else []
        return blocks

    def _allowed(self, profile: Profile, backend: str | None) -> Sites:
        lists = (profile.possible_sites, profile.potential_sites, profile.sites_version)
        key = (*lists, profile.task, backend, self._limits_size and self.resources(profile))
        if key not in self._site_lists:
            self._site_lists[key] = self._unblocked(profile, backend)
        return self._site_lists[key]

    def _unblocked(self, profile: Profile, backend: str | None) -> Sites:
        candidates, blocked = self.candidates(profile), {block.site.name for block in self.blocks(profile)}
        if candidates is None:
            first, reach = next(iter(self._reaches.items()))
            open_somewhere = reach.sites is None or not blocked.issuperset(reach.sites)
            return Sites(never=tuple(sorted(blocked))) if backend in (None, first) and open_somewhere else Sites(())
        return Sites(tuple(s for s in candidates if s not in blocked and backend in (None, self.backend_of(s))))

    def resources(self, profile: Profile) -> Resources:
        resources = profile.resources
        if profile.least_memory_mb > resources.memory_mb:
            resources = replace(resources, memory_mb=profile.least_memory_mb)
        if profile.least_wall_minutes > resources.wall_minutes:
            resources = resources.changed(wall_minutes=profile.least_wall_minutes)
        return resources

    def _workflow(self, task: Task) -> WorkflowControl:
        return self.controls.workflows.get(task.workflow or "", _UNCONTROLLED)

    def priority(self, task: Task) -> int:
        workflow = self._workflow(task)
        of_workflow = workflow.priority
        if of_workflow is None or workflow.priority_version < task.priority_version:
            of_workflow = task.workflow_priority
        of_task = workflow.task_priorities.get(task.name or "", self.type_priority(task.type, task.priority))
        return effective_priority(of_workflow, of_task, self.config.submit.max_task_priority)

    def type_priority(self, task_type: str, stated_by_job: int | None = None) -> int:
        configured = self.config.task_types.get(task_type, TaskTypeOptions()).priority
        choices = (self.controls.type_priorities.get(task_type), stated_by_job, configured)
        return next((choice for choice in choices if choice is not None), task_types.PRIORITIES.get(task_type, 0))

    def kill_of(self, task: Task) -> WorkflowKill | None:
        kill = self._workflow(task).kill
        return kill if kill and task.type not in kill.spares else None
