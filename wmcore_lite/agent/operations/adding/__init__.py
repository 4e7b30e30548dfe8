"""Stores the jobs of a source: it gives them ids, puts them in order, and finds their parents."""

import functools

from wmcore_lite.agent import intake
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.operations.adding.adder import Adder, Stored
from wmcore_lite.errors import UsageError
from wmcore_lite.jobs.parsing import JobParser
from wmcore_lite.jobs.sources import JobSource


def parser_for(agent: Agent, *, by_caller: bool = False) -> JobParser:
    return JobParser(agent.config.sites, functools.partial(intake.is_stored, agent), by_caller=by_caller)


def check_takes_jobs(agent: Agent) -> None:
    if agent.config.submit.under_wmagent:
        raise UsageError(f"{agent.config.state} is WMAgent's, which gives out the job ids; name another with --state")


def add(agent: Agent, source: JobSource, *, dry_run: bool, replace: bool = False) -> Stored:
    check_takes_jobs(agent)
    return Adder(agent, source, dry_run=dry_run, replace=replace).add_all(parser_for(agent))
