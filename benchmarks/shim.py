"""The shim beside a real pool, and how a simulation grows.

usage: python -m benchmarks.shim [JOBS]
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

os.environ["CONDOR_CONFIG"] = "/dev/null"

import htcondor2

from benchmarks.measuring import machine, row, timed, wmlite, write_jobs
from benchmarks.workload import SITES, workload
from tests import real_pool
from wmcore_lite.shim import installed

SHARE_RUNNING_AT_ONCE = 0.1


def ten_jobs(folder, wait):
    """A typical test: submit, see them all finish, and check their exit codes."""
    schedd = htcondor2.Schedd()
    commands = {"executable": "/bin/true", "initialdir": str(folder), "should_transfer_files": "YES"}
    ours = f"ClusterId == {schedd.submit(htcondor2.Submit(commands), count=10).cluster()}"
    while schedd.query(ours, ["JobStatus"]):
        wait()
    assert [ad["ExitCode"] for ad in schedd.history(ours, ["ExitCode"], match=10)] == [0] * 10


def on_the_shim(folder):
    with installed() as pool:
        for site, cores in (("T1_US_FNAL", 8), ("T2_CH_CERN", 4), ("T2_DE_DESY", 2)):
            pool.add_site(site, cores)
        ten_jobs(folder, lambda: pool.advance(60))


def compare_with_real(folder):
    fake = statistics.median(timed(lambda: on_the_shim(folder)) for _ in range(9))
    with real_pool.started() as pool, pool.selected():
        real = statistics.median(timed(lambda: ten_jobs(folder, lambda: time.sleep(0.05))) for _ in range(9))
    row(
        "10 jobs, submit to finish", f"real pool {real:.2f} s", f"shim {fake * 1000:.1f} ms", f"{real / fake:.0f} times"
    )


def simulate(folder, count):
    """`wmlite run` on 60 sites that together hold a tenth of the jobs, as a production pool does."""
    state = folder / f"state-{count}"
    state.mkdir()
    slots = max(1, round(count * SHARE_RUNNING_AT_ONCE / len(SITES)))
    machines = "".join(f'[[backends.main.machines]]\nsite = "{site}"\ncores = {4 * slots}\n' for site in SITES)
    (state / "config.toml").write_text(f'[backends.main]\nplugin = "sim"\n{machines}')
    cost = wmlite(state, "run", write_jobs(folder / "jobs.jsonl", workload(count)))
    assert cost.output.endswith(f"\n{count:,} succeeded\n"), cost.output[-500:]
    return cost


def main(count=100_000):
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        compare_with_real(Path(name))
        small, large = (simulate(Path(name), size) for size in (count // 10, count))
    row(
        f"{count // 10:,} and {count:,} jobs simulated",
        f"{small.seconds:.1f} s and {large.seconds:.1f} s",
        f"{small.megabytes:.0f} MB and {large.megabytes:.0f} MB",
        f"{large.seconds / small.seconds:.1f} times",
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
