"""What the old calls returned in place of lists and numbers."""

from collections.abc import Iterable, Iterator
from typing import Any

from wmcore_lite.shim.legacy.errors import missing


class _Ads(Iterator[Any]):
    def __init__(self, ads: Iterable[Any]) -> None:
        self._ads = iter(ads)

    def __next__(self) -> Any:
        return next(self._ads)


class HistoryIterator(_Ads):
    pass


class QueryIterator(_Ads):
    def __init__(self, ads: Iterable[Any], tag: str) -> None:
        super().__init__(ads)
        self._tag = tag

    def tag(self) -> str:
        return self._tag

    def __getattr__(self, name: str) -> Any:
        raise missing("QueryIterator", name, "done nextAdsNonBlocking watch")


class EditResult:
    """Not a number: it is true even when nothing was edited."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __int__(self) -> int:
        return self._count

    def __str__(self) -> str:
        return f"edited {self._count} jobs"
