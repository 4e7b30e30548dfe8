"""How jobs enter the queue: at once, or from a factory as limits allow."""

import htcondor2

from wmcore_lite.shim.common.records import Cluster, Factory, Job, NewCluster, Status
from wmcore_lite.shim.schedd import event_log, job_sets
from wmcore_lite.shim.schedd.job_queue import JobQueue
from wmcore_lite.shim.schedd.spooling import Spooling

# The codes with which a schedd refuses another job.
_MAX_JOBS_PER_OWNER = -3
_MAX_JOBS_PER_SUBMISSION = -4


class Admission:
    """The way into the queue, with the schedd's limits on the number of jobs."""

    def __init__(self, queue: JobQueue, spooling: Spooling) -> None:
        self.max_jobs = 100_000
        self.max_jobs_per_submission = 20_000
        self.materialize_per_advance: int | None = None
        self._queue = queue
        self._spooling = spooling

    def admit(self, new_clusters: list[NewCluster]) -> None:
        """A factory is never refused: it waits for room."""
        self._check_limits(sum(len(new.proc_ads) for new in new_clusters if new.cluster.factory is None))
        for new_cluster in new_clusters:
            self._admit(new_cluster)
        self.top_up()

    def _admit(self, new_cluster: NewCluster) -> None:
        cluster = new_cluster.cluster
        job_sets.join(self._queue, cluster)
        if cluster.factory is None:
            for proc, proc_ad in enumerate(new_cluster.proc_ads):
                job = Job(cluster, proc, proc_ad)
                if new_cluster.spooled:
                    self._spooling.move_to_spool(job)
                self._enqueue(job)
        else:
            self._queue.database.save_unmaterialized(cluster.id, new_cluster.proc_ads)
        self._queue.save_cluster(cluster)

    def _check_limits(self, count: int) -> None:
        room = max(self.max_jobs - self._queue.size, 0)
        allowed, code = min((room, _MAX_JOBS_PER_OWNER), (self.max_jobs_per_submission, _MAX_JOBS_PER_SUBMISSION))
        if count > allowed:
            raise htcondor2.HTCondorException(f"expected next ProcId to be {allowed}, but Schedd says {code}")

    def _enqueue(self, job: Job) -> None:
        if event_log.has_log(job):
            event_log.submitted(job, self._queue.now())
        self._queue.save(job)

    def begin_advance(self) -> None:
        """Where factories are paced, they add their jobs only here."""
        if self.materialize_per_advance is not None:
            self._materialize(self.materialize_per_advance)

    def top_up(self) -> None:
        """Where factories are not paced, they add all the jobs that they may."""
        if self.materialize_per_advance is None:
            self._materialize(self.max_jobs)

    def _materialize(self, allowance: int) -> None:
        allowance = min(allowance, self.max_jobs - self._queue.size)
        for cluster in list(self._queue.factories.values()):
            if allowance <= 0:
                return
            if cluster.factory is None:
                continue
            count = min(allowance, self._room(cluster, cluster.factory))
            if count > 0:
                self._produce(cluster, cluster.factory, count)
                allowance -= count

    def _produce(self, cluster: Cluster, factory: Factory, count: int) -> None:
        factory.next_proc += count
        for proc, proc_ad in self._queue.database.take_unmaterialized(cluster.id, below=factory.next_proc):
            job = Job(cluster, proc, proc_ad)
            job.set(EnteredCurrentStatus=int(self._queue.now()))
            self._enqueue(job)
        self._queue.save_cluster(cluster)

    def _room(self, cluster: Cluster, factory: Factory) -> int:
        if factory.paused:
            return 0
        at_once = min(factory.max_jobs, self.max_jobs_per_submission)
        room = min(factory.total - factory.next_proc, at_once - len(cluster.jobs))
        if factory.max_idle < factory.total:
            waiting = sum(job.status in (Status.IDLE, Status.HELD) for job in cluster.jobs.values())
            room = min(room, factory.max_idle - waiting)
        return room
