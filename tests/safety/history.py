"""One random history of a whole agent on the shim, with the invariants checked after every step.

Each commit and each scheduler call is a point at which the process may die, the pool may move, or a second process may
run a command. To run many: python -m tests.safety.history FIRST_SEED COUNT
"""

import contextlib
import logging
import os
import random
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path
from unittest import mock

os.environ["CONDOR_CONFIG"] = "/dev/null"

import htcondor2
from htcondor2 import JobAction

from tests.desk import Crash
from tests.safety.commands import SITES, Operator, TrackedByAnotherUser
from tests.safety.invariants import RECORD, Broken, Invariants, require
from wmcore_lite.agent.cycle import turn
from wmcore_lite.agent.loops import cycles
from wmcore_lite.errors import StoreError
from wmcore_lite.shim import installed
from wmcore_lite.shim.clock import PoolClock
from wmcore_lite.store import database
from wmcore_lite_plugins.condor import submitting

STEPS = 30
CALLS = ("submit", "query", "edit", "act", "history", "spool", "retrieve")
ALWAYS_REFUSED = 4
DAY = 86_400
ENDED = ("succeeded", "failed", "killed")
_connect = sqlite3.connect


class History:
    """One seeded run of commands, faults and crashes."""

    def __init__(self, seed, folder, pool, poor_records, spools):
        self.chance, self.pool, self.schedd = random.Random(seed), pool, pool.schedd()
        self.mischief = 0
        self.dead = self.nested = self.history_was_lost = False
        self.late_submits, self.haunted = [], set()
        for site in SITES:
            pool.add_site(site, cores=2)
            pool.set_rates(site, failure=0.25, eviction=0.1)
        pool.script("WMAgent_JobID % 7 == 0", hold=(34, "memory"), times=2)
        pool.materialize_per_advance = self.chance.choice([None, None, 1, 3])
        has_event_log = not (poor_records or spools) and self.chance.random() < 0.7
        self.operator = Operator(folder, self.chance, has_event_log, spools)
        self.retrieved = set()  # The ids of the jobs whose good output has been fetched.
        self.database = None
        self.clock_error = 0
        self.history_reach = 1 if poor_records else self.chance.choice([None, None, None, 3])
        self.refuses_one = self.chance.random() < 0.3
        self.backup = None
        self.restored = False
        self.foreign = {}  # Job by token, for what was sent between the backup and its restore.
        self.invariants = Invariants(self)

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
            if name == "submit":
                options = self.before_submit(*arguments, **options)
            if name == "history" and self.history_reach:
                arguments, options = self.cut_short(*arguments, **options)
            result = call(schedd, *arguments, **options)
            if name == "retrieve":
                self.note_retrieved(*arguments)
            self.point()
            return result

        return with_points

    def note_retrieved(self, constraint):
        with self.unhindered(), mock.patch.object(self, "mischief", 0):
            ads = self.schedd.query(f"({constraint}) && ExitCode =?= 0", ["WMAgent_JobID"])
        self.retrieved |= {ad["WMAgent_JobID"] for ad in ads}

    def before_submit(self, description, itemdata=None, spool=False):
        """Returns the call's options again, since reading the rows uses them up."""
        rows = list(itemdata or ())
        column = description["My.WMAgent_JobID"].strip("$()")
        ids = {int(row[column]) for row in rows} if rows else {int(column)}
        options = {"spool": spool} | ({"itemdata": iter(rows)} if rows else {})
        if self.refuses_one and ALWAYS_REFUSED in ids:
            raise htcondor2.HTCondorException("Refused, in words that nobody knows")
        if self.chance.random() < self.mischief:
            self.haunted |= ids
            self.late_submits.append((description, options))
            raise htcondor2.HTCondorException("Timed out")
        return options

    def knob(self, name):
        reach = {"HISTORY_HELPER_MAX_HISTORY": self.history_reach}.get(name)
        return str(reach or htcondor2.param.get(name, "Not defined"))

    def cut_short(self, constraint, projection, since="false", **options):
        """As a schedd does that reads only so many records for a client."""
        with self.unhindered():
            beyond = self.schedd.history("true", ["ClusterId", "ProcId"])[self.history_reach :]
        if beyond:
            self.history_was_lost = True
            since = f"({since}) || (ClusterId == {beyond[0]['ClusterId']} && ProcId == {beyond[0]['ProcId']})"
        return (constraint, projection), options | {"since": since}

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
        self.invariants.read_history()
        self.pool.forget_history()
        self.history_was_lost = True

    def command_from_elsewhere(self):
        command = self.operator.some_command()
        self.act_as_agent(lambda _: self.operator.second_process(command))

    def jump_clock(self):
        """For one command or cycle; the next is by the right time again."""
        self.clock_error = self.chance.choice([3 * DAY, -3 * DAY])
        self.act_as_agent(self.chance.choice([cycles.run_cycle, self.operator.some_command()]))
        self.clock_error = 0

    def back_up_or_restore(self):
        operator = self.operator
        file = operator.config.state / "backup.db"
        if self.backup is None:
            operator.poller.store.copy_to(file)
            self.backup = dict(operator.jobs), set(operator.closed), dict(operator.priorities), set(operator.paused)
        # Without a record that outlasts the history, nothing could tell a restored state what ran meanwhile.
        elif operator.has_event_log and not self.restored:
            self.restore(file)

    def restore(self, file):
        operator, state = self.operator, self.operator.config.state
        added_since = [job for number, job in operator.jobs.items() if number not in self.backup[0]]
        self.restored = True
        self.land_late_submits()
        self.let_factories_finish()
        operator.poller.close()
        self.database.close()
        shutil.copyfile(file, state / "state.db")
        self.database = _connect(state / "state.db")
        issued = {token for (token,) in self.database.execute("SELECT token FROM attempts")}
        with self.unhindered():
            self.invariants.read_history()
            ads = [*self.schedd.query("true", RECORD), *self.invariants.ended.values()]
        self.foreign = {ad["WMLite_Token"]: ad["WMAgent_JobID"] for ad in ads if ad["WMLite_Token"] not in issued}
        operator.jobs, operator.closed, operator.priorities, operator.paused = self.backup
        operator.restart()
        self.act_as_agent(operator.adding(added_since))

    def let_factories_finish(self):
        limits = self.pool.max_jobs, self.pool.materialize_per_advance
        self.pool.max_jobs, self.pool.materialize_per_advance = 1000, None
        self.pool.advance(0)
        self.pool.max_jobs, self.pool.materialize_per_advance = limits

    def land_late_submits(self):
        while self.late_submits:
            description, options = self.late_submits.pop()
            with contextlib.suppress(htcondor2.HTCondorException), self.unhindered():
                self.schedd.submit(description, **options)

    def inject(self):
        call, times = self.chance.choice([*CALLS, "connect", "all"]), self.chance.choice([1, 3, 8])
        inject = self.chance.choice([self.pool.fail, self.pool.time_out])
        inject(
            call, times, after_commit=call not in ("query", "history", "connect", "all") and self.chance.random() < 0.5
        )

    def act_as_agent(self, work):
        """Work that a crash may cut short. An operator whose command died gives it again."""
        self.mischief = self.chance.choice([0, 0.03, 0.15])
        try:
            work(self.operator.poller)
        except Crash:
            self.operator.poller.close()
            self.dead, self.mischief = False, 0
            self.move_pool()
            self.operator.restart()
            if work is not cycles.run_cycle:
                work(self.operator.poller)
        self.mischief = 0

    def step(self):
        self.chance.choice(
            [
                *[lambda: self.act_as_agent(cycles.run_cycle)] * 6,
                *[lambda: self.act_as_agent(self.operator.new_jobs())] * 2,
                *[lambda: self.act_as_agent(self.operator.some_command())] * 3,
                *[self.move_pool] * 3,
                *[self.disturb] * 2,
                *[self.inject] * 2,
                self.command_from_elsewhere,
                self.jump_clock,
                self.back_up_or_restore,
            ]
        )()

    # The end: the faults stop, and every job must finish.

    def settle(self, seconds):
        self.pool.advance(seconds)
        report = cycles.run_cycle(self.operator.poller)
        problems = [error for error in report.problems.values() if "words that nobody knows" not in str(error)]
        require(not problems, "trouble with no fault", problems)
        return self.invariants.check()

    def converge(self):
        self.pool.heal()
        self.pool.max_jobs, self.pool.materialize_per_advance = 1000, None
        self.land_late_submits()
        for token in self.foreign:
            self.schedd.act(JobAction.Remove, f'WMLite_Token == "{token}" && !isUndefined(ProcId)')
        for _ in range(4):
            queue = self.settle(10)
        self.invariants.check_settled(queue)
        self.operator.let_everything_run()
        self.schedd.act(JobAction.Release, "HoldReasonCode == 1")
        self.run_until_all_end(but={ALWAYS_REFUSED} if self.refuses_one else set())
        self.refuses_one = False
        self.run_until_all_end(but=set())
        self.invariants.check_failures()
        self.invariants.check_usage()

    def run_until_all_end(self, but):
        for _ in range(60):
            queue = self.settle(1000)
            jobs = self.invariants.jobs()
            if not queue and all(job[0] in ENDED or number in but for number, job in jobs.items()):
                return
        raise Broken(f"jobs never end: {jobs}")

    def run(self):
        self.operator.restart()
        self.database = _connect(self.operator.config.state / "state.db")
        try:
            self.act_as_agent(self.operator.new_jobs())
            for _ in range(STEPS):
                self.step()
                self.invariants.check()
            self.converge()
        except StoreError as error:  # A second process has met the write lock.
            raise Broken(f"a transaction is open across a scheduler call: {error}") from None
        except TrackedByAnotherUser:
            raise Broken("another user's command has tracked") from None
        finally:
            self.database.close()
            self.operator.poller.close()


def run_history(seed, poor_records=False, spools=False):
    """With `poor_records` there is no event log, and the history shows one record. Otherwise that is left to chance."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pool = stack.enter_context(installed(runtime="100 + WMAgent_JobID % 3 * 200", seed=seed))
        history = History(seed, folder, pool, poor_records, spools)
        patches = [(htcondor2.Schedd, name, history.guarded(name)) for name in CALLS]
        patches += [
            (sqlite3, "connect", history.connect),
            (turn, "LOCK_WAIT_SECONDS", 0),
            (database, "LOCK_WAIT_SECONDS", 0),
            (submitting, "FACTORY_FROM", 3),
            (PoolClock, "now", lambda clock: history.pool.now() + history.clock_error),
        ]
        for owner, name, value in patches:
            stack.enter_context(mock.patch.object(owner, name, value))
        stack.enter_context(mock.patch.object(htcondor2.RemoteParam, "__getitem__", history.knob))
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
            run_history(seed, spools=seed % 4 == 3)
        except Broken as error:
            broken += 1
            print(f"seed {seed}: {error}", flush=True)
    print(f"{count - broken} of {count} histories held")
    sys.exit(bool(broken))
