"""Points unmodified htcondor2 code at a simulated pool.

The bindings' classes are patched in place, not replaced, so names imported earlier are reached too.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import classad2
import htcondor2

from wmcore_lite.shim import identity
from wmcore_lite.shim.errors import NotSimulatedError
from wmcore_lite.shim.pool import Pool

Methods = dict[str, Callable[..., Any]]

_LIMIT = "MAX_JOBS_PER_OWNER"
_SCHEDD_CALLS = ("submit", "query", "edit", "act", "history", "reschedule")
_installed: list[Pool] = []


def installed_pool() -> Pool | None:
    return _installed[-1] if _installed else None


@contextlib.contextmanager
def installed(**pool_kwargs: Any) -> Iterator[Pool]:
    """A new pool with no machines, which `htcondor2.Schedd()` reaches until the block ends."""
    with contextlib.ExitStack() as undo:
        pool = undo.enter_context(contextlib.closing(Pool(**pool_kwargs)))
        for owner, methods in _replacements(pool).items():
            for name, method in methods.items():
                undo.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, method)
        _installed.append(pool)
        undo.callback(_installed.remove, pool)
        yield pool


def _replacements(pool: Pool) -> dict[type, Methods]:
    return {
        htcondor2.Schedd: _refusals(htcondor2.Schedd) | _schedd(pool),
        htcondor2.Collector: _refusals(htcondor2.Collector) | _collector(),
        htcondor2.RemoteParam: _remote_param(),
        type(htcondor2.param): _param(pool),
        htcondor2.Startd: _refusals(htcondor2.Startd),
        htcondor2.Negotiator: _refusals(htcondor2.Negotiator),
        htcondor2.Credd: _refusals(htcondor2.Credd),
    }


def _refusal(feature: str) -> Callable[..., Any]:
    def refuse(*_args: Any, **_kwargs: Any) -> None:
        raise NotSimulatedError(feature)

    return refuse


def _refusals(owner: type) -> Methods:
    """No call may slip through to a real daemon."""
    public = [name for name, member in vars(owner).items() if callable(member) and not name.startswith("_")]
    return {name: _refusal(f"{owner.__name__}.{name}") for name in public} | {"__init__": _refusal(owner.__name__)}


def _schedd(pool: Pool) -> Methods:
    def connect(self: Any, location: Any = None) -> None:
        if location is not None and not isinstance(location, classad2.ClassAd):
            raise TypeError("location must be a ClassAd")
        pool.schedd()

    def forward(name: str) -> Callable[..., Any]:
        return lambda _self, *args, **kwargs: getattr(schedd, name)(*args, **kwargs)

    schedd = pool.schedd()
    return {"__init__": connect} | {name: forward(name) for name in _SCHEDD_CALLS}


def _collector() -> Methods:
    def locate(self: Any, daemon_type: Any, name: str | None = None) -> Any:
        """The one schedd answers to any name, since the code under test has its own."""
        if daemon_type != htcondor2.DaemonType.Schedd:
            raise NotSimulatedError(f"Locating {daemon_type!r}")
        return identity.schedd_location(name)

    return {
        "__init__": lambda self, pool=None, security=None: None,
        "locate": locate,
        "locateAll": lambda self, daemon_type: [locate(self, daemon_type)],
    }


def _param(pool: Pool) -> Methods:
    configured = type(htcondor2.param).__getitem__

    def get(self: Any, key: str) -> Any:
        # The local table gives this knob as an integer, and a daemon gives all of its own as text.
        return pool.max_jobs if str(key).upper() == _LIMIT else configured(self, key)

    return {"__getitem__": get}


def _remote_param() -> Methods:
    return {
        "__init__": lambda self, location: None,
        "refresh": lambda self: None,
        "__getitem__": lambda self, key: str(htcondor2.param[key]),
        "__iter__": lambda self: iter(htcondor2.param),
        "__len__": lambda self: len(htcondor2.param),
        "__setitem__": _refusal("Changing a daemon's configuration"),
        "__delitem__": _refusal("Changing a daemon's configuration"),
    }
