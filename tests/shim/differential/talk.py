"""The means by which a conversation talks to whichever schedd `htcondor2` reaches."""

import platform
import re
import time

import classad2
import htcondor2
from htcondor2 import JobAction, JobEventType

from tests.real_pool import wait_until

CONVERSATIONS = {}
MAX_JOBS, MAX_JOBS_PER_SUBMISSION = 300, 200
SLEEP = {"executable": "/bin/sleep", "arguments": "1000"}
STATE = (
    *("ProcId", "JobStatus", "LastJobStatus", "NumHolds", "ReleaseReason", "LastReleaseReason", "RemoveReason"),
    *("HoldReason", "HoldReasonCode", "HoldReasonSubCode", "LastHoldReason", "LastHoldReasonCode"),
    *("LastHoldReasonSubCode", "ExitCode", "ExitSignal", "ExitBySignal", "NumJobCompletions"),
)
# These follow from the size of real files and processes, and the shim writes none.
_MEASUREMENTS = (JobEventType.FILE_TRANSFER, JobEventType.IMAGE_SIZE)
_EVENT_FIELDS = (
    *("MyType", "Proc", "Subproc", "Reason", "HoldReason", "HoldReasonCode", "HoldReasonSubCode", "Checkpointed"),
    *("TerminatedNormally", "TerminatedAndRequeued", "ReturnValue", "TerminatedBySignal"),
)
_ERRORS = (htcondor2.HTCondorException, ValueError, TypeError, StopIteration, AttributeError, NotImplementedError)


def conversation(function):
    assert function.__name__ not in CONVERSATIONS
    CONVERSATIONS[function.__name__] = function
    return function


class Talk:
    """`pool` is the shim's, whose clock has to be moved, or None for real HTCondor."""

    def __init__(self, folder, pool=None):
        self.folder = folder
        self.schedd = htcondor2.Schedd()
        self._pool = pool

    def description(self, commands=None):
        """Unless it names a site, the job matches no machine."""
        defaults = {
            "executable": "/bin/true",
            "should_transfer_files": "YES",
            "initialdir": str(self.folder),
            "My.DESIRED_Sites": '"T3_Nowhere"',
        }
        return htcondor2.Submit(defaults | (commands or {}))

    def submit(self, commands=None, rows=None, **options):
        if rows is not None:
            options["itemdata"] = iter(rows)
        return self.schedd.submit(self.description(commands), **options).cluster()

    def run(self, commands=None, **options):
        runnable = {"My.DESIRED_Sites": '"T1_US_FNAL,T2_CH_CERN"', "request_disk": "1000", "log": "events"}
        return self.submit(runnable | (commands or {}), **options)

    def act(self, action, jobs, reason=None):
        reply = dict(self.schedd.act(action, jobs, reason))
        # A real schedd gives the size of its queue as of its last count, which runs on a timer.
        return reply | {"TotalJobAds": type(reply["TotalJobAds"]).__name__}

    def fill_to(self, size):
        """Jobs that left or were refused count against the owner until the schedd next counts its queue."""
        self.submit(count=size - len(self.schedd.query(projection=["ProcId"])))
        self.until(lambda: self.counted() == size)

    def counted(self):
        return self.schedd.act(JobAction.Hold, "false")["TotalJobAds"]

    def queued(self, cluster, *names):
        found = sorted(self.schedd.query(f"ClusterId == {cluster}"), key=lambda ad: ad["ProcId"])
        return [pick(ad, *names) for ad in found]

    def ended(self, cluster, *names, count=1):
        def history():
            found = self.schedd.history(f"ClusterId == {cluster}", match=count)
            return len(found) == count and found

        return [pick(ad, *names) for ad in sorted(self.until(history), key=lambda ad: ad["ProcId"])]

    def reach(self, cluster, constraint, count=1):
        self.until(lambda: len(self.schedd.query(f"ClusterId == {cluster} && ({constraint})", ["ProcId"])) == count)

    def events(self, count, *more):
        """The log, once it has that many events."""

        def read():
            if not (self.folder / "events").exists():
                return None
            with htcondor2.JobEventLog(str(self.folder / "events")) as log:
                found = [event for event in log.events(stop_after=0) if event.type not in _MEASUREMENTS]
            return len(found) >= count and [pick(each, *_EVENT_FIELDS, *more) for each in found]

        return self.until(read)

    def until(self, condition):
        if self._pool is None:
            return wait_until(condition, seconds=20, pause=0.05)
        for _ in range(100):
            if result := condition():
                return result
            self._pool.advance(5)
        raise AssertionError("still not so on the shim")

    def empty_the_queue(self):
        crowded = len(self.schedd.query(projection=["ProcId"])) > MAX_JOBS // 4

        def emptied():
            self.schedd.act(JobAction.Remove, "true")
            self.schedd.act(JobAction.RemoveX, "true")
            return not self.schedd.query(projection=["ProcId"], opts=htcondor2.QueryOpt.IncludeClusterAd)

        self.until(emptied)
        if crowded:
            self.until(lambda: self.counted() == 0)

    def is_recent(self, moment):
        return 0 <= (self._pool.now() if self._pool else time.time()) - moment < 600

    def normalised(self, reply):
        """JSON values, without what names this host, user or folder."""
        if isinstance(reply, dict | classad2.ClassAd):
            return {key: self.normalised(reply[key]) for key in sorted(reply.keys())}
        if isinstance(reply, list | tuple):
            return [self.normalised(each) for each in reply]
        if isinstance(reply, classad2.ExprTree | classad2.Value):
            return {"expression": self.normalised(reply.name if isinstance(reply, classad2.Value) else repr(reply))}
        if isinstance(reply, str):
            text = re.sub(r"\(by user \S+\)", "(by user USER)", reply.replace(str(self.folder), "FOLDER"))
            text = re.sub(f'"{platform.machine()}"', '"ARCH"', text, flags=re.IGNORECASE)
            return re.sub(r"\bjob \d+\.", "job CLUSTER.", text)
        return reply


def pick(ad, *names):
    return {name: ad[name] for name in names or STATE if name in ad}


def attempt(call, *args, **kwargs):
    """The reply, or the exception as one."""
    try:
        return call(*args, **kwargs)
    except _ERRORS as error:
        return {"raises": type(error).__name__, "message": str(error), "runtime": isinstance(error, RuntimeError)}
