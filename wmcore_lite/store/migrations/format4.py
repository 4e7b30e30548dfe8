"""Format 4: jobs' names, their dependencies, and their `pre` and `post` commands."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database

_NAMES = (
    # They outlast a purge, so that a job with no id of its own is still known. `workflow` is null unless `name` is not.
    "ALTER TABLE specs ADD COLUMN name TEXT",
    "ALTER TABLE specs ADD COLUMN workflow TEXT",
    # Of a job that was given neither an id nor a name: its fingerprint without the id.
    "ALTER TABLE specs ADD COLUMN content BLOB",
    # Of a purged job.
    "ALTER TABLE specs ADD COLUMN last_state TEXT",
    """UPDATE specs SET name = json_extract(job_dict, '$.name'), workflow = json_extract(job_dict, '$.request_name')
       WHERE CASE WHEN json_valid(job_dict) THEN json_type(job_dict, '$.name') = 'text' END""",
    "CREATE INDEX specs_by_name ON specs (name, workflow) WHERE name IS NOT NULL",
    "CREATE INDEX specs_by_content ON specs (content) WHERE content IS NOT NULL",
)

_GATES = (
    # A gate is one list of parents, which many jobs may share. `unmet` counts those that have yet to succeed.
    # `is_open` is what its jobs were last told.
    "CREATE TABLE gates (id INTEGER PRIMARY KEY, unmet INTEGER NOT NULL, is_open INTEGER NOT NULL DEFAULT 0)",
    "CREATE INDEX gates_to_move ON gates (id) WHERE is_open != (unmet = 0)",
    """CREATE TABLE parent_jobs (
        job INTEGER, gate INTEGER REFERENCES gates ON DELETE CASCADE, PRIMARY KEY (job, gate)) WITHOUT ROWID""",
    "CREATE INDEX parent_jobs_by_gate ON parent_jobs (gate)",
    # The workflow is empty for jobs that have none.
    """CREATE TABLE awaited_tasks (
        id INTEGER PRIMARY KEY, workflow TEXT NOT NULL, name TEXT NOT NULL, is_done INTEGER NOT NULL DEFAULT 0,
        UNIQUE (workflow, name))""",
    """CREATE TABLE parent_tasks (
        task INTEGER REFERENCES awaited_tasks, gate INTEGER REFERENCES gates ON DELETE CASCADE,
        PRIMARY KEY (task, gate)) WITHOUT ROWID""",
    "CREATE INDEX parent_tasks_by_gate ON parent_tasks (gate)",
    "ALTER TABLE jobs ADD COLUMN gate INTEGER REFERENCES gates",
    "CREATE INDEX jobs_by_gate ON jobs (gate) WHERE gate IS NOT NULL",
    """CREATE TRIGGER parent_job_changed AFTER UPDATE OF state ON jobs
    WHEN (new.state = 'succeeded') != (old.state = 'succeeded') BEGIN
        UPDATE gates SET unmet = unmet + iif(new.state = 'succeeded', -1, 1)
            FROM parent_jobs WHERE parent_jobs.job = new.id AND gates.id = parent_jobs.gate;
    END""",
    """CREATE TRIGGER parent_task_changed AFTER UPDATE OF is_done ON awaited_tasks
    WHEN new.is_done != old.is_done BEGIN
        UPDATE gates SET unmet = unmet + iif(new.is_done, -1, 1)
            FROM parent_tasks WHERE parent_tasks.task = new.id AND gates.id = parent_tasks.gate;
    END""",
)

_SCRIPTS = (
    # Null for a job with no `pre` command; else 'owed', 'due' once nothing else keeps the job back, and 'done'.
    "ALTER TABLE jobs ADD COLUMN pre TEXT",
    "CREATE INDEX jobs_with_pre_due ON jobs (id) WHERE pre = 'due' AND state = 'waiting'",
    # The commands to run. A `post` command has its attempt and that one's outcome, and a `pre` command has neither.
    """CREATE TABLE scripts (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        job INTEGER NOT NULL UNIQUE REFERENCES jobs ON DELETE CASCADE,
        attempt INTEGER,
        outcome TEXT,
        exit_code INTEGER,  -- null until the command is known to have ended
        detail TEXT)""",
    "CREATE INDEX scripts_ended ON scripts (id) WHERE exit_code IS NOT NULL",
)

_HOLDS = ("ALTER TABLE attempts ADD COLUMN lasting INTEGER NOT NULL DEFAULT 0",)


def add_dependencies_and_scripts(db: "Database") -> None:
    for statement in (*_NAMES, *_GATES, *_SCRIPTS, *_HOLDS):
        db.execute(statement)
