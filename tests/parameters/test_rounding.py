"""`submit.round_up`."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.desk import CERN, FNAL
from wmcore_lite.parameters.rounding import round_up_disk, round_up_memory, round_up_minutes

ROUNDING = "[submit]\nround_up = 0.1\n"
REQUEST = 'strcat(RequestMemory, " ", MaxWallTimeMins, " ", RequestDisk)'


def nearly_alike(count):
    chance = random.Random(1)
    return [
        {
            "id": number,
            "estimatedMemoryUsage": chance.randint(7600, 7676),
            "estimatedJobTime": chance.randint(30_000, 30_300),
            "estimatedDiskUsage": chance.randint(5_100_000, 5_151_000),
        }
        for number in range(1, count + 1)
    ]


@given(st.integers(1, 10**9), st.floats(0, 1))
def test_an_amount_grows_by_at_most_the_fraction(amount, fraction):
    for round_up in (round_up_memory, round_up_minutes, round_up_disk):
        assert amount <= round_up(amount, fraction) <= amount * (1 + fraction)


@given(st.integers(1, 200), st.integers(0, 999), st.floats(0, 1))
def test_no_job_passes_a_round_limit(units, below, fraction):
    assert round_up_minutes(60 * units - below % 60, fraction) <= 60 * units
    for unit in (1000, 1024):
        assert round_up_memory(unit * units - below, fraction) <= unit * units


def test_jobs_within_one_percent_make_one_request(idle):
    idle.configure(ROUNDING)
    idle.submit(*(idle.job(job["id"]) | job for job in nearly_alike(50)))
    assert set(idle.queue(REQUEST).values()) == {"8000 510 5500000"}


def test_it_stops_at_the_limit_of_a_site_that_the_job_fits(bare):
    bare.configure(f"{ROUNDING}[sites.{FNAL}]\nmax_memory = 7700\nmax_wall_time = {502 * 60}\n[sites.{CERN}]")
    sizes = {1: (7600, 500), 2: (7700, 502), 3: (7701, 500), 4: (7600, 503)}
    bare.submit(*({"id": n, "estimatedMemoryUsage": mb, "estimatedJobTime": 60 * t} for n, (mb, t) in sizes.items()))
    assert bare.sites() == {1: f"{FNAL},{CERN}", 2: f"{FNAL},{CERN}", 3: CERN, 4: CERN}
    assert bare.queue("RequestMemory") == {1: 7700, 2: 7700, 3: 8000, 4: 8000}
    assert bare.queue("MaxWallTimeMins") == {1: 502, 2: 502, 3: 510, 4: 510}
    bare.wmlite("site", "set", FNAL, "--max-memory", 7650)
    assert bare.queue("RequestMemory") == {1: 7650, 2: 8000, 3: 8000, 4: 8000}
    assert bare.sites()[1] == f"{FNAL},{CERN}"


def test_a_resizable_job_still_fits_at_the_size_that_it_needs(bare):
    bare.configure(f"{ROUNDING}[sites.{FNAL}]\nmax_memory = 9700\nmax_wall_time = {280 * 60}")
    size = {"numberOfCores": 4, "maxCores": 8, "resizeJob": True}
    bare.submit({"id": 1, "estimatedMemoryUsage": 7600, "estimatedJobTime": 500 * 60} | size)
    assert bare.queue("OriginalMemory + 4 * ExtraMemory") == {1: 9700}


@pytest.mark.parametrize(("fraction", "factor", "retried_with"), [(0.1, 1.5, 9615), (1, 1.05, 7350)])
def test_a_retry_grows_from_the_jobs_own_estimate_if_that_gives_it_more(bare, fraction, factor, retried_with):
    retry = f"[retry]\ncool_off = 0\nmemory_factor = {factor}"
    bare.configure(f"[submit]\nround_up = {fraction}\n{retry}\n[sites.{FNAL}]\nmax_memory = 9700")
    bare.submit({"id": 1, "estimatedMemoryUsage": 6410})
    bare.hold_as_the_system(1, code=34, subcode=0)
    bare.until(lambda: bare.jobs("attempts") == {1: 2})
    assert bare.queue("RequestMemory") == {1: retried_with}


def test_jobs_that_an_edit_has_made_alike_draw_no_suggestion(bare):
    bare.add(*({"id": n, "request_name": "w", "estimatedMemoryUsage": 7000 + n} for n in range(1, 300)))
    bare.wmlite("edit", "--workflow", "w", "--memory", 8000)
    bare.cycle()
    assert (bare.count("pending"), bare.json("status")["warnings"]) == (299, [])


def test_what_an_operator_states_is_not_rounded(bare):
    bare.configure(ROUNDING)
    bare.submit({"id": 1, "request_name": "w"})
    bare.wmlite("edit", "--workflow", "w", "--memory", 7601)
    assert bare.queue("RequestMemory") == {1: 7601}


def test_status_suggests_it_and_queued_jobs_follow_the_config(bare):
    jobs = nearly_alike(300)
    bare.submit(*jobs[:100])
    assert bare.json("status")["warnings"] == []
    bare.submit(*jobs[100:])
    assert "300 different requests, which slows a scheduler. With submit.round_up = 0.1" in " ".join(
        bare.wmlite("status").stdout.split()
    )
    bare.configure(ROUNDING)
    bare.cycle()
    assert bare.json("status")["warnings"] == []
    assert set(bare.queue("RequestMemory").values()) == {8000}
    bare.configure("")
    bare.cycle()
    assert bare.queue("RequestMemory") == {job["id"]: job["estimatedMemoryUsage"] for job in jobs}


@pytest.mark.parametrize("value", ["10", "-0.1", "nan"])
def test_it_must_be_a_fraction(bare, value):
    bare.configure(f"[submit]\nround_up = {value}")
    assert "round_up" in bare.wmlite("poll", "--once", status=2).stderr
