"""The old `JobEventLog` and its events."""

from collections.abc import Iterator
from typing import Any, Self

import classad2
import htcondor2

from wmcore_lite.shim.legacy.arguments import as_text
from wmcore_lite.shim.legacy.enums import JobEventType
from wmcore_lite.shim.legacy.errors import HTCondorIOError, HTCondorTypeError, raised_as
from wmcore_lite.shim.legacy.expressions import as_legacy

_NOT_OPENED = (
    "JobEventLog not initialized.  Check the debug log, looking for ReadUserLog or FileModifiedTrigger.  "
    "(Or call htcondor.enable_debug() and try again.)"
)


class JobEvent(htcondor2.JobEvent):  # type: ignore[misc]
    """An event whose type and values are of the old types."""

    @property
    def type(self) -> Any:
        return JobEventType(self["EventTypeNumber"])

    def __getitem__(self, key: str) -> Any:
        return _plain(super().__getitem__(key))

    def __repr__(self) -> str:
        return f"JobEvent(type={self.type:d}, cluster={self.cluster}, proc={self.proc}, timestamp={self.timestamp})"

    def has_key(self, key: str) -> bool:
        return key in self

    def iterkeys(self) -> Iterator[str]:
        yield from self

    def itervalues(self) -> Iterator[Any]:
        yield from self.values()

    def iteritems(self) -> Iterator[tuple[str, Any]]:
        yield from self.items()


class JobEventLog(htcondor2.JobEventLog):  # type: ignore[misc]
    """A reader of a job event log, which raises the old errors."""

    def __init__(self, filename: str | bytes) -> None:
        try:
            super().__init__(as_text(filename))
        except (htcondor2.HTCondorException, ValueError) as error:
            raise HTCondorIOError(_NOT_OPENED) from error

    def events(self, stop_after: int | None = None) -> Self:
        if not isinstance(stop_after, int | None):
            raise HTCondorTypeError("deadline must be an integer")
        super().events(stop_after)
        return self

    def __next__(self) -> Any:
        with raised_as(HTCondorIOError):
            event = super().__next__()
        event.__class__ = JobEvent
        return event

    def __setstate__(self, state: Any) -> None:
        with raised_as(HTCondorIOError):
            super().__setstate__(state)


def _plain(value: Any) -> Any:
    """A nested ad, such as `ToE`, was a dict."""
    if isinstance(value, classad2.ClassAd):
        return {name: _plain(each) for name, each in value.items()}
    return as_legacy(value)
