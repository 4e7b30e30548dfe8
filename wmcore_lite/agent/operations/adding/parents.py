"""From the words in a job's `after` to its parents. A word is a job's name, or else a task's, or else an id."""

from collections import defaultdict
from collections.abc import Iterable

from wmcore_lite.agent.operations.adding.numbering import name_of
from wmcore_lite.errors import InvalidJobError, suggestion
from wmcore_lite.jobs.entries import Refusal
from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.parsing import MAX_ID
from wmcore_lite.jobs.values import shown_key
from wmcore_lite.policy.dependencies import Parents, TaskName, task_of_job
from wmcore_lite.store import Store
from wmcore_lite.store.names import Name

_MOST_TASKS_COMPARED = 1000


def as_id(word: str) -> int | None:
    if word.isascii() and word.isdigit() and len(word) < 20 and int(word) <= MAX_ID:
        return int(word)
    return None


def words_of(jobs: Iterable[Job]) -> set[Name]:
    """All that these jobs come after."""
    lists = {(job.workflow or "", job.after) for job in jobs}
    return {(workflow, word) for workflow, after in lists for word in after}


class ParentFinder:
    """What one source's jobs may come after: the stored jobs, and its own once they are accepted."""

    def __init__(self, store: Store, *, dry_run: bool) -> None:
        self._store = store
        self._dry_run = dry_run
        self._names: dict[Name, set[int]] = defaultdict(set)
        self._ids: set[int] = set()
        self._tasks: set[TaskName] = set()
        # Where each was refused, as FILE:LINE.
        self._refused: dict[Name | int, str] = {}
        self._refused_tasks: dict[TaskName | None, str] = {}  # None: the task of that line could not be read.
        self._found: dict[tuple[str, tuple[str, ...]], Parents] = {}

    def look_up(self, jobs: Iterable[Job]) -> None:
        """Call it at the start of each transaction."""
        self._found.clear()
        if not self._dry_run:  # What was accepted so far is in the store.
            self._names.clear()
            self._ids.clear()
        words = words_of(job for job in jobs if job.after)
        if not words:
            return
        for name, ids in self._store.names.ids_by_name(words).items():
            self._names[name].update(ids)
        self._ids |= self._store.names.stored(filter(None, (as_id(word) for _, word in words)))
        self._tasks |= self._store.gates.task_names()

    def note_accepted(self, job: Job) -> None:
        self._ids.add(job.id)
        self._tasks.add(task_of_job(job))
        if job.name:
            self._names[name_of(job)].add(job.id)

    def unstored_names(self) -> set[Name]:
        """Those of the jobs that were refused, and in a dry run of those that were accepted."""
        return {*self._names, *(key for key in self._refused if isinstance(key, tuple))}

    def note_refused(self, refusal: Refusal) -> None:
        place = f"{refusal.file}:{refusal.line}"
        self._found.clear()
        self._refused_tasks.setdefault(task_of_job(refusal.job) if refusal.job else None, place)
        if refusal.job:
            self._refused.setdefault(name_of(refusal.job), place)
            self._refused.setdefault(refusal.job.id, place)

    def parents_of(self, job: Job) -> Parents | None:
        """Raises InvalidJobError if one is unknown, or was refused."""
        if not job.after:
            return None
        key = (job.workflow or "", job.after)
        if key not in self._found:
            self._found[key] = self._parents(*key)
        return self._found[key]

    def _parents(self, workflow: str, after: Iterable[str]) -> Parents:
        jobs: set[int] = set()
        tasks = []
        for word in after:
            name = (workflow, word)
            number = as_id(word) or -1
            if name in self._names or name in self._refused:
                self._check_not_refused(name, word)
                jobs |= self._names[name]
            elif name in self._tasks or name in self._refused_tasks:
                self._check_whole(name)
                tasks.append(name)
            elif number in self._ids or number in self._refused:
                self._check_not_refused(number, word)
                jobs.add(number)
            else:
                raise InvalidJobError("after", self._unknown(workflow, word))
        return Parents(tuple(sorted(jobs)), tuple(tasks))

    def _check_not_refused(self, key: Name | int, word: str) -> None:
        if key in self._refused:
            raise InvalidJobError("after", f"the job '{shown_key(word)}' was refused, at {self._refused[key]}")

    def _check_whole(self, task: TaskName) -> None:
        """A job must not start once only a part of the task that it comes after has run."""
        shown = shown_key(task[1])
        if task in self._refused_tasks:
            raise InvalidJobError("after", f"a job of the task '{shown}' was refused, at {self._refused_tasks[task]}")
        if None in self._refused_tasks:
            place = self._refused_tasks[None]
            raise InvalidJobError("after", f"{place} cannot be read, and may be a job of the task '{shown}'")

    def _unknown(self, workflow: str, word: str) -> str:
        where = f"the workflow {shown_key(workflow)}" if workflow else "the jobs without a workflow"
        tasks = sorted(task for its_workflow, task in self._tasks if its_workflow == workflow and task)
        hint = suggestion(word[:200], tasks[:_MOST_TASKS_COMPARED])
        return f"'{shown_key(word)}' is no job or task of {where}{hint}"
