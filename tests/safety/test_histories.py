"""Random histories hold the invariants, and planted bugs show that they would notice."""

import pytest

from tests.safety.history import Broken, run_history
from wmcore_lite.agent import sending, settling
from wmcore_lite.plugin import Status
from wmcore_lite.policy.endings import Ending, Verdict
from wmcore_lite_plugins.condor.factories import Factories
from wmcore_lite_plugins.condor.looking import Looker

SEEDS_PER_TEST = 25


@pytest.mark.parametrize("first", range(0, 300, SEEDS_PER_TEST))
def test_the_invariants_hold(first):
    for seed in range(first, first + SEEDS_PER_TEST):
        try:
            run_history(seed)
        except Broken as error:
            pytest.fail(f"seed {seed}: {error}")


def submit_before_recording(monkeypatch):
    send = sending.send

    def in_one_transaction(backend, picks):
        with backend.store.transaction():
            return send(backend, picks)

    monkeypatch.setattr(sending, "send", in_one_transaction)


def recover_without_the_history(monkeypatch):
    departed = Looker._departed

    def blind(self, attempts, recent):
        with monkeypatch.context() as patch:
            if any(attempt.batch_id is None for attempt in attempts):
                patch.setattr(Looker, "_history", lambda *_, **__: {})
            return departed(self, attempts, recent)

    monkeypatch.setattr(Looker, "_departed", blind)


def ignore_factories(monkeypatch):
    monkeypatch.setattr(Factories, "unfinished", classmethod(lambda cls, *_: cls({})))


def take_vanished_for_succeeded(monkeypatch):
    monkeypatch.setattr("wmcore_lite.agent.tracking.lost_ending", lambda *_, **__: Ending(Verdict.SUCCEED, "Gone"))


def charge_for_withdrawals(monkeypatch):
    ending_of = settling.ending_of

    def harsh(seen, ordered):
        return Ending(Verdict.RETRY, "Removed") if seen.status is Status.REMOVED else ending_of(seen, ordered)

    monkeypatch.setattr(settling, "ending_of", harsh)


def confirm_edits_without_sending(monkeypatch):
    def trusting(verb, edits, aspects):
        return {}

    monkeypatch.setattr("wmcore_lite.agent.editing._send", trusting)


def trust_that_nothing_changed(monkeypatch):
    changes = Looker._changes
    monkeypatch.setattr(
        Looker,
        "_changes",
        lambda self, request, since, _, cursor: changes(self, request, since, len(request.attempts), cursor),
    )
    monkeypatch.setattr("wmcore_lite.store.backends.Backends.ask_for_full_comparison", lambda *_, **__: None)


@pytest.mark.parametrize(
    "plant",
    [
        submit_before_recording,
        recover_without_the_history,
        ignore_factories,
        take_vanished_for_succeeded,
        charge_for_withdrawals,
        confirm_edits_without_sending,
        trust_that_nothing_changed,
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, plant):
    def run_many():
        for seed in range(300):
            run_history(seed)

    plant(monkeypatch)
    with pytest.raises(Broken):
        run_many()
