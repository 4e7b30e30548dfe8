"""The search for a cycle, in time that follows the size of the file."""

import collections
import graphlib
from collections.abc import Sequence

from wmcore_lite.dags.errors import DagError, shown
from wmcore_lite.dags.records import Dependency

_MOST_SHOWN = 10


def refuse_cycle(file: str, dependencies: Sequence[Dependency]) -> None:
    """The error is at the last of the lines that make the cycle."""
    # Each line is a vertex between its two groups, so their product is never formed.
    predecessors: dict[str | int, list[str | int]] = collections.defaultdict(list)
    for index, dependency in enumerate(dependencies):
        predecessors[index] += dependency.parents
        for child in dependency.children:
            predecessors[child].append(index)
    try:
        graphlib.TopologicalSorter(predecessors).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][:-1]
        last = max(vertex for vertex in cycle if isinstance(vertex, int))
        start = cycle.index(last)
        names = [vertex for vertex in cycle[start:] + cycle[:start] if isinstance(vertex, str)]
        raise DagError(file, dependencies[last].line, f"a cycle exists in the DAG: {_round_trip(names)}") from None


def _round_trip(names: list[str]) -> str:
    steps = [shown(name) for name in names[:_MOST_SHOWN]]
    if len(names) > _MOST_SHOWN:
        steps.append(f"{len(names) - _MOST_SHOWN:,} more")
    return " -> ".join([*steps, steps[0]])
