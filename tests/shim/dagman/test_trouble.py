"""No node is lost or run twice, whatever befalls the schedd or DAGMan."""

import os
import random
import re
import signal
import time

import htcondor2
import pytest
from htcondor2 import JobAction

from tests.real_pool import wait_until
from tests.shim.dagman.bench import SUBMIT_FILE, Bench
from tests.shim.dagman.stories import jobs
from wmcore_lite.shim import running_pool

CHAIN = jobs("a b c") + "PARENT a CHILD b\nPARENT b CHILD c\n"
EACH_ONCE = ["job a 0", "job b 0", "job c 0"]


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def until(condition):
    return wait_until(condition, seconds=60, pause=0.02)


def exit_code(bench):
    until(bench.has_ended)
    return bench.own_ad()["ExitCode"]


def start_and_wait_in_a(bench, more=""):
    bench.start(f'{CHAIN}VARS a how="wait"\n{more}')
    until(bench.has_run("job a 0"))


def debug_log(bench):
    return bench.read("a.dag.dagman.out")


def dagman_pid(bench):
    """The parent of a PRE script that writes it down."""
    return int(until(lambda: bench.read("pid")))


def test_calls_that_fail_before_or_after_they_take_effect(fake_pool, bench):
    start_and_wait_in_a(bench)
    fake_pool.fail("submit", after_commit=True)
    fake_pool.fail("submit")
    fake_pool.fail("query")
    fake_pool.fail("edit", 2)
    bench.write("go", "")
    assert exit_code(bench) == 0
    assert bench.trace() == EACH_ONCE
    assert debug_log(bench).count("a call to the schedd failed") == 3
    assert bench.own_ad()["DAG_NodesDone"] == bench.own_ad()["DAG_JobsSubmitted"] == 3


@pytest.mark.long
def test_an_outage_spends_no_tries(fake_pool, bench):
    start_and_wait_in_a(bench)
    fake_pool.fail("all", None)
    bench.write("go", "")
    until(lambda: debug_log(bench).count("a call to the schedd failed") > 6)
    fake_pool.heal()
    assert (exit_code(bench), bench.trace()) == (0, EACH_ONCE)


@pytest.mark.long
def test_a_lost_reply_to_a_factory_that_has_no_job_yet(fake_pool, bench):
    bench.write("factory.sub", f"max_materialize = 1\n{SUBMIT_FILE}")
    start_and_wait_in_a(bench, 'JOB f factory.sub\nVARS f procs="2" more="$(Process)"\nPARENT c CHILD f')
    fake_pool.materialize_per_advance = 0
    fake_pool.fail("submit", 3, after_commit=True)
    bench.write("go", "")
    until(lambda: sum(call.name == "query" for call in fake_pool.calls) == 3)
    fake_pool.materialize_per_advance = None
    assert (exit_code(bench), bench.trace()) == (0, [*EACH_ONCE, "job f 0 0", "job f 0 1"])
    assert sum(call.name == "submit" for call in fake_pool.calls) == 5


@pytest.mark.long
def test_a_factory_ends_at_its_first_failure(fake_pool, bench):
    bench.write("factory.sub", f"max_materialize = 1\n{SUBMIT_FILE}")
    bench.start('JOB f factory.sub\nVARS f procs="500" how="3"')
    assert exit_code(bench) == 1
    assert len(bench.trace()) < 500
    assert not htcondor2.Schedd().query(opts=htcondor2.QueryOpt.IncludeClusterAd)


@pytest.mark.long
def test_a_full_queue_is_waited_for_and_a_node_that_can_never_fit_fails(fake_pool, bench):
    fake_pool.max_jobs = 2
    bench.start(jobs("huge a b") + 'VARS huge procs="2"\nVARS a how="wait"')
    until(lambda: "a call to the schedd failed" in debug_log(bench))
    bench.write("go", "")
    assert (exit_code(bench), bench.trace()) == (1, ["job a 0", "job b 0"])
    assert bench.status()["huge"]["StatusDetails"] == "Job submit failed"


