"""Where a job's files are."""

import os

from wmcore_lite.config.schema import Config
from wmcore_lite.jobs.job import Job
from wmcore_lite.parameters.payload import Payload


def job_folder(config: Config, job: Job) -> str:
    return job.cache_dir or own_folder(config, job.id)


def own_folder(config: Config, job_id: int) -> str:
    # A thousand to a parent, so that no folder grows too large to list.
    return f"{config.jobs_folder}/{job_id // 1000}/{job_id}"


class Preparer:
    """Checks and makes what a job needs on disk. A scheduler would accept it without, and then hold it."""

    def __init__(self) -> None:
        self._present: set[str] = set()

    def fault(self, payload: Payload, job: Job) -> str | None:
        if payload.executable is None:
            return "It names no executable, and the config has no submit.executable"
        if job.transfer_executable and self._missing(payload.executable):
            return f"Its executable {payload.executable} does not exist"
        for path in payload.input_files:
            if "://" not in path and self._missing(path):
                return f"Its input file {path} does not exist"
        return None

    def _missing(self, path: str) -> bool:
        if path not in self._present and os.path.exists(path):
            self._present.add(path)
        return path not in self._present

    def make(self, folder: str) -> None:
        if folder not in self._present:
            try:
                os.mkdir(folder)
            except (FileNotFoundError, FileExistsError):
                os.makedirs(folder, exist_ok=True)
            self._present.add(folder)
