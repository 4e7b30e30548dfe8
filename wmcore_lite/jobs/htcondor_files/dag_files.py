"""A DAG as jobs. A node's name is its job's, and its task is its category, or else is named after its submit file."""

import contextlib
import functools
import glob
import os
import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from wmcore_lite.dags.errors import DagError, shown
from wmcore_lite.dags.reading import read_dag
from wmcore_lite.dags.records import Dag, Node
from wmcore_lite.jobs.entries import ActiveLimit, Entry, Item, Refusal
from wmcore_lite.jobs.htcondor_files import dag_scripts, translating
from wmcore_lite.jobs.htcondor_files.descriptions import Description, QueueStatement
from wmcore_lite.jobs.htcondor_files.naming import job_names
from wmcore_lite.jobs.htcondor_files.queued_jobs import QueuedJob, warn
from wmcore_lite.jobs.htcondor_files.text import BadFileError, check_count, stem_of
from wmcore_lite.jobs.htcondor_files.translating import JobDict
from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.parsing import JobParser

# Each job stores the names of its parents, unless those are a whole task of at least so many jobs.
WHOLE_TASK_FROM = 20
MAX_PARENT_NAMES = 10_000_000

_DOES_NOTHING = "executable = /bin/true\ntransfer_executable = false\nqueue\n"
_READS_OTHER_FILES = re.compile(r"^\s*(include\b|queue\b.*\b(from|matching)\b)", re.IGNORECASE | re.MULTILINE)


def read(file: str, parser: JobParser, workflow: str | None) -> Iterator[Item]:
    rescue_file = max(glob.glob(f"{glob.escape(file)}.rescue[0-9][0-9][0-9]"), default=None)
    try:
        dag = read_dag(file, rescue_file)
    except DagError as error:
        raise BadFileError(error.file, error.line or 1, error.problem) from None
    if rescue_file:
        warn(parser, f"the nodes that {rescue_file} calls done are left out")
    for keyword, line in _without_effect(dag):
        warn(parser, f"{file}:{line}: {keyword} has no effect")
    return _Reader(dag, parser, workflow or stem_of(file)).items()


def _without_effect(dag: Dag) -> Iterator[tuple[str, int]]:
    yield from ((command.keyword, command.line) for command in dag.ignored)
    yield from (("SET_JOB_ATTR", attribute.line) for attribute in dag.job_attributes)
    if dag.status_file:
        yield "NODE_STATUS_FILE", dag.status_file.line


def _task_of(node: Node) -> str:
    return node.category or stem_of(node.submit_file)


