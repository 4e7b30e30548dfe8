"""Reading the attempts that have not ended."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from wmcore_lite.parameters.resources import Resources
from wmcore_lite.plugin import Attempt, Limit, LiveAttempts, Status
from wmcore_lite.policy.outcomes import Outcome
from wmcore_lite.store.database import Database
from wmcore_lite.store.format.outcomes import OUTCOME
from wmcore_lite.store.format.resources import decode_resources
from wmcore_lite.store.tokens import attempt_id

# Several times faster than calling Status.
STATUSES = {status.value: status for status in Status}


class LiveAttempt(Attempt, frozen=True, kw_only=True, gc=False):
    """An attempt that has not ended, with what the scheduler last said of it."""

    id: int
    backend: str
    profile: int
    placement: int
    stored_resources: str
    since: float | None
    site: str | None
    cores: int | None
    reason: str | None
    by_person: bool
    over_limit: Limit | None
    absent_since: float | None
    ordered: Outcome | None  # The outcome that we are removing it for.
    removed_by_us: bool
    site_fault: bool
    lasting: bool

    @property
    def resources(self) -> Resources:
        """They are decoded only when asked for, which for most attempts is never."""
        return decode_resources(self.stored_resources)


def read_live(db: Database, condition: str, *, index: str | None = None, **parameters: object) -> list[LiveAttempt]:
    indexed_by = f"INDEXED BY {index}" if index else ""
    rows = db.named_rows(
        f"""SELECT id, token, job, created_at, batch_id, status, backend, profile, placement, resources, since, site,
                cores, reason, by_person, over_limit, absent_since, ordered, removed_by_us, site_fault, lasting
            FROM attempts {indexed_by} WHERE ended_at IS NULL AND {condition}""",
        **parameters,
    )
    return [
        LiveAttempt(
            token=row.token,
            job_id=row.job,
            created_at=row.created_at,
            batch_id=row.batch_id,
            status=STATUSES[row.status],
            id=row.id,
            backend=row.backend,
            profile=row.profile,
            placement=row.placement,
            stored_resources=row.resources,
            since=row.since,
            site=row.site,
            cores=row.cores,
            reason=row.reason,
            by_person=bool(row.by_person),
            over_limit=Limit(row.over_limit) if row.over_limit else None,
            absent_since=row.absent_since,
            ordered=OUTCOME.decode(row.ordered) if row.ordered else None,
            removed_by_us=bool(row.removed_by_us),
            site_fault=bool(row.site_fault),
            lasting=bool(row.lasting),
        )
        for row in rows
    ]


class LiveAttemptFinder:
    """The queries for live attempts."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def by_token(self, tokens: Iterable[str]) -> dict[str, LiveAttempt]:
        wanted = set(tokens)
        found = read_live(self._db, "id IN :ids", ids=map(attempt_id, wanted))
        return {live.token: live for live in found if live.token in wanted}

    def of_jobs(self, job_ids: Iterable[int]) -> list[LiveAttempt]:
        return read_live(self._db, "job IN :jobs", index="one_live_attempt", jobs=job_ids)

    def in_doubt(self, backend: str) -> list[LiveAttempt]:
        """Those whose submission is not confirmed."""
        condition = "backend = :backend AND batch_id IS NULL"
        return read_live(self._db, condition, index="attempts_in_doubt", backend=backend)

    def absent(self, backend: str) -> list[LiveAttempt]:
        condition = "backend = :backend AND absent_since IS NOT NULL"
        return read_live(self._db, condition, index="attempts_absent", backend=backend)

    def submitted(self, backend: str) -> list[LiveAttempt]:
        condition = "backend = :backend AND batch_id IS NOT NULL"
        return read_live(self._db, condition, index="attempts_live", backend=backend)

    def with_batch_ids(self, backend: str, batch_ids: Iterable[str]) -> list[LiveAttempt]:
        condition = "backend = :backend AND batch_id IN :batch_ids"
        return read_live(self._db, condition, index="attempts_live", backend=backend, batch_ids=batch_ids)

    def submitted_among(self, backend: str, tokens: Iterable[str]) -> set[str]:
        wanted = set(tokens)
        found = self._db.column(
            """SELECT token FROM attempts NOT INDEXED
               WHERE id IN :ids AND ended_at IS NULL AND batch_id IS NOT NULL AND backend = :backend""",
            ids=map(attempt_id, wanted),
            backend=backend,
        )
        return wanted.intersection(found)

    def count_submitted(self, backend: str) -> int:
        sql = "SELECT total(jobs) FROM tallies WHERE state IN ('pending', 'running') AND backend = :backend"
        return int(self._db.value(sql, backend=backend))

    def any_live(self) -> bool:
        return bool(self._db.value("SELECT 1 FROM attempts WHERE ended_at IS NULL LIMIT 1"))


class SubmittedAttempts(LiveAttempts):
    """The attempts that one backend's scheduler has, as its plugin sees them."""

    def __init__(self, finder: LiveAttemptFinder, backend: str) -> None:
        self._finder = finder
        self._backend = backend
        self._count = finder.count_submitted(backend)
        self.loaded: dict[str, LiveAttempt] = {}  # By token. Empty until they are iterated.

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[LiveAttempt]:
        if not self.loaded:
            self.loaded = {live.token: live for live in self._finder.submitted(self._backend)}
        return iter(self.loaded.values())

    def __contains__(self, attempt: object) -> bool:
        return any(attempt == live for live in self)

    def among(self, tokens: Iterable[str]) -> set[str]:
        return self._finder.submitted_among(self._backend, tokens)

    def with_batch_ids(self, batch_ids: Collection[str]) -> Sequence[Attempt]:
        if not batch_ids:
            return []
        return self._finder.with_batch_ids(self._backend, batch_ids)

    def of_jobs(self, job_ids: Collection[int]) -> Sequence[Attempt]:
        return [live for live in self._finder.of_jobs(job_ids) if live.backend == self._backend and live.batch_id]
