"""The methods of `Client` that run cycles."""

import contextlib
import logging
from collections.abc import Callable, Collection, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING

from wmcore_lite.agent.config_in_force import poller_runs
from wmcore_lite.agent.core import Agent
from wmcore_lite.client import arguments, names
from wmcore_lite.client.adding import AddingMethods
from wmcore_lite.client.arguments import Ids, Stop
from wmcore_lite.client.results import Cycle, RunSummary
from wmcore_lite.client.type_checks import checked
from wmcore_lite.clock import never
from wmcore_lite.errors import WaitTimeoutError, is_outage
from wmcore_lite.jobs.states import ACTIVE_STATES, State
from wmcore_lite.reports import summary
from wmcore_lite.reports.jobs import JobInfo, job_infos
from wmcore_lite.reports.result import Counts, by_state, frozen
from wmcore_lite.wording import counted, some

if TYPE_CHECKING:
    from wmcore_lite.agent.loops.running import Run, RunEnd
    from wmcore_lite.jobs.sources import GivenJobs

log = logging.getLogger(__name__)


class CyclingMethods(AddingMethods):
    """`cycle`, `poll`, `run` and `wait`. Each `stop` is asked now and then, and ends the work if it returns true."""

    @checked
    def cycle(self, *, stop: Stop = never) -> Cycle:
        """Track, steer and submit once, as `poll --once` does. Beside a running poller it raises BusyError."""
        from wmcore_lite.agent.loops import polling

        agent = self._for_cycles()
        # A worker takes a moment to start, and only a submit can hang for long.
        agent.isolates_plugins = self._isolate and (agent.isolates_plugins or agent.store.jobs.any_waiting())
        with polling.only_poller(agent):
            report = polling.poll_once(agent, stop)
        jobs = Counts(**by_state(agent.store.reports.counts()))
        problems = {name: str(error) for name, error in report.problems.items()}
        outage = any(map(is_outage, report.problems.values()))
        return Cycle(submitted=report.submitted, jobs=jobs, problems=frozen(problems), outage=outage)

    @checked
    def poll(self, *, stop: Stop = never, metrics: str | int | None = None) -> None:
        """Be the state folder's poller. `metrics` is the PORT or HOST:PORT at which Prometheus metrics are served."""
        from wmcore_lite.agent.loops import polling

        agent = self._for_cycles()
        agent.isolates_plugins = True
        if metrics is None:
            metrics = agent.config.agent.metrics
        with polling.only_poller(agent), contextlib.ExitStack() as stack:
            if metrics is not None:
                from wmcore_lite.reports.metrics import serving

                stack.enter_context(serving(agent.config.state, str(metrics)))
            polling.poll_until_stopped(agent, self._config_source.read, stop)

    @checked
    def run(
        self,
        jobs: "GivenJobs | None" = None,
        *,
        workflow: str | None = None,
        only: Ids | None = None,
        progress: Callable[[Counts], None] | None = None,
        on_remark: Callable[[str], None] | None = None,
        stop: Stop = never,
    ) -> RunSummary:
        """Add any `jobs`, and then cycle until every job has ended or waits on an operator.

        With `only`, it waits for those ids alone, and may run beside a poller, which then does the work.
        `on_remark` is then told so, once.
        """
        ids = arguments.optional_ids(only)
        refused = 0
        if jobs is not None:
            refused = self.add(jobs, workflow=workflow).refused
        agent = self._for_cycles()
        names.check_jobs(agent, ids or ())
        run = self._run_for(agent, ids, progress, stop, on_remark=on_remark)
        end = run.to_end()
        return _summary(agent, ids, run, end, refused)

    def wait(self, ids: Ids, timeout: float | timedelta | None = None) -> list[JobInfo]:
        """Return these jobs once they have all ended. It cycles whenever no poller does.

        It raises WaitTimeoutError after `timeout` seconds by the agent's clock, which is virtual on a simulated pool.
        """
        awaited = arguments.ids(ids)
        seconds = arguments.timeout(timeout)
        agent = self._for_change()
        names.check_jobs(agent, awaited)
        run = self._run_for(agent, awaited, None, never, timeout=seconds)
        run.gives_up = False
        run.to_end()
        active = agent.store.reports.job_ids(ids=awaited, states=ACTIVE_STATES)
        if active:
            raise WaitTimeoutError(f"{counted(len(active))} had not ended after {seconds:g} s: {some(active)}")
        return list(job_infos(agent, agent.store.reports.jobs(ids=awaited)))

    def _for_cycles(self) -> Agent:
        if not self._config.state.exists():  # It may be a mistyped one.
            log.warning("%s is new, and has no jobs yet", self._config.state)
        return self._for_change(may_be_new=True)

    def _run_for(
        self,
        agent: Agent,
        ids: Collection[int] | None,
        progress: Callable[[Counts], None] | None,
        stop: Stop,
        *,
        timeout: float | None = None,
        on_remark: Callable[[str], None] | None = None,
    ) -> "Run":
        from wmcore_lite.agent.loops.running import Run

        def show_counts(counts: Mapping[State, int]) -> None:
            if progress:
                progress(Counts(**by_state(counts)))

        agent.isolates_plugins = self._isolate
        if ids is not None and poller_runs(agent.config.state):
            agent.store.wake_poller()
        elif ids is not None and agent.other_owner():
            log.warning("no poller runs, and only the user %s can start one", agent.other_owner())
        return Run(agent, ids, show_counts, stop, agent.deadline(timeout), on_remark or log.info)


def _summary(agent: Agent, ids: Collection[int] | None, run: "Run", end: "RunEnd", refused: int) -> RunSummary:
    return RunSummary(
        jobs=Counts(**by_state(run.counts())),
        by_workflow_and_site=summary.workflows_at_sites(agent, ids),
        failures=summary.first_failures(agent, ids),
        stuck=frozen({reason: tuple(sorted(stuck)) for reason, stuck in end.stuck.items()}),
        problem=None if end.problem is None else str(end.problem),
        outage=is_outage(end.problem),
        refused=refused,
    )
