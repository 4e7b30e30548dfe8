"""Forgets old finished jobs."""

import functools
import logging
import os
import shutil
import stat
import time
from collections.abc import Mapping, Sequence

from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.folders import own_folder
from wmcore_lite.batches import batches
from wmcore_lite.errors import DiskError, WmliteError
from wmcore_lite.jobs.states import ENDED_STATES, State
from wmcore_lite.store import Store
from wmcore_lite.store.database import LOCK_PAUSE_SECONDS

log = logging.getLogger(__name__)

# Few enough that the poller is never kept waiting.
BATCH = 5000


def purge(agent: Agent, older_than: float, workflow: str | None, *, files: bool, dry_run: bool) -> int:
    """Forget the jobs that ended over `older_than` seconds ago, and with `files` their folders. Returns how many."""
    store = agent.store
    cutoff = agent.clock.now() - older_than
    ended = store.reports.job_ids(workflow=workflow, states=ENDED_STATES)
    ended = _without_needed_parents(store, ended, cutoff)
    if dry_run:
        return len(store.upkeep.ended_before(cutoff, ended))
    count = 0
    for number, batch in enumerate(batches(ended, BATCH)):
        if number:
            time.sleep(LOCK_PAUSE_SECONDS)  # Or another writer would never find the lock free.
        try:
            old = _forget(agent, cutoff, batch)
        except DiskError:
            if not files:
                raise
            # The database needs room to forget anything, so on a full disk the files go first.
            _delete_folders(agent, store.upkeep.ended_before(cutoff, ended))
            old = _forget(agent, cutoff, batch)
        count += len(old)
        if files:
            _delete_folders(agent, old)
    if count:
        store.upkeep.drop_unused_values()
        store.gates.drop_unused()
    # Also when no job was purged, to finish what an earlier purge could not.
    if not agent.other_owner():
        for name in agent.config.backends:
            _trim_backend(agent, name)
    return count


def _without_needed_parents(store: Store, ended: list[int], cutoff: float) -> list[int]:
    """A job that stays and may yet run needs its parents: their outputs, or the chance to resubmit them."""
    dependencies = store.gates.dependencies()
    if not dependencies.gate_of:
        return ended
    staying = dependencies.gate_of.keys() - store.upkeep.ended_before(cutoff, ended)
    needed = dependencies.needed_by(staying, store.gates.jobs_of(dependencies.awaited_tasks(), tuple(State)))
    return [job for job in ended if job not in needed]


def _forget(agent: Agent, cutoff: float, among: Sequence[int]) -> list[int]:
    with agent.store.transaction():
        old = agent.store.upkeep.ended_before(cutoff, among)
        agent.store.events.forget(old)
        agent.store.upkeep.purge(old)
    return old


def _trim_backend(agent: Agent, name: str) -> None:
    now = agent.clock.now()
    unconfirmed = agent.store.live.in_doubt(name)
    confirmed_before = min([now, *(attempt.created_at for attempt in unconfirmed)])
    try:
        agent.backend(name).plugin.trim(functools.partial(_purged_tokens, agent.store), confirmed_before)
    except WmliteError as error:
        log.warning("%s keeps its records of purged jobs until the next purge: %s", name, error)


def _purged_tokens(store: Store, job_ids: Mapping[str, int]) -> set[str]:
    """The records of another copy's attempts stay, since they keep this one from running the same jobs."""
    stored = set(store.reports.job_ids(ids=set(job_ids.values())))
    gone = {token for token, job_id in job_ids.items() if token.startswith(store.id) and job_id not in stored}
    return gone.difference(store.tokens.never_issued(gone))


def _delete_folders(agent: Agent, job_ids: Sequence[int]) -> None:
    for job_id in job_ids:
        folder = own_folder(agent.config, job_id)
        shutil.rmtree(folder, ignore_errors=True)
        if os.path.isdir(folder) and not os.path.islink(folder):  # A payload has left read-only folders.
            _make_writable(folder)
            shutil.rmtree(folder, ignore_errors=True)


def _make_writable(folder: str) -> None:
    for path, _, _ in os.walk(folder):
        if os.stat(path).st_uid == os.geteuid():
            os.chmod(path, stat.S_IRWXU)
