"""The report behind `status`: the agent at a glance, from the store alone."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from wmcore_lite.agent import proxy
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.cycle.site_health import RecentResults, recent_results
from wmcore_lite.config.schema import SiteState
from wmcore_lite.jobs.states import ACTIVE_STATES, State
from wmcore_lite.parameters.settings import Sites
from wmcore_lite.policy.controls import Stamp
from wmcore_lite.policy.rules import ManualEdit
from wmcore_lite.reports import shapes
from wmcore_lite.reports.forecast import WorkflowForecast
from wmcore_lite.reports.jobs import OperatorAction, operator_action
from wmcore_lite.reports.result import Counts, Result, by_state, counts_by_name, frozen
from wmcore_lite.reports.sites import drained_until, state_of
from wmcore_lite.store.backends import BackendRecord
from wmcore_lite.store.refusals import RefusalKind
from wmcore_lite.store.reports import JobCount
from wmcore_lite.wording import in_words, timestamp

# A healthy poller may be this many intervals late, and a minute more.
CYCLES_OF_GRACE = 3
MOST_REFUSALS = 20
NO_CYCLE_YET = "No cycle has run"


class SiteStatus(Counts, frozen=True, kw_only=True):
    """A site's jobs and health. Idle demand counts an unstarted job at every site where it may start."""

    state: str
    idle_jobs: int
    idle_cores: int
    recent_jobs: int
    recent_failures: int
    failing: bool
    drained_until: str | None


class BackendStatus(Counts, frozen=True, kw_only=True):
    """A backend's jobs, and how its last turn went."""

    plugin: str
    ok: bool
    problem: str | None
    problem_since: str | None
    last_answer: str | None
    full: bool


class RefusedJobs(Result, frozen=True, kw_only=True):
    """Waiting jobs that a backend would not take, for one reason. `full` marks a limit on the number of jobs."""

    backend: str
    jobs: int
    reason: str
    full: bool


class EditInForce(Result, frozen=True, kw_only=True):
    """What `edit` has set for a workflow or a task."""

    workflow: str | None
    task: str | None
    overrides: Mapping[str, int | tuple[str, ...]]


class PauseInForce(Result, frozen=True, kw_only=True):
    """A paused workflow, or with None the whole agent."""

    workflow: str | None
    since: str
    by: str
    reason: str | None


class Status(Result, frozen=True, kw_only=True):
    """The whole agent at a glance. It is healthy if it has no `problems`."""

    agent: str
    last_cycle: str | None
    last_cycle_age: float | None
    last_cycle_seconds: float | None
    jobs: Counts
    stranded: int
    refused: tuple[RefusedJobs, ...]
    proxy_seconds_left: int | None
    being_removed: int
    unapplied: tuple[OperatorAction, ...]
    rules: int
    edits: tuple[EditInForce, ...]
    workflows: Mapping[str, Counts]
    sites: Mapping[str, SiteStatus]
    backends: Mapping[str, BackendStatus]
    warnings: tuple[str, ...]
    problems: tuple[str, ...] = ()
    paused: tuple[PauseInForce, ...] = ()
    forecast: WorkflowForecast | None = None  # Only in the status of one workflow, while it has active jobs.


@dataclass
class _Demand:
    """The unstarted jobs and their cores, by site; and how many have no site."""

    jobs: Counter[str] = field(default_factory=Counter)
    cores: Counter[str] = field(default_factory=Counter)
    stranded: int = 0


