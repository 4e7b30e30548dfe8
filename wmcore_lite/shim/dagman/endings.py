"""The ways in which a DAGMan process ends. Each function returns its exit code."""

import signal
import time
from collections.abc import Callable

import htcondor2

from wmcore_lite.shim.dagman.debug_log import log
from wmcore_lite.shim.dagman.files import replace_file
from wmcore_lite.shim.dagman.graph import DagStatus, Status
from wmcore_lite.shim.dagman.metrics_file import write_metrics
from wmcore_lite.shim.dagman.reporting import Reporter
from wmcore_lite.shim.dagman.rescue_file import rescue_text
from wmcore_lite.shim.dagman.run import Run
from wmcore_lite.shim.dagman.status_file import Phase

_EXIT_CODES = {Phase.SUCCEEDED: 0, Phase.FAILED: 1, Phase.REMOVED: 2}
_START_AGAIN = 3
# Together they are within the time that the schedd gives a removed DAGMan.
_SECONDS_TO_REMOVE_NODES = 15
_SECONDS_TO_EDIT_AD = 2


def end(run: Run, started: float) -> int:
    if signal.SIGUSR1 in run.signals or run.tracker.dagman_is_removed:
        log.info("Received SIGUSR1")
        return _end_for_good(run, started, Phase.REMOVED, DagStatus.RM)
    if not run.graph.is_finished:
        # The nodes' jobs go on, and the lock file stays for the next DAGMan.
        log.info("Got SIGTERM. Performing graceful shutdown.")
        Reporter(run).report(Phase.HELD, run.graph.status)
        return _START_AGAIN
    if run.graph.counts[Status.ERROR]:
        _list_failures(run)
        return _end_for_good(run, started, Phase.FAILED, DagStatus.NODE_FAILED)
    log.info("All jobs Completed!")
    return _end_for_good(run, started, Phase.SUCCEEDED, DagStatus.OK)


def end_in_error(run: Run, started: float) -> int:
    """DAGMan itself cannot go on."""
    return _end_for_good(run, started, Phase.FAILED, DagStatus.ERROR)


def _end_for_good(run: Run, started: float, phase: Phase, status: DagStatus) -> int:
    if phase is not Phase.SUCCEEDED:
        rescue_file = run.files.next_rescue()
        log.info("Aborting DAG...")
        log.info(f"Writing Rescue DAG to {rescue_file}...")
        replace_file(rescue_file, rescue_text(run.options.dag, run.graph))
    Reporter(run).report(phase, status)
    write_metrics(run, started, status, _EXIT_CODES[phase])
    log.info(f"Wrote metrics file {run.files.named('metrics')}.")
    run.journal.remove()
    if run.graph.counts[Status.SUBMITTED]:
        log.info("Removing submitted jobs...")
        _keep_trying(lambda: _remove_nodes(run), _SECONDS_TO_REMOVE_NODES)
    _keep_trying(run.own_job.send_changes, _SECONDS_TO_EDIT_AD)
    return _EXIT_CODES[phase]


def _remove_nodes(run: Run) -> bool:
    """The schedd removes those that it has along with DAGMan, but one may have been on its way."""
    ours = f"DAGManJobId == {run.own_job.cluster} && JobStatus != 3"
    reason = "DAG Abort: DAG is exiting and writing rescue file."
    try:
        htcondor2.Schedd().act(htcondor2.JobAction.Remove, ours, reason)
    except htcondor2.HTCondorException:
        return False
    return True


def _keep_trying(succeeds: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not succeeds():
        if time.monotonic() > deadline:
            log.info("Warning: the schedd does not answer, and DAGMan exits without it")
            return
        time.sleep(0.1)


def _list_failures(run: Run) -> None:
    log.info("ERROR: the following job(s) failed:")
    for vertex in run.graph.vertices.values():
        if vertex.status == Status.ERROR:
            log.info("---------------------- Job ----------------------")
            log.info(f"      Node Name: {vertex.name}")
            log.info(f"Node return val: {vertex.progress.returned}")
            log.info(f"          Error: {vertex.progress.details}")
            log.info(f"Job Submit File: {vertex.node.submit_file}")
    log.info("---------------------------------------\t<END>")
