"""Deletes chosen records from the history, a few at a time, so that no other process waits long for the queue."""

from collections.abc import Callable, Sequence

from wmcore_lite.batches import batches
from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.records import Job
from wmcore_lite.shim.schedd.job_queue import JobQueue

RECORDS_AT_ONCE = 1000

# It is given some records, and returns those that are to go. No transaction is open meanwhile.
Chooser = Callable[[Sequence[Job]], Sequence[Job]]


def trim(queue: JobQueue, choose: Chooser, submitted_before: float) -> None:
    position = 0
    while True:
        with queue.stored(write=False) as database:
            positions = database.history_after(position, RECORDS_AT_ONCE)
        if not positions:
            break
        position = max(positions.values())
        chosen = choose(list(positions))
        if chosen:
            with queue.stored(write=True) as database:
                database.delete_history({job: positions[job] for job in chosen})
                database.note_trimmed(min(submitted_before, _after_last_submission(chosen)))
    _trim_clusters(queue)


def _after_last_submission(jobs: Sequence[Job]) -> float:
    """QDate is rounded down to a second."""
    return 1 + max(ads.number(job.value("QDate")) for job in jobs)


def _trim_clusters(queue: JobQueue) -> None:
    # A finished cluster gets no more records, so the search needs no write lock.
    with queue.stored(write=False) as database:
        unused = database.unused_clusters()
    for clusters in batches(unused, RECORDS_AT_ONCE):
        with queue.stored(write=True) as database:
            database.delete_clusters(clusters)
