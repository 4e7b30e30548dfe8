"""What is remembered of each backend: its config, its plugin's cursor, and whether it answers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from wmcore_lite.store.database import Database, as_json


class BackendRecord(NamedTuple):
    """One backend, as its last cycle left it."""

    name: str
    config: dict[str, Any]
    cursor: str | None = None
    compared_at: float | None = None  # When every job was last compared. None asks for that in the next cycle.
    answered_at: float | None = None
    problem: str | None = None
    problem_since: float | None = None
    applied_version: int | None = None  # Of the controls.
    full: str | None = None  # Why it takes no more jobs.
    compare_all_until: float | None = None
    scheduler: str | None = None  # The identity of the one that holds its jobs.
    restored: bool = False  # From a backup, and not checked since.


class Backends:
    """The backends' records."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> dict[str, BackendRecord]:
        """In the config's order."""
        records: list[Any] = self._db.records(
            BackendRecord,
            """SELECT name, config, cursor, compared_at, answered_at, problem, problem_since, applied_version, full,
                   wary_until AS compare_all_until, scheduler, restored
               FROM backends ORDER BY rowid""",
        )
        return {record.name: record._replace(config=msgspec.json.decode(record.config)) for record in records}

    def in_use(self, name: str) -> bool:
        sql = "SELECT 1 FROM attempts WHERE ended_at IS NULL AND backend = :name LIMIT 1"
        return bool(self._db.value(sql, name=name))

    def remember(self, configs: Mapping[str, dict[str, Any]]) -> None:
        """A backend whose config is unchanged keeps its health. One with the same plugin keeps its cursor."""
        with self._db.transaction():
            before = self.all()
            self._db.run("DELETE FROM backends")
            for name, config in configs.items():
                old = before.get(name)
                if old and old.config == config:
                    record = old._replace(config=config)
                elif old and old.config["plugin"] == config["plugin"]:
                    record = BackendRecord(name, config, old.cursor, scheduler=old.scheduler, restored=old.restored)
                else:
                    record = BackendRecord(name, config)
                    self._db.run("DELETE FROM plugin_notes WHERE backend = :name", name=name)
                self._insert(record)

    def _insert(self, record: BackendRecord) -> None:
        columns = record._asdict() | {"config": as_json(record.config)}
        self._db.run(
            """INSERT INTO backends (name, config, cursor, compared_at, answered_at, problem, problem_since,
                   applied_version, full, wary_until, scheduler, restored)
               VALUES (:name, :config, :cursor, :compared_at, :answered_at, :problem, :problem_since,
                   :applied_version, :full, :compare_all_until, :scheduler, :restored)""",
            **columns,
        )

    def clear_restored(self, name: str) -> None:
        self._db.run("UPDATE backends SET restored = 0 WHERE name = :name", name=name)

    def save_scheduler(self, name: str, identity: str | None) -> None:
        self._db.run("UPDATE backends SET scheduler = :identity WHERE name = :name", name=name, identity=identity)

    def save_cursor(self, name: str, cursor: str | None, compared_at: float | None) -> None:
        self._db.run(
            """UPDATE backends SET cursor = :cursor, compared_at = coalesce(:compared_at, compared_at)
               WHERE name = :name""",
            name=name,
            cursor=cursor,
            compared_at=compared_at,
        )

    def ask_for_full_comparison(self, name: str, until: float | None = None) -> None:
        """In the next cycle, and in every one before `until`."""
        sql = "UPDATE backends SET compared_at = NULL, wary_until = coalesce(:until, wary_until) WHERE name = :name"
        self._db.run(sql, name=name, until=until)

    def is_steered(self, name: str, version: int, now: float) -> bool:
        """Whether steering by that version of the controls can find nothing to do yet."""
        sql = "SELECT 1 FROM backends WHERE name = :name AND steered_version = :version AND :now < next_steering_at"
        return bool(self._db.value(sql, name=name, version=version, now=now))

    def save_next_steering(self, name: str, version: int, at: float) -> None:
        sql = "UPDATE backends SET steered_version = :version, next_steering_at = :at WHERE name = :name"
        self._db.run(sql, name=name, version=version, at=at)

    def save_health(self, name: str, problem: str | None, applied_version: int | None, now: float) -> None:
        self._db.run(
            """UPDATE backends SET problem = :problem, answered_at = iif(:problem IS NULL, :now, answered_at),
                   problem_since = iif(:problem IS NULL, NULL, coalesce(problem_since, :now)),
                   applied_version = coalesce(:applied_version, applied_version)
               WHERE name = :name""",
            name=name,
            problem=problem,
            applied_version=applied_version,
            now=now,
        )

    def save_full(self, name: str, reason: str | None) -> None:
        sql = "UPDATE backends SET full = :reason WHERE name = :name AND full IS NOT :reason"
        self._db.run(sql, name=name, reason=reason)
