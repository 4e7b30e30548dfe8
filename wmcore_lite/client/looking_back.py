"""The methods of `Client` that report on what has happened."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import overload

from wmcore_lite.agent.core import Agent
from wmcore_lite.client import arguments, names
from wmcore_lite.client.arguments import Ids, Names, Since, Stop
from wmcore_lite.client.base import ClientBase
from wmcore_lite.client.selecting import Selection, selection
from wmcore_lite.client.type_checks import checked
from wmcore_lite.clock import never, pause
from wmcore_lite.errors import UsageError
from wmcore_lite.jobs.job import Job
from wmcore_lite.reports import logs
from wmcore_lite.reports.details import JobDetails, job_details
from wmcore_lite.reports.events import FeedEvent, feed_events
from wmcore_lite.reports.jobs import JobEvent, OperatorAction, job_events, operator_action
from wmcore_lite.reports.usage import GROUPINGS, UsageInfo, usage_infos
from wmcore_lite.store.usage import UsageTotals

EVENTS_IN_A_PAGE = 2000
SECONDS_BETWEEN_LOOKS = 0.5


class LookingBackMethods(ClientBase):
    """A job's attempts and logs, the history, usage and the feed of events."""

    def show(self, id: int) -> JobDetails:
        """One job whole: its dict, what is asked for it now, each attempt, and its files."""
        agent = self._for_report()
        return job_details(agent, _stored_job(agent, id))

    @checked
    def log_file(self, id: int, *, stderr: bool = False, attempt: int | None = None) -> Path:
        """The file of a payload's standard output or error. With no `attempt`, of the latest that has left one."""
        agent = self._for_report()
        number = arguments.optional_number("attempt", attempt)
        return logs.log_file(agent, _stored_job(agent, id), number, stderr=stderr)

    @checked
    def logs(self, id: int, *, stderr: bool = False, attempt: int | None = None) -> str:
        """The text of that file."""
        file = self.log_file(id, stderr=stderr, attempt=attempt)
        try:
            return file.read_bytes().decode(errors="replace")
        except OSError as error:
            raise UsageError(f"{file}: {error.strerror}") from None

    @overload
    def history(self, id: int) -> list[JobEvent]: ...
    @overload
    def history(self, id: None = None) -> list[OperatorAction]: ...
    def history(self, id: int | None = None) -> list[JobEvent] | list[OperatorAction]:
        """Every change of one job's state; or, with no id, what operators have asked for."""
        agent = self._for_report()
        if id is None:
            return list(map(operator_action, agent.store.controls.actions()))
        return job_events(agent, _known_id(agent, id))

    @checked
    def usage(
        self,
        ids: Ids | None = None,
        *,
        by: str = "workflow",
        workflow: str | None = None,
        task: str | None = None,
        state: Names = (),
        site: str | None = None,
        error_code: Ids = (),
        since: Since | None = None,
    ) -> list[UsageInfo]:
        """What attempts have used, `by` workflow, task or site. Here `site` and `since` pick attempts, and not jobs.

        Purged jobs count too, unless ids, `state`, `error_code` or `since` are given.
        """
        agent = self._for_report()
        grouping = by.strip().lower()
        if grouping not in GROUPINGS:
            raise arguments.wrong("by", "workflow, task or site", by)
        selected = selection(agent, ids, workflow, task, state, site, error_code, since, purged_too=True)
        return usage_infos(agent, _usage_totals(agent, selected), grouping)

    @checked
    def events(self, after: str | None = None, *, limit: int | None = None) -> list[FeedEvent]:
        """The changes of job state, in order: those after the event with that cursor, or all that are kept.

        It raises CursorError if a purge or a restore has outrun the cursor.
        """
        most = arguments.optional_number("limit", limit)
        return list(itertools.islice(self.iter_events(after), most))

    @checked
    def iter_events(self, after: str | None = None, *, follow: bool = False, stop: Stop = never) -> Iterator[FeedEvent]:
        """The same, read a page at a time. With `follow`, it waits for more until `stop` returns true."""
        first_page = feed_events(self._for_report(), after, EVENTS_IN_A_PAGE)  # A bad cursor fails at the call.
        return self._events_from(first_page, after, follow, stop)

    def _events_from(self, page: list[FeedEvent], cursor: str | None, follow: bool, stop: Stop) -> Iterator[FeedEvent]:
        while True:
            yield from page
            if page:
                cursor = page[-1].cursor
            if len(page) < EVENTS_IN_A_PAGE:
                if not follow:
                    return
                self._let_go_of_database()
                pause(SECONDS_BETWEEN_LOOKS, stop)
            if stop():
                return
            page = feed_events(self._for_report(), cursor, EVENTS_IN_A_PAGE)


def _known_id(agent: Agent, given: int) -> int:
    job_id = arguments.number("id", given)
    names.check_jobs(agent, [job_id])
    return job_id


def _stored_job(agent: Agent, given: int) -> Job:
    job_id = _known_id(agent, given)
    job = agent.store.jobs.specs([job_id]).get(job_id)
    if job is None:
        raise UsageError(f"the stored dict of job {job_id} is damaged; see `wmlite check`")
    return job


def _usage_totals(agent: Agent, selected: Selection) -> list[UsageTotals]:
    if selected.ids is not None or selected.states or selected.error_codes or selected.since is not None:
        job_ids = dataclasses.replace(selected, site=None, since=None).job_ids(agent)
        totals = agent.store.usage.of_jobs(job_ids, selected.since or 0)
    else:
        totals = agent.store.usage.totals()
    return [
        each
        for each in totals
        if selected.workflow in (None, each.workflow)
        and selected.task in (None, each.task)
        and selected.site in (None, each.site)
    ]
