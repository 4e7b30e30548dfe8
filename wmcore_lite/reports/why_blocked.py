"""The part of `why` for jobs that wait for their parents."""

import functools
from collections.abc import Sequence

from wmcore_lite.agent.blocked import MOST_CULPRITS_NAMED, BlockedJobs
from wmcore_lite.agent.core import Agent
from wmcore_lite.jobs.states import State
from wmcore_lite.reports.why_waiting import Answer, Outlook
from wmcore_lite.store.reports import JobRow

MOST_PARENTS_NAMED = 3
# With more lists of parents than this, none is spelled out.
MOST_GATES_NAMED = 10


def is_blocked(row: JobRow) -> bool:
    return row.state == State.WAITING and row.closed_gate is not None and not row.has_live_attempt


class BlockedAnswers:
    """Answers for the blocked ones among a set of jobs."""

    def __init__(self, agent: Agent, rows: Sequence[JobRow]) -> None:
        ids = [row.id for row in rows if is_blocked(row)]
        self._blocked = BlockedJobs(agent.store)
        self._causes = self._blocked.causes(ids)
        self._culprits = sorted({self._blocked.culprits[job] for job in self._causes})
        self._gates = {row.closed_gate for row in rows if is_blocked(row) and row.id not in self._causes}
        self._awaited = functools.cache(self._blocked.awaited)
        self._remedy = functools.cache(self._resubmit)

    def answer(self, row: JobRow) -> Answer:
        if row.id in self._causes:
            culprit = self._blocked.culprits[row.id] if len(self._culprits) <= MOST_CULPRITS_NAMED else None
            return Answer(Outlook.NEVER, self._causes[row.id], self._remedy(culprit))
        if len(self._gates) > MOST_GATES_NAMED:
            return Answer(Outlook.NOT_NOW, "It waits for its parents")
        return Answer(Outlook.NOT_NOW, f"It waits for {self._awaited(row.closed_gate, MOST_PARENTS_NAMED)}")

    def _resubmit(self, culprit: int | None) -> str | None:
        """None stands for all the culprits."""
        ended = filter(self._blocked.has_ended, [culprit] if culprit else self._culprits)
        ids = " ".join(map(str, ended))
        return f"wmlite resubmit {ids}" if ids else None
