"""The pytest plugin. Every pytest run in the environment loads it, so the shim is imported only on use."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from wmcore_lite.shim import Pool

_POOL = "_simulated_pool"
_RUNNING_POOL = "_running_pool"
_MONKEYPATCH = pytest.StashKey[pytest.MonkeyPatch]()

pytest.register_assert_rewrite("wmcore_lite.testing.conformance", "wmcore_lite.testing.driver")


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef: Any, request: pytest.FixtureRequest) -> Generator[None, Any, Any]:
    """Put the shim beneath `monkeypatch`, in whatever order a test names them.

    Both patch the same methods. Undone in the wrong order, one would put back the other's patch for good.
    """
    if fixturedef.argname != "monkeypatch":
        return (yield)
    for pool in (_POOL, _RUNNING_POOL):
        if pool in request.fixturenames:
            request.getfixturevalue(pool)
    patcher = yield
    request.node.stash[_MONKEYPATCH] = patcher
    return patcher


@pytest.fixture(name=_POOL)
def _simulated_pool(request: pytest.FixtureRequest) -> Iterator["Pool"]:
    from wmcore_lite.shim import installed

    with installed() as pool:
        yield pool
        _undo_monkeypatch(request)


@pytest.fixture(name=_RUNNING_POOL)
def _running_pool(request: pytest.FixtureRequest) -> Iterator["Pool"]:
    from wmcore_lite.shim import running_pool

    with running_pool() as pool:
        yield pool
        _undo_monkeypatch(request)


def _undo_monkeypatch(request: pytest.FixtureRequest) -> None:
    """A pool asked for with `getfixturevalue` may be younger than `monkeypatch`, which then has yet to undo."""
    patcher = request.node.stash.get(_MONKEYPATCH, None)
    if patcher:
        patcher.undo()


@pytest.fixture
def fake_pool(_running_pool: "Pool") -> "Pool":
    """A fake HTCondor pool of 8 cores that moves by itself and really runs jobs, for a test and its child processes."""
    return _running_pool


@pytest.fixture
def fake_schedd(_simulated_pool: "Pool") -> "Pool":
    """An empty simulated HTCondor pool, in memory, which `htcondor2.Schedd()` reaches."""
    return _simulated_pool


@pytest.fixture
def fake_legacy_schedd(fake_schedd: "Pool") -> Iterator["Pool"]:
    """The pool of `fake_schedd`, with the first-generation modules `htcondor` and `classad` importable."""
    from wmcore_lite.shim.legacy import modules_installed

    with modules_installed():
        yield fake_schedd
