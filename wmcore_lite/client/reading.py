"""The methods of `Client` that report on the present, and on what is to come."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from wmcore_lite.client import arguments, names
from wmcore_lite.client.arguments import Ids, Names, Since, Stop
from wmcore_lite.client.base import ClientBase
from wmcore_lite.client.selecting import selection
from wmcore_lite.client.type_checks import checked
from wmcore_lite.clock import never, pause
from wmcore_lite.jobs.states import ACTIVE_STATES
from wmcore_lite.reports.forecast import Forecast
from wmcore_lite.reports.jobs import JobInfo, job_infos
from wmcore_lite.reports.plugins import PluginInfo, plugin_infos
from wmcore_lite.reports.sites import SiteInfo, site_infos
from wmcore_lite.reports.status import Status, status_of
from wmcore_lite.reports.why import Explanation, explain


class ReadingMethods(ClientBase):
    """The reports. Only `why` asks a scheduler."""

    @checked
    def jobs(
        self,
        ids: Ids | None = None,
        *,
        workflow: str | None = None,
        task: str | None = None,
        state: Names = (),
        site: str | None = None,
        error_code: Ids = (),
        since: Since | None = None,
    ) -> list[JobInfo]:
        """The jobs that meet all the selectors, by id.

        `site` picks those that run, ran or may start there, and `since` those whose state has changed since then.
        """
        agent = self._for_report()
        selected = selection(agent, ids, workflow, task, state, site, error_code, since)
        return list(job_infos(agent, agent.store.reports.rows_of(selected.job_ids(agent))))

    @checked
    def iter_jobs(
        self,
        ids: Ids | None = None,
        *,
        workflow: str | None = None,
        task: str | None = None,
        state: Names = (),
        site: str | None = None,
        error_code: Ids = (),
        since: Since | None = None,
    ) -> Iterator[JobInfo]:
        """The same as `jobs`, but read a page at a time, for a very large state folder."""
        agent = self._for_report()
        selected = selection(agent, ids, workflow, task, state, site, error_code, since)
        return job_infos(agent, agent.store.reports.rows_of(selected.job_ids(agent)))

    def job(self, id: int) -> JobInfo:
        """One job. An unknown id raises UsageError."""
        agent = self._for_report()
        ids = [arguments.number("id", id)]
        names.check_jobs(agent, ids)
        return next(job_infos(agent, agent.store.reports.jobs(ids=ids)))

    @checked
    def status(self, *, workflow: str | None = None) -> Status:
        """The agent by backend, site and workflow, with its problems. For one `workflow`, it has a `forecast`."""
        agent = self._for_report()
        if workflow is None:
            return status_of(agent)
        from wmcore_lite.reports.forecast.forecasting import forecast_of

        names.check_workflow(agent, workflow)
        status = status_of(agent, workflow)
        if not status.jobs.active:
            return status
        return msgspec.structs.replace(status, forecast=forecast_of(agent).workflows.get(workflow))

    @checked
    def forecast(self, *, drain: Names = (), priorities: Mapping[str, int] | None = None) -> Forecast:
        """When each workflow finishes: as things stand, or if these sites were drained and these priorities set."""
        from wmcore_lite.reports.forecast.forecasting import forecast_of, supposing

        agent = self._for_report()
        typed = arguments.optional_names(drain, "drain")
        drained = names.resolve_sites(agent, typed) if typed else []
        numbers = {}
        for workflow, priority in (priorities or {}).items():
            names.check_workflow(agent, str(workflow))
            numbers[str(workflow)] = arguments.number("priority", priority)
        if not (drained or numbers):
            return forecast_of(agent)
        return forecast_of(agent, supposing(agent.steering(), drained, numbers))

    @checked
    def why(
        self,
        ids: Ids | None = None,
        *,
        workflow: str | None = None,
        task: str | None = None,
        state: Names = (),
        site: str | None = None,
        error_code: Ids = (),
        since: Since | None = None,
    ) -> list[Explanation]:
        """Why the selected jobs are not running. Jobs with one answer share an explanation.

        With no ids and no selector, it explains every job that has not ended.
        """
        agent = self._for_report()
        selected = selection(agent, ids, workflow, task, state, site, error_code, since)
        if selected.is_empty:
            return explain(agent, list(agent.store.reports.jobs(states=ACTIVE_STATES)), None)
        return explain(agent, list(agent.store.reports.rows_of(selected.job_ids(agent))), selected.whole_workflow)

    def sites(self) -> list[SiteInfo]:
        """Each site's state and limits, and the jobs that count against them."""
        return site_infos(self._for_report())

    def rules(self) -> dict[str, Any]:
        """A copy of the steering document in force, as `apply_rules` takes it."""
        document: dict[str, Any] = msgspec.json.decode(
            msgspec.json.encode(self._for_report().steering().controls.document)
        )
        return document

    def report(self) -> str:
        """One self-contained HTML page: jobs over time, sites, workflows, failures and usage."""
        from wmcore_lite.reports.page import page

        return page(self._for_report())

    def metrics(self) -> str:
        """The status in Prometheus's text format. A database that cannot be read shows as `wmlite_store_up 0`."""
        from wmcore_lite.reports.metrics import metrics_text

        self._check_folder(may_be_new=False)
        return metrics_text(self._config.state)

    @checked
    def serve_metrics(self, address: str | int, *, stop: Stop = never) -> None:
        """Serve the metrics at PORT or HOST:PORT until `stop` returns true. It runs no cycle."""
        from wmcore_lite.reports.metrics import serving

        self._check_folder(may_be_new=False)
        with serving(self._config.state, str(address)):
            pause(math.inf, stop)

    @staticmethod
    def plugins() -> list[PluginInfo]:
        """The installed plugins, what each can edit in place, and the error of any that fails to load."""
        return plugin_infos()
