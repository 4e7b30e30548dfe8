"""Controls hold through outages, crashes and races."""

import contextlib
import itertools
import threading

import htcondor2
import pytest

from tests.desk import CERN, DESY, FNAL, FOREVER, Crash, Desk
from wmcore_lite.agent.cycle import turn

LISTS = {1: (FNAL, CERN), 2: (FNAL, DESY), 3: (FNAL, CERN, DESY), 4: (FNAL,)}
DRAINED = {1: CERN, 2: DESY, 3: f"{CERN},{DESY}"}


def submit_lists(desk):
    desk.submit(*(desk.job(n, *sites) for n, sites in LISTS.items()))


@contextlib.contextmanager
def outage(desk, request):
    if desk.pool:
        desk.pool.fail("all", None)
        yield
        desk.pool.heal()
    else:
        with request.getfixturevalue("idle_condor").schedd_stopped():
            yield


def test_a_drain_during_an_outage_is_applied_by_the_first_cycle_after_it(idle, request):
    submit_lists(idle)
    with outage(idle, request):
        assert "a later cycle applies it" in idle.wmlite("site", "drain", FNAL, status=3).stderr
    assert FNAL in idle.sites()[1]
    idle.cycle()
    assert idle.sites() == DRAINED


def test_jobs_that_leave_during_a_drain_do_not_spoil_it(idle, monkeypatch):
    idle.submit(*(idle.job(n, FNAL, CERN) for n in range(1, 7)))
    edit, leaving = htcondor2.Schedd.edit, [2, 5]

    def edit_after_one_has_left(*arguments):
        if leaving:
            idle.by_hand(htcondor2.JobAction.Remove, number := leaving.pop())
            idle.meanwhile(lambda: number not in idle.queue("ProcId", "true"))
        return edit(*arguments)

    monkeypatch.setattr(htcondor2.Schedd, "edit", edit_after_one_has_left)
    idle.wmlite("site", "drain", FNAL)
    assert idle.sites() == dict.fromkeys((1, 3, 4, 6), CERN)


@pytest.mark.parametrize("edits_done", [1, 2, 3, 4])
@pytest.mark.parametrize("finish_the_drain", [False, True])
def test_a_crash_after_any_edit_of_a_drain_is_mended(bare, monkeypatch, edits_done, finish_the_drain):
    submit_lists(bare)
    before, edit, count = bare.sites(), htcondor2.Schedd.edit, itertools.count(1)

    def edit_and_die(*arguments):
        edit(*arguments)
        if next(count) == edits_done:
            raise Crash

    monkeypatch.setattr(htcondor2.Schedd, "edit", edit_and_die)
    with pytest.raises(Crash):
        bare.wmlite("site", "drain", FNAL)
    if finish_the_drain:
        bare.cycle()
        assert bare.sites() == DRAINED
    bare.wmlite("site", "normal", FNAL)
    bare.cycle()
    assert bare.sites() == before


def test_a_drain_reaches_jobs_that_the_schedd_lists_only_later(bare):
    bare.pool.materialize_per_advance = 50
    bare.submit(*({"id": n, "possibleSites": [FNAL, CERN]} for n in range(1, 151)))
    bare.pool.advance(0)
    bare.wmlite("site", "drain", FNAL, status=3)
    bare.cycle(2)
    assert bare.sites() == dict.fromkeys(range(1, 151), CERN)


def test_a_drain_during_a_stalled_submit_is_recorded_at_once_and_not_lost(bare, monkeypatch):
    monkeypatch.setattr(turn, "LOCK_WAIT_SECONDS", 0.1)
    bare.add(*(bare.job(n, *sites) for n, sites in LISTS.items()))
    submit, stalled, go_on = htcondor2.Schedd.submit, threading.Event(), threading.Event()

    def stall(*arguments, **options):
        stalled.set()
        assert go_on.wait(60)
        return submit(*arguments, **options)

    def drain_meanwhile():
        assert stalled.wait(60)
        try:
            with bare.api() as api:
                api.updateSiteInformation([], FNAL, excludeSite=True)
        finally:
            go_on.set()

    monkeypatch.setattr(htcondor2.Schedd, "submit", stall)
    operator = threading.Thread(target=drain_meanwhile)
    operator.start()
    bare.cycle()
    operator.join()
    assert bare.sites() == DRAINED


@pytest.mark.parametrize(
    "command",
    [
        *(["site", verb, FNAL] for verb in ("drain", "down", "abort")),
        ["site", "normal", "T3_X"],
        ["site", "set", FNAL, "--pending-slots", 0],
        ["site", "unset", DESY],
        ["site", "import", "feed.csv"],
        ["priority", "w", -5],
        ["task-priority", "processing", 2],
        ["kill", 1, 5],
        ["kill", "--workflow", "w"],
        ["resubmit", "--workflow", "w", "--memory", "2G"],
    ],
    ids=lambda command: " ".join(map(str, command[:2])),
)
def test_a_dry_run_changes_nothing_and_counts_as_the_real_run_does(tmp_path, pool, monkeypatch, command):
    desk = Desk(tmp_path, pool)
    pool.add_site(FNAL, cores=1)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "feed.csv").write_text(f"site,state\n{CERN},down\n")
    keys = {"request_name": "w", "seconds": FOREVER, "potentialSites": [FNAL, CERN, DESY, "T3_X"]}
    desk.submit(*(desk.job(n, *sites, **keys) for n, sites in LISTS.items()))
    desk.add(desk.job(5, FNAL, **keys), desk.job(6, FNAL, **keys))
    desk.wmlite("kill", 6)
    pool.advance(0)
    desk.wmlite("site", "down", DESY)

    def everything():
        return desk.jobs(), desk.json("site", "list"), desk.calls("edit"), desk.calls("act")

    before = everything()
    rehearsed = desk.json(*command, "--dry-run")
    assert everything() == before
    assert rehearsed["jobs"] > 0
    if "delays" in rehearsed:  # Only a dry run takes the time for a forecast.
        assert rehearsed["delays"].keys() == {"w"}
        rehearsed["delays"] = {}
    assert desk.json(*command) == rehearsed | {"dry_run": False, "applied": True}
    assert everything() != before
