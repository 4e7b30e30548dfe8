"""What the conformance suite leaves out: on a real cluster, and on commands that misbehave."""

import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import batch_pools
from tests.desk import CERN, DESY, FNAL, FOREVER, Desk
from tests.plugins.slurm.scripted_slurm import HEADER, Scripted
from tests.real_pool import wait_until
from wmcore_lite.policy.priority_levels import assign_levels


@pytest.fixture
def desk(slurm, tmp_path):
    desk = Desk(tmp_path, backends=slurm.table())
    desk.configure("[retry]\nmax_retries = 0")
    yield desk
    slurm.tool("scancel", "--me")
    wait_until(lambda: not slurm.tool("squeue", "--noheader"))


@pytest.fixture
def busy(desk):
    desk.submit(desk.job(99, FNAL, numberOfCores=8, seconds=FOREVER))
    desk.until_states({99: "running"})
    return desk


def shown(slurm, desk, number, *keys):
    said = dict(re.findall(r"(\S+?)=(\S*)", slurm.tool("scontrol", "show", "job", desk.jobs("batch_id")[number])))
    return [said[key] for key in keys]


@pytest.mark.real
def test_like_jobs_of_a_workflow_are_one_array_whose_tasks_are_edited_in_place(slurm, busy):
    size = {"numberOfCores": 2, "estimatedMemoryUsage": 3000, "estimatedJobTime": 5400}
    names = {n: {"request_name": f"w{n // 4}", "task_type": ("Processing", "Production")[n % 2]} for n in range(1, 7)}
    busy.submit(*(busy.job(n, FNAL, CERN, "T2_XX_Unknown", **names[n], **size) for n in range(1, 7)))
    before = busy.jobs("batch_id")
    first, second = (before[n].partition("_")[0] for n in (1, 4))
    assert first != second, "an array has its workflow's name"
    assert [before[n].partition("_")[0] for n in range(1, 7)] == [first] * 3 + [second] * 3
    keys = ("Partition", "NumCPUs", "MinMemoryNode", "TimeLimit", "Nice")
    assert shown(slurm, busy, 1, *keys) == [f"{FNAL},{CERN}", "2", "3000M", "01:30:00", "0"]
    busy.wmlite("site", "drain", FNAL)
    busy.wmlite("task-priority", "Production", 5)
    assert [shown(slurm, busy, n, "Partition", "Nice") for n in (1, 2)] == [[CERN, "0"], [CERN, "100"]]
    busy.until(lambda: (busy.jobs("reason")[1] or "").startswith("Slurm says"))
    assert busy.jobs("batch_id") == before


@pytest.mark.real
def test_rules_reach_pending_jobs_and_why_gives_slurms_reason(slurm, busy):
    busy.submit(*(busy.job(n, FNAL, request_name="w", task_name="/t", numberOfCores=4) for n in (1, 2)))
    rules = busy.folder / "rules.json"
    rules.write_text('{"memory": {"2500": ["/t"]}, "time": {"400": ["/t"]}, "highprio": ["w"]}')
    busy.wmlite("rules", "apply", rules)
    busy.wmlite("edit", "--task", "/t", "--cores", 2, "--sites", DESY)
    keys = ("Partition", "NumCPUs", "MinMemoryNode", "TimeLimit")
    assert shown(slurm, busy, 2, *keys) == [DESY, "2", "2500M", "01:40:00"]
    busy.until(lambda: re.search("not now: Slurm says (Resources|Priority)", busy.wmlite("why", 2).stdout))
    busy.wmlite("kill", 99)
    busy.until_states({1: "succeeded", 2: "succeeded"})
    assert busy.jobs("cores", "attempts")[2] == (2, 1)


@pytest.mark.real
def test_a_hold_by_hand_is_not_final(slurm, busy):
    busy.submit(busy.job(1, FNAL))
    slurm.tool("scontrol", "hold", busy.jobs("batch_id")[1])
    busy.wmlite("kill", 99)
    assert "1 job (1). Slurm says JobHeldAdmin" in busy.run(status=1).stdout


