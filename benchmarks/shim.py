"""The shim beside a real pool, and a large simulation beside an earlier commit's.

usage: python -m benchmarks.shim [JOBS]
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["CONDOR_CONFIG"] = "/dev/null"

import htcondor2

from benchmarks.measuring import RUNS, machine, median_of, median_ratio, row, timed, wmlite, write_jobs
from benchmarks.workload import SITES, few_estimates, own_estimates, workload
from tests import real_pool
from wmcore_lite.shim import installed

SHARE_RUNNING_AT_ONCE = 0.1
BASELINE = "ea08b5d"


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


def simulate(folder, count, estimates, source=None):
    """`wmlite run` on 60 sites that together hold a tenth of the jobs, as a production pool does."""
    state = Path(tempfile.mkdtemp(dir=folder))
    slots = max(1, round(count * SHARE_RUNNING_AT_ONCE / len(SITES)))
    machines = "".join(f'[[backends.main.machines]]\nsite = "{site}"\ncores = {4 * slots}\n' for site in SITES)
    (state / "config.toml").write_text(f'[backends.main]\nplugin = "sim"\n{machines}')
    cost = wmlite(state, "run", write_jobs(folder / "jobs.jsonl", workload(count, estimates=estimates)), source=source)
    assert cost.output.endswith(f"\n{count:,} succeeded\n"), cost.output[-500:]
    shutil.rmtree(state)
    print(source or "now", estimates.__name__, cost[:3], file=sys.stderr)
    return cost._asdict()


def checkout_of(commit, folder):
    archive = subprocess.run(["git", "archive", commit], check=True, capture_output=True).stdout
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def compare_with_baseline(folder, count):
    """The jobs share their estimates here. With its own for each job, the baseline would take hours."""
    baseline = checkout_of(BASELINE, folder / "baseline")
    before, now = [], []
    for _ in range(RUNS):
        before.append(simulate(folder, count, few_estimates, baseline))
        now.append(simulate(folder, count, few_estimates))
    for label, key, unit, target in (("CPU time", "cpu_seconds", "s", 3), ("Peak memory", "megabytes", "MB", 2)):
        figures = [f"{median_of(runs, key):.0f} {unit}" for runs in (before, now)]
        row(f"{label}, with 240 different estimates", *figures, f"{median_ratio(before, now, key):.1f}", target)


def main(count=100_000):
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        compare_with_real(Path(name))
        print()
        row(f"Simulating {count:,} jobs", f"Commit {BASELINE}", "Now", "Ratio", "Target")
        row(*["---"] * 5)
        compare_with_baseline(Path(name), count)
        own = simulate(Path(name), count, own_estimates)
        row(
            "Both, with each job's own estimates",
            "",
            f"{own['cpu_seconds']:.0f} s and {own['megabytes']:.0f} MB",
            "",
            "",
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
