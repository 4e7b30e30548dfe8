"""What dependencies cost: half the jobs come after the other half, beside as many jobs with no parents.

usage: python -m benchmarks.dependencies [JOBS]
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import machine, row, wmlite, write_jobs

CONFIG = '[backends.main]\nplugin = "sim"\nmachines = [{ site = "A", cores = 100, count = 100 }]\n'
PARENTS = {
    "No parents": lambda number, half: None,
    "After the whole first task": lambda number, half: ["first"],
    "Each after one job": lambda number, half: [number - half],
}


def jobs(count, parents):
    half = count // 2
    for number in range(1, count + 1):
        job = {"id": number, "request_name": "w", "task_name": "first", "estimatedJobTime": 600}
        if number > half:
            job |= {"task_name": "second", "after": parents(number, half)}
        yield job


def costs(folder, count, parents):
    state = Path(tempfile.mkdtemp(dir=folder))
    (state / "config.toml").write_text(CONFIG)
    adding = wmlite(state, "add", write_jobs(folder / "jobs.jsonl", jobs(count, parents)))
    running = wmlite(state, "run")
    return adding.cpu_seconds, running.cpu_seconds, max(adding.megabytes, running.megabytes)


def main(count=100_000):
    print(f"{machine()}\n")
    row(f"{count:,} jobs", "CPU of `add`", "CPU of `run`", "Both", "Peak memory")
    row(*["---"] * 5)
    with tempfile.TemporaryDirectory() as name:
        found = {label: costs(Path(name), count, parents) for label, parents in PARENTS.items()}
    add, run, memory = found.pop("No parents")
    row("No parents", f"{add:.3g} s", f"{run:.3g} s", f"{add + run:.3g} s", f"{memory:.0f} MB")
    for label, (its_add, its_run, its_memory) in found.items():
        ratios = (its_add / add, its_run / run, (its_add + its_run) / (add + run), its_memory / memory)
        row(label, *(f"{ratio:.2f} times" for ratio in ratios))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
