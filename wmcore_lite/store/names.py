"""How stored jobs are found without their ids, and the ids that the store gives out."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from wmcore_lite.store.database import Database, as_json

# Far above the ids that people type, so that a later file with ids of its own finds them free.
FIRST_GIVEN_ID = 1_000_001

# A workflow, which is empty for a job that has none, and a name in it.
Name = tuple[str, str]


class Names:
    """The index of stored jobs by name and by content. Purged jobs stay in it."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def ids_by_name(self, names: Collection[Name]) -> dict[Name, list[int]]:
        """Jobs that were given ids may share a name."""
        by_workflow = defaultdict(list)
        for workflow, name in names:
            by_workflow[workflow].append(name)
        found = defaultdict(list)
        for workflow, its_names in by_workflow.items():
            rows = self._db.rows(
                """SELECT name, job FROM json_each(:names) wanted CROSS JOIN specs INDEXED BY specs_by_name
                   ON name = wanted.value AND workflow IS :workflow ORDER BY job""",
                names=as_json(its_names),
                workflow=workflow or None,
            )
            for name, job in rows:
                found[workflow, name].append(job)
        return dict(found)

    def names_of(self, ids: Iterable[int]) -> dict[int, str]:
        return dict(self._db.rows("SELECT job, name FROM specs WHERE job IN :ids AND name IS NOT NULL", ids=ids))

    def ids_by_content(self, contents: Iterable[bytes]) -> dict[bytes, int]:
        sql = "SELECT job FROM specs WHERE content = :content"
        found = {content: self._db.value(sql, content=content) for content in contents}
        return {content: job for content, job in found.items() if job}

    def note_contents(self, contents: Mapping[int, bytes]) -> None:
        rows = ({"job": job, "content": content} for job, content in contents.items())
        self._db.run_many("UPDATE specs SET content = :content WHERE job = :job", rows)

    def stored(self, ids: Iterable[int]) -> set[int]:
        return set(self._db.column("SELECT job FROM specs WHERE job IN :ids", ids=ids))

    def free_ids(self, count: int, after: int, reserved: Collection[int]) -> list[int]:
        """The next ones above `after` that no job has, or has had. Call it in the transaction that uses them."""
        last_given = self._db.value("SELECT value FROM meta WHERE key = 'last_given_id'") or FIRST_GIVEN_ID - 1
        candidates = itertools.count(max(last_given, after) + 1)
        free: list[int] = []
        while len(free) < count:
            tried = list(itertools.islice(candidates, max(count, 1000)))
            taken = self.stored(tried)
            free += [number for number in tried if number not in taken and number not in reserved]
        del free[count:]
        if free:
            self._db.run("INSERT OR REPLACE INTO meta (key, value) VALUES ('last_given_id', :last)", last=free[-1])
        return free