def status_of(agent: Agent, workflow: str | None = None) -> Status:
    """With a `workflow`, only its jobs are counted."""
    store, steering = agent.store, agent.steering()
    tallies = [tally for tally in store.reports.job_counts() if workflow in (None, tally.task.workflow)]
    totals = Counter[State]()
    for tally in tallies:
        totals[tally.state] += tally.jobs
    records = agent.backend_records()
    # A simulated clock runs ahead, and asking it would mean loading its plugin.
    now = max([time.time(), *(record.answered_at or 0 for record in records.values())])
    ended_at = store.recall("cycle_ended_at")
    unapplied = store.controls.actions(after=min(record.applied_version or 0 for record in records.values()))
    demand = _idle_demand(agent, workflow)
    status = Status(
        agent=agent.name,
        last_cycle=timestamp(ended_at),
        last_cycle_age=ended_at and round(time.time() - ended_at, 1),
        last_cycle_seconds=store.recall("cycle_seconds"),
        jobs=Counts(**by_state(totals)),
        stranded=demand.stranded,
        refused=_refused(agent),
        proxy_seconds_left=proxy.seconds_left(agent.config),
        being_removed=store.removals.count_ordered(),
        unapplied=tuple(map(operator_action, unapplied)),
        rules=len(list(steering.rulebook.names())),
        edits=tuple(map(_edit_in_force, steering.controls.edits.values())),
        workflows=_workflows(tallies),
        sites=_sites(agent, tallies, demand, now),
        backends=_backends(records, tallies),
        warnings=(*proxy.warnings(agent.config), *shapes.warnings(agent)),
        paused=tuple(_pause_in_force(key, pause.stamp) for key, pause in sorted(steering.pauses.items())),
    )
    patience = patience_of(agent)
    silent = [name for name, record in records.items() if now - (record.answered_at or now) > patience]
    overdue = [action for action in unapplied if now - action.at > patience]
    # WMAgent's own status poller calls us only while it has jobs.
    resting = agent.config.submit.under_wmagent and not any(status.jobs[state] for state in ACTIVE_STATES)
    problems = [] if resting else list(_late_cycles(status, patience))
    problems += _cycle_problems(status, patience, silent, len(overdue))
    problems += _submit_problems(agent, status)
    return replace(status, problems=tuple(problems))


def patience_of(agent: Agent) -> float:
    """The seconds after which a cycle or a change is overdue."""
    return CYCLES_OF_GRACE * agent.config.agent.poll_interval + 60


def _refused(agent: Agent) -> tuple[RefusedJobs, ...]:
    return tuple(
        RefusedJobs(backend=each.backend, jobs=each.jobs, reason=each.reason, full=each.kind == RefusalKind.FULL)
        for each in agent.store.refusals.counts()[:MOST_REFUSALS]
    )


def _pause_in_force(key: str, stamp: Stamp) -> PauseInForce:
    return PauseInForce(workflow=key or None, since=timestamp(stamp.at), by=stamp.by, reason=stamp.reason)


def _edit_in_force(edit: ManualEdit) -> EditInForce:
    overrides: dict[str, int | tuple[str, ...] | None] = {
        "cores": edit.overrides.cores,
        "memory_mb": edit.overrides.memory_mb,
        "wall_minutes": edit.overrides.wall_minutes,
        "sites": edit.overrides.sites,
        "max_active": edit.max_active,
    }
    stated = {key: value for key, value in overrides.items() if value is not None}
    return EditInForce(workflow=edit.workflow, task=edit.task, overrides=frozen(stated))


def _workflows(tallies: Sequence[JobCount]) -> Mapping[str, Counts]:
    counts = counts_by_name((tally.task.workflow or "", tally.state, tally.jobs) for tally in tallies)
    return frozen({name: Counts(**by_state(counts[name])) for name in sorted(counts)})


def _backends(records: Mapping[str, BackendRecord], tallies: Sequence[JobCount]) -> Mapping[str, BackendStatus]:
    counts = counts_by_name((tally.backend, tally.state, tally.jobs) for tally in tallies)
    backends = {}
    for name, record in records.items():
        backends[name] = BackendStatus(
            plugin=record.config["plugin"],
            ok=record.problem is None,
            problem=record.problem,
            problem_since=timestamp(record.problem_since),
            last_answer=timestamp(record.answered_at),
            full=bool(record.full),
            **by_state(counts.get(name, Counter[State]())),
        )
    return frozen(backends)


