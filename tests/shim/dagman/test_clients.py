"""What DAGMan's clients get, where the shim differs on purpose or only the bindings are at hand."""

import os
import subprocess
import sys
from pathlib import Path

import htcondor2
import pytest

from tests.real_pool import wait_until
from tests.shim.dagman.bench import SUBMIT_FILE, Bench, fake_tool
from wmcore_lite.shim.dagman.options import parse_options


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Bench(tmp_path)


def run_from_dag(bench, **options):
    bench.cluster = htcondor2.Schedd().submit(htcondor2.Submit.from_dag(bench.dag, options)).cluster()
    wait_until(bench.has_ended, pause=0.05)
    return bench.own_ad()["ExitCode"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("JOB a a.sub\nFINAL b b.sub", [], "ERROR: a.dag (line 2): FINAL is not supported"),
        ("JOB a a.sub\nPARENT a CHILD a", [], "ERROR: a.dag (line 2): a cycle exists in the DAG: 'a' -> 'a'"),
        ("JOB a a.sub DIR d", ["-usedagdir"], "ERROR: a.dag (line 1): DIR specification in node lines not allowed"),
        ("JOB a a.sub", ["-valgrind"], "condor_submit_dag: The option -Valgrind is not simulated"),
        ("JOB a a.sub", ["-config", "c"], "condor_submit_dag: The option -Config is not simulated"),
        ("JOB a a.sub", ["other.dag"], "condor_submit_dag: Running several DAG files as one is not simulated"),
        ("JOB a a.sub", ["-insert_sub_file", "none"], "ERROR: [Errno 2] No such file or directory: 'none'"),
    ],
)
def test_a_refusal_comes_at_once_and_changes_no_file(bench, text, options, message):
    bench.write("a.dag", text)
    bench.write("a.dag.rescue001", "DONE a\n")
    before = sorted(os.listdir())
    status, _, err = bench.submit_dag("-force", "-dagman", "/bin/true", *options, "a.dag")
    assert (status, err[: len(message)]) == (1, message)
    assert sorted(os.listdir()) == before


def test_dagman_runs_only_as_a_job():
    status, _, err = fake_tool("condor_dagman", "-Dag", "a.dag")
    assert status == 1
    assert "other than as a job" in err


def test_dagman_takes_what_the_bindings_pass_on():
    line = "-Lockfile l -Dag a.dag -CsdVersion v -dagman d -AutoRescue 0 -AllowVersionMismatch -force -update_submit"
    options = parse_options(line.split())
    assert (options.dag, options.dagman, options.lock_file, options.auto_rescue) == ("a.dag", "d", "l", 0)


@pytest.mark.long
def test_a_dag_written_by_the_bindings(fake_pool, bench):
    dags = pytest.importorskip("htcondor2.dags", reason="The bindings of HTCondor 24.0 lack it")
    description = htcondor2.Submit(executable="step", arguments="0 $(JOB) $(n)", should_transfer_files="IF_NEEDED")
    dag = dags.DAG(
        dot_config=dags.DotConfig(Path("a.dot")),
        node_status_file=dags.NodeStatusFile(Path("status"), always_update=True),
        dagman_config={"DAGMAN_MAX_JOBS_IDLE": 5},
    )
    first = dag.layer(name="first", submit_description=description, vars=[{"n": "a\\b"}, {"n": "c\\"}], retries=1)
    first.child_layer(name="second", submit_description=description, vars=[{"n": 3}, {"n": 4}])
    dags.write_dag(dag, bench.folder, dag_file_name="a.dag")
    bench.write("step", '#!/bin/sh\nprintf "%s\\n" "$2 $3" >> HERE/trace\n')
    assert run_from_dag(bench, maxjobs=1) == 0
    assert bench.trace() == ["first:0 a\\b", "first:1 c\\", "second:0 3", "second:1 4"]
    assert bench.status()["DagStatus"]["NodesDone"] == 5
    assert "CONFIG is ignored" in bench.read("a.dag.dagman.out")
    assert "DOT is ignored" in bench.read("a.dag.dagman.out")


@pytest.mark.long
def test_from_dag_leaves_a_refusal_to_dagman(fake_pool, bench):
    bench.write("a.dag", "JOB a job.sub\nFINAL b job.sub\n")
    assert run_from_dag(bench) == 1
    assert "ERROR: a.dag (line 2): FINAL is not supported" in bench.read("a.dag.dagman.out")
    assert not (bench.folder / "a.dag.lock").exists()


@pytest.mark.long
def test_nodes_fail_alone_for_what_the_shim_cannot_submit(fake_pool, bench):
    bench.write("grid.sub", f"universe = grid\n{SUBMIT_FILE}")
    bench.write("own-log.sub", f"log = a.dag.nodes.log\n+SubmitEventNotes = 1\n{SUBMIT_FILE}")
    bench.start('JOB a grid.sub\nJOB b job.sub DIR none\nJOB c job.sub\nVARS c procs="0"\nJOB d own-log.sub')
    wait_until(bench.has_ended, pause=0.05)
    assert [bench.status()[name]["NodeStatus"] for name in "abcd"] == [6, 6, 6, 5]
    assert "not simulated" in bench.read("a.dag.dagman.out")


@pytest.mark.long
def test_scripts_get_the_environment_and_keep_to_their_limit(fake_pool, bench, monkeypatch):
    monkeypatch.setenv("IMPORTED", 'it\'s "so"')
    monkeypatch.setenv("UNFIT", "two\nlines")
    bench.write("step", '#!/bin/sh\necho "$IMPORTED $INSERTED" >> trace\nsleep 0.2\necho end >> trace\n')
    text = "JOB a none NOOP\nJOB b none NOOP\nSCRIPT PRE ALL_NODES step"
    bench.start(text, "-import_env", "-insert_env", "INSERTED=a b", "-maxpre", "1")
    wait_until(bench.has_ended, pause=0.05)
    assert bench.trace() == ['it\'s "so" a b', "end"] * 2


@pytest.mark.long
def test_the_htcondor_command_shows_a_running_dag(fake_pool, bench):
    bench.start('JOB a job.sub\nJOB b job.sub\nPARENT a CHILD b\nVARS a how="wait"')
    wait_until(lambda: htcondor2.Schedd().query("DAG_JobsRunning == 1 && DAG_NodesQueued == 1"), pause=0.05)
    # The wheel has the command's package, but not its script.
    command = [sys.executable, "-c", "from htcondor_cli.cli import main; main()", "dag", "status", str(bench.cluster)]
    shown = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True).stdout
    assert "DAG 1 [a.dag] has been running" in shown
    assert "1 is waiting on other nodes" in shown
