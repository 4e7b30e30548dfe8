"""Whatever goes wrong with one job, the others go on."""

import contextlib
import os
import signal
import socket
import sqlite3
import urllib.request

import htcondor2
import pytest

from tests import real_pool
from tests.desk import CERN, FNAL, FOREVER, Desk
from tests.real_pool import wait_until


@pytest.fixture
def fussy(bare, monkeypatch):
    """The schedd fails, in words that nobody knows, any submit that holds a job of `fussy.dislikes`."""
    submit, bare.dislikes, bare.error = htcondor2.Schedd.submit, set(), htcondor2.HTCondorException

    def fussy_submit(schedd, description, itemdata=None):
        rows = list(itemdata or ())
        column = description["My.WMAgent_JobID"].strip("$()")
        if bare.dislikes & ({int(row[column]) for row in rows} if rows else {int(column)}):
            raise bare.error("Computer says no")
        return submit(schedd, description, **({"itemdata": iter(rows)} if rows else {}))

    monkeypatch.setattr(htcondor2.Schedd, "submit", fussy_submit)
    return bare


@pytest.mark.parametrize("error", [htcondor2.HTCondorException, ValueError])
def test_a_job_whose_submit_always_fails_is_singled_out(fussy, error):
    fussy.dislikes, fussy.error = {1, 37}, error
    fussy.add(*({"id": number} for number in range(1, 601)))
    fussy.cycle(status=3)
    assert fussy.count("pending") == 200
    fussy.cycle(8, status=3)
    assert set(range(1, 601)) - fussy.queue("ProcId").keys() == {1, 37}
    fussy.configure("[submit]\nmax_jobs_per_cycle = 0")
    fussy.cycle()
    assert "Computer says no" in fussy.wmlite("why", 37).stdout
    fussy.configure("")
    fussy.dislikes = set()
    fussy.cycle()
    assert set(fussy.jobs("state", "attempts", "retry_count").values()) == {("pending", 1, 0)}


def test_a_job_that_is_never_taken_does_not_grow_the_database(fussy):
    fussy.dislikes = {1}
    fussy.add({"id": 1})
    for _ in range(40):
        fussy.pool.advance(600)
        fussy.cycle(status=None)
    with contextlib.closing(sqlite3.connect(fussy.state / "state.db")) as database:
        assert database.execute("SELECT count(*) FROM attempts WHERE job = 1").fetchone()[0] < 10
    assert fussy.jobs("state")[1] == "waiting"


def test_jobs_that_wait_for_a_file_of_the_config_hold_back_no_others(local):
    local.configure(f'[submit]\nexecutable = "{local.folder}/absent"\nmax_jobs_per_cycle = 2')
    local.add(*({"id": number, "wf_priority": 9} for number in range(1, 9)), local.job(9))
    assert "does not exist" in local.wmlite("poll", "--once", status=2).stderr
    assert [number for number, state in local.jobs("state").items() if state != "waiting"] == [9]
    assert "does not exist" in local.wmlite("why", 8).stdout


@pytest.mark.real
@pytest.mark.parametrize("long_ones", [[50], range(1, 151)])
def test_long_jobs_are_sent_like_any_other(real_idle, long_ones):
    def job(number):
        files = range(1000 if number in long_ones else 2)
        return real_idle.job(number, input_files=[f"root://se.invalid//{'x' * 50}/{number}-{n}" for n in files])

    real_idle.add(*map(job, range(1, 151)))
    with real_idle.spawn("poll", "--once") as poller:
        assert poller.wait() == 0
    real_idle.meanwhile(lambda: real_idle.listed() == 150)


def damage(desk, old, new):
    file = desk.state / "state.db"
    assert old in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old, new))


@pytest.mark.parametrize("flipped", [b'!job-7-"', b'"job-8-"', b'"job-\xff-"'], ids=["not JSON", "JSON", "not text"])
def test_a_damaged_job_fails_alone_and_can_be_added_again(bare, flipped):
    jobs = [{"id": number, "name": f"job-{number}-"} for number in range(1, 10)]
    bare.add(*jobs)
    bare.wmlite("backup", bare.folder / "good.db")
    damage(bare, b'"job-7-"', flipped)
    assert "1 job(s) have a damaged record: 7" in bare.wmlite("check", status=1).stdout
    assert "earlier backup stays" in bare.wmlite("backup", "--force", bare.folder / "good.db", status=2).stderr
    bare.cycle()
    assert (bare.count("pending"), bare.jobs("state", "error_code")[7]) == (8, ("failed", 61202))
    bare.add(*jobs)
    bare.wmlite("resubmit", 7)
    bare.cycle()
    assert bare.count("pending") == 9
    bare.wmlite("check")


