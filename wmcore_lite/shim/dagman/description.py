"""A node's submit file, with the lines that DAGMan puts before and after it."""

from pathlib import Path
from typing import Any

import htcondor2

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.records import Reservation
from wmcore_lite.shim.dagman.debug_log import log
from wmcore_lite.shim.dagman.graph import Status, Vertex
from wmcore_lite.shim.dagman.nodes_log import NOTES_PREFIX
from wmcore_lite.shim.dagman.run import Run
from wmcore_lite.shim.submit import file_clusters, job_ads
from wmcore_lite.submit_language import submit_file
from wmcore_lite.submit_language.submission import Submission

_LOGGED_EVENTS = "0,1,2,4,5,7,8,9,10,11,12,13,16,17,24,27,35,36"
_SUBMITTED_BY_DAGMAN = 1
_ACCOUNTING = {"AcctGroup": "accounting_group", "AcctGroupUser": "accounting_group_user"}


def describe(run: Run, vertex: Vertex) -> tuple[Any, Submission]:
    """The node's `htcondor2.Submit`, and its jobs. The current folder must be the node's."""
    text = Path(vertex.node.submit_file).read_text(encoding="utf-8-sig")
    statements = submit_file.statements(text, _before(run, vertex), _after(run, vertex))
    statement = next(statements, None)
    if statement is None:
        raise ValueError("no QUEUE statement")
    if next(statements, None):
        log.info(f"Warning: only the first queue statement of {vertex.node.submit_file} is used")
    statement.description.setSubmitMethod(_SUBMITTED_BY_DAGMAN, allow_reserved_values=True)
    clusters = file_clusters.clusters_of([statement])
    if not clusters:
        raise ValueError("the queue statement makes no job")
    return statement.description, clusters[0][0]


def check(submission: Submission) -> None:
    """Raise what a submit would for a bad description, with no call that could fail for another reason."""
    job_ads.build([submission], Reservation(1, 0, checks_files=True), spool=False)


def exceeds_limits(submission: Submission) -> bool:
    """Whether the schedd would refuse it even if DAGMan were alone in the queue."""
    room = int(htcondor2.param["MAX_JOBS_PER_OWNER"]) - 1
    return submission.size > min(room, int(htcondor2.param["MAX_JOBS_PER_SUBMISSION"]))


def _before(run: Run, vertex: Vertex) -> list[str]:
    """The submit file may override these."""
    macros = {
        "JOB": vertex.name,
        "NODE_NAME": vertex.name,
        "RETRY": vertex.progress.retries,
        "DAG_STATUS": run.graph.status.value,
        "FAILED_COUNT": run.graph.counts[Status.ERROR],
        "DAGManJobId": run.own_job.cluster,
        "DAG_PARENT_NAMES": _parent_names(vertex),
        "batch_name": run.own_job.batch_name,
        "batch_id": run.own_job.batch_id,
    }
    if run.priority_of(vertex.node):
        macros["priority"] = run.priority_of(vertex.node)
    macros |= {command: run.own_job.ad[name] for name, command in _ACCOUNTING.items() if name in run.own_job.ad}
    return [_line(*macro) for macro in macros.items()] + _variables(vertex, appended=False)


def _after(run: Run, vertex: Vertex) -> list[str]:
    macros = {
        "dag_node_name": vertex.name,
        # As attributes these win over any line of the file. DAGMan would not find its job without them.
        "My.SubmitEventNotes": ads.literal(NOTES_PREFIX + vertex.name),
        "My.DAGManNodesLog": ads.literal(run.tracker.nodes_log.path),
        "My.DAGManNodesMask": ads.literal(_LOGGED_EVENTS),
        "My.DAGManJobId": run.own_job.cluster,
        "My.DAGParentNodeNames": ads.literal(_parent_names(vertex)),
        "My.JobSubmitFile": ads.literal(vertex.node.submit_file),
    }
    if run.options.suppress_notification:
        macros["notification"] = "never"
    return _variables(vertex, appended=True) + [_line(*macro) for macro in macros.items()]


def _parent_names(vertex: Vertex) -> str:
    return ",".join(parent.name for parent in vertex.parents)


def _variables(vertex: Vertex, *, appended: bool) -> list[str]:
    return [_line(each.name, each.value) for each in vertex.node.variables() if each.appended == appended]


def _line(name: str, value: object) -> str:
    line = f"{name} = {value}".rstrip()
    if line.endswith("\\"):
        # An undefined macro is empty, and keeps the next line from being joined to this one.
        line += "$(DAG_END_OF_VALUE)"
    return line
