"""What `purge` deletes from the built-in schedd, and what it must leave there."""

import contextlib
import sqlite3

import pytest

from tests.desk import FOREVER, Crash, Desk
from wmcore_lite.shim import Pool
from wmcore_lite.shim.bindings.schedd import Schedd
from wmcore_lite.shim.schedd import database, trimming


@pytest.fixture(params=["sim", "local"])
def builtin(request, tmp_path):
    return Desk(tmp_path, backends=f'[backends.main]\nplugin = "{request.param}"\n')


@pytest.fixture
def sim(tmp_path):
    return Desk(tmp_path, backends='[backends.main]\nplugin = "sim"\n')


def schedd_file(desk):
    (path,) = desk.state.glob("backends/main/*/schedd.sqlite")
    return path


def connection(desk):
    return contextlib.closing(sqlite3.connect(schedd_file(desk), isolation_level=None))


def rows(desk, table):
    with connection(desk) as sql:
        return sql.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def purge(desk, *options):
    return desk.wmlite("purge", "--older-than", 0, *options)


def crash_in_submit(desk, monkeypatch, job, *, arrives):
    submit = Schedd.submit

    def crashing(*given, **options):
        if arrives:
            submit(*given, **options)
        raise Crash

    desk.add(job)
    with monkeypatch.context() as patch:
        patch.setattr(Schedd, "submit", crashing)
        with pytest.raises(Crash):
            desk.cycle()


def test_only_the_records_of_purged_jobs_go(builtin, monkeypatch):
    monkeypatch.setattr(trimming, "RECORDS_AT_ONCE", 2)
    builtin.run(*(builtin.job(number, request_name="ab"[number % 2]) for number in range(1, 6)))
    purge(builtin, "--dry-run")
    assert rows(builtin, "history") == 5
    purge(builtin, "--workflow", "b")
    assert (rows(builtin, "history"), rows(builtin, "clusters")) == (2, 1)
    purge(builtin)
    assert (rows(builtin, "history"), rows(builtin, "clusters")) == (0, 0)
    builtin.run(builtin.job(6))
    builtin.wmlite("check")


def test_the_schedd_does_not_grow_while_old_jobs_are_purged(sim):
    sizes = []
    for first in range(1, 1200, 200):
        sim.run(*({"id": number} for number in range(first, first + 200)))
        purge(sim)
        sizes.append(schedd_file(sim).stat().st_size)
    assert sizes[-1] < 1.2 * sizes[0]


def test_purge_makes_no_schedd(builtin):
    builtin.add(builtin.job(1))
    purge(builtin)
    assert not list(builtin.state.glob("backends/main/*"))


def test_an_unconfirmed_job_that_has_ended_is_still_found(sim, monkeypatch):
    sim.run({"id": 1})
    crash_in_submit(sim, monkeypatch, {"id": 2}, arrives=True)
    with contextlib.closing(Pool(schedd_file(sim).parent, auto_machines=True)) as pool:
        pool.advance(FOREVER)
    purge(sim)
    assert rows(sim, "history") == 1
    sim.run()
    assert (sim.jobs("state"), rows(sim, "history")) == ({2: "succeeded"}, 1)


def test_an_unconfirmed_job_that_never_arrived_is_still_sent(builtin, monkeypatch):
    builtin.run(builtin.job(1))
    crash_in_submit(builtin, monkeypatch, builtin.job(2), arrives=False)
    purge(builtin)
    builtin.run()
    assert (builtin.jobs("state"), rows(builtin, "history")) == ({2: "succeeded"}, 1)


def test_a_backup_from_before_the_purge_does_not_send_an_unconfirmed_job_again(builtin, monkeypatch, tmp_path):
    crash_in_submit(builtin, monkeypatch, builtin.job(1), arrives=True)
    builtin.wmlite("backup", tmp_path / "backup.db")
    builtin.run()
    purge(builtin)
    builtin.restore(tmp_path / "backup.db")
    builtin.cycle(3, status=None)
    assert (rows(builtin, "jobs"), rows(builtin, "history")) == (0, 0)


def test_the_records_of_another_copy_stay(sim, tmp_path):
    sim.run({"id": 1})
    sim.wmlite("backup", tmp_path / "backup.db")
    sim.run({"id": 2})
    sim.restore(tmp_path / "backup.db")
    purge(sim)
    assert rows(sim, "history") == 1


def test_a_process_that_missed_the_end_of_a_purged_job_does_not_keep_it(sim):
    sim.submit({"id": 1}, {"id": 2, "estimatedJobTime": 10 * 86_400})
    with contextlib.closing(Pool(schedd_file(sim).parent)) as other:
        assert len(other.schedd().query()) == 2
        sim.wmlite("kill", 1)
        sim.cycle()
        purge(sim)
        assert rows(sim, "history") == 0
        assert [ad["WMAgent_JobID"] for ad in other.schedd().query()] == [2]


def test_a_schedd_that_cannot_be_written_is_left_for_the_next_purge(local, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0)
    local.run(local.job(1))
    with connection(local) as sql:
        sql.execute("BEGIN IMMEDIATE")
        result = purge(local, "--files")
    assert result.stdout == "Purged 1 job.\n"
    assert "main keeps its records of purged jobs until the next purge" in result.stderr
    assert not (local.state / "jobs/0/1").exists()
    purge(local)
    assert rows(local, "history") == 0