def _idle_demand(agent: Agent, workflow: str | None) -> _Demand:
    steering = agent.steering()
    jobs_by_list, cores_by_list = Counter[Sites](), Counter[Sites]()
    for whole in agent.store.demand.all():
        task = whole.profile.task
        if workflow not in (None, task.workflow) or steering.pause_of(task) is not None:
            continue
        sizing = steering.sizing(whole.profile)
        for part in agent.store.demand.split(whole, sizing.split(whole.estimates)):
            if part.unstarted:
                sites = steering.placement(part.profile, part.estimates.lowest).sites
                jobs_by_list[sites] += part.unstarted
                cores_by_list[sites] += part.unstarted * sizing.needs(part.estimates.lowest).cores
    known = {*steering.sites, *agent.store.jobs.named_sites(), *agent.store.reports.counted_sites()}
    demand = _Demand()
    for sites, jobs in jobs_by_list.items():
        if sites.nowhere:
            demand.stranded += jobs
            continue
        for site in sites.only or filter(sites.allows, known):
            demand.jobs[site] += jobs
            demand.cores[site] += cores_by_list[sites]
    return demand


def _sites(agent: Agent, tallies: Sequence[JobCount], demand: _Demand, now: float) -> Mapping[str, SiteStatus]:
    """Those that have jobs or demand, or are not in order."""
    steering, results = agent.steering(), recent_results(agent, now)
    counts = counts_by_name((tally.site, tally.state, tally.jobs) for tally in tallies if tally.site)
    closed = [name for name, site in steering.sites.items() if site.state is not SiteState.NORMAL]
    failing = [name for name, recent in results.items() if recent.failing]
    auto_drained = [name for name, auto_drain in steering.controls.auto_drains.items() if auto_drain.active]
    sites = {}
    for name in sorted({*counts, *demand.jobs, *closed, *failing, *auto_drained}):
        recent = results.get(name, RecentResults(0, 0, False))
        sites[name] = SiteStatus(
            state=state_of(steering, name),
            idle_jobs=demand.jobs[name],
            idle_cores=demand.cores[name],
            recent_jobs=recent.ended,
            recent_failures=recent.failed,
            failing=recent.failing,
            drained_until=drained_until(steering, name),
            **by_state(counts.get(name, Counter[State]())),
        )
    return frozen(sites)


def _late_cycles(status: Status, patience: float) -> Iterator[str]:
    age = status.last_cycle_age
    if age is None:
        yield NO_CYCLE_YET
    elif age > patience:
        yield f"The last cycle was {in_words(age)} ago"


def _cycle_problems(status: Status, patience: float, silent: Sequence[str], overdue: int) -> Iterator[str]:
    age = status.last_cycle_age
    cycles_go_on = age is not None and age <= patience
    for name, backend in status.backends.items():
        if not backend.ok:
            yield f"Backend {name} is in trouble since {backend.problem_since}: {backend.problem}"
        elif name in silent and cycles_go_on:
            yield f"Backend {name} has not finished a turn since {backend.last_answer}"
    if overdue:
        yield f"{overdue} change(s) have been waiting for over {in_words(patience)} to be applied"
    for name, site in status.sites.items():
        if site.failing:
            yield f"Site {name} is failing: {site.recent_failures} of its last {site.recent_jobs} jobs"


def _submit_problems(agent: Agent, status: Status) -> Iterator[str]:
    """What keeps jobs out of a scheduler that answers."""
    left = status.proxy_seconds_left
    if left is not None and left <= 0:
        yield f"The proxy {agent.config.submit.proxy} expired {in_words(-left)} ago"
    refused = [each for each in status.refused if not each.full]
    if refused:
        yield f"{sum(each.jobs for each in refused):,} job(s) cannot be submitted: {refused[0].reason}"
    cooling_off = agent.store.jobs.after_site_faults()
    if cooling_off:
        _, reason = cooling_off[0]
        yield f"{len(cooling_off):,} job(s) wait to try again: {reason}"
