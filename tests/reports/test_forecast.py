"""`forecast`, and the forecasts in `status` and in a dry run."""

import math
import random
import time

import pytest

from tests.desk import CERN, DESY, FNAL, HOUR, Desk
from tests.reports.forecast_scenarios import error_of_the_end, seconds_of, times_in
from wmcore_lite import Client

SLOTS = f"[sites.{CERN}]\nrunning_slots = 4\n[sites.{DESY}]\nrunning_slots = 2\n"


def jobs(workflow, count, *sites, hours=1, **keys):
    shared = {"request_name": workflow, "possibleSites": list(sites) or None, "estimatedJobTime": hours * HOUR}
    return [shared | {"name": f"{keys.get('task_name', 'job')}{number}"} | keys for number in range(count)]


def hours(desk, *words, key="finishes_in"):
    workflows = desk.json("forecast", *words)["workflows"]
    return {name: each[key] and round(each[key] / HOUR, 1) for name, each in workflows.items()}


@pytest.fixture
def slotted(bare):
    bare.configure(SLOTS)
    return bare


def test_jobs_take_the_slots_by_priority_and_a_supposed_change_changes_nothing(slotted):
    slotted.add(*jobs("low", 12, CERN, DESY), *jobs("high", 24, CERN, DESY, wf_priority=9))
    before = (slotted.state / "state.db").read_bytes()
    assert hours(slotted) == {"high": 4, "low": 6}
    assert hours(slotted, key="next_start_in") == {"high": 0, "low": 4}
    assert hours(slotted, "--priority", "low=10") == {"high": 6, "low": 2}
    assert hours(slotted, "--drain", DESY) == {"high": 6, "low": 9}
    assert hours(slotted, "--drain", DESY, "--priority", "low=10", key="delay") == {"high": 5, "low": -3}
    assert f"{DESY} runs 2 jobs at once, by its slots." in slotted.wmlite("forecast").stdout
    assert "Expected to end in 6 h" in slotted.wmlite("status", "--workflow", "low").stdout
    status = slotted.json("status", "--workflow", "low")
    assert (status["jobs"]["waiting"], status["forecast"]["finishes_in"]) == (12, 6 * HOUR)
    assert ((slotted.state / "state.db").read_bytes(), slotted.pool.calls) == (before, [])


def test_a_dry_run_of_a_drain_shows_its_delay(slotted):
    slotted.add(*jobs("both", 24, CERN, DESY, wf_priority=9), *jobs("only", 1, DESY))
    assert slotted.json("site", "drain", DESY, "--dry-run")["delays"] == {"both": 2 * HOUR, "only": None}
    assert slotted.wmlite("site", "drain", DESY, "--dry-run").stdout.splitlines()[1:] == [
        "Workflow only could no longer finish.",
        "Workflow both would finish 2 h later.",
    ]
    assert slotted.json("site", "drain", DESY, "--until", "+3h", "--dry-run")["delays"] == {"both": HOUR, "only": HOUR}


def test_parents_limits_and_downtimes_hold_jobs_back(slotted):
    slotted.add(*jobs("w", 8, CERN, task_name="first"), *jobs("w", 1, DESY, task_name="last", after=["first"], hours=3))
    assert hours(slotted) == {"w": 5}
    slotted.wmlite("edit", "--workflow", "w", "--max-active", 2)
    assert hours(slotted) == {"w": 7}
    slotted.wmlite("site", "down", DESY, "--from", "+6h", "--until", "+10h")
    assert hours(slotted) == {"w": 13}
    slotted.wmlite("site", "unset", DESY, "--downtime")
    slotted.wmlite("site", "drain", DESY, "--from", "+6h", "--until", "+10h")
    assert hours(slotted) == {"w": 7}


