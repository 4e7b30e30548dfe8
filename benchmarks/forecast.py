"""What a forecast costs beside `status`, with very many unlike jobs that it must all play to their end.

usage: python -m benchmarks.forecast [JOBS]
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import RUNS, machine, median_of, median_ratio, row, wmlite, write_jobs
from benchmarks.workload import DRAINED, SITES, with_own_sites, workload

CYCLES = 8
COMMANDS = ("status", "forecast", f"forecast --drain {DRAINED}")


def config():
    """A cycle is two hours of the simulation, so that every site soon has a record, with failures."""
    text = '[agent]\npoll_interval = 7200\n[backends.main]\nplugin = "sim"\n'
    for site in SITES:
        text += f'[[backends.main.machines]]\nsite = "{site}"\ncores = 64\nmemory = 256000\ndisk = 10000000000\n'
        text += f"[backends.main.rates.{site}]\nfailure = 0.05\n"
        text += f"[sites.{site}]\nrunning_slots = 30\npending_slots = 10\n"
    return text


def under_way(folder, jobs):
    state = Path(tempfile.mkdtemp(dir=folder))
    (state / "config.toml").write_text(config())
    wmlite(state, "add", write_jobs(folder / "jobs.jsonl", jobs))
    for _ in range(CYCLES):
        wmlite(state, "poll", "--once")
    workflows = json.loads(wmlite(state, "forecast", "--json").output)["workflows"]
    assert all(each["finishes_in"] for each in workflows.values()), workflows
    return state


def main(count=100_000):
    print(f"{machine()}\n")
    row(f"CPU with {count:,} jobs", "`status`", "`forecast`", "`forecast --drain`")
    row(*["---"] * 4)
    queues = {"Own estimates": workload(count), "Own estimates and own sites": with_own_sites(workload(count))}
    with tempfile.TemporaryDirectory() as name:
        for label, jobs in queues.items():
            state = under_way(Path(name), jobs)
            runs = [[wmlite(state, *command.split()).cpu_seconds for command in COMMANDS] for _ in range(RUNS)]
            status, *forecasts = ([{"cpu": run[place]} for run in runs] for place in range(len(COMMANDS)))
            ratios = (f"{median_ratio(each, status, 'cpu'):.1f} times" for each in forecasts)
            row(label, f"{median_of(status, 'cpu'):.2f} s", *ratios)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
