"""What attempts have used, by workflow, task and site. A sum or a maximum is null where no attempt told."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from wmcore_lite.store.database import Database


class UsageTotals(NamedTuple):
    """The attempts of one task that have run at one site. A name is empty where there is none."""

    workflow: str
    task: str
    site: str
    attempts: int
    core_seconds: float | None
    cpu_seconds: float | None
    wasted_core_seconds: float | None  # In runs that did not succeed.
    core_seconds_with_cpu: float | None  # Of the attempts whose CPU time is known too.
    # Of the attempts that succeeded, and whose wall time is known.
    successes: int | None
    good_core_seconds: float | None
    estimated_core_seconds: float | None
    # The largest of any attempt.
    peak_memory_mb: int | None
    longest_seconds: float | None
    busiest_cores: float | None
    requested_memory_mb: int | None
    requested_minutes: int | None
    requested_cores: int | None


def _requested(place: int) -> str:
    return f"iif(json_valid(resources), json_extract(resources, '$[{place}]'), NULL)"


def _name(key: str) -> str:
    return f"coalesce(iif(json_valid(tasks.value), json_extract(tasks.value, '$.{key}'), NULL), '')"


_CORES = f"coalesce(cores, {_requested(0)}, 1)"
_GOOD = "outcome = 'succeeded' AND wall_seconds IS NOT NULL"
_SUMS = {
    "attempts": "1",
    "core_seconds": f"wall_seconds * {_CORES}",
    "cpu_seconds": "cpu_seconds",
    "wasted_core_seconds": f"iif({_GOOD}, coalesce(evicted_seconds, 0), wall_seconds) * {_CORES}",
    "core_seconds_with_cpu": f"iif(cpu_seconds IS NULL, NULL, wall_seconds * {_CORES})",
    "successes": _GOOD,
    "good_core_seconds": f"iif({_GOOD}, wall_seconds * {_CORES}, NULL)",
    "estimated_core_seconds": f"iif({_GOOD}, 60 * wall_minutes * {_requested(0)}, NULL)",
}
_MAXIMA = {
    "peak_memory_mb": "peak_memory_mb",
    "longest_seconds": "wall_seconds - coalesce(evicted_seconds, 0)",
    "busiest_cores": "cpu_seconds / nullif(wall_seconds, 0)",
    "requested_memory_mb": _requested(4),
    "requested_minutes": _requested(6),
    "requested_cores": _requested(0),
}
_AGGREGATES = ", ".join(
    [f"sum({sql}) AS {name}" for name, sql in _SUMS.items()]
    + [f"max({sql}) AS {name}" for name, sql in _MAXIMA.items()]
)
# One that was withdrawn before it started has used nothing, and a lost one may yet turn up.
_HAS_RUN = "ended_at IS NOT NULL AND (status = 'exited' OR (status = 'removed' AND (failed OR wall_seconds > 0)))"
_OF_ATTEMPTS = f"""SELECT {_name("workflow")} AS workflow, {_name("name")} AS task, coalesce(attempts.site, '') AS site,
        {_AGGREGATES}
    FROM attempts CROSS JOIN jobs ON jobs.id = job CROSS JOIN tasks ON tasks.id = jobs.task
    WHERE {_HAS_RUN} AND {{}} GROUP BY jobs.task, attempts.site"""
_MERGED = ", ".join(
    [f"{name} = coalesce({name} + excluded.{name}, {name}, excluded.{name})" for name in _SUMS]
    + [f"{name} = coalesce(max({name}, excluded.{name}), {name}, excluded.{name})" for name in _MAXIMA]
)


def merged(totals: Sequence[UsageTotals]) -> UsageTotals:
    """As one, under the names of the first."""
    combined: dict[str, Any] = {}
    for name in (*_SUMS, *_MAXIMA):
        known = [getattr(each, name) for each in totals if getattr(each, name) is not None]
        if known:
            combined[name] = sum(known) if name in _SUMS else max(known)
    return totals[0]._replace(**combined)


def merged_by(column: str, totals: Iterable[UsageTotals]) -> dict[str, UsageTotals]:
    """One for each workflow, task or site, in order of name."""
    groups: dict[str, list[UsageTotals]] = {}
    for each in totals:
        groups.setdefault(getattr(each, column), []).append(each)
    return {name: merged(groups[name]) for name in sorted(groups)}


def add_to_totals(db: Database, attempt_ids: Iterable[int]) -> None:
    """Call it once for each attempt, when its outcome is final."""
    ids = list(attempt_ids)
    if ids:
        selected = _OF_ATTEMPTS.format("attempts.id IN :ids")
        db.run(f"INSERT INTO usage {selected} ON CONFLICT (workflow, task, site) DO UPDATE SET {_MERGED}", ids=ids)


class StoredUsage:
    """The queries for usage."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def totals(self) -> list[UsageTotals]:
        """Of every attempt, also those of purged jobs."""
        return self._db.records(UsageTotals, "SELECT * FROM usage")

    def knows(self, workflow: str | None, task: str | None) -> bool:
        """Whether it has totals of that workflow and task. None stands for any."""
        sql = "SELECT 1 FROM usage WHERE workflow = coalesce(:workflow, workflow) AND task = coalesce(:task, task)"
        return bool(self._db.value(f"{sql} LIMIT 1", workflow=workflow, task=task))

    def of_jobs(self, job_ids: Iterable[int], ended_since: float = 0) -> list[UsageTotals]:
        condition = "job IN :ids AND ended_at >= :since AND outcome != 'running'"
        return self._db.records(UsageTotals, _OF_ATTEMPTS.format(condition), ids=job_ids, since=ended_since)
