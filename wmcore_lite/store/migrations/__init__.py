"""The stored format. A released step never changes: a change of format is a new step at the end."""

from typing import TYPE_CHECKING

from wmcore_lite.store.migrations import format1, format2, format3, format4, format5

if TYPE_CHECKING:
    from sqlite_utils import Database

# The database records each step by its function's name.
STEPS = (
    format1.create_jobs_and_attempts,
    format2.add_refusals_and_notes,
    format3.separate_estimates_from_profiles,
    format4.add_dependencies_and_scripts,
    format5.add_usage_and_purges,
)


def format_version() -> int:
    return len(STEPS)


def migrate(db: "Database") -> None:
    """Bring the database up to date, within the caller's transaction."""
    from sqlite_utils import Migrations  # Slow to load, and most commands migrate nothing.

    migrations = Migrations("wmcore_lite")
    for step in STEPS:
        migrations()(step)
    migrations.apply(db)
    db.execute(f"PRAGMA user_version = {format_version()}")
