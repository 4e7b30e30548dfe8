"""`usage`, on simulated runs. tests/plugins/test_usage.py has the measuring."""

import csv
import io
import shlex

import pytest

from tests.desk import CERN, DAY, DESY, FOREVER, HOUR


@pytest.fixture
def used(fake):
    fake.configure("[retry]\nmax_retries = 1\n")
    fake.run(
        fake.job(1, CERN, seconds=2 * HOUR, numberOfCores=4, request_name="w", task_name="reco"),
        fake.job(2, DESY, seconds=HOUR, exit_code=84, request_name="w", task_name="merge", estimatedMemoryUsage=1500),
        status=1,
    )
    return fake


def hours(rows):
    return {row["name"]: (row["attempts"], row["core_hours"], row["wasted_core_hours"]) for row in rows}


def test_core_hours_and_those_lost_to_failures(used):
    assert hours(used.json("usage")) == {"w": (3, 10, 2)}
    assert hours(used.json("usage", "--by", "task")) == {"reco": (1, 8, 0), "merge": (2, 2, 2)}
    assert hours(used.json("usage", "--by", "site", "--task", "merge")) == {DESY: (2, 2, 2)}
    (row,) = used.json("usage")
    assert (row["cpu_hours"], row["peak_memory"], row["efficiency"], row["requested_memory"]) == (None,) * 3 + (1500,)


def test_totals_survive_a_purge(used):
    before = [used.json("usage", "--by", by) for by in ("workflow", "task", "site")]
    used.pool.advance(2 * DAY)
    assert used.json("purge", "--older-than", "1d")["jobs"] == 2
    assert [used.json("usage", "--by", by) for by in ("workflow", "task", "site")] == before
    assert used.json("usage", "--workflow", "w") == before[0]
    assert hours(used.json("usage", "--by", "site", "--task", "merge")) == {DESY: (2, 2, 2)}
    assert f'wmlite_site_core_seconds_total{{site="{CERN}"}} 28800.0' in used.wmlite("metrics").stdout
    assert '<td class="number">10.00</td><td class="number">2.00</td>' in used.wmlite("report", "-").stdout


def test_an_eviction_and_a_kill_are_lost_time_and_a_withdrawal_is_none(fake):
    fake.submit(fake.job(1, DESY, seconds=2 * HOUR, request_name="evicted"), fake.job(3, "T3_Far", request_name="idle"))
    fake.submit(fake.job(2, CERN, seconds=FOREVER, request_name="killed"))
    fake.pool.advance(HOUR)
    fake.pool.evict("WMAgent_JobID == 1")
    fake.wmlite("kill", 2, 3)
    fake.run(status=1)
    about = {name: pytest.approx(row, abs=0.06) for name, row in {"evicted": (1, 3, 1), "killed": (1, 1, 1)}.items()}
    assert hours(fake.json("usage")) == about


def test_the_advice_is_a_command_that_right_sizes_the_task(local):
    asked = {"numberOfCores": 4, "estimatedMemoryUsage": 4000, "estimatedJobTime": 20 * HOUR}
    names = {"request_name": "w", "task_name": "it's big"}
    local.run(local.job(1, CERN, seconds=1) | asked | names)
    (advice,) = local.json("usage")[0]["advice"]
    assert advice["command"] in local.wmlite("usage", "--by", "task").stdout
    local.add(local.job(2, CERN) | asked | names)
    local.wmlite(*shlex.split(advice["command"])[1:])
    assert local.json("show", 2)["requested"] == {"cores": 1, "memory": 100, "wall_time": 1800, "gpus": 0}
    assert local.json("usage")[0]["advice"] == []


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", "-2", "+cmd", "a,b", "<b>x</b>"])
def test_a_name_stays_text_in_the_csv_and_on_the_page(fake, name):
    fake.run(fake.job(1, DESY, task_name=name, request_name="w"))
    (row,) = csv.DictReader(io.StringIO(fake.wmlite("usage", "--by", "task", "--csv").stdout))
    assert row["name"] == (f"'{name}" if name[0] in "=@+-" else name)
    assert (row["attempts"], row["cpu_hours"]) == ("1", "")
    assert "<b>x" not in fake.wmlite("report", "-").stdout


@pytest.mark.parametrize(("seconds", "advised"), [(5, False), (60, True)])
def test_no_memory_advice_rests_on_a_job_that_htcondor_had_no_time_to_measure(fake, seconds, advised):
    fake.pool.script("true", runtime=seconds, attributes={"ResidentSetSize": 10_000})
    fake.run(fake.job(1, DESY, request_name="w"))
    (advice,) = fake.json("usage")[0]["advice"]
    assert ("--memory 100M" in advice["command"]) == advised
    fake.wmlite("purge", "--older-than", 0)
    fake.wmlite(*shlex.split(advice["command"])[1:])
