"""Jobs whose files go through the schedd's spool folder, for a schedd that does not share the agent's disk.

A job's steps are submit, spool, retrieve and removal, and the agent may die between any two:

    after submit     The job is held for inputs that only the dead process could send. It is removed, and sent again.
    after spool      It runs, and then stays in the queue until it is removed.
    after retrieve   Its outcome is not stored yet, so it is retrieved again.
    after storing    It has no attempt any more, and the schedd has noted the retrieve. It is only removed.
"""

import contextlib
import os
from collections.abc import Sequence

from wmcore_lite.batches import batches
from wmcore_lite.errors import SchedulerError
from wmcore_lite.jobs.submit_commands import TRANSFER
from wmcore_lite.parameters.description import Description
from wmcore_lite.plugin import Attempt, LiveAttempts, Observation, Status
from wmcore_lite_plugins.condor import ads, constraints
from wmcore_lite_plugins.condor.schedd import Ad, ScheddClient

# The schedd releases a job a second or two after its inputs have come. After this long, they never will.
STAGING_SECONDS = 120
# Each call is then short enough for `agent.call_timeout`, unless the outputs are very large.
JOBS_PER_RETRIEVE = 20
# What one turn spends on outputs that cannot be fetched. The rest get theirs later.
MOST_FAILED_RETRIEVES = 20

_AWAITS_INPUT = f"JobStatus == {ads.HELD} && HoldReasonCode =?= {ads.SPOOLING_INPUT}"
_ABANDONED = f"{_AWAITS_INPUT} && (isUndefined(StageInStart) || time() - StageInStart > {STAGING_SECONDS})"
_HAS_RUN = "(!isUndefined(ExitCode) || !isUndefined(ExitSignal))"
_COMPLETED = f"JobStatus == {ads.COMPLETED}"


def spooled(description: Description) -> Description:
    commands = {TRANSFER: "YES", "leave_in_queue": _COMPLETED, f"My.{ads.SPOOLED}": "true"}
    commands["when_to_transfer_output"] = description.get("when_to_transfer_output", "ON_EXIT")
    if not description.get("container_image", "/cvmfs/").startswith("/cvmfs/"):
        commands["transfer_container"] = "true"
    return description | commands


class Spool:
    """The fetching of outputs, and the removal of the jobs that are done with."""

    def __init__(self, client: ScheddClient, ours: str) -> None:
        self._client = client
        self._ours = f"{ours} && {ads.SPOOLED} =?= true"
        self._to_release: list[tuple[int, int]] = []
        self._failed: dict[str, str] = {}  # By token, why its output could not be fetched.

    def fetch(self, attempts: LiveAttempts) -> list[Observation]:
        """Retrieve what has ended. Returns the observations of those jobs, which outrank any other."""
        self._to_release = []
        concerning = f"{self._ours} && (({_COMPLETED}) || ({_ABANDONED}))"
        found = self._client.query(concerning, [*ads.PROJECTION, "SUBMIT_Iwd"])
        live = attempts.among(map(ads.token, found))
        held = [ad for ad in found if ads.number(ad, "JobStatus") == ads.HELD]
        completed = [ad for ad in found if ads.number(ad, "JobStatus") == ads.COMPLETED]
        self._remove_abandoned([ad for ad in held if ads.token(ad) in live])
        fetched = self._retrieve_all([ad for ad in completed if ads.token(ad) in live])
        left_over = [ad for ad in completed if ads.token(ad) not in live and ads.number(ad, "StageOutFinish")]
        self._to_release = [_id(ad) for ad in (*fetched, *left_over)]
        return [ads.observe(ad, in_queue=True, fetched=True) for ad in fetched]

    def problem(self) -> str | None:
        if not self._failed:
            return None
        return f"the output of {len(self._failed):,} job(s) stays at the schedd: {next(iter(self._failed.values()))}"

    def release(self) -> None:
        """Call it only once the outcomes that `fetch` gave are stored."""
        ids, self._to_release = self._to_release, []
        for constraint in constraints.among_jobs(ids):
            self._client.remove(f"{constraint} && {self._ours} && {_COMPLETED}", ads.FETCHED)

    def _remove_abandoned(self, abandoned: Sequence[Ad]) -> None:
        for constraint in constraints.among_jobs(map(_id, abandoned)):
            self._client.remove(f"{constraint} && {self._ours} && {_ABANDONED}", ads.OUR_REMOVAL)

    def salvage(self, attempts: Sequence[Attempt]) -> None:
        """Before held jobs are removed: one that lacks an output has a standard error that may tell why."""
        held = [ads.cluster_and_proc(attempt) for attempt in attempts if attempt.status is Status.HELD]
        for constraint in constraints.among_jobs(held):
            for ad in self._client.query(f"{constraint} && {self._ours} && {_HAS_RUN}", ["ClusterId", "ProcId"]):
                with contextlib.suppress(SchedulerError):  # The call brings what there is, and then fails.
                    self._retrieve([ad])

    def _retrieve_all(self, completed: Sequence[Ad]) -> list[Ad]:
        """Returns those that it could. One that has failed before goes alone, and last."""
        tokens = set(map(ads.token, completed))
        self._failed = {token: cause for token, cause in self._failed.items() if token in tokens}
        by_token = {ads.token(ad): ad for ad in completed}
        untried = [ad for token, ad in by_token.items() if token not in self._failed]
        groups = [*batches(untried, JOBS_PER_RETRIEVE), *([by_token[token]] for token in self._failed)]
        groups.reverse()
        fetched: list[Ad] = []
        failures = 0
        while groups and failures < MOST_FAILED_RETRIEVES:
            group = groups.pop()
            self._failed.pop(ads.token(group[0]), None)
            try:
                self._retrieve(group)
                fetched += group
            except SchedulerError as error:
                failures += 1
                if len(group) > 1:
                    groups += ([ad] for ad in group)
                else:
                    self._failed[ads.token(group[0])] = f"job {ads.number(group[0], 'WMAgent_JobID')}: {error}"
        return fetched

    def _retrieve(self, jobs: Sequence[Ad]) -> None:
        for folder in filter(None, {ads.text(ad, "SUBMIT_Iwd") for ad in jobs}):
            with contextlib.suppress(OSError):  # The retrieve then says what is wrong.
                os.makedirs(folder, exist_ok=True)
        (constraint,) = constraints.among_jobs(map(_id, jobs))
        self._client.once("fetching the output", lambda schedd: schedd.retrieve(f"{constraint} && {self._ours}"))


def _id(ad: Ad) -> tuple[int, int]:
    return ads.split_batch_id(ads.batch_id(ad))
