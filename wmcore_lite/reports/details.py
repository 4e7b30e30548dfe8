"""The report behind `show`: one job whole."""

import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any

from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.folders import job_folder
from wmcore_lite.jobs.job import Job
from wmcore_lite.parameters.resources import Resources
from wmcore_lite.reports.jobs import JobInfo, job_infos
from wmcore_lite.reports.logs import stream_file
from wmcore_lite.reports.result import Result, frozen
from wmcore_lite.store.format.resources import decode_resources
from wmcore_lite.store.reports import AttemptRow
from wmcore_lite.wording import timestamp

MOST_FILES = 1000


class ResourceRequest(Result, frozen=True, kw_only=True):
    """What is asked of a scheduler. Memory is in MB, and time in seconds."""

    cores: int
    memory: int
    wall_time: int
    gpus: int


class AttemptInfo(Result, frozen=True, kw_only=True):
    """One attempt that entered a scheduler, and what it used. None is unknown."""

    number: int
    backend: str
    batch_id: str
    status: str
    submitted: str
    ended: str | None
    site: str | None
    cores: int | None
    requested: ResourceRequest
    wall_seconds: float | None
    cpu_seconds: float | None
    peak_memory: int | None
    exit_code: int | None
    error_code: int | None
    reason: str | None
    stdout: str | None
    stderr: str | None


class JobDetails(JobInfo, frozen=True, kw_only=True):
    """A job with its dict, what is asked for it now, its attempts, and the first 1,000 files in its folder."""

    job_dict: Mapping[str, Any]
    requested: ResourceRequest
    attempt_list: tuple[AttemptInfo, ...]
    folder: str
    files: tuple[str, ...]


def job_details(agent: Agent, job: Job) -> JobDetails:
    (row,) = agent.store.reports.jobs(ids=[job.id])
    (info,) = job_infos(agent, [row])
    profile = agent.store.profiles.get([row.profile])[row.profile]
    folder = job_folder(agent.config, job)
    job_dict = job.as_dict()
    job_dict.pop("inherited_environment", None)  # It is a whole shell's, and may hold secrets.
    return JobDetails(
        **dict(info),
        job_dict=frozen(job_dict),
        requested=_request(agent.steering().settings(profile, row.estimates).resources),
        attempt_list=tuple(
            _attempt(agent, job, each, row.attempts) for each in agent.store.reports.attempts_of(job.id)
        ),
        folder=folder,
        files=tuple(itertools.islice(_files_in(folder), MOST_FILES)),
    )


def _request(resources: Resources) -> ResourceRequest:
    return ResourceRequest(
        cores=resources.cores, memory=resources.memory_mb, wall_time=60 * resources.wall_minutes, gpus=resources.gpus
    )


def _attempt(agent: Agent, job: Job, row: AttemptRow, latest: int) -> AttemptInfo:
    stdout = stream_file(agent, job, row.number, latest, stderr=False)
    stderr = stream_file(agent, job, row.number, latest, stderr=True)
    return AttemptInfo(
        number=row.number,
        backend=row.backend,
        batch_id=row.batch_id,
        status=row.status,
        submitted=timestamp(row.created_at),
        ended=timestamp(row.ended_at),
        site=row.site,
        cores=row.cores,
        requested=_request(decode_resources(row.resources)),
        wall_seconds=row.wall_seconds,
        cpu_seconds=row.cpu_seconds,
        peak_memory=row.peak_memory_mb,
        exit_code=row.exit_code,
        error_code=row.error_code,
        reason=row.reason,
        stdout=str(stdout) if stdout else None,
        stderr=str(stderr) if stderr else None,
    )


def _files_in(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders.sort()
        for name in sorted(files):
            yield os.path.relpath(os.path.join(parent, name), folder)
