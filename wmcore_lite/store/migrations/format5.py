"""Format 5: what attempts used, its totals, and what purges have taken out of the events."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database

_SCHEMA = (
    "ALTER TABLE attempts ADD COLUMN wall_seconds REAL",
    "ALTER TABLE attempts ADD COLUMN cpu_seconds REAL",
    "ALTER TABLE attempts ADD COLUMN peak_memory_mb INTEGER",
    "ALTER TABLE attempts ADD COLUMN evicted_seconds REAL",
    # Sums over the attempts that have run, which outlast a purge. A name is empty where there is none.
    # `store/usage.py` says what each column is.
    """CREATE TABLE usage (
        workflow TEXT, task TEXT, site TEXT,
        attempts INTEGER NOT NULL, core_seconds REAL, cpu_seconds REAL, wasted_core_seconds REAL,
        core_seconds_with_cpu REAL, successes INTEGER, good_core_seconds REAL, estimated_core_seconds REAL,
        peak_memory_mb INTEGER, longest_seconds REAL, busiest_cores REAL,
        requested_memory_mb INTEGER, requested_minutes INTEGER, requested_cores INTEGER,
        PRIMARY KEY (workflow, task, site)) WITHOUT ROWID""",
    """INSERT INTO usage (workflow, task, site, attempts, requested_memory_mb)
       SELECT coalesce(json_extract(value, '$.workflow'), ''), coalesce(json_extract(value, '$.name'), ''),
           coalesce(attempts.site, ''), count(*), max(iif(json_valid(resources), json_extract(resources, '$[4]'), NULL))
       FROM attempts JOIN jobs ON jobs.id = job JOIN tasks ON tasks.id = jobs.task
       WHERE ended_at IS NOT NULL AND outcome != 'running' AND (status = 'exited' OR failed) AND json_valid(value)
       GROUP BY 1, 2, 3""",
    # The last event that a purge took out, and its check. A row goes once a later purge has reached as far.
    """CREATE TABLE purges (
        id INTEGER PRIMARY KEY AUTOINCREMENT, last_event INTEGER NOT NULL, its_check TEXT NOT NULL)""",
)


def add_usage_and_purges(db: "Database") -> None:
    for statement in _SCHEMA:
        db.execute(statement)