@pytest.mark.real
def test_a_job_that_can_never_run_says_why(slurm, desk):
    jobs = [
        desk.job(1, FNAL, numberOfCores=64),
        desk.job(2, "T2_XX_Unknown"),
        desk.job(3, FNAL, requiresGPU="required"),
    ]
    output = desk.run(*jobs, desk.job(4), status=1).stdout
    # The newer version refuses a job that is larger than every node, and the older one queues it.
    too_large = {"slurm": ("pending", "says PartitionConfig"), "slurm24": ("failed", "is not available")}[slurm.kind]
    assert desk.jobs("state") == {1: too_large[0], 2: "waiting", 3: "failed", 4: "succeeded"}
    assert too_large[1] in output
    assert "no backend has a queue for T2_XX_Unknown" in output
    assert "Invalid generic resource" in output


@pytest.mark.real
def test_files_are_staged_and_a_site_can_have_another_name(slurm, tmp_path):
    desk = Desk(tmp_path, backends=f'{slurm.table()}queues.Hamburg = "{DESY}"')
    desk.configure('[retry]\nmax_retries = 0\n[submit]\njobs_folder = "shared"')
    (tmp_path / "a=b.sh").write_text('#!/bin/sh\necho "$WMLITE_SITE $X" >made; exit "$1"\n')
    job = {"executable": "a=b.sh", "possibleSites": "Hamburg", "environment": {"X": "$y 'z'"}, "arguments": "0"}
    desk.run(job | {"id": 1}, job | {"id": 2, "output_files": ["absent"]}, status=1)
    assert desk.jobs("state", "site") == {1: ("succeeded", "Hamburg"), 2: ("failed", "Hamburg")}
    folder = desk.state / "shared/0/1"
    assert sorted(path.name for path in folder.iterdir()) == ["job.1.1.err", "job.1.1.out", "made"]
    assert (folder / "made").read_text() == "Hamburg $y 'z'\n"
    desk.cycle()
    assert [path.name for path in (desk.state / "shared/runs").glob("*/*")] == ["main.journal"]


@pytest.mark.real
@pytest.mark.parametrize(("log", "cancelled"), [("filetxt", ("killed", 99400)), ("none", ("failed", 99303))])
def test_outcomes_once_the_queue_has_forgotten_the_jobs(tmp_path, log, cancelled):
    with batch_pools.started("slurm", "MinJobAge=2", f"JobCompType=jobcomp/{log}") as cluster:
        desk = Desk(tmp_path, backends=cluster.table())
        desk.configure("[retry]\nmax_retries = 0\n[timeouts]\nlost = 0")
        desk.submit(desk.job(1), desk.job(2, exit_code=3), desk.job(3, seconds=FOREVER))
        wait_until((desk.state / "jobs/0/3/job.3.1.out").exists)
        cluster.tool("scancel", desk.jobs("batch_id")[3])
        wait_until(lambda: not cluster.tool("squeue", "--noheader", "--states=all"), 120)
        desk.cycle()
        assert desk.jobs("state", "error_code") == {1: ("succeeded", None), 2: ("failed", 3), 3: cancelled}


@pytest.fixture
def scripted(tmp_path):
    desk = Scripted(tmp_path)
    desk.submit(desk.job(1))
    desk.lists("RUNNING")
    desk.cycle()
    return desk


@pytest.mark.parametrize(
    "script",
    ["exit 1", "true", "echo '<html>'", f"printf '{HEADER}\\n7|N/A|RUN'", f"echo '{HEADER}'; echo \"x|$(cat name)\""],
)
def test_a_failed_or_garbled_listing_changes_nothing(scripted, script):
    before = scripted.jobs()
    scripted.answer("squeue", f"cd {scripted.folder}; {script}")
    scripted.cycle(status=3)
    assert scripted.jobs() == before


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ("SOMETHING_NEW", ("running", None)),
        ("OUT_OF_MEMORY", ("failed", 50660)),
        ("TIMEOUT", ("failed", 50664)),
        ("NODE_FAIL", ("waiting", None)),
    ],
)
def test_a_verdict_outranks_the_exit_record_and_an_unknown_state_is_not_final(scripted, state, expected):
    scripted.answer("run", f"SLURM_JOB_ID=7 sh {scripted.folder}/script")
    assert subprocess.run([scripted.folder / "run"], check=False).returncode == 0
    scripted.configure("[retry]\nmax_retries = 0\n[submit]\nmax_jobs_per_cycle = 0")
    scripted.lists(state)
    scripted.cycle()
    assert scripted.jobs("state", "error_code") == {1: expected}


