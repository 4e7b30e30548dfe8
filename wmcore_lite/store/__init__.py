"""The state database. All SQL lives in this package."""

from pathlib import Path
from typing import Any

from wmcore_lite.errors import StoreError
from wmcore_lite.parameters.settings import Settings
from wmcore_lite.policy.profile import Profile, Task
from wmcore_lite.store.attempts import Attempts
from wmcore_lite.store.backends import Backends
from wmcore_lite.store.controls import StoredControls
from wmcore_lite.store.database import Database
from wmcore_lite.store.groups import Groups
from wmcore_lite.store.jobs import Jobs
from wmcore_lite.store.reports import Reports
from wmcore_lite.store.shared import SharedValues
from wmcore_lite.store.upkeep import Upkeep

DATABASE_NAME = "state.db"


class Store:
    def __init__(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"cannot make the state folder {folder}: {error.strerror}") from error
        self._db = db = Database(folder / DATABASE_NAME)
        self.transaction = db.transaction
        self.on_rollback = db.on_rollback
        self.copy_to = db.copy_to
        self.close = db.close
        self.id: str = self.recall("store_id")
        self.tasks = SharedValues(db, "tasks", Task)
        self.profiles = SharedValues(db, "profiles", Profile)
        self.settings = SharedValues(db, "settings", Settings)
        self.jobs = Jobs(db, self.tasks, self.profiles)
        self.attempts = Attempts(db, self.id)
        self.groups = Groups(db)
        self.controls = StoredControls(db)
        self.backends = Backends(db)
        self.upkeep = Upkeep(db)
        self.reports = Reports(db, self.tasks, self.profiles)

    def recall(self, key: str) -> Any:
        return self._db.value("SELECT value FROM meta WHERE key = ?", key)

    def remember(self, **values: str | float) -> None:
        self._db.run_many("INSERT OR REPLACE INTO meta VALUES (?, ?)", values.items())
