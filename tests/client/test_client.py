"""`Client`, as a script uses it."""

import json
import operator
import time

import pytest

import wmcore_lite.client
from tests.desk import CERN, DESY, FNAL, FOREVER, HOUR, Desk
from wmcore_lite import BusyError, Client, UsageError, WaitTimeoutError, load_config
from wmcore_lite.client import Result
from wmcore_lite.clock import Clock, Deadline
from wmcore_lite.store.reports import PAGE


@pytest.fixture
def client(desk):
    with Client(desk.state) as client:
        yield client


@pytest.fixture
def steered(fake):
    """A client whose jobs are in every state."""
    with Client(fake.state) as client:
        fake.configure("[retry]\nmax_retries = 0")
        keys = {"request_name": "w", "task_name": "/w/t"}
        fake.submit(fake.job(1, CERN, seconds=1, **keys), fake.job(2, CERN, exit_code=3, seconds=1, **keys))
        fake.submit(*(fake.job(n, DESY, seconds=FOREVER, **keys) for n in (3, 4, 5)))
        fake.add(fake.job(6, FNAL, **keys), fake.job(7, FNAL, **keys))
        client.kill(7)
        client.set_site_state(FNAL, "down", reason="flood")
        client.edit(workflow="w", memory=1500)
        fake.cycle(2)
        assert all(client.status().jobs.values())
        yield client


def test_a_script_adds_jobs_and_waits_for_them(desk, client):
    added = client.add([desk.job(1, CERN), desk.job(2, FNAL), {"id": 3, "numberOfCores": "many"}])
    assert (added.added, added.ids, added.refusals[0].field) == (2, (1, 2), "numberOfCores")
    assert [(job.id, job.state, job.site) for job in client.wait(added.ids, timeout=120)] == [
        (1, "succeeded", CERN),
        (2, "succeeded", FNAL),
    ]


def test_a_script_drains_a_site(desk, client):
    first = desk.job(1, DESY, seconds=600 if desk.pool else 8, numberOfCores=2)
    client.add([first, desk.job(2, DESY, numberOfCores=2, wf_priority=-1)])
    desk.until_states({1: "running"})
    change = client.set_site_state(DESY, "Draining", reason="power cut")
    assert (change.stranded, change.applied, change.cause) == (1, True, None)
    client.wait_until_empty(DESY, timeout=720 if desk.pool else 120)
    assert [job.state for job in client.jobs()] == ["succeeded", "waiting"]
    assert client.why(2)[0].remedy == f"wmlite site normal {DESY}"
    assert (client.history()[-1].command, client.history()[-1].reason) == (f"site drain {DESY}", "power cut")


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("jobs", operator.methodcaller("jobs")),
        (f"jobs --state running --site {DESY}", operator.methodcaller("jobs", state="RUNNING", site=DESY)),
        ("why 5 6", operator.methodcaller("why", [5, 6])),
        ("history", operator.methodcaller("history")),
        ("history 2", operator.methodcaller("history", 2)),
        ("site list", operator.methodcaller("sites")),
        ("plugins", operator.methodcaller("plugins")),
        ("check", operator.methodcaller("check")),
        (f"site abort {DESY} --dry-run", operator.methodcaller("set_site_state", DESY, "Aborted", dry_run=True)),
        ("priority w 7 --dry-run", operator.methodcaller("set_priority", "w", 7, dry_run=True)),
        ("kill 1 3 --dry-run", operator.methodcaller("kill", [1, 3], dry_run=True)),
        ("resubmit 2 7 --dry-run", operator.methodcaller("resubmit", [2, 7], dry_run=True)),
        ("purge --older-than 0 --dry-run", operator.methodcaller("purge", older_than=0, dry_run=True)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_attributes_are_the_commands_json_keys(fake, steered, command, call):
    printed, results = fake.json(*command.split()), call(steered)
    if isinstance(results, Result):
        printed, results = [printed], [results]
    assert printed
    assert [result.as_json() for result in results] == printed
    assert all(hasattr(results[0], key) for key in printed[0])


def test_results_cannot_be_changed(steered):
    status = steered.status()
    with pytest.raises(AttributeError):
        status.jobs.running = 0
    with pytest.raises(TypeError):
        status.sites[DESY] = None
    assert isinstance(steered.job(3).sites, tuple)
    assert json.loads(json.dumps(status.as_json()))["sites"][DESY]["running"] == status.sites[DESY].running == 2


def test_every_public_method_and_result_is_documented():
    methods = [getattr(Client, name) for name in dir(Client) if not name.startswith("_")]
    classes = [getattr(wmcore_lite.client, name) for name in wmcore_lite.client.__all__]
    assert [each for each in methods + classes if not each.__doc__] == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda client: client.set_site_state("T2_CH_CREN", "Down"), f"no site 'T2_CH_CREN'.*{CERN}"),
        (lambda client: client.set_site_state(CERN, "closed"), "expected one of Normal, Draining"),
        (lambda client: client.set_site_state([], "Down"), "at least one site"),
        (lambda client: client.set_site_limits(CERN, pending_slots=-1), "slots"),
        (lambda client: client.set_site_limits(CERN), "at least one limit"),
        (lambda client: client.unset_site(CERN, "pending"), "no setting 'pending'"),
        (lambda client: client.set_priority("ww", 1), "no workflow 'ww'"),
        (lambda client: client.set_priority("w", 2**40), "priority"),
        (lambda client: client.set_priority("w", None), "priority"),
        (lambda client: client.kill([3, 99]), "no job 99"),
        (lambda client: client.kill(), "give job ids, --workflow or another selector"),
        (lambda client: client.kill([3], workflow="v"), "no workflow 'v'"),
        (lambda client: client.kill(state=[], workflow="w"), "state: is empty"),
        (lambda client: client.kill(True), "id"),
        (lambda client: client.resubmit(2, memory="4G"), "memory"),
        (lambda client: client.edit(workflow="w"), "give some of"),
        (lambda client: client.edit(workflow="w", cores=2, sites=[]), "at least one site"),
        (lambda client: client.apply_rules({"hold": object()}), "not JSON"),
        (lambda client: client.jobs(state="done"), "no state 'done'"),
        (lambda client: client.job(99), "no job 99"),
        (lambda client: client.wait([99]), "no job 99"),
        (lambda client: client.run(only=[99]), "no job 99"),
    ],
)
def test_a_wrong_name_or_value_raises_and_changes_nothing(steered, call, message):
    before = steered.jobs(), steered.sites(), steered.history()
    with pytest.raises(UsageError, match=message):
        call(steered)
    assert (steered.jobs(), steered.sites(), steered.history()) == before