@pytest.mark.parametrize(
    ("used", "limit", "expected"),
    [
        ("1:28", "30:00", ("waiting", None)),
        ("23:00:00", "1-00:00:00", ("waiting", None)),
        ("29:10", "30:00", ("failed", 50664)),
        ("1-00:00:20", "1-00:00:00", ("failed", 50664)),
        ("1:28", "UNLIMITED", ("failed", 50664)),
    ],
)
def test_a_timeout_before_the_jobs_own_limit_is_the_end_of_a_reservation(scripted, used, limit, expected):
    scripted.configure("[retry]\nmax_retries = 0\n[submit]\nmax_jobs_per_cycle = 0")
    scripted.lists("TIMEOUT", used=used, limit=limit)
    scripted.cycle()
    assert scripted.jobs("state", "error_code") == {1: expected}


@pytest.mark.parametrize(("limit", "expected"), [(30, ("waiting", None)), (1, ("failed", 50664))])
def test_the_completion_log_tells_of_a_reservations_end_too(scripted, limit, expected):
    scripted.configure("[retry]\nmax_retries = 0\n[submit]\nmax_jobs_per_cycle = 0")
    name, log = (scripted.folder / "name").read_text().strip(), scripted.folder / "jobcomp"
    times = f"TimeLimit={limit} StartTime=2026-12-26T16:42:00 EndTime=2026-12-26T16:43:28"
    log.write_text(f"JobId=7 Name={name} JobState=TIMEOUT Partition={FNAL} {times} ExitCode=0:0\n")
    scripted.answer("scontrol", f"echo 'JobCompType = jobcomp/filetxt'; echo 'JobCompLoc = {log}'")
    scripted.lists()
    scripted.cycle()
    assert scripted.jobs("state", "error_code") == {1: expected}


def test_a_job_that_vanishes_is_lost_and_never_a_success(scripted):
    scripted.lists()
    scripted.cycle()
    assert scripted.jobs("state", "error_code") == {1: ("failed", 99303)}


def test_the_accounting_database_is_asked_where_there_is_one(scripted):
    scripted.answer("scontrol", "echo 'AccountingStorageType   = accounting_storage/slurmdbd'")
    scripted.answer(
        "sacct",
        f'echo "7|CANCELLED by 1000|{FNAL}|1|0:0|None assigned|00:00:00|00:05:00|$(cat {scripted.folder}/name)"',
    )
    scripted.lists()
    scripted.cycle()
    assert scripted.jobs("state", "error_code") == {1: ("killed", 99400)}


def test_a_submit_that_times_out_is_looked_up_and_not_repeated(tmp_path):
    desk = Scripted(tmp_path)
    desk.answer("sbatch", f'printf "%s\\n" "$@" | sed -n s/--job-name=//p >>{tmp_path}/name; exec sleep 30')
    desk.add(desk.job(1))
    desk.cycle(status=3)
    desk.lists("PENDING")
    desk.cycle()
    assert (desk.jobs("state", "batch_id"), len((tmp_path / "name").read_text().split())) == ({1: ("pending", "7")}, 1)


@given(st.lists(st.sets(st.integers(-20, 20), min_size=1, max_size=12), max_size=20))
def test_a_ladder_keeps_the_order_of_priorities_within_its_range(rounds):
    ladder = {}
    for priorities in rounds:
        ladder = assign_levels(priorities, ladder, 8)
        levels = [ladder[priority] for priority in sorted(priorities, reverse=True)]
        assert levels == sorted(levels)
        assert set(levels) <= set(range(8))
        assert len(set(levels)) == min(8, len(priorities))


