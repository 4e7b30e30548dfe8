"""What must hold in a random history, and the documented limits that excuse a job from it."""

import collections

RECORD = ["WMAgent_JobID", "WMLite_Token", "JobStatus", "ExitCode", "DESIRED_Sites", "JobPrio"]
RECORD += ["HoldReasonCode", "LastHoldReasonCode", "AcctGroup", "StageOutFinish"]


class Broken(AssertionError):
    """An invariant does not hold."""


def require(condition, invariant, *detail):
    if not condition:
        raise Broken(f"{invariant}: {detail}")


class Invariants:
    """The checks of one history. They compare the agent's store with all that the schedd has ever shown."""

    def __init__(self, history):
        self.history, self.schedd, self.operator = history, history.schedd, history.operator
        self.ended = {}  # Ad by token, kept here since the schedd's history rotates.
        self.over_memory = set()

    def read_history(self):
        self.ended |= {ad["WMLite_Token"]: dict(ad) for ad in self.schedd.history("true", RECORD)}

    def jobs(self):
        rows = self.history.database.execute("SELECT id, state, retry_count, error_code FROM jobs")
        return {row[0]: row[1:] for row in rows}

    def check(self):
        """What holds after every step. Returns the queue."""
        with self.history.unhindered():
            queue = self.schedd.query("true", RECORD)
            self.read_history()
        jobs = self.jobs()
        tracked = {
            token for (token,) in self.history.database.execute("SELECT token FROM attempts WHERE ended_at IS NULL")
        }
        # A spooled job stays in the queue until its outcome is stored, and a little longer.
        done_with = [ad for ad in queue if self.is_fetched(ad) and ad["WMLite_Token"] not in tracked]
        self.ended |= {ad["WMLite_Token"]: dict(ad) for ad in done_with}
        active = [ad for ad in queue if ad["WMLite_Token"] not in self.ended]
        live = collections.Counter(ad["WMAgent_JobID"] for ad in active)
        for ad in active:
            if not self.may_run_twice(number := ad["WMAgent_JobID"]):
                require(live[number] == 1, "two live batch jobs", number)
                require(ad["WMLite_Token"] in {*tracked, *self.history.foreign}, "an untracked batch job", number)
        # Remembered, since a person's hold can later replace the code in the ad.
        for ad in (*queue, *self.ended.values()):
            if 34 in (ad.get("HoldReasonCode"), ad.get("LastHoldReasonCode")):
                self.over_memory.add(ad["WMLite_Token"])
        successes, failures = collections.Counter(), collections.Counter()
        for ad in self.ended.values():
            successes[ad["WMAgent_JobID"]] += (ad["JobStatus"] == 4 or self.is_fetched(ad)) and ad["ExitCode"] == 0
            failures[ad["WMAgent_JobID"]] += bool(ad.get("ExitCode")) or ad["WMLite_Token"] in self.over_memory
        require(jobs.keys() >= self.operator.jobs.keys(), "a job has gone")
        for number, (state, retries, _) in jobs.items():
            require(state != "succeeded" or successes[number], "a success with no exit code 0", number)
            has_output = number in self.history.retrieved or not self.operator.spools
            require(state != "succeeded" or has_output, "a success whose output was not fetched", number)
            require(retries <= failures[number], "a retry spent on no failure", number)
            if not self.may_run_twice(number) and not (
                self.history.history_was_lost and number in self.operator.resubmitted
            ):
                require(successes[number] + live[number] <= 1, "a job that succeeded runs again", number)
        return queue

    def is_fetched(self, ad):
        return "StageOutFinish" in ad and "ExitCode" in ad

    def check_settled(self, queue):
        """What holds once the faults have stopped and the agent has caught up."""
        for ad in queue:
            if ad["JobStatus"] != 3:
                wanted = self.operator.wanted(ad["WMAgent_JobID"])
                require(
                    (ad["DESIRED_Sites"], ad["JobPrio"]) == wanted, "the queue differs from the wish", dict(ad), wanted
                )
                require(ad.get("AcctGroup") == "prod", "a command has undone the config", dict(ad))
        staying = [ad["WMAgent_JobID"] for ad in queue if ad["JobStatus"] != 3]
        require(len(set(staying)) == len(staying), "a stray copy stays")

    def check_failures(self):
        """What holds once every job has ended."""
        for number, (state, retries, code) in self.jobs().items():
            excused = (code == 99303 and self.may_be_lost(number)) or code == 71301 or retries > 0
            require(state != "failed" or excused, "a needless failure", number, code)

    def check_usage(self):
        """The totals count each attempt once, whatever has crashed."""
        usage = self.operator.poller.store.usage
        totals, afresh = usage.totals(), usage.of_jobs(self.jobs())
        for figure in ("attempts", "core_seconds"):
            sums = [sum(getattr(each, figure) or 0 for each in rows) for rows in (totals, afresh)]
            require(abs(sums[0] - sums[1]) < 0.5, "the usage totals are off", figure, sums)

    def may_run_twice(self, number):
        """The documented limits: a submit that is committed late, and a resubmit of what another copy sent."""
        return number in self.history.haunted or (
            number in self.operator.resubmitted and number in self.history.foreign.values()
        )

    def may_be_lost(self, number):
        if number in self.history.foreign.values() or self.lost_to_an_empty_history(number):
            return True
        if not self.operator.has_event_log:
            return self.history.history_was_lost
        # With a log, only a submit in doubt can be lost, and only while the schedd has written nothing there.
        sql = "SELECT 1 FROM attempts WHERE job = ? AND batch_id IS NULL AND outcome = 'failed'"
        return self.history.history_was_lost and self.history.database.execute(sql, (number,)).fetchone()

    def lost_to_an_empty_history(self, number):
        """The documented rule: a submission in doubt for long, with no older record to vouch for the history."""
        sql = "SELECT 1 FROM attempts WHERE job = ? AND batch_id IS NULL AND absent_since > created_at + 900"
        return self.history.database.execute(sql, (number,)).fetchone()
