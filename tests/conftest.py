import importlib.metadata
import os
import tempfile
from pathlib import Path

# Before the bindings load: no test may reach a pool that this host is configured for.
os.environ["CONDOR_CONFIG"] = "/dev/null"

import hypothesis
import pytest

from tests import batch_pools, real_pool
from tests.containers import apptainer_bin

pytest_plugins = ["tests.desks"]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Count a skipped test as a failure.")


def pytest_collection_modifyitems(config, items):
    """HTCondor 25 has no first-generation package. Its tests are deselected, since CI counts a skip as a failure."""
    if importlib.metadata.version("htcondor").startswith("24."):
        return
    absent = [item for item in items if item.get_closest_marker("first_generation")]
    config.hook.pytest_deselected(items=absent)
    items[:] = [item for item in items if item not in absent]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips") and not item.get_closest_marker("outside_data"):
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _no_ambient_agent(monkeypatch):
    for name in ("WMLITE_STATE", "WMLITE_CONFIG", "WMAGENT_CONFIG"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def hidden_root():
    """A folder of which the real pool with sites sees nothing."""
    with tempfile.TemporaryDirectory(prefix="hidden-") as folder:
        yield Path(folder)


@pytest.fixture
def hidden_folder(hidden_root):
    return Path(tempfile.mkdtemp(dir=hidden_root))


@pytest.fixture
def apptainer(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{apptainer_bin()}")


@pytest.fixture(scope="session")
def pool_with_sites(hidden_root):
    # A slot whose job lacked an output file would otherwise vacate for ten minutes.
    # The tests' self-signed proxy can be copied, but not delegated.
    knobs = ("MachineMaxVacateTime=1", "PERIODIC_EXPR_INTERVAL=2", "DELEGATE_JOB_GSI_CREDENTIALS=false")
    with real_pool.started(*knobs, f"SINGULARITY={apptainer_bin()}/apptainer", hide=hidden_root) as pool:
        yield pool


@pytest.fixture(scope="session")
def newer_slurm():
    with batch_pools.started("slurm24") as cluster:
        yield cluster


@pytest.fixture(scope="session")
def pool_without_sites():
    with real_pool.started(sites=False) as pool:
        yield pool


@pytest.fixture
def condor(pool_with_sites):
    """Real HTCondor with T1_US_FNAL (8 cores), T2_CH_CERN (4) and T2_DE_DESY (2)."""
    with pool_with_sites.selected() as pool:
        yield pool


@pytest.fixture
def idle_condor(pool_without_sites):
    """A real schedd with no machines, so that its jobs stay idle."""
    with pool_without_sites.selected() as pool:
        yield pool
