"""A cluster of one worker, which is removed from the queue at the end."""

import os
import subprocess
import time

from dask.distributed import Client
from dask_jobqueue import HTCondorCluster


def place():
    return {"HTCondor": "in a job"}.get(os.environ.get("BATCH_SYSTEM"))


if __name__ == "__main__":
    loopback = {"scheduler_options": {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    loopback["worker_extra_args"] = ["--host", "127.0.0.1", "--no-dashboard"]
    with HTCondorCluster(cores=1, memory="1GB", disk="100MB", **loopback) as cluster, Client(cluster) as client:
        cluster.scale(1)
        total = client.submit(sum, client.map(pow, [1, 2, 3], [2, 2, 2])).result(120)
        where = client.submit(place).result(60)
    while subprocess.check_output(["condor_q", "-constraint", "!isUndefined(JobId)", "-af", "ClusterId"]):
        time.sleep(0.5)
    print("result:", total, where)
