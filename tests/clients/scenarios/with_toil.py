"""A job with three children and a follow-on, through the first-generation bindings."""

import os

from toil.common import Toil
from toil.job import Job

SMALL = {"memory": "300M", "disk": "10M", "cores": 1}


def square(number):
    return number**2


def report(squares):
    return sum(squares), {"HTCondor": "in a job"}.get(os.environ.get("BATCH_SYSTEM"))


def start(job):
    squares = [job.addChildFn(square, number, **SMALL).rv() for number in (1, 2, 3)]
    return job.addFollowOnFn(report, squares, **SMALL).rv()


if __name__ == "__main__":
    options = Job.Runner.getDefaultOptions(os.path.abspath("job-store"))
    options.batchSystem = "htcondor"
    options.workDir = os.getcwd()
    options.statePollingWait = 1
    options.retryCount = 0
    with Toil(options) as toil:
        print("result:", *toil.start(Job.wrapJobFn(start, **SMALL)))