def test_an_empty_list_of_ids_means_no_job(steered):
    assert steered.kill([]).jobs == steered.resubmit([]).jobs == 0
    assert steered.why([]) == steered.wait([]) == []
    assert steered.run(only=[]).jobs.total == 0
    assert steered.status().jobs.running == 2


def test_an_outage_is_a_result_and_a_later_cycle_applies_the_change(fake, steered):
    fake.pool.fail("all", None)
    change = steered.set_priority("w", 9)
    assert not change.applied
    assert "main: " in change.cause
    assert list(steered.cycle().problems) == ["main"]
    fake.pool.heal()
    assert not steered.cycle().problems
    assert fake.queue("JobPrio")[5] == 9


def test_a_site_is_not_empty_while_the_scheduler_lacks_its_drain(bare):
    with Client(bare.state) as client:
        bare.submit(bare.job(1, FNAL, CERN))
        bare.pool.fail("edit", None)
        client.set_site_state(FNAL, "Draining")
        with pytest.raises(WaitTimeoutError, match="backend main to take the stored changes"):
            client.wait_until_empty(FNAL, timeout=0.1)
        bare.pool.heal()
        client.wait_until_empty(FNAL, timeout=60)
    assert bare.sites() == {1: CERN}


def test_wait_gives_up_only_at_its_timeout(steered):
    with pytest.raises(WaitTimeoutError, match=r"1 job had not ended after 0.2 s: 6"):
        steered.wait([1, 6], timeout=0.2)


@pytest.mark.parametrize("outage", [False, True])
@pytest.mark.parametrize("timeout", [0, 10, 2.5 * HOUR])
@pytest.mark.parametrize(("method", "awaited"), [("wait", 3), ("wait_until_empty", DESY)])
def test_a_timeout_counts_on_the_pools_clock(fake, steered, method, awaited, timeout, outage):
    if outage:
        fake.pool.fail("all", None)
    started = fake.pool.now()
    with pytest.raises(WaitTimeoutError):
        getattr(steered, method)(awaited, timeout=timeout)
    assert fake.pool.now() - started == timeout


