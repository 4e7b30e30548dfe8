"""The report behind `forecast`. It plays the active jobs to their end on a model of the sites, and changes nothing."""

from collections.abc import Mapping

from wmcore_lite.reports.result import Result


class WorkflowForecast(Result, frozen=True, kw_only=True):
    """When a workflow's active `jobs` will have ended, and when the next starts. Times are in seconds from now."""

    jobs: int
    finishes_in: int | None  # None if it cannot finish, and `reason` then says why.
    finishes_at: str | None
    next_start_in: int | None  # None if no job is left that can start.
    delay: int | None = None  # Under a supposed change, against how things stand.
    reason: str | None


class Forecast(Result, frozen=True, kw_only=True):
    """A forecast for each workflow that has active jobs, made at `time` on the agent's clock."""

    time: str
    workflows: Mapping[str, WorkflowForecast]
    assumptions: tuple[str, ...]
