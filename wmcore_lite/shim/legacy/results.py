"""What the old calls returned in place of lists and numbers."""

import collections
import functools
import os
from collections.abc import Iterable, Iterator
from typing import Any


class _Ads(Iterator[Any]):
    """An iterator over ads, which can be read only once."""

    def __init__(self, ads: Iterable[Any]) -> None:
        self._ads = iter(ads)

    def __next__(self) -> Any:
        return next(self._ads)


class HistoryIterator(_Ads):
    """The ads that `history` found."""


class QueryIterator(_Ads):
    """The ads that `xquery` found, tagged with the name of the query or its schedd. All have arrived already."""

    def __init__(self, ads: Iterable[Any], tag: str) -> None:
        super().__init__(ads)
        self._tag = tag
        self._done = False

    def __next__(self) -> Any:
        try:
            return super().__next__()
        except StopIteration:
            self._done = True
            raise

    def tag(self) -> str:
        return self._tag

    def done(self) -> bool:
        return self._done

    def nextAdsNonBlocking(self) -> list[Any]:
        return list(self)

    def watch(self) -> int:
        return _always_readable()


class BulkQueryIterator(Iterator[QueryIterator]):
    """The queries that have ads to read, in turn, until all are done."""

    def __init__(self, queries: Iterable[QueryIterator]) -> None:
        self._queries = collections.deque(queries)
        if not all(isinstance(query, QueryIterator) for query in self._queries):
            raise TypeError("poll() takes the iterators that xquery() returns")

    def __next__(self) -> QueryIterator:
        while self._queries:
            query = self._queries.popleft()
            if not query.done():
                self._queries.append(query)
                return query
        raise StopIteration("All ads are processed")


def poll(queries: Iterable[QueryIterator], timeout_ms: int = 20000) -> BulkQueryIterator:
    return BulkQueryIterator(queries)


@functools.cache
def _always_readable() -> int:
    """The end of a pipe whose other end is closed. Unlike /dev/null, it also suits `epoll`."""
    reading, writing = os.pipe()
    os.close(writing)
    return reading


class EditResult:
    """The count of jobs that `edit` changed. It is not a number: it is true even when nothing was edited."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __int__(self) -> int:
        return self._count

    def __str__(self) -> str:
        return f"edited {self._count} jobs"
