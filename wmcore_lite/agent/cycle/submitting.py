"""One backend's submitting in one cycle, arranged so that no job keeps another out of the queue.

A job that the backend would not take is set aside. Set-aside jobs are tried apart from all others, a profile at a time:
first one job, and then more at once for as long as they are taken. That finds how many fit under a limit, and which
single job is at fault, without knowing what any refusal means.
"""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.cycle import copies, planning, sending
from wmcore_lite.agent.cycle.planning import Pick
from wmcore_lite.agent.cycle.sending import Sent
from wmcore_lite.errors import WmliteError
from wmcore_lite.parameters.resources import Estimates
from wmcore_lite.store.line import ReadyJob
from wmcore_lite.store.refusals import RefusedProfile

GROWTH = 4
# What one cycle spends on jobs that are not taken. The rest get their turn in later cycles.
MOST_FRUITLESS_PROFILES = 20
MOST_FRUITLESS_BATCHES = 20
MOST_FAILED_SUBMITS = 5  # In each step of the round.
SINGLE_TRIES_FOR_A_PROFILE = 2


class _Stop(Exception):
    """The signal that nothing more is sent in this cycle."""


class _NextStep(Exception):
    """The signal that this step of the round has had its share of failures."""


@dataclass
class SubmitRound:
    """The submitting of one turn: the planned jobs in batches, and the tries of those that are set aside."""

    agent: Agent
    backend: Backend
    callers_only: bool
    only: frozenset[int] | None  # The ids of the jobs that may be sent. None for any.
    stopping: Callable[[], bool]
    controls_have_changed: Callable[[], bool]
    reconcile: Callable[[], bool]  # It says whether the scheduler answered.
    scheduler_answers: Callable[[], bool]

    submitted: int = 0
    problem: WmliteError | None = None
    _why_full: str | None = None
    _room: int | None = None
    _asked_for_room: bool = False
    _failed_submits: int = 0
    _fruitless_profiles: set[int] = field(default_factory=set)

    def run(self) -> None:
        store = self.backend.store
        store.jobs.end_cool_offs(self.backend.clock.now())
        store.gates.move(self.backend.clock.now())
        copies.hold_back_their_jobs(self.backend)
        # The second `_try_refused` is for jobs that were just set aside. One whose submit ends the process is last.
        steps = (self._try_refused, self._send_planned, self._try_refused, self._try_crashed)
        with contextlib.suppress(_Stop):
            for step in steps:
                self._failed_submits = 0
                with contextlib.suppress(_NextStep):
                    step()
        store.backends.save_full(self.backend.name, self._why_full)

    def _send_planned(self) -> None:
        skip: set[tuple[int, Estimates]] = set()
        fruitless_batches = 0
        picks = None
        while fruitless_batches < MOST_FRUITLESS_BATCHES:
            if self._catch_up() or picks is None:
                picks = planning.plan(
                    self.backend, self.agent.steering(), callers_only=self.callers_only, only=self.only, skip=skip
                )
            first = next(picks, None)
            if first is None:
                return
            batch = [first, *itertools.islice(picks, self._batch_size() - 1)]
            sent = self._send(batch)
            if sent.not_taken:
                # Their slots are free again, and jobs like them would most likely fare no better.
                picks = None
                taken = {(pick.profile, pick.estimates) for pick in batch if pick.job in sent.accepted}
                skip |= {(pick.profile, pick.estimates) for pick in batch if pick.job in sent.declined} - taken
                if not taken:
                    fruitless_batches += 1

    def _try_refused(self) -> None:
        refused = self.backend.store.refusals.profiles(self.backend.name)
        not_crashed = [each for each in refused if not each.crashed]
        for profile_id in self._order_to_try(not_crashed):
            if len(self._fruitless_profiles) >= MOST_FRUITLESS_PROFILES:
                return
            if profile_id not in self._fruitless_profiles:
                self._try_profile(profile_id)

    def _try_crashed(self) -> None:
        refused = self.backend.store.refusals.profiles(self.backend.name)
        crashed = [each for each in refused if each.crashed]
        for profile_id in self._order_to_try(crashed)[:MOST_FRUITLESS_PROFILES]:
            self._try_profile(profile_id)

    def _order_to_try(self, refused: Sequence[RefusedProfile]) -> list[int]:
        """The profiles' ids: the most urgent few, and then the others by how long they have waited for a try."""
        steering = self.agent.steering()
        profiles = self.backend.store.profiles.get(each.profile for each in refused)
        by_wait = [each.profile for each in sorted(refused, key=lambda each: each.last_tried_at)]
        if self.callers_only:
            by_wait = [profile_id for profile_id in by_wait if profiles[profile_id].by_caller]
        by_priority = sorted(by_wait, key=lambda profile_id: -steering.priority(profiles[profile_id].task))
        most_urgent = by_priority[: MOST_FRUITLESS_PROFILES // 2]
        return list(dict.fromkeys(most_urgent + by_wait))

    def _try_profile(self, profile_id: int) -> None:
        to_try = self._set_aside(profile_id)
        untried = self._try_in_order(profile_id, to_try)
        if untried is None:
            return
        # The cause may be their size, and then the smallest job is the most likely to be taken.
        by_size = sorted(untried, key=_size)
        if by_size and _size(by_size[0]) < _size(max(to_try, key=_size)):
            self._try_in_order(profile_id, by_size)
        self._fruitless_profiles.add(profile_id)

    def _set_aside(self, profile_id: int) -> list[ReadyJob]:
        """The profile's set-aside jobs that may be sent. Those with no site here go back into the usual line."""
        self._catch_up()
        store = self.backend.store
        name = self.backend.name
        steering = self.agent.steering()
        profile = store.profiles.get([profile_id])[profile_id]
        jobs = store.refusals.in_line(name, profile_id)
        no_site = {job.id for job in jobs if steering.placement(profile, job.estimates, name).sites.nowhere}
        if no_site:
            store.refusals.forget_at(name, no_site)
        return [job for job in jobs if job.id not in no_site and (self.only is None or job.id in self.only)]

    def _try_in_order(self, profile_id: int, to_try: list[ReadyJob]) -> list[ReadyJob] | None:
        """Send one job, and then more at once for as long as they are taken.

        If it ends on a job that was not taken, it returns those that are still to be tried.
        """
        count = 1
        single_tries = 0
        while to_try and single_tries < SINGLE_TRIES_FOR_A_PROFILE:
            self._catch_up()
            size = min(count, self._batch_size())
            with_slots = planning.plan_these(self.backend, self.agent.steering(), profile_id, to_try)
            picks = list(itertools.islice(with_slots, size))
            if not picks:
                return None
            sent = self._send(picks)
            picked = {pick.job: ReadyJob(pick.job, pick.estimates) for pick in picks}
            to_try = [job for job in to_try if job.id not in picked]
            if not sent.not_taken:
                count *= GROWTH
                single_tries = 0
            elif len(picks) == 1:
                count = 1
                single_tries += 1
            else:
                count = 1
                to_try += [picked[job] for job in sorted(sent.not_taken - sent.in_doubt)]
        return to_try if single_tries else None

    def _catch_up(self) -> bool:
        """Reconcile if the controls have changed, and return whether they had.

        An operator's own command cannot do it, since this round holds the backend's lock.
        """
        if not self.controls_have_changed():
            return False
        if not self.reconcile():
            raise _Stop
        return True

    def _batch_size(self) -> int:
        """How many jobs the next submit may hold. Call it only when some job waits to be sent."""
        size = self.backend.plugin.batch_size
        if not self.callers_only:
            size = min(size, self.backend.config.submit.max_jobs_per_cycle - self.submitted)
        if size <= 0:
            raise _Stop
        if not self._asked_for_room:
            self._room = sending.headroom(self.backend)
            self._asked_for_room = True
        if self._room is None:
            return size
        if self._room <= 0:
            self._why_full = "its job limit is reached"
            raise _Stop
        return min(size, self._room)

    def _send(self, picks: Sequence[Pick]) -> Sent:
        """Send one batch. It raises `_Stop` or `_NextStep` if no other should follow."""
        sent = sending.send(self.backend, self.agent.steering(), picks)
        self.submitted += len(sent.accepted)
        if self._room is not None:
            self._room -= len(sent.accepted) + len(sent.in_doubt)
        self.problem = sent.error or self.problem or sent.config_error
        if sent.error:
            self._failed_submits += 1
            # Where the scheduler still answers, the fault may lie with one of those jobs alone.
            if not sent.in_doubt or self.stopping() or not self.scheduler_answers():
                raise _Stop
            if self._failed_submits >= MOST_FAILED_SUBMITS:
                raise _NextStep
        elif sent.deferred:
            self._why_full = sent.deferred
            raise _Stop
        if self.stopping():
            raise _Stop
        return sent


def _size(job: ReadyJob) -> int:
    return job.estimates.memory_mb * job.estimates.wall_minutes
