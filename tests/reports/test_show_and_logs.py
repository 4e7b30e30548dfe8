"""`show`, `logs`, and the last lines of standard error in `why`."""

import os
import pty
import subprocess
import sys

from tests.desk import DESY, shell
from wmcore_lite import Client


def test_each_attempt_has_its_logs_and_show_has_them_all(executing):
    desk = executing
    count = desk.folder / "count"
    count.touch(0o666)
    count.chmod(0o666)
    line = f"echo >>{count}; echo try $(wc -l <{count}); seq 9 >&2; touch made; exit 84"
    desk.run(shell(1, line, max_retries=1, possibleSites=[DESY], output_files=["made"]), status=1)
    assert desk.wmlite("logs", 1).stdout == "try 2\n"
    assert desk.wmlite("logs", 1, "--attempt", 1).stdout == "try 1\n"
    assert desk.json("logs", 1, "--stderr")["text"].split() == list("123456789")
    assert "it has 1, 2" in desk.wmlite("logs", 1, "--attempt", 3, status=2).stderr
    assert desk.json("why", 1)[0]["tail"] == list("56789")
    assert "  | 9\n" in desk.wmlite("why", "--error-code", 84).stdout
    desk.wmlite("resubmit", 1, "--memory", "2G")
    shown = desk.json("show", 1)
    assert (shown["requested"]["memory"], shown["job_dict"]["possibleSites"]) == (2048, [DESY])
    attempts = [(each["site"], each["exit_code"], each["requested"]["memory"]) for each in shown["attempt_list"]]
    assert attempts == [(DESY, 84, 1000)] * 2
    assert {"made", "attempt.1/made", "job.1.2.err"} <= set(shown["files"])
    assert shown["folder"] in desk.wmlite("show", 1).stdout


def test_logs_say_why_there_are_none(bare):
    bare.add(bare.job(1, DESY))
    assert "has had no attempt yet" in bare.wmlite("logs", 1, status=2).stderr
    assert bare.json("show", 1)["attempt_list"] == []
    bare.cycle()
    assert "is pending" in bare.wmlite("logs", 1, status=2).stderr
    assert "no job 2" in bare.wmlite("show", 2, status=2).stderr


def test_a_pipe_gets_the_bytes_and_a_terminal_no_control_code(local):
    local.run(shell(1, r"printf '\033[2J\377\n'"))
    assert local.wmlite("logs", 1).stdout_bytes == b"\x1b[2J\xff\n"
    screen, terminal = pty.openpty()
    subprocess.run(
        [sys.executable, "-m", "wmcore_lite", "--state", local.state, "logs", "1"], stdout=terminal, check=True
    )
    assert os.read(screen, 100).decode() == "\\x1b[2J\ufffd\r\n"
    os.close(screen)
    os.close(terminal)
    with Client(local.state) as client:
        assert client.logs(1) == "\x1b[2J\ufffd\n"


def test_logs_follow_a_submit_files_own_names(local, monkeypatch):
    monkeypatch.chdir(local.folder)  # As for condor_submit, its names count from here.
    (local.folder / "job.sub").write_text("executable = /bin/echo\narguments = hello\noutput = said.txt\nqueue\n")
    local.wmlite("run", local.folder / "job.sub")
    assert local.wmlite("logs", *local.jobs()).stdout == "hello\n"