@pytest.mark.parametrize(
    ("state", "cores", "exit_code", "expected"),
    [
        ("FAILED", "1", "768", ("failed", 3)),
        ("FAILED", "1", "3:0", ("failed", 3)),
        ("COMPLETED", "1", "0:0", ("succeeded", None)),
        ("RUNNING", "1-4", "", ("running", None)),
        ("PENDING", "1K", "N/A", ("pending", None)),
    ],
)
def test_each_versions_listing_is_read_whatever_one_field_holds(scripted, state, cores, exit_code, expected):
    row = f"7|N/A|{state}|{FNAL}|{cores}|{exit_code}||0:00|5:00|$(cat {scripted.folder}/name)|None"
    scripted.answer("squeue", f"echo 'CLUSTER: pool'; echo '{HEADER}'; echo \"{row}\"")
    scripted.cycle()
    assert scripted.jobs("state", "error_code") == {1: expected}


@pytest.mark.parametrize("tasks", ["[0-4]", "[0-4:2%3]", "[0,1,2-4]"])
def test_an_array_that_never_started_is_one_row_of_accounting(tmp_path, tasks):
    desk = Scripted(tmp_path)
    desk.submit(*map(desk.job, range(1, 6)))
    desk.answer("scontrol", "echo 'AccountingStorageType   = accounting_storage/slurmdbd'")
    row = f"7_{tasks}|CANCELLED by 0|{FNAL}|0|0:0|None assigned|00:00:00|00:05:00|$(cat {tmp_path}/name)"
    desk.answer("sacct", f'case "$SLURM_BITSTR_LEN $*" in 0*--jobs=7) echo "{row}" ;; esac')
    desk.cycle()
    assert list(desk.jobs("error_code").values()) == [99400] * 5


def refusing(desk, pattern, words):
    """sbatch refuses a call whose arguments match, and gives each other one a new id."""
    accept = f"echo x >>{desk.folder}/accepted; wc -l <{desk.folder}/accepted"
    desk.answer("sbatch", f'case "$*" in {pattern}) echo "sbatch: error: {words}" >&2; exit 1 ;; esac; {accept}')


def test_an_unknown_refusal_holds_back_only_its_own_jobs(tmp_path):
    desk = Scripted(tmp_path)
    desk.configure(f"[sites.{FNAL}]\npending_slots = 4")
    refusing(desk, "*--cpus-per-task=3*", "Odd numbers are unlucky")
    unlucky = [desk.job(number, FNAL, numberOfCores=3, wf_priority=9) for number in range(1, 31)]
    desk.submit(*unlucky, desk.job(31, FNAL))
    assert (desk.count("waiting"), desk.jobs("state")[31]) == (30, "pending")
    assert all("Odd numbers are unlucky" in desk.wmlite("why", number).stdout for number in (1, 30))


def test_a_site_that_takes_no_list_of_partitions_gets_one(tmp_path):
    desk = Scripted(tmp_path)
    desk.answer("sinfo", f"echo {FNAL}* {CERN}")
    refusing(desk, "*--partition=*,*", "Multiple partition job request not supported")
    desk.submit(desk.job(1, FNAL, CERN))
    assert desk.jobs("state") == {1: "pending"}


def test_an_unknown_error_after_the_job_was_queued_is_no_refusal(tmp_path):
    desk = Scripted(tmp_path)
    desk.answer("sbatch", f'printf "%s\\n" "$@" | sed -n s/--job-name=//p >>{tmp_path}/name; echo Oops >&2; exit 1')
    desk.answer(
        "squeue", f"echo '{HEADER}'; sed 's/.*/7|N\\/A|PENDING|{FNAL}|1|0||0:00|5:00|&|None/' {tmp_path}/name; true"
    )
    desk.add(desk.job(1))
    desk.cycle(status=3)
    desk.cycle()
    assert (desk.jobs("state", "batch_id"), len((tmp_path / "name").read_text().split())) == ({1: ("pending", "7")}, 1)


def test_a_submit_in_doubt_is_not_sent_again_if_the_records_of_runs_were_lost(tmp_path):
    desk = Scripted(tmp_path)
    desk.answer("sbatch", "echo 'Socket timed out on send/recv operation' >&2; exit 1")
    desk.add(desk.job(1))
    desk.cycle(status=3)
    shutil.rmtree(desk.state / "jobs")
    desk.cycle()
    assert desk.jobs("state", "error_code") == {1: ("failed", 99303)}
