"""Fixtures: a desk over each kind of schedd."""

import pytest

from tests.command import Command
from tests.desk import SITES, SPOOLING, Desk
from tests.plugins.pbs.fake_pbs import cluster as fake_pbs
from wmcore_lite.shim import installed

REAL = pytest.param("real", marks=pytest.mark.real)
LOCAL = '[backends.main]\nplugin = "local"\n' + "".join(
    f'[[backends.main.machines]]\nsite = "{site}"\ncores = {cores}\n' for site, cores in SITES.items()
)


def on_real(*names):
    return [pytest.param(name, marks=pytest.mark.real) for name in names]


@pytest.fixture
def pool(monkeypatch):
    with installed(runtime="30") as pool:
        yield pool
        monkeypatch.undo()  # A test's own patches of the bindings lie on top of the shim's.


@pytest.fixture
def bare(pool, tmp_path):
    """The shim with no machines."""
    return Desk(tmp_path, pool)


@pytest.fixture
def fake(bare):
    """The shim with the real pool's three sites."""
    for site, cores in SITES.items():
        bare.pool.add_site(site, cores)
    return bare


@pytest.fixture
def real(condor, tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def spooled(condor, hidden_folder):
    """The real pool, which sees none of the desk's files."""
    return Desk(hidden_folder, backends=SPOOLING)


@pytest.fixture
def on_slurm(newer_slurm, tmp_path):
    return Desk(tmp_path, backends=newer_slurm.table())


@pytest.fixture
def on_gridengine(gridengine, tmp_path):
    return Desk(tmp_path, backends=gridengine.table())


@pytest.fixture
def on_pbs(tmp_path_factory, tmp_path):
    with fake_pbs.started(tmp_path_factory.mktemp("pbs")) as cluster:
        yield Desk(tmp_path, backends=f'[backends.main]\nplugin = "pbs"\ncommands = "{cluster.bin}"\n')


@pytest.fixture
def real_idle(idle_condor, tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def local(tmp_path):
    return Desk(tmp_path, backends=LOCAL)


@pytest.fixture(params=["shim", REAL])
def idle(request):
    """Jobs stay in the queue."""
    return request.getfixturevalue({"shim": "bare", "real": "real_idle"}[request.param])


@pytest.fixture(params=["shim", REAL])
def desk(request):
    """Jobs start and end."""
    return request.getfixturevalue({"shim": "fake", "real": "real"}[request.param])


@pytest.fixture(params=["local", REAL])
def executing(request):
    """Payloads really run."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def wmlite(tmp_path):
    return Command(tmp_path.resolve())
