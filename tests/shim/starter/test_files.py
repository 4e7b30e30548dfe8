"""Where a job runs, and which files go with it and come back. All of it also runs on a real pool."""

import htcondor2
import pytest
from htcondor2 import JobAction, JobEventType

IN_PLACE = {"should_transfer_files": "IF_NEEDED"}
KEEPS_PATHS = {"preserve_relative_paths": "true"}


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def files(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("job")]
    found = {str(path.relative_to(folder)): path for path in paths}
    return {name: path.read_text() for name, path in found.items() if not name.startswith("pool/")}


def run_in_place(harness, body, commands):
    script = harness.folder / "job.sh"
    script.write_text(f"#!/bin/sh\n{body}\n")
    script.chmod(0o755)
    return harness.submit({"executable": str(script)} | IN_PLACE | commands)


def test_with_one_file_system_a_job_runs_in_its_initial_folder(running):
    write(running.folder, "data")
    commands = {"output": "out", "transfer_input_files": "absent", "transfer_output_remaps": '"made=other"'}
    running.ended(run_in_place(running, "pwd; echo $0; cat data >made", commands))
    assert files(running.folder) == {
        "data": "data",
        "made": "data",
        "out": f"{running.folder}\n{running.folder}/job.sh\n",
    }


def test_on_another_file_system_it_gets_a_sandbox(local):
    local.pool.add_site("far", attributes={"FileSystemDomain": "far.invalid"})
    local.ended(run_in_place(local, "pwd", {"output": "out", "My.DESIRED_Sites": '"far"'}))
    assert files(local.folder)["out"].endswith("/scratch\n")


@pytest.mark.parametrize(("command", "code"), [("error", 7), ("input", 8)])
def test_a_stream_that_cannot_be_opened_in_place_holds_the_job(running, command, code):
    ad = running.held(run_in_place(running, "", {command: "absent/file"}))
    assert (ad["HoldReasonCode"], ad["HoldReasonSubCode"]) == (code, 2)
    assert f"Failed to open '{running.folder}/absent/file' as standard {command}" in ad["HoldReason"]


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ({"transfer_output_files": "a, d", "remaps": "a = new/A; d/x=X"}, ["X", "d/e/y", "new/A"]),
        ({"transfer_output_files": "d", "remaps": "d=other"}, ["other/e/y", "other/x"]),
        ({"transfer_output_files": "d/x, d/e/y", "remaps": "d/x=by-path;y=by-name"}, ["by-name", "x"]),
        (
            {"transfer_output_files": "d/x, d/e/y", "remaps": "d/x=by-path;y=by-name"} | KEEPS_PATHS,
            ["by-path", "d/e/y"],
        ),
        ({"transfer_output_files": "d/x", "remaps": "d/x=$(initialdir)/d/X"} | KEEPS_PATHS, ["d/X"]),
        ({"output": "logs/out", "remaps": "a=b"}, ["b", "logs/out"]),
    ],
)
def test_outputs_are_remapped(running, commands, expected):
    remaps = {"transfer_output_remaps": '"$(remaps)"'}
    ad = running.ended(running.submit_script("mkdir -p d/e; touch a d/x d/e/y", commands | remaps))
    assert (ad["ExitCode"], sorted(files(running.folder))) == (0, expected)


def test_relative_paths_of_inputs_are_preserved(running):
    write(running.folder, "p/q/a", "u/b")
    commands = {"transfer_input_files": "p/q/a, u/", "output": "out"} | KEEPS_PATHS
    running.ended(running.submit_script("cat p/q/a u/b", commands))
    assert files(running.folder)["out"] == "p/q/au/b"


def test_a_streamed_output_shows_while_the_job_runs(running):
    commands = {"output": "out", "stream_output": "true", "error": "err"}
    cluster = running.submit_script("echo kept >&2; echo early; exec sleep 300", commands)
    running.until(lambda: files(running.folder).get("out") == "early\n")
    running.schedd.act(JobAction.Remove, cluster)
    running.ended(cluster)
    assert files(running.folder) == {"out": "early\n"}


def test_an_evicted_job_can_go_on_from_its_files(running):
    script = f"cp state done && exit 3; echo 1 >state; touch {running.folder}/job-is-ready; exec sleep 300"
    cluster = running.submit_script(script, {"when_to_transfer_output": "ON_EXIT_OR_EVICT"})
    running.until((running.folder / "job-is-ready").exists)
    running.until(lambda: running.schedd.act(JobAction.Vacate, cluster)["TotalSuccess"])
    assert (running.ended(cluster)["ExitCode"], files(running.folder)) == (3, {"done": "1\n"})


