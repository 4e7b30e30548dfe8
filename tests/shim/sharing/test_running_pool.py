"""The pool that moves by itself: the fixture `fake_pool`, and `wmlite fake-pool`."""

import contextlib
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import htcondor2
import pytest

from tests.real_pool import wait_until
from tests.shim.starter.test_payloads import is_alive

WMLITE = Path(sys.executable).with_name("wmlite")
# The job and the command each leave a process in a session of its own, and write down its pid.
UNTIDY = """
echo 'setsid sleep 300 & echo $! $$ >job.new; mv job.new job.pids; sleep 300' >job.sh
condor_submit -terse executable=/bin/sh arguments=job.sh -queue 1
setsid sleep 300 & echo $! $$ >command.pids
until [ -e job.pids ]; do sleep 0.02; done
touch ready
"""


def test_jobs_run_by_themselves_and_submit_others_while_faults_strike(fake_pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fake_pool.add_site("far", cores=2)
    fake_pool.fail("submit")
    inner = "executable=/bin/echo arguments=inner output=out log=log -queue 1"
    commands = {"executable": "/bin/sh", "arguments": f"\"-c 'condor_submit {inner}'\"", "My.DESIRED_Sites": '"far"'}
    with pytest.raises(htcondor2.HTCondorException):
        htcondor2.Schedd().submit(htcondor2.Submit(commands))
    htcondor2.Schedd().submit(htcondor2.Submit(commands))
    wait_until(lambda: len(htcondor2.Schedd().history()) == 2, pause=0.02)
    assert (tmp_path / "out").read_text() == "inner\n"
    assert ".far." in htcondor2.Schedd().history("ClusterId == 1")[0]["LastRemoteHost"]
    assert [call.name for call in fake_pool.calls].count("submit") == 3
    fake_pool.max_jobs = 1
    with pytest.raises(htcondor2.HTCondorException, match="Schedd says -3"):
        htcondor2.Schedd().submit(htcondor2.Submit(commands), count=2)


@contextlib.contextmanager
def fake_pool_running(folder, script, **options):
    (folder / "tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(folder / "tmp")}
    command = [WMLITE, "fake-pool", "--", "sh", "-c", script]
    with subprocess.Popen(command, cwd=folder, env=environment, **options) as process:
        try:
            wait_until((folder / "ready").exists, pause=0.02)
            yield process
        finally:
            process.kill()


def left_behind(folder, *pid_files):
    pids = [int(pid) for name in pid_files for pid in (folder / name).read_text().split()]
    return [*filter(is_alive, pids), *(folder / "tmp").iterdir()]


def test_it_exits_with_the_commands_status_and_leaves_nothing(tmp_path):
    with fake_pool_running(tmp_path, f"{UNTIDY} exit 7") as process:
        assert process.wait() == 7
    assert left_behind(tmp_path, "job.pids", "command.pids") == []


def test_ctrl_c_reaches_the_command_once_and_it_can_still_use_the_pool(tmp_path):
    terminal, device = pty.openpty()
    script = f"trap 'echo interrupted >>log; condor_rm -all >>log; exit 130' INT; {UNTIDY} sleep 300 & wait"

    def own_terminal():
        os.login_tty(device)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with fake_pool_running(tmp_path, script, preexec_fn=own_terminal, pass_fds=[device]) as process:
        os.write(terminal, b"\x03")
        assert process.wait() == 130
    os.close(terminal)
    os.close(device)
    assert (tmp_path / "log").read_text() == "interrupted\nAll jobs have been marked for removal\n"
    assert left_behind(tmp_path, "job.pids", "command.pids") == []


@pytest.mark.long
def test_a_signal_to_stop_is_passed_on(tmp_path):
    with fake_pool_running(tmp_path, f"{UNTIDY} exec sleep 300") as process:
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert left_behind(tmp_path, "job.pids", "command.pids") == []


@pytest.mark.long
def test_the_pool_tidies_up_even_if_wmlite_is_killed(tmp_path):
    with fake_pool_running(tmp_path, f"{UNTIDY} exec sleep 300") as process:
        process.kill()
    daemon, command = map(int, (tmp_path / "command.pids").read_text().split())
    os.kill(daemon, signal.SIGKILL)
    wait_until(lambda: not left_behind(tmp_path, "job.pids") and not is_alive(command), pause=0.02)


def test_sites_and_commands_that_cannot_run():
    def wmlite(*arguments):
        done = subprocess.run([WMLITE, "fake-pool", *arguments], capture_output=True, text=True, check=False)
        return done.returncode, done.stdout + done.stderr

    status = ["condor_status", "-af", "GLIDEIN_CMSSite", "Cpus"]
    assert wmlite("--site", "A:2", "--site", "B", *status) == (0, "A 2\nB 8\n")
    assert wmlite("absent") == (127, "wmlite: cannot run absent: No such file or directory\n")


@pytest.mark.parametrize("site", ["A:0", "A:many", "A:", ":4", "a,b"])
def test_a_wrong_site_is_refused(wmlite, site):
    result = wmlite("fake-pool", "--site", site, "true")
    assert (result.exit_code, result.stderr.startswith(f"wmlite: --site {site}: ")) == (2, True)
