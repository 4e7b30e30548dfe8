"""What the programs do on a fake pool that a real one cannot be made to show."""

import json
import shlex
import subprocess
from unittest import mock

import htcondor2
import pytest

from tests.shim.tools.shell import run_ours
from wmcore_lite.shim import installed, running_pool


@pytest.fixture
def pool():
    """Job 1.0 has run for an hour, and 1.1 waits for its core."""
    with installed(runtime="100000") as pool:
        pool.add_site("T2_CH_CERN", 1)
        description = htcondor2.Submit({"executable": "/bin/sleep", "My.Age": "time() - QDate"})
        htcondor2.Schedd().submit(description, count=2)
        pool.advance(3600)
        yield pool


def printed(command):
    status, out, err = run_ours(command)
    assert (status, err) == (0, "")
    return out


@pytest.mark.parametrize(
    ("command", "feature"),
    [
        ("condor_q -better 1.0", "The option -better-analyze"),
        ("condor_q -analyze:summary", "The option -analyze"),
        ("condor_q -format %T QDate", "The conversion %T in -format"),
        ("condor_q -name \udcff", "An argument that is not UTF-8"),
        ("condor_history --file x", "The option -file"),
        ("condor_rm -long 1", "The option -long"),
        ("condor_qedit 1 -edits x", "The option -edits"),
        ("condor_qedit 1 JobStatus 5", "Editing JobStatus"),
        ("condor_status -master", "The option -master"),
        ("condor_status -claimed", "The table of -claimed"),
        ("condor_wait -echo:JSON log", "The option -echo:JSON"),
        ("condor_config_val -dump", "The option -dump"),
    ],
)
def test_what_is_not_simulated_says_so(pool, command, feature):
    program = command.split()[0]
    assert run_ours(command) == (1, "", f"{program}: {feature} is not simulated by wmcore_lite.shim\n")


def test_times_follow_the_virtual_clock(pool):
    assert printed("condor_q 1.0 -af Age 'CurrentTime - QDate'") == "3600 3600\n"
    assert " 0+01:00:00 R " in printed("condor_q -nobatch 1.0")
    assert " 0+01:00:00\n" in printed("condor_status -constraint DynamicSlot")
    printed("condor_rm 1.1")
    pool.advance(60)
    assert printed("condor_history -af Age") == "3660\n"


@pytest.mark.parametrize(
    ("call", "command", "complaint"),
    [
        ("query", "condor_q -json", "\nCEDAR:6001:Failed to connect to <"),
        ("act", "condor_rm 1.0", ":6001:Failed to connect to schedd\nNo result found for job 1.0\n"),
        ("act", "condor_hold 1", ":6001:Failed to connect to schedd\nCouldn't find/hold all jobs in cluster 1\n"),
        ("edit", "condor_qedit 1 Foo 1", "Failed to connect to queue manager <"),
        ("edit", "condor_prio +1 1", "Failed to connect to queue manager <"),
        ("history", "condor_history", "condor_history: Failed to connect to <"),
        ("all", "condor_history -name far", "Unable to locate remote schedd (name=far, pool=).\n"),
    ],
)
def test_a_call_that_fails_ends_the_program(pool, call, command, complaint):
    pool.fail(call, None)
    status, out, err = run_ours(command)
    assert (status, out) == (1, "")
    assert complaint in err


@pytest.mark.parametrize("owners", [['x" || true || "'], ["x\\", " || true || "], ['x\\" || true || "']])
def test_the_name_of_an_owner_stays_text(pool, owners):
    words = shlex.join(owners)
    assert printed(f"condor_q {words} -af ProcId") == ""
    assert printed(f"condor_status {words}") == ""
    status, _, err = run_ours(f"condor_rm {words}")
    assert (status, err[:29]) == (1, "\nCouldn't find/remove all job")
    assert printed("condor_q -af JobStatus") == "2\n1\n"


def test_a_reason_stays_text(pool):
    printed("condor_hold 1.1 -reason 'a \"b\" \\\nc = d'")
    (job,) = json.loads(printed("condor_q 1.1 -json"))
    assert job["HoldReason"].startswith('a "b" \\\nc = d (by user ')
    assert printed("condor_q 1.1 -long -attributes ProcId,HoldReason").endswith(')"\nProcId = 1\n\n')


def test_a_whole_ad_has_every_attribute_in_order(pool):
    names = sorted(htcondor2.Schedd().query("ProcId == 0")[0], key=str.lower)
    assert list(json.loads(printed("condor_q 1.0 -json"))[0]) == names
    assert [line.split()[0] for line in printed("condor_q 1.0 -long").strip().splitlines()] == names


def test_the_schedd_answers_to_any_name(pool):
    assert "-- Schedd: far : " in printed("condor_q -name far -pool away")
    assert printed("condor_status -pool away -schedd far -af TotalIdleJobs") == "1\n"
    assert printed("condor_qedit -name far -pool away 1.0 Foo 1") == 'Set attribute "Foo" for 1 matching jobs.\n'
    assert printed("condor_hold -name far -pool away 1.0") == "Job 1.0 held\n"


def test_the_data_of_every_job_that_is_named_is_fetched(pool):
    fetched = []
    with mock.patch.object(htcondor2.Schedd, "retrieve", lambda self, jobs: fetched.append(len(self.query(jobs)))):
        for jobs in ("1.0", "1.0 -constraint ProcId==1", "-all", "2 bob"):
            assert printed(f"condor_transfer_data {jobs}") == "Fetching data files...\n"
    assert fetched == [1, 2, 2, 0]


def test_a_script_waits_for_a_job_that_really_runs(tmp_path):
    with running_pool():
        description = {"executable": "/bin/false", "hold": "true", "log": "events", "initialdir": str(tmp_path)}
        htcondor2.Schedd().submit(htcondor2.Submit(description))
        command = ["condor_wait", "-status", "-wait", "60", tmp_path / "events"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as waiting:
            assert waiting.stdout.readline() == "1.0.0 submitted\n"
            printed("condor_release 1")
            assert waiting.stdout.read().endswith("1.0.0 completed\nAll jobs done.\n")
        assert waiting.returncode == 0


@pytest.mark.parametrize("statement", ["queue 0", "queue x in ()"])
def test_a_file_with_no_jobs_draws_a_warning(pool, tmp_path, statement):
    """A real schedd is left with an empty cluster that cannot be removed, so this is not a conversation."""
    (tmp_path / "job.sub").write_text(f"executable = /bin/true\n{statement}\n")
    status, out, err = run_ours(f"condor_submit {tmp_path}/job.sub")
    assert (status, out, "no jobs queued" in err) == (0, "Submitting job(s)\n", True)


def test_a_submit_file_may_have_a_byte_order_mark(pool, tmp_path):
    (tmp_path / "job.sub").write_text("executable = /bin/true\nqueue\n", encoding="utf-8-sig")
    assert printed(f"condor_submit -terse {tmp_path}/job.sub") == "2.0 - 2.0\n"
