"""Which profiles a free slot or a change can reach, so that no other need be read."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from wmcore_lite.policy.controls import Controls
from wmcore_lite.policy.profile import Task
from wmcore_lite.policy.steering import Steering


class Scope(NamedTuple):
    """Some profiles: those of `tasks` that list one of `sites` or have no list, and all those of `whole_tasks`."""

    tasks: Collection[int]
    sites: Collection[str]
    whole_tasks: Collection[int]


def scope_of_sites(steering: Steering, tasks: Mapping[int, Task], sites: set[str]) -> Scope:
    """It holds every profile of these tasks whose jobs could use one of the sites."""
    sent_there = [number for number, task in tasks.items() if not sites.isdisjoint(steering.sites_given_to(task))]
    return Scope(tasks.keys(), sites, sent_there)


def scope_of_change(before: Steering, after: Steering, tasks: Mapping[int, Task]) -> Scope:
    """It holds every profile of these tasks for which the two steerings differ. Both must have the same config."""
    if _of_no_site_or_task(before.controls) != _of_no_site_or_task(after.controls):
        return Scope((), (), tasks.keys())
    sites = {name for name in (*before.sites, *after.sites) if before.site(name) != after.site(name)}
    sites |= {name for name, _ in before.auto_drains.items() ^ after.auto_drains.items()}
    changed_tasks = [number for number, task in tasks.items() if _of_task(before, task) != _of_task(after, task)]
    if not sites:
        return Scope((), (), changed_tasks)
    scope = scope_of_sites(after, tasks, sites)
    return scope._replace(whole_tasks={*scope.whole_tasks, *changed_tasks})


def _of_task(steering: Steering, task: Task) -> object:
    return steering.priority(task), steering.edit_of(task), steering.pause_of(task)


def _of_no_site_or_task(controls: Controls) -> Controls:
    """The controls whose change may reach any job."""
    of_sites = replace(controls, sites={}, feed={}, site_changes={}, auto_drains={}, downtimes={})
    return replace(of_sites, version=0, workflows={}, type_priorities={}, edits={}, pauses={})
