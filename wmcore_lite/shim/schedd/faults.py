"""Injected failures of the schedd's calls."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterator

import htcondor2

from wmcore_lite.shim.common.identity import SCHEDD_ADDRESS

_UNREACHABLE = f"Failed to connect to {SCHEDD_ADDRESS}"
_WHEN_DOWN = {
    "connect": "Unable to locate local daemon.",
    "submit": f"Failed to connect to schedd, errmsg=CEDAR:6001:{_UNREACHABLE}",
    "query": f"Failed to fetch ads from schedd, errmsg=CEDAR:6001:{_UNREACHABLE}",
    "edit": "Failed to connect to schedd.",
    "act": "Error when performing action on the schedd.",
    "history": _UNREACHABLE,
    "spool": f"DCSchedd::spoolJobFiles:6001:{_UNREACHABLE}",
    "retrieve": f"DCSchedd::receiveJobSandbox:6001:{_UNREACHABLE}",
}
_WHEN_REPLY_IS_LOST = _WHEN_DOWN | {
    "submit": "Unable to commit transaction:",
    "edit": "Unable to commit transaction:",
    "query": "Failed to fetch ads from schedd, errmsg=",
}


@dataclasses.dataclass(eq=False)
class _Fault:
    """A failure that waits for its call. It strikes `times` more times, or with None until it is cleared."""

    call: str
    times: int | None
    after_commit: bool
    message: str | None
    delay: Callable[[], None] | None

    def error(self, call: str) -> Exception:
        if self.delay:
            self.delay()
        usual = _WHEN_REPLY_IS_LOST if self.after_commit else _WHEN_DOWN
        error: Exception = htcondor2.HTCondorException(self.message or usual[call])
        return error


class Faults:
    """The failures that a test has asked for. Of several that fit a call, the earliest strikes."""

    def __init__(self) -> None:
        self._pending: list[_Fault] = []
        self._lock = threading.Lock()

    def add(
        self,
        call: str,
        times: int | None,
        after_commit: bool,
        message: str | None,
        delay: Callable[[], None] | None = None,
    ) -> None:
        if call != "all" and call not in _WHEN_DOWN:
            raise ValueError(f"cannot fail {call!r}: choose from {', '.join(_WHEN_DOWN)} or all")
        if times is None or times > 0:
            self._pending.append(_Fault(call, times, after_commit, message, delay))

    def clear(self) -> None:
        with self._lock:
            self._pending.clear()

    def before(self, call: str) -> None:
        """Fail the first half of a call, unless the fault that waits for it lets it take effect."""
        fault = self._take(call, unless_after_commit=True)
        if fault:
            raise fault.error(call)

    @contextlib.contextmanager
    def around(self, call: str) -> Iterator[None]:
        """Fail the call in the block, before it or after it, if a fault waits for it."""
        fault = self._take(call)
        if fault and not fault.after_commit:
            raise fault.error(call)
        yield
        if fault:
            raise fault.error(call)

    def _take(self, call: str, *, unless_after_commit: bool = False) -> _Fault | None:
        with self._lock:
            fault = next((each for each in self._pending if each.call in (call, "all")), None)
            if fault is None or (fault.after_commit and unless_after_commit):
                return None
            if fault.times is not None:
                fault.times -= 1
                if not fault.times:
                    self._pending.remove(fault)
            return fault
