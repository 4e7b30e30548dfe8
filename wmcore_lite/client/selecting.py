"""The selectors that `jobs`, `why`, `kill`, `resubmit` and `usage` share."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from wmcore_lite.agent.core import Agent
from wmcore_lite.client import arguments, names
from wmcore_lite.client.arguments import Ids, Names, Since
from wmcore_lite.client.changing import flags
from wmcore_lite.errors import UsageError, suggestion
from wmcore_lite.jobs.states import State
from wmcore_lite.reports.jobs import ids_at_site
from wmcore_lite.wording import timestamp

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    """Checked selectors. A job must meet them all, and one that is None or empty leaves no job out."""

    ids: Sequence[int] | None  # But an empty list of ids means no job.
    workflow: str | None
    task: str | None
    states: Sequence[State]
    site: str | None
    error_codes: Sequence[int]
    since: float | None

    @property
    def has_filters(self) -> bool:
        """Whether it has a selector besides the ids and the workflow."""
        return bool(self.states or self.error_codes) or (self.task, self.site, self.since) != (None, None, None)

    @property
    def is_empty(self) -> bool:
        return self.ids is None and self.workflow is None and not self.has_filters

    @property
    def whole_workflow(self) -> str | None:
        """The workflow, if nothing else narrows it."""
        return None if self.ids is not None or self.has_filters else self.workflow

    def job_ids(self, agent: Agent) -> list[int]:
        """In order."""
        ids = agent.store.reports.job_ids(
            ids=self.ids,
            workflow=self.workflow,
            task=self.task,
            states=self.states,
            error_codes=self.error_codes,
            changed_since=self.since,
        )
        return ids if self.site is None else ids_at_site(agent, ids, self.site)


def selection(
    agent: Agent,
    ids: Ids | None,
    workflow: str | None,
    task: str | None,
    state: Names,
    site: str | None,
    error_code: Ids,
    since: Since | None,
    *,
    for_change: bool = False,
    purged_too: bool = False,
) -> Selection:
    """A change refuses a site that nothing names, and a selection of nothing but defaults.

    With `purged_too`, a name is also known if it only has usage left.
    """
    chosen = arguments.optional_ids(ids)
    states = [arguments.member(State, each) for each in arguments.optional_names(state, "state") or ()]
    error_codes = arguments.error_codes(error_code)
    for name, given, read in (("state", state, states), ("error_code", error_code, error_codes)):
        if for_change and not read and given not in ((), None):  # A list that came out empty must not widen a kill.
            raise UsageError(f"{name}: is empty; leave it out to select by the others alone")
    names.check_jobs(agent, chosen or ())
    if not (purged_too and agent.store.usage.knows(workflow, task)):
        names.check_task(agent, workflow, task)
    if site is not None:
        site = _site(agent, site, for_change)
    moment = None if since is None else arguments.since(since, agent.clock.now())
    selected = Selection(chosen, workflow, task, states, site, error_codes, moment)
    if for_change and selected.is_empty:
        raise UsageError("give job ids, --workflow or another selector")
    return selected


def words_of(selected: Selection) -> list[object]:
    """As they are typed on the command line."""
    options = flags(
        workflow=selected.workflow,
        task=selected.task,
        state=selected.states,
        site=selected.site,
        error_code=selected.error_codes,
        since=timestamp(selected.since),
    )
    return [*(selected.ids or ()), *options]


def _site(agent: Agent, typed: str, for_change: bool) -> str:
    if "," in typed:
        raise arguments.wrong("site", "one name", typed)
    known = agent.known_sites()
    site = names.spelling_among(known, typed)
    if site in known:
        return site
    nearest = suggestion(typed, known)
    if for_change:  # Every job with no site list "may start" at a mistyped site.
        raise UsageError(f"no site {typed!r}{nearest}")
    if nearest:
        log.warning("no job or config names %r%s", typed, nearest)
    return typed
