import contextlib

import htcondor2
import pytest

from tests.desk import CERN, FNAL
from wmcore_lite.shim import Pool
from wmcore_lite.shim.schedd.faults import Faults
from wmcore_lite.testing.conformance import Scheduler, Staging, Suite

SITES = {FNAL: 8, CERN: 4}
# HTCondor leaves wall time to the pool's policy. Here a minute lasts two seconds.
POLICY = {"attributes": {"PeriodicRemove": "JobStatus == 2 && time() - EnteredCurrentStatus > 2 * MaxWallTimeMins"}}


class TestShim(Suite, Staging):
    @pytest.fixture
    def scheduler(self, tmp_path, monkeypatch):
        def remove(batch_id):
            with contextlib.closing(Pool(tmp_path / "state/backends/main/local", execute=True)) as pool:
                pool.schedd().act(htcondor2.JobAction.Remove, [batch_id])

        def refuse(*_):
            raise htcondor2.HTCondorException("Failed to connect to schedd")

        @contextlib.contextmanager
        def outage():
            with monkeypatch.context() as patch:
                patch.setattr(Faults, "around", refuse)
                yield

        backend = {"plugin": "local", "machines": [{"site": site, "cores": cores} for site, cores in SITES.items()]}
        return Scheduler(backend=backend, sites=SITES, remove=remove, outage=outage, submit=POLICY)


@pytest.mark.real
class TestHTCondor(Suite, Staging):
    @pytest.fixture
    def scheduler(self, condor):
        def remove(batch_id):
            assert condor.tool("condor_rm", batch_id).returncode == 0

        backend = {"plugin": "htcondor"}
        return Scheduler(backend=backend, sites=SITES, remove=remove, outage=condor.schedd_stopped, submit=POLICY)
