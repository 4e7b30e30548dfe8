import contextlib

import htcondor2
import pytest

from tests.real_pool import wait_until
from wmcore_lite.shim import Pool, installed

SITES = {"T1_US_FNAL": 8, "T2_CH_CERN": 4, "T2_DE_DESY": 2}
REAL = pytest.param("real", marks=pytest.mark.real)


class Harness:
    """The few steps that every test takes, on the shim (with its `pool`) or on real HTCondor."""

    def __init__(self, schedd, pool=None, folder=None):
        self.schedd = schedd
        self.pool = pool
        self.folder = folder

    def submit(self, commands=None, *, rows=None, **options):
        defaults = {"executable": "/bin/true", "should_transfer_files": "YES"}
        if self.folder:
            defaults["initialdir"] = str(self.folder)
        if rows is not None:
            options["itemdata"] = iter(rows)
        return self.schedd.submit(htcondor2.Submit(defaults | (commands or {})), **options).cluster()

    def submit_script(self, body, commands=None, **options):
        script = self.folder / f"job{len(list(self.folder.glob('job*.sh')))}.sh"
        script.write_text(f"#!/bin/sh\n{body}\n")
        return self.submit({"executable": str(script)} | (commands or {}), **options)

    def queued(self, cluster):
        return sorted(self.schedd.query(f"ClusterId == {cluster}"), key=lambda ad: ad["ProcId"])

    def values(self, cluster, name):
        return [ad.eval(name) if name in ad else None for ad in self.queued(cluster)]

    def until(self, condition):
        def advanced():
            if self.pool:
                self.pool.advance(0)
            return condition()

        return wait_until(advanced, pause=0.02 if self.pool else 0.2)

    def ended(self, cluster):
        return self.until(lambda: self.schedd.history(f"ClusterId == {cluster}", match=1))[0]

    def held(self, cluster):
        return self.until(lambda: self.schedd.query(f"ClusterId == {cluster} && JobStatus == 5"))[0]


@pytest.fixture
def pool():
    with contextlib.closing(Pool()) as pool:
        yield pool


@pytest.fixture
def sim(pool):
    return Harness(pool.schedd(), pool)


@pytest.fixture(params=["shim", REAL])
def idle(request):
    """A schedd with no machines."""
    if request.param == "real":
        request.getfixturevalue("idle_condor")
        yield Harness(htcondor2.Schedd())
    else:
        with installed() as pool:
            yield Harness(htcondor2.Schedd(), pool)


@pytest.fixture
def local(tmp_path):
    with contextlib.closing(Pool(tmp_path / "pool", execute=True)) as pool:
        for site, cores in SITES.items():
            pool.add_site(site, cores)
        harness = Harness(pool.schedd(), pool, tmp_path)
        yield harness
        harness.schedd.act(htcondor2.JobAction.Remove, "true")
        harness.until(lambda: not harness.schedd.query())


@pytest.fixture(params=["shim", REAL])
def running(request, tmp_path):
    """A pool of three sites that runs payloads."""
    if request.param == "shim":
        return request.getfixturevalue("local")
    request.getfixturevalue("condor")
    return Harness(htcondor2.Schedd(), folder=tmp_path)
