"""What the parts of one DAGMan process share."""

import dataclasses
import os

from wmcore_lite.dags.records import Dag, Node
from wmcore_lite.shim.dagman.files import DagFiles
from wmcore_lite.shim.dagman.graph import Graph, Status, Vertex
from wmcore_lite.shim.dagman.journal import Journal
from wmcore_lite.shim.dagman.options import Options
from wmcore_lite.shim.dagman.own_job import OwnJob
from wmcore_lite.shim.dagman.tracking import Tracker


@dataclasses.dataclass(frozen=True)
class Run:
    """One run of a DAG."""

    dag: Dag
    files: DagFiles
    # That of the rescue file from which it resumed, or 0.
    rescue_number: int
    own_job: OwnJob
    graph: Graph
    journal: Journal
    tracker: Tracker
    # The signals that have asked DAGMan to stop.
    signals: list[int]

    @property
    def options(self) -> Options:
        return self.files.options

    @property
    def must_stop(self) -> bool:
        return bool(self.signals) or self.tracker.dagman_is_removed

    def move(self, vertex: Vertex, status: Status) -> None:
        """A state is recorded before anything is done about it."""
        self.graph.set_status(vertex, status)
        self.journal.record(vertex)

    def folder_of(self, node: Node) -> str:
        """Where its scripts run and its job is submitted."""
        if self.options.use_dag_dir:
            return os.path.dirname(self.options.dag) or "."
        return node.directory or "."

    def priority_of(self, node: Node) -> int:
        return node.priority + (self.options.priority or 0)
