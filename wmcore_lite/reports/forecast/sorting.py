"""Sorts the active jobs by what each waits for, under one steering."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from wmcore_lite.config.schema import SiteState
from wmcore_lite.jobs.states import State
from wmcore_lite.parameters.resources import DEFAULT_WALL_MINUTES, Estimates
from wmcore_lite.parameters.settings import Sites
from wmcore_lite.policy.active_limits import ActiveLimits
from wmcore_lite.policy.dependencies import Parents, TaskName, name_of_task
from wmcore_lite.policy.outcomes import OutcomeKind
from wmcore_lite.policy.profile import Profile
from wmcore_lite.policy.retries import max_retries_of
from wmcore_lite.policy.sizing import Sizing
from wmcore_lite.policy.steering import Steering
from wmcore_lite.policy.stranding import no_site_reason
from wmcore_lite.reports.forecast.model import NAMELESS, Capacity, Gate, Job, Kind, Work
from wmcore_lite.reports.forecast.situation import Situation
from wmcore_lite.store.format.outcomes import OUTCOME
from wmcore_lite.store.outlook import ActiveJob
from wmcore_lite.wording import some

# A job that has run for longer than expected is given this much of its expected time again.
OVERDUE_SHARE = 0.1


@dataclass
class _Judged:
    """What holds for all jobs of one profile."""

    profile: Profile
    sizing: Sizing
    cores: int
    pace: float | None
    keeps_its_time: bool  # Nothing changes the wall time that its jobs ask for.
    kinds: dict[object, Kind]  # By the size limits that a job exceeds.


class Sorter:
    """Makes the work of one forecast."""

    def __init__(self, situation: Situation, steering: Steering, capacities: Mapping[str, Capacity]) -> None:
        self._situation = situation
        # The simulation applies downtimes as their times come.
        self._steering = Steering(steering.config, replace(steering.controls, downtimes={}))
        self._capacities = capacities
        self._has_downtimes = any(capacity.downtimes for capacity in capacities.values())
        self._sites_with_slots = {name for name, site in steering.sites.items() if site.has_slots}
        self._limits = ActiveLimits(steering.controls.edits.values(), ())
        self._work = Work()
        self._gates = {number: self._gate(parents) for number, parents in situation.parents.items()}

    def _gate(self, parents: Parents) -> Gate:
        situation = self._situation
        tasks = [task for task in parents.tasks if situation.unsucceeded.get(task)]
        jobs = [job for job in parents.jobs if situation.parent_states.get(job) != State.SUCCEEDED]
        unmet: list[int | TaskName] = [*tasks, *jobs]
        gate = Gate(unmet=len(unmet))
        for parent in unmet:
            self._work.gates_after.setdefault(parent, []).append(gate)
        self._work.jobs_of_task.update({task: situation.unsucceeded[task] for task in tasks})
        return gate

    def work(self) -> Work:
        work, now = self._work, self._situation.now
        judged = {number: self._judge(profile) for number, profile in self._situation.profiles.items()}
        queued: list[tuple[float, Job]] = []
        workflows = []
        for place, row in enumerate(self._situation.jobs):
            if row.ordered and OUTCOME.decode(row.ordered).kind is OutcomeKind.KILL:
                continue
            job = self._job(row, place, judged[row.profile])
            workflows.append(job.kind.workflow)
            if row.state == "running" and self._goes_on(row):
                work.running.append(self._running(row, job))
            elif row.is_held_for_good or not job.kind.sites:
                self._note_stuck(row, job)
            elif row.attempt:
                queued.append((row.batch_number or math.inf, job))
            elif row.gate is not None and self._gates[row.gate].unmet:
                self._gates[row.gate].jobs.append(job)
            elif row.not_before and row.not_before > now:
                work.cooling.append((job, row.not_before))
            else:
                work.ready.append(job)
        queued.sort(key=lambda pair: pair[0])
        work.queued = [job for _, job in queued]
        work.jobs_of_workflow = Counter(workflows)
        return work

    def _judge(self, profile: Profile) -> _Judged:
        sizing = self._steering.sizing(profile)
        keeps_its_time = not (sizing.rules or sizing.edit or sizing.least.wall_minutes or profile.shape.resizable)
        pace = self._situation.run_times.pace(name_of_task(profile.task))
        if pace is None:
            self._work.estimated_tasks.add(name_of_task(profile.task))
        return _Judged(profile, sizing, sizing.needs(Estimates(1, 1)).cores, pace, keeps_its_time, {})

    def _job(self, row: ActiveJob, place: int, judged: _Judged) -> Job:
        exceeded = judged.sizing.limits and judged.sizing.exceeded(Estimates(row.memory_mb, row.wall_minutes))
        kind = judged.kinds.get(exceeded)
        if kind is None:
            kind = judged.kinds[exceeded] = self._kind(row, judged)
        if judged.pace is None:
            core_seconds = self._estimated_core_seconds(row, judged, kind)
        else:
            core_seconds = 60 * row.wall_minutes * judged.cores * judged.pace
        wall_seconds = self._wall_seconds(row, judged) if self._has_downtimes else 0
        return Job(row.id, place, kind, core_seconds / kind.cores, wall_seconds, row.retries_spent)

    def _estimated_core_seconds(self, row: ActiveJob, judged: _Judged, kind: Kind) -> float:
        minutes = row.wall_minutes
        if not judged.keeps_its_time:
            minutes = judged.sizing.needs(Estimates(row.memory_mb, minutes)).wall_minutes
        if minutes == DEFAULT_WALL_MINUTES:
            return self._situation.run_times.core_seconds_without_estimate(kind.task_name, judged.cores)
        return 60 * minutes * judged.cores

    def _wall_seconds(self, row: ActiveJob, judged: _Judged) -> int:
        if judged.keeps_its_time:
            return 60 * row.wall_minutes
        needs = judged.sizing.needs(Estimates(row.memory_mb, row.wall_minutes))
        return 60 * needs.wall_minutes_on(needs.min_cores)

    def _kind(self, row: ActiveJob, judged: _Judged) -> Kind:
        profile = judged.profile
        task = profile.task
        placement = self._steering.placement(profile, Estimates(row.memory_mb, row.wall_minutes))
        sites = self._usable(placement.sites)
        task_id = self._situation.task_ids.get(task, 0)
        cores = judged.cores
        if profile.shape.resizable:
            cores = self._situation.usual_cores(task_id) or cores
        kind = Kind(
            task=task,
            task_id=task_id,
            task_name=name_of_task(task),
            workflow=task.workflow or "",
            priority=self._steering.priority(task),
            cores=cores,
            sites=sites,
            anywhere=placement.sites.only is None,
            max_retries=0 if profile.by_caller else max_retries_of(profile, self._steering.config),
            listed_sites=len(self._steering.own_sites(profile)),
            waits_in_agent=sites <= self._sites_with_slots or bool(self._limits.bearing_on(task)),
        )
        self._work.kinds.append(kind)
        return kind

    def _usable(self, sites: Sites) -> frozenset[str]:
        if sites.only is None:
            return frozenset(filter(self._steering.takes_unlisted_jobs, filter(sites.allows, self._capacities)))
        usable = self._capacities.keys() & sites.only
        if sites.only and not usable:  # Its scheduler may run it without saying where.
            usable = self._capacities.keys() & {NAMELESS}
        return frozenset(usable)

    def _goes_on(self, row: ActiveJob) -> bool:
        return not row.ordered and self._steering.site(row.site or NAMELESS).state is not SiteState.ABORTED

    def _running(self, row: ActiveJob, job: Job) -> tuple[Job, str, int, float]:
        if not row.attempt:  # Only its post command is left.
            return job, NAMELESS, 0, 0
        now = self._situation.now
        cores = self._situation.cores_of(row)
        expected = job.seconds
        if self._situation.profiles[row.profile].shape.resizable:
            expected *= job.kind.cores / cores
        to_go = (row.since or now) + expected - now
        return job, row.site or NAMELESS, cores, to_go if to_go > 0 else OVERDUE_SHARE * expected

    def _note_stuck(self, row: ActiveJob, job: Job) -> None:
        if job.kind.workflow not in self._work.stuck:
            self._work.stuck[job.kind.workflow] = f"Job {row.id}: {self._why_stuck(row)}"

    def _why_stuck(self, row: ActiveJob) -> str:
        if row.is_held_for_good:
            return "It is held"
        profile, estimates = self._situation.profiles[row.profile], Estimates(row.memory_mb, row.wall_minutes)
        sites = self._steering.placement(profile, estimates).sites
        if sites.nowhere:
            return no_site_reason(self._steering.blocks(profile, estimates))
        place = f"at {some(sites.only, 3)}" if sites.only else "at an open site"
        return f"No job has run {place} yet, and `site set SITE --running-slots N` has not said how many can"
