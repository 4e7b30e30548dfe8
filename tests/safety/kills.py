"""SIGKILLs of the agent and of the schedd on a real pool, while payloads write down each of their starts.

To run it at length: python -m tests.safety.kills AGENT_KILLS SCHEDD_KILLS
"""

import collections
import os
import random
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("CONDOR_CONFIG", "/dev/null")

import htcondor2

from tests import real_pool
from tests.desk import SITES, Desk

# Quick to notice a dead schedd and to reconnect, so that its jobs are not started again by HTCondor itself.
KNOBS = ("MASTER_BACKOFF_CONSTANT=1", "MASTER_BACKOFF_FACTOR=1", "MASTER_BACKOFF_CEILING=1", "CLAIM_WORKLIFE=600")
FACTORY_SIZE = 100


def add_jobs(desk, first, count):
    script = f"echo $WMLITE_JOB_ID >>{desk.folder}/starts"
    sites = list(SITES)
    desk.add(*(desk.job(n, sites[0], sites[n % 3], arguments=["-c", script]) for n in range(first, first + count)))


def kill_one_poller(desk, chance):
    """Most moments fall in its first cycle, which has jobs to submit."""
    with desk.spawn("poll") as poller:
        try:
            assert "polls every" in poller.stdout.readline()
            time.sleep(chance.choice([0.1, 0.2, 0.6]) * chance.random())
        finally:
            poller.kill()


def run_with_kills(pool, folder, agent_kills, schedd_kills, seed=0):
    desk, chance, jobs, cut_short = Desk(folder), random.Random(seed), 0, 0
    desk.configure("[agent]\npoll_interval = 0.02\n[retry]\nmax_retries = 0\n[timeouts]\nheld = 10")
    for turn in range(agent_kills):
        count = FACTORY_SIZE if turn % 50 == 5 else 2
        add_jobs(desk, jobs + 1, count)
        jobs += count
        if (turn + 1) * schedd_kills // agent_kills > turn * schedd_kills // agent_kills:
            with desk.spawn("poll") as poller:
                try:
                    poller.stdout.readline()
                    time.sleep(0.15 * chance.random())
                    pool.kill_schedd()
                finally:
                    poller.kill()
        else:
            kill_one_poller(desk, chance)
        cut_short += any("not confirmed" in (reason or "") for reason in desk.jobs("reason").values())
    real_pool.wait_until(lambda: desk.cycle(status=None) or desk.count("succeeded") + desk.count("failed") == jobs, 900)

    assert desk.count("succeeded") == jobs, [job for job in desk.jobs().values() if job["state"] != "succeeded"]
    real_pool.wait_until(lambda: not desk.listed())
    # A schedd that is killed as it files a job away writes that same batch job to its history again.
    records = {(ad["ClusterId"], ad["ProcId"]): ad for ad in htcondor2.Schedd().history(desk.mine)}.values()
    assert sorted(ad["WMAgent_JobID"] for ad in records) == list(range(1, jobs + 1))
    starts = collections.Counter(map(int, (folder / "starts").read_text().split()))
    assert sorted(starts) == list(range(1, jobs + 1))
    # Only HTCondor itself, which restarts a job whose shadow died, may have started a payload again.
    assert all(starts[ad["WMAgent_JobID"]] <= ad["NumShadowStarts"] for ad in records)
    return {"jobs": jobs, "kills that left a submit in doubt": cut_short, "restarts by HTCondor": starts.total() - jobs}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, real_pool.started(*KNOBS) as pool, pool.selected():
        print(run_with_kills(pool, Path(name), *map(int, sys.argv[1:])))
