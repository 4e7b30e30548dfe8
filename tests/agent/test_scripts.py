"""`pre` and `post` commands run on the agent's host, beside the cycles, and decide how an attempt ends."""

import os
import signal
from pathlib import Path

from tests.batch_pools import is_alive
from tests.real_pool import wait_until

HANGS_ONCE = 'echo $$ >>pids; [ "$(wc -l <pids)" -gt 1 ] || sleep 600'


def pids(desk, number=1):
    file = desk.folder_of(number) / "pids"
    return list(map(int, file.read_text().split())) if file.exists() else []


def test_the_post_command_decides_the_outcome(local):
    local.configure("[retry]\nmax_retries = 1")
    note = 'echo "$WMLITE_JOB_ID $WMLITE_RETRY $WMLITE_EXIT_CODE" >>../seen.$WMLITE_JOB_ID'
    local.run(
        local.job(1, exit_code=7, post=note),
        local.job(2, post=f"{note}; echo too few events >&2; exit 5"),
        local.job(3, post=["no-such-program"], max_retries=0),
        status=1,
    )
    assert local.jobs("state", "attempts", "exit_code", "error_code") == {
        1: ("succeeded", 1, 7, None),
        2: ("failed", 2, 0, 5),
        3: ("failed", 1, 0, 127),
    }
    assert local.jobs("reason")[2] == "Its post command exited with code 5: too few events"
    assert (local.state / "jobs/0/seen.1").read_text() == "1 0 7\n"
    assert (local.state / "jobs/0/seen.2").read_text() == "2 0 0\n2 1 0\n"
    assert local.json("status")["backends"]["main"]["failed"] == 2
    assert local.json("check")["problems"] == []


def test_a_program_beside_the_job_file_is_found_and_a_list_has_no_shell(local):
    (local.folder / "note.sh").write_text('#!/bin/sh\necho "$1" >noted\n')
    (local.folder / "note.sh").chmod(0o755)
    local.run(local.job(1, post="./note.sh $WMLITE_JOB_ID"), local.job(2, post=["note.sh", "$HOME; x"]))
    assert [(local.folder_of(n) / "noted").read_text() for n in (1, 2)] == ["1\n", "$HOME; x\n"]


def test_a_slow_command_stops_no_other_job_and_a_kill_ends_it(local):
    local.submit(local.job(1, post=HANGS_ONCE), local.job(2, after=[1]))
    (pid,) = local.until(lambda: pids(local))
    local.add(local.job(3, post="true"))
    local.until_states({1: "running", 2: "waiting", 3: "succeeded"})
    assert "post command runs" in local.wmlite("why", 1).stdout
    assert local.json("check")["problems"] == []
    local.wmlite("kill", 1)
    assert local.jobs("state")[1] == "killed"
    wait_until(lambda: not is_alive(pid), 10)


def test_a_command_is_stopped_at_its_time_limit(local):
    local.configure("[timeouts]\nscript = 0.5")
    local.run(local.job(1, post=HANGS_ONCE, max_retries=0), status=1)
    assert local.jobs("error_code") == {1: 124}
    assert "timeouts.script" in local.jobs("reason")[1]
    assert not is_alive(*pids(local))


def test_a_command_whose_runner_was_killed_runs_again_and_the_payload_does_not(local):
    local.submit(local.job(1, post=HANGS_ONCE))
    (pid,) = local.until(lambda: pids(local))
    runner = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    os.kill(runner, signal.SIGKILL)
    wait_until(lambda: not is_alive(pid), 10)
    local.run()
    assert local.jobs("state", "attempts", "retry_count") == {1: ("succeeded", 1, 0)}
    assert len(pids(local)) == 2


def test_no_more_than_max_scripts_run_at_once(local):
    local.configure("[agent]\nmax_scripts = 1")
    alone = "mkdir ../busy && sleep 0.2 && rmdir ../busy"
    local.run(*(local.job(n, post=alone, max_retries=0) for n in (1, 2, 3)))


def test_the_pre_command_runs_after_the_parents_and_before_each_try(local):
    log = local.folder / "log"
    local.run(
        local.job(1, post=f"echo parent >>{log}"),
        local.job(2, exit_code=1, after=[1], max_retries=1, pre=f"echo pre $WMLITE_RETRY >>{log}"),
        local.job(3, pre="exit 9", max_retries=1),
        status=1,
    )
    assert log.read_text() == "parent\npre 0\npre 1\n"
    assert local.jobs("state", "attempts", "error_code")[3] == ("failed", 0, 9)
    assert local.json("check")["problems"] == []


def test_a_simulation_runs_no_command(fake):
    fake.run(fake.job(1, pre="exit 1", post="exit 1"))
