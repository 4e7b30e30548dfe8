"""The jobs that wait for their parents, and the job that is to blame where one will not succeed by itself."""

from collections.abc import Collection, Mapping

from wmcore_lite.jobs.states import ENDED_STATES, State
from wmcore_lite.policy.dependencies import TaskName
from wmcore_lite.store import Store

# With more culprits than this, one sentence stands for them all.
MOST_CULPRITS_NAMED = 10

_UNSUCCEEDED = tuple(state for state in State if state is not State.SUCCEEDED)
_WHAT_BECAME = {State.FAILED: "has failed", State.KILLED: "was killed"}


class BlockedJobs:
    """A view of the jobs behind closed gates. Making it takes time in step with their number."""

    def __init__(self, store: Store, stuck: Collection[int] = ()) -> None:
        """`stuck` are active jobs that wait on an operator."""
        self._store = store
        self._dependencies = store.gates.dependencies()
        self._members = store.gates.jobs_of(self._dependencies.awaited_tasks(), _UNSUCCEEDED)
        self._unfinished_tasks = set(self._members.values())
        self._states = store.gates.states_of([*self._dependencies.awaited_jobs(), *self._members])
        ended = [job for job, state in self._states.items() if state in (*_WHAT_BECAME, None)]
        culprits: dict[int, TaskName | None] = {job: self._members.get(job) for job in (*ended, *stuck)}
        # By blocked job.
        self.culprits = self._dependencies.held_up_by(culprits, store.gates.blocked())

    def causes(self, jobs: Collection[int]) -> dict[int, str]:
        """A sentence for each of these jobs that has a culprit."""
        culprits = {job: self.culprits[job] for job in jobs if job in self.culprits}
        distinct = sorted(set(culprits.values()))
        shown = self._shown(distinct[:MOST_CULPRITS_NAMED])
        if len(distinct) > MOST_CULPRITS_NAMED:
            first = distinct[0]
            sentence = f"It waits for one of {len(distinct):,} jobs such as {shown[first]}, which {self._became(first)}"
            return dict.fromkeys(culprits, sentence)
        sentences = {job: f"It waits for {shown[job]}, which {self._became(job)}" for job in distinct}
        return {job: sentences[culprit] for job, culprit in culprits.items()}

    def _became(self, job: int) -> str:
        state = self._states.get(job)
        if state is None:
            return "was purged before its end could be kept"
        return _WHAT_BECAME.get(State(state), "waits on an operator")

    def has_ended(self, job: int) -> bool:
        return self._states.get(job) in ENDED_STATES

    def awaited(self, gate: int, most: int) -> str:
        """The first few parents of a gate that have yet to succeed."""
        parents = self._dependencies.parents.get(gate)
        if parents is None:  # Its last job has just succeeded.
            return "its parents"
        tasks = [f"task {name}" for workflow, name in parents.tasks if (workflow, name) in self._unfinished_tasks]
        jobs = [job for job in parents.jobs if self._states.get(job) != State.SUCCEEDED]
        named = [*tasks, *self._shown(jobs[:most]).values()][:most]
        more = len(tasks) + len(jobs) - len(named)
        return ", ".join(named or ["its parents"]) + (f" and {more:,} more" if more else "")

    def _shown(self, jobs: Collection[int]) -> Mapping[int, str]:
        names = self._store.names.names_of(jobs)
        return {job: f"job {job} ({names[job]})" if job in names else f"job {job}" for job in jobs}
