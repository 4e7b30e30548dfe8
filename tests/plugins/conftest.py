import pytest

from tests import batch_pools
from tests.plugins.pbs.fake_pbs import cluster as fake_pbs


@pytest.fixture(scope="session", params=["slurm", "slurm24"])
def slurm(request):
    """Slurm 22.05 with a completion log, and 24.11 with accounting."""
    # A client gives up on a dead controller in about its message time-out.
    with batch_pools.started(request.param, "MessageTimeout=3") as cluster:
        yield cluster


@pytest.fixture(scope="session")
def gridengine():
    with batch_pools.started("gridengine") as cluster:
        yield cluster


@pytest.fixture
def pbs(tmp_path_factory):
    """The fake PBS. No queue starts jobs until a test says so."""
    with fake_pbs.started(tmp_path_factory.mktemp("pbs")) as cluster:
        for queue in fake_pbs.QUEUES:
            cluster.set_queue(queue, started="False")
        yield cluster
