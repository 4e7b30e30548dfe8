"""The report that ends a `run`: where the jobs ended up, and why some did not succeed."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator

from wmcore_lite.agent.core import Agent
from wmcore_lite.batches import batches
from wmcore_lite.jobs.states import State
from wmcore_lite.reports.logs import standard_error
from wmcore_lite.reports.result import Counts, Result, by_state, counts_by_name
from wmcore_lite.store.reports import PAGE, JobRow

MOST_FAILURES = 10


class WorkflowAtSite(Counts, frozen=True, kw_only=True):
    """One workflow's jobs at one site. The site is None for those that have not started."""

    workflow: str | None
    site: str | None


class Failure(Result, frozen=True, kw_only=True):
    """A job that failed or was killed. `stderr` is its standard error's file, if it has one, and `tail` ends that."""

    id: int
    state: str
    site: str | None
    attempts: int
    error_code: int | None
    reason: str | None
    stderr: str | None
    tail: tuple[str, ...]


def workflows_at_sites(agent: Agent, ids: Collection[int] | None) -> tuple[WorkflowAtSite, ...]:
    """Of those jobs, or of all."""
    counted = _all_jobs(agent) if ids is None else _some_jobs(agent, ids)
    counts: dict[tuple[str, str], Counter[State]] = counts_by_name(
        ((workflow or "", _shown_site(state, site)), state, jobs) for workflow, site, state, jobs in counted
    )
    return tuple(
        WorkflowAtSite(workflow=workflow or None, site=site or None, **by_state(counts[workflow, site]))
        for workflow, site in sorted(counts)
    )


def _shown_site(state: State, site: str) -> str:
    """Until a job starts, its site is only the one that it counts against."""
    if state is State.PENDING:
        return ""
    return site


def _all_jobs(agent: Agent) -> Iterator[tuple[str | None, str, State, int]]:
    for tally in agent.store.reports.job_counts():
        yield tally.task.workflow, tally.site, tally.state, tally.jobs


def _some_jobs(agent: Agent, ids: Collection[int]) -> Iterator[tuple[str | None, str, State, int]]:
    for page in batches(agent.store.reports.jobs(ids=ids), PAGE):
        profiles = agent.store.profiles.get(row.profile for row in page)
        for row in page:
            yield profiles[row.profile].task.workflow, row.counted_site, State(row.state), 1


def first_failures(agent: Agent, ids: Collection[int] | None) -> tuple[Failure, ...]:
    rows = agent.store.reports.jobs(ids=ids, states=[State.FAILED, State.KILLED])
    return tuple(_failure(agent, row) for row in itertools.islice(rows, MOST_FAILURES))


def _failure(agent: Agent, row: JobRow) -> Failure:
    stderr, tail = standard_error(agent, row.id, row.attempts)
    return Failure(
        id=row.id,
        state=row.state,
        site=row.site,
        attempts=row.attempts,
        error_code=row.error_code,
        reason=row.reason,
        stderr=stderr,
        tail=tail,
    )
