"""The interface through which the schedd runs jobs."""

from collections.abc import Collection
from typing import Protocol

from wmcore_lite.shim.common.records import Claim, Job, Match, Outcome


class Starter(Protocol):
    """Whatever runs the pool's jobs, for real or on the virtual clock."""

    def plan(self, job: Job, match: Match, now: float) -> Claim:
        """Decide how a job will run. This may be rolled back, so nothing starts yet."""

    def check(self, claim: Claim, now: float) -> Outcome | None:
        """How the run ended, or None while it goes on."""

    def launch(self, claims: Collection[Claim]) -> None:
        """Given all committed claims, start the runs that have not started and tidy up after former ones."""

    def stop(self, job: Job, claim: Claim) -> None:
        """Ask a run to end, for the reason that its job's status gives. `check` tells when it has."""
