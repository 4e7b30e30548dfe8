"""A slot's State and Activity, which change only as a startd's can, and the time spent in each."""

import collections
from typing import NamedTuple


class Phase(NamedTuple):
    """A State with an Activity: one box of the diagram in HTCondor's manual."""

    state: str
    activity: str


OWNER = Phase("Owner", "Idle")
UNCLAIMED = Phase("Unclaimed", "Idle")
MATCHED = Phase("Matched", "Idle")
CLAIMED = Phase("Claimed", "Idle")
BUSY = Phase("Claimed", "Busy")
SUSPENDED = Phase("Claimed", "Suspended")
RETIRING = Phase("Claimed", "Retiring")
VACATING = Phase("Preempting", "Vacating")
KILLING = Phase("Preempting", "Killing")
DRAINING = Phase("Drained", "Retiring")
DRAINED = Phase("Drained", "Idle")

_LEGAL: dict[Phase, tuple[Phase, ...]] = {
    OWNER: (UNCLAIMED, DRAINING),
    UNCLAIMED: (OWNER, MATCHED, DRAINING),
    MATCHED: (CLAIMED, OWNER),
    CLAIMED: (BUSY, VACATING),
    BUSY: (CLAIMED, SUSPENDED, RETIRING, VACATING, KILLING),
    SUSPENDED: (BUSY, RETIRING, VACATING, KILLING),
    RETIRING: (BUSY, SUSPENDED, VACATING, KILLING),
    VACATING: (KILLING, OWNER),
    KILLING: (OWNER,),
    DRAINING: (DRAINED, OWNER),
    DRAINED: (OWNER,),
}


def _routes_from(start: Phase) -> dict[Phase, tuple[Phase, ...]]:
    routes: dict[Phase, tuple[Phase, ...]] = {start: ()}
    frontier = collections.deque([start])
    while frontier:
        here = frontier.popleft()
        for there in _LEGAL[here]:
            if there not in routes:
                routes[there] = (*routes[here], there)
                frontier.append(there)
    return routes


_ROUTES = {phase: _routes_from(phase) for phase in _LEGAL}


class SlotChange(NamedTuple):
    """The moment at which a slot entered a State and an Activity."""

    time: float
    slot: str
    state: str
    activity: str


class SlotState:
    """One slot's state machine, which logs each change."""

    __slots__ = ("_log", "_spent", "activity_since", "name", "phase", "state_since")

    def __init__(self, name: str, now: float, log: collections.deque[SlotChange]) -> None:
        self.name = name
        self.phase = OWNER
        self.state_since = now
        self.activity_since = now
        self._spent: dict[Phase, float] = {}
        self._log = log
        log.append(SlotChange(now, name, *OWNER))

    def go_to(self, goal: Phase, now: float) -> None:
        """By the shortest legal route, whose steps take no time."""
        for phase in _ROUTES[self.phase][goal]:
            if now > self.activity_since:
                self._spent[self.phase] = self._total_in_phase(now)
            if phase.state != self.phase.state:
                self.state_since = now
            self.phase = phase
            self.activity_since = now
            self._log.append(SlotChange(now, self.name, *phase))

    def _total_in_phase(self, now: float) -> float:
        return self._spent.get(self.phase, 0) + now - self.activity_since

    def published(self, now: float) -> dict[str, object]:
        """Like a startd, it leaves out the totals that are zero."""
        spent = self._spent | {self.phase: self._total_in_phase(now)}
        return {
            "MyCurrentTime": int(now),
            "State": self.phase.state,
            "Activity": self.phase.activity,
            "EnteredCurrentState": int(self.state_since),
            "EnteredCurrentActivity": int(self.activity_since),
            **{f"TotalTime{state}{activity}": int(total) for (state, activity), total in spent.items() if total >= 1},
        }
