"""A job is taken to be absent only where that is proven, and its outcome outlasts the schedd's history."""

import shutil

import htcondor2
import pytest

from tests import real_pool
from tests.desk import CERN, DAY, FNAL, FOREVER, HOUR, Desk
from wmcore_lite import older_htcondor

NO_REMOTE_HISTORY = "Remote history has been disabled on this schedd"


def lose_the_history(desk, how):
    if how == "rotated":
        desk.pool.forget_history()
    else:
        desk.pool.fail("history", None, message=NO_REMOTE_HISTORY if how == "disabled" else None)


@pytest.mark.parametrize("how", ["rotated", "disabled", "failing"])
@pytest.mark.parametrize("seen_pending", [False, True])
def test_outcomes_come_from_the_event_log(fake, how, seen_pending):
    fake.configure("[retry]\nmax_retries = 0")
    fake.pool.script("WMAgent_JobID == 3", signal=9)
    fake.submit(fake.job(1, CERN), fake.job(2, CERN, exit_code=7), fake.job(3, CERN), fake.job(4, "T3_Nowhere"))
    if seen_pending:
        fake.wmlite("poll", "--once")
    fake.by_hand(htcondor2.JobAction.Remove, 4)
    fake.pool.advance(HOUR)
    lose_the_history(fake, how)
    fake.cycle()
    assert fake.jobs("state", "error_code", "site") == {
        1: ("succeeded", None, CERN),
        2: ("failed", 7, CERN),
        3: ("failed", 137, CERN),
        4: ("killed", 99400, None),
    }


def test_half_an_event_hides_none_after_it(fake):
    fake.submit(fake.job(1))
    (log,) = fake.state.glob("jobs/runs/*/main.events/*.log")
    with log.open("a") as file:
        file.write("005 (999.000.000) 2026-01-01 00:00:00 Job termi\n...\n")
    fake.pool.advance(HOUR)
    fake.pool.forget_history()
    fake.cycle()
    assert fake.jobs("state") == {1: "succeeded"}


def drain_as_the_history_rotates(desk, monkeypatch, seconds_first):
    """If given, a machine with one core works that long between the agent's look at the queue and its edit."""
    edit, act = htcondor2.Schedd.edit, htcondor2.Schedd.act

    def work_and_edit(*arguments):
        if seconds_first is not None and not htcondor2.Collector().query(htcondor2.AdType.Startd):
            desk.pool.add_site(FNAL, cores=1)
            desk.pool.advance(seconds_first)
        return edit(*arguments)

    def act_and_rotate(*arguments):
        totals = act(*arguments)
        desk.pool.advance(0)
        desk.pool.forget_history()
        return totals

    monkeypatch.setattr(htcondor2.Schedd, "edit", work_and_edit)
    monkeypatch.setattr(htcondor2.Schedd, "act", act_and_rotate)
    desk.wmlite("site", "drain", FNAL, status=None)
    desk.cycle(20)


@pytest.mark.parametrize("one_starts", [False, True])
def test_our_own_withdrawal_explains_an_absence(bare, monkeypatch, one_starts):
    bare.do_without_event_log()
    bare.submit(*(bare.job(number, FNAL, seconds=FOREVER) for number in range(1, 6)))
    drain_as_the_history_rotates(bare, monkeypatch, 0 if one_starts else None)
    assert list(bare.jobs("state").values()) == ["running"] * one_starts + ["waiting"] * (5 - one_starts)


def test_a_withdrawal_does_not_explain_a_job_that_ran_meanwhile(bare, monkeypatch):
    bare.do_without_event_log()
    bare.submit(bare.job(1, FNAL), bare.job(2, FNAL, numberOfCores=2))
    drain_as_the_history_rotates(bare, monkeypatch, 100)
    assert bare.jobs("state", "error_code")[1] == ("failed", 99303)


@pytest.mark.parametrize("committed", [False, True])
def test_the_log_settles_a_submit_in_doubt_beyond_the_history(fake, committed):
    fake.run(fake.job(1))
    fake.add(fake.job(2))
    fake.pool.time_out("submit", after_commit=committed)
    fake.cycle(status=3)
    fake.pool.advance(DAY)
    fake.pool.forget_history()
    fake.run()
    assert (fake.jobs("state", "attempts")[2], fake.calls("submit")) == (("succeeded", 1), 3 - committed)


def test_a_log_that_was_lost_with_its_disk_vouches_for_nothing(fake):
    fake.add(fake.job(1))
    fake.pool.time_out("submit", after_commit=True)
    fake.cycle(status=3)
    fake.pool.advance(DAY)
    fake.pool.forget_history()
    shutil.rmtree(fake.state / "jobs")
    fake.submit(fake.job(2))
    fake.cycle(17)
    assert fake.jobs("state", "error_code") == {1: ("failed", 99303), 2: ("succeeded", None)}


@pytest.mark.real
@pytest.mark.parametrize("knob", ["HISTORY_HELPER_MAX_HISTORY=20", "HISTORY_HELPER_MAX_CONCURRENCY=0"])
def test_a_success_beyond_what_a_real_schedd_shows_of_its_history(tmp_path, knob):
    with real_pool.started(knob) as pool, pool.selected():
        desk, schedd = Desk(tmp_path), htcondor2.Schedd()
        desk.configure("[timeouts]\nlost = 0\n[retry]\nmax_retries = 0")
        desk.submit(desk.job(1, CERN), desk.job(2, CERN, exit_code=3))
        desk.meanwhile(lambda: not schedd.query())
        schedd.submit(older_htcondor.description({"executable": "/bin/true", "hold": "true"}), count=30)
        schedd.act(htcondor2.JobAction.Remove, "true")
        desk.meanwhile(lambda: not schedd.query())
        desk.cycle()
        assert desk.jobs("state", "exit_code", "site") == {1: ("succeeded", 0, CERN), 2: ("failed", 3, CERN)}


@pytest.mark.real
@pytest.mark.parametrize("with_log", [True, False])
def test_a_drain_that_outruns_a_real_history(tmp_path, with_log):
    with real_pool.started("MAX_HISTORY_LOG=100000", sites=False) as pool, pool.selected():
        desk = Desk(tmp_path)
        if not with_log:
            desk.do_without_event_log()
        desk.configure("[timeouts]\nlost = 0")
        desk.submit(*(desk.job(number, FNAL) for number in range(1, 401)))
        desk.until(lambda: desk.listed() == 400)
        desk.wmlite("site", "drain", FNAL)
        desk.until(lambda: not desk.count("pending"))
        assert len(htcondor2.Schedd().history(desk.mine, ["ProcId"])) < 400
        assert desk.count("waiting") == 400


@pytest.mark.real
def test_another_schedd_is_not_asked_for_our_jobs(pool_without_sites, pool_with_sites, tmp_path):
    desk = Desk(tmp_path)
    desk.configure("[timeouts]\nlost = 0")
    with pool_without_sites.selected(tidy=False):
        desk.submit(desk.job(1, request_name="w"))
    with pool_with_sites.selected():
        assert "this process reaches" in desk.wmlite("priority", "w", 5, status=3).stderr
        desk.cycle(status=3)
    with pool_without_sites.selected():
        desk.cycle()
        assert (desk.jobs("state"), desk.queue("JobPrio")) == ({1: "pending"}, {1: 5})
    with pool_with_sites.selected():
        desk.wmlite("check", "--accept-scheduler", status=None)
        desk.cycle()
    assert desk.jobs("state")[1] != "pending"