@pytest.mark.long
@pytest.mark.parametrize("after_commit", [False, True])
def test_dagman_is_killed_during_a_submit(fake_pool, bench, after_commit):
    bench.write("note-pid", "#!/bin/sh\necho $PPID > pid\n")
    (bench.folder / "note-pid").chmod(0o755)
    start_and_wait_in_a(bench, "SCRIPT PRE a note-pid")
    fake_pool.time_out("submit", seconds=3, after_commit=after_commit)
    bench.write("go", "")
    until(lambda: sum(call.name == "submit" for call in fake_pool.calls) == 3)
    if after_commit:
        until(bench.has_run("job b 0"))
    os.kill(dagman_pid(bench), signal.SIGKILL)
    assert (exit_code(bench), bench.trace()) == (0, EACH_ONCE)
    assert "RECOVERY" in debug_log(bench)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2))
def test_holds_at_any_moment(fake_pool, bench, seed):
    chance = random.Random(seed)
    names = [f"n{number}" for number in range(12)]
    edges = "".join(f"PARENT {chance.choice(names[:at])} CHILD {names[at]}\n" for at in range(1, len(names)))
    bench.start(jobs(" ".join(names)) + edges + 'VARS n11 how="1"\nRETRY ALL_NODES 2', "-maxjobs", "2")
    schedd = htcondor2.Schedd()
    for starts in range(1, 8):
        until(lambda starts=starts: debug_log(bench).count("STARTING UP") >= starts or bench.has_ended())
        time.sleep(chance.uniform(0, 0.5))
        schedd.act(JobAction.Hold, f"ClusterId == {bench.cluster}")
        fake_pool.fail("submit", after_commit=chance.random() < 0.5)
        schedd.act(JobAction.Release, f"ClusterId == {bench.cluster}")
    assert exit_code(bench) == 1
    assert sorted(bench.trace()) == sorted([*(f"job {name} 0" for name in names), "job n11 1", "job n11 2"])
    assert "RECOVERY" in debug_log(bench)


@pytest.mark.long
def test_a_dagman_that_is_started_again_after_its_end_runs_nothing(fake_pool, bench):
    bench.start(CHAIN, "-append", "on_exit_remove = NumJobStarts > 1")
    assert (exit_code(bench), bench.trace()) == (0, EACH_ONCE)
    assert bench.has_exited(times=2)


@pytest.mark.long
def test_a_second_dagman_is_kept_out(fake_pool, bench):
    start_and_wait_in_a(bench)
    first = bench.cluster
    bench.start(None, "-update_submit")
    assert exit_code(bench) == 1
    assert "another instance of DAGMan is currently running" in debug_log(bench)
    bench.cluster = first
    bench.write("go", "")
    assert (exit_code(bench), bench.trace()) == (0, EACH_ONCE)


@pytest.mark.long
def test_a_deleted_log_ends_the_dag(fake_pool, bench):
    start_and_wait_in_a(bench)
    (bench.folder / "a.dag.nodes.log").unlink()
    assert exit_code(bench) == 1
    assert re.search(r"ERROR: .*a\.dag\.nodes\.log", debug_log(bench))
    assert list(bench.rescue_files()) == ["a.dag.rescue001"]
    assert until(lambda: bench.node_ads("JobStatus")) == {"a": {"JobStatus": 3}}


@pytest.mark.long
def test_a_dag_goes_on_in_a_new_pool(bench):
    with running_pool():
        bench.start(f'{CHAIN}VARS b how="wait"')
        until(bench.has_run("job b 0"))
    bench.write("go", "")
    with running_pool():
        bench.start(None, "-force")
        assert (exit_code(bench), bench.trace()) == (0, ["job a 0", "job b 0", "job b 0", "job c 0"])
