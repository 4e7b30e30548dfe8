"""The text of a rescue file, which is read after the DAG file and marks the nodes that are done."""

import time
from collections.abc import Iterator

from wmcore_lite.shim.dagman.graph import Graph, Status, Vertex


def rescue_text(dag_file: str, graph: Graph) -> str:
    failed = [name for name, vertex in graph.vertices.items() if vertex.status == Status.ERROR]
    lines = [
        "# Rescue DAG file, created after running",
        f"#   the {dag_file} DAG file",
        f"# Created {time.strftime('%m/%d/%Y %H:%M:%S', time.gmtime())} UTC",
        "# Rescue DAG version: 2.0.1 (partial)",
        "#",
        f"# Total number of Nodes: {len(graph.vertices)}",
        f"# Nodes premarked DONE: {graph.counts[Status.DONE]}",
        f"# Nodes that failed: {len(failed)}",
        f"#   {','.join([*failed, '<ENDLIST>'])}",
        "",
    ]
    for vertex in graph.vertices.values():
        lines += _node_lines(vertex)
    return "\n".join([*lines, ""])


def _node_lines(vertex: Vertex) -> Iterator[str]:
    """The next run has all its retries again."""
    progress, node = vertex.progress, vertex.node
    if vertex.status == Status.DONE:
        yield f"DONE {vertex.name}"
    if not node.retries:
        return
    if vertex.status == Status.ERROR and progress.retries < node.retries:
        performed = f"{progress.retries} of {node.retries} retries performed"
        yield f"# {performed}; remaining attempts aborted after node returned {progress.returned}"
    if node.unless_exit is None:
        yield f"RETRY {vertex.name} {node.retries}"
    else:
        yield f"RETRY {vertex.name} {node.retries} UNLESS-EXIT {node.unless_exit}"
