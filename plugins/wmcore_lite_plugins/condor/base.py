"""The HTCondor plugin, but for where its schedd comes from."""

import abc
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from wmcore_lite.batches import batches
from wmcore_lite.clock import Clock
from wmcore_lite.parameters.description import Description, describe
from wmcore_lite.plugin import (
    Attempt,
    Observation,
    Plugin,
    PluginContext,
    Receipt,
    Submission,
    TrackRequest,
    TrackResult,
)
from wmcore_lite_plugins.condor import ads
from wmcore_lite_plugins.condor.looking import Looker
from wmcore_lite_plugins.condor.schedd import ScheddClient
from wmcore_lite_plugins.condor.submitting import Submitter

IDS_PER_CALL = 5000
MATCHES_NO_MACHINE = "It matches no machine"


class ScheddLimits(NamedTuple):
    jobs: int | None
    factories: bool


class PoolClock(Clock):
    """The virtual clock of a simulated pool."""

    virtual = True

    def __init__(self, pool: Any) -> None:
        self._pool = pool

    def now(self) -> float:
        return float(self._pool.now())

    def skip(self, at_least: float, at_most: float) -> None:
        self._pool.advance(0)
        next_event = self._pool.next_event()
        self._pool.advance(at_least if next_event is None else max(at_least, min(next_event, at_most)))


class CondorPlugin(Plugin):
    def __init__(self, context: PluginContext) -> None:
        super().__init__(context)
        self.client = ScheddClient(self.connect, lambda seconds: self.clock.back_off(seconds))
        self._looker = Looker(self.client, context.store_id)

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
        for batch in batches(attempts, IDS_PER_CALL):
            self.client.remove([str(attempt.batch_id) for attempt in batch], ads.OUR_REMOVAL)

    def capacity(self) -> int | None:
        limit = self.limits().jobs
        return None if limit is None else limit - int(self.client.summary(ads.ours(self.context.store_id))["Jobs"])
