"""Jobs that look alike to policy share a profile, so that it is judged once for all of them."""

import msgspec

from wmcore_lite.jobs import task_types
from wmcore_lite.jobs.job import Job
from wmcore_lite.parameters.resources import Resources, resources_of


class Task(msgspec.Struct, frozen=True):
    """What reports and limits count jobs by."""

    workflow: str | None
    name: str | None
    type: str
    priority: int
    workflow_priority: int


class Profile(msgspec.Struct, frozen=True, omit_defaults=True):
    """`by_caller` marks a job whose limits and retries are the business of the program that submitted it."""

    task: Task
    resources: Resources
    possible_sites: tuple[str, ...] | None = None
    potential_sites: tuple[str, ...] = ()
    by_caller: bool = False


def profile_of(job: Job, extra_memory_mb: int, *, by_caller: bool = False) -> Profile:
    task_priority = task_types.PRIORITIES.get(job.task_type, 0) if job.task_priority is None else job.task_priority
    return Profile(
        task=Task(job.workflow, job.task, job.task_type, task_priority, job.workflow_priority),
        resources=resources_of(job, extra_memory_mb),
        possible_sites=job.possible_sites,
        potential_sites=job.potential_sites,
        by_caller=by_caller,
    )
