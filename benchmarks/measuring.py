"""What the benchmarks share."""

import json
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

RUNS = 3


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def wmlite(state: Path, *arguments: object, source: Path | None = None) -> Cost:
    """One whole command, from the start of its process to its end. `source` is another checkout to run it from."""
    environment = dict(os.environ)
    if source:
        environment["PYTHONPATH"] = f"{source}:{source}/plugins"
    command = [sys.executable, "-m", "wmcore_lite", "--state", str(state), *map(str, arguments)]
    started = time.perf_counter()
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, **streams, text=True, env=environment, cwd=source) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} exited with {process.returncode}:\n{output}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output)


def median_of(runs: list[dict], key: str) -> float:
    return statistics.median(run[key] for run in runs)


def median_ratio(above: list[dict], below: list[dict], key: str) -> float:
    """Each run is set against the one that was made next to it."""
    return statistics.median(first[key] / second[key] for first, second in zip(above, below, strict=True))


def write_jobs(path: Path, jobs: Iterable[dict]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(job) + "\n" for job in jobs)
    return path


def machine() -> str:
    return f"{len(os.sched_getaffinity(0))} cores, {platform.machine()}, Python {platform.python_version()}"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
