"""The values in the tables `tasks`, `profiles` and `placements`."""

from typing import Self

from wmcore_lite.parameters.resources import Shape
from wmcore_lite.parameters.settings import Placement, Sites
from wmcore_lite.policy.profile import Profile, Task
from wmcore_lite.store.format.codec import Codec, Record


class TaskRecord(Record, frozen=True):
    """A stored Task."""

    workflow: str | None
    name: str | None
    type: str
    priority: int | None
    workflow_priority: int
    priority_version: int = 0

    @classmethod
    def of(cls, task: Task) -> Self:
        return cls(
            workflow=task.workflow,
            name=task.name,
            type=task.type,
            priority=task.priority,
            workflow_priority=task.workflow_priority,
            priority_version=task.priority_version,
        )

    def restore(self) -> Task:
        return Task(
            workflow=self.workflow,
            name=self.name,
            type=self.type,
            priority=self.priority,
            workflow_priority=self.workflow_priority,
            priority_version=self.priority_version,
        )


class ShapeRecord(Record, frozen=True, omit_defaults=False):
    """A stored Shape. Unlike other records it writes its defaults, so a new field here needs a migration."""

    cores: int
    min_cores: int
    max_cores: int
    resizable: bool
    extra_memory_mb: int
    gpus: int = 0

    @classmethod
    def of(cls, shape: Shape) -> Self:
        return cls(
            cores=shape.cores,
            min_cores=shape.min_cores,
            max_cores=shape.max_cores,
            resizable=shape.resizable,
            extra_memory_mb=shape.extra_memory_mb,
            gpus=shape.gpus,
        )

    def restore(self) -> Shape:
        return Shape(
            cores=self.cores,
            min_cores=self.min_cores,
            max_cores=self.max_cores,
            resizable=self.resizable,
            extra_memory_mb=self.extra_memory_mb,
            gpus=self.gpus,
        )


class ProfileRecord(Record, frozen=True):
    """A stored Profile. The triggers of `demand` read its site lists and `by_caller` too."""

    task: TaskRecord
    resources: ShapeRecord
    possible_sites: tuple[str, ...] | None = None
    potential_sites: tuple[str, ...] = ()
    sites_version: int = 0
    least_memory_mb: int = 0
    least_wall_minutes: int = 0
    by_caller: bool = False
    max_retries: int | None = None
    never_retry: tuple[int, ...] = ()
    has_post: bool = False

    @classmethod
    def of(cls, profile: Profile) -> Self:
        return cls(
            task=TaskRecord.of(profile.task),
            resources=ShapeRecord.of(profile.shape),
            possible_sites=profile.possible_sites,
            potential_sites=profile.potential_sites,
            sites_version=profile.sites_version,
            least_memory_mb=profile.least_memory_mb,
            least_wall_minutes=profile.least_wall_minutes,
            by_caller=profile.by_caller,
            max_retries=profile.max_retries,
            never_retry=profile.never_retry,
            has_post=profile.has_post,
        )

    def restore(self) -> Profile:
        return Profile(
            task=self.task.restore(),
            shape=self.resources.restore(),
            possible_sites=self.possible_sites,
            potential_sites=self.potential_sites,
            sites_version=self.sites_version,
            least_memory_mb=self.least_memory_mb,
            least_wall_minutes=self.least_wall_minutes,
            by_caller=self.by_caller,
            max_retries=self.max_retries,
            never_retry=self.never_retry,
            has_post=self.has_post,
        )


class SitesRecord(Record, frozen=True):
    """Stored Sites."""

    only: tuple[str, ...] | None = None
    never: tuple[str, ...] = ()
    prefers_own: bool = False

    @classmethod
    def of(cls, sites: Sites) -> Self:
        return cls(only=sites.only, never=sites.never, prefers_own=sites.prefers_own)

    def restore(self) -> Sites:
        return Sites(only=self.only, never=self.never, prefers_own=self.prefers_own)


class PlacementRecord(Record, frozen=True):
    """A stored Placement."""

    sites: SitesRecord
    priority: int
    accounting_group: str | None = None
    transform: tuple[tuple[str, str, str], ...] = ()

    @classmethod
    def of(cls, placement: Placement) -> Self:
        return cls(
            sites=SitesRecord.of(placement.sites),
            priority=placement.priority,
            accounting_group=placement.accounting_group,
            transform=placement.transform,
        )

    def restore(self) -> Placement:
        return Placement(
            sites=self.sites.restore(),
            priority=self.priority,
            accounting_group=self.accounting_group,
            transform=self.transform,
        )


TASK = Codec(TaskRecord, TaskRecord.of, TaskRecord.restore)
PROFILE = Codec(ProfileRecord, ProfileRecord.of, ProfileRecord.restore)
PLACEMENT = Codec(PlacementRecord, PlacementRecord.of, PlacementRecord.restore)
