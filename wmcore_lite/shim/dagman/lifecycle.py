"""The life of a node: its PRE script, its job, its POST script, and its retries."""

import signal

from wmcore_lite.shim.dagman.debug_log import log
from wmcore_lite.shim.dagman.graph import Progress, Status, Vertex, can_start
from wmcore_lite.shim.dagman.node_job import REMOVED, SKIPPED, SUBMIT_FAILED, NodeJob
from wmcore_lite.shim.dagman.run import Run
from wmcore_lite.shim.dagman.scripts import Scripts
from wmcore_lite.shim.dagman.submitter import Submitter


class Lifecycle:
    """Decides what follows each stage of a node."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._graph = run.graph
        self._submitter = Submitter(run)
        self._pre_scripts = Scripts(run, "PRE", run.options.max_pre)
        self._post_scripts = Scripts(run, "POST", run.options.max_post)

    def begin(self, recorded: dict[str, Progress]) -> None:
        """Start the DAG, or go on from where an earlier DAGMan stopped."""
        vertices = self._graph.vertices.values()
        for vertex in vertices:
            if vertex.node.done and self._run.rescue_number:
                self._restore(vertex, Progress(Status.DONE))
            elif vertex.node.done:
                self._restore(vertex, Progress(Status.DONE, details="User defined as DONE"))
            elif vertex.name in recorded:
                self._restore(vertex, recorded[vertex.name])
        log.info(f"Number of pre-completed nodes: {self._graph.counts[Status.DONE]}")
        for vertex in vertices:
            self._resume(vertex)
        for vertex in filter(can_start, vertices):
            self._start(vertex)

    def _restore(self, vertex: Vertex, progress: Progress) -> None:
        self._graph.set_status(vertex, progress.status)
        vertex.progress = progress
        if progress.procs and progress.status in (Status.SUBMITTED, Status.POSTRUN):
            self._run.tracker.expect(vertex)

    def _resume(self, vertex: Vertex) -> None:
        """A script that was interrupted runs again."""
        match vertex.status:
            case Status.DONE:
                self._graph.release_children(vertex)
            case Status.ERROR:
                self._graph.give_up_descendants(vertex)
            case Status.PRERUN:
                self._start(vertex)
            case Status.READY:
                self._queue(vertex)
            case Status.SUBMITTED:
                self._submitter.adopt(vertex)
            case Status.POSTRUN:
                self._job_ended(vertex, vertex.progress.returned, vertex.progress.details)

    def step(self) -> None:
        self._run.tracker.read()
        for job in self._run.tracker.take_changed():
            self._look_at(job)
        for vertex, returned in self._post_scripts.step():
            self._post_ended(vertex, returned)
        for vertex, returned in self._pre_scripts.step():
            self._pre_ended(vertex, returned)
        if self._run.must_stop:
            return
        for vertex in self._submitter.step():
            # Another try would fail in the same way.
            vertex.progress.retries = vertex.node.retries
            vertex.progress.procs = 0
            self._job_ended(vertex, SUBMIT_FAILED, "Job submit failed")

    def _start(self, vertex: Vertex) -> None:
        vertex.progress = Progress(vertex.status, vertex.progress.retries)
        self._run.tracker.forget(vertex)
        if vertex.node.pre:
            self._run.move(vertex, Status.PRERUN)
            self._pre_scripts.add(vertex, vertex.node.pre)
        else:
            self._queue(vertex)

    def _queue(self, vertex: Vertex) -> None:
        self._run.move(vertex, Status.READY)
        self._submitter.ready.add(vertex)

    def _pre_ended(self, vertex: Vertex, returned: int) -> None:
        vertex.progress.pre_returned = returned
        log.info(f"PRE Script of node {vertex.name} {_ending(returned)}")
        if not returned:
            self._queue(vertex)
        elif vertex.node.post and self._run.options.always_run_post:
            self._job_ended(vertex, SKIPPED, "")
        elif returned < 0:
            self._failed(vertex, returned, f"PRE Script {_ending(returned)} ({signal.strsignal(-returned)})")
        else:
            self._failed(vertex, returned, f"PRE Script {_ending(returned)}")

    def _look_at(self, job: NodeJob) -> None:
        vertex = job.vertex
        if vertex.status != Status.SUBMITTED or self._run.tracker.jobs.get(vertex.name) is not job:
            return
        if job.is_over:
            self._submitter.ready.vacate(vertex)
            self._job_ended(vertex, job.returned, job.details)
        elif job.returned:
            self._submitter.remove_rest(job)

    def _job_ended(self, vertex: Vertex, returned: int, details: str) -> None:
        vertex.progress.returned = returned
        if vertex.node.post:
            self._run.move(vertex, Status.POSTRUN)
            self._post_scripts.add(vertex, vertex.node.post)
        elif returned:
            self._failed(vertex, returned, details)
        else:
            self._succeeded(vertex)

    def _post_ended(self, vertex: Vertex, returned: int) -> None:
        """The script decides the outcome, whatever became of the job."""
        job = self._run.tracker.jobs.get(vertex.name) or NodeJob(vertex)
        self._run.tracker.nodes_log.write_post_script(vertex.name, job.cluster, returned)
        log.info(f"POST Script of node {vertex.name} {_ending(returned)}")
        if returned:
            self._failed(vertex, returned, f"{_job_ending(vertex.progress)} and POST Script {_ending(returned)}")
        else:
            self._succeeded(vertex)

    def _succeeded(self, vertex: Vertex) -> None:
        self._run.move(vertex, Status.DONE)
        self._run.tracker.forget(vertex)
        for child in self._graph.release_children(vertex):
            self._start(child)

    def _failed(self, vertex: Vertex, returned: int, details: str) -> None:
        progress, node = vertex.progress, vertex.node
        if progress.retries < node.retries and returned != node.unless_exit:
            progress.retries += 1
            log.info(f"Retrying node {vertex.name} (retry #{progress.retries} of {node.retries})...")
            self._start(vertex)
            return
        if progress.retries < node.retries:
            log.info(f"Aborting further retries of node {vertex.name} (last attempt returned {returned})")
        if progress.retries and returned != SUBMIT_FAILED:
            details += f" (after {progress.retries} node retries)"
        progress.returned = returned
        progress.details = details
        self._run.move(vertex, Status.ERROR)
        self._run.tracker.forget(vertex)
        self._graph.give_up_descendants(vertex)


def _ending(returned: int) -> str:
    if returned > 0:
        return f"failed with status {returned}"
    if returned < 0:
        return f"died on signal {-returned}"
    return "completed successfully."


def _job_ending(progress: Progress) -> str:
    """In HTCondor's words, which call even a job's success an error."""
    returned = progress.returned
    if returned == SKIPPED:
        returned = progress.pre_returned
    if returned > 0:
        return f"Job exited with status {returned}"
    if returned in (0, REMOVED, SUBMIT_FAILED):
        return f"Job failed due to DAGMAN error {returned}"
    return f"Job died on signal {-returned}"
