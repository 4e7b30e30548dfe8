import htcondor2
import pytest
from htcondor2 import Collector, DaemonType, HTCondorException, JobAction, QueryOpt, Schedd

from wmcore_lite.host import current_host
from wmcore_lite.shim import Pool, installed


def test_installed_reaches_names_imported_earlier_and_is_undone():
    with installed() as pool:
        assert current_host().clock.now() == pool.now()
        Schedd().submit(htcondor2.Submit({"executable": "x"}))
        location = Collector("cm.invalid").locate(DaemonType.Schedd, "mine")
        assert (location["Name"], len(Schedd(location).query())) == ("mine", 1)
        with installed():
            assert Schedd().query() == []
        assert len(Schedd().query()) == 1
    assert current_host().runs_payloads
    assert Schedd.query.__module__.startswith("htcondor2")


def test_the_job_limit_is_published_and_enforced():
    with installed() as pool:
        pool.max_jobs = 5
        assert htcondor2.param["MAX_JOBS_PER_OWNER"] == 5
        assert htcondor2.RemoteParam(Collector().locate(DaemonType.Schedd))["MAX_JOBS_PER_OWNER"] == "5"
        Schedd().submit(htcondor2.Submit({"executable": "x"}), count=3)
        with pytest.raises(HTCondorException, match="expected next ProcId to be 2, but Schedd says -3"):
            Schedd().submit(htcondor2.Submit({"executable": "x"}), count=3)
        assert len(Schedd().query()) == 3
        Schedd().submit(htcondor2.Submit({"executable": "x", "max_materialize": "9"}), count=9)
        assert len(Schedd().query()) == 5


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: Schedd().submit(htcondor2.Submit({"executable": "x", "periodic_vacate": "true"})),
        lambda: Schedd().submit(htcondor2.Submit({"executable": "x", "My.TimerRemove": "1"})),
        lambda: Schedd().submit(htcondor2.Submit({"executable": "x", "universe": "docker"})),
        lambda: Schedd().submit(htcondor2.Submit({"executable": "x", "max_idle": "1"}), spool=True),
        lambda: Schedd().query(opts=QueryOpt.AutoCluster),
        lambda: Schedd().edit("true", "JobStatus", "4"),
        lambda: Schedd().jobEpochHistory(),
        lambda: Pool().schedd().jobEpochHistory(),
    ],
)
def test_what_is_not_simulated_says_so(attempt):
    with installed(), pytest.raises(NotImplementedError, match="is not simulated"):
        attempt()


def test_a_fault_strikes_the_given_number_of_calls(sim):
    sim.pool.fail("submit", times=2)
    for _ in range(2):
        with pytest.raises(HTCondorException, match="Failed to connect to schedd"):
            sim.submit()
    sim.submit()
    assert len(sim.schedd.query()) == 1


def test_a_lost_reply_leaves_the_job_queued(sim):
    sim.pool.fail("submit", after_commit=True, message="timed out")
    with pytest.raises(HTCondorException, match="timed out"):
        sim.submit()
    assert len(sim.schedd.query()) == 1


def test_an_outage_lasts_until_it_is_healed(sim):
    sim.pool.fail("all", times=None)
    schedd = sim.schedd
    calls = [sim.pool.schedd, sim.submit, schedd.query, schedd.history, lambda: schedd.edit([], "A", "1")]
    calls.append(lambda: schedd.act(JobAction.Hold, "true"))
    for call in calls:
        with pytest.raises(HTCondorException):
            call()
    sim.pool.heal()
    for call in calls:
        call()


def test_calls_are_recorded(sim):
    sim.submit(rows=[{"x": "1"}])
    sim.schedd.edit(["1.0"], "A", "2")
    submit, edit = sim.pool.calls
    assert (submit.name, submit.args["itemdata"]) == ("submit", [{"x": "1"}])
    assert (edit.name, edit.args) == ("edit", {"job_spec": ["1.0"], "attr": "A", "value": "2"})


def test_scripts_set_outcomes(sim):
    sim.pool.add_site("A")
    sim.pool.script("ProcId < 2", exit_code=3, runtime=5, attributes={"Chirp_Code": 8021}, times=1)
    sim.pool.script("ProcId == 2", signal=11, runtime=6)
    sim.pool.script("ProcId == 3", hold=(34, "too much memory"))
    cluster = sim.submit(count=4)
    sim.pool.advance(60)
    names = ("ProcId", "ExitCode", "ExitSignal", "Chirp_Code", "RemoteWallClockTime")
    ends = [tuple(map(ad.get, names)) for ad in reversed(sim.schedd.history())]
    assert ends == [(0, 3, None, 8021, 5), (2, None, 11, None, 6), (1, 0, None, None, 60)]
    ad = sim.held(cluster)
    assert (ad["HoldReasonCode"], ad["HoldReason"]) == (34, "too much memory")


def test_an_evicted_job_starts_over(sim):
    sim.pool.add_site("A")
    cluster = sim.submit()
    sim.pool.advance(50)
    assert (sim.pool.evict("true"), sim.values(cluster, "JobStatus")) == (1, [1])
    sim.pool.advance(59)
    assert sim.values(cluster, "NumJobStarts") == [2]
    sim.pool.advance(1)
    assert sim.ended(cluster)["RemoteWallClockTime"] == 110


def test_factories_can_be_slowed(sim):
    sim.pool.materialize_per_advance = 2
    cluster = sim.submit({"max_materialize": "100"}, count=5)
    listed = []
    for _ in range(4):
        listed.append(len(sim.queued(cluster)))
        sim.pool.advance(0)
    assert listed == [0, 2, 4, 5]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda pool: pool.fail("sumbit"), "choose from connect, submit"),
        (lambda pool: pool.advance(-1), "cannot advance"),
        (lambda pool: pool.add_site("A", cores=0), "must be positive"),
        (lambda pool: pool.add_site("A", attributes={"a b": 1}), "name of a machine attribute"),
        (lambda pool: pool.script("1 +"), "not a ClassAd expression"),
        (lambda pool: Pool(runtime="1 +"), "not a ClassAd expression"),
        (lambda pool: Pool(execute=True), "needs a folder"),
    ],
)
def test_mistakes_are_named(pool, mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake(pool)
