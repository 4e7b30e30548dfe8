"""What the store says at one moment. Several forecasts, each under another steering, can start from it."""

import statistics
from collections import defaultdict

from wmcore_lite.agent.core import Agent
from wmcore_lite.config.schema import DAY
from wmcore_lite.jobs.states import State
from wmcore_lite.parameters.resources import Estimates
from wmcore_lite.parameters.settings import Sites
from wmcore_lite.policy.dependencies import name_of_task
from wmcore_lite.policy.sites import Site
from wmcore_lite.policy.steering import Steering
from wmcore_lite.reports.forecast.model import NAMELESS, Capacity
from wmcore_lite.reports.forecast.records import SiteRecord, Stint
from wmcore_lite.reports.forecast.run_times import RunTimes
from wmcore_lite.store.outlook import ActiveJob

# "Lately" is the day up to a site's last run, so that a site which was closed for a week keeps its record.
LATELY = DAY
# The latest runs that are read for a site, beyond three for each job that runs there now.
RUNS_READ = 300


class Situation:
    """The active jobs, their parents, and the record of each site."""

    def __init__(self, agent: Agent) -> None:
        store = agent.store
        self.now = agent.clock.now()
        self._steering = agent.steering()
        self._poll_interval = agent.config.agent.poll_interval
        with store.snapshot():
            self.jobs = store.outlook.active_jobs()
            self.profiles = store.profiles.get({job.profile for job in self.jobs})
            self.task_ids = {task: number for number, task in store.demand.tasks().items()}
            self.run_times = RunTimes(store.usage.totals())
            self.parents = store.gates.parents({job.gate for job in self.jobs if job.gate is not None})
            self.parent_states = store.gates.states_of({job for each in self.parents.values() for job in each.jobs})
            self.unsucceeded = self._unsucceeded_by_task(agent)
            self.records = self._records(agent)
        self._saturated = self._sites_with_a_queue()

    def _unsucceeded_by_task(self, agent: Agent) -> dict[tuple[str, str], int]:
        counts: dict[tuple[str, str], int] = defaultdict(int)
        for tally in agent.store.reports.job_counts([state for state in State if state is not State.SUCCEEDED]):
            counts[name_of_task(tally.task)] += tally.jobs
        return counts

    def _records(self, agent: Agent) -> dict[str, SiteRecord]:
        under_way: dict[str, list[Stint]] = defaultdict(list)
        for job in self.jobs:
            if job.state == "running" and job.attempt:
                stint = Stint(min(job.since or self.now, self.now), self.now, self.cores_of(job))
                under_way[job.site or NAMELESS].append(stint)
        runs = {
            site: agent.store.outlook.latest_runs(site or None, RUNS_READ + 3 * len(under_way[site]), LATELY)
            for site in sorted({NAMELESS, *under_way, *agent.known_sites()})
        }
        # The median, or one site that fails everything would make all others look bad.
        rates = [sum(run.failed for run in at_site) / len(at_site) for at_site in runs.values() if at_site]
        usual_rate = statistics.median_low(rates or [0])
        longest_gap = 2 * self._poll_interval + 60
        records = {}
        for site, at_site in runs.items():
            # One or two sites say nothing of a third.
            borrowed = usual_rate if at_site or len(rates) > 2 else 0
            records[site] = SiteRecord(at_site, under_way[site], longest_gap, borrowed)
        return records

    def cores_of(self, running: ActiveJob) -> int:
        return running.cores or self.profiles[running.profile].shape.cores

    def usual_cores(self, task: int) -> int | None:
        """How many cores the task's jobs have lately been given. Only resizable ones differ from their request."""
        runs = sum(record.runs_of[task] for record in self.records.values())
        cores = sum(record.cores_given_to[task] for record in self.records.values())
        return round(cores / runs) if runs else None

    def _sites_with_a_queue(self) -> set[str]:
        """Those that have left a job pending for a whole cycle, and so run all that they can."""
        overdue = self.now - self._poll_interval
        examples = {job.profile: job for job in self.jobs if job.status == "pending" and (job.since or 0) <= overdue}
        lists: set[Sites] = set()
        for job in examples.values():
            estimates = Estimates(job.memory_mb, job.wall_minutes)
            lists.add(self._steering.placement(self.profiles[job.profile], estimates).sites)
        return {site for site in self.records if any(sites.allows(site) for sites in lists)}

    def capacities(self, steering: Steering) -> dict[str, Capacity]:
        """Of each site that has running slots, or has run a job."""
        found = {}
        for name, record in self.records.items():
            capacity = self._capacity(steering.site(name), record)
            if capacity:
                planned = steering.controls.downtimes.get(name, ())
                capacity.downtimes = tuple(each for each in planned if each.still_holds(self.now))
                found[name] = capacity
        return found

    def _capacity(self, site: Site, record: SiteRecord) -> Capacity | None:
        limits = site.limits
        of_types = {name: slots.running_slots for name, slots in limits.task_types.items() if slots.running_slots}
        if not limits.running_slots:
            if record.cores:
                return Capacity(record, cores=record.cores, jobs_of_type=of_types)
            return Capacity(record, jobs=sum(of_types.values()), jobs_of_type=of_types) if of_types else None
        # A scheduler with cores to spare also starts the jobs that were sent as pending ones.
        most_sent = limits.running_slots + (limits.pending_slots or 0)
        jobs = max(limits.running_slots, min(record.jobs, most_sent))
        if site.name in self._saturated and record.cores:
            return Capacity(record, jobs=most_sent, cores=record.cores, jobs_of_type=of_types)
        return Capacity(record, jobs=jobs, jobs_of_type=of_types)
