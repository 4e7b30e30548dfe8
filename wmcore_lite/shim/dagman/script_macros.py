"""The macros in the arguments of PRE and POST scripts."""

import collections

from wmcore_lite.dags.records import Script
from wmcore_lite.shim.dagman.debug_log import log
from wmcore_lite.shim.dagman.graph import Status, Vertex
from wmcore_lite.shim.dagman.node_job import NodeJob
from wmcore_lite.shim.dagman.run import Run


def expanded_arguments(run: Run, vertex: Vertex, script: Script) -> list[str]:
    """A macro counts only as a whole argument, in any letter case."""
    macros = _of_any_script(run, vertex)
    if vertex.status == Status.POSTRUN:
        macros |= _of_post_script(vertex, run.tracker.jobs.get(vertex.name) or NodeJob(vertex))
    for argument in script.arguments:
        if argument.startswith("$") and argument.upper() not in macros:
            log.info(f"Warning: unrecognized macro {argument} in node {vertex.name} script arguments")
    return [str(macros.get(argument.upper(), argument)) for argument in script.arguments]


def _of_any_script(run: Run, vertex: Vertex) -> dict[str, object]:
    counts = run.graph.counts
    return {
        "$JOB": vertex.name,
        "$NODE": vertex.name,
        "$RETRY": vertex.progress.retries,
        "$MAX_RETRIES": vertex.node.retries,
        "$DAGID": run.own_job.cluster,
        "$DAG_STATUS": run.graph.status.value,
        "$NODE_COUNT": len(run.graph.vertices),
        "$QUEUED_COUNT": counts[Status.SUBMITTED],
        "$DONE_COUNT": counts[Status.DONE],
        "$FAILED_COUNT": counts[Status.ERROR],
        "$FUTILE_COUNT": counts[Status.FUTILE],
    }


def _of_post_script(vertex: Vertex, job: NodeJob) -> dict[str, object]:
    cluster = job.cluster
    if cluster is None:
        cluster = -1
    tally = sorted(collections.Counter(job.exit_codes.values()).items())
    return {
        "$RETURN": vertex.progress.returned,
        "$PRE_SCRIPT_RETURN": vertex.progress.pre_returned,
        "$SUCCESS": vertex.progress.returned == 0,
        "$JOBID": f"{cluster}.{job.last_proc}",
        "$CLUSTERID": cluster,
        "$JOB_COUNT": len(job.exit_codes) + job.aborted,
        "$JOB_ABORT_COUNT": job.aborted,
        "$EXIT_CODES": ",".join(str(code) for code, _ in tally),
        "$EXIT_CODE_COUNTS": ",".join(f"{code}:{count}" for code, count in tally),
    }
