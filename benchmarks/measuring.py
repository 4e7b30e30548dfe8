"""What the benchmarks share."""

import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def wmlite(state: Path, *arguments: object) -> Cost:
    """One whole command, from the start of its process to its end."""
    command = [sys.executable, "-m", "wmcore_lite", "--state", str(state), *map(str, arguments)]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} exited with {process.returncode}:\n{output}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024, output)


def write_jobs(path: Path, jobs: Iterable[dict]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(job) + "\n" for job in jobs)
    return path


def machine() -> str:
    return f"{len(os.sched_getaffinity(0))} cores, {platform.machine()}, Python {platform.python_version()}"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
