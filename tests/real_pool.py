"""A private HTCondor pool on loopback, for the tests marked `real`."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import htcondor2

SCRIPT = Path(__file__).parent / "pools" / "condor-pool"


def wait_until(condition, seconds=90, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(pause)
    return result


class CondorPool:
    def __init__(self, folder):
        self.folder = folder
        self.config = folder / "condor_config"

    def tool(self, *command):
        """Run one of the pool's own commands, such as condor_submit."""
        return subprocess.run([SCRIPT, "exec", self.folder, *command], capture_output=True, text=True, check=False)

    @contextlib.contextmanager
    def schedd_stopped(self):
        assert self.tool("condor_off", "-fast", "-schedd").returncode == 0
        try:
            wait_until(lambda: not self.answers())
            yield
        finally:
            wait_until(lambda: self.tool("condor_on", "-schedd") and self.answers(), pause=0.5)

    def schedd_pid(self):
        ad = wait_until(lambda: htcondor2.Collector().locate(htcondor2.DaemonType.Schedd))
        return int(htcondor2.RemoteParam(ad)["PID"])

    def kill_schedd(self):
        """SIGKILL this pool's own schedd, and start it again without the master's usual pause."""
        os.kill(self.schedd_pid(), signal.SIGKILL)
        wait_until(lambda: self.tool("condor_on", "-schedd") and self.answers(), pause=0.5)

    def answers(self):
        return self.tool("condor_q", "-totals").returncode == 0

    @contextlib.contextmanager
    def selected(self, tidy=True):
        """Point the bindings, here and in child processes, at this pool; leave its queue empty."""
        before = os.environ["CONDOR_CONFIG"]
        os.environ["CONDOR_CONFIG"] = str(self.config)
        htcondor2.reload_config()
        try:
            yield self
            if tidy:
                schedd = htcondor2.Schedd()
                schedd.act(htcondor2.JobAction.Remove, "true")
                wait_until(lambda: not schedd.query(projection=["ProcId"], limit=1))
        finally:
            os.environ["CONDOR_CONFIG"] = before
            htcondor2.reload_config()


@contextlib.contextmanager
def started(*knobs, sites=True, hide=""):
    """The daemons see an empty folder at `hide`."""
    folder = Path(tempfile.mkdtemp(prefix="condor-"))
    environment = os.environ | {"SITES": str(int(sites)), "HIDE": str(hide)}
    subprocess.run([SCRIPT, "start", folder, *knobs], env=environment, stdout=subprocess.DEVNULL, check=True)
    try:
        pool = CondorPool(folder)
        if sites:  # The machines report to the collector a little after the schedd answers.
            wait_until(lambda: pool.tool("condor_status", "-af", "Name").stdout)
        yield pool
    finally:
        subprocess.run([SCRIPT, "stop", folder], check=True)
        shutil.rmtree(folder, ignore_errors=True)
