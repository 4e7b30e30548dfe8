"""Commands and the poller beside very many waiting jobs, whose sites are all full.

usage: python -m benchmarks.backlog [WAITING]
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ["CONDOR_CONFIG"] = "/dev/null"

from benchmarks.measuring import RUNS, machine, median_of, median_ratio, row, timed, wmlite, write_jobs
from benchmarks.workload import DRAINED, SITES, production_config, same_estimates, with_files, with_own_sites, workload
from tests import real_pool

PENDING_SLOTS = 5
WORKFLOW = "prod_task_HIG-Run3-00003"
COMMANDS = ("poll --once", "status", "priority", "site drain")


def site_tables(size_limits):
    """The limits are such that each profile has jobs that fit at a site, and jobs that do not."""
    for number, site in enumerate(SITES):
        yield f"[sites.{site}]\npending_slots = {PENDING_SLOTS}\n"
        if size_limits:
            yield f"max_wall_time = {3600 * (4, 8, 48, 48)[number % 4]}\n"
            yield f"max_memory = {(16_000, 7000, 16_000)[number % 3]}\n"


def new_agent(folder, size_limits=False):
    state = Path(tempfile.mkdtemp(dir=folder))
    (state / "config.toml").write_text(production_config(folder / "work") + "".join(site_tables(size_limits)))
    return state


def job_file(folder, jobs):
    return write_jobs(folder / "jobs.jsonl", with_files(jobs, folder / "work"))


def with_full_sites(folder, jobs, size_limits=False):
    state = new_agent(folder, size_limits)
    wmlite(state, "add", job_file(folder, jobs))
    wmlite(state, "poll", "--once")
    assert json.loads(wmlite(state, "status", "--json").output)["jobs"]["pending"] == PENDING_SLOTS * len(SITES)
    return state


def cpu_of_commands(state, run):
    seconds = {
        "poll --once": wmlite(state, "poll", "--once").cpu_seconds,
        "status": wmlite(state, "status").cpu_seconds,
        "priority": wmlite(state, "priority", WORKFLOW, run).cpu_seconds,
        "site drain": wmlite(state, "site", "drain", DRAINED).cpu_seconds,
    }
    wmlite(state, "site", "normal", DRAINED)
    wmlite(state, "poll", "--once")
    return seconds


def compare_queues(folder, count):
    states = {
        "Like jobs": with_full_sites(folder, workload(count, estimates=same_estimates)),
        "Own estimates": with_full_sites(folder, workload(count)),
        "Those, and sites with size limits": with_full_sites(folder, workload(count), size_limits=True),
        "Own estimates and own sites": with_full_sites(folder, with_own_sites(workload(count))),
    }
    runs = {label: [] for label in states}
    for run in range(RUNS):
        for label, state in states.items():
            runs[label].append(cpu_of_commands(state, run))
    row(f"CPU with {count:,} waiting", *(f"`{command}`" for command in COMMANDS))
    row(*["---"] * (1 + len(COMMANDS)))
    like = runs.pop("Like jobs")
    row("Like jobs", *(f"{median_of(like, command):.2f} s" for command in COMMANDS))
    for label, unlike in runs.items():
        row(label, *(f"{median_ratio(unlike, like, command):.1f} times" for command in COMMANDS))
    row("Target, with own estimates", *["at most 3 times"] * len(COMMANDS))


def parse_each(lines):
    for line in lines:
        json.loads(line)


def compare_adding(folder, count):
    jobs = job_file(folder, workload(count))
    lines = jobs.read_text().splitlines()
    floor, ours = [], []
    for _ in range(RUNS):
        floor.append({"add": timed(lambda: parse_each(lines))})
        ours.append({"add": wmlite(new_agent(folder), "add", jobs).seconds})
    ratio = f"{median_ratio(ours, floor, 'add'):.1f} times `json.loads`, which takes {median_of(floor, 'add'):.2f} s"
    row(f"`add` of {count:,}", f"{median_of(ours, 'add'):.3g} s, or {ratio}", "at most 10 times")


def watch_poller(state):
    """(a cycle's median seconds, peak MB) of a real poller, with its worker."""
    config = state / "watched.toml"
    config.write_text(f"{(state / 'config.toml').read_text()}[agent]\npoll_interval = 0.5\n")
    command = [sys.executable, "-m", "wmcore_lite", "-v", "--state", state, "--config", config, "poll"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as poller:
        try:
            cycles = (float(found[1]) for line in poller.stderr if (found := re.search(r"cycle took ([\d.]+)", line)))
            seconds = statistics.median([next(cycles) for _ in range(20)][1:])
            workers = Path(f"/proc/{poller.pid}/task/{poller.pid}/children").read_text().split()
            peak = sum(map(peak_megabytes, [poller.pid, *workers]))
        finally:
            poller.terminate()
    return seconds, peak


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure_poller(folder, count):
    """Its first cycle fills the sites."""
    state = new_agent(folder)
    wmlite(state, "add", job_file(folder, workload(count)))
    seconds, megabytes = watch_poller(state)
    row(f"The poller with {count:,} waiting", f"{megabytes:.0f} MB at most; {seconds:.2g} s a cycle", "under 300 MB")


def main(count=100_000):
    print(f"{machine()}\n")
    with tempfile.TemporaryDirectory() as name, real_pool.started(sites=False) as pool, pool.selected(tidy=False):
        compare_queues(Path(name), count)
        print()
        row("Work", "Measured", "Target")
        row(*["---"] * 3)
        compare_adding(Path(name), count)
        measure_poller(Path(name), 10 * count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