class _Reader:
    """The jobs of one DAG. A node whose submit file is at fault is refused alone, as are then those after it."""

    def __init__(self, dag: Dag, parser: JobParser, workflow: str) -> None:
        self._dag = dag
        self._parser = parser
        self._workflow = workflow
        self._nodes = [node for node in dag.nodes.values() if not node.done]
        self._task_sizes = Counter(map(_task_of, self._nodes))
        self._description = functools.lru_cache(maxsize=256)(self._read_description)
        self._job_names: dict[str, list[str]] = {}  # By node.
        self._after: dict[tuple[int, ...], tuple[str, ...]] = {}

    def items(self) -> Iterator[Item]:
        """A child's list of parents needs the number of their jobs, so all nodes are read first."""
        items = []
        jobs = 0
        for node in self._nodes:
            items.append((node, self._jobs_or_refusal(node)))
            jobs += len(self._job_names[node.name])
            check_count(self._dag.file, node.line, jobs)
        self._check_size(items)
        yield from (ActiveLimit(self._workflow, task, most) for task, most in self._dag.category_limits.items())
        for node, its_items in items:
            for item in its_items:
                yield self._with_parents(item, node) if isinstance(item, Entry) else item

    def _check_size(self, items: list[tuple[Node, list[Entry | Refusal]]]) -> None:
        parent_names = 0
        for node, its_items in items:
            parent_names += len(its_items) * len(self._after_of(node))
            if parent_names > MAX_PARENT_NAMES:
                problem = f"its jobs name over {MAX_PARENT_NAMES:,} parents; give large groups of parents a CATEGORY"
                raise BadFileError(self._dag.file, node.line, problem)

    def _jobs_or_refusal(self, node: Node) -> list[Entry | Refusal]:
        self._job_names[node.name] = [node.name]
        try:
            return self._jobs(node)
        except BadFileError as error:
            job = Job(name=node.name, workflow=self._workflow, task=_task_of(node))
            return [Refusal(error.file, error.line, job, f"node {shown(node.name)}", error.problem)]

    def _jobs(self, node: Node) -> list[Entry | Refusal]:
        description, queue_statements = self._queue_statements(node)
        count = sum(statement.submission.size for statement in queue_statements)
        if not count:
            raise BadFileError(self._dag.file, node.line, f"{node.submit_file} queues no job")
        if count > 1:
            self._job_names[node.name] = list(job_names(node.name, queue_statements))
        keys = self._keys(node, count)
        jobs = description.jobs(queue_statements, f"{self._workflow}/{node.name}")
        items = []
        for name, (line, expanded) in zip(self._job_names[node.name], jobs, strict=True):
            queued = QueuedJob(description, line, translating.commands_of(expanded))
            items.append(queued.read(self._parser, keys | {"name": name}, node.directory or ""))
        return items

    def _queue_statements(self, node: Node) -> tuple[Description, list[QueueStatement]]:
        if node.noop:
            description = Description(self._dag.file, _DOES_NOTHING, 0)
            return description, description.queue_statements()
        file = os.path.join(node.directory or "", node.submit_file)
        try:
            description = self._description(file)
        except OSError as error:
            raise BadFileError(self._dag.file, node.line, f"{file}: {error.strerror}") from None
        before = [f"JOB = {node.name}", f"NODE_NAME = {node.name}", "RETRY = 0"]
        appended: list[str] = []
        for variable in node.variables():
            (appended if variable.appended else before).append(f"{variable.name} = {variable.value}")
        # HTCondor's parser looks for other files in the current folder.
        needs_folder = node.directory and _READS_OTHER_FILES.search(description.text)
        with contextlib.chdir(node.directory or "") if needs_folder else contextlib.nullcontext():
            return description, description.queue_statements(before, appended)

    def _read_description(self, file: str) -> Description:
        description = Description.from_file(file)
        for warning in description.warnings():
            warn(self._parser, warning)
        if "$(retry)" in description.text.lower():
            warn(self._parser, f"{file}: $(RETRY) is 0 in every attempt")
        return description

    def _keys(self, node: Node, count: int) -> JobDict:
        keys: JobDict = {"request_name": self._workflow, "task_name": _task_of(node)}
        if node.states_retries:
            keys["max_retries"] = node.retries
        if node.unless_exit:
            keys["never_retry"] = [node.unless_exit]
        if node.priority:
            keys["wf_priority"] = node.priority
        for key, script in (("pre", node.pre), ("post", node.post)):
            if script and count > 1:
                raise BadFileError(self._dag.file, script.line, "a SCRIPT is supported only for a node of one job")
            if script:
                try:
                    keys[key] = dag_scripts.command_line(node, script)
                except ValueError as error:
                    raise BadFileError(self._dag.file, script.line, str(error)) from None
        return keys

    def _with_parents(self, entry: Entry, node: Node) -> Entry:
        """From here on, what goes wrong with the job is told at its node's line."""
        return Entry(self._dag.file, node.line, replace(entry.job, after=self._after_of(node)), entry.place_of)

    def _after_of(self, node: Node) -> tuple[str, ...]:
        """Children of the same PARENT lines share the work, and the result."""
        key = tuple(map(id, node.waits_for))
        if key not in self._after:
            parents = [self._dag.nodes[name] for name in node.parents() if name in self._job_names]
            whole_tasks = {task for task, size in Counter(map(_task_of, parents)).items() if self._is_whole(task, size)}
            others = [parent for parent in parents if _task_of(parent) not in whole_tasks]
            names = {name for parent in others for name in self._job_names[parent.name]}
            self._after[key] = tuple(sorted(whole_tasks | names))
        return self._after[key]

    def _is_whole(self, task: str, nodes: int) -> bool:
        """A job's name would outrank the task's."""
        return nodes >= WHOLE_TASK_FROM and nodes == self._task_sizes[task] and task not in self._dag.nodes
