"""Live attempts in groups that are steered as one, and what the scheduler has confirmed of their settings."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from wmcore_lite.parameters.resources import Estimates, Resources
from wmcore_lite.parameters.settings import Sites
from wmcore_lite.plugin import Attempt, Status
from wmcore_lite.policy.estimates import EstimateRange
from wmcore_lite.store.database import Database
from wmcore_lite.store.demand import IN_RANGE, range_parameters
from wmcore_lite.store.format.resources import decode_resources, encode_resources
from wmcore_lite.store.live import STATUSES, LiveAttempt, read_live
from wmcore_lite.store.tokens import attempt_id

_IN_THE_QUEUE = "batch_id IS NOT NULL AND absent_since IS NULL"


class Group(NamedTuple):
    """The live attempts of one backend that have the same profile, placement, sizing and status."""

    backend: str
    profile: int
    placement: int
    sizing: int  # The digest of the sizing by which their resources were last found to be right.
    status: Status
    unsure: int  # A bit for each aspect of the settings whose last edit got no answer.
    oldest: float | None  # When the first of them entered this status.
    estimates: EstimateRange | None = None  # If set, the group is only of the jobs with such estimates.

    def condition(self) -> str:
        """In SQL, its attempts."""
        alike = """backend = :backend AND profile = :profile AND placement = :placement AND sizing = :sizing
            AND status = :status AND unsure = :unsure"""
        if self.estimates is None:
            return alike
        return f"{alike} AND EXISTS (SELECT 1 FROM jobs WHERE jobs.id = attempts.job AND {IN_RANGE})"

    def parameters(self) -> dict[str, Any]:
        if self.estimates is None:
            return self._asdict()
        return self._asdict() | range_parameters(self.estimates)


class Member(NamedTuple):
    """A queued attempt, with the resources that it has and the estimates of its job."""

    attempt: Attempt
    resources: Resources
    estimates: Estimates


class Groups:
    """The groups of live attempts, and the edits that move attempts from one to another."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, backend: str) -> list[Group]:
        rows = self._db.rows(
            """SELECT profile, placement, sizing, status, unsure, min(since) FROM attempts INDEXED BY attempts_live
               WHERE ended_at IS NULL AND backend = :backend GROUP BY profile, placement, sizing, status, unsure""",
            backend=backend,
        )
        return [
            Group(backend, profile, placement, sizing, STATUSES[status], unsure, oldest)
            for profile, placement, sizing, status, unsure, oldest in rows
        ]

    def split(self, group: Group, parts: Sequence[EstimateRange]) -> list[Group]:
        """A group for each of these ranges of estimates that has some of its attempts."""
        if len(parts) == 1:
            return [group]
        groups = []
        for estimates in parts:
            part = group._replace(estimates=estimates)
            sql = (
                f"SELECT 1 FROM attempts INDEXED BY attempts_live WHERE ended_at IS NULL AND {part.condition()} LIMIT 1"
            )
            if self._db.value(sql, **part.parameters()):
                groups.append(part)
        return groups

    def live(self, group: Group, *, since_before: float = math.inf) -> list[LiveAttempt]:
        """Those of its attempts that are in the queue."""
        condition = f"{group.condition()} AND since <= :since_before AND {_IN_THE_QUEUE}"
        return read_live(self._db, condition, index="attempts_live", since_before=since_before, **group.parameters())

    def members(self, group: Group) -> list[Member]:
        """The same attempts, with what an edit needs to know of them."""
        rows = self._db.named_rows(
            f"""SELECT token, job, created_at, batch_id, resources, memory_mb, wall_minutes FROM (
                    SELECT * FROM attempts INDEXED BY attempts_live
                    WHERE ended_at IS NULL AND {group.condition()} AND {_IN_THE_QUEUE})
                CROSS JOIN jobs ON jobs.id = job""",
            **group.parameters(),
        )
        members = []
        for row in rows:
            attempt = Attempt(
                token=row.token, job_id=row.job, created_at=row.created_at, batch_id=row.batch_id, status=group.status
            )
            members.append(Member(attempt, decode_resources(row.resources), Estimates(row.memory_mb, row.wall_minutes)))
        return members

    def running_at(self, backend: str, sites: Sequence[str]) -> list[LiveAttempt]:
        # The counts are asked first, since no index has the attempts by site.
        counted = "SELECT 1 FROM tallies WHERE state = 'running' AND backend = :backend AND site IN :sites LIMIT 1"
        if not self._db.value(counted, backend=backend, sites=sites):
            return []
        condition = f"backend = :backend AND status IN ('running', 'suspended') AND site IN :sites AND {_IN_THE_QUEUE}"
        return read_live(self._db, condition, index="attempts_live", backend=backend, sites=sites)

    def confirm_sizing(self, members: Iterable[Member], sizing: int) -> None:
        """Note that their resources are right by that sizing, unless a job's estimates have just been changed."""
        self._db.run_many(
            """UPDATE attempts SET sizing = :sizing WHERE id = :attempt
               AND (:memory_mb, :wall_minutes) = (SELECT memory_mb, wall_minutes FROM jobs WHERE jobs.id = job)""",
            (
                {"attempt": attempt_id(each.attempt.token), "sizing": sizing, **each.estimates._asdict()}
                for each in members
            ),
        )

    def confirm_edit(self, attempts: Iterable[Attempt], placement: int, aspects: int) -> None:
        self._db.run(
            "UPDATE attempts SET placement = :placement, unsure = unsure & ~:aspects WHERE id IN :ids",
            placement=placement,
            aspects=aspects,
            ids=[attempt_id(attempt.token) for attempt in attempts],
        )

    def confirm_resources(self, edited: Iterable[tuple[Attempt, Resources]]) -> None:
        self._db.run_many(
            "UPDATE attempts SET resources = :resources, sizing = 0 WHERE id = :attempt",
            ({"attempt": attempt_id(each.token), "resources": encode_resources(given)} for each, given in edited),
        )

    def mark_unsure(self, tokens: Iterable[str], aspects: int) -> None:
        """Until an edit is confirmed, the scheduler may hold either value."""
        sql = "UPDATE attempts SET unsure = unsure | :aspects WHERE id IN :ids"
        self._db.run(sql, aspects=aspects, ids=map(attempt_id, tokens))

    def unsure_tokens(self, backend: str) -> list[str]:
        sql = "SELECT token FROM attempts WHERE ended_at IS NULL AND backend = :backend AND unsure"
        return self._db.column(sql, backend=backend)

    def mark_all_unsure(self, backend: str, aspects: int) -> None:
        sql = "UPDATE attempts SET unsure = unsure | :aspects WHERE ended_at IS NULL AND backend = :backend"
        self._db.run(sql, aspects=aspects, backend=backend)

    def reassign_sites(self, attempts: Iterable[Attempt], sites: Sites) -> None:
        """Make pending jobs count against a site that they still have."""
        job_ids = [attempt.job_id for attempt in attempts]
        if sites.only is None:
            sql = "UPDATE jobs SET site = '' WHERE id IN :jobs AND state = 'pending' AND site IN :closed"
            self._db.run(sql, jobs=job_ids, closed=sites.never)
            return
        choices = sites.only or ("",)
        self._db.run(
            """UPDATE jobs SET site = json_extract(:choices, '$[' || (id % :count) || ']')
               WHERE id IN :jobs AND state = 'pending' AND site NOT IN :choices""",
            jobs=job_ids,
            choices=choices,
            count=len(choices),
        )
