"""The old `Submit`."""

import abc
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import classad2
import htcondor2

from wmcore_lite.shim.legacy import item_data, previews, sending
from wmcore_lite.shim.legacy.arguments import as_text, is_real
from wmcore_lite.shim.legacy.errors import HTCondorIOError, HTCondorValueError, missing_attribute, raised_as
from wmcore_lite.shim.legacy.expressions import as_legacy
from wmcore_lite.shim.legacy.transaction import Transaction
from wmcore_lite.submit_language import queue_statement


class _AlsoReal(abc.ABCMeta):
    """A metaclass by which a `Submit` of the real package passes for one of ours."""

    def __instancecheck__(cls, instance: object) -> bool:
        return super().__instancecheck__(instance) or (cls is Submit and is_real(instance, "Submit"))


class Submit(htcondor2.Submit, metaclass=_AlsoReal):  # type: ignore[misc]
    """A submit description that takes values of any type, and can queue itself in a transaction."""

    def __init__(self, input: Any = None, queue: Any = None, **commands: Any) -> None:
        if isinstance(input, str | bytes):
            try:
                super().__init__(as_text(input))
            except ValueError as error:
                raise HTCondorValueError(str(error)) from error
        else:
            super().__init__()
            self.update(input or {})
        self.update(commands)
        if queue is not None:
            self.setQArgs(str(queue))

    def __getattr__(self, name: str) -> Any:
        raise missing_attribute("Submit", name, "oauth_services")

    def __getitem__(self, key: str) -> Any:
        return super().__getitem__(_command(key))

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(_command(key), _as_value(value))

    def __str__(self) -> str:
        text = "".join(f"{key} = {value}\n" for key, value in self.items())
        if self.getQArgs():
            text += f"queue {self.getQArgs()}"
        return text

    def setdefault(self, key: str, default: Any = "") -> Any:
        super().setdefault(key, default)
        return self[key]

    def expand(self, attr: str) -> Any:
        return super().expand(_command(attr))

    def setQArgs(self, args: str) -> None:
        super().setQArgs(re.sub(r"(?i)^\s*queue\b\s*", "", as_text(args)))

    def itemdata(self, qargs: str | None = None) -> Iterator[Any]:
        described = self
        if qargs:
            described = Submit(self, queue=qargs)
        rows = [row for row in queue_statement.read(described).items if row]
        if rows and list(rows[0]) == ["Item"]:
            return iter([row["Item"] for row in rows])
        return iter(rows)

    @staticmethod
    def from_dag(filename: str, options: dict[str, Any] | None = None) -> Any:
        if not Path(filename).exists():
            raise HTCondorIOError("Could not read DAG file")
        with raised_as(HTCondorIOError):
            described = _described_dag(filename, dict(options or {}))
        described.__class__ = Submit
        return described

    def jobs(
        self,
        count: int = 0,
        itemdata: Iterable[Any] | None = None,
        clusterid: int = 1,
        procid: int = 0,
        qdate: int = 0,
        owner: str = "",
    ) -> previews.SubmitJobsIterator:
        return previews.preview(self, *self._queued(count, itemdata), (clusterid, procid), qdate, whole=True)

    def procs(
        self,
        count: int = 0,
        itemdata: Iterable[Any] | None = None,
        clusterid: int = 1,
        procid: int = 0,
        qdate: int = 0,
        owner: str = "",
    ) -> previews.SubmitJobsIterator:
        return previews.preview(self, *self._queued(count, itemdata), (clusterid, procid), qdate, whole=False)

    def queue(self, txn: Transaction, count: int = 0, ad_results: list[Any] | None = None) -> int:
        cluster = int(self.queue_with_itemdata(txn, count).cluster())
        if ad_results is not None:
            ad_results.extend(queued_ads(txn.schedd, cluster))
        return cluster

    def queue_with_itemdata(
        self, txn: Transaction, count: int = 1, itemdata: Iterable[Any] | None = None, spool: bool = False
    ) -> Any:
        if not isinstance(txn, Transaction) or not txn.active:
            raise HTCondorValueError("Job queue attempt without active transaction")
        result = self.send_to(txn.schedd, count, itemdata, spool)
        if result.num_procs():
            txn.clusters.append(result.cluster())
        return result

    def send_to(self, schedd: Any, count: int, itemdata: Iterable[Any] | None, spool: bool) -> Any:
        return sending.submit(schedd, self, *self._queued(count, itemdata), spool)

    def _queued(self, count: int, itemdata: Iterable[Any] | None) -> tuple[int, list[item_data.Row] | None]:
        """The count of jobs for each row, and the rows. What the caller leaves open, the queue statement settles."""
        if itemdata is not None:
            return count, item_data.read(itemdata)
        if not self.getQArgs():
            return count, None
        jobs_per_item, items, _ = queue_statement.read(self)
        count = count or jobs_per_item
        if not count:
            return count, []
        if items == [{}]:
            return count, None
        return count, items


def queued_ads(schedd: Any, cluster: int) -> list[Any]:
    with raised_as(HTCondorIOError):
        ads = as_legacy(schedd.query(f"ClusterId == {cluster}"))
    return sorted(ads, key=lambda ad: ad["ProcId"])


def _described_dag(filename: str, options: dict[str, Any]) -> Any:
    """The old bindings skip an unknown option, where the new ones raise."""
    try:
        return htcondor2.Submit.from_dag(filename, options)
    except KeyError as error:
        unknown = str(error.args[0]).partition(" ")[0]
        if unknown not in options:
            raise
    print(f"WARNING: DAGMan option '{unknown}' not recognized, skipping", file=sys.stderr)
    del options[unknown]
    return _described_dag(filename, options)


def _command(key: object) -> str:
    return re.sub(r"^\+", "MY.", as_text(key))


def _as_value(value: object) -> str:
    if value is None:
        return "undefined"
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, classad2.ClassAd) or is_real(value, "ClassAd"):
        return repr(value)
    return str(value)
