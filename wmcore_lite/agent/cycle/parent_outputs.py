"""The files that a job takes from its parents' folders."""

import functools
import glob
import os

from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.folders import AGENTS_FILES, job_folder, own_folder
from wmcore_lite.batches import batches
from wmcore_lite.jobs import values
from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.states import State

_SPECS_AT_ONCE = 2000


class ParentOutputs:
    """The finder of those files for one batch, whose jobs often have the same parents."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._folders = functools.cache(self._parents_folders)
        self._files = functools.cache(self._matches)

    def of(self, job: Job) -> list[str]:
        """Raises ValueError if no parent has left what the job names."""
        gate = self._backend.store.gates.gates_of([job.id])[job.id]
        found: list[str] = []
        for pattern in job.parent_outputs:
            files = self._files(gate, pattern)
            if not files:
                raise ValueError(f"None of its parents has left {pattern}, which its parent_outputs names")
            found += files
        return list(dict.fromkeys(found))

    def _parents_folders(self, gate: int) -> list[str]:
        store = self._backend.store
        config = self._backend.config
        parents = store.gates.parents([gate])[gate]
        folders: dict[str, None] = {}
        for ids in batches([*parents.jobs, *store.gates.jobs_of(parents.tasks, tuple(State))], _SPECS_AT_ONCE):
            specs = store.jobs.specs(ids)
            for number in ids:
                folders[job_folder(config, specs[number]) if number in specs else own_folder(config, number)] = None
        return list(folders)

    def _matches(self, gate: int, pattern: str) -> list[str]:
        files = []
        for folder in self._folders(gate):
            for name in sorted(glob.glob(pattern, root_dir=folder)):
                if not AGENTS_FILES.fullmatch(name.partition("/")[0]):
                    files.append(_transferable(os.path.join(folder, name)))
        return files


def _transferable(path: str) -> str:
    try:
        (checked,) = values.paths([path])
    except ValueError as error:
        raise ValueError(f"Its parent's output {path!r} cannot be sent: {error}") from None
    return checked
