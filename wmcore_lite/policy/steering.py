"""What is wanted of a job now. One answer serves submitting, editing and reports."""

from msgspec.structs import replace

from wmcore_lite.config.schema import Config, TaskTypeOptions
from wmcore_lite.jobs import task_types
from wmcore_lite.parameters.priority import effective_priority
from wmcore_lite.parameters.resources import Estimates, Shape
from wmcore_lite.parameters.settings import Placement, Settings, Sites
from wmcore_lite.parameters.transforms import Step, steps_of
from wmcore_lite.policy.controls import BackendCapabilities, Controls, WorkflowControl, WorkflowKill
from wmcore_lite.policy.priority_levels import level_of
from wmcore_lite.policy.profile import Profile, Task
from wmcore_lite.policy.site_steering import UNEDITED, SiteSteering, remembered
from wmcore_lite.policy.sites import Block
from wmcore_lite.policy.size_limits import SizeLimit
from wmcore_lite.policy.sizing import Sizing

_UNCONTROLLED = WorkflowControl()


class Steering(SiteSteering):
    """The sites, priority and resources that jobs should have, by the config and one version of the controls.

    It is a pure function of those two, and remembers its answers. If the controls have downtimes, it is made for a
    moment, and holds from then up to `lasts_until`.
    """

    def __init__(self, config: Config, controls: Controls, now: float = 0) -> None:
        super().__init__(config, controls, now)
        self._transforms = {name: steps_of(table.get("transform", {})) for name, table in config.backends.items()}
        self.priority = remembered(self._priority)
        self.sizing = remembered(self._sizing)
        self._shared_sizing = remembered(self._sizing_from)
        self._cached_placement = remembered(self._placement)
        self._cached_blocks = remembered(self._blocks)

    def steers_like(self, other: "Steering") -> bool:
        return replace(self.controls, version=0) == replace(other.controls, version=0)

    # A job's settings.

    def settings(self, profile: Profile, estimates: Estimates) -> Settings:
        return self.placement(profile, estimates).with_resources(self.sizing(profile).resources(estimates))

    def placement(self, profile: Profile, estimates: Estimates, backend: str | None = None) -> Placement:
        """With a backend, only the sites that it serves, and a priority on its own scale."""
        return self._cached_placement(profile, self.sizing(profile).exceeded(estimates), backend)

    def is_stranded(self, profile: Profile, estimates: Estimates) -> bool:
        return self.placement(profile, estimates).sites.nowhere

    def reopens_at(self, profile: Profile, estimates: Estimates) -> float | None:
        """The first known end of a downtime that keeps the job from a site."""
        if not self.controls.downtimes:
            return None
        return min((block.until for block in self.blocks(profile, estimates) if block.until), default=None)

    def blocks(self, profile: Profile, estimates: Estimates) -> tuple[Block, ...]:
        """What keeps a job from each of its sites that it may not use."""
        sizing = self.sizing(profile)
        if sizing.exceeded(estimates):
            return self._cached_blocks(profile, sizing.needs(estimates))
        return self._cached_blocks(profile, None)

    def _placement(self, profile: Profile, exceeded: tuple[SizeLimit, ...], backend: str | None) -> Placement:
        sites = self._allowed_sites(profile, exceeded, backend)
        priority = self.priority(profile.task)
        capabilities = self._capabilities[backend] if backend else BackendCapabilities()
        if capabilities.priority_levels is not None:
            priority = -level_of(capabilities.priority_levels, priority)
        if not capabilities.classads:
            return Placement(sites, priority)
        return Placement(sites, priority, self._accounting_group(profile.task), self._transform(sites, backend))

    def _accounting_group(self, task: Task) -> str | None:
        if task.workflow in self.rulebook.high_priority:
            return self.config.submit.high_priority_group
        return self.config.submit.accounting_group

    def _transform(self, sites: Sites, backend: str | None) -> tuple[Step, ...]:
        """The backend's steps, and then those of the site, if the job has only one."""
        steps = self._transforms.get(backend or self._first_backend, ())
        if sites.only and len(sites.only) == 1:
            steps += steps_of(self.site(sites.only[0]).options.transform)
        return steps

    # Its resources and priority.

    def _sizing(self, profile: Profile) -> Sizing:
        least = Estimates(profile.least_memory_mb, profile.least_wall_minutes)
        return self._shared_sizing(profile.task, profile.shape, least, self._limits_at_its_sites(profile))

    def _sizing_from(self, task: Task, shape: Shape, least: Estimates, limits: tuple[SizeLimit, ...]) -> Sizing:
        edit = replace(self.edit_of(task), priority=None, sites=None)
        return Sizing(
            shape=shape,
            rules=self.rulebook.resource_rules(task.name),
            edit=None if edit == UNEDITED else edit,
            least=least,
            round_up=float(self.config.submit.round_up),  # 0 and 0.0 would give two digests.
            limits=limits,
        )

    def _priority(self, task: Task) -> int:
        workflow = self._workflow(task)
        of_workflow = workflow.priority
        if of_workflow is None or workflow.priority_version < task.priority_version:
            of_workflow = task.workflow_priority
        of_task = workflow.task_priorities.get(task.name or "")
        if of_task is None:
            of_task = self.type_priority(task.type, task.priority)
        return effective_priority(of_workflow, of_task, self.config.submit.max_task_priority)

    def type_priority(self, task_type: str, stated_by_job: int | None = None) -> int:
        by_operator = self.controls.type_priorities.get(task_type)
        configured = self.config.task_types.get(task_type, TaskTypeOptions()).priority
        for priority in (by_operator, stated_by_job, configured):
            if priority is not None:
                return priority
        return task_types.PRIORITIES.get(task_type, 0)

    # What operators have asked of its workflow and task.

    def kill_of(self, task: Task) -> WorkflowKill | None:
        kill = self._workflow(task).kill
        if kill is None or task.type in kill.spared_types:
            return None
        return kill

    def _workflow(self, task: Task) -> WorkflowControl:
        return self.controls.workflows.get(task.workflow or "", _UNCONTROLLED)
