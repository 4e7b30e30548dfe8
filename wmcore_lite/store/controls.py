"""What operators have asked for, and the log of their commands."""

from typing import NamedTuple

from wmcore_lite.policy.controls import Controls
from wmcore_lite.store.database import Database
from wmcore_lite.store.format.controls import STORED_KINDS, Control, Kind, decode_controls, encode_control


class Action(NamedTuple):
    """A command that changed something, and the version of the controls that it made."""

    at: float
    user: str
    command: str
    reason: str | None
    jobs: int | None
    version: int


class StoredControls:
    """The controls, whose version rises with every change, and the log of actions."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def version(self) -> int:
        return int(self._db.value("SELECT value FROM meta WHERE key = 'controls_version'"))

    def load(self) -> Controls:
        # One statement, so that the version is that of these very rows.
        text = self._db.value(
            """SELECT json_group_object(kind, json(value)) FROM (
                   SELECT kind, json_group_object(name, json(value)) AS value FROM controls GROUP BY kind
                   UNION ALL SELECT 'version', value FROM meta WHERE key = 'controls_version')"""
        )
        return decode_controls(text)

    def put(self, kind: Kind, name: str, value: Control | None) -> None:
        """None takes the control away."""
        key = {"kind": STORED_KINDS[kind], "name": name}
        with self._db.transaction():
            if value is None:
                changed = self._db.run("DELETE FROM controls WHERE kind = :kind AND name = :name", **key)
            else:
                changed = self._db.run(
                    """INSERT INTO controls (kind, name, value) VALUES (:kind, :name, :value)
                       ON CONFLICT (kind, name) DO UPDATE SET value = :value WHERE value != :value""",
                    value=encode_control(value),
                    **key,
                )
            if changed:
                self.advance()

    def advance(self) -> int:
        """Returns the new version."""
        self._db.run("UPDATE meta SET value = value + 1 WHERE key = 'controls_version'")
        return self.version()

    def log(self, action: Action) -> int:
        """Returns its id."""
        self._db.run(
            """INSERT INTO actions (at, user, command, reason, jobs, version)
               VALUES (:at, :user, :command, :reason, :jobs, :version)""",
            **action._asdict(),
        )
        return int(self._db.value("SELECT last_insert_rowid()"))

    def amend(self, action_id: int, jobs: int, version: int) -> None:
        """Note what a logged action came to."""
        sql = "UPDATE actions SET jobs = :jobs, version = :version WHERE rowid = :action"
        self._db.run(sql, action=action_id, jobs=jobs, version=version)

    def actions(self, after: int = 0) -> list[Action]:
        """Those that made a version of the controls above that one."""
        sql = "SELECT at, user, command, reason, jobs, version FROM actions WHERE version > :after ORDER BY version"
        return self._db.records(Action, sql, after=after)
