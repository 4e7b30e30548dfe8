"""The commands of a random history, and a plain model of what they ask for."""

import contextlib
from unittest import mock

from wmcore_lite.agent import intake
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.operations import changes, job_changes, site_changes
from wmcore_lite.config.loading import nothing_given
from wmcore_lite.config.schema import SiteState
from wmcore_lite.config.validation import config_from
from wmcore_lite.jobs.job import Job
from wmcore_lite.policy.rules import Overrides
from wmcore_lite_plugins.condor.base import CondorPlugin

SITES = ("A", "B", "C")
WORKFLOWS = ("w1", "w2")
LONGEST_AT_C = 4000


class TrackedByAnotherUser(BaseException):
    """Nothing in the agent catches it."""


class Operator:
    def __init__(self, folder, chance, has_event_log, spools):
        self.chance = chance
        self.jobs, self.closed, self.priorities, self.resubmitted = {}, set(), {}, set()
        self.paused = set()
        self.last_id = 0
        self.has_event_log, self.spools = has_event_log, spools
        document = {
            # With no periodic comparison to fall back on, incremental tracking must be right by itself.
            "agent": {"full_comparison_interval": chance.choice([900, 10**9])},
            "backends": {"main": {"plugin": "htcondor", "event_log": has_event_log, "spool": spools}},
            "retry": {"max_retries": 2, "cool_off": chance.choice([0, 100])},
            "sites": {"A": {"pending_slots": chance.choice([2, 1000])}, "C": {"max_wall_time": LONGEST_AT_C}},
            "submit": {"accounting_group": "prod", "round_up": 0.2},
        }
        self.config = config_from(document, folder, folder)

    def restart(self):
        self.poller = Agent(self.config)
        self.poller.begin_writing()

    def second_process(self, command):
        """It may be given no config, or be another user's, to whom the scheduler would show none of the jobs."""
        config = self.chance.choice([self.config, nothing_given(self.config.state)])
        with Agent(config) as agent, contextlib.ExitStack() as stack:
            if self.chance.random() < 0.3:
                stack.enter_context(mock.patch("wmcore_lite.agent.core.other_owner", return_value="service"))
                stack.enter_context(mock.patch.object(CondorPlugin, "track", side_effect=TrackedByAnotherUser))
            command(agent)

    def wanted(self, number):
        job = self.jobs[number]
        unusable = self.closed | ({"C"} if job.seconds > LONGEST_AT_C else set())
        if job.workflow in self.paused:
            unusable = set(SITES)
        sites = ",".join(site for site in job.possible_sites if site not in unusable)
        return sites, self.priorities.get(job.workflow, 0)

    def new_jobs(self):
        jobs = []
        for _ in range(self.chance.randint(1, 5)):
            self.last_id += 1
            sites = tuple(sorted(self.chance.sample(SITES, self.chance.randint(1, 2))))
            # Each has its own estimate. Some are too long for C, but only of those that have another site.
            seconds = 60 * (1 + self.last_id * 37 % (60 * len(sites)))
            jobs.append(
                Job(self.last_id, workflow=self.chance.choice(WORKFLOWS), possible_sites=sites, seconds=seconds)
            )

        return self.adding(jobs)

    def adding(self, jobs):
        def add(agent):
            intake.add_jobs(agent, jobs)
            self.jobs |= {job.id: job for job in jobs}

        return add

    def some_command(self):
        choose = self.chance.choice
        site, state = choose(SITES), choose([*SiteState, SiteState.NORMAL, SiteState.DRAINING])
        workflow, priority, ids = choose(WORKFLOWS), self.chance.randrange(3), [self.chance.randint(1, self.last_id)]

        def set_priority(agent, change):
            job_changes.set_priority(agent, workflow, priority)
            self.priorities[workflow] = priority

        pauses = workflow not in self.paused

        def resubmit(agent, change):
            self.resubmitted |= self.jobs.keys()
            job_changes.resubmit_workflow(agent, change, workflow, Overrides())

        return self._command(
            choose(
                [
                    *[lambda agent, change: self._set_state(agent, change, site, state)] * 4,
                    *[set_priority] * 2,
                    lambda agent, change: job_changes.kill_jobs(agent, change, ids, 71300, "killed"),
                    lambda agent, change: job_changes.kill_workflow(
                        agent, change, workflow, 71300, "k", everything=True
                    ),
                    resubmit,
                    lambda agent, change: self._set_paused(agent, change, workflow, pauses),
                ]
            )
        )

    def _set_state(self, agent, change, site, state):
        site_changes.set_state(agent, change, site, state)
        (self.closed.discard if state is SiteState.NORMAL else self.closed.add)(site)

    def _set_paused(self, agent, change, workflow, pauses):
        (job_changes.pause if pauses else job_changes.resume)(agent, change, workflow)
        (self.paused.add if pauses else self.paused.discard)(workflow)

    def _command(self, wish):
        def command(agent):
            with changes.changing(agent, "command") as change:
                wish(agent, change)
            changes.apply_now(agent)

        return command

    def let_everything_run(self):
        def wish(agent, change):
            for site in SITES:
                self._set_state(agent, change, site, SiteState.NORMAL)
            for workflow in WORKFLOWS:
                self._set_paused(agent, change, workflow, pauses=False)

        self._command(wish)(self.poller)
