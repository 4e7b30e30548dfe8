"""Tables of values that many rows share."""

from collections.abc import Iterable
from typing import Generic, TypeVar

import msgspec

from wmcore_lite.store.database import LISTED, Database, as_json

T = TypeVar("T")

_CACHE_SIZE = 20_000


class SharedValues(Generic[T]):
    def __init__(self, db: Database, table: str, kind: type[T]) -> None:
        self._db = db
        self._table = table
        self._decoder = msgspec.json.Decoder(kind)
        # Keyed by the text, since an id is given out again after a rollback or a purge.
        self._decoded: dict[str, T] = {}

    def ids(self, values: Iterable[T]) -> dict[T, int]:
        """Stores those that are new. Call it in the transaction that uses the ids."""
        texts = {as_json(value): value for value in dict.fromkeys(values)}
        self._db.run_many(f"INSERT OR IGNORE INTO {self._table} (value) VALUES (?)", zip(texts))
        rows = self._db.rows(f"SELECT value, id FROM {self._table} WHERE value IN {LISTED}", as_json(list(texts)))
        return {texts[text]: number for text, number in rows}

    def id(self, value: T) -> int:
        return self.ids([value])[value]

    def get(self, ids: Iterable[int]) -> dict[int, T]:
        rows = self._db.rows(f"SELECT id, value FROM {self._table} WHERE id IN {LISTED}", as_json(set(ids)))
        return {number: self._decode(text) for number, text in rows}

    def all(self) -> dict[int, T]:
        return {number: self._decode(text) for number, text in self._db.rows(f"SELECT id, value FROM {self._table}")}

    def _decode(self, text: str) -> T:
        if text not in self._decoded:
            if len(self._decoded) >= _CACHE_SIZE:
                self._decoded.clear()
            self._decoded[text] = self._decoder.decode(text)
        return self._decoded[text]
