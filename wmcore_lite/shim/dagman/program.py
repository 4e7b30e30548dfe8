"""condor_dagman."""

import os
import signal
import sys
import time

import htcondor2

from wmcore_lite.dags.errors import DagError
from wmcore_lite.dags.records import Dag
from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.dagman import endings
from wmcore_lite.shim.dagman.debug_log import log, open_debug_log
from wmcore_lite.shim.dagman.files import DagFiles
from wmcore_lite.shim.dagman.graph import Graph
from wmcore_lite.shim.dagman.journal import AlreadyRunningError, Journal
from wmcore_lite.shim.dagman.lifecycle import Lifecycle
from wmcore_lite.shim.dagman.metrics_file import earlier_exit_code
from wmcore_lite.shim.dagman.nodes_log import NodesLog
from wmcore_lite.shim.dagman.options import OptionError, parse_options
from wmcore_lite.shim.dagman.own_job import OwnJob
from wmcore_lite.shim.dagman.reporting import Reporter
from wmcore_lite.shim.dagman.run import Run
from wmcore_lite.shim.dagman.tracking import Tracker

_SECONDS_BETWEEN_STEPS = 0.03
# The options of every HTCondor daemon, which come first, and how many words each takes.
_DAEMON_OPTIONS = {"-p": 2, "-f": 1, "-l": 2}
_NEEDED_VARIABLES = ("CONDOR_ID", "_CONDOR_JOB_AD", "_CONDOR_DAGMAN_LOG")


def main(arguments: list[str]) -> int:
    if not all(name in os.environ for name in _NEEDED_VARIABLES):
        raise NotSimulatedError("Running DAGMan other than as a job from condor_submit_dag or Submit.from_dag")
    signals = _caught_signals()
    try:
        open_debug_log(os.environ["_CONDOR_DAGMAN_LOG"])
    except OSError as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return 1
    name = f"condor_scheduniv_exec.{os.environ['CONDOR_ID']}"
    log.info("*" * 54)
    log.info(f"** {name} (CONDOR_DAGMAN) STARTING UP")
    log.info(f"** {htcondor2.version()}, simulated by wmcore_lite.shim")
    log.info("*" * 54)
    exit_code = 1
    try:
        exit_code = _run(DagFiles(parse_options(_without_daemon_options(arguments))), signals)
    except (DagError, OptionError, NotSimulatedError, AlreadyRunningError, OSError) as error:
        log.info(f"ERROR: {error}")
    log.info(f"**** {name} (condor_DAGMAN) pid {os.getpid()} EXITING WITH STATUS {exit_code}")
    return exit_code


def _caught_signals() -> list[int]:
    """A signal is only noted, so that it never comes between a step and its record."""
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, lambda number, _frame: signals.append(number))
    return signals


def _without_daemon_options(arguments: list[str]) -> list[str]:
    while arguments and arguments[0] in _DAEMON_OPTIONS:
        arguments = arguments[_DAEMON_OPTIONS[arguments[0]] :]
    return arguments


def _run(files: DagFiles, signals: list[int]) -> int:
    started = time.time()
    own_job = OwnJob(files.options.dag)
    exit_code = earlier_exit_code(files, own_job)
    if exit_code is not None:
        log.info("This job has already run the DAG to its end")
        return exit_code
    rescue_number = files.chosen_rescue_number()
    dag = _read(files, rescue_number)
    journal = Journal(files.lock)
    log_path = os.path.abspath(files.named("nodes.log"))
    if not os.path.exists(log_path):
        # As in HTCondor, there is nothing to recover without the log.
        journal.clear()
    recorded = journal.read()
    if recorded:
        log.info(f"Lock file {files.lock} detected, running in RECOVERY mode")
    if files.options.rescue_from > 0:
        for line in files.retire_rescue_files(after=rescue_number):
            log.info(line)
    nodes_log = NodesLog(log_path, keep=bool(recorded))
    run = Run(dag, files, rescue_number, own_job, Graph(dag), journal, Tracker(nodes_log, own_job.id), signals)
    log.info(f"Dag contains {len(run.graph.vertices)} total jobs")
    lifecycle = Lifecycle(run)
    lifecycle.begin(recorded)
    try:
        _manage(run, lifecycle)
    except (OSError, htcondor2.HTCondorException) as error:
        log.info(f"ERROR: {error}")
        return endings.end_in_error(run, started)
    return endings.end(run, started)


def _read(files: DagFiles, rescue_number: int) -> Dag:
    log.info(f"Parsing {files.options.dag} ...")
    if rescue_number:
        log.info(f"Found rescue DAG number {rescue_number}; running {files.rescue(rescue_number)} with the DAG file")
    dag = files.read(rescue_number)
    for command in dag.ignored:
        log.info(f"Warning: {dag.file} (line {command.line}): {command.keyword} is ignored by wmcore_lite.shim")
    if files.options.debug is not None:
        log.info("Warning: the option -Debug is ignored by wmcore_lite.shim")
    for category, limit in dag.category_limits.items():
        if not limit:
            log.info(f"Warning: no node of the category {category} will be submitted, since its MAXJOBS is 0")
    return dag


def _manage(run: Run, lifecycle: Lifecycle) -> None:
    reporter = Reporter(run)
    reporter.report_changes()
    while not run.graph.is_finished and not run.must_stop:
        before = run.graph.revision
        lifecycle.step()
        reporter.report_changes()
        if run.graph.revision == before:
            time.sleep(_SECONDS_BETWEEN_STEPS)
    # A job that ended just before the signal must not be run again from the rescue file.
    lifecycle.step()
