"""One random history of a whole agent on the shim, with the invariants checked after every step.

Each commit and each scheduler call is a point at which the process may die, the pool may move, or a second process may
run a command. To run many: python -m tests.safety.history FIRST_SEED COUNT
"""

import collections
import contextlib
import logging
import os
import random
import sqlite3
import sys
import tempfile
from pathlib import Path
from unittest import mock

os.environ["CONDOR_CONFIG"] = "/dev/null"

import htcondor2
from htcondor2 import JobAction

from tests.desk import Crash
from tests.safety.commands import SITES, Operator
from wmcore_lite.agent import cycle
from wmcore_lite.shim import installed
from wmcore_lite_plugins.condor import submitting

STEPS = 30
CALLS = ("submit", "query", "edit", "act", "history")
RECORD = ["WMAgent_JobID", "WMLite_Token", "JobStatus", "ExitCode", "DESIRED_Sites", "JobPrio"]
RECORD += ["HoldReasonCode", "LastHoldReasonCode"]
_connect = sqlite3.connect


class Broken(AssertionError):
    """An invariant does not hold."""


def require(condition, invariant, *detail):
    if not condition:
        raise Broken(f"{invariant}: {detail}")


class History:
    def __init__(self, seed, folder, pool):
        self.chance, self.pool, self.schedd = random.Random(seed), pool, pool.schedd()
        self.mischief = 0
        self.dead = self.nested = self.history_was_lost = False
        self.late_submits, self.haunted, self.ended = [], set(), {}
        self.over_memory = set()
        for site in SITES:
            pool.add_site(site, cores=2)
            pool.set_rates(site, failure=0.25, eviction=0.1)
        pool.script("WMAgent_JobID % 7 == 0", hold=(34, "memory"), times=2)
        pool.materialize_per_advance = self.chance.choice([None, None, 1, 3])
        self.operator = Operator(folder, self.chance)
        self.database = None

    # The points at which anything can happen.

    def point(self):
        if self.dead:
            raise Crash
        if self.nested or self.chance.random() >= self.mischief:
            return
        kind = self.chance.choice(["crash", "crash", "pool", "command"])
        if kind == "crash":
            self.dead = True
            raise Crash
        self.nested = True
        try:
            self.move_pool() if kind == "pool" else self.operator.second_process(self.operator.some_command())
        finally:
            self.nested = False

    def connect(self, path, *arguments, **options):
        history = self

        class Connection(sqlite3.Connection):
            def execute(self, sql, *parameters):
                writes_alone = not self.in_transaction and sql.startswith(("INSERT", "UPDATE", "DELETE"))
                if history.dead or (sql == "COMMIT" and history.dies()):
                    raise Crash
                if writes_alone or sql.startswith("BEGIN"):
                    history.point()
                result = super().execute(sql.replace("synchronous = FULL", "synchronous = OFF"), *parameters)
                if writes_alone or sql == "COMMIT":
                    history.point()
                return result

        return _connect(path, *arguments, **options, factory=Connection)

    def dies(self):
        self.dead = not self.nested and self.chance.random() < self.mischief / 2
        return self.dead

    def guarded(self, name):
        call = getattr(htcondor2.Schedd, name)

        def with_points(schedd, *arguments, **options):
            self.point()
            if name == "submit" and self.chance.random() < self.mischief:
                self.commit_later(*arguments, **options)
            result = call(schedd, *arguments, **options)
            self.point()
            return result

        return with_points

    def commit_later(self, description, itemdata=None):
        rows = list(itemdata or ())
        column = description["My.WMAgent_JobID"].strip("$()")
        self.haunted |= {int(row[column]) for row in rows} if rows else {int(column)}
        self.late_submits.append((description, {"itemdata": iter(rows)} if rows else {}))
        raise htcondor2.HTCondorException("Timed out")

    # The steps.

    def move_pool(self):
        self.pool.advance(self.chance.choice([0, 1, 10, 60, 200, 1000]))

    @contextlib.contextmanager
    def unhindered(self):
        """The test's own calls must neither meet nor use up the faults that are meant for the agent."""
        with mock.patch.object(self.pool._faults, "_pending", []):
            yield

    def disturb(self):
        some = f"WMAgent_JobID % 5 == {self.chance.randrange(5)} && !isUndefined(ProcId)"
        kind = self.chance.choice(["evict", "evict", "hold", "release", "remove", "rotate", "limit", "late", "late"])
        with self.unhindered():
            if kind == "evict":
                self.pool.evict(some)
            elif kind in ("hold", "release", "remove"):
                self.schedd.act(JobAction[kind.capitalize()], some)
            elif kind == "rotate":
                self.rotate_history()
            elif kind == "limit":
                self.pool.max_jobs = self.chance.choice([2, 5, 1000])
            else:
                self.land_late_submits()

    def rotate_history(self):
        # No real history rotates away the last quarter of an hour, and the documented rule relies on that.
        self.pool.advance(1000)
        self.read_history()
        self.pool.forget_history()
        self.history_was_lost = True

    def land_late_submits(self):
        while self.late_submits:
            description, options = self.late_submits.pop()
            with contextlib.suppress(htcondor2.HTCondorException):
                self.schedd.submit(description, **options)

    def inject(self):
        call, times = self.chance.choice([*CALLS, "connect", "all"]), self.chance.choice([1, 3, 8])
        inject = self.chance.choice([self.pool.fail, self.pool.time_out])
        inject(call, times, after_commit=call in ("submit", "edit", "act") and self.chance.random() < 0.5)

    def act_as_agent(self, work):
        """Work that a crash may cut short. An operator whose command died gives it again."""
        self.mischief = self.chance.choice([0, 0.03, 0.15])
        try:
            work(self.operator.poller)
        except Crash:
            self.operator.poller.close()
            self.dead, self.mischief = False, 0
            self.operator.restart()
            if work is not cycle.run_cycle:
                work(self.operator.poller)
        self.mischief = 0

    def step(self):
        self.chance.choice(
            [
                *[lambda: self.act_as_agent(cycle.run_cycle)] * 6,
                *[lambda: self.act_as_agent(self.operator.new_jobs())] * 2,
                *[lambda: self.act_as_agent(self.operator.some_command())] * 3,
                *[self.move_pool] * 3,
                *[self.disturb] * 2,
                *[self.inject] * 2,
            ]
        )()

    # The invariants.

    def read_history(self):
        self.ended |= {ad["WMLite_Token"]: dict(ad) for ad in self.schedd.history("true", RECORD)}

    def jobs(self):
        rows = self.database.execute("SELECT id, state, retry_count, error_code FROM jobs")
        return {row[0]: row[1:] for row in rows}

    def check(self):
        with self.unhindered():
            queue = self.schedd.query("true", RECORD)
            self.read_history()
        jobs = self.jobs()
        tracked = {token for (token,) in self.database.execute("SELECT token FROM attempts WHERE ended_at IS NULL")}
        live = collections.Counter(ad["WMAgent_JobID"] for ad in queue)
        for ad in queue:
            if (number := ad["WMAgent_JobID"]) not in self.haunted:
                require(live[number] == 1, "two live batch jobs", number)
                require(ad["WMLite_Token"] in tracked, "an untracked batch job", number)
        # Remembered, since a person's hold can later replace the code in the ad.
        for ad in (*queue, *self.ended.values()):
            if 34 in (ad.get("HoldReasonCode"), ad.get("LastHoldReasonCode")):
                self.over_memory.add(ad["WMLite_Token"])
        successes, failures = collections.Counter(), collections.Counter()
        for ad in self.ended.values():
            successes[ad["WMAgent_JobID"]] += ad["JobStatus"] == 4 and ad["ExitCode"] == 0
            failures[ad["WMAgent_JobID"]] += bool(ad.get("ExitCode")) or ad["WMLite_Token"] in self.over_memory
        require(jobs.keys() >= self.operator.jobs.keys(), "a job has gone")
        for number, (state, retries, _) in jobs.items():
            require(state != "succeeded" or successes[number], "a success with no exit code 0", number)
            require(retries <= failures[number], "a retry spent on no failure", number)
            if number not in self.haunted and not (self.history_was_lost and number in self.operator.resubmitted):
                require(successes[number] + live[number] <= 1, "a job that succeeded runs again", number)
        return queue

    def settle(self, seconds):
        self.pool.advance(seconds)
        report = cycle.run_cycle(self.operator.poller)
        require(not report.problems, "trouble with no fault", report.problems)
        return self.check()

    def converge(self):
        self.pool.heal()
        self.pool.max_jobs, self.pool.materialize_per_advance = 1000, None
        self.land_late_submits()
        for _ in range(4):
            queue = self.settle(10)
        for ad in queue:
            if ad["JobStatus"] != 3:
                wanted = self.operator.wanted(ad["WMAgent_JobID"])
                require(
                    (ad["DESIRED_Sites"], ad["JobPrio"]) == wanted, "the queue differs from the wish", dict(ad), wanted
                )
        staying = [ad["WMAgent_JobID"] for ad in queue if ad["JobStatus"] != 3]
        require(len(set(staying)) == len(staying), "a stray copy stays")
        self.operator.open_every_site()
        self.schedd.act(JobAction.Release, "HoldReasonCode == 1")
        for _ in range(60):
            if not self.settle(1000) and all(
                job[0] in ("succeeded", "failed", "killed") for job in self.jobs().values()
            ):
                break
        else:
            raise Broken(f"jobs never end: {self.jobs()}")
        for number, (state, retries, code) in self.jobs().items():
            excused = (code == 99303 and self.history_was_lost) or code == 71301 or retries > 0
            require(
                state != "failed" or excused or self.lost_to_an_empty_history(number),
                "a needless failure",
                number,
                code,
            )

    def lost_to_an_empty_history(self, number):
        """The documented rule: a submission in doubt for long, with no older record to vouch for the history."""
        sql = "SELECT 1 FROM attempts WHERE job = ? AND batch_id IS NULL AND absent_since > created_at + 900"
        return self.database.execute(sql, (number,)).fetchone()

    def run(self):
        self.operator.restart()
        with contextlib.closing(_connect(self.operator.config.state / "state.db")) as self.database:
            try:
                self.act_as_agent(self.operator.new_jobs())
                for _ in range(STEPS):
                    self.step()
                    self.check()
                self.converge()
            finally:
                self.operator.poller.close()


def run_history(seed):
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        history = History(
            seed, folder, stack.enter_context(installed(runtime="100 + WMAgent_JobID % 3 * 200", seed=seed))
        )
        patches = [(htcondor2.Schedd, name, history.guarded(name)) for name in CALLS]
        patches += [
            (sqlite3, "connect", history.connect),
            (cycle, "LOCK_WAIT_SECONDS", 0),
            (submitting, "FACTORY_FROM", 3),
        ]
        for owner, name, value in patches:
            stack.enter_context(mock.patch.object(owner, name, value))
        logging.disable(logging.WARNING)
        stack.callback(logging.disable, logging.NOTSET)
        history.run()


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    broken = 0
    for seed in range(first, first + count):
        if seed % 1000 == 0:
            print(f"at seed {seed}", flush=True)
        try:
            run_history(seed)
        except Broken as error:
            broken += 1
            print(f"seed {seed}: {error}", flush=True)
    print(f"{count - broken} of {count} histories held")
    sys.exit(bool(broken))
