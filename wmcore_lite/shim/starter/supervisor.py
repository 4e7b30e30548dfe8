"""Watches one payload as HTCondor's starter does: files in, run, files out, result.

It runs as a detached process, once for each job, and so imports no library.
"""

import contextlib
import errno
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Any, NamedTuple

from wmcore_lite.shim.common.hold_codes import HoldCode
from wmcore_lite.shim.starter.sandbox import HoldError, Sandbox

# The files of a run's folder.
PLAN = "plan.json"
STARTED = "started"
PROCESS = "process.json"
STOP = "stop"
HOW_TO_STOP = "how-to-stop.json"
RESULT = "result.json"

_LONGEST_PAUSE = 0.1

# The fields of an `Outcome`. It has no exit code or signal if the run was stopped.
Result = dict[str, Any]


class StopRequest(NamedTuple):
    """How a payload is asked to stop."""

    signal: int = signal.SIGTERM
    # The seconds until it is killed.
    grace: float = 2
    # Whether the job will run again, rather than being held or removed.
    evicted: bool = False


def birthday(pid: int) -> str:
    """Tells a process from every other that has had or will have its pid."""
    after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2]
    start_time = after_name.split()[19].decode()
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot_id}:{start_time}"


def report(folder: Path, result: Result) -> None:
    draft = folder / f"{RESULT}.draft"
    draft.write_text(json.dumps(result))
    draft.replace(folder / RESULT)


class Run:
    """One run of a payload, in the folder that holds its plan and its scratch directory."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plan = json.loads((folder / PLAN).read_text())
        self.sandbox = Sandbox(folder / "scratch", self.plan)

    def perform(self) -> Result:
        result: Result = {}
        try:
            self.sandbox.fill()
            if self._must_stop():
                return result
            result = self._wait(self._start())
            if "exit_code" in result or "signal" in result:
                self.sandbox.send_outputs(result.get("exit_code"))
            elif self._stop_request().evicted:
                self.sandbox.keep_for_next_run()
        except HoldError as hold:
            return result | hold.result
        return result

    def _must_stop(self) -> bool:
        return (self.folder / STOP).exists() or not self.folder.exists()

    def _stop_request(self) -> StopRequest:
        with contextlib.suppress(FileNotFoundError, json.JSONDecodeError):
            return StopRequest(**json.loads((self.folder / HOW_TO_STOP).read_text()))
        return StopRequest()

    def _start(self) -> subprocess.Popen[bytes]:
        with contextlib.ExitStack() as files:
            streams = self.sandbox.open_streams(files)
            try:
                return subprocess.Popen(
                    [*self.sandbox.launcher(), self.sandbox.executable, *self.plan["arguments"]],
                    stdin=streams["stdin"],
                    stdout=streams["stdout"],
                    stderr=streams["stderr"],
                    cwd=self.sandbox.cwd,
                    env=self.sandbox.variables() | self.plan["environment"],
                    start_new_session=True,
                )
            except OSError as error:
                raise self._execute_failure(error) from None
            except ValueError as error:
                raise self._execute_failure(OSError(errno.EINVAL, str(error))) from None

    def _execute_failure(self, error: OSError) -> HoldError:
        reason = f"Failed to execute '{self.sandbox.executable}': (errno={error.errno}: '{error.strerror}')"
        return HoldError(HoldCode.FAILED_TO_CREATE_PROCESS, f"Error from {self.plan['slot']}: {reason}", error)

    def _wait(self, process: subprocess.Popen[bytes]) -> Result:
        """What the payload used, and its exit code or signal unless it had to be stopped."""
        started = time.monotonic()
        try:
            (self.folder / PROCESS).write_text(json.dumps([process.pid, birthday(process.pid)]))
            ended_by_itself = self._watch(process)
        finally:
            # The payload is not reaped yet, so the group's number cannot have passed to a stranger.
            _signal_group(process, signal.SIGKILL)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        used = {"user_seconds": usage.ru_utime, "system_seconds": usage.ru_stime, "peak_memory_kb": usage.ru_maxrss}
        used["wall_seconds"] = round(time.monotonic() - started, 2)
        if not ended_by_itself:
            return used
        if process.returncode < 0:
            return used | {"signal": -process.returncode}
        return used | {"exit_code": process.returncode}

    def _watch(self, process: subprocess.Popen[bytes]) -> bool:
        pause = 0.002
        while not _has_exited(process):
            if self._must_stop():
                _terminate(process, self._stop_request())
                return False
            time.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE)
        return True


def _has_exited(process: subprocess.Popen[bytes]) -> bool:
    return os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def _signal_group(process: subprocess.Popen[bytes], number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


def _terminate(process: subprocess.Popen[bytes], request: StopRequest) -> None:
    _signal_group(process, request.signal)
    deadline = time.monotonic() + request.grace
    while not _has_exited(process) and time.monotonic() < deadline:
        time.sleep(0.01)


def _reset_signals() -> None:
    """What the launching command ignored or blocked would otherwise be inherited by the payload."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def main(path: str) -> None:
    folder = Path(path)
    (folder / STARTED).touch(exist_ok=False)
    if os.fork():
        os._exit(0)
    _reset_signals()
    run = Run(folder)
    result = run.perform()
    report(folder, result)
    shutil.rmtree(run.sandbox.scratch, ignore_errors=True)
