"""The queue's SQLite file, and all SQL.

Each write transaction has a revision number and stamps the rows it writes, so that another process
catches up by reading only those.
"""

import contextlib
import dataclasses
import fcntl
import functools
import json
import os
import sqlite3
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import htcondor2
import msgspec

from wmcore_lite.shim.common.ads import Attributes
from wmcore_lite.shim.common.records import Claim, Cluster, DynamicSlot, Factory, Job, JobId

FILE_NAME = "schedd.sqlite"
FORMAT = 1
BUSY_SECONDS = 120
_PAST_CLUSTERS_KEPT = 256

# The column `shared` holds a cluster ad, and `own` a proc ad.
_TABLES = (
    """CREATE TABLE pool (executes INTEGER NOT NULL, revision INTEGER NOT NULL, clock REAL NOT NULL,
       last_cluster INTEGER NOT NULL, history_cleared INTEGER NOT NULL)""",
    """CREATE TABLE clusters (id INTEGER PRIMARY KEY, revision INTEGER NOT NULL, finished INTEGER NOT NULL,
       factory TEXT, shared TEXT NOT NULL)""",
    "CREATE INDEX clusters_by_revision ON clusters (revision)",
    """CREATE TABLE jobs (cluster INTEGER, proc INTEGER, revision INTEGER NOT NULL, own TEXT NOT NULL, claim TEXT,
       PRIMARY KEY (cluster, proc))""",
    "CREATE INDEX jobs_by_revision ON jobs (revision)",
    "CREATE TABLE unmaterialized (cluster INTEGER, proc INTEGER, own TEXT NOT NULL, PRIMARY KEY (cluster, proc))",
    """CREATE TABLE history (position INTEGER PRIMARY KEY, revision INTEGER NOT NULL, cluster INTEGER NOT NULL,
       proc INTEGER NOT NULL, own TEXT NOT NULL)""",
    "CREATE INDEX history_by_revision ON history (revision)",
)
# The first trim makes this table, so that opening an older file writes nothing.
_TRIMS = "CREATE TABLE IF NOT EXISTS trims (id INTEGER PRIMARY KEY, submitted_before REAL NOT NULL)"
# The stored JSON key -> the record's field. The keys belong to the format, and stay when a field is renamed.
_CLAIM_FIELDS = {"plan": "plan", "ends_at": "ends_at", "stopping": "stopping", "remaining": "remaining"}
_SLOT_FIELDS = {
    "machine": "machine",
    "slot": "number",
    "cpus": "cpus",
    "memory": "memory",
    "disk": "disk",
    "gpus": "gpus",
}
_FACTORY_FIELDS = {
    "total": "total",
    "max_jobs": "max_jobs",
    "max_idle": "max_idle",
    "next_proc": "next_proc",
    "paused": "paused",
    "removed": "removed",
}


@dataclasses.dataclass(slots=True)
class Header:
    """The one row of the `pool` table: the queue's counters and its clock."""

    revision: int
    clock: float
    last_cluster: int
    # Up to this revision, the history may no longer tell which jobs have left.
    history_cleared: int


