"""An operator's desk: the `wmlite` command on one state folder, over a simulated or a real schedd."""

import json
import shutil
import subprocess
import sys

import classad2
import htcondor2
from click.testing import CliRunner

from tests.real_pool import wait_until
from wmcore_lite import BossAirAPI, load_config
from wmcore_lite.cli import main

FNAL, CERN, DESY = "T1_US_FNAL", "T2_CH_CERN", "T2_DE_DESY"
SITES = {FNAL: 8, CERN: 4, DESY: 2}
HOUR, DAY = 3600, 86_400
FOREVER = 1000 * DAY
ON_HTCONDOR = '[backends.main]\nplugin = "htcondor"\n'
WITHOUT_EVENT_LOG = ON_HTCONDOR + "event_log = false\n"
TWO_SIMS = f'[backends.main]\nplugin = "sim"\n[backends.other]\nplugin = "sim"\n[sites.{CERN}]\nbackend = "other"\n'
SPOOLING = ON_HTCONDOR + "spool = true\n"


class Crash(BaseException):
    """Stands for the death of the process: nothing catches it."""


class Desk:
    def __init__(self, folder, pool=None, backends=ON_HTCONDOR):
        """`pool` is the installed shim, where there is one."""
        folder.mkdir(exist_ok=True)
        self.folder, self.state, self.pool, self.backends = folder, folder / "state", pool, backends
        self.state.mkdir(exist_ok=True)
        self.configure("")

    def configure(self, text):
        (self.state / "config.new").write_text(f"{text}\n{self.backends}")
        (self.state / "config.new").replace(self.state / "config.toml")

    def do_without_event_log(self):
        """As on a schedd that cannot write one."""
        self.backends = WITHOUT_EVENT_LOG
        self.configure("")

    def wmlite(self, *arguments, status=0):
        result = CliRunner().invoke(main, ["--state", str(self.state), *map(str, arguments)], catch_exceptions=False)
        assert status is None or result.exit_code == status, result.output
        return result

    def spawn(self, *arguments):
        command = [sys.executable, "-m", "wmcore_lite", "--state", self.state, *map(str, arguments)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def json(self, *arguments, status=0):
        return json.loads(self.wmlite(*arguments, "--json", status=status).stdout)

    def restore(self, backup):
        self.state.mkdir(exist_ok=True)
        for ending in ("-wal", "-shm"):
            (self.state / f"state.db{ending}").unlink(missing_ok=True)
        shutil.copyfile(backup, self.state / "state.db")

    def api(self):
        return BossAirAPI(load_config(state=self.state))

    def job(self, number, *sites, exit_code=0, seconds=0, **keys):
        """A job dict whose payload behaves so, on either kind of pool."""
        if self.pool and (exit_code or seconds):
            self.pool.script(f"WMAgent_JobID == {number}", exit_code=exit_code, runtime=seconds or None)
        script = f"sleep {seconds}; echo trouble >&2; exit {exit_code}"
        payload = {"executable": "/bin/sh", "transfer_executable": False, "arguments": ["-c", script]}
        return {"id": number, "possibleSites": list(sites) or None} | payload | keys

    def file(self, jobs):
        path = self.folder / "jobs.jsonl"
        path.write_text("".join(json.dumps(job) + "\n" for job in jobs))
        return path

    def add(self, *jobs):
        self.wmlite("add", self.file(jobs))

    def submit(self, *jobs):
        self.add(*jobs)
        self.cycle()

    def run(self, *jobs, status=0):
        return self.wmlite("run", *([self.file(jobs)] if jobs else []), status=status)

    def cycle(self, times=1, status=0):
        """On the shim, a minute passes before each."""
        for _ in range(times):
            if self.pool:
                self.pool.advance(60)
            self.wmlite("poll", "--once", status=status)

    def jobs(self, *keys):
        """By id: the whole report, one key's value, or a tuple of several."""
        found = {job["id"]: job for job in self.json("jobs")}
        if len(keys) == 1:
            return {number: job[keys[0]] for number, job in found.items()}
        return {number: tuple(job[key] for key in keys) if keys else job for number, job in found.items()}

    def named(self, key):
        """One key of each job's report, by the job's name."""
        return {job["name"]: job[key] for job in self.json("jobs")}

    def folder_of(self, number):
        return self.state / "jobs" / str(number // 1000) / str(number)

    def count(self, state):
        return self.json("status")["jobs"][state]

    def until(self, condition):
        def after_a_cycle():
            self.cycle(status=None)
            return condition()

        return wait_until(after_a_cycle, *((5, 0) if self.pool else ()))

    def meanwhile(self, condition):
        """Let the pool go on, with no cycle of the agent."""

        def a_little_later():
            if self.pool:
                self.pool.advance(60)
            return condition()

        return wait_until(a_little_later, *((5, 0) if self.pool else ()))

    def until_states(self, states):
        self.until(lambda: self.jobs("state").items() >= states.items())

    def queue(self, attribute, constraint="JobStatus != 3 && JobStatus != 4"):
        """By job id, an attribute of this agent's batch jobs. A job that is queued twice fails the test."""
        ads = htcondor2.Schedd().query(f"({constraint}) && {self.mine}")
        found = {ad["WMAgent_JobID"]: evaluated(ad, attribute) for ad in ads}
        assert len(found) == len(ads), "a job is in the queue twice"
        return found

    @property
    def mine(self):
        return f'WMAgent_AgentName == "{self.json("status")["agent"]}"'

    def by_hand(self, action, number):
        htcondor2.Schedd().act(action, f"WMAgent_JobID == {number} && {self.mine}")

    def hold_as_the_system(self, number, code, subcode):
        self.by_hand(htcondor2.JobAction.Hold, number)
        for name, value in (("HoldReasonCode", code), ("HoldReasonSubCode", subcode)):
            htcondor2.Schedd().edit(f"WMAgent_JobID == {number} && {self.mine}", name, str(value))

    def sites(self):
        """DESIRED_Sites by job id."""
        return self.queue("DESIRED_Sites")

    def listed(self, constraint="true"):
        return len(htcondor2.Schedd().query(f"({constraint}) && {self.mine}", ["ProcId"]))

    def spy(self, monkeypatch, name):
        """The arguments of each later call of that name, on either kind of schedd."""
        calls, method = [], getattr(htcondor2.Schedd, name)
        monkeypatch.setattr(
            htcondor2.Schedd, name, lambda schedd, *given: calls.append(given) or method(schedd, *given)
        )
        return calls

    def calls(self, name):
        return sum(call.name == name for call in self.pool.calls)


def evaluated(ad, attribute):
    value = classad2.ExprTree(attribute).eval(ad)
    return value if type(value) in (bool, int, float, str) else None


def shell(number, line, **keys):
    """A job dict that runs this line."""
    return {"id": number, "executable": "/bin/sh", "transfer_executable": False, "arguments": ["-c", line]} | keys
