"""The nodes of a running DAG, their states, and which of them wait for which."""

import collections
import dataclasses
import enum
import itertools
from collections.abc import Iterable

from wmcore_lite.dags.reading import JOIN_NODE_PREFIX
from wmcore_lite.dags.records import Dag, Node


class Status(enum.IntEnum):
    """A node's state, numbered as in the node status file."""

    NOT_READY = 0
    READY = 1
    PRERUN = 2
    SUBMITTED = 3
    POSTRUN = 4
    DONE = 5
    ERROR = 6
    FUTILE = 7


class DagStatus(enum.IntEnum):
    """The state of the whole, numbered as in DAG_Status."""

    OK = 0
    ERROR = 1
    NODE_FAILED = 2
    RM = 4


@dataclasses.dataclass
class Progress:
    """How far a node has come. This is all of it that outlives a DAGMan process."""

    status: Status = Status.NOT_READY
    retries: int = 0
    # Why it failed.
    details: str = ""
    # The result of the latest of its PRE script, job and POST script. A signal's number is negative.
    returned: int = 0
    pre_returned: int = -1
    # The size of this attempt's cluster, and how many events the nodes log had before it was submitted.
    procs: int = 0
    first_event: int = 0


@dataclasses.dataclass(eq=False)
class Vertex:
    """A node in a running DAG."""

    node: Node
    # Its place in the file.
    index: int
    progress: Progress = dataclasses.field(default_factory=Progress)
    parents: list["Vertex"] = dataclasses.field(default_factory=list, repr=False)
    children: list["Vertex"] = dataclasses.field(default_factory=list, repr=False)
    unfinished_parents: int = 0

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def status(self) -> Status:
        return self.progress.status


class Graph:
    """All the nodes. As in HTCondor, a NOOP node joins several parents to several children, which keeps edges few."""

    def __init__(self, dag: Dag) -> None:
        self.vertices = {node.name: Vertex(node, index) for index, node in enumerate(dag.nodes.values())}
        self._join_names = (f"{JOIN_NODE_PREFIX}{number}" for number in itertools.count(1))
        edges: set[tuple[int, int]] = set()
        for dependency in dag.dependencies:
            edges.update(self._edges(dependency.parents, dependency.children))
        by_index = list(self.vertices.values())
        for parent, child in sorted(edges):
            by_index[parent].children.append(by_index[child])
            by_index[child].parents.append(by_index[parent])
            by_index[child].unfinished_parents += 1
        self.counts = collections.Counter({Status.NOT_READY: len(self.vertices)})
        # It grows with every change, so that a report knows when it is out of date.
        self.revision = 0

    def _edges(self, parent_names: Iterable[str], child_names: Iterable[str]) -> Iterable[tuple[int, int]]:
        parents = [self.vertices[name].index for name in parent_names]
        children = [self.vertices[name].index for name in child_names]
        if len(parents) == 1 or len(children) == 1:
            return itertools.product(parents, children)
        name = next(name for name in self._join_names if name not in self.vertices)
        join = len(self.vertices)
        self.vertices[name] = Vertex(Node(name, "", noop=True), join)
        return [*itertools.product(parents, [join]), *itertools.product([join], children)]

    @property
    def status(self) -> DagStatus:
        if self.counts[Status.ERROR]:
            return DagStatus.NODE_FAILED
        return DagStatus.OK

    @property
    def is_finished(self) -> bool:
        return not any(
            self.counts[status] for status in (Status.READY, Status.PRERUN, Status.SUBMITTED, Status.POSTRUN)
        )

    def set_status(self, vertex: Vertex, status: Status) -> None:
        self.counts[vertex.status] -= 1
        self.counts[status] += 1
        vertex.progress.status = status
        self.revision += 1

    def release_children(self, vertex: Vertex) -> list[Vertex]:
        """Tell them that this parent is done, and return those that can now start."""
        for child in vertex.children:
            child.unfinished_parents -= 1
        return [child for child in vertex.children if can_start(child)]

    def give_up_descendants(self, vertex: Vertex) -> None:
        pending = list(vertex.children)
        while pending:
            descendant = pending.pop()
            if descendant.status == Status.NOT_READY:
                self.set_status(descendant, Status.FUTILE)
                descendant.progress.details = "Had an ancestor node fail"
                pending += descendant.children


def can_start(vertex: Vertex) -> bool:
    return vertex.status == Status.NOT_READY and not vertex.unfinished_parents
