"""Runs one job. It alone signals the job, which is its child, and so can hit no other process."""

import os
import signal
import sys
import time

from .server import Server, seconds


def main():
    folder, job_id = sys.argv[1:]
    with Server(folder) as server:
        job, speed = server.jobs[job_id], server.state["speed"]
    limits = job["Resource_List"]
    variables = {"PBS_JOBID": job_id, "PBS_QUEUE": job["queue"], "NCPUS": str(limits["ncpus"])}
    variables |= {"PATH": os.defpath, "TMPDIR": folder}
    if "array_index" in job:
        variables["PBS_ARRAY_INDEX"] = str(job["array_index"])
    os.chdir(folder)
    deadline = time.monotonic() + seconds(limits.get("walltime", "24:00:00")) / speed
    child = os.posix_spawn("/bin/sh", ["sh", job["script"]], variables, setsid=True)
    verdict = None
    # The child is not reaped until its group is dead, so that its id cannot have passed to another.
    while not verdict and not os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        if os.path.exists(server.path(f"delete.{job_id}")) or not os.path.exists(server.path("powered")):
            verdict = 91, "terminated by prod@pbs01", 271
        elif time.monotonic() > deadline:
            verdict = 93, "exceeded resource walltime", -29
        else:
            time.sleep(0.03)
    if verdict:
        os.killpg(child, signal.SIGTERM)
        time.sleep(0.05)
    os.killpg(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    code = 256 - code if code < 0 else code
    with Server(folder) as server:
        server.end(job_id, *(verdict or ((93, "failed", code) if code else (92, "finished", 0))))