def test_with_no_slots_it_goes_by_what_the_site_has_run_and_by_measured_times(fake):
    fake.pool.script("true", runtime=HOUR)
    fake.submit(*jobs("w", 20, DESY, hours=10))
    fake.cycle()
    assert hours(fake) == {"w": 100}
    fake.pool.advance(2 * HOUR)
    fake.cycle()
    assert hours(fake) == {"w": 8}
    assert f"{DESY} runs 2 cores at once, as it lately has" in fake.json("forecast")["assumptions"]


def test_slots_that_a_site_does_not_fill_do_not_count(fake):
    fake.configure(f"[sites.{DESY}]\nrunning_slots = 10\n")
    fake.pool.script("true", runtime=HOUR)
    fake.submit(*jobs("w", 20, DESY))
    fake.cycle(2)
    assert hours(fake) == {"w": 10}


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["site", "drain", DESY], f"It has no site: {DESY} is Draining"),
        (["site", "down", DESY, "--from", "+30m"], "A downtime with no end"),
        (["pause", "--workflow", "w"], "Its workflow is paused"),
        (["edit", "--workflow", "w", "--max-active", 0], "--max-active"),
        (["kill", 1], "It waits for job 1 (job0), which was killed"),
        (["site", "unset", DESY, "--running-slots"], f"No job has run at {DESY} yet"),
    ],
)
def test_a_workflow_that_cannot_finish_has_a_reason(bare, words, reason):
    bare.add(*jobs("w", 1, DESY, id=1), *jobs("w", 1, DESY, name="child", after=["job0"]), *jobs("other", 1, CERN))
    bare.wmlite("site", "set", CERN, DESY, "--running-slots", 1)
    bare.wmlite(*words)
    workflows = bare.json("forecast")["workflows"]
    assert (workflows["w"]["finishes_in"], workflows["w"]["next_start_in"]) == (None, None)
    assert reason in workflows["w"]["reason"]
    assert (workflows["other"]["finishes_in"], workflows["other"]["reason"]) == (HOUR, None)
    assert reason in bare.wmlite("status", "--workflow", "w").stdout


@pytest.mark.parametrize("words", [["--drain", "T2_DE_DESI"], ["--priority", "v=1"], ["--priority", "w"]])
def test_a_wrong_supposition_is_refused(slotted, words):
    slotted.add(*jobs("w", 1, DESY))
    slotted.wmlite("forecast", *words, status=2)


@pytest.mark.parametrize("seed", range(8))
def test_the_end_lies_within_the_bounds_of_list_scheduling(tmp_path, seed):
    rng = random.Random(seed)
    minutes, slots = [rng.randint(1, 500) for _ in range(rng.randint(1, 30))], rng.randint(1, 6)
    config = f'[backends.main]\nplugin = "sim"\n[sites.A]\nrunning_slots = {slots}\n'
    with Client(Desk(tmp_path, backends=config).state) as client:
        client.add({"id": number, "estimatedJobTime": 60 * each} for number, each in enumerate(minutes, 1))
        end = client.forecast().workflows[""].finishes_in / 60
    assert max(*minutes, math.floor(sum(minutes) / slots)) <= end <= sum(minutes) / slots + max(minutes)


@pytest.mark.long
def test_on_sim_it_is_within_15_percent_in_18_of_20_scenarios(tmp_path_factory):
    errors = [error_of_the_end(times_in(tmp_path_factory.mktemp("sim"), seed)) for seed in range(20)]
    assert sum(abs(error) <= 0.15 for error in errors) >= 18, errors


@pytest.mark.real
def test_on_the_real_pool_it_is_within_25_percent(real):
    with Client(real.state) as client:
        client.add(real.job(number, FNAL, CERN, DESY, seconds=8, request_name="w") for number in range(1, 141))
        while client.cycle().jobs.succeeded < 28:
            time.sleep(0.5)
        forecast = client.forecast()
        assert client.run().all_succeeded
        actual = max(seconds_of(job.since) for job in client.jobs()) - seconds_of(forecast.time)
    print("forecast", forecast.workflows["w"].finishes_in, "actual", actual)
    assert forecast.workflows["w"].finishes_in == pytest.approx(actual, rel=0.25), forecast
