"""Jobs with their own estimates on a batch system: few arrays, and one edit for all that get the same change."""

import pytest

from tests.desk import CERN, FNAL, FOREVER, Desk
from tests.real_pool import wait_until

ROUNDING = "[submit]\nround_up = 0.1"


@pytest.fixture
def on_pbs(pbs, tmp_path):
    return Desk(tmp_path, backends=f'[backends.main]\nplugin = "pbs"\ncommands = "{pbs.bin}"\n')


def unlike(desk, *sites, count=6):
    return [desk.job(n, *sites, request_name="w", estimatedMemoryUsage=1900 + n) for n in range(1, count + 1)]


def test_one_command_edits_jobs_of_different_sizes(pbs, on_pbs):
    on_pbs.submit(*unlike(on_pbs, FNAL))
    on_pbs.wmlite("edit", "--workflow", "w", "--memory", 3000)
    assert (len(pbs.calls("qsub")), len(pbs.calls("qalter"))) == (6, 1)


def test_an_edit_is_never_made_to_an_array_for_only_some_of_its_jobs(pbs, on_pbs):
    on_pbs.configure(ROUNDING)
    on_pbs.submit(*unlike(on_pbs, FNAL, count=2))
    assert len(pbs.calls("qsub")) == 1
    on_pbs.configure("")
    on_pbs.until(lambda: on_pbs.jobs("state", "attempts") == {1: ("pending", 2), 2: ("pending", 2)})
    assert (len(pbs.calls("qsub")), pbs.calls("qalter")) == (3, [])
    assert on_pbs.jobs("retry_count") == {1: 0, 2: 0}


def test_a_backend_that_does_not_resize_judges_and_rounds_a_job_at_its_own_size(pbs, on_pbs):
    on_pbs.configure(f"{ROUNDING}\n[sites.{FNAL}]\nmax_cores = 4\nmax_memory = 4321\nmax_wall_time = 27100")
    fitting = {"numberOfCores": 4, "resizeJob": True, "estimatedMemoryUsage": 4300, "estimatedJobTime": 27_060}
    on_pbs.submit(on_pbs.job(1, FNAL, **fitting), on_pbs.job(2, FNAL, **fitting | {"numberOfCores": 8}))
    assert on_pbs.jobs("state") == {1: "pending", 2: "waiting"}
    (call,) = pbs.calls("qsub")
    assert ("4321mb" in str(call), "07:31:00" in str(call)) == (True, True), call


@pytest.mark.real
def test_rounding_keeps_a_range_of_cores_within_grid_engines_time_limit(gridengine, tmp_path):
    desk = Desk(tmp_path, backends=gridengine.table() + 'submit_options = ["-h"]\n')
    desk.configure(f"{ROUNDING}\n[sites.{FNAL}]\nmax_wall_time = 86400")
    try:
        desk.submit(desk.job(1, FNAL, numberOfCores=2, maxCores=4, resizeJob=True, estimatedJobTime=40_000))
        assert "h_rt=86340" in gridengine.tool("qstat", "-j", desk.jobs("batch_id")[1])
    finally:
        gridengine.tool("qdel", "-u", "*", check=False)
        wait_until(lambda: not gridengine.tool("qstat"))


@pytest.mark.real
def test_a_job_that_slurm_will_not_move_costs_no_other_its_place(slurm, tmp_path):
    desk = Desk(tmp_path, backends=slurm.table() + 'submit_options = ["--begin=now+1hour"]\n')
    desk.configure("")
    too_wide_for_cern = desk.job(7, FNAL, request_name="w", numberOfCores=8)
    try:
        desk.submit(*unlike(desk, FNAL), too_wide_for_cern)
        before = desk.jobs("batch_id")
        desk.wmlite("edit", "--workflow", "w", "--sites", CERN)
        moved = slurm.tool("squeue", "--noheader", "--partition", CERN, "--format=%i").split()
        assert set(moved) >= {before[number] for number in range(1, 7)}
    finally:
        slurm.tool("scancel", "--me")
        wait_until(lambda: not slurm.tool("squeue", "--noheader"))


@pytest.mark.real
def test_grid_engine_gets_one_array_and_then_each_jobs_own_memory(gridengine, tmp_path):
    desk = Desk(tmp_path, backends=gridengine.table())
    desk.configure(ROUNDING)
    try:
        desk.submit(desk.job(99, FNAL, numberOfCores=8, seconds=FOREVER))
        desk.until_states({99: "running"})
        desk.submit(*unlike(desk, FNAL, count=2))
        assert len({desk.jobs("batch_id")[number].partition(".")[0] for number in (1, 2)}) == 1
        desk.configure("")
        desk.until(lambda: all(desk.jobs("state", "attempts")[number] == ("pending", 2) for number in (1, 2)))
        for number in (1, 2):
            assert f"={1900 + number}M" in gridengine.tool("qstat", "-j", desk.jobs("batch_id")[number])
    finally:
        gridengine.tool("qdel", "-u", "*", check=False)
        wait_until(lambda: not gridengine.tool("qstat"))
