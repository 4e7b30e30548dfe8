"""Keeps a restored backup, or any copy of a state, from sending jobs that the other copy has sent."""

import logging
from collections.abc import Sequence

from wmcore_lite.agent.backend import Backend
from wmcore_lite.jobs import codes
from wmcore_lite.jobs.states import State
from wmcore_lite.parameters.settings import Aspect
from wmcore_lite.plugin import Observation, Status
from wmcore_lite.store.foreign import ForeignAttempt

log = logging.getLogger(__name__)

_QUEUED = (Status.PENDING, Status.RUNNING, Status.HELD, Status.SUSPENDED)


def doubt_settings_if_restored(backend: Backend) -> None:
    """Queued jobs may have been edited since the backup was taken, so what it wants is sent to them again."""
    store = backend.store
    if not store.backends.all()[backend.name].restored:
        return
    aspects = backend.plugin.edits & (Aspect.SITES | Aspect.PRIORITY | Aspect.RESOURCES)
    with store.transaction():
        store.groups.mark_all_unsure(backend.name, aspects.value)
        store.controls.advance()
        store.backends.clear_restored(backend.name)


def note_foreign(backend: Backend, foreign: Sequence[Observation]) -> None:
    """These batch jobs have this store's name, and it never issued them. They are left alone."""
    store = backend.store
    new = store.foreign.unknown(seen.token for seen in foreign)
    if new:
        message = "%s: %d batch job(s) have this store's name, and it never issued them; see `wmlite check`"
        log.warning(message, backend.name, len(new))
    store.foreign.note(
        ForeignAttempt(seen.token, seen.job_id, _account_of(seen), queued=seen.status in _QUEUED)
        for seen in foreign
        if seen.job_id
    )
    hold_back_their_jobs(backend)


def _account_of(seen: Observation) -> str:
    sent = f"Another copy of this state sent it, as batch job {seen.batch_id}"
    if seen.exit_code is not None:
        return f"{sent}, which exited with code {seen.exit_code}"
    if seen.status is Status.UNKNOWN:
        return sent
    return f"{sent}, which was {seen.status} when last seen"


def hold_back_their_jobs(backend: Backend) -> None:
    """Call it before each submit too, since such a job may be added, or come back for a retry, long after."""
    store = backend.store
    if not store.foreign.of_waiting_jobs():
        return
    with store.transaction():
        accounts = store.foreign.of_waiting_jobs()
        now = backend.clock.now()
        for job, account in accounts.items():
            store.jobs.end_waiting([job], State.FAILED, codes.LOST, account, now)
        store.foreign.mark_held_back(accounts)
