"""Checks the names and ids that a caller gives. A drain or a kill of a mistyped name would seem to work."""

import logging
from collections.abc import Collection

from wmcore_lite.agent.core import Agent
from wmcore_lite.errors import UsageError, suggestion
from wmcore_lite.jobs import task_types, values

log = logging.getLogger(__name__)

# How alike two names must be, from 0 to 1, for one to be offered for the other; and to be taken for a typo of it.
SOMEWHAT_ALIKE = 0.6
LOOKS_MISTYPED = 0.8
MOST_IDS_NAMED = 20


def check_workflow(agent: Agent, workflow: str) -> None:
    known = {*agent.store.reports.workflow_names(), *agent.steering().controls.workflows}
    if workflow not in known:
        raise UsageError(f"no workflow {workflow!r}{suggestion(workflow, known)}")


def check_task(agent: Agent, workflow: str | None, task: str | None) -> None:
    if workflow is not None:
        check_workflow(agent, workflow)
    if task is None:
        return
    tasks = agent.store.tasks.all().values()
    known = {each.name for each in tasks if each.name and workflow in (None, each.workflow)}
    if task not in known:
        raise UsageError(f"no task {task!r}{suggestion(task, known)}")


def check_jobs(agent: Agent, ids: Collection[int]) -> None:
    unknown = sorted(set(ids).difference(agent.store.reports.job_ids(ids=ids)))
    if not unknown:
        return
    message = f"no job {', '.join(map(str, unknown[:MOST_IDS_NAMED]))}"
    if len(agent.store.jobs.fingerprints(unknown)) == len(unknown):
        message += ": it ended, and was purged"
    raise UsageError(message)


def resolve_sites(
    agent: Agent, typed: Collection[str], *, new: bool | None = None, introduces: bool = False
) -> list[str]:
    """The names as they are spelled here.

    With `new`, any name passes. Where the command `introduces` sites, or jobs may run anywhere, an unknown name passes
    with a warning, unless it is close to a known one. `new` is None for a command that has no such option.
    """
    if not typed:
        raise UsageError("give at least one site")
    known = agent.known_sites()
    may_be_new = introduces or not known or agent.store.jobs.some_may_run_anywhere()
    names = []
    for given in typed:
        name = spelling_among(known, _site_name(given))
        if name not in known and not new:
            _check_unknown_site(name, known, may_be_new, offers_new=new is not None)
        names.append(name)
    return list(dict.fromkeys(names))


def spelling_among(known: Collection[str], site: str) -> str:
    """The known name that differs only in letter case, if there is one."""
    if site in known:
        return site
    return next((name for name in known if name.casefold() == site.casefold()), site)


def warn_of_likely_typos(agent: Agent, sites: Collection[str]) -> None:
    known = agent.known_sites()
    for name in sorted(set(sites) - known):
        nearest = suggestion(name, known, LOOKS_MISTYPED)
        if nearest:
            log.warning("no job or config names the site %r%s", name, nearest)


def _check_unknown_site(name: str, known: Collection[str], may_be_new: bool, *, offers_new: bool) -> None:
    nearest = suggestion(name, known, LOOKS_MISTYPED if may_be_new else SOMEWHAT_ALIKE)
    if may_be_new and not nearest:
        log.warning("%s is a new site: no job or config names it", name)
    elif offers_new:
        raise UsageError(f"no site {name!r}{nearest or '.'} Add --new for one that nothing names yet")
    else:
        raise UsageError(f"no site {name!r}{nearest}")


def _site_name(typed: str) -> str:
    try:
        return values.site(typed)
    except ValueError as error:
        raise UsageError(str(error)) from None


def resolve_task_type(agent: Agent, typed: str) -> str:
    stored = (task.type for task in agent.store.tasks.all().values())
    known = {*task_types.PRIORITIES, *agent.config.task_types, *agent.steering().controls.type_priorities, *stored}
    name = task_types.canonical(typed.strip())
    if name not in known and (not name.isidentifier() or suggestion(name, known, LOOKS_MISTYPED)):
        raise UsageError(f"no task type {typed!r}{suggestion(name, known)}")
    return name
