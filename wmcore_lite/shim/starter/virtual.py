"""Runs that take virtual time and execute nothing."""

import dataclasses
import math
import random
from collections.abc import Collection

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.ads import Attributes
from wmcore_lite.shim.common.records import Claim, Job, Match, Outcome

_DEFAULT_RUNTIME = "MaxWallTimeMins * 60"
_FALLBACK_SECONDS = 60


@dataclasses.dataclass(eq=False)
class Script:
    """A test's choice of how the next runs of matching jobs end."""

    constraint: str
    outcome: Outcome
    runtime: float | None
    attributes: Attributes
    # How many more runs it applies to; None for all.
    times: int | None


@dataclasses.dataclass(frozen=True)
class Rates:
    """A site's chances that a run with no script fails, and that it is evicted."""

    failure: float
    eviction: float


class VirtualStarter:
    """A starter that decides, as a run starts, when and how it will end. A claim's plan is that outcome."""

    def __init__(self, runtime: str | None, seed: int) -> None:
        if runtime is None:
            runtime = _DEFAULT_RUNTIME
        parsed = ads.parse(runtime)
        if parsed is None:
            raise ValueError(f"runtime is not a ClassAd expression: {runtime!r}")
        self._runtime = parsed
        self._seed = seed
        self.scripts: list[Script] = []
        self.rates: dict[str, Rates] = {}

    def plan(self, job: Job, match: Match, now: float) -> Claim:
        attributes = job.attributes()
        script = self._take_script(attributes, now)
        ends_at = now + self._duration(attributes, script, now)
        if script is None:
            return self._unscripted(job, match, now, ends_at)
        job.proc_ad.update(script.attributes)
        return Claim(match.slot, _as_plan(script.outcome), ends_at)

    def _duration(self, job: Attributes, script: Script | None, now: float) -> float:
        if script and script.runtime is not None:
            seconds = script.runtime
        else:
            seconds = ads.number(ads.evaluate(self._runtime, job, now), _FALLBACK_SECONDS)
        if not math.isfinite(seconds):
            return _FALLBACK_SECONDS
        return max(seconds, 0)

    def _unscripted(self, job: Job, match: Match, now: float, ends_at: float) -> Claim:
        rates = self._rates_at(match)
        if rates is None:
            return Claim(match.slot, {"exit_code": 0}, ends_at)
        # Seeded by the run itself, so that it makes no difference which process starts it.
        chance = random.Random(f"{self._seed} {job.id} {ads.value(job.proc_ad, 'NumJobStarts')}")
        if chance.random() < rates.eviction:
            seconds = max(1, int(chance.random() * (ends_at - now)))
            return Claim(match.slot, {}, now + seconds)
        fails = chance.random() < rates.failure
        return Claim(match.slot, {"exit_code": int(fails)}, ends_at)

    def _rates_at(self, match: Match) -> Rates | None:
        if not self.rates:
            return None
        return self.rates.get(ads.value(match.machine_ad, "GLIDEIN_CMSSite"))

    def _take_script(self, job: Attributes, now: float) -> Script | None:
        for script in self.scripts:
            if script.times != 0 and ads.is_true(ads.evaluate(script.constraint, job, now)):
                if script.times is not None:
                    script.times -= 1
                return script
        return None

    def check(self, claim: Claim, now: float) -> Outcome | None:
        if claim.stopping:
            return Outcome()
        if claim.ends_at is not None and claim.ends_at <= now:
            return Outcome(**claim.plan)
        return None

    def launch(self, claims: Collection[Claim]) -> None:
        """There is no process to start."""

    def stop(self, job: Job, claim: Claim) -> None:
        """There is no process to stop."""


def _as_plan(outcome: Outcome) -> dict[str, object]:
    return {name: value for name, value in dataclasses.asdict(outcome).items() if value is not None}
