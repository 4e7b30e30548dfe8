"""Format 3: each job has its estimates, and each attempt its resources, apart from the values that they share.

A process of an earlier release that still runs fails at its next use of an attempt, since `settings` is gone.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database

_COLUMNS = (
    "DROP TRIGGER job_added",
    "DROP TRIGGER demand_changed",
    "DROP TABLE demand",
    "DROP INDEX jobs_ready",
    "DROP INDEX jobs_by_task",
    "DROP INDEX attempts_live",
    "ALTER TABLE settings RENAME TO placements",
    "ALTER TABLE attempts RENAME COLUMN settings TO placement",
    "ALTER TABLE jobs ADD COLUMN memory_mb INTEGER",
    "ALTER TABLE jobs ADD COLUMN wall_minutes INTEGER",
    # As the scheduler last confirmed them.
    "ALTER TABLE attempts ADD COLUMN resources TEXT NOT NULL DEFAULT ''",
    # The digest of the sizing by which those were last found to be right. 0 if they have yet to be looked at.
    "ALTER TABLE attempts ADD COLUMN sizing INTEGER NOT NULL DEFAULT 0",
    # While the controls have that version, the backend has nothing to steer before that time.
    "ALTER TABLE backends ADD COLUMN steered_version INTEGER",
    "ALTER TABLE backends ADD COLUMN next_steering_at REAL",
    """CREATE TABLE kills (
        job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, code INTEGER NOT NULL, reason TEXT NOT NULL)""",
)


# A damaged value stays as it is, and so goes on showing as damaged.
_SOUND = """CASE WHEN json_valid(value) THEN json_type(value, '$.resources.memory_mb') = 'integer'
    AND json_type(value, '$.resources.wall_minutes') = 'integer' END"""

_PROFILES = (
    f"""CREATE TABLE old_profiles AS SELECT id,
            json_extract(value, '$.resources.memory_mb') AS memory_mb,
            json_extract(value, '$.resources.wall_minutes') AS wall_minutes,
            json_remove(value, '$.resources.memory_mb', '$.resources.wall_minutes', '$.resources.single_core_minutes')
                AS value
        FROM profiles WHERE {_SOUND}""",
    "CREATE UNIQUE INDEX old_profiles_by_id ON old_profiles (id)",
    "INSERT OR IGNORE INTO profiles (value) SELECT value FROM old_profiles",
    """UPDATE jobs SET profile = new.id, memory_mb = old.memory_mb, wall_minutes = old.wall_minutes
       FROM old_profiles old JOIN profiles new USING (value) WHERE old.id = jobs.profile""",
    "UPDATE jobs SET memory_mb = 1, wall_minutes = 1 WHERE memory_mb IS NULL",
    """UPDATE attempts SET profile = new.id
       FROM old_profiles old JOIN profiles new USING (value) WHERE old.id = attempts.profile""",
    # Without these, each deleted row would cost a scan of the tables that could point at it.
    "CREATE INDEX jobs_by_profile ON jobs (profile)",
    "CREATE INDEX attempts_by_profile ON attempts (profile)",
    "DELETE FROM profiles WHERE id IN (SELECT id FROM old_profiles)",
    "DROP INDEX jobs_by_profile",
    "DROP INDEX attempts_by_profile",
    "DROP TABLE old_profiles",
)

_PLACEMENTS = (
    f"""CREATE TABLE old_settings AS SELECT id,
            json_extract(value, '$.resources.cores', '$.resources.min_cores', '$.resources.max_cores',
                '$.resources.resizable', '$.resources.memory_mb', '$.resources.extra_memory_mb',
                '$.resources.wall_minutes', '$.resources.single_core_minutes', '$.resources.gpus') AS resources,
            json_remove(value, '$.resources') AS value
        FROM placements WHERE {_SOUND}""",
    "CREATE UNIQUE INDEX old_settings_by_id ON old_settings (id)",
    "INSERT OR IGNORE INTO placements (value) SELECT value FROM old_settings",
    """UPDATE attempts SET placement = new.id, resources = old.resources
       FROM old_settings old JOIN placements new USING (value) WHERE old.id = attempts.placement""",
    "CREATE INDEX attempts_by_placement ON attempts (placement)",
    "DELETE FROM placements WHERE id IN (SELECT id FROM old_settings)",
    "DROP INDEX attempts_by_placement",
    "DROP TABLE old_settings",
)


def _listed_sites(profile: str) -> str:
    """The query for the sites that a profile is filed under. '*' is for one that any free slot may concern."""
    value = f"(SELECT iif(json_valid(value), value, '{{}}') FROM profiles WHERE id = {profile})"
    return f"""SELECT value AS site FROM json_each({value}, '$.possible_sites')
        UNION SELECT value FROM json_each({value}, '$.potential_sites')
        UNION SELECT '*' WHERE json_type({value}, '$.possible_sites') IS NULL OR json_extract({value}, '$.by_caller')"""


_WIDENED = """min_memory_mb = min(min_memory_mb, new.memory_mb), max_memory_mb = max(max_memory_mb, new.memory_mb),
    min_minutes = min(min_minutes, new.wall_minutes), max_minutes = max(max_minutes, new.wall_minutes)"""
_ITS_ESTIMATES = "new.memory_mb, new.memory_mb, new.wall_minutes, new.wall_minutes"

_DEMAND = (
    "CREATE INDEX jobs_ready ON jobs (profile, retry_count = 0, id, memory_mb, wall_minutes) WHERE ready",
    "CREATE INDEX jobs_by_task ON jobs (task, profile)",
    """CREATE INDEX attempts_live ON attempts (backend, profile, placement, sizing, status, unsure, since)
       WHERE ended_at IS NULL""",
    # The active jobs of each profile. The bounds hold for all their estimates, and may be wider than need be.
    """CREATE TABLE demand (
        profile INTEGER PRIMARY KEY, task INTEGER NOT NULL, unstarted INTEGER NOT NULL, started INTEGER NOT NULL,
        min_memory_mb INTEGER NOT NULL, max_memory_mb INTEGER NOT NULL,
        min_minutes INTEGER NOT NULL, max_minutes INTEGER NOT NULL)""",
    "CREATE INDEX demand_by_task ON demand (task)",
    """CREATE TABLE demand_sites (
        task INTEGER, site TEXT, profile INTEGER, PRIMARY KEY (task, site, profile)) WITHOUT ROWID""",
    f"""CREATE TRIGGER demand_added AFTER INSERT ON demand BEGIN
        INSERT INTO demand_sites SELECT new.task, site, new.profile FROM ({_listed_sites("new.profile")})
            WHERE site IS NOT NULL ON CONFLICT DO NOTHING;
    END""",
    f"""CREATE TRIGGER demand_deleted AFTER DELETE ON demand BEGIN
        DELETE FROM demand_sites
            WHERE task = old.task AND site IN ({_listed_sites("old.profile")}) AND profile = old.profile;
    END""",
    """INSERT INTO demand
       SELECT profile, task, sum(state != 'running'), sum(state = 'running'),
           min(memory_mb), max(memory_mb), min(wall_minutes), max(wall_minutes)
       FROM jobs WHERE state IN ('waiting', 'pending', 'running') GROUP BY profile""",
    f"""CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN
        INSERT INTO events (at, job, state, reason) VALUES (new.changed_at, new.id, new.state, 'Added');
        INSERT INTO demand VALUES (new.profile, new.task, 1, 0, {_ITS_ESTIMATES})
            ON CONFLICT (profile) DO UPDATE SET unstarted = unstarted + 1, {_WIDENED};
        INSERT INTO tallies VALUES (new.state, new.task, new.backend, new.site, 1)
            ON CONFLICT (state, task, backend, site) DO UPDATE SET jobs = jobs + 1;
    END""",
    f"""CREATE TRIGGER demand_changed AFTER UPDATE OF state, profile, memory_mb, wall_minutes ON jobs
    WHEN (new.profile, new.memory_mb, new.wall_minutes) != (old.profile, old.memory_mb, old.wall_minutes)
        OR (new.state != old.state AND NOT (
            new.state IN ('waiting', 'pending') AND old.state IN ('waiting', 'pending'))) BEGIN
        INSERT INTO demand
            SELECT new.profile, new.task, new.state != 'running', new.state = 'running', {_ITS_ESTIMATES}
            WHERE new.state = 'waiting' OR new.state = 'pending' OR new.state = 'running'
            ON CONFLICT (profile) DO UPDATE
            SET unstarted = unstarted + excluded.unstarted, started = started + excluded.started, {_WIDENED};
        UPDATE demand SET unstarted = unstarted - (old.state IN ('waiting', 'pending')),
            started = started - (old.state = 'running') WHERE profile = old.profile;
        DELETE FROM demand WHERE profile = old.profile AND unstarted = 0 AND started = 0;
    END""",
)


def separate_estimates_from_profiles(db: "Database") -> None:
    for statement in (*_COLUMNS, *_PROFILES, *_PLACEMENTS, *_DEMAND):
        db.execute(statement)
