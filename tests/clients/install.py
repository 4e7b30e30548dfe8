"""The clients that are tried, and the environments in which they run. None of those has wmcore_lite itself."""

import subprocess
import sys
from pathlib import Path

ENVIRONMENTS = Path(__file__).parents[2] / ".venv-clients"
# Each has a scenario, `scenarios/with_NAME.py`.
CLIENTS = {
    "pycondor": "pycondor==0.6.1",
    "law": "law==0.1.21 luigi==3.8.1",
    "b2luigi": "b2luigi==1.2.5",
    "dask": "dask-jobqueue==0.9.0",
    "parsl": "parsl==2026.10.26",
    "snakemake": "snakemake==9.27.2 snakemake-executor-plugin-htcondor==0.3.0 htcondor==24.12.24",
    "toil": "toil==9.6.0 htcondor==24.0.24",
    "htmap": "htmap==0.6.1 htcondor==24.0.24",
}


def install(name):
    folder = ENVIRONMENTS / name
    stamp = folder / "installed"
    if stamp.exists() and stamp.read_text() == CLIENTS[name]:
        return
    print(f"Installing {CLIENTS[name]}", flush=True)
    subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--quiet", *CLIENTS[name].split()], check=True)
    stamp.write_text(CLIENTS[name])


if __name__ == "__main__":
    for name in sys.argv[1:] or CLIENTS:
        install(name)
