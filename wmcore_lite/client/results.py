"""What `Client`'s methods return when they change something. The reports' results are in `wmcore_lite.reports`."""

from collections.abc import Mapping

from wmcore_lite.reports.result import Counts, Result
from wmcore_lite.reports.summary import Failure, WorkflowAtSite


class AgentInfo(Result, frozen=True, kw_only=True):
    """An agent: its name, its state folder, and the plugin of each backend."""

    name: str
    state: str
    plugins: Mapping[str, str]


class RefusedJob(Result, frozen=True, kw_only=True):
    """A job that was not stored. For a dict, `line` is its place among those given, from 1."""

    file: str
    line: int
    id: int | None
    field: str
    problem: str

    def __str__(self) -> str:
        if self.id is None:
            return f"{self.file}:{self.line}: {self.field}: {self.problem}"
        return f"{self.file}:{self.line}: job {self.id}: {self.field}: {self.problem}"


class Added(Result, frozen=True, kw_only=True):
    """What `add` did. `ids` are those of the jobs that are now stored, in the order given."""

    added: int
    known: int
    replaced: int = 0
    refused: int
    refusals: tuple[RefusedJob, ...]
    ids: tuple[int, ...]


class Cycle(Result, frozen=True, kw_only=True):
    """What one cycle did. `problems` has a sentence for each backend that is in trouble."""

    submitted: int
    jobs: Counts
    problems: Mapping[str, str]
    outage: bool  # Whether one of those is a scheduler that was out of reach, and not a wrong config.


class RunSummary(Result, frozen=True, kw_only=True):
    """How a `run` ended."""

    jobs: Counts
    by_workflow_and_site: tuple[WorkflowAtSite, ...]
    failures: tuple[Failure, ...]  # The first ten.
    stuck: Mapping[str, tuple[int, ...]]  # The jobs that wait on an operator, by reason.
    problem: str | None  # Why it gave up, if it did.
    outage: bool  # Whether that was a scheduler that was out of reach, and not a wrong config.
    refused: int  # Of the jobs that it was given to add.

    @property
    def all_succeeded(self) -> bool:
        return self.jobs.succeeded == self.jobs.total and not self.refused


class Change(Result, frozen=True, kw_only=True):
    """What a change touches, and whether the schedulers have it yet.

    Unless it is a dry run it is stored. If it is not `applied`, `cause` says why, and a later cycle applies it.
    """

    jobs: int
    stranded: int  # Of those, left with no site.
    stopped: int  # Of those, stopped while running.
    failing: int  # Of those, failed at once.
    dry_run: bool
    applied: bool
    cause: str | None


class StateChange(Change, frozen=True, kw_only=True):
    """A change of sites' states.

    A dry run has `delays`: by workflow, the seconds by which it would finish later, or None if it no longer could.
    """

    delays: Mapping[str, int | None]


class Kill(Change, frozen=True, kw_only=True):
    """A change that ends jobs."""

    left_alone: tuple[int, ...]  # They had ended already.


class Resubmission(Change, frozen=True, kw_only=True):
    """A change that gives jobs another go."""

    left_alone: tuple[int, ...]  # They had neither failed nor been killed.


class RuleMatch(Result, frozen=True, kw_only=True):
    """One rule, as its path in the steering document, and how many active jobs it bears on."""

    rule: tuple[str, ...]
    jobs: int


class RulesChange(Change, frozen=True, kw_only=True):
    """A change of the steering document."""

    rules: tuple[RuleMatch, ...]


class FeedChange(Change, frozen=True, kw_only=True):
    """A change by a feed of sites. `refusals` has a sentence for each row that was refused."""

    refusals: tuple[str, ...]


class Problem(Result, frozen=True, kw_only=True):
    """One finding of `check`. It has `advice` if `repair` cannot mend it."""

    where: str
    problem: str
    advice: str | None


class Check(Result, frozen=True, kw_only=True):
    """What `check` found and mended; and, by backend, why it could not be compared."""

    problems: tuple[Problem, ...]
    repaired: tuple[Problem, ...]
    unreached: Mapping[str, str]


class Purge(Result, frozen=True, kw_only=True):
    """How many jobs `purge` forgot."""

    jobs: int
    dry_run: bool
