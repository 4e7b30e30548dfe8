"""Points unmodified htcondor2 code at a simulated pool.

The bindings' classes are patched in place, not replaced, so names imported earlier are reached too.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import classad2
import htcondor2

from wmcore_lite.shim.bindings.collector import Collector
from wmcore_lite.shim.bindings.schedd import Schedd
from wmcore_lite.shim.common.errors import NotSimulatedError

if TYPE_CHECKING:
    from wmcore_lite.shim.pool import Pool

Methods = dict[str, Callable[..., Any]]
# It is asked at each call, since a fork must not use its own copy of a pool.
FindPool = Callable[[], "Pool"]

_LIMITS = {"MAX_JOBS_PER_OWNER": "max_jobs", "MAX_JOBS_PER_SUBMISSION": "max_jobs_per_submission"}
_SCHEDD_CALLS = ("submit", "spool", "retrieve", "query", "edit", "act", "history", "reschedule")
# Not every version of the bindings has all of these.
_OTHER_DAEMONS = ("Negotiator", "Credd", "Placementd", "DAGMan")
_DAEMON_COMMANDS = ("_send_command", "_send_alive", "_set_ready_state", "_ping")

# The pools in force, the innermost last.
_pools: list[FindPool] = []


def connect() -> Schedd:
    """A handle on the schedd that the bindings reach, for a tool that needs more than their methods."""
    return _pools[-1]().schedd()


@contextlib.contextmanager
def patched(pool: FindPool) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        _pools.append(pool)
        undo.callback(_pools.remove, pool)
        for owner, methods in _replacements(pool).items():
            for name, method in methods.items():
                undo.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, method)
        yield


def _replacements(pool: FindPool) -> dict[object, Methods]:
    others = [getattr(htcondor2, name) for name in _OTHER_DAEMONS if hasattr(htcondor2, name)]
    functions = htcondor2._loose_functions
    return {
        **{daemon: _refusals(daemon) for daemon in others},
        functions: {name: _refusal(f"htcondor2.{name[1:]}") for name in _DAEMON_COMMANDS if hasattr(functions, name)},
        htcondor2.Schedd: _refusals(htcondor2.Schedd) | _schedd(pool),
        htcondor2.Collector: _refusals(htcondor2.Collector) | _collector(pool),
        htcondor2.RemoteParam: _remote_param(),
        type(htcondor2.param): _param(pool),
        htcondor2.Startd: _refusals(htcondor2.Startd) | _startd(pool),
        # The pool needs no credentials, and the real call would store them with a real daemon.
        htcondor2.Submit: {"issue_credentials": lambda self: None},
    }


def _refusal(feature: str) -> Callable[..., Any]:
    def refuse(*_args: Any, **_kwargs: Any) -> None:
        raise NotSimulatedError(feature)

    return refuse


def _refusals(owner: type) -> Methods:
    """No call may slip through to a real daemon."""
    public = [name for name, member in vars(owner).items() if callable(member) and not name.startswith("_")]
    return {name: _refusal(f"{owner.__name__}.{name}") for name in public} | {"__init__": _refusal(owner.__name__)}


def _schedd(pool: FindPool) -> Methods:
    def initialise(self: Any, location: Any = None) -> None:
        if location is not None and not isinstance(location, classad2.ClassAd):
            raise TypeError("location must be a ClassAd")
        pool().daemon.connect()

    return {"__init__": initialise} | {name: _forward(Schedd, pool, name) for name in _SCHEDD_CALLS}


def _collector(pool: FindPool) -> Methods:
    calls = {name: _forward(Collector, pool, name) for name in ("query", "locate", "locateAll")}
    return {"__init__": lambda self, pool=None, security=None: None} | calls


def _forward(handle: type, pool: FindPool, name: str) -> Callable[..., Any]:
    return lambda _self, *args, **kwargs: getattr(handle(pool().daemon), name)(*args, **kwargs)


def _startd(pool: FindPool) -> Methods:
    def initialise(self: Any, location: Any = None) -> None:
        if location is None:
            raise NotSimulatedError("A startd on this host")
        self.machine = location["Machine"]

    def drain(
        self: Any,
        drain_type: Any = htcondor2.DrainType.Graceful,
        on_completion: Any = htcondor2.CompletionType.Nothing,
        check_expr: Any = None,
        start_expr: Any = None,
        reason: str | None = None,
    ) -> str:
        then_resume = on_completion == htcondor2.CompletionType.Resume
        ends_startd = not then_resume and on_completion != htcondor2.CompletionType.Nothing
        if check_expr or start_expr or ends_startd:
            raise NotSimulatedError("A drain with an expression, or one that ends the startd,")
        return pool().drain(self.machine, fast=drain_type != htcondor2.DrainType.Graceful, then_resume=then_resume)

    return {
        "__init__": initialise,
        "drainJobs": drain,
        "cancelDrainJobs": lambda self, request_id=None: pool().cancel_drain(self.machine),
    }


def _param(pool: FindPool) -> Methods:
    configured = type(htcondor2.param).__getitem__

    def get(self: Any, key: str) -> Any:
        # The local table gives these knobs as integers, and a daemon gives all of its own as text.
        limit = _LIMITS.get(str(key).upper())
        if limit:
            return getattr(pool(), limit)
        return configured(self, key)

    return {"__getitem__": get}


def _remote_param() -> Methods:
    return {
        "__init__": lambda self, location: None,
        "refresh": lambda self: None,
        "__getitem__": lambda self, key: str(htcondor2.param.get(key, "Not defined")),
        "__iter__": lambda self: iter(htcondor2.param),
        "__len__": lambda self: len(htcondor2.param),
        "__setitem__": _refusal("Changing a daemon's configuration"),
        "__delitem__": _refusal("Changing a daemon's configuration"),
    }