@pytest.mark.parametrize("universe", ["vanilla", "scheduler"])
def test_a_removed_job_gets_the_signal_that_it_asks_for(running, universe):
    script = "trap 'echo USR1; exit' USR1; echo ready; sleep 300 & wait"
    cluster = run_in_place(running, script, {"universe": universe, "output": "out", "remove_kill_sig": "SIGUSR1"})
    running.until(lambda: files(running.folder).get("out"))
    running.schedd.act(JobAction.Remove, cluster)
    assert running.ended(cluster)["JobStatus"] == 3
    running.until(lambda: files(running.folder)["out"] == "ready\nUSR1\n")


def test_a_scheduler_job_needs_no_machine_and_takes_others_with_it(running):
    nowhere = {"My.DESIRED_Sites": '"T3_Nowhere"'}
    commands = {"universe": "scheduler", "output": "out", "My.OtherJobRemoveRequirements": '"Boss =?= $(Cluster)"'}
    boss = run_in_place(running, "echo $CONDOR_ID; exec sleep 300", commands | nowhere)
    other = running.submit({"My.Boss": str(boss)} | nowhere)
    running.until(lambda: files(running.folder).get("out") == f"{boss}.0\n")
    (summary,) = running.schedd.query(f"ClusterId >= {boss}", opts=htcondor2.QueryOpt.SummaryOnly)
    assert [summary[name] for name in ("Jobs", "Running", "SchedulerJobs", "SchedulerRunning")] == [1, 0, 1, 1]
    running.schedd.act(JobAction.Remove, boss)
    assert "OtherJobRemoveRequirements" in running.ended(other)["RemoveReason"]


def test_usage_and_hosts_are_in_the_ad_and_the_log(running):
    cluster = running.submit_script("sleep 0.1", {"log": "job.log", "submit_event_notes": "mine"})
    assert running.ended(cluster).eval("MemoryUsage") in range(100)
    events = {event.type: event for event in htcondor2.JobEventLog(str(running.folder / "job.log")).events(0)}
    submitted, terminated = events[JobEventType.SUBMIT], events[JobEventType.JOB_TERMINATED]
    assert (submitted["SubmitHost"][:11], submitted["LogNotes"]) == ("<127.0.0.1:", "mine")
    assert (terminated["RequestMemory"], terminated["Cpus"]) == (128, 1)
    assert events[JobEventType.IMAGE_SIZE]["MemoryUsage"] in range(100)


@pytest.mark.parametrize("should_transfer", ["YES", "IF_NEEDED"])
def test_a_spooled_job_has_its_own_copies_and_keeps_its_output_until_asked(running, should_transfer, monkeypatch):
    monkeypatch.chdir(running.folder)
    write(running.folder, "d/in", "d/folder/deep")
    (running.folder / "job.sh").write_text("#!/bin/sh\ncat in folder/deep; echo 1 >made; echo 2 >moved\n")
    commands = {"executable": "job.sh", "transfer_input_files": "d/in, d/folder", "output": "d/out", "log": "job.log"}
    commands |= {"transfer_output_remaps": '"moved=d/here"', "should_transfer_files": should_transfer}
    result = running.schedd.submit(htcondor2.Submit(commands), spool=True)
    cluster = result.cluster()
    assert running.values(cluster, "HoldReasonCode") == [16]
    assert running.schedd.act(JobAction.Release, [f"{cluster}.0"])["TotalBadStatus"] == 1
    running.schedd.spool(result)
    (running.folder / "d/in").unlink()
    running.until(lambda: running.values(cluster, "JobStatus") == [4])
    assert sorted(files(running.folder)) == ["d/folder/deep"]
    running.schedd.retrieve(cluster)
    outputs = {"made": "1\n", "d/here": "2\n", "d/out": "d/ind/folder/deep"}
    assert files(running.folder) == {"d/folder/deep": "d/folder/deep"} | outputs
    assert "Job terminated" in (running.folder / "job.log").read_text()
    assert running.ended(cluster)["ExitCode"] == 0


def test_a_missing_input_fails_the_spooling_and_the_job_stays_held(running, monkeypatch):
    monkeypatch.chdir(running.folder)
    result = running.schedd.submit(htcondor2.Submit(executable="/bin/true", transfer_input_files="absent"), spool=True)
    with pytest.raises(htcondor2.HTCondorException, match=r"absent: \(errno 2\)"):
        running.schedd.spool(result)
    assert running.values(result.cluster(), "HoldReasonCode") == [16]


def test_the_spool_is_emptied_when_a_job_leaves(local):
    result = local.schedd.submit(htcondor2.Submit(executable="/bin/true"), spool=True)
    local.schedd.spool(result)
    assert len(list((local.folder / "pool/spool").iterdir())) == 1
    local.schedd.act(JobAction.Remove, result.cluster())
    local.ended(result.cluster())
    assert list((local.folder / "pool/spool").iterdir()) == []
