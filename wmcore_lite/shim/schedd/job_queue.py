"""The queue in memory, kept equal to the database one transaction at a time."""

import contextlib
import dataclasses
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import htcondor2

from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.common.records import Cluster, Job, JobId
from wmcore_lite.shim.schedd import event_log
from wmcore_lite.shim.schedd.database import Database, Header
from wmcore_lite.shim.schedd.queue_index import QueueIndex

_NOTHING_READ = -1


class JobQueue:
    """The clusters and jobs of one schedd, and the pool's clock.

    Everything but `now`, `stored` and `close` belongs inside `reading()` or `writing()`.
    """

    def __init__(self, folder: Path | None, *, wall_clock: bool) -> None:
        self.database = Database(folder, executes=wall_clock, clock=int(time.time()))
        self.clusters: dict[int, Cluster] = {}
        self.factories: dict[int, Cluster] = {}
        self.size = 0
        self.index = QueueIndex()
        self._cluster_at_edit_error: int | None = None
        self.wall_clock = wall_clock
        self._lock = threading.RLock()
        # A fork has only a copy of a queue that is in memory.
        self._only_process = None if folder else os.getpid()
        self._header = Header(_NOTHING_READ, 0, 0, 0)
        self._revision_read = _NOTHING_READ
        self._next_revision = 0
        self._in_transaction = False
        self._unsaved_jobs: dict[JobId, Job] = {}
        self._unsaved_clusters: dict[int, Cluster] = {}
        self._changes: set[JobId] = set()
        self._events: list[tuple[Path, str]] = []

    @property
    def lock(self) -> contextlib.AbstractContextManager[object]:
        """What keeps the threads of one process from using the pool at once."""
        if self._is_copy:
            raise NotSimulatedError("Using a pool's own methods in a fork, rather than those of htcondor2,")
        return self._lock

    @property
    def _is_copy(self) -> bool:
        return self._only_process is not None and self._only_process != os.getpid()

    def close(self) -> None:
        if self._is_copy:
            return
        with self._lock:
            self.database.close()

    def now(self) -> float:
        if self.wall_clock:
            return time.time()
        with self.lock:
            if self._in_transaction:
                return self._header.clock
            return self.database.header().clock

    def set_clock(self, now: float) -> None:
        self._header.clock = now

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        with self._transaction(write=False):
            yield

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Whoever changes a job or a cluster in here must then `save` it."""
        with self._transaction(write=True):
            before = dataclasses.replace(self._header)
            self._next_revision = before.revision + 1
            # Until the commit, memory is ahead of the database: if it fails, everything is read again.
            self._revision_read = _NOTHING_READ
            try:
                yield
            except htcondor2.HTCondorException:
                # A refusal comes before any change, and should not cost a reload.
                if not self._unsaved_jobs and not self._unsaved_clusters:
                    self._revision_read = before.revision
                raise
            if self._unsaved_jobs or self._unsaved_clusters or self._header != before:
                self._header.revision = self._next_revision
                self._save()

    @contextlib.contextmanager
    def stored(self, *, write: bool) -> Iterator[Database]:
        """A transaction on the history alone. It reads no live job, however many there are."""
        with self.lock, self.database.transaction(write=write):
            yield self.database

    @contextlib.contextmanager
    def _transaction(self, *, write: bool) -> Iterator[None]:
        with self.lock:
            try:
                with self.database.transaction(write=write):
                    self._catch_up()
                    self._in_transaction = True
                    yield
                self._revision_read = self._header.revision
                if self._events:
                    event_log.write(self._events)
            finally:
                self._events.clear()
                self._in_transaction = False

    def _save(self) -> None:
        self.database.save_header(self._header)
        self.database.save_clusters(self._unsaved_clusters.values(), self._header.revision)
        self.database.save_jobs(self._unsaved_jobs.values(), self._header.revision)
        self._unsaved_jobs.clear()
        self._unsaved_clusters.clear()

    def _catch_up(self) -> None:
        self._header = self.database.header()
        since = self._revision_read
        # If this reading fails half way, the next starts afresh.
        self._revision_read = _NOTHING_READ
        if since < self._header.history_cleared:
            self._forget_everything()
            self._read_live(_NOTHING_READ)
        elif since != self._header.revision:
            self._read_departed(since)
            self._read_live(since)
        self._revision_read = self._header.revision

    def _forget_everything(self) -> None:
        self.report_all_as_changed()
        self.clusters = {}
        self.factories = {}
        self.size = 0
        self.index = QueueIndex()
        self._unsaved_jobs = {}
        self._unsaved_clusters = {}

    def _read_departed(self, since: int) -> None:
        for job_id in self.database.departures_since(since):
            job = self.get(job_id)
            if job:
                self._drop(job)
        for cluster in self.database.finished_clusters_since(since):
            self.clusters.pop(cluster, None)
            self.factories.pop(cluster, None)

    def _read_live(self, since: int) -> None:
        for stored in self.database.live_clusters_since(since):
            cluster = self.clusters.setdefault(stored.id, stored)
            cluster.factory = stored.factory
            self._index_factory(cluster)
        for (cluster_id, proc), proc_ad, claim in self.database.jobs_since(since):
            self._put(Job(self.clusters[cluster_id], proc, proc_ad, claim))

    def _index_factory(self, cluster: Cluster) -> None:
        if cluster.factory and not cluster.factory.exhausted:
            self.factories[cluster.id] = cluster
        else:
            self.factories.pop(cluster.id, None)

    def _put(self, job: Job) -> None:
        if job.proc not in job.cluster.jobs:
            self.size += 1
        job.cluster.jobs[job.proc] = job
        self.index.put(job)
        self._changes.add(job.id)

    def _drop(self, job: Job) -> None:
        del job.cluster.jobs[job.proc]
        self.size -= 1
        self.index.drop(job)
        self._changes.add(job.id)

    def get(self, job_id: JobId) -> Job | None:
        cluster = self.clusters.get(job_id[0])
        if cluster is None:
            return None
        return cluster.jobs.get(job_id[1])

    def jobs(self) -> Iterator[Job]:
        for cluster in self.clusters.values():
            yield from cluster.jobs.values()

    def next_cluster_id(self) -> int:
        self._header.last_cluster += 1
        return self._header.last_cluster

    def reports_edit_error(self) -> bool:
        """A schedd has room for one deferred error, and only a submission makes room again."""
        has_room = self._cluster_at_edit_error != self._header.last_cluster
        self._cluster_at_edit_error = self._header.last_cluster
        return has_room

    def save_cluster(self, cluster: Cluster) -> None:
        self.clusters[cluster.id] = cluster
        self._unsaved_clusters[cluster.id] = cluster
        self._index_factory(cluster)
        if cluster.finished:
            del self.clusters[cluster.id]

    def save(self, job: Job) -> None:
        self._put(job)
        self._unsaved_jobs[job.id] = job
        self._take_events(job)

    def _take_events(self, job: Job) -> None:
        self._events += job.events
        job.events = ()

    def archive(self, job: Job) -> None:
        """Move a job from the queue to the history."""
        job.set(JobFinishedHookDone=int(self.now()))
        self._drop(job)
        self._unsaved_jobs.pop(job.id, None)
        self._take_events(job)
        self._header.revision = self._next_revision
        self.database.archive(job, self._next_revision)
        if job.cluster.finished:
            self.save_cluster(job.cluster)

    def clear_history(self) -> None:
        self.database.clear_history()
        self._header.history_cleared = self._next_revision

    def take_changes(self) -> set[JobId]:
        """The jobs that came, changed or left since the last call, in any process."""
        changes = self._changes
        self._changes = set()
        return changes

    def report_all_as_changed(self) -> None:
        self._changes.update(job.id for job in self.jobs())
