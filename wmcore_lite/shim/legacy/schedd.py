"""The old `Schedd`."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import classad2
import htcondor2
from htcondor2 import QueryOpt

from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.legacy import raw_ads, sending
from wmcore_lite.shim.legacy.arguments import is_real
from wmcore_lite.shim.legacy.enums import transaction_flags
from wmcore_lite.shim.legacy.errors import (
    ClassAdParseError,
    HTCondorIOError,
    HTCondorLocateError,
    HTCondorValueError,
    missing_attribute,
    raised_as,
)
from wmcore_lite.shim.legacy.expressions import ClassAd, ExprTree, as_current, as_legacy, constraint_text
from wmcore_lite.shim.legacy.results import EditResult, HistoryIterator, QueryIterator
from wmcore_lite.shim.legacy.submit import Submit, queued_ads
from wmcore_lite.shim.legacy.transaction import Transaction, without_aborted

_UNSIMULATED = """
    disable_users disable_users_matching edit_multiple enable_users enable_users_matching export_jobs
    import_exported_job_results insert_jobs jobEpochHistory location negotiate query_users refreshGSIProxy
    submitMany unexport_jobs
"""


class Schedd:
    """A handle on a schedd, with transactions, `xquery` and the old errors."""

    def __init__(self, location_ad: Any = None) -> None:
        with raised_as(HTCondorLocateError):
            self._schedd = htcondor2.Schedd(as_current(location_ad))
        self._name = ""
        if location_ad is not None:
            self._name = str(location_ad.get("Name", ""))
        self._transaction = Transaction(self._schedd)

    def __getattr__(self, name: str) -> Any:
        raise missing_attribute("Schedd", name, _UNSIMULATED)

    def transaction(self, flags: Any = 0, continue_txn: bool = False) -> Transaction:
        if self._transaction.active and not continue_txn:
            raise HTCondorIOError("Transaction already in progress for schedd.")
        return self._transaction

    def submit(
        self,
        description: Any,
        count: int = 1,
        spool: bool = False,
        ad_results: list[Any] | None = None,
        itemdata: Iterable[Any] | None = None,
    ) -> Any:
        if isinstance(description, classad2.ClassAd) or is_real(description, "ClassAd"):
            return self._submit_ad(description, count, spool, ad_results)
        if not isinstance(description, Submit | htcondor2.Submit):
            raise HTCondorValueError("Not a Submit object")
        # Unlike `Submit.queue`, this call ignores the description's queue statement.
        commands = Submit(description)
        if self._transaction.active:
            return commands.queue_with_itemdata(self._transaction, count, itemdata, spool)
        return commands.send_to(self._schedd, count, itemdata, spool)

    def _submit_ad(self, ad: Any, count: int, spool: bool, ad_results: list[Any] | None) -> int:
        description = Submit(raw_ads.commands_of(ClassAd(repr(ad))))
        cluster = int(self.submit(description, count, spool).cluster())
        if ad_results is not None:
            ad_results.extend(queued_ads(self._schedd, cluster))
        return cluster

    def spool(self, ad_list: Iterable[Any]) -> None:
        sending.spool(self._schedd, ad_list)

    def retrieve(self, job_spec: Any) -> None:
        with raised_as(HTCondorIOError):
            self._schedd.retrieve(_job_spec(job_spec))

    def query(
        self,
        constraint: Any = "true",
        projection: Sequence[str] = (),
        callback: Callable[[Any], Any] | None = None,
        limit: int = -1,
        opts: Any = QueryOpt.Default,
        *,
        attr_list: Sequence[str] = (),
    ) -> list[Any]:
        text = without_aborted(constraint_text(constraint, HTCondorValueError("Invalid constraint.")))
        with raised_as(HTCondorIOError):
            ads: list[Any] = as_legacy(self._schedd.query(text, list(attr_list or projection), limit=limit, opts=opts))
        if callback is None:
            return ads
        return [result for result in map(callback, ads) if result is not None]

    def xquery(
        self,
        constraint: Any = "true",
        projection: Sequence[str] = (),
        limit: int = -1,
        opts: Any = QueryOpt.Default,
        name: str | None = None,
        *,
        requirements: Any = None,
    ) -> QueryIterator:
        if requirements is not None:
            constraint = requirements
        ads = self.query(constraint, projection, limit=limit, opts=opts)
        for ad in ads:
            ad.pop("ServerTime", None)
        return QueryIterator(ads, name or self._name)

    def history(
        self,
        constraint: Any = None,
        projection: Sequence[str] | None = None,
        match: int = -1,
        since: Any = None,
        *,
        requirements: Any = None,
    ) -> HistoryIterator:
        if projection is None:
            raise TypeError("history() needs a projection")
        if requirements is not None:
            constraint = requirements
        text = constraint_text(constraint, ClassAdParseError("Unable to parse requirements expression"))
        with raised_as(HTCondorIOError):
            ads = self._schedd.history(without_aborted(text), list(projection), match, _since(since))
        return HistoryIterator(as_legacy(ads))

    def act(self, action: Any, job_spec: Any, reason: Any = None) -> Any:
        # The old bindings record a reason that is a bare string, and the new ones drop it.
        if isinstance(reason, str):
            reason = (reason, None)
        with raised_as(HTCondorIOError):
            return as_legacy(self._schedd.act(htcondor2.JobAction(int(action)), _job_spec(job_spec), reason))

    def edit(self, job_spec: Any, attr: str, value: Any = None, flags: Any = 0) -> EditResult:
        if not isinstance(attr, str):
            raise NotSimulatedError("Editing with a ClassAd")
        job_spec = _job_spec(job_spec)
        edit = functools.partial(self._edit, job_spec, attr, as_current(value), transaction_flags(flags))
        if not self._transaction.active:
            return EditResult(edit())
        self._transaction.edits.append(edit)
        if isinstance(job_spec, list):
            return EditResult(len(job_spec))
        return EditResult(len(self.query(job_spec, ["ProcId"])))

    def _edit(self, job_spec: Any, attr: str, value: Any, flags: Any) -> int:
        with raised_as(HTCondorIOError):
            return int(self._schedd.edit(job_spec, attr, value, flags))

    def reschedule(self) -> None:
        self._schedd.reschedule()


def _since(since: Any) -> Any:
    """The 24.0 `htcondor2` misreads every string, so each becomes an expression."""
    if since is None or isinstance(since, int):
        return since
    job_id = re.fullmatch(r"(\d+)\.(\d+)", str(since))
    if job_id:
        return ExprTree(f"ClusterId == {job_id[1]} && ProcId == {job_id[2]}")
    return ExprTree(str(since))


def _job_spec(job_spec: Any) -> Any:
    # An empty constraint is passed on, since reading it as "true" would act on every job.
    if isinstance(job_spec, list) or job_spec is None or not str(job_spec).strip():
        return job_spec
    # As a constraint, a job's id would be a number that is true for every job.
    if isinstance(job_spec, str) and re.fullmatch(r"\d+(\.\d+)?", job_spec):
        return job_spec
    error = HTCondorValueError("job_spec is not a valid constraint expression.")
    return without_aborted(constraint_text(job_spec, error))
