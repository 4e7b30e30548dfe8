"""Jobs outside a scheduler: adding them, and changing those that wait."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.states import State
from wmcore_lite.parameters.resources import Estimates, estimates_of
from wmcore_lite.policy.profile import Profile, Task
from wmcore_lite.store import transitions
from wmcore_lite.store.database import Database, as_json
from wmcore_lite.store.demand import ANYWHERE
from wmcore_lite.store.shared import SharedValues

REPLACED = "Replaced"

_ENDING_A_WAIT = {State.FAILED: transitions.FAIL_WAITING, State.KILLED: transitions.KILL_WAITING}

_decode_job = msgspec.json.Decoder(Job).decode


def _sound_job(text: str, fingerprint: bytes) -> Job | None:
    """A flipped byte can leave valid JSON, which would run another command. The fingerprint shows it."""
    try:
        job = _decode_job(text)
    except msgspec.DecodeError:
        return None
    return job if job.fingerprint() == fingerprint else None


class Jobs:
    """The stored jobs: their dicts (specs), their profiles and their estimates.

    A successor is a caller's next try at a job, which is kept until the present one has ended.
    """

    def __init__(self, db: Database, tasks: SharedValues[Task], profiles: SharedValues[Profile]) -> None:
        self._db = db
        self._tasks = tasks
        self._profiles = profiles

    # Adding jobs.

    def insert(
        self,
        jobs: Sequence[tuple[Job, Profile]],
        now: float,
        fingerprints: Mapping[int, bytes] = {},
        gates: Mapping[int, int] = {},
    ) -> None:
        """By id, `fingerprints` has those that the caller has worked out already, and `gates` has closed gates."""
        rows = self._job_rows(jobs, now)
        self._write_specs(jobs, fingerprints)
        for row, (job, _) in zip(rows, jobs, strict=True):
            row["gate"] = gates.get(job.id)
            row["has_pre"] = bool(job.pre)
        self._db.run_many(transitions.ADD, rows)

    def replace(self, jobs: Sequence[tuple[Job, Profile]], now: float, gates: Mapping[int, int]) -> None:
        """Store these in the place of the jobs with their ids. Those that had not succeeded wait afresh."""
        if not jobs:
            return
        ids = [job.id for job, _ in jobs]
        self.rewrite(jobs)
        self._db.run_many(
            "UPDATE jobs SET gate = :gate, pre = iif(:has_pre, 'owed', NULL) WHERE id = :job",
            ({"job": job.id, "gate": gates.get(job.id), "has_pre": bool(job.pre)} for job, _ in jobs),
        )
        for table in ("scripts", "refusals", "kills"):
            self._db.run(f"DELETE FROM {table} WHERE job IN :ids", ids=ids)
        transitions.REPLACE.apply(self._db, ids=ids, reason=REPLACED, now=now)

    def replaceable(self, ids: Iterable[int]) -> set[int]:
        """Those that no scheduler has, or may have, and whose `post` command does not run."""
        sql = f"SELECT id FROM jobs WHERE id IN :ids AND state != 'running' AND {transitions.NO_LIVE_ATTEMPT}"
        return set(self._db.column(sql, ids=ids))

    def just_replaced(self, ids: Iterable[int]) -> list[int]:
        sql = "SELECT id FROM jobs WHERE id IN :ids AND state = 'waiting' AND reason = :reason"
        return self._db.column(sql, ids=ids, reason=REPLACED)

    def rewrite(self, jobs: Sequence[tuple[Job, Profile]]) -> None:
        """Store these jobs' dicts and profiles again, and leave their states as they are."""
        self._write_specs(jobs)
        self.reprofile({job.id: profile for job, profile in jobs})
        self.set_estimates({job.id: estimates_of(job) for job, _ in jobs})

    def reprofile(self, profiles: Mapping[int, Profile]) -> None:
        ids = self._store_profiles(profiles.values())
        rows = [{"job": job, **ids[profile]} for job, profile in profiles.items()]
        self._db.run_many("UPDATE jobs SET task = :task, profile = :profile WHERE id = :job", rows)
        self._db.run_many("UPDATE attempts SET profile = :profile WHERE job = :job AND ended_at IS NULL", rows)

    def set_estimates(self, estimates: Mapping[int, Estimates]) -> None:
        rows = [{"job": job, **its_estimates._asdict()} for job, its_estimates in estimates.items()]
        self._db.run_many("UPDATE jobs SET memory_mb = :memory_mb, wall_minutes = :wall_minutes WHERE id = :job", rows)
        self._db.run_many("UPDATE attempts SET sizing = 0 WHERE job = :job AND ended_at IS NULL", rows)

    def _write_specs(self, jobs: Sequence[tuple[Job, Profile]], fingerprints: Mapping[int, bytes] = {}) -> None:
        rows = (
            {
                "job": job.id,
                "fingerprint": fingerprints.get(job.id) or job.fingerprint(),
                "job_dict": as_json(job),
                "name": job.name,
                "workflow": job.name and job.workflow,
            }
            for job, _ in jobs
        )
        self._db.run_many(
            """INSERT OR REPLACE INTO specs (job, fingerprint, job_dict, name, workflow)
               VALUES (:job, :fingerprint, :job_dict, :name, :workflow)""",
            rows,
        )

    def _job_rows(self, jobs: Sequence[tuple[Job, Profile]], now: float) -> list[dict[str, object]]:
        ids = self._store_profiles(profile for _, profile in jobs)
        rows: list[dict[str, object]] = []
        for job, profile in jobs:
            memory_mb, wall_minutes = estimates_of(job)
            rows.append(
                {
                    "job": job.id,
                    "retry_count": job.retry_count,
                    "memory_mb": memory_mb,
                    "wall_minutes": wall_minutes,
                    "now": now,
                    **ids[profile],
                }
            )
        return rows

    def _store_profiles(self, profiles: Iterable[Profile]) -> dict[Profile, dict[str, int]]:
        """Returns for each the columns `task` and `profile` of its jobs."""
        profile_ids = self._profiles.ids(profiles)
        task_ids = self._tasks.ids(profile.task for profile in profile_ids)
        site_lists = {profile.possible_sites or (ANYWHERE,) for profile in profile_ids}
        site_lists |= {profile.potential_sites for profile in profile_ids}
        names = set[str]().union(*site_lists)
        self._db.run_many("INSERT OR IGNORE INTO named_sites (name) VALUES (:name)", ({"name": name} for name in names))
        return {profile: {"task": task_ids[profile.task], "profile": number} for profile, number in profile_ids.items()}

    # Successors.

    def queue_successors(self, jobs: Iterable[Job]) -> None:
        self._db.run_many(
            "INSERT OR REPLACE INTO successors (job, job_dict) VALUES (:job, :job_dict)",
            ({"job": job.id, "job_dict": as_json(job)} for job in jobs),
        )

    def successors(self) -> list[Job]:
        return self._successors("SELECT job_dict FROM successors")

    def due_successors(self) -> list[Job]:
        sql = f"SELECT job_dict FROM successors CROSS JOIN jobs ON jobs.id = job WHERE {transitions.NO_LIVE_ATTEMPT}"
        return self._successors(sql)

    def _successors(self, sql: str) -> list[Job]:
        found = []
        for text in self._db.column(sql):
            # A damaged one stays where it is, until its caller submits that try again.
            with contextlib.suppress(msgspec.DecodeError):
                found.append(_decode_job(text))
        return found

    def start_over(self, jobs: Sequence[tuple[Job, Profile]], now: float) -> None:
        """Put these successors in the place of the jobs with their ids, which must have no live attempt."""
        rows = self._job_rows(jobs, now)
        self._write_specs(jobs)
        transitions.START_OVER.apply_to_each(self._db, rows)
        self.drop_successors(job.id for job, _ in jobs)
        self._db.run("DELETE FROM kills WHERE job IN :ids", ids=[job.id for job, _ in jobs])  # Of their earlier tries.

    def drop_successors(self, ids: Iterable[int]) -> None:
        self._db.run("DELETE FROM successors WHERE job IN :ids", ids=ids)

    # What is stored of them.

    def fingerprints(self, ids: Iterable[int]) -> dict[int, bytes]:
        return dict(self._db.rows("SELECT job, fingerprint FROM specs WHERE job IN :ids", ids=ids))

    def specs(self, ids: Iterable[int]) -> dict[int, Job]:
        """Those whose stored dict is damaged are left out."""
        sql = "SELECT job, fingerprint, job_dict FROM specs WHERE job IN :ids AND job_dict IS NOT NULL"
        decoded = {number: _sound_job(text, fingerprint) for number, fingerprint, text in self._db.rows(sql, ids=ids)}
        return {number: job for number, job in decoded.items() if job}

    def profiles_of(self, ids: Iterable[int]) -> dict[int, Profile]:
        profile_ids = self._profile_ids(ids)
        profiles = self._profiles.get(profile_ids.values())
        return {job: profiles[number] for job, number in profile_ids.items()}

    def estimates(self, ids: Iterable[int]) -> dict[int, Estimates]:
        rows = self._db.rows("SELECT id, memory_mb, wall_minutes FROM jobs WHERE id IN :ids", ids=ids)
        return {job: Estimates(memory_mb, wall_minutes) for job, memory_mb, wall_minutes in rows}

    def damaged(self, ids: Iterable[int]) -> list[int]:
        """Those whose stored dict or profile cannot be trusted."""
        profile_ids = self._profile_ids(ids)
        self._profiles.get(profile_ids.values())  # Damage shows only when a profile is read.
        sound = self.specs(profile_ids)
        return [job for job, profile in profile_ids.items() if job not in sound or profile in self._profiles.damaged]

    def _profile_ids(self, ids: Iterable[int]) -> dict[int, int]:
        return dict(self._db.rows("SELECT id, profile FROM jobs WHERE id IN :ids", ids=ids))

    def failed_with(self, code: int, ids: Iterable[int]) -> list[int]:
        sql = "SELECT id FROM jobs WHERE id IN :ids AND state = 'failed' AND error_code = :code"
        return self._db.column(sql, ids=ids, code=code)

    def retry_counts(self, ids: Iterable[int]) -> dict[int, int]:
        return dict(self._db.rows("SELECT id, retry_count FROM jobs WHERE id IN :ids", ids=ids))

    def purged_retry_counts(self, ids: Iterable[int]) -> dict[int, int]:
        return dict(self._db.rows("SELECT job, last_retry FROM specs WHERE job IN :ids AND job_dict IS NULL", ids=ids))

    def named_sites(self) -> list[str]:
        return self._db.column("SELECT name FROM named_sites WHERE name != :anywhere", anywhere=ANYWHERE)

    def some_may_run_anywhere(self) -> bool:
        return bool(self._db.value("SELECT 1 FROM named_sites WHERE name = :anywhere", anywhere=ANYWHERE))

    # Those that wait.

    def any_waiting(self) -> bool:
        return bool(self._db.value("SELECT 1 FROM tallies WHERE state = 'waiting' LIMIT 1"))

    def end_waiting(self, ids: Iterable[int], state: State, code: int | None, reason: str, now: float) -> int:
        """Fail or kill those that no scheduler has, or may have. Returns their number."""
        return _ENDING_A_WAIT[state].apply(self._db, ids=ids, error_code=code, reason=reason, now=now)

    def resubmit(self, ids: Iterable[int], reason: str, now: float) -> None:
        """Failed and killed jobs wait again, with all their retries."""
        transitions.RESUBMIT.apply(self._db, ids=ids, reason=reason, now=now)

    def run_again(self, ids: Iterable[int], reason: str, now: float) -> None:
        """The same for jobs that have succeeded."""
        transitions.RUN_AGAIN.apply(self._db, ids=ids, reason=reason, now=now)

    # Those that cool off.

    def any_cooling(self) -> bool:
        return bool(self._db.value("SELECT 1 FROM jobs WHERE not_before IS NOT NULL LIMIT 1"))

    def after_site_faults(self, at_least: int = 1) -> list[tuple[int, str]]:
        """The id and reason of each job that cools off after so many faults of a site in a row."""
        return self._db.rows(
            """SELECT id, reason FROM jobs INDEXED BY jobs_cooling
               WHERE not_before IS NOT NULL AND site_faults >= :at_least""",
            at_least=at_least,
        )

    def end_cool_offs(self, now: float) -> None:
        # Asked first, since a quiet cycle should take no write lock.
        if self._db.value("SELECT min(not_before) <= :now FROM jobs WHERE not_before IS NOT NULL", now=now):
            transitions.END_COOL_OFF.apply(self._db, now=now)

    def skip_cool_offs(self, ids: Iterable[int]) -> list[int]:
        """Returns those that were cooling off."""
        cooling = self._db.column("SELECT id FROM jobs WHERE id IN :ids AND not_before > 0", ids=ids)
        transitions.SKIP_COOL_OFF.apply(self._db, ids=cooling)
        return cooling

    def shift_cool_offs(self, seconds: float) -> None:
        self._db.run("UPDATE jobs SET not_before = not_before + :seconds WHERE not_before IS NOT NULL", seconds=seconds)
