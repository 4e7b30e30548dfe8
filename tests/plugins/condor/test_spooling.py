"""With `spool`, a job's files go through the schedd, and no crash between its steps loses or doubles it."""

import htcondor2
import pytest

from tests.desk import ON_HTCONDOR, SPOOLING, Crash, Desk
from tests.desks import REAL


@pytest.fixture(params=["shim", REAL])
def desk(request, tmp_path):
    if request.param == "real":
        return request.getfixturevalue("spooled")
    request.getfixturevalue("fake_pool")
    return Desk(tmp_path, backends=SPOOLING)


def copying(desk, number):
    (desk.folder / "in.txt").write_text("given")
    return desk.job(number, input_files=["in.txt"]) | {"arguments": ["-c", "cp in.txt out.txt"]}


def runs(desk):
    return len(htcondor2.Schedd().history(f"{desk.mine} && ExitCode =?= 0", ["ProcId"]))


@pytest.mark.parametrize(
    ("call", "after"), [("spool", False), ("spool", True), ("retrieve", False), ("retrieve", True), ("act", False)]
)
def test_a_crash_at_any_step_runs_the_job_once(desk, monkeypatch, call, after):
    method = getattr(htcondor2.Schedd, call)

    def crashing(*arguments, **options):
        if after:
            method(*arguments, **options)
        raise Crash

    desk.add(copying(desk, 1))
    with monkeypatch.context() as patch:
        patch.setattr(htcondor2.Schedd, call, crashing)
        # So that the calls are made in this process.
        patch.setattr("wmcore_lite.agent.loops.cycles._needs_workers", lambda _: False)
        with pytest.raises(Crash):
            desk.until(lambda: False)
    desk.until(lambda: desk.jobs("state") == {1: "succeeded"} and not desk.listed())
    assert (desk.folder_of(1) / "out.txt").read_text() == "given"
    assert (desk.jobs("retry_count"), runs(desk)) == ({1: 0}, 1)


def test_output_that_cannot_be_stored_stays_at_the_schedd_and_stops_no_other(desk):
    desk.submit(copying(desk, 1), copying(desk, 2))
    desk.folder_of(1).rename(desk.folder / "aside")
    desk.folder_of(1).write_text("in the way")
    desk.until(lambda: desk.jobs("state") == {1: "running", 2: "succeeded"} and desk.listed("JobStatus == 4"))
    assert "stays at the schedd" in desk.wmlite("poll", "--once", status=3).stderr
    desk.folder_of(1).unlink()
    desk.backends = ON_HTCONDOR
    desk.configure("")
    desk.until(lambda: desk.jobs("state")[1] == "succeeded" and not desk.listed())
    assert (desk.folder_of(1) / "out.txt").read_text() == "given"


@pytest.mark.real
@pytest.mark.parametrize("unshared", ["folder", "input"])
def test_without_spool_the_unshared_path_is_named(condor, hidden_folder, tmp_path, unshared):
    desk = Desk(hidden_folder if unshared == "folder" else tmp_path)
    (hidden_folder / "in.txt").write_text("given")
    desk.submit(desk.job(1, input_files=[str(hidden_folder / "in.txt")]))
    desk.until(lambda: desk.json("why", 1)[0]["outlook"] == "never")
    cause = desk.json("why", 1)[0]["cause"]
    assert f"The schedd cannot see {hidden_folder}/" in cause
    assert "spool = true" in cause
