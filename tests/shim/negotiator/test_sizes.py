"""Jobs that differ only in size share an autocluster, and must be matched as if each had its own."""

import contextlib
import random

import pytest
from htcondor2 import JobAction

from tests.shim.conftest import Harness
from wmcore_lite.parameters.resources import RESIZING
from wmcore_lite.shim import Pool
from wmcore_lite.shim.common import ads
from wmcore_lite.shim.negotiator import sizes

SITES = ("A", "B", "C", "D")
REQUIREMENTS = (
    "true",
    "true",
    "true",
    "TARGET.Memory >= 2 * RequestMemory",
    "TARGET.Cpus != 3",
    "OriginalMemory > 999",
)
RANKS = (RESIZING["rank"], 'TARGET.GLIDEIN_CMSSite == "B"', "TARGET.Disk % (RequestMemory + 1)")
STARTS = ({}, {}, {}, {"Requirements": True})
OUTCOME = ("ClusterId", "ProcId", "LastRemoteHost", "CpusProvisioned", "MemoryProvisioned", "DiskProvisioned")


def add_site(pool, rng, site):
    cores = rng.choice([4, 8])
    memory = rng.choice([3000, 8000])
    disk = rng.choice([9000, 90_000])
    pool.add_site(site, cores, memory=memory, disk=disk, machines=rng.randint(1, 3), attributes=rng.choice(STARTS))


def random_job(rng):
    return {
        "My.OriginalCpus": str(rng.choice([1, 1, 2])),
        "My.OriginalMemory": str(rng.choice([500, 1000, rng.randint(1, 4000), 9000])),
        "My.OriginalMaxWallTimeMins": str(rng.randint(1, 9)),
        "My.DESIRED_Sites": rng.choice(['"A,B,C,D"', '"A,B,C,D"', '"B,D"']),
        "request_disk": str(rng.choice([1000, 1000, rng.randint(1, 12_000)])),
        "priority": rng.choice("001"),
    }


def submit_some(harness, rng):
    commands = {
        "My.WMCore_ResizeJob": rng.choice(["false", "false", "false", "true"]),
        "My.MinCores": "1",
        "My.MaxCores": "4",
        "My.ExtraMemory": "500",
        "My.EstimatedSingleCoreMins": "9",
        "requirements": rng.choice(REQUIREMENTS),
        "rank": rng.choice(RANKS),
    }
    jobs = [random_job(rng) for _ in range(rng.randint(1, 30))]
    columns = {key: key.replace(".", "_") + "_" for key in jobs[0]}
    commands |= {key: f"$({column})" for key, column in columns.items()}
    rows = [{column: job[key] for key, column in columns.items()} for job in jobs]
    harness.submit(RESIZING | commands, rows=rows)


def random_history(seed):
    """All that can be seen of where and when the jobs ran."""
    rng = random.Random(seed)
    seen = []
    with contextlib.closing(Pool(auto_machines=seed % 5 == 0)) as pool:
        harness = Harness(pool.schedd(), pool)
        start = pool.now()
        add_site(pool, rng, "A")
        for site in SITES[1:] * 2:
            submit_some(harness, rng)
            pool.advance(rng.choice([0, 60, 200]))
            if rng.random() < 0.5:
                add_site(pool, rng, site)
            harness.schedd.act(rng.choice([JobAction.Hold, JobAction.Release]), f"ProcId % 7 == {rng.randrange(7)}")
            harness.schedd.edit(f"ProcId == {rng.randrange(9)} || ProcId == 0", "OriginalMemory", "300")
            seen.append(pool.unmatched())
        pool.advance(100_000)
        for ad in harness.schedd.history():
            seen.append([ad["JobCurrentStartDate"] - start, *(ad[name] for name in OUTCOME)])
    return seen


@pytest.mark.parametrize("seed", range(25))
def test_numbers_and_the_classad_engine_make_the_same_matches(seed, monkeypatch):
    by_numbers = random_history(seed)
    monkeypatch.setattr(sizes, "size_of", lambda job, cpus: None)
    assert random_history(seed) == by_numbers


def test_more_sizes_take_no_more_matching_of_ads(sim, monkeypatch):
    sim.pool.add_site("A", cores=4)
    matched = []
    evaluate_in = ads.evaluate_in

    def spy(text, my, target=None):
        if text == "MY.Requirements":
            matched.append(text)
        return evaluate_in(text, my, target)

    monkeypatch.setattr(ads, "evaluate_in", spy)
    fixed = {"My.WMCore_ResizeJob": "false", "My.OriginalCpus": "1", "My.MinCores": "1", "My.MaxCores": "1"}
    fixed |= {"My.ExtraMemory": "0"}
    own = {"My.OriginalMemory": "1000 + $(ProcId)", "request_disk": "1$(ProcId)"}
    sim.submit(RESIZING | fixed | own, count=100)
    sim.pool.advance(100_000)
    assert len(sim.schedd.history()) == 100
    assert len(matched) == 2
