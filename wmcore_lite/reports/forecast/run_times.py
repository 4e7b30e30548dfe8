"""How long a job is expected to run: as its task's jobs have, or else as it is estimated to."""

from collections import Counter
from collections.abc import Iterable

from wmcore_lite.parameters.resources import DEFAULT_WALL_MINUTES
from wmcore_lite.policy.dependencies import TaskName
from wmcore_lite.store.usage import UsageTotals

_WHOLE_AGENT = ()
_Scope = tuple[str, ...]


class RunTimes:
    """The time that successful runs took, against their estimates."""

    def __init__(self, totals: Iterable[UsageTotals]) -> None:
        self._used: dict[_Scope, float] = {}
        self._estimated: dict[_Scope, float] = {}
        self._runs = Counter[_Scope]()
        for each in totals:
            if not each.estimated_core_seconds:
                continue
            for scope in ((each.workflow, each.task), (each.workflow,), _WHOLE_AGENT):
                self._used[scope] = self._used.get(scope, 0) + (each.good_core_seconds or 0)
                self._estimated[scope] = self._estimated.get(scope, 0) + each.estimated_core_seconds
                self._runs[scope] += each.successes or 0

    def pace(self, task: TaskName) -> float | None:
        """The core time that the task's jobs take, as a share of their estimates. None if none has succeeded."""
        if task not in self._runs:
            return None
        return self._used[task] / self._estimated[task]

    def core_seconds_without_estimate(self, task: TaskName, cores: int) -> float:
        """For an unmeasured task whose jobs give no time: what others took says more than the default."""
        workflow, _ = task
        for scope in ((workflow,), _WHOLE_AGENT):
            if self._runs[scope]:
                return self._used[scope] / self._runs[scope]
        return 60 * DEFAULT_WALL_MINUTES * cores

    @property
    def any_measured(self) -> bool:
        return bool(self._runs)
