"""What payloads wrote to standard output and standard error."""

import os
from pathlib import Path

from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.folders import job_folder
from wmcore_lite.errors import UsageError
from wmcore_lite.jobs.job import Job
from wmcore_lite.parameters.payload import streams_of
from wmcore_lite.plugin import Status
from wmcore_lite.store.reports import AttemptRow
from wmcore_lite.wording import some

TAIL_LINES = 5
TAIL_BYTES = 2000


def stream_file(agent: Agent, job: Job, number: int, latest: int, *, stderr: bool) -> Path | None:
    """The file of one attempt's stream, if it is there."""
    place = int(stderr)
    name = streams_of(job, number)[place]
    path = Path(job_folder(agent.config, job), name)
    if number != latest and name == streams_of(job, latest)[place]:  # A submit file names one file for all attempts.
        path = Path(job_folder(agent.config, job), f"attempt.{number}", os.path.basename(name))
    return path if os.path.isfile(path) else None


def log_file(agent: Agent, job: Job, number: int | None, *, stderr: bool) -> Path:
    """With no `number`, that of the latest attempt which has one."""
    attempts = agent.store.reports.attempts_of(job.id)
    if not attempts:
        raise UsageError(f"job {job.id} has had no attempt yet")
    wanted = [each for each in attempts if number in (None, each.number)]
    if not wanted:
        raise UsageError(f"job {job.id} has no attempt {number}; it has {some([each.number for each in attempts])}")
    for attempt in reversed(wanted):
        file = stream_file(agent, job, attempt.number, attempts[-1].number, stderr=stderr)
        if file:
            return file
    raise UsageError(_why_missing(agent, job, wanted[-1], stderr))


def _why_missing(agent: Agent, job: Job, attempt: AttemptRow, stderr: bool) -> str:
    stream = "standard error" if stderr else "standard output"
    name = streams_of(job, attempt.number)[int(stderr)]
    subject = f"attempt {attempt.number} of job {job.id}"
    if name == os.devnull:
        return f"job {job.id} does not keep its {stream}"
    if attempt.ended_at is None:
        return f"{subject} is {attempt.status}, and its {stream} comes back when it ends"
    if attempt.status == Status.REMOVED:
        return f"{subject} was removed from its scheduler, which did not bring its {stream} back"
    return f"{subject} has left no {stream} of its own at {Path(job_folder(agent.config, job), name)}"


def standard_error(agent: Agent, job_id: int, latest: int) -> tuple[str | None, tuple[str, ...]]:
    """The file of the latest attempt's standard error, and its last lines."""
    job = agent.store.jobs.specs([job_id]).get(job_id)
    path = job and stream_file(agent, job, latest, latest, stderr=True)
    if not path:
        return None, ()
    try:
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - TAIL_BYTES))
            lines = file.read(TAIL_BYTES).decode(errors="replace").splitlines()
    except OSError:
        return None, ()
    return str(path), tuple(lines[-TAIL_LINES:])
