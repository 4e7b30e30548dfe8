import pytest

from tests import batch_pools


@pytest.fixture(scope="session")
def slurm():
    # A client gives up on a dead controller in about its message time-out.
    with batch_pools.started("slurm", "MessageTimeout=3") as cluster:
        yield cluster


@pytest.fixture(scope="session")
def gridengine():
    with batch_pools.started("gridengine") as cluster:
        yield cluster
