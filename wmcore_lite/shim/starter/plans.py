"""What a supervisor is told, worked out from a job's ad. The keys are stored, in the queue and in the run's folder."""

import os
import signal
from pathlib import Path
from typing import Any

from wmcore_lite import containers
from wmcore_lite.shim.common import ads, identity
from wmcore_lite.shim.common.ads import Attributes
from wmcore_lite.shim.common.records import Job, Match, Status, Universe, format_job_id
from wmcore_lite.submit_language import quoting

_THREAD_LIMITS = (
    *("OMP_NUM_THREADS", "OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS"),
    *("GOMAXPROCS", "JULIA_NUM_THREADS", "PYTHON_CPU_COUNT", "ROOT_MAX_THREADS", "TF_NUM_THREADS"),
    *("CUBACORES", "TF_LOOP_PARALLEL_ITERATIONS"),
)
_STREAMS = {"stdin": "In", "stdout": "Out", "stderr": "Err"}
_SIGNAL_ATTRIBUTES: dict[int, str] = {Status.REMOVED: "RemoveKillSig", Status.HELD: "HoldKillSig"}
# DAGMan has a rescue file to write, and its nodes to remove.
_SCHEDULER_GRACE_SECONDS = 20


def instructions(job: Job, match: Match, spool: Path) -> dict[str, Any]:
    ad = job.attributes()
    transfers = _transfers(job, match)
    keeps_at_eviction = transfers and job.value("WhenToTransferOutput") == "ON_EXIT_OR_EVICT"
    return {
        "slot": ads.value(match.machine_ad, "Name") or identity.SCHEDD_NAME,
        "schedd": identity.SCHEDD_NAME,
        "executable": _expanded(ad, "Cmd"),
        "arguments": _arguments(ad),
        "environment": _standard_variables(job, match) | quoting.variables(quoting.split(_expanded(ad, "Environment"))),
        "initial_folder": _expanded(ad, "Iwd"),
        "transfers": transfers,
        "transfers_executable": job.value("TransferExecutable") is not False,
        "inputs": quoting.file_list(_expanded(ad, "TransferInput")),
        "outputs": _named_outputs(ad),
        "keeps_paths": job.value("PreserveRelativePaths") is True,
        "remaps": quoting.remaps(_expanded(ad, "TransferOutputRemaps")),
        "outputs_need_exit_code": _exit_code_for_outputs(job),
        "kept_at_eviction": str(spool / ".evicted") if keeps_at_eviction else None,
        "container": _container(job),
        "proxy": _expanded(ad, "x509userproxy"),
        **{stream: _expanded(ad, name) for stream, name in _STREAMS.items()},
        "direct_streams": [stream for stream, name in _STREAMS.items() if not transfers or _is_direct(job, name)],
        "job_ad": "".join(f"{line}\n" for line in ad.values()),
        "machine_ad": "".join(f"{line}\n" for line in match.machine_ad.values()),
    }


def how_to_stop(job: Job) -> dict[str, Any]:
    """The fields of a supervisor's `StopRequest`."""
    how: dict[str, Any] = {"evicted": job.status == Status.IDLE}
    name = job.value(_SIGNAL_ATTRIBUTES.get(job.status, "KillSig")) or job.value("KillSig")
    if isinstance(name, str) and name in signal.Signals.__members__:
        how["signal"] = signal.Signals[name].value
    if job.value("JobUniverse") == Universe.SCHEDULER:
        how["grace"] = _SCHEDULER_GRACE_SECONDS
    asked = ads.number(job.value("JobMaxVacateTime") or job.value("KillSigTimeout"))
    if asked:
        how["grace"] = asked
    return how


def _transfers(job: Job, match: Match) -> bool:
    """Otherwise the job runs in its initial folder."""
    should = job.value("ShouldTransferFiles")
    if not job.needs_match or should == "NO":
        return False
    same_file_system = job.value("FileSystemDomain") == ads.value(match.machine_ad, "FileSystemDomain")
    return should != "IF_NEEDED" or not same_file_system


def _container(job: Job) -> dict[str, Any] | None:
    image = job.value("ContainerImage")
    if not isinstance(image, str):
        return None
    gpus = bool(ads.number(job.value("RequestGPUs")))
    # Apptainer looks for programs of its own on PATH, which a job need not have.
    return {"image": image, "engine": containers.find_engine(), "path": os.environ.get("PATH", ""), "gpus": gpus}


def _is_direct(job: Job, stream: str) -> bool:
    """Whether the payload has the named file itself open, rather than a copy in its sandbox."""
    return job.value(f"Stream{stream}") is True or (stream == "In" and job.value("TransferIn") is False)


def _exit_code_for_outputs(job: Job) -> int | None:
    if job.value("WhenToTransferOutput") != "ON_SUCCESS" or not job.definition("jobsuccessexitcode"):
        return None
    return int(ads.number(job.value("JobSuccessExitCode")))


def _standard_variables(job: Job, match: Match) -> dict[str, str]:
    if not job.needs_match:
        return {"CONDOR_ID": format_job_id(job.id)}
    slot = ads.value(match.machine_ad, "Name").partition("@")[0]
    variables = {"BATCH_SYSTEM": "HTCondor", "_CONDOR_SLOT": slot, "_CONDOR_JOB_PIDS": ""}
    return variables | dict.fromkeys(_THREAD_LIMITS, str(match.slot.cpus))


def _arguments(job: Attributes) -> list[str]:
    if "arguments" in job:
        return quoting.split(_expanded(job, "Arguments"))
    return _expanded(job, "Args").split()


def _named_outputs(job: Attributes) -> list[str] | None:
    """None stands for every file that the job makes or changes."""
    if "transferoutput" not in job:
        return None
    return quoting.file_list(_expanded(job, "TransferOutput"))


def _expanded(job: Attributes, name: str) -> str:
    """A string attribute as the running job sees it."""
    text = ads.value(job, name)
    if isinstance(text, str) and "$$(" in text:
        text = ads.value(job, f"MATCH_EXP_{name}")
    if isinstance(text, str):
        return text
    return ""
