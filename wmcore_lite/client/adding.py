"""The methods of `Client` that take jobs."""

import logging
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from wmcore_lite.agent.core import Agent
from wmcore_lite.client import arguments
from wmcore_lite.client.base import ClientBase
from wmcore_lite.client.results import Added, AgentInfo, RefusedJob
from wmcore_lite.client.type_checks import checked
from wmcore_lite.reports.result import frozen

if TYPE_CHECKING:
    from wmcore_lite.jobs.entries import Refusal
    from wmcore_lite.jobs.sources import GivenJobs, JobSource

log = logging.getLogger(__name__)

OnRefusal = Callable[[RefusedJob], None]


class AddingMethods(ClientBase):
    """`init`, `add` and `render`."""

    def init(self) -> AgentInfo:
        """Create the state folder, with a short config unless one was given. `add` and `run` do so when needed."""
        agent = self._for_change(may_be_new=True)
        agent.begin_writing()
        return agent_info(agent)

    @checked
    def add(
        self,
        jobs: "GivenJobs",
        *,
        workflow: str | None = None,
        replace: bool = False,
        dry_run: bool = False,
        on_refusal: OnRefusal | None = None,
    ) -> Added:
        """Check and store jobs: a job dict or the path of a job file, submit file, job set or DAG; or several of those.

        A job that is stored already changes nothing. With `replace`, one that differs takes the stored job's place.
        A bad job is refused alone, and `on_refusal` hears of it at once.
        """
        from wmcore_lite.agent.operations import adding

        source = _source(jobs, on_refusal, workflow)
        agent = self._for_change(dry_run=dry_run, may_be_new=True)
        stored = adding.add(agent, source, dry_run=dry_run, replace=replace)
        return Added(
            added=stored.added,
            known=stored.known,
            replaced=stored.replaced,
            refused=len(source.refusals),
            refusals=tuple(map(_refused_job, source.refusals)),
            ids=tuple(dict.fromkeys(stored.ids)),
        )

    @checked
    def render(
        self, jobs: "GivenJobs", *, workflow: str | None = None, on_refusal: OnRefusal | None = None
    ) -> Iterator[Mapping[str, str]]:
        """Each job's HTCondor submit description. It goes by the config alone, and stores nothing.

        A bad job is left out, and is logged unless `on_refusal` is given.
        """
        from wmcore_lite.jobs.parsing import JobParser
        from wmcore_lite.reports.render import rendered

        self._follow_config_file()
        source = _source(jobs, on_refusal or (lambda refused: log.warning("refused: %s", refused)), workflow)
        entries = source.entries(JobParser(self._config.sites))
        return map(frozen, rendered((entry.job for entry in entries), self._config))


def agent_info(agent: Agent) -> AgentInfo:
    plugins = {name: table["plugin"] for name, table in agent.config.backends.items()}
    return AgentInfo(name=agent.name, state=str(agent.config.state), plugins=frozen(plugins))


def _source(jobs: "GivenJobs", on_refusal: OnRefusal | None, workflow: str | None) -> "JobSource":
    from wmcore_lite.jobs.sources import JobSource

    if workflow is not None:
        workflow = arguments.workflow(workflow)
    if on_refusal is None:
        return JobSource(jobs, None, workflow)
    return JobSource(jobs, lambda refusal: on_refusal(_refused_job(refusal)), workflow)


def _refused_job(refusal: "Refusal") -> RefusedJob:
    return RefusedJob(file=refusal.file, line=refusal.line, id=refusal.id, field=refusal.field, problem=refusal.problem)
