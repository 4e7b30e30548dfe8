"""Runs that are real processes.

Each run has a folder, through which any process can follow it. Its supervisor holds a lock on the
folder for as long as it lives, marks it `started` before doing anything, and leaves a `result`.
"""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import wmcore_lite
from wmcore_lite.shim.common.hold_codes import HoldCode
from wmcore_lite.shim.common.records import Claim, Job, Match, Outcome, format_job_id, spool_folder
from wmcore_lite.shim.starter import plans, supervisor

JobEnvironment = Callable[[Mapping[str, str]], dict[str, str]]

# The supervisor starts with no site packages, and finds only this one.
_RUN_SUPERVISOR = (
    "import sys; sys.path.append(sys.argv[1]);from wmcore_lite.shim.starter.supervisor import main; main(sys.argv[2])"
)
_PACKAGE_PARENT = Path(wmcore_lite.__file__).parents[1]
_VANISHED = "The process that watched this job vanished, so how the job ended is unknown"


class PayloadStarter:
    """A starter that runs each job under a detached supervisor. A claim's plan is what the supervisor reads."""

    def __init__(self, folder: Path, job_environment: JobEnvironment) -> None:
        self._job_environment = job_environment
        self._root = folder / "execute"
        self._root.mkdir(exist_ok=True)

    def _folder(self, claim: Claim) -> Path:
        return self._root / str(claim.plan["run"])

    def plan(self, job: Job, match: Match, now: float) -> Claim:
        plan: dict[str, Any] = {"run": f"{format_job_id(job.id)}-{uuid.uuid4().hex[:12]}"}
        try:
            plan |= plans.instructions(job, match, spool_folder(self._root.parent, job.id))
            plan["environment"] = self._job_environment(plan["environment"])
        except ValueError as error:
            plan["problem"] = f"Failed to read the job's arguments or environment: {error}"
        return Claim(match.slot, plan)

    def check(self, claim: Claim, now: float) -> Outcome | None:
        if "problem" in claim.plan:
            return Outcome(hold_reason=claim.plan["problem"], hold_code=HoldCode.FAILED_TO_CREATE_PROCESS)
        folder = self._folder(claim)
        with _locked(folder) as lock:
            if lock is None:
                return None
            with contextlib.suppress(FileNotFoundError, json.JSONDecodeError):
                return Outcome(**json.loads((folder / supervisor.RESULT).read_text()))
            if (folder / supervisor.STARTED).exists():
                _kill_orphan(folder)
                return Outcome(hold_reason=_VANISHED)
            if claim.stopping:
                return Outcome()
            return None

    def stop(self, job: Job, claim: Claim) -> None:
        folder = self._folder(claim)
        if (folder / supervisor.STOP).exists():
            return
        # On a full disk the run must still stop, if only in the default way.
        with contextlib.suppress(OSError):
            (folder / supervisor.HOW_TO_STOP).write_text(json.dumps(plans.how_to_stop(job)))
        with contextlib.suppress(FileNotFoundError):
            (folder / supervisor.STOP).touch()

    def launch(self, claims: Collection[Claim]) -> None:
        current = {self._folder(claim) for claim in claims}
        for folder in set(self._root.iterdir()) - current:
            shutil.rmtree(folder, ignore_errors=True)
        for claim in claims:
            folder = self._folder(claim)
            if not claim.stopping and "problem" not in claim.plan:
                with _locked(folder) as lock:
                    if lock is not None and not (folder / supervisor.STARTED).exists():
                        _spawn(folder, lock, claim.plan)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[int | None]:
    """The descriptor that holds a run's lock, or None while its supervisor does."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if _try_lock(descriptor):
            yield descriptor
        else:
            yield None
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _spawn(folder: Path, lock: int, plan: dict[str, Any]) -> None:
    """The child forks the supervisor and exits at once, so this process is left with nothing to reap."""
    (folder / supervisor.PLAN).write_text(json.dumps(plan))
    log = folder / "supervisor.log"
    with log.open("wb") as errors:
        child = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _RUN_SUPERVISOR, _PACKAGE_PARENT, folder],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            cwd="/",
            pass_fds=[lock],
            start_new_session=True,
        )
    if child.wait():
        (folder / supervisor.STARTED).touch()
        reason = f"Failed to start the job's supervisor: {log.read_text(errors='replace').strip()[-200:]}"
        supervisor.report(folder, {"hold_reason": reason, "hold_code": HoldCode.FAILED_TO_CREATE_PROCESS})


def _kill_orphan(folder: Path) -> None:
    """Nobody will collect this payload's output. Its birthday tells it from a later user of its pid."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError, json.JSONDecodeError):
        pid, birthday = json.loads((folder / supervisor.PROCESS).read_text())
        if supervisor.birthday(pid) == birthday:
            os.killpg(pid, signal.SIGKILL)
