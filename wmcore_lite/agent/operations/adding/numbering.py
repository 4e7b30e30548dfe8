"""Ids for the jobs that were given none."""

from collections.abc import Sequence

from msgspec.structs import replace

from wmcore_lite.jobs.job import Job
from wmcore_lite.store import Store
from wmcore_lite.store.names import Name

# What a job with no id is known by: its name, or else its content.
Key = Name | bytes


def name_of(job: Job) -> Name:
    return job.workflow or "", job.name or ""


def key_of(job: Job) -> Key:
    return name_of(job) if job.name else job.fingerprint()


class Numbering:
    """The finder of the id that a job had when it was added before, and the giver of new ones."""

    def __init__(self, store: Store, *, dry_run: bool) -> None:
        self._store = store
        self._dry_run = dry_run
        self._given: dict[Key, int] = {}  # Those that the store does not have yet.
        self._last_given = 0

    def recognised(self, jobs: Sequence[Job]) -> list[Job]:
        """The same jobs. Each that was added before has its id."""
        keys = [None if job.id else key_of(job) for job in jobs]
        ids = self._stored_ids({key for key in keys if key})
        return [replace(job, id=ids[key]) if key in ids else job for job, key in zip(jobs, keys, strict=True)]

    def numbered(self, jobs: Sequence[Job]) -> Sequence[Job]:
        """The same jobs, each with an id. Call it in the transaction that stores them, and then `note_stored`."""
        if all(job.id for job in jobs):
            return jobs
        keys = [None if job.id else key_of(job) for job in jobs]
        ids = self._stored_ids({key for key in keys if key})
        new = [key for key in dict.fromkeys(keys) if key and key not in ids]
        free = self._store.names.free_ids(len(new), self._last_given, {job.id for job in jobs})
        self._last_given = max(free, default=self._last_given)
        self._given.update(zip(new, free, strict=True))
        ids.update(zip(new, free, strict=True))
        return [replace(job, id=ids[key]) if key else job for job, key in zip(jobs, keys, strict=True)]

    def note_stored(self) -> None:
        if self._given and not self._dry_run:
            self._store.names.note_contents({job: key for key, job in self._given.items() if isinstance(key, bytes)})
            self._given.clear()

    def _stored_ids(self, keys: set[Key]) -> dict[Key | None, int]:
        names = self._store.names
        ids: dict[Key | None, int] = {key: self._given[key] for key in keys if key in self._given}
        for name, jobs in names.ids_by_name([key for key in keys if isinstance(key, tuple)]).items():
            ids[name] = jobs[0]
        for content, job in names.ids_by_content(key for key in keys if isinstance(key, bytes)).items():
            ids[content] = job
        return ids
