"""Jobs whose files the schedd keeps: their inputs are sent to it, and their outputs wait there to be retrieved."""

import os
import shutil
from pathlib import Path

import htcondor2

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.hold_codes import HoldCode
from wmcore_lite.shim.common.records import Job, JobId, Status, format_job_id, spool_folder
from wmcore_lite.shim.common.transfers import Transfer
from wmcore_lite.shim.schedd import transitions
from wmcore_lite.shim.schedd.constraint import Constraint
from wmcore_lite.shim.schedd.job_queue import JobQueue
from wmcore_lite.submit_language import quoting

# The spool of a pool that runs no payloads has names, but no files.
_NOWHERE = Path("/dev/null")
_PATHS = ("Cmd", "In", "UserLog", "x509userproxy")


class Spooling:
    """The schedd's spool. Files are copied with no transaction open."""

    def __init__(self, queue: JobQueue, pool_folder: Path | None) -> None:
        self._queue = queue
        self._has_files = pool_folder is not None
        self._pool_folder = pool_folder or _NOWHERE

    def move_to_spool(self, job: Job) -> None:
        """Point a new job's ad at its folder. What an attribute X was is kept as SUBMIT_X."""
        folder = spool_folder(self._pool_folder, job.id)
        if self._has_files:
            _make(folder)
        keeps_paths = job.value("PreserveRelativePaths") is True
        inputs = quoting.file_list(job.value("TransferInput") or "")
        moved = {name: os.path.basename(job.value(name)) for name in _spooled_paths(job)}
        moved |= {"Iwd": str(folder), "TransferInput": ",".join(_as_spooled(name, keeps_paths) for name in inputs)}
        for name, value in moved.items():
            if job.value(name) not in (None, value):
                job.set(**{f"SUBMIT_{name}": job.value(name), name: value})
        if job.value("TransferOutputRemaps"):
            job.set(SUBMIT_TransferOutputRemaps=job.value("TransferOutputRemaps"))
        job.proc_ad.update(ads.from_expressions({"TransferOutputRemaps": "undefined"}))

    def receive_inputs(self, cluster_id: int) -> None:
        """Copy the inputs of a cluster's jobs, and then release them all. If one is missing, they all stay held."""
        constraint = f"ClusterId == {cluster_id} && HoldReasonCode =?= {HoldCode.SPOOLING_INPUT.value}"
        jobs = self._stamp(constraint, "StageInStart")
        for job in jobs:
            try:
                self._copy_inputs(job)
            except OSError as error:
                raise _failure("spoolJobFiles:7002", job, error) from None
        with self._queue.writing():
            for job in self._select([job.id for job in jobs]):
                if job.status == Status.HELD:
                    job.set(StageInFinish=int(self._queue.now()))
                    transitions.release(job, self._queue.now(), "Data files spooled", logged=False)
                    self._queue.save(job)

    def send_outputs(self, job_spec: list[JobId] | str) -> None:
        jobs = self._stamp(job_spec, "StageOutStart")
        for job in jobs:
            try:
                self._copy_outputs(job)
            except OSError as error:
                raise _failure("receiveJobSandbox:7003", job, error) from None
        self._stamp([job.id for job in jobs], "StageOutFinish")

    def tidy(self) -> None:
        """Delete the folders of the jobs that have left the queue."""
        root = spool_folder(self._pool_folder, (0, 0)).parent
        if not root.is_dir():
            return
        # Under the write lock, since a submission makes its folders before it commits.
        with self._queue.writing():
            for folder in root.iterdir():
                cluster, _, proc = folder.name.partition(".")
                if self._queue.get((int(cluster), int(proc))) is None:
                    shutil.rmtree(folder, ignore_errors=True)

    def _select(self, job_spec: list[JobId] | str) -> list[Job]:
        if isinstance(job_spec, str):
            return list(filter(Constraint(job_spec, self._queue.now()).accepts, self._queue.jobs()))
        return list(filter(None, map(self._queue.get, job_spec)))

    def _stamp(self, job_spec: list[JobId] | str, attribute: str) -> list[Job]:
        with self._queue.writing():
            jobs = self._select(job_spec)
            for job in jobs:
                job.set(**{attribute: int(self._queue.now())})
                self._queue.save(job)
            return jobs

    def _copy_inputs(self, job: Job) -> None:
        if not self._has_files:
            return
        folder = spool_folder(self._pool_folder, job.id)
        origin = Path(job.value("SUBMIT_Iwd"))
        for name in set(_spooled_paths(job)) - {"UserLog"}:
            Transfer(origin, folder).copy(_as_submitted(job, name))
        if "Cmd" in _spooled_paths(job):
            (folder / job.value("Cmd")).chmod(0o755)
        transfer = Transfer(origin, folder, keeps_paths=job.value("PreserveRelativePaths") is True)
        for name in quoting.file_list(_as_submitted(job, "TransferInput") or ""):
            transfer.copy(name.rstrip("/"))
        # A file that still has this time is an input that the job has not changed.
        for path in folder.iterdir():
            if path.name != job.value("UserLog"):
                os.utime(path, (0, 0))

    def _copy_outputs(self, job: Job) -> None:
        folder = spool_folder(self._pool_folder, job.id)
        if not self._has_files or not job.value("SUBMIT_Iwd"):
            return
        remaps = quoting.remaps(job.value("SUBMIT_TransferOutputRemaps") or "")
        if job.value("SUBMIT_UserLog"):
            remaps[job.value("UserLog")] = job.value("SUBMIT_UserLog")
        keeps_paths = job.value("PreserveRelativePaths") is True
        transfer = Transfer(folder, Path(job.value("SUBMIT_Iwd")), keeps_paths, remaps)
        for name in _output_names(job, folder):
            transfer.copy(name)


def _make(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        # Not an HTCondorException, which the queue takes for a refusal that has changed nothing.
        raise OSError(error.errno, f"Failed to make the spool folder {folder}: {error.strerror}") from None


def _spooled_paths(job: Job) -> list[str]:
    """The attributes that name a file which goes to the spool."""
    names = [name for name in _PATHS if job.value(name) not in (None, os.devnull)]
    if job.value("TransferExecutable") is False:
        names.remove("Cmd")
    return names


def _as_spooled(name: str, keeps_paths: bool) -> str:
    if keeps_paths and not os.path.isabs(name):
        return name
    return Path(name).name + "/" * name.endswith("/")


def _as_submitted(job: Job, name: str) -> str:
    return str(job.value(f"SUBMIT_{name}") or job.value(name) or "")


def _output_names(job: Job, folder: Path) -> list[str]:
    """The files that the job has made or changed. A folder counts only if the job names its outputs."""
    named = job.value("TransferOutput")
    changed = [path for path in folder.iterdir() if path.stat().st_mtime]
    if named is None:
        return [path.name for path in changed if path.is_file()]
    if job.value("ShouldTransferFiles") == "YES" and job.value("PreserveRelativePaths") is not True:
        # The run's own transfer has chosen them already.
        return [path.name for path in changed]
    names = [*quoting.file_list(named), *(job.value(name) for name in ("Out", "Err", "UserLog"))]
    return [name for name in names if name and name != os.devnull and (folder / name).exists()]


def _failure(call: str, job: Job, error: OSError) -> Exception:
    detail = f"file {error.filename}: (errno {error.errno}) {error.strerror}"
    message = f"DCSchedd::{call}:File transfer failed for target job {format_job_id(job.id)}: {detail}"
    failure: Exception = htcondor2.HTCondorException(message)
    return failure
