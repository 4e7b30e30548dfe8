"""Jobs that differ only in their estimates share a profile, so that it is judged once for all of them."""

from collections.abc import Mapping

import msgspec

from wmcore_lite.jobs.job import Job
from wmcore_lite.parameters.resources import Shape, shape_of
from wmcore_lite.policy.controls import SiteChange


class Task(msgspec.Struct, frozen=True, cache_hash=True):
    """A job's workflow, task and priority: what reports and limits count jobs by."""

    workflow: str | None
    name: str | None
    type: str
    priority: int | None
    workflow_priority: int
    # Set when an operator gave these jobs their priority, which then outranks older ones of the workflow.
    priority_version: int = 0


class Profile(msgspec.Struct, frozen=True, cache_hash=True):
    """All that policy knows of a job, but for its estimates."""

    task: Task
    shape: Shape
    possible_sites: tuple[str, ...] | None = None  # None: it has no site list.
    potential_sites: tuple[str, ...] = ()
    sites_version: int = 0  # A spare site joins the list once it is opened at a later version of the controls.
    # What the job was found to need, so nothing lowers these.
    least_memory_mb: int = 0
    least_wall_minutes: int = 0
    by_caller: bool = False  # Its limits and retries are the business of the program that submitted it.
    max_retries: int | None = None  # None leaves it to the config.
    never_retry: tuple[int, ...] = ()
    has_post: bool = False

    def spare_sites(self) -> set[str]:
        """Those that it could use, and that were closed when it was made."""
        return _spare(self.possible_sites, self.potential_sites)


def _spare(possible: tuple[str, ...] | None, potential: tuple[str, ...]) -> set[str]:
    if possible is None or possible == potential:
        return set()
    return set(potential).difference(possible)


def profile_of(
    job: Job, extra_memory_mb: int, site_changes: Mapping[str, SiteChange], *, by_caller: bool = False
) -> Profile:
    sites_version = 0
    for site in _spare(job.possible_sites, job.potential_sites):
        if site in site_changes:
            sites_version = max(sites_version, site_changes[site].opened)
    return Profile(
        task=Task(job.workflow, job.task, job.task_type, job.task_priority, job.workflow_priority),
        shape=shape_of(job, extra_memory_mb),
        possible_sites=job.possible_sites,
        potential_sites=job.potential_sites,
        sites_version=sites_version,
        by_caller=by_caller,
        max_retries=job.max_retries,
        never_retry=job.never_retry,
        has_post=bool(job.post),
    )
