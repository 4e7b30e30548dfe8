"""The reports behind `jobs` and `history`."""

from collections.abc import Iterable, Iterator

from wmcore_lite.agent.core import Agent
from wmcore_lite.batches import batches
from wmcore_lite.jobs.states import State
from wmcore_lite.parameters.settings import Placement
from wmcore_lite.policy.profile import Profile
from wmcore_lite.policy.steering import Steering
from wmcore_lite.policy.stranding import no_site_reason
from wmcore_lite.reports.result import Result
from wmcore_lite.store.controls import Action
from wmcore_lite.store.reports import PAGE, JobRow
from wmcore_lite.wording import timestamp


class JobInfo(Result, frozen=True, kw_only=True):
    """One job as it stands now. From `backend` to `exit_code`, the fields are of its latest attempt."""

    id: int
    name: str | None
    workflow: str | None
    task: str | None
    task_type: str
    state: str
    since: str
    sites: tuple[str, ...]
    anywhere: bool
    priority: int
    attempts: int
    retry_count: int
    backend: str | None
    batch_id: str | None
    site: str | None
    cores: int | None
    exit_code: int | None
    error_code: int | None
    not_before: str | None
    reason: str | None


class JobEvent(Result, frozen=True, kw_only=True):
    """One change of a job's state."""

    time: str
    state: str
    batch_id: str | None
    site: str | None
    error_code: int | None
    reason: str | None


class OperatorAction(Result, frozen=True, kw_only=True):
    """One change that an operator asked for, and how many jobs it touched."""

    time: str
    user: str
    command: str
    reason: str | None
    jobs: int | None


def job_infos(agent: Agent, rows: Iterable[JobRow]) -> Iterator[JobInfo]:
    steering = agent.steering()
    for row, profile, placement in _placed(agent, steering, rows):
        yield _job_info(row, profile, placement, steering)


def ids_at_site(agent: Agent, ids: Iterable[int], site: str) -> list[int]:
    """Those of the jobs that run or ran there, or may start there."""
    placed = _placed(agent, agent.steering(), agent.store.reports.rows_of(ids))
    return [row.id for row, _, placement in placed if _concerns(site, row, placement)]


def _placed(agent: Agent, steering: Steering, rows: Iterable[JobRow]) -> Iterator[tuple[JobRow, Profile, Placement]]:
    for page in batches(rows, PAGE):
        profiles = agent.store.profiles.get(row.profile for row in page)
        for row in page:
            yield row, profiles[row.profile], steering.placement(profiles[row.profile], row.estimates)


def _concerns(site: str, row: JobRow, placement: Placement) -> bool:
    if row.state in (State.WAITING, State.PENDING):
        return placement.sites.allows(site)
    return row.site == site


def _job_info(row: JobRow, profile: Profile, placement: Placement, steering: Steering) -> JobInfo:
    reason = reason_of(row)
    if row.ready and placement.sites.nowhere:
        reason = no_site_reason(steering.blocks(profile, row.estimates))
    return JobInfo(
        id=row.id,
        name=row.name,
        workflow=profile.task.workflow,
        task=profile.task.name,
        task_type=profile.task.type,
        state=row.state,
        since=timestamp(row.changed_at),
        sites=placement.sites.only or (),
        anywhere=placement.sites.only is None,
        priority=placement.priority,
        attempts=row.attempts,
        retry_count=row.retry_count,
        backend=row.backend,
        batch_id=row.batch_id,
        site=row.site,
        cores=row.cores,
        exit_code=row.exit_code,
        error_code=row.error_code,
        not_before=timestamp(row.not_before),
        reason=reason,
    )


def is_unconfirmed(row: JobRow) -> bool:
    """Whether it was sent to a scheduler, which is not known to have it yet."""
    return row.state == State.WAITING and bool(row.has_live_attempt)


def reason_of(row: JobRow) -> str | None:
    if row.ordered:
        return f"Being removed from the scheduler: {row.ordered.reason}"
    if row.absent_since is not None:
        return f"In neither the scheduler's queue nor its records since {timestamp(row.absent_since)}"
    if is_unconfirmed(row):
        return "Sent to a scheduler, which has not confirmed it yet"
    if row.not_before is not None:
        return f"{row.reason}, not before {timestamp(row.not_before)}"
    if row.state == State.WAITING and row.closed_gate:
        return "It waits for its parents"
    if row.state == State.WAITING and row.pre == "due":
        return "It waits for its pre command"
    return row.reason


def job_events(agent: Agent, job_id: int) -> list[JobEvent]:
    return [
        JobEvent(
            time=timestamp(event.at),
            state=event.state,
            batch_id=event.batch_id,
            site=event.site,
            error_code=event.error_code,
            reason=event.reason,
        )
        for event in agent.store.reports.history(job_id)
    ]


def operator_action(action: Action) -> OperatorAction:
    return OperatorAction(
        time=timestamp(action.at), user=action.user, command=action.command, reason=action.reason, jobs=action.jobs
    )
