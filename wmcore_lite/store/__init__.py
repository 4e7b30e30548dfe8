"""The state database. All SQL lives in this package."""

import secrets
from pathlib import Path
from typing import Any

from wmcore_lite.clock import Uptime
from wmcore_lite.errors import StoreError
from wmcore_lite.parameters.resources import Shape
from wmcore_lite.parameters.settings import Placement, Sites
from wmcore_lite.policy.profile import Profile, Task
from wmcore_lite.store.attempts import Attempts
from wmcore_lite.store.backends import Backends
from wmcore_lite.store.controls import StoredControls
from wmcore_lite.store.database import Database
from wmcore_lite.store.demand import Demand
from wmcore_lite.store.events import Events
from wmcore_lite.store.foreign import ForeignAttempts
from wmcore_lite.store.format.meta import BOOT_TIME
from wmcore_lite.store.format.shared import PLACEMENT, PROFILE, TASK
from wmcore_lite.store.gates import Gates
from wmcore_lite.store.groups import Groups
from wmcore_lite.store.jobs import Jobs
from wmcore_lite.store.kills import Kills
from wmcore_lite.store.line import Line
from wmcore_lite.store.live import LiveAttemptFinder
from wmcore_lite.store.names import Names
from wmcore_lite.store.notes import PluginNotes
from wmcore_lite.store.outlook import Outlook
from wmcore_lite.store.refusals import Refusals
from wmcore_lite.store.removals import Removals
from wmcore_lite.store.reports import Reports
from wmcore_lite.store.scripts import Scripts
from wmcore_lite.store.shared import SharedValues
from wmcore_lite.store.tokens import Tokens
from wmcore_lite.store.tries import Tries
from wmcore_lite.store.upkeep import Upkeep
from wmcore_lite.store.usage import StoredUsage

DATABASE_NAME = "state.db"

# What stands in for a damaged row.
_NO_TASK = Task(workflow=None, name=None, type="Processing", priority=None, workflow_priority=0)
_NO_SHAPE = Shape(cores=1, min_cores=1, max_cores=1, resizable=False, extra_memory_mb=0)


class Store:
    """One state folder's database, with an attribute for each part of what it holds."""

    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"cannot make the state folder {folder}: {error.strerror}") from error
        db = Database(folder / DATABASE_NAME)
        self._db = db
        self.transaction = db.transaction
        self.let_others_write = db.let_others_write
        self.in_turns = db.in_turns
        self.snapshot = db.snapshot
        self.on_rollback = db.on_rollback
        self.copy_to = db.copy_to
        self.require_writable = db.require_writable
        self.close = db.close
        self.id: str = self.recall("store_id")
        self.tasks = SharedValues(db, "tasks", TASK, _NO_TASK)
        self.profiles = SharedValues(db, "profiles", PROFILE, Profile(_NO_TASK, _NO_SHAPE))
        self.placements = SharedValues(db, "placements", PLACEMENT, Placement(Sites(), 0))
        self.jobs = Jobs(db, self.tasks, self.profiles)
        self.demand = Demand(db, self.tasks, self.profiles)
        self.line = Line(db)
        self.tokens = Tokens(db, self.id)
        self.attempts = Attempts(db, self.tokens)
        self.live = LiveAttemptFinder(db)
        self.removals = Removals(db)
        self.names = Names(db)
        self.gates = Gates(db, self.tasks)
        self.scripts = Scripts(db)
        self.kills = Kills(db, self.jobs, self.removals, self.scripts)
        self.groups = Groups(db)
        self.controls = StoredControls(db)
        self.backends = Backends(db)
        self.refusals = Refusals(db)
        self.foreign = ForeignAttempts(db)
        self.tries = Tries(db)
        self.upkeep = Upkeep(db)
        self.usage = StoredUsage(db)
        self.events = Events(db, self.id)
        self.outlook = Outlook(db)
        self.reports = Reports(db, self.tasks)

    def notes(self, backend: str) -> PluginNotes:
        return PluginNotes(self._db, backend)

    def recall(self, key: str) -> Any:
        return self._db.value("SELECT value FROM meta WHERE key = :key", key=key)

    def remember(self, **values: str | float | None) -> None:
        self._db.run_many(
            "INSERT OR REPLACE INTO meta (key, value) VALUES (:key, :value)",
            ({"key": key, "value": value} for key, value in values.items()),
        )

    def wake_poller(self) -> None:
        """Ask a running poller for a cycle now."""
        self.remember(wake_up_call=secrets.token_hex(4))

    def boot_time(self) -> Uptime | None:
        text = self.recall("booted_at")
        return BOOT_TIME.decode(text) if text else None

    def save_boot_time(self, boot_time: Uptime | None) -> None:
        self.remember(booted_at=BOOT_TIME.encode(boot_time) if boot_time else None)
