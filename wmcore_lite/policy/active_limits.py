"""The limits of `edit --max-active`."""

from collections import Counter
from collections.abc import Iterable

from wmcore_lite.policy.profile import Task
from wmcore_lite.policy.rules import ManualEdit

# An edit's workflow and task. None stands for any.
_Scope = tuple[str | None, str | None]


class ActiveLimits:
    """A running count of the jobs that are in a scheduler, against the edits that limit those."""

    def __init__(self, edits: Iterable[ManualEdit], in_schedulers: Iterable[tuple[Task, int]]) -> None:
        self._edits = {(edit.workflow, edit.task): edit for edit in edits if edit.max_active is not None}
        self._counts: Counter[_Scope] = Counter()
        for task, jobs in in_schedulers if self._edits else ():
            self.count(task, jobs)

    def reached(self, task: Task) -> ManualEdit | None:
        """The edit that lets no more of this task's jobs go."""
        for scope in self._scopes(task):
            if self._counts[scope] >= (self._edits[scope].max_active or 0):
                return self._edits[scope]
        return None

    def count(self, task: Task, jobs: int = 1) -> None:
        for scope in self._scopes(task):
            self._counts[scope] += jobs

    def bearing_on(self, task: Task) -> list[ManualEdit]:
        return [self._edits[scope] for scope in self._scopes(task)]

    def __bool__(self) -> bool:
        return bool(self._edits)

    def _scopes(self, task: Task) -> list[_Scope]:
        scopes = dict.fromkeys([(task.workflow, task.name), (task.workflow, None), (None, task.name)])
        return [scope for scope in scopes if scope in self._edits]
