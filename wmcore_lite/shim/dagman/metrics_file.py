"""DAG.metrics, the summary in JSON of a run that has ended."""

import contextlib
import json
import time
from pathlib import Path

import htcondor2

from wmcore_lite.shim.dagman.files import DagFiles, replace_file
from wmcore_lite.shim.dagman.graph import DagStatus, Status
from wmcore_lite.shim.dagman.own_job import OwnJob
from wmcore_lite.shim.dagman.run import Run


def write_metrics(run: Run, started: float, status: DagStatus, exit_code: int) -> None:
    now = time.time()
    vertices = run.graph.vertices.values()
    failed = run.graph.counts[Status.ERROR]
    succeeded = run.graph.counts[Status.DONE]
    metrics = {
        "client": "condor_dagman",
        "version": htcondor2.version().split()[1],
        "type": "metrics",
        "start_time": round(started, 3),
        "end_time": round(now, 3),
        "duration": round(now - started, 3),
        "exitcode": exit_code,
        "dagman_id": str(run.own_job.cluster),
        "parent_dagman_id": "",
        "rescue_dag_number": run.rescue_number,
        "jobs": len(vertices),
        "jobs_failed": failed,
        "jobs_succeeded": succeeded,
        **dict.fromkeys(("dag_jobs", "dag_jobs_failed", "dag_jobs_succeeded"), 0),
        "total_jobs": len(vertices),
        "total_jobs_run": failed + succeeded,
        "DagStatus": status.value,
    }
    replace_file(run.files.named("metrics"), json.dumps(metrics, indent=4, separators=(",", ":")) + "\n")


def earlier_exit_code(files: DagFiles, own_job: OwnJob) -> int | None:
    """How this very job ended the DAG, if it did. A hold that comes as DAGMan exits starts it once more."""
    if own_job.ad.get("NumJobStarts", 0) < 2:
        return None
    with contextlib.suppress(OSError, ValueError, KeyError):
        metrics = json.loads(Path(files.named("metrics")).read_text())
        if metrics["dagman_id"] == str(own_job.cluster) and metrics["start_time"] >= own_job.ad["QDate"]:
            return int(metrics["exitcode"])
    return None
