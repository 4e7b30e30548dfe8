"""Random histories hold the invariants, and planted bugs show that they would notice."""

import pytest

from tests.safety.history import run_history
from tests.safety.invariants import Broken
from wmcore_lite.agent.cycle import outcomes, sending
from wmcore_lite.plugin import Observation, Status
from wmcore_lite.policy.outcomes import Outcome, OutcomeKind
from wmcore_lite_plugins.condor import ads, event_log
from wmcore_lite_plugins.condor.factories import Factories
from wmcore_lite_plugins.condor.finding import JobFinder
from wmcore_lite_plugins.condor.spooling import Spool

SEEDS_PER_TEST = 25
QUICK = list(range(0, 100, SEEDS_PER_TEST))
LONG = [pytest.param(first, marks=pytest.mark.long) for first in range(100, 300, SEEDS_PER_TEST)]


@pytest.mark.parametrize("first", QUICK + LONG)
def test_the_invariants_hold(first):
    for seed in range(first, first + SEEDS_PER_TEST):
        try:
            run_history(seed, spools=seed % 4 == 3)
        except Broken as error:
            pytest.fail(f"seed {seed}: {error}")


def test_a_late_submit_is_known_as_a_stray_after_a_jump_of_the_clock():
    run_history(474)  # It raises Broken if the copy stays.


def submit_before_recording(monkeypatch):
    send = sending.send

    def in_one_transaction(backend, steering, picks):
        with backend.store.transaction():
            return send(backend, steering, picks)

    monkeypatch.setattr(sending, "send", in_one_transaction)


def recover_from_the_queue_alone(monkeypatch):
    def find(self, attempts, _):
        queue = self._queue()
        return [queue.get(each.token) or Observation(token=each.token, status=Status.ABSENT) for each in attempts]

    monkeypatch.setattr(JobFinder, "find", find)
    # The next look would otherwise come upon the job, and mend the mistake.
    monkeypatch.setattr("wmcore_lite.store.attempts.Attempts.reopen", lambda *_: set())


def ignore_the_event_log(monkeypatch):
    monkeypatch.setattr(event_log, "_note", lambda *_: None)


def trust_a_history_that_is_cut_short(monkeypatch):
    monkeypatch.setattr(JobFinder, "_remembers", lambda *_: True)


def take_defaults_for_no_config(monkeypatch):
    monkeypatch.setattr("wmcore_lite.agent.config_in_force._is_proposal", lambda *_: True)


def let_any_user_track(monkeypatch):
    monkeypatch.setattr("wmcore_lite.agent.core.Agent.other_owner", lambda _: None)


def forget_what_another_copy_sent(monkeypatch):
    monkeypatch.setattr("wmcore_lite.agent.cycle.copies.hold_back_their_jobs", lambda _: None)


def believe_the_clock(monkeypatch):
    monkeypatch.setattr("wmcore_lite.agent.core.note_clock", lambda *_: None)


def never_set_a_job_aside(monkeypatch):
    monkeypatch.setattr("wmcore_lite.store.refusals.Refusals.note", lambda *_: None)


def ignore_factories(monkeypatch):
    monkeypatch.setattr(Factories, "unfinished", classmethod(lambda cls, *_: cls({})))


def take_vanished_for_succeeded(monkeypatch):
    monkeypatch.setattr(
        "wmcore_lite.agent.cycle.tracking.lost_outcome", lambda *_, **__: Outcome(OutcomeKind.SUCCEED, "Gone")
    )


def charge_for_withdrawals(monkeypatch):
    outcome_of = outcomes.outcome_of

    def harsh(seen, ordered):
        return Outcome(OutcomeKind.RETRY, "Removed") if seen.status is Status.REMOVED else outcome_of(seen, ordered)

    monkeypatch.setattr(outcomes, "outcome_of", harsh)


def confirm_edits_without_sending(monkeypatch):
    def trusting(verb, edits, aspects):
        return {}

    monkeypatch.setattr("wmcore_lite.agent.cycle.editing._send", trusting)


def trust_that_nothing_changed(monkeypatch):
    changes = JobFinder._changes
    monkeypatch.setattr(
        JobFinder,
        "_changes",
        lambda self, request, since, _, news: changes(self, request, since, len(request.attempts), news),
    )
    monkeypatch.setattr("wmcore_lite.store.backends.Backends.ask_for_full_comparison", lambda *_, **__: None)


def believe_a_job_before_its_output_is_here(monkeypatch):
    monkeypatch.setattr(ads, "_has_completed", lambda _: False)


def leave_a_job_whose_inputs_never_came(monkeypatch):
    monkeypatch.setattr(Spool, "_remove_abandoned", lambda *_: None)


def never_release_a_fetched_job(monkeypatch):
    monkeypatch.setattr(Spool, "release", lambda _: None)


OF_SPOOLING = (
    believe_a_job_before_its_output_is_here,
    leave_a_job_whose_inputs_never_came,
    never_release_a_fetched_job,
)


@pytest.mark.long
@pytest.mark.parametrize(
    "plant",
    [
        submit_before_recording,
        recover_from_the_queue_alone,
        ignore_the_event_log,
        trust_a_history_that_is_cut_short,
        take_defaults_for_no_config,
        let_any_user_track,
        forget_what_another_copy_sent,
        believe_the_clock,
        never_set_a_job_aside,
        ignore_factories,
        take_vanished_for_succeeded,
        charge_for_withdrawals,
        confirm_edits_without_sending,
        trust_that_nothing_changed,
        *OF_SPOOLING,
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, plant):
    def run_many():
        for seed in range(300):
            run_history(seed, poor_records=plant is trust_a_history_that_is_cut_short, spools=plant in OF_SPOOLING)

    plant(monkeypatch)
    with pytest.raises(Broken):
        run_many()