def test_a_job_that_ends_just_before_the_timeout_is_seen(fake):
    fake.submit(fake.job(1, CERN, seconds=30))
    with Client(fake.state) as client:
        assert client.wait(1, timeout=45)[0].state == "succeeded"


def test_setting_the_clock_does_not_move_a_timeout(monkeypatch):
    deadline = Deadline(Clock().monotonic, HOUR)
    later = time.time() + 2 * HOUR
    monkeypatch.setattr(time, "time", lambda: later)
    assert not deadline.has_passed()


def test_a_wait_ends_though_nothing_moves_the_pools_clock(steered, monkeypatch):
    monkeypatch.setattr("wmcore_lite.agent.loops.running.poller_runs", lambda state: True)
    with pytest.raises(WaitTimeoutError):
        steered.wait(3, timeout=0.2)


def test_run_tells_of_failures_and_of_jobs_that_wait_on_an_operator(steered):
    summary = steered.run(only=[1, 2, 6])
    assert (summary.jobs.total, summary.all_succeeded) == (3, False)
    assert [(failure.id, failure.error_code) for failure in summary.failures] == [(2, 3)]
    assert list(summary.stuck.values()) == [(6,)]


def test_reading_and_dry_runs_make_no_folder(tmp_path):
    with pytest.raises(UsageError, match="no agent in"):
        Client(tmp_path / "typo").set_site_state(FNAL, "Down", new=True)
    with Client(tmp_path / "new", backend="sim") as client:
        assert client.jobs() == []
        assert client.add({"id": 1}, dry_run=True).added == 1
        assert list(tmp_path.iterdir()) == []
        assert client.run({"id": number} for number in range(1, 4)).all_succeeded
        assert [job.id for job in client.jobs(state="succeeded")] == [1, 2, 3]


def test_a_config_may_be_a_file_or_an_object(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('[agent]\nname = "mine"\n[backends.main]\nplugin = "sim"\n')
    for number, config in enumerate([file, str(file), load_config(file)]):
        with Client(tmp_path / f"state{number}", config) as client:
            assert client.init().name == "mine"
            assert dict(client.init().plugins) == {"main": "sim"}


def test_a_long_lived_client_sees_what_others_change(fake):
    fake.add(fake.job(1, FNAL))
    with Client(fake.state) as reader:
        assert reader.job(1).sites == (FNAL,)
        fake.wmlite("site", "down", FNAL)
        assert reader.job(1).sites == ()
        fake.configure(f"[sites.{CERN}]\npending_slots = 7")
        fake.cycle()
        assert {site.site: site.pending_slots for site in reader.sites()}[CERN] == 7


def test_a_long_lived_client_does_not_bring_back_an_old_config(fake):
    fake.add(fake.job(1, FNAL))
    with Client(fake.state) as client:
        fake.configure(f"[sites.{FNAL}]\npending_slots = 7")
        fake.cycle()
        client.kill(1)
        assert client.sites()[0].pending_slots == 7


def test_jobs_can_be_changed_while_they_are_listed(bare):
    bare.add(*({"id": number} for number in range(1, PAGE + 2)))
    with Client(bare.state) as client:
        for job in client.iter_jobs():
            if job.id % PAGE == 1:
                client.kill(job.id)
        assert client.status().jobs.killed == 2


def test_beside_a_poller_a_client_waits_and_does_not_cycle(tmp_path):
    desk = Desk(tmp_path, backends='[backends.main]\nplugin = "local"\n')
    desk.add(desk.job(1, seconds=600))
    desk.configure("[agent]\npoll_interval = 0.2")
    poller = desk.spawn("poll")
    try:
        desk.meanwhile(lambda: desk.count("running"))
        with Client(desk.state) as client:
            with pytest.raises(BusyError, match="a poller is already running"):
                client.cycle()
            assert [job.state for job in client.wait(client.add(desk.job(2)).ids, timeout=60)] == ["succeeded"]
        beside = desk.wmlite("run", "--only", desk.file([desk.job(3, seconds=1)]))
        assert beside.stdout.endswith("\n1 succeeded\n")
        assert beside.stderr.count("A poller has the work, and looks at the jobs at least every 0.2 s") == 1
        assert desk.jobs("state")[1] == "running"
    finally:
        desk.wmlite("kill", 1)
        poller.terminate()
        poller.communicate()
