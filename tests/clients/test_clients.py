"""Other projects' clients, unchanged, on the fake pool and on a real one. `make test-clients` runs these.

Each scenario works in the folder that it is started in, and prints its result last.
"""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests import real_pool
from tests.clients.install import CLIENTS, ENVIRONMENTS
from wmcore_lite.shim.common.programs import PROGRAMS

pytestmark = pytest.mark.client

SECONDS_ALLOWED = 240
RESULTS = {
    "pycondor": "9 16 25 after 2 tries",
    "law": "0 1 4",
    "b2luigi": "0 1 4",
    "dask": "14 in a job",
    "parsl": "14 in a job",
    "snakemake": "4 9",
    "toil": "14 in a job",
    "htmap": "[0, 1, 4] and ZeroDivisionError",
}


@pytest.fixture(scope="module")
def real_environment(tmp_path_factory):
    tools = tmp_path_factory.mktemp("tools")
    knobs = ("DAGMAN_USE_STRICT=0", "DAGMAN_USER_LOG_SCAN_INTERVAL=1", "MachineMaxVacateTime=1")
    with real_pool.started(*knobs) as pool:
        in_pool = shlex.join([str(real_pool.SCRIPT), "exec", str(pool.folder)])
        for name in PROGRAMS.keys() - {"condor_dagman"}:
            (tools / name).write_text(f'#!/bin/sh\nexec {in_pool} /usr/bin/{name} "$@"\n')
            (tools / name).chmod(0o755)
        yield {"CONDOR_CONFIG": str(pool.config), "PATH": f"{tools}:{os.environ['PATH']}"}


def output_of(command, folder, environment):
    log = folder / "scenario.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        status = process.wait(SECONDS_ALLOWED)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        status = process.wait()
    assert status == 0, log.read_text()[-5000:]
    return log.read_text()


@pytest.mark.parametrize("name", os.environ.get("CLIENTS", "").split() or CLIENTS)
@pytest.mark.parametrize("pool", ["fake", "real"])
def test_the_client_gets_its_work_done(name, pool, request, tmp_path):
    programs = ENVIRONMENTS / name / "bin"
    command = [programs / "python", Path(__file__).with_name("scenarios") / f"with_{name}.py"]
    environment = os.environ | {"HOME": str(tmp_path)}
    if pool == "fake":
        command = [Path(sys.executable).with_name("wmlite"), "fake-pool", "--", *command]
    else:
        environment |= request.getfixturevalue("real_environment")
    environment["PATH"] = f"{programs}:{environment['PATH']}"
    assert f"result: {RESULTS[name]}\n" in output_of(command, tmp_path, environment)
