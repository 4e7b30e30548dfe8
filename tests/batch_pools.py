"""Private Slurm and Grid Engine clusters on loopback, for the tests marked `real`."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.real_pool import wait_until

POOLS = Path(__file__).parent / "pools"


class Cluster:
    """`backend` is the config table that reaches it."""

    def __init__(self, plugin, folder, knobs):
        self.folder, self.knobs, self.script = folder, knobs, POOLS / f"{plugin}-pool"
        if plugin == "slurm":
            self.daemon = "slurmctld"
            self.backend = {"plugin": plugin, "environment": {"SLURM_CONF": f"{folder}/slurm.conf"}}
        else:
            self.daemon = "sge_qmaster"
            environment = {"SGE_ROOT": str(folder), "SGE_CELL": "default"}
            self.backend = {"plugin": plugin, "environment": environment, "commands": f"{folder}/clients"}

    def start(self):
        subprocess.run([self.script, "start", self.folder, *self.knobs], stdout=subprocess.DEVNULL, check=True)

    def tool(self, command, *arguments, check=True):
        argv = [os.path.join(self.backend.get("commands", ""), command), *arguments]
        environment = os.environ | self.backend["environment"]
        return subprocess.run(argv, env=environment, capture_output=True, text=True, check=check).stdout

    def table(self, name="main"):
        """`backend` as TOML."""
        lines = [f'{key} = "{value}"' for key, value in self.backend.items() if key != "environment"]
        lines += [f'environment.{key} = "{value}"' for key, value in self.backend["environment"].items()]
        return "\n".join([f"[backends.{name}]", *lines, ""])

    @contextlib.contextmanager
    def outage(self):
        pid = int((self.folder / f"{self.daemon}.pid").read_text())
        os.kill(pid, signal.SIGTERM)
        try:
            wait_until(lambda: not is_alive(pid))
            yield
        finally:
            self.start()


def is_alive(pid):
    with contextlib.suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    return False


@contextlib.contextmanager
def started(plugin, *knobs):
    cluster = Cluster(plugin, Path(tempfile.mkdtemp(prefix=f"{plugin}-")), knobs)
    try:
        cluster.start()
        yield cluster
    finally:
        subprocess.run([cluster.script, "stop", cluster.folder], check=True)
        shutil.rmtree(cluster.folder, ignore_errors=True)
