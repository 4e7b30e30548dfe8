"""The events of all jobs, in order, and the cursors by which a consumer goes on where it left off.

A cursor is EVENT-PURGE-CHECK: an event's id, the number of the last purge when it was read, and a digest of the event.
A restored backup gives out the same ids again, which the digest shows. A later purge shows by its number.
"""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from wmcore_lite.errors import CursorError, UsageError
from wmcore_lite.store.database import Database

_CURSOR = re.compile(r"(\d{1,18})-(\d{1,18})-([0-9a-f]{10})", re.ASCII)
_ANOTHER_HISTORY = "the cursor is not of this state's events: a backup was restored since, or it is another agent's"
_PURGED = "`purge` has forgotten events that come after the cursor"
_ADVICE = "; read `jobs` to catch up, and start again with no cursor"


class StoredEvent(NamedTuple):
    """One change of a job's state."""

    id: int
    at: float
    job: int
    task: int
    state: str
    batch_id: str | None
    site: str | None
    error_code: int | None
    reason: str | None


class Events:
    """The table of events as a feed."""

    def __init__(self, db: Database, store_id: str) -> None:
        self._db = db
        self._store_id = store_id

    def after(self, cursor: str | None, most: int) -> list[tuple[str, StoredEvent]]:
        """The next events, each with its cursor. With no cursor, from the oldest that is kept."""
        with self._db.snapshot():
            purge = self._db.value("SELECT max(id) FROM purges") or 0
            last_read = 0 if cursor is None else self._checked(cursor, purge)
            events = self._db.records(
                StoredEvent,
                """SELECT events.id AS id, at, events.job AS job, task, events.state AS state, batch_id,
                       events.site AS site, events.error_code AS error_code, events.reason AS reason
                   FROM events CROSS JOIN jobs ON jobs.id = events.job
                       LEFT JOIN attempts ON attempts.id = events.attempt
                   WHERE events.id > :last_read ORDER BY events.id LIMIT :most""",
                last_read=last_read,
                most=most,
            )
        return [(f"{each.id}-{purge}-{self._check(each.at, each.job, each.state)}", each) for each in events]

    def _check(self, at: float, job: int, state: str) -> str:
        return hashlib.blake2b(f"{self._store_id} {float(at)} {job} {state}".encode(), digest_size=5).hexdigest()

    def _checked(self, cursor: str, last_purge: int) -> int:
        """The id of the cursor's event."""
        parts = _CURSOR.fullmatch(cursor.strip())
        if not parts:
            raise UsageError(f"{cursor[:100]!r} is not a cursor that `events` has given")
        event, purge, check = int(parts[1]), int(parts[2]), parts[3]
        sql = "SELECT last_event, its_check FROM purges WHERE id > :purge ORDER BY last_event DESC LIMIT 1"
        furthest, its_check = next(iter(self._db.rows(sql, purge=purge)), (0, None))
        if furthest > event:
            raise CursorError(_PURGED + _ADVICE)
        if furthest < event:
            its_check = self._check_of(event)
        if purge > last_purge or its_check != check:
            raise CursorError(_ANOTHER_HISTORY + _ADVICE)
        return event

    def _check_of(self, event: int) -> str | None:
        rows = self._db.rows("SELECT at, job, state FROM events WHERE id = :event", event=event)
        return self._check(*rows[0]) if rows else None

    def forget(self, job_ids: Sequence[int]) -> None:
        """Call it in the transaction that purges these jobs."""
        last = self._db.value("SELECT max(id) FROM events WHERE job IN :ids", ids=job_ids)
        if last is None:
            return
        self._db.run("DELETE FROM purges WHERE last_event <= :last", last=last)
        sql = "INSERT INTO purges (last_event, its_check) VALUES (:last, :its_check)"
        self._db.run(sql, last=last, its_check=self._check_of(last))
        self._db.run("DELETE FROM events WHERE job IN :ids", ids=job_ids)
