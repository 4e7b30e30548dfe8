"""The text of the node status file: an ad for the DAG, one for each node, and one that marks the end."""

import enum
import time

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.dagman.graph import Status, Vertex
from wmcore_lite.shim.dagman.node_job import NodeJob, ProcState
from wmcore_lite.shim.dagman.run import Run

_COUNTS = {
    "NodesDone": Status.DONE,
    "NodesPre": Status.PRERUN,
    "NodesQueued": Status.SUBMITTED,
    "NodesPost": Status.POSTRUN,
    "NodesReady": Status.READY,
    "NodesUnready": Status.NOT_READY,
    "NodesFutile": Status.FUTILE,
    "NodesFailed": Status.ERROR,
}
_ACTIVE = (Status.PRERUN, Status.SUBMITTED, Status.POSTRUN)


class Phase(enum.Enum):
    """Where DAGMan stands: the state that the file gives the whole DAG, and the word that it adds."""

    RUNNING = Status.SUBMITTED, ""
    HELD = Status.SUBMITTED, "held"
    SUCCEEDED = Status.DONE, "success"
    FAILED = Status.ERROR, "failed"
    REMOVED = Status.ERROR, "removed"


def status_text(run: Run, phase: Phase) -> str:
    now = int(time.time())
    node_ads = [_node_ad(run, vertex, phase) for vertex in run.graph.vertices.values()]
    next_update = '0; /* "none" */'
    if phase is Phase.RUNNING:
        next_update = _moment(now + 1)
    end_ad = _ad('Type = "StatusEnd";', f"EndTime = {_moment(now)}", f"NextUpdate = {next_update}")
    return "".join([_dag_ad(run, phase, now), *node_ads, end_ad])


def _dag_ad(run: Run, phase: Phase, now: int) -> str:
    status, word = phase.value
    counts = run.graph.counts.copy()
    procs = run.tracker.procs.copy()
    if phase is Phase.REMOVED:
        procs.clear()
        counts[Status.ERROR] += sum(counts.pop(active, 0) for active in _ACTIVE)
    return _ad(
        'Type = "DagStatus";',
        f"DagFiles = {{\n    {ads.literal(run.options.dag)}\n  }};",
        f"Timestamp = {_moment(now)}",
        f'DagStatus = {status.value}; /* "STATUS_{status.name} ({word})" */',
        f"NodesTotal = {len(run.graph.vertices)};",
        *(f"{name} = {counts[counted]};" for name, counted in _COUNTS.items()),
        f"JobProcsHeld = {procs[ProcState.HELD]};",
        # HTCondor writes this remark, though its number leaves the held ones out.
        f"JobProcsIdle = {procs[ProcState.IDLE]}; /* includes held */",
    )


def _node_ad(run: Run, vertex: Vertex, phase: Phase) -> str:
    status, details = vertex.status, vertex.progress.details
    procs: list[ProcState] = []
    if phase is Phase.REMOVED and status in _ACTIVE:
        status, details = Status.ERROR, f"Was STATUS_{status.name}"
    elif status == Status.SUBMITTED:
        job = run.tracker.jobs.get(vertex.name) or NodeJob(vertex)
        procs = list(job.queued.values())
        details = "not_idle" if ProcState.RUNNING in procs else "idle"
    return _ad(
        'Type = "NodeStatus";',
        f"Node = {ads.literal(vertex.name)};",
        f'NodeStatus = {status.value}; /* "STATUS_{status.name}" */',
        f"StatusDetails = {ads.literal(details)};",
        f"RetryCount = {vertex.progress.retries};",
        f"JobProcsQueued = {len(procs)};",
        f"JobProcsHeld = {procs.count(ProcState.HELD)};",
    )


def _ad(*lines: str) -> str:
    return "[\n" + "".join(f"  {line}\n" for line in lines) + "]\n"


def _moment(seconds: int) -> str:
    return f'{seconds}; /* "{time.ctime(seconds)}" */'
