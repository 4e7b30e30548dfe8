"""Where a job's files are."""

import re

from wmcore_lite.config.schema import Config
from wmcore_lite.jobs.job import Job

# In a job's folder: the logs of its attempts and commands, and what earlier attempts left.
AGENTS_FILES = re.compile(r"job\.\d+\.\d+\.(out|err|pre|post)|attempt\.\d+")


def job_folder(config: Config, job: Job) -> str:
    return job.cache_dir or own_folder(config, job.id)


def own_folder(config: Config, job_id: int) -> str:
    # A thousand to a parent, so that no folder grows too large to list.
    return f"{config.jobs_folder}/{job_id // 1000}/{job_id}"
