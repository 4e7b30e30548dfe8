import os

# Before the bindings load: no test may reach a pool that this host is configured for.
os.environ["CONDOR_CONFIG"] = "/dev/null"

import hypothesis
import pytest

from tests import real_pool

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def _pool_with_sites():
    with real_pool.started() as pool:
        yield pool


@pytest.fixture(scope="session")
def _pool_without_sites():
    with real_pool.started(sites=False) as pool:
        yield pool


@pytest.fixture
def condor(_pool_with_sites):
    """Real HTCondor with T1_US_FNAL (8 cores), T2_CH_CERN (4) and T2_DE_DESY (2)."""
    with _pool_with_sites.selected() as pool:
        yield pool


@pytest.fixture
def idle_condor(_pool_without_sites):
    """A real schedd with no machines, so that its jobs stay idle."""
    with _pool_without_sites.selected() as pool:
        yield pool
