"""What a DAG file says. Line numbers take no part in comparisons, so two layouts of one DAG are equal."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import attrgetter


@dataclass(frozen=True, slots=True)
class Variable:
    """A submit macro from VARS. The name of a job attribute starts with `My.`, however it was written."""

    name: str
    value: str
    # Whether it comes after the submit file's lines, and so overrides them.
    appended: bool = False
    line: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class Script:
    """A PRE or POST script. Macros such as `$JOB` are still in its arguments."""

    executable: str
    arguments: tuple[str, ...] = ()
    line: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class Dependency:
    """One PARENT line: each of the children waits for all the parents. No name is twice in a group."""

    parents: tuple[str, ...]
    children: tuple[str, ...]
    line: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class Node:
    """A JOB, with all that other lines say of it. Paths are as the file has them."""

    name: str
    submit_file: str
    directory: str | None = None
    noop: bool = False
    done: bool = False
    # How often it runs again after a failure, and the exit code after which it does not.
    retries: int = 0
    unless_exit: int | None = None
    states_retries: bool = field(default=False, compare=False)  # Whether a RETRY line says so, even with 0.
    pre: Script | None = None
    post: Script | None = None
    category: str | None = None
    priority: int = 0
    # These three are joined only on demand, since what many nodes share must be stored once.
    own_variables: tuple[Variable, ...] = ()
    all_nodes_variables: tuple[Variable, ...] = field(default=(), repr=False)
    waits_for: tuple[Dependency, ...] = field(default=(), repr=False)
    line: int = field(default=0, compare=False)

    def variables(self) -> list[Variable]:
        """The macros in force. As in DAGMan, one that is set again takes the new value and keeps its place."""
        by_name: dict[str, Variable] = {}
        for variable in sorted(self.own_variables + self.all_nodes_variables, key=attrgetter("line")):
            key = variable.name.lower()
            first = by_name.get(key, variable)
            by_name[key] = dataclasses.replace(variable, appended=first.appended)
        return list(by_name.values())

    def parents(self) -> list[str]:
        """Asking this of every node costs as much as there are edges. `Dag.dependencies` is the cheap way."""
        return list(dict.fromkeys(name for dependency in self.waits_for for name in dependency.parents))


@dataclass(frozen=True, slots=True)
class StatusFile:
    """Where NODE_STATUS_FILE asks for the nodes' states, and how often."""

    path: str
    min_seconds: int | None = None
    always_update: bool = False
    line: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class JobAttribute:
    """An attribute that SET_JOB_ATTR gives to DAGMan's own job. Its value is a ClassAd expression, unchecked."""

    name: str
    expression: str
    line: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class IgnoredCommand:
    """A line that is accepted and has no effect."""

    keyword: str
    line: int = field(default=0, compare=False)


@dataclass(frozen=True, slots=True)
class Dag:
    """A whole DAG. It has no cycle, and every name in it is that of a node."""

    file: str = field(compare=False)
    # In the file's order.
    nodes: Mapping[str, Node]
    dependencies: tuple[Dependency, ...]
    category_limits: Mapping[str, int]
    status_file: StatusFile | None
    job_attributes: tuple[JobAttribute, ...]
    ignored: tuple[IgnoredCommand, ...]
