"""The selectors of `jobs`, `why`, `kill`, `resubmit` and `usage`."""

import os
import pty
import subprocess
import sys
from datetime import timedelta

import pytest
from click.testing import CliRunner

from tests.desk import CERN, DESY, FNAL, FOREVER, HOUR
from wmcore_lite import Client, UsageError
from wmcore_lite.cli import main


@pytest.fixture
def week(fake):
    """Job 1 failed ten hours ago. Jobs 2 to 4 have just failed, and 5 and 6 run."""
    fake.configure("[retry]\nmax_retries = 0\n")
    fake.run(fake.job(1, DESY, exit_code=84, request_name="a", task_name="t"), status=1)
    fake.pool.advance(10 * HOUR)
    fake.submit(
        fake.job(2, DESY, exit_code=84, request_name="a", task_name="t"),
        fake.job(3, DESY, exit_code=85, request_name="a", task_name="u"),
        fake.job(4, CERN, exit_code=84, request_name="b", task_name="t"),
        fake.job(5, FNAL, seconds=FOREVER, request_name="b", task_name="u"),
        fake.job(6, CERN, seconds=FOREVER, request_name="b", task_name="t"),
    )
    fake.cycle(2)
    return fake


def piped(desk, text, *arguments):
    return CliRunner().invoke(main, ["--state", str(desk.state), *arguments], input=text, catch_exceptions=False)


def test_selectors_combine_alike_in_every_command(week):
    for words, ids in [
        (["--error-code", 84], [1, 2, 4]),
        (["--error-code", 84, "--site", DESY.lower(), "--since", "2h"], [2]),
        (["--error-code", 84, "--error-code", 85, "--workflow", "a"], [1, 2, 3]),
        (["--task", "t", "--state", "FAILED", 1, 3, 4], [1, 4]),
        (["--since", "2001-01-01", "--site", CERN, "--state", "failed"], [4]),
        (["--error-code", 1], []),
    ]:
        assert week.wmlite("jobs", "--ids", *words).stdout.split() == list(map(str, ids))
        assert sorted(number for answer in week.json("why", *words) for number in answer["ids"]) == ids
        assert week.json("resubmit", "--dry-run", *words)["jobs"] == len(ids)
        assert sum(row["attempts"] for row in week.json("usage", *words)) == len(ids)


def test_resubmit_takes_only_what_is_selected(week):
    week.wmlite("resubmit", "--error-code", 84, "--site", DESY, "--since", "2h")
    assert week.json("jobs", "--ids", "--state", "waiting") == [2]


def test_a_narrowed_kill_does_not_kill_the_workflow(week):
    assert week.json("kill", "--workflow", "b", "--site", CERN)["jobs"] == 1
    week.submit(week.job(7, CERN, seconds=FOREVER, request_name="b"))
    week.until_states({5: "running", 6: "killed", 7: "running"})


def test_ids_come_from_standard_input_and_none_selects_nothing(week):
    assert piped(week, "", "kill", "-").stdout == "Killing 0 jobs.\n"
    assert piped(week, "", "kill", "-", "--workflow", "b").stdout == "Killing 0 jobs.\n"
    assert piped(week, "5\nsix\n", "kill", "-").exit_code == 2
    assert week.count("running") == 2
    assert piped(week, "\ufeff2\r\n\r\n 3 4\r\n", "resubmit", "-").stdout == "Resubmitted 3 jobs.\n"


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["--site", "T2_DE_DESI"],
        ["--task", "v"],
        ["--since", "2"],
        ["--since", "2099-01-01"],
        ["--task", ""],
        ["--site", CERN, "--site", FNAL],
        ["--workflow", "a", "--workflow", "b"],
        ["--state", "runing"],
    ],
)
def test_a_kill_with_a_wrong_selector_kills_nothing(week, words):
    week.wmlite("kill", *words, status=2)
    assert (week.count("running"), week.json("history")) == (2, [])


def test_python_refuses_an_empty_list_that_would_widen_a_kill(week):
    with Client(week.state) as client:
        with pytest.raises(UsageError, match="error_code: is empty"):
            client.kill(workflow="b", error_code=[])
        assert [job.id for job in client.jobs(error_code=84, since=timedelta(hours=2))] == [2, 4]
        client.resubmit(error_code=85, task="u")
        assert client.history()[0].command == "resubmit --task u --error-code 85"


@pytest.mark.parametrize(("words", "typed", "killed"), [([], "\n", 0), ([], "y\n", 11), (["--yes"], "", 11)])
def test_on_a_terminal_killing_many_jobs_asks_first(wmlite, words, typed, killed):
    wmlite.add("".join(f'{{"id": {number}, "request_name": "w"}}\n' for number in range(1, 12)))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed.encode())
    command = [sys.executable, "-m", "wmcore_lite", "--state", wmlite.state, "kill", "--workflow", "w", *words]
    result = subprocess.run(command, stdin=terminal, stdout=terminal, stderr=subprocess.PIPE, text=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert ("Kill 11 jobs?" in result.stderr, result.returncode) == (not words, 0 if killed else 1)
    assert [job["state"] for job in wmlite.stored()].count("killed") == killed
