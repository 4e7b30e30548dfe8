"""A parser remembers values that it has checked. That must never show in a result, nor fill the memory."""

import enum
import random
import tracemalloc
from pathlib import Path

import msgspec
import pytest

from wmcore_lite.errors import InvalidJobError
from wmcore_lite.jobs.parsing import JobParser

Site = enum.Enum("Site", {"A": "T1_A"}, type=str)  # Its member equals "T1_A", and prints as "Site.A".

KEYS = (
    *("name", "request_name", "workflow", "task_type", "taskType", "jobType", "numberOfCores", "NUMBER_OF_CORES"),
    *("possibleSites", "potentialSites", "possiblePSN", "swVersion", "resizeJob", "estimatedJobTime", "arguments"),
    *("jobExtraMatchRequirements", "environment", "cache_dir", "sandbox", "input_files", "mask"),
)
# The values of a row are equal, or nearly so, and yet may be read differently.
LOOKALIKES = (
    (1, 1.0, True, "1"),
    (0, 0.0, -0.0, False, "", None),
    ([1], [1.0], [True], ["1"]),
    ({"A": 1}, {"A": 1.0}, {"A": True}),
    ("T1_A", "t1_a", Site.A),
    (["T1_A"], ("T1_A",), [Site.A], [["T1_A"]]),
    ("a,b", ["a,b"], ["a", "b"]),
)
FOLDERS = (Path("/one"), Path("/two"))
SITES = ["T1_A"]


def outcome(parser, job_dict, folder):
    try:
        job = parser.parse(job_dict, folder)
    except InvalidJobError as error:
        return str(error)
    return msgspec.json.encode(job), job.fingerprint()


@pytest.mark.parametrize("seed", range(5))
def test_a_job_does_not_depend_on_the_jobs_before_it(seed):
    rng = random.Random(seed)
    parser = JobParser(SITES)
    for _ in range(100):
        choices = {key: rng.choice(LOOKALIKES) for key in rng.sample(KEYS, rng.randint(1, 3))}
        for _ in range(6):
            job_dict = {"id": 1} | {key: rng.choice(row) for key, row in choices.items()}
            folder = rng.choice(FOLDERS)
            assert outcome(parser, job_dict, folder) == outcome(JobParser(SITES), job_dict, folder), job_dict


def test_a_list_of_sites_does_not_depend_on_what_other_parsers_have_read():
    def sites(listed):
        return JobParser().parse({"id": 1, "possibleSites": listed}, FOLDERS[0]).possible_sites

    assert (sites([1]), sites([1.0])) == (("1",), ("1.0",))
    assert (sites(["T1_A"]), sites([Site.A])) == (("T1_A",), ("Site.A",))
    with pytest.raises(InvalidJobError, match="expected text, got True"):
        sites([True])


def test_a_caller_may_change_its_dict_for_the_next_job():
    parser = JobParser()
    job_dict = {"id": 1, "arguments": ["a"], "environment": {"A": "a"}}
    first = parser.parse(job_dict, FOLDERS[0])
    job_dict["arguments"].append("b")
    job_dict["environment"]["A"] = "b"
    second = parser.parse(job_dict, FOLDERS[0])
    assert (first.arguments, first.environment) == (("a",), {"A": "a"})
    assert (second.arguments, second.environment) == (("a", "b"), {"A": "b"})


def test_memory_does_not_grow_with_long_keys_and_values():
    parser = JobParser(SITES)
    tracemalloc.start()
    try:
        for number in range(1, 301):
            long = f"{number}{' ' * 90_000}x"
            padded_site = f"T2_{number}{' ' * 90_000}"
            job_dict = {"id": number, "name": long, "cache_dir": long, "possibleSites": [padded_site]}
            job_dict["mask" + "_" * (90_000 + number)] = 1
            parser.parse(job_dict, FOLDERS[0])
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 15_000_000  # The jobs come to over 100 MB.
