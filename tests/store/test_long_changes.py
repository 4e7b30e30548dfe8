"""A change of many jobs lets other processes write between its batches."""

import contextlib
import sqlite3

import pytest

from tests.desk import CERN, FNAL, Crash
from wmcore_lite.store import database

JOBS = 12


@pytest.fixture
def desk(bare):
    bare.submit(
        *({"id": n, "request_name": "w", "possibleSites": [FNAL, CERN][: 1 + n % 2]} for n in range(1, JOBS + 1))
    )
    return bare


@pytest.fixture
def in_each_pause(monkeypatch):
    """Makes every change a long one. The function that is given to it runs in each pause."""

    def call(action):
        monkeypatch.setattr(database, "LOCK_TURN_SECONDS", 0)
        monkeypatch.setattr(database, "ROWS_AT_ONCE", 3)
        monkeypatch.setattr(database.time, "sleep", lambda _: action())

    return call


def seen_by_a_writer(desk, sql):
    with contextlib.closing(sqlite3.connect(desk.state / "state.db", timeout=0)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        return connection.execute(sql).fetchone()[0]


@pytest.mark.parametrize(
    ("command", "changed", "batches"),
    [
        (("kill", "--workflow", "w"), "ordered IS NOT NULL", {3, 6, 9}),
        (("priority", "w", 5), "unsure", {3, 6, 9}),
        (("site", "drain", FNAL), "ordered IS NOT NULL", {3}),
    ],
)
def test_another_process_can_write_meanwhile(desk, in_each_pause, command, changed, batches):
    seen = set()
    in_each_pause(lambda: seen.add(seen_by_a_writer(desk, f"SELECT count(*) FROM attempts WHERE {changed}")))
    assert desk.json(*command)["jobs"] == JOBS
    assert seen >= batches
    desk.wmlite("check")


def test_a_long_dry_run_counts_all_and_stores_nothing(desk, in_each_pause):
    desk.wmlite("kill", "--workflow", "w")
    before = desk.jobs(), desk.json("history")
    in_each_pause(lambda: None)
    result = desk.wmlite("resubmit", "--workflow", "w", "--memory", 3000, "--dry-run")
    assert (f"{JOBS} jobs" in result.stdout, result.stderr) == (True, "")
    assert (desk.jobs(), desk.json("history")) == before


@pytest.fixture
def kill_cut_short(desk, in_each_pause):
    def die_halfway():
        if seen_by_a_writer(desk, "SELECT count(ordered) FROM attempts") == JOBS // 2:
            raise Crash

    desk.add({"id": 99, "request_name": "w"})
    in_each_pause(die_halfway)
    with pytest.raises(Crash):
        desk.wmlite("kill", "--workflow", "w")
    in_each_pause(lambda: None)
    assert desk.jobs("state")[99] == "waiting"
    return desk


def test_a_cycle_finishes_a_kill_that_was_cut_short(kill_cut_short):
    desk = kill_cut_short
    assert (desk.json("history")[-1]["command"], desk.json("history")[-1]["jobs"]) == ("kill --workflow w", JOBS + 1)
    desk.until(lambda: desk.count("killed") == JOBS + 1)
    assert desk.jobs("attempts")[99] == 0


def test_a_resubmit_takes_back_a_kill_that_was_cut_short(kill_cut_short):
    kill_cut_short.wmlite("resubmit", "--workflow", "w")
    kill_cut_short.cycle(2)
    assert kill_cut_short.count("pending") == JOBS + 1
