"""The HTCondor plugin, but for where its schedd comes from."""

import abc
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from wmcore_lite.clock import Clock
from wmcore_lite.parameters.description import Description, describe
from wmcore_lite.parameters.settings import EVERY_ASPECT, Aspect
from wmcore_lite.plugin import (
    Attempt,
    Capacity,
    Edit,
    Observation,
    Plugin,
    PluginContext,
    Receipt,
    Submission,
    TrackRequest,
    TrackResult,
)
from wmcore_lite_plugins.condor import ads
from wmcore_lite_plugins.condor.changing import Changer
from wmcore_lite_plugins.condor.looking import Looker
from wmcore_lite_plugins.condor.schedd import ScheddClient
from wmcore_lite_plugins.condor.submitting import Submitter

MATCHES_NO_MACHINE = "It matches no machine"


class ScheddLimits(NamedTuple):
    jobs: int | None
    factories: bool


class PoolClock(Clock):
    """The virtual clock of a simulated pool."""

    virtual = True

    def __init__(self, pool: Any, *, moves_with_cycles: bool) -> None:
        self._pool = pool
        self.moves_with_cycles = moves_with_cycles

    def now(self) -> float:
        return float(self._pool.now())

    def skip(self, at_least: float, at_most: float) -> None:
        self._pool.advance(0)
        next_event = self._pool.next_event()
        self._pool.advance(at_least if next_event is None else max(at_least, min(next_event, at_most)))


class CondorPlugin(Plugin):
    edits = EVERY_ASPECT
    # An evicted job must not start again at a drained site. New resources could get a running one stopped.
    edits_started = Aspect.SITES | Aspect.PRIORITY

    def __init__(self, context: PluginContext) -> None:
        super().__init__(context)
        self.client = ScheddClient(self.connect, lambda seconds: self.clock.back_off(seconds))
        self._looker = Looker(self.client, context.store_id)
        self._changer = Changer(self.client, context.store_id)

    @abc.abstractmethod
    def connect(self) -> Any:
        """An htcondor2.Schedd, or something that stands for one."""

    @abc.abstractmethod
    def limits(self) -> ScheddLimits: ...

    def description(self, submission: Submission) -> Description:
        context = self.context
        description = describe(
            submission.job, submission.settings, submission.payload, context.submit, context.agent_name
        )
        description[f"My.{ads.STORE}"] = f'"{context.store_id}"'
        description[f"My.{ads.TOKEN}"] = f'"{submission.token}"'
        return description

    def submit(self, submissions: Sequence[Submission]) -> Iterable[Receipt]:
        with_own_proxy = {submission.token for submission in submissions if submission.job.proxy_path}
        submitter = Submitter(self.client, self.limits().factories, with_own_proxy)
        return submitter.submit({submission.token: self.description(submission) for submission in submissions})

    def find(self, attempts: Sequence[Attempt]) -> Iterable[Observation]:
        return self._looker.find(attempts)

    def track(self, request: TrackRequest) -> TrackResult:
        self.client.forget_address()
        return self._looker.track(request)

    def kill(self, attempts: Sequence[Attempt]) -> None:
        self._changer.kill(attempts)

    def withdraw(self, attempts: Sequence[Attempt]) -> None:
        self._changer.withdraw(attempts)

    def updateJobInformation(self, edits: Sequence[Edit]) -> Iterable[str]:
        return self._changer.edit(edits)

    def capacity(self) -> Capacity | None:
        limit = self.limits().jobs
        return None if limit is None else Capacity(limit, self.client.count_owners_jobs())
