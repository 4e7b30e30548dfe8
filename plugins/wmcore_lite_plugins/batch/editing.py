"""Edits queued jobs: one edit for all that get the same change."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence

from wmcore_lite.parameters.settings import Aspect, Sites
from wmcore_lite.plugin import Edit, Unedited
from wmcore_lite_plugins.batch.dialect import UNSTARTED, Change, Dialect, Entry

# For each change that is refused, to find which jobs are the cause. The others then keep their place in the queue.
MOST_FURTHER_TRIES = 32

Array = list[Entry]  # Or a job that is in none.


class Editor:
    """The sender of one set of edits."""

    def __init__(
        self, dialect: Dialect, listing: Sequence[Entry], queues_for: Callable[[Sites], Sequence[str]]
    ) -> None:
        self._dialect = dialect
        self._queues_for = queues_for
        self._listed = {entry.batch_id: entry for entry in listing if not entry.record}
        self._unstarted_by_name = Counter(entry.name for entry in self._listed.values() if entry.status in UNSTARTED)

    def edit(self, edits: Sequence[Edit]) -> Iterator[Unedited]:
        tokens: dict[str, str] = {}  # By batch id.
        by_change: dict[Change, list[Entry]] = defaultdict(list)
        for edit in edits:
            change = self._change_for(edit)
            for attempt in edit.attempts:
                entry = self._listed.get(str(attempt.batch_id))
                if entry and entry.status not in UNSTARTED:
                    yield Unedited(attempt.token)
                elif entry and change != Change():
                    tokens[entry.batch_id] = attempt.token
                    by_change[change].append(entry)
        for change, entries in by_change.items():
            for entry in self._make(change, entries):
                yield Unedited(tokens[entry.batch_id], resubmit=True)

    def _change_for(self, edit: Edit) -> Change:
        settings = edit.settings
        queues = None
        priority = None
        resources = None
        if Aspect.SITES in edit.aspects:
            # No queue at all cannot be said; such a job is withdrawn instead.
            queues = tuple(self._queues_for(settings.sites)) or None
        if Aspect.PRIORITY in edit.aspects:
            priority = settings.priority
        if Aspect.RESOURCES in edit.aspects:
            resources = settings.resources
        return Change(queues=queues, priority=priority, resources=resources)

    def _make(self, change: Change, entries: Sequence[Entry]) -> Iterator[Entry]:
        """Make the change, and yield the entries that did not get it."""
        editable = []
        for array in _arrays(entries):
            if self._reaches_others(array):
                yield from array
            else:
                editable.append(array)
        to_try = deque([editable] if editable else [])
        further_tries = 0
        while to_try:
            refused = self._refused(change, to_try.popleft())
            # A scheduler may refuse a whole command for the sake of one job, and not say which.
            if len(refused) > 1 and further_tries < MOST_FURTHER_TRIES:
                half = len(refused) // 2
                to_try += (refused[:half], refused[half:])
                further_tries += 2
            else:
                yield from (entry for array in refused for entry in array)

    def _reaches_others(self, tasks: Array) -> bool:
        """Whether an edit of these tasks would also change ones of their array that it is not meant for."""
        return not self._dialect.edits_tasks and len(tasks) < self._unstarted_by_name[tasks[0].name]

    def _refused(self, change: Change, arrays: Sequence[Array]) -> list[Array]:
        entries = [entry for array in arrays for entry in array]
        refused = set(self._dialect.edit(entries, change))
        return _arrays([entry for entry in entries if entry.batch_id in refused])


def _arrays(entries: Sequence[Entry]) -> list[Array]:
    by_name: dict[str, Array] = defaultdict(list)
    for entry in entries:
        by_name[entry.name].append(entry)
    return list(by_name.values())