def test_a_damaged_profile_stops_only_its_own_jobs(bare):
    odd = {"estimatedMemoryUsage": 4321, "extraMemoryPerCore": 4321}
    bare.submit({"id": 1, **odd})
    bare.add({"id": 2, **odd}, {"id": 3})
    with contextlib.closing(sqlite3.connect(bare.state / "state.db")) as database, database:
        database.execute("UPDATE profiles SET value = '!' || value WHERE value LIKE '%4321%'")
    bare.cycle()
    assert bare.jobs("state") == {1: "pending", 2: "failed", 3: "pending"}
    assert bare.queue("OriginalMemory") == {1: 4321, 3: 1000}
    assert "damaged record: 1, 2" in bare.wmlite("check", status=1).stdout


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_removed_ad_that_stays_in_the_queue_is_forced_out(desk, by_hand):
    limit = 600 if desk.pool else 5
    desk.configure(f'[submit.attributes]\nLeaveJobInQueue = "JobStatus == 3"\n[timeouts]\nheld = {limit}')
    desk.submit(desk.job(1, CERN, FNAL, seconds=FOREVER))
    desk.until_states({1: "running"})
    if by_hand:
        desk.by_hand(htcondor2.JobAction.Remove, 1)
    else:
        desk.wmlite("site", "abort", desk.jobs("site")[1])
    desk.until(lambda: "it is forced out" in desk.wmlite("why", 1).stdout)
    desk.until(lambda: desk.jobs("state", "attempts", "retry_count")[1] in (("killed", 1, 0), ("running", 2, 0)))
    assert (desk.jobs("state")[1] == "killed") == by_hand
    if not by_hand:  # Or the pool could not be emptied for the next test.
        htcondor2.Schedd().edit("true", "LeaveJobInQueue", "false")


@pytest.mark.real
def test_an_edit_that_the_schedd_ignores_is_reported_as_not_applied(tmp_path):
    with real_pool.started("IMMUTABLE_JOB_ATTRS=JobPrio DESIRED_Sites", sites=False) as pool, pool.selected():
        desk = Desk(tmp_path)
        desk.submit(desk.job(1, FNAL, request_name="w"), desk.job(2, FNAL, CERN))
        assert "does not let JobPrio be changed" in desk.wmlite("priority", "w", 5, status=3).stderr
        assert len(desk.json("status")["unapplied"]) == 1
        desk.wmlite("site", "drain", CERN, status=3)
        desk.until(lambda: desk.sites() == {1: FNAL, 2: FNAL})


@pytest.mark.real
def test_a_hung_schedd_hangs_neither_the_metrics_nor_the_poller(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def is_up():
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=10) as answer:
            return 'wmlite_backend_up{backend="main"} 1.0' in answer.read().decode()

    with real_pool.started(sites=False) as pool, pool.selected():
        desk = Desk(tmp_path)
        desk.configure("[agent]\npoll_interval = 0.5\ncall_timeout = 5")
        desk.add(desk.job(1))
        with desk.spawn("poll", "--metrics", port) as poller:
            schedd = pool.schedd_pid()
            try:
                wait_until(lambda: desk.count("pending") == 1)
                os.kill(schedd, signal.SIGSTOP)
                wait_until(lambda: not is_up())
                os.kill(schedd, signal.SIGCONT)
                desk.add(desk.job(2))
                wait_until(lambda: is_up() and desk.count("pending") == 2)
            finally:
                os.kill(schedd, signal.SIGCONT)
                poller.terminate()
            assert "gave no answer in 5 s, and was cut off" in poller.communicate()[0]


@pytest.mark.real
def test_a_job_that_a_submit_requirement_rejects_waits_until_that_is_lifted(tmp_path):
    closed = ("SUBMIT_REQUIREMENT_NAMES=Open", "SUBMIT_REQUIREMENT_Open=WMAgent_JobID != 2")
    with real_pool.started(*closed, 'SUBMIT_REQUIREMENT_Open_REASON="Not today"', sites=False) as pool, pool.selected():
        desk = Desk(tmp_path)
        desk.submit(*map(desk.job, (1, 2, 3)))
        assert desk.jobs("state") == {1: "pending", 2: "waiting", 3: "pending"}
        assert "Not today" in desk.wmlite("why", 2).stdout
        pool.config.write_text(pool.config.read_text() + "\nSUBMIT_REQUIREMENT_Open = true\n")
        pool.tool("condor_reconfig")
        desk.until_states({2: "pending"})


@pytest.mark.real
def test_every_job_is_listed_where_a_factory_would_make_only_a_few(tmp_path):
    with real_pool.started("MAX_MATERIALIZED_JOBS_PER_CLUSTER=20", sites=False) as pool, pool.selected():
        desk = Desk(tmp_path)
        desk.submit(*map(desk.job, range(1, 151)))
        assert desk.listed() == 150
