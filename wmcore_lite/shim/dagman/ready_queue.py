"""The nodes that wait to be submitted."""

import collections
import heapq
import itertools
from collections.abc import Mapping

from wmcore_lite.shim.dagman.graph import Vertex

_Entry = tuple[int, int, Vertex]


class ReadyQueue:
    """Nodes by priority, and then in the order in which they became ready. A full category holds up no other."""

    def __init__(self, category_limits: Mapping[str, int]) -> None:
        self._limits = category_limits
        self._arrivals = itertools.count()
        self._waiting: list[_Entry] = []
        # Those that came to the front while their category was full.
        self._set_aside: dict[str | None, list[_Entry]] = collections.defaultdict(list)
        self._submitted: collections.Counter[str | None] = collections.Counter()

    def add(self, vertex: Vertex, *, first: bool = False) -> None:
        """With `first`, it goes before the others of its priority."""
        arrival = next(self._arrivals)
        if first:
            arrival = -arrival
        heapq.heappush(self._waiting, (-vertex.node.priority, arrival, vertex))

    def take(self) -> Vertex | None:
        """The next node whose category has room."""
        while self._waiting:
            entry = heapq.heappop(self._waiting)
            vertex = entry[-1]
            if self._has_room(vertex.node.category):
                self.occupy(vertex)
                return vertex
            heapq.heappush(self._set_aside[vertex.node.category], entry)
        return None

    def occupy(self, vertex: Vertex) -> None:
        self._submitted[vertex.node.category] += 1

    def vacate(self, vertex: Vertex) -> None:
        """A node that was taken no longer counts against its category."""
        category = vertex.node.category
        self._submitted[category] -= 1
        if self._set_aside[category]:
            heapq.heappush(self._waiting, heapq.heappop(self._set_aside[category]))

    def _has_room(self, category: str | None) -> bool:
        if category is None or category not in self._limits:
            return True
        return self._submitted[category] < self._limits[category]
