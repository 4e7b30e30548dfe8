"""Calls to a schedd, with its errors translated and its reads tried again."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import classad2
import htcondor2

from wmcore_lite.errors import SchedulerError
from wmcore_lite.retrying import with_retries

T = TypeVar("T")
Ad = Any  # The bindings have no types.

_NO_HISTORY = ("HISTORY undefined", "Remote history has been disabled")
_NO_SUCH_JOB = "nonexistent job"


@contextlib.contextmanager
def translated(doing: str) -> Iterator[None]:
    try:
        yield
    except (htcondor2.HTCondorException, OSError) as error:
        raise SchedulerError(f"{doing} failed: {' '.join(str(error).split())}") from error


class ScheddClient:
    """The connection to one schedd."""

    def __init__(self, connect: Callable[[], Any], sleep: Callable[[float], object]) -> None:
        self._connect = connect
        self._sleep = sleep
        self._schedd: Any = None

    def forget_address(self) -> None:
        """A restarted schedd listens elsewhere."""
        self._schedd = None

    def once(self, doing: str, call: Callable[[Any], T]) -> T:
        try:
            if self._schedd is None:
                with translated("finding the schedd"):
                    self._schedd = self._connect()
            with translated(doing):
                return call(self._schedd)
        except SchedulerError:
            self.forget_address()
            raise

    def repeatable(self, doing: str, call: Callable[[Any], T]) -> T:
        return with_retries(lambda: self.once(doing, call), self._sleep)

    def query(self, constraint: str, projection: Sequence[str], **options: Any) -> list[Ad]:
        def read(schedd: Any) -> list[Ad]:
            return list(schedd.query(constraint, list(projection), **options))

        return self.repeatable("reading the queue", read)

    def summary(self, constraint: str) -> Ad:
        return self.query(constraint, [], opts=htcondor2.QueryOpt.SummaryOnly)[0]

    def edit(self, ids: list[str], attribute: str, value: str) -> bool:
        """False, with none edited, if one of them is not in the queue."""

        def write(schedd: Any) -> bool:
            try:
                schedd.edit(ids, attribute, value)
            except htcondor2.HTCondorException as error:
                if _NO_SUCH_JOB in str(error):
                    return False
                raise
            return True

        return self.repeatable("editing jobs", write)

    def history(self, constraint: str, projection: Sequence[str], **options: Any) -> list[Ad] | None:
        """None if this schedd keeps no history, or shows it to nobody."""
        if "since" in options:
            # The 24.0 bindings take a string only for a job's id.
            options["since"] = classad2.ExprTree(options["since"])

        def read(schedd: Any) -> list[Ad] | None:
            try:
                return list(schedd.history(constraint, list(projection), **options))
            except htcondor2.HTCondorException as error:
                if any(words in str(error) for words in _NO_HISTORY):
                    return None
                raise

        return self.repeatable("reading the history", read)

    def remove(self, jobs: list[str] | str, reason: str, *, force: bool = False) -> int:
        """Returns how many it removed. `force` is for jobs that are removed already, and still listed."""
        action = htcondor2.JobAction.RemoveX if force else htcondor2.JobAction.Remove
        # The bindings drop a reason that is not in a tuple.
        totals = self.repeatable("removing jobs", lambda schedd: schedd.act(action, jobs, (reason, None)))
        return int(totals["TotalSuccess"])
