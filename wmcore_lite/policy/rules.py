"""The steering document, and operators' own edits of workflows and tasks."""

import math
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import asdict, replace

from wmcore_lite.parameters.resources import Resources

Names = tuple[str, ...]
# The keys that lead to a rule in the document.
RulePath = tuple[str, ...]


class Modification(msgspec.Struct, frozen=True, omit_defaults=True):
    """A change to a task's sites: a list in place of its own, and sites that it may overflow to."""

    replacement: Names | None = msgspec.field(name="ReplaceSiteWhitelist", default=None)
    overflow: Names = msgspec.field(name="AddWhitelist", default=())


class Resizing(msgspec.Struct, frozen=True):
    """The range of cores that a task's jobs may be resized in."""

    min_cores: int = msgspec.field(name="minCores", default=3)
    max_cores: int = msgspec.field(name="maxCores", default=8)
    memory_per_thread: int | None = msgspec.field(name="memoryPerThread", default=None)


class Rules(msgspec.Struct, frozen=True, omit_defaults=True):
    """A steering document. Its keys are public: encoded, it is the document again, and so it is stored."""

    modifications: dict[str, dict[str, Modification]] = {}
    reversed_mapping: dict[str, Names] = {}
    hold: dict[str, Names] = {}
    release: dict[str, Names] = {}
    hold_site: Names = ()
    release_site: Names = ()
    resizing: dict[str, Resizing] = {}
    memory: dict[int, Names] = {}
    time: dict[int, Names] = {}
    slope: dict[int, Names] = {}
    highprio: Names = ()


class Overrides(msgspec.Struct, frozen=True, omit_defaults=True):
    """What jobs get in place of their own."""

    cores: int | None = None
    memory_mb: int | None = None
    wall_minutes: int | None = None
    priority: int | None = None
    sites: Names | None = None

    def under(self, other: "Overrides") -> "Overrides":
        """These, with whatever the other states on top."""
        stated = {key: value for key, value in asdict(other).items() if value is not None}
        return replace(self, **stated)

    def applied_to(self, resources: Resources) -> Resources:
        return resources.changed(cores=self.cores, memory_mb=self.memory_mb, wall_minutes=self.wall_minutes)


class ManualEdit(msgspec.Struct, frozen=True, omit_defaults=True):
    """An operator's edit of a workflow, a task, or both. `status --json` shows it, so its keys are public."""

    workflow: str | None
    task: str | None
    overrides: Overrides
    max_active: int | None = None  # The most of its jobs that may be in a scheduler at once.


class ResourceRules(msgspec.Struct, frozen=True):
    """What a steering document says of one task's resources."""

    resizing: Resizing | None = None
    memory_mb: int | None = None
    extra_memory_mb: int | None = None
    single_core_minutes: int | None = None

    def applied_to(self, resources: Resources) -> Resources:
        resizing = self.resizing
        if resizing:
            resources = replace(resources, resizable=True, min_cores=resizing.min_cores, max_cores=resizing.max_cores)
            if resizing.memory_per_thread is not None:
                resources = replace(resources, extra_memory_mb=resizing.memory_per_thread)
        if self.memory_mb is not None:
            resources = replace(resources, memory_mb=self.memory_mb)
        if self.extra_memory_mb is not None:
            resources = replace(resources, extra_memory_mb=self.extra_memory_mb)
        if self.single_core_minutes is not None:
            wall_minutes = math.ceil(self.single_core_minutes / resources.cores)
            resources = replace(resources, single_core_minutes=self.single_core_minutes, wall_minutes=wall_minutes)
        return resources


_UNMODIFIED = Modification()
_NO_RESOURCE_RULES = ResourceRules()


class Rulebook:
    """A steering document, indexed by task."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.held_sites = frozenset(rules.hold_site).difference(rules.release_site)
        self.high_priority = frozenset(rules.highprio)
        self._amounts = {"memory": _by_task(rules.memory), "time": _by_task(rules.time), "slope": _by_task(rules.slope)}

    def modification(self, workflow: str | None, task: str | None) -> Modification:
        by_task = self.rules.modifications.get(workflow or "", {})
        return by_task.get(task or "", _UNMODIFIED)

    def overflow(self, modification: Modification, own_sites: Sequence[str]) -> list[str]:
        """The overflow sites that can read a job's data from one of its own."""
        readable = self.rules.reversed_mapping
        return [site for site in modification.overflow if not set(readable.get(site, ())).isdisjoint(own_sites)]

    def holds_task(self, task: str | None, site: str | None) -> bool:
        """A site of None stands for one that no list names."""
        held = self.rules.hold.get(task or "")
        released = self.rules.release.get(task or "")
        return _covers(held, site) and not _covers(released, site)

    def resource_rules(self, task: str | None) -> ResourceRules | None:
        rules = ResourceRules(
            resizing=self.rules.resizing.get(task or ""),
            memory_mb=self._amounts["memory"].get(task or ""),
            extra_memory_mb=self._amounts["slope"].get(task or ""),
            single_core_minutes=self._amounts["time"].get(task or ""),
        )
        return None if rules == _NO_RESOURCE_RULES else rules

    def names(self) -> Iterator[RulePath]:
        """Every rule."""
        for workflow, tasks in self.rules.modifications.items():
            for task, modification in tasks.items():
                if modification.replacement:
                    yield "modifications", workflow, task, "ReplaceSiteWhitelist"
                if modification.overflow:
                    yield "modifications", workflow, task, "AddWhitelist"
        for key in ("hold", "release", "hold_site", "release_site", "resizing", "highprio"):
            for name in getattr(self.rules, key):
                yield key, name
        for key, amounts in self._amounts.items():
            for task, amount in amounts.items():
                yield key, str(amount), task

    def matching(
        self, workflow: str | None, task: str | None, own: Sequence[str], sites: Sequence[str] | None
    ) -> Iterator[RulePath]:
        """The rules that bear on a job with these own sites, which may run at `sites` before any is blocked."""
        workflow = workflow or ""
        task = task or ""
        modification = self.modification(workflow, task)
        if modification.replacement:
            yield "modifications", workflow, task, "ReplaceSiteWhitelist"
        if any(site not in own for site in self.overflow(modification, own)):
            yield "modifications", workflow, task, "AddWhitelist"
        yield from self._matching_holds(task, sites)
        if task in self.rules.resizing:
            yield "resizing", task
        if workflow in self.high_priority:
            yield "highprio", workflow
        for key, amounts in self._amounts.items():
            if task in amounts:
                yield key, str(amounts[task]), task

    def _matching_holds(self, task: str, sites: Sequence[str] | None) -> Iterator[RulePath]:
        rules = self.rules
        for key, by_task in (("hold", rules.hold), ("release", rules.release)):
            if task not in by_task:
                continue
            if sites is None or any(_covers(by_task[task], site) for site in sites):
                yield key, task
        for key, listed in (("hold_site", rules.hold_site), ("release_site", rules.release_site)):
            for site in listed:
                if sites is None or site in sites:
                    yield key, site


def _by_task(tasks_by_amount: dict[int, Names]) -> dict[str, int]:
    return {task: amount for amount, tasks in tasks_by_amount.items() for task in tasks}


def _covers(listed: Names | None, site: str | None) -> bool:
    """An empty list means every site."""
    if listed is None:
        return False
    return not listed or site in listed