class Database:
    """A connection to the stored queue. With no folder, the queue is in memory."""

    def __init__(self, folder: Path | None, *, executes: bool, clock: float) -> None:
        self._path = folder / FILE_NAME if folder else ":memory:"
        # A cluster's ad never changes, and each look at the recent history meets the same few.
        self._past_cluster = functools.lru_cache(maxsize=_PAST_CLUSTERS_KEPT)(self._read_past_cluster)
        with _creation_lock(folder), self._translated():
            self._sql = sqlite3.connect(self._path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            with contextlib.ExitStack() as on_failure:
                on_failure.callback(self._sql.close)
                self._prepare(executes, clock)
                on_failure.pop_all()

    def _prepare(self, executes: bool, clock: float) -> None:
        (stored_format,) = self._sql.execute("PRAGMA user_version").fetchone()
        if stored_format > FORMAT:
            raise htcondor2.HTCondorException(
                f"{self._path} has format {stored_format}, newer than this version's {FORMAT}: upgrade wmcore_lite"
            )
        self._sql.execute("PRAGMA journal_mode = WAL")
        # Only real payloads are worth waiting for the disk; both settings survive a killed process.
        if executes:
            self._sql.execute("PRAGMA synchronous = FULL")
        else:
            self._sql.execute("PRAGMA synchronous = NORMAL")
        if not stored_format:
            with self.transaction(write=True):
                for table in _TABLES:
                    self._sql.execute(table)
                self._sql.execute("INSERT INTO pool VALUES (?, 0, ?, 0, 0)", (executes, clock))
                self._sql.execute(f"PRAGMA user_version = {FORMAT}")
        (stored_executes,) = self._sql.execute("SELECT executes FROM pool").fetchone()
        if stored_executes != executes:
            raise ValueError(f"{self._path} belongs to a pool with execute={not executes}")

    def close(self) -> None:
        self._sql.close()

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise htcondor2.HTCondorException(f"Failed to use the job queue in {self._path}: {error}") from error

    @contextlib.contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        with self._translated():
            try:
                self._sql.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield
                self._sql.commit()
            finally:
                self._sql.rollback()

    def header(self) -> Header:
        with self._translated():
            row = self._sql.execute("SELECT revision, clock, last_cluster, history_cleared FROM pool").fetchone()
        return Header(*row)

    def save_header(self, header: Header) -> None:
        self._sql.execute(
            "UPDATE pool SET revision = ?, clock = ?, last_cluster = ?, history_cleared = ?",
            dataclasses.astuple(header),
        )

    def live_clusters_since(self, revision: int) -> Iterator[Cluster]:
        rows = self._sql.execute(
            "SELECT id, shared, factory FROM clusters WHERE revision > ? AND NOT finished ORDER BY +id", (revision,)
        )
        for cluster, cluster_ad, factory in rows:
            yield Cluster(cluster, _load_ad(cluster_ad), _load_factory(factory))

    def finished_clusters_since(self, revision: int) -> list[int]:
        rows = self._sql.execute("SELECT id FROM clusters WHERE revision > ? AND finished", (revision,))
        return [cluster for (cluster,) in rows]

    def jobs_since(self, revision: int) -> Iterator[tuple[JobId, Attributes, Claim | None]]:
        # The plus signs keep SQLite on the revision index, instead of walking the whole table in order.
        rows = self._sql.execute(
            "SELECT cluster, proc, own, claim FROM jobs WHERE revision > ? ORDER BY +cluster, +proc", (revision,)
        )
        for cluster, proc, proc_ad, claim in rows:
            yield (cluster, proc), _load_ad(proc_ad), _load_claim(claim)

    def departures_since(self, revision: int) -> list[JobId]:
        return self._sql.execute("SELECT cluster, proc FROM history WHERE revision > ?", (revision,)).fetchall()

    def save_clusters(self, clusters: Iterable[Cluster], revision: int) -> None:
        self._sql.executemany(
            "INSERT OR REPLACE INTO clusters VALUES (?, ?, ?, ?, ?)",
            ((each.id, revision, each.finished, _dump_factory(each.factory), _dump_ad(each.ad)) for each in clusters),
        )

    def save_jobs(self, jobs: Iterable[Job], revision: int) -> None:
        self._sql.executemany(
            "INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?, ?)",
            ((*job.id, revision, _dump_ad(job.proc_ad), _dump_claim(job.claim)) for job in jobs),
        )

    def archive(self, job: Job, revision: int) -> None:
        self._sql.execute("DELETE FROM jobs WHERE cluster = ? AND proc = ?", job.id)
        self._sql.execute("INSERT INTO history VALUES (NULL, ?, ?, ?, ?)", (revision, *job.id, _dump_ad(job.proc_ad)))

    def history(self) -> Generator[Job, None, None]:
        """Newest first, and read only as far as the caller goes."""
        query = "SELECT cluster, proc, own FROM history ORDER BY position DESC"
        with contextlib.closing(self._sql.execute(query)) as rows:
            for cluster, proc, proc_ad in rows:
                yield Job(self._past_cluster(cluster), proc, _load_ad(proc_ad))

    def history_after(self, position: int, count: int) -> dict[Job, int]:
        """The next records, each with its position."""
        rows = self._sql.execute(
            "SELECT position, cluster, proc, own FROM history WHERE position > ? ORDER BY position LIMIT ?",
            (position, count),
        )
        return {Job(self._past_cluster(cluster), proc, _load_ad(proc_ad)): at for at, cluster, proc, proc_ad in rows}

    def _read_past_cluster(self, cluster: int) -> Cluster:
        (cluster_ad,) = self._sql.execute("SELECT shared FROM clusters WHERE id = ?", (cluster,)).fetchone()
        return Cluster(cluster, _load_ad(cluster_ad))

    def delete_history(self, positions: Mapping[Job, int]) -> None:
        # The job's id is checked too, since SQLite gives out the position of a deleted last row again.
        rows = [(position, *job.id) for job, position in positions.items()]
        self._delete_departures("history", "position = ? AND cluster = ? AND proc = ?", rows)

    def unused_clusters(self) -> list[int]:
        rows = self._sql.execute("SELECT id FROM clusters WHERE finished AND id NOT IN (SELECT cluster FROM history)")
        return [cluster for (cluster,) in rows]

    def delete_clusters(self, clusters: Iterable[int]) -> None:
        self._delete_departures("clusters", "id = ?", [(cluster,) for cluster in clusters])

    def _delete_departures(self, table: str, condition: str, rows: Sequence[tuple[int, ...]]) -> None:
        """A process that has yet to read one of these rows must read the whole queue again."""
        revision = f"coalesce((SELECT revision FROM {table} WHERE {condition}), 0)"
        self._sql.executemany(f"UPDATE pool SET history_cleared = max(history_cleared, {revision})", rows)
        self._sql.executemany(f"DELETE FROM {table} WHERE {condition}", rows)

    def note_trimmed(self, submitted_before: float) -> None:
        latest = max(submitted_before, self.trimmed_before())
        self._sql.execute(_TRIMS)
        self._sql.execute("INSERT OR REPLACE INTO trims VALUES (1, ?)", (latest,))

    def trimmed_before(self) -> float:
        if not self._sql.execute("SELECT 1 FROM sqlite_master WHERE name = 'trims'").fetchone():
            return 0
        (moment,) = self._sql.execute("SELECT submitted_before FROM trims").fetchone()
        return float(moment)

    def clear_history(self) -> None:
        self._sql.execute("DELETE FROM history")
        self._sql.execute("DELETE FROM clusters WHERE finished")

    def save_unmaterialized(self, cluster: int, proc_ads: Iterable[Attributes]) -> None:
        self._sql.executemany(
            "INSERT INTO unmaterialized VALUES (?, ?, ?)",
            ((cluster, proc, _dump_ad(proc_ad)) for proc, proc_ad in enumerate(proc_ads)),
        )

    def take_unmaterialized(self, cluster: int, below: int) -> list[tuple[int, Attributes]]:
        rows = self._sql.execute(
            "SELECT proc, own FROM unmaterialized WHERE cluster = ? AND proc < ? ORDER BY proc", (cluster, below)
        ).fetchall()
        self._sql.execute("DELETE FROM unmaterialized WHERE cluster = ? AND proc < ?", (cluster, below))
        return [(proc, _load_ad(proc_ad)) for proc, proc_ad in rows]


@contextlib.contextmanager
def _creation_lock(folder: Path | None) -> Iterator[None]:
    """SQLite does not wait for a rival while it switches a new file to WAL."""
    with contextlib.ExitStack() as stack:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_load_ad = msgspec.json.Decoder(Attributes).decode


def _dump_ad(ad: Attributes) -> str:
    return msgspec.json.encode(ad).decode()


def _dump_factory(factory: Factory | None) -> str | None:
    if factory is None:
        return None
    return _to_json({key: getattr(factory, field) for key, field in _FACTORY_FIELDS.items()})


def _load_factory(text: str | None) -> Factory | None:
    if text is None:
        return None
    stored = json.loads(text)
    return Factory(**{field: stored[key] for key, field in _FACTORY_FIELDS.items()})


def _dump_claim(claim: Claim | None) -> str | None:
    if claim is None:
        return None
    slot = {key: getattr(claim.slot, field) for key, field in _SLOT_FIELDS.items()}
    stored = {key: getattr(claim, field) for key, field in _CLAIM_FIELDS.items()}
    return _to_json({"share": slot} | stored)


def _load_claim(text: str | None) -> Claim | None:
    if text is None:
        return None
    stored = json.loads(text)
    slot = DynamicSlot(**{field: stored["share"][key] for key, field in _SLOT_FIELDS.items()})
    return Claim(slot, **{field: stored[key] for key, field in _CLAIM_FIELDS.items()})
