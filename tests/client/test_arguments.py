"""What `Client` makes of arguments of a wrong type, and of numbers that lack a unit."""

import inspect
from datetime import timedelta

import pytest

from tests.desk import FNAL
from wmcore_lite import Client, UsageError

METHODS = {name: method for name, method in inspect.getmembers(Client, callable) if not name.startswith("_")}
PARAMETERS = [
    (name, parameter)
    for name, method in METHODS.items()
    for parameter in inspect.signature(method).parameters
    if parameter != "self"
]
# For the parameters that have no default, and for methods that need one of several.
GOOD = {
    "jobs": {"id": 2},
    "ids": 1,
    "id": 1,
    "sites": FNAL,
    "state": "Down",
    "workflow": "w",
    "priority": 1,
    "task_types": "Merge",
    "document": {},
    "address": 0,
    "file": "no-such-folder/file",
}
NEEDED = {
    "edit": {"workflow": "w", "cores": 2},
    "clear_edit": {"workflow": "w"},
    "set_site_limits": {"pending_slots": 1},
    "kill": {"ids": 1},
    "pause": {"workflow": "w"},
    "resume": {"workflow": "w"},
    "resubmit": {"ids": 1},
}


@pytest.fixture
def client(bare):
    bare.add(bare.job(1, FNAL, request_name="w"))
    with Client(bare.state) as client:
        yield client


def good_arguments(method):
    parameters = inspect.signature(METHODS[method]).parameters.values()
    required = [each.name for each in parameters if each.default is each.empty and each.name != "self"]
    return {name: GOOD[name] for name in required} | NEEDED.get(method, {})


@pytest.mark.parametrize(("method", "parameter"), PARAMETERS)
def test_every_argument_refuses_a_wrong_type_by_name(client, method, parameter):
    wrong_values = [object(), b"\x01"]
    if parameter != "jobs":  # There, a bad item is a refused job.
        wrong_values.append([object()])
    named = {"ids": "id", "only": "id"}.get(parameter, parameter)
    for value in wrong_values:
        with pytest.raises(UsageError, match=f"{named}: expected|no state"):
            getattr(client, method)(**good_arguments(method) | {parameter: value})
    assert ([job.state for job in client.jobs()], client.history()) == (["waiting"], [])


@pytest.mark.parametrize("parameter", inspect.signature(Client).parameters)
def test_the_constructor_refuses_a_wrong_type(parameter):
    with pytest.raises(UsageError, match=f"{parameter}: expected"):
        Client(**{parameter: 5})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda client: client.kill(workflow=["w"]), "workflow: expected one name"),
        (lambda client: client.jobs(site=[FNAL]), "site: expected one name"),
        (lambda client: client.set_priority(None, 1, new=True), "workflow: expected one name"),
        (lambda client: client.job([1, 2]), "id: expected"),
        (lambda client: client.add(None), "jobs: expected"),
        (lambda client: client.kill(1, reason=5), "reason: expected text"),
        (lambda client: client.purge(files="no"), "files: expected True or False"),
        (lambda client: client.wait(1, timeout="5m"), "timeout: expected a number of seconds"),
        (lambda client: client.wait(1, timeout=float("nan")), "timeout: expected a number of seconds"),
        (lambda client: client.purge(older_than="30d"), "older_than: expected a number of seconds"),
        (lambda client: client.purge(older_than=-1), "older_than: expected no less than 0"),
        (lambda client: client.purge(older_than=30), r"timedelta\(days=30\)"),
        (lambda client: client.edit(workflow="w", memory=4), "for 4 GB, give 4096"),
        (lambda client: client.edit(workflow="w", wall_time=8), r"timedelta\(hours=8\)"),
        (lambda client: client.resubmit(1, memory=64), "too little"),
        (lambda client: client.resubmit(1, wall_time=299), "too few"),
        (lambda client: client.set_site_limits(FNAL, max_memory=4), "too little"),
        (lambda client: client.set_site_limits(FNAL, max_wall_time=48), "too few"),
    ],
)
def test_a_likely_slip_is_refused(client, call, message):
    with pytest.raises(UsageError, match=message):
        call(client)


def test_a_small_amount_passes_with_its_unit(bare, client):
    client.edit(workflow="w", memory=65, wall_time=timedelta(minutes=2))
    assert dict(client.status().edits[0].overrides) == {"memory_mb": 65, "wall_minutes": 2}
    assert client.purge(older_than=timedelta(seconds=30)).jobs == 0
    bare.wmlite("edit", "--workflow", "w", "--memory", "32M", "--wall-time", "1m")
    assert dict(client.status().edits[0].overrides) == {"memory_mb": 32, "wall_minutes": 1}
    bare.wmlite("site", "set", FNAL, "--max-memory", "32M", "--max-wall-time", "1m")
    bare.wmlite("purge", "--older-than", "30s")
