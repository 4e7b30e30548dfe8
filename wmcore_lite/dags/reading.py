"""A DAG file, and perhaps its rescue file, read into a `Dag`."""

import collections
import dataclasses
import os
import re
import types
from typing import Any

from wmcore_lite.dags import cycles, syntax
from wmcore_lite.dags.errors import shown
from wmcore_lite.dags.keywords import ALL_NODES, keyword_of
from wmcore_lite.dags.lines import Line, first_word, read_lines
from wmcore_lite.dags.records import Dag, Dependency, IgnoredCommand, JobAttribute, Node, StatusFile, Variable
from wmcore_lite.dags.variables import parse_variables

# DAGMan puts nodes of its own between groups of parents and children, and names them in rescue files.
JOIN_NODE_PREFIX = "_condor_join_node"
_JOIN_NODE = re.compile(rf"{JOIN_NODE_PREFIX}\d+")


def read_dag(file: str | os.PathLike[str], rescue_file: str | os.PathLike[str] | None = None) -> Dag:
    """Raises `DagError`. No other file is opened, so a submit file or a script need not exist yet."""
    draft = _Draft()
    # A command may come before the JOB that it names.
    postponed = []
    for line in read_lines(os.fspath(file)):
        if keyword_of(line) in ("JOB", "NODE"):
            draft.add_node(line)
        else:
            postponed.append(line)
    for line in postponed:
        draft.apply(line)
    if rescue_file is not None:
        _apply_rescue_file(draft, os.fspath(rescue_file))
    dag = draft.finished(os.fspath(file))
    cycles.refuse_cycle(dag.file, dag.dependencies)
    return dag


def _apply_rescue_file(draft: "_Draft", file: str) -> None:
    for line in read_lines(file):
        if keyword_of(line) not in ("DONE", "RETRY"):
            raise line.error("a rescue file may have only DONE and RETRY lines")
        if not _JOIN_NODE.fullmatch(line.rest):
            draft.apply(line)


class _Draft:
    """A DAG whose lines are still being applied."""

    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}
        # For each field of `Node`, its value by the node's name; and the value that ALL_NODES gave it.
        self._settings: dict[str, dict[str, Any]] = collections.defaultdict(dict)
        self._for_all: dict[str, Any] = {}
        self._variables: dict[str, list[Variable]] = collections.defaultdict(list)
        self._dependencies: list[Dependency] = []
        self._category_limits: dict[str, int] = {}
        self._status_file: StatusFile | None = None
        self._job_attributes: list[JobAttribute] = []
        self._ignored: list[IgnoredCommand] = []

    def add_node(self, line: Line) -> None:
        node = syntax.job(line)
        earlier = self._nodes.setdefault(node.name, node)
        if earlier is not node:
            raise line.error(f"the node {shown(node.name)} is already defined, on line {earlier.line}")

    def apply(self, line: Line) -> None:
        match line.keyword.upper():
            case "PARENT":
                self._add_dependency(line)
            case "VARS":
                self._add_variables(line)
            case "RETRY":
                self._set_retries(line)
            case "SCRIPT":
                node, kind, script = syntax.script(line)
                self._set(line, kind, node, script)
            case "CATEGORY":
                self._set(line, "category", *syntax.category(line))
            case "PRIORITY":
                self._set(line, "priority", *syntax.priority(line))
            case "DONE":
                self._set(line, "done", self._known(line, syntax.done(line)), True)
            case _:
                self._apply_to_whole(line)

    def _apply_to_whole(self, line: Line) -> None:
        keyword = line.keyword.upper()
        if keyword == "MAXJOBS":
            self._category_limits.update([syntax.category_limit(line)])
        elif keyword == "SET_JOB_ATTR":
            self._job_attributes.append(syntax.job_attribute(line))
        elif keyword == "NODE_STATUS_FILE" and self._status_file is None:
            self._status_file = syntax.status_file(line)
        elif line.rest:
            self._ignored.append(IgnoredCommand(keyword, line.number))
        else:
            raise syntax.malformed(line)

    def _add_dependency(self, line: Line) -> None:
        dependency = syntax.dependency(line)
        for name in dependency.parents + dependency.children:
            self._known(line, name)
        self._dependencies.append(dependency)

    def _add_variables(self, line: Line) -> None:
        node, text = first_word(line.rest)
        if not text:
            raise syntax.malformed(line)
        self._variables[self._target(line, node)] += parse_variables(line, text)

    def _set_retries(self, line: Line) -> None:
        """As in DAGMan, a line with no UNLESS-EXIT leaves an earlier one in force."""
        node, retries, unless_exit = syntax.retry(line)
        self._set(line, "retries", node, retries)
        self._set(line, "states_retries", node, True)
        if unless_exit is not None:
            self._set(line, "unless_exit", node, unless_exit)

    def _set(self, line: Line, field: str, node: str, value: object) -> None:
        """The later line wins, whether it names the node or ALL_NODES."""
        if self._target(line, node) == ALL_NODES:
            self._for_all[field] = value
            self._settings.pop(field, None)
        else:
            self._settings[field][node] = value

    def _target(self, line: Line, name: str) -> str:
        if name.upper() == ALL_NODES:
            return ALL_NODES
        return self._known(line, name)

    def _known(self, line: Line, name: str) -> str:
        if name.startswith("#") and name not in self._nodes:
            raise syntax.malformed(line)
        if name not in self._nodes:
            raise line.error(f"no JOB is named {shown(name)}")
        return name

    def finished(self, file: str) -> Dag:
        waits_for = collections.defaultdict(list)
        for dependency in self._dependencies:
            for child in dependency.children:
                waits_for[child].append(dependency)
        shared: dict[str, Any] = self._for_all | {"all_nodes_variables": tuple(self._variables[ALL_NODES])}
        for name, node in self._nodes.items():
            own = {field: values[name] for field, values in self._settings.items() if name in values}
            own["own_variables"] = tuple(self._variables.pop(name, ()))
            own["waits_for"] = tuple(waits_for.pop(name, ()))
            self._nodes[name] = dataclasses.replace(node, **shared | own)
        return Dag(
            file,
            types.MappingProxyType(self._nodes),
            tuple(self._dependencies),
            types.MappingProxyType(self._category_limits),
            self._status_file,
            tuple(self._job_attributes),
            tuple(self._ignored),
        )
