"""Room under the sites' limits. A pending job counts against one of its sites, and a running one where it runs."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from wmcore_lite.config.schema import Slots
from wmcore_lite.policy.profile import Task
from wmcore_lite.policy.steering import Steering


class Occupants(NamedTuple):
    site: str
    task: Task
    running: bool
    jobs: int


@dataclass
class Use:
    pending: int = 0
    running: int = 0
    taken: int = 0  # By this cycle, on top of `pending`.
    top_priority: float = -math.inf

    def room(self, slots: Slots, overflow: float) -> float:
        queue = slots.pending_slots
        allowed = math.inf if queue is None else max(queue, self.pending) + overflow * queue if overflow else queue
        room = allowed - self.pending
        if slots.running_slots is not None:
            total = slots.running_slots + (0 if queue is None else allowed)
            room = min(room, total - self.pending - self.running)
        return room - self.taken


class Room:
    def __init__(self, steering: Steering, occupants: Iterable[Occupants]) -> None:
        self._steering = steering
        self.use: dict[tuple[str, str | None], Use] = defaultdict(Use)
        self._unlimited: dict[tuple[tuple[str, ...], str], list[str]] = {}
        for site, task, running, jobs in occupants:
            for use in (self.use[site, None], self.use[site, task.type]):
                use.pending += 0 if running else jobs
                use.running += jobs if running else 0
                use.top_priority = max(use.top_priority, steering.priority(task))

    def at(self, name: str, task_type: str, priority: int) -> float:
        site, config = self._steering.site(name), self._steering.config
        of_type = self.use[name, task_type]
        # Only work that outranks all of its kind there overflows, so it happens once and not in every cycle.
        outranks = -math.inf < of_type.top_priority < priority and task_type not in config.drain.exempt_task_types
        overflow = config.submit.overflow_fraction if outranks else 0
        return min(self.use[name, None].room(site.limits, overflow), of_type.room(site.slots(task_type), overflow))

    def limit_at(self, name: str, task_type: str) -> tuple[str, str]:
        """The limit that a full site has reached, in words, and the option that raises it."""
        site = self._steering.site(name)
        whole = self.use[name, None].room(site.limits, 0) <= 0
        use, slots = (
            (self.use[name, None], site.limits) if whole else (self.use[name, task_type], site.slots(task_type))
        )
        kind, option = ("", "") if whole else (f" {task_type}", f"--task-type {task_type} ")
        if slots.pending_slots is not None and use.pending >= slots.pending_slots:
            return f"{name} has {use.pending:,}{kind} pending of {slots.pending_slots:,}", f"{option}--pending-slots"
        total = (slots.pending_slots or 0) + (slots.running_slots or 0)
        words = f"{name} has {use.running:,}{kind} running and {use.pending:,} pending, of {total:,} in all"
        return words, f"{option}--running-slots"

    def take(self, sites: tuple[str, ...], task_type: str, priority: int, job_id: int) -> str | None:
        """The site that the job will count against; None if all are full."""
        if (sites, task_type) not in self._unlimited:
            self._unlimited[sites, task_type] = [s for s in sites if self.at(s, task_type, priority) == math.inf]
        if unlimited := self._unlimited[sites, task_type]:
            return unlimited[job_id % len(unlimited)]
        room, site = max((self.at(site, task_type, priority), site) for site in sites)
        if room <= 0:
            return None
        self.use[site, None].taken += 1
        self.use[site, task_type].taken += 1
        return site
