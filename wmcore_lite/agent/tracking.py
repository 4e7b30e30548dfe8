"""Learns what became of attempts."""

import logging

from wmcore_lite.agent import settling
from wmcore_lite.agent.backend import Backend
from wmcore_lite.plugin import Accepted, Status, TrackRequest
from wmcore_lite.policy.endings import Ending, Verdict, lost_ending
from wmcore_lite.store.attempts import SubmittedAttempts

log = logging.getLogger(__name__)

_NEVER_ARRIVED = Ending(Verdict.REQUEUE, "Its submission did not reach the scheduler; it will be sent again")


def recover(backend: Backend) -> None:
    """Settle the attempts whose submission got no answer, through an error or a crash."""
    in_doubt = backend.store.attempts.in_doubt(backend.name)
    if not in_doubt:
        return
    observations = list(backend.plugin.find(in_doubt))
    found = [Accepted(seen.token, seen.batch_id) for seen in observations if seen.batch_id]
    unsent = {seen.token: _NEVER_ARRIVED for seen in observations if seen.status is Status.ABSENT}
    backend.store.attempts.confirm(found, backend.clock.now())
    settling.record(backend, (seen for seen in observations if seen.batch_id))
    settling.close_absent(backend, unsent)
    log.info(
        "%s: of %d unconfirmed job(s), %d found, %d never sent", backend.name, len(in_doubt), len(found), len(unsent)
    )


def track(backend: Backend) -> str | None:
    """Returns why the scheduler's answer was partial, if it was."""
    store = backend.store
    attempts = SubmittedAttempts(store.attempts, backend.name)
    result = backend.plugin.track(TrackRequest(attempts=attempts, cursor=store.backends.all()[backend.name].cursor))
    known = attempts.loaded
    news = (s for s in result.observations if s.token not in known or settling.is_news(s, known[s.token]))
    settling.record(backend, news)
    # After the observations: a crash between the two only makes the plugin tell them again.
    store.backends.save_cursor(backend.name, result.cursor, None)
    _give_up_on_lost(backend, {seen.token for seen in result.observations if seen.status is Status.ABSENT})
    return result.problem


def _give_up_on_lost(backend: Backend, absent_now: set[str]) -> None:
    deadline = backend.clock.now() - backend.config.timeouts.lost
    lost = {
        live.token: lost_ending(backend.config.retry.retry_lost)
        for live in backend.store.attempts.absent(backend.name)
        if live.token in absent_now
        and live.absent_since is not None
        and (live.absent_since <= deadline or (live.ordered and live.ordered.verdict is Verdict.KILL))
    }
    settling.close_absent(backend, lost)
