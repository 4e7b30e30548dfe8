"""Patterns, containers, prologues and names, on each backend that really runs a payload."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.containers import apptainer_bin, make_image
from tests.desk import shell
from tests.desks import on_real


@pytest.fixture
def desk(request):
    return request.getfixturevalue(request.param)


def outputs(desk, number):
    return sorted(path.name for path in desk.folder_of(number).iterdir() if not path.name.startswith("job."))


@pytest.mark.parametrize("desk", ["local", "on_pbs", *on_real("real", "spooled", "on_slurm")], indirect=True)
def test_patterns_bring_back_the_new_files_that_match(desk):
    (desk.folder / "in.root").write_text("given")
    (desk.folder / "make.sh").write_text('#!/bin/sh\nmkdir out\ntouch "$1.root" b.root c.txt log out/d1 "x;y \'1"\n')
    patterns = ["*.root", "log", "out/d[0-9]", "x;y '?"]
    made = {
        "id": 1,
        "executable": "make.sh",
        "arguments": ["a $b"],
        "input_files": ["in.root"],
        "output_files": patterns,
    }
    lacking = shell(2, "echo no events >&2", output_files=["*.root"], max_retries=0)
    result = desk.run(made, lacking, shell(3, "touch a.root; exit 3", output_files=["*.root"], max_retries=0), status=1)
    assert outputs(desk, 1) == ["a $b.root", "b.root", "d1", "log", "x;y '1"]
    assert desk.jobs("state", "error_code") == {1: ("succeeded", None), 2: ("failed", 71306), 3: ("failed", 3)}
    assert desk.jobs("reason")[2].endswith(("*.root is missing", "no file matches pattern 1 of its output_files"))
    assert "| no events" in result.stdout


@pytest.mark.parametrize("desk", on_real("local", "real", "on_slurm", "on_gridengine"), indirect=True)
def test_the_payload_runs_in_its_container(desk, apptainer, request):
    image = make_image(desk.folder, "cat", "mkdir", "ln", "touch")
    if "slurm" in desk.backends or "gridengine" in desk.backends:
        desk.backends += f"prologue = 'PATH=$PATH:{apptainer_bin()}'\n"
        desk.configure("")
    if request.node.callspec.id != "real":  # This pool's HTCondor lacks the SIF file that it tests itself with.
        subprocess.run(["apptainer", "--silent", "build", desk.folder / "image.sif", image], check=True)
        image = "image.sif"
    (desk.folder / "in.txt").write_text("given\n")
    line = 'cat /calibration in.txt >a.out; echo "$WORD $WMLITE_JOB_ID" >>a.out; exit $CODE'
    keys = {"container_image": str(image), "input_files": ["in.txt"], "output_files": ["*.out"], "max_retries": 0}
    keys["estimatedMemoryUsage"] = 3500  # Grid Engine limits the address space, of which Apptainer takes much.
    desk.run(
        shell(1, line, environment={"WORD": "a `b` $c", "CODE": 0}, **keys),
        shell(2, line, environment={"CODE": 7}, **keys),
        shell(3, "true", container_image="gone.sif"),
        status=1,
    )
    assert (desk.folder_of(1) / "a.out").read_text() == "1.01\ngiven\na `b` $c 1\n"
    assert desk.jobs("error_code") == {1: None, 2: 7, 3: 61202}


def test_with_no_apptainer_local_refuses_the_job(local, monkeypatch):
    monkeypatch.setattr("wmcore_lite.containers.find_engine", lambda: None)
    result = local.run(shell(1, "true", container_image="docker://debian"), status=1)
    assert "container_image: is not supported by the backend main, which needs Apptainer" in result.stderr


def test_with_no_apptainer_on_the_node_the_payload_does_not_run(on_pbs):
    on_pbs.backends += "prologue = 'PATH=/nowhere:/usr/bin:/bin'\n"
    on_pbs.configure("")
    result = on_pbs.run(shell(1, "touch ran", container_image="docker://debian", max_retries=0), status=1)
    assert "needs Apptainer" in result.stdout
    assert outputs(on_pbs, 1) == []


@pytest.mark.parametrize("desk", ["on_pbs", *on_real("on_slurm")], indirect=True)
def test_the_prologue_prepares_the_payload_and_its_failure_spends_no_retry(desk):
    lines = ["module() { export LOADED=$2; }", "module load root", '[ "$WMLITE_JOB_ID" = 1 ]', "cd /"]
    desk.backends += f"prologue = {json.dumps(lines)}\n"
    desk.configure("")
    desk.submit(shell(1, "echo $LOADED >loaded"), shell(2, "touch ran"))
    desk.until(lambda: desk.jobs("state", "attempts") == {1: ("succeeded", 1), 2: ("waiting", 1)})
    assert (desk.folder_of(1) / "loaded").read_text() == "root\n"
    assert (desk.jobs("retry_count")[2], outputs(desk, 2)) == (0, [])
    assert "prologue has failed" in desk.jobs("reason")[2]


@pytest.mark.parametrize("desk", ["local", "on_pbs"], indirect=True)
def test_a_submit_file_that_transfers_nothing_runs_in_its_folder(desk, monkeypatch):
    monkeypatch.chdir(desk.folder)
    (desk.folder / "data").mkdir()
    (desk.folder / "a.sub").write_text("shell = echo $(Process) >data/$(Process)\nqueue 2\n")
    desk.wmlite("run", "a.sub")
    assert sorted(path.name for path in (desk.folder / "data").iterdir()) == ["0", "1"]


@pytest.mark.parametrize("desk", ["local", "on_pbs", *on_real("real")], indirect=True)
def test_an_empty_list_of_outputs_brings_nothing_back(desk, monkeypatch):
    monkeypatch.chdir(desk.folder)
    Path("a.sh").write_text("#!/bin/sh\ntouch large\n")
    Path("a.sub").write_text('executable = a.sh\nshould_transfer_files = YES\ntransfer_output_files = ""\nqueue\n')
    desk.wmlite("run", "a.sub")
    assert not Path("large").exists()


@pytest.mark.real
def test_a_job_that_htcondor_restarts_for_ever_says_why(real):
    image = make_image(real.folder)
    (image / ".singularity.d/test").unlink()
    real.submit(shell(1, "true", container_image=str(image)))
    real.until(lambda: "HTCondor keeps starting it again: " in real.wmlite("why", 1).stdout)


@pytest.mark.real
def test_squeue_shows_the_workflow_and_the_jobs_are_still_tracked(on_slurm, newer_slurm):
    on_slurm.submit(*(shell(n, "sleep 600", request_name="2026 higgs|scan") for n in (1, 2)))
    listed = newer_slurm.tool("squeue", "--noheader", "--format=%j").split()
    assert {name.partition(".")[0] for name in listed} == {"w2026_higgs_scan"}
    on_slurm.wmlite("kill", 1, 2)
    on_slurm.until_states({1: "killed", 2: "killed"})


@pytest.mark.real
def test_a_large_submit_file_goes_through_a_factory(real_idle, monkeypatch):
    monkeypatch.chdir(real_idle.folder)
    content = "executable = /bin/true\noutput = $ENV(HOME)/o.$(Process)\nerror = e/$(Process)\nlog = a.log\nqueue 120\n"
    monkeypatch.setenv("HOME", str(real_idle.folder))
    (real_idle.folder / "a.sub").write_text(content)
    real_idle.wmlite("add", "a.sub")
    real_idle.until(lambda: real_idle.listed() == 120)
    assert real_idle.queue('strcat(Out, " ", Err, " ", JobBatchName)')[1_000_120] == f"{real_idle.folder}/o.119 e/119 a"
