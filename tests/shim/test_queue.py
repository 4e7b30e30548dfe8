"""Each test also runs on a real schedd, which is the judge of what it asserts."""

import contextlib

import classad2
import pytest
from htcondor2 import HTCondorException, JobAction, QueryOpt


def totals(reply):
    names = ("Success", "NotFound", "BadStatus", "AlreadyDone")
    return {name: reply[f"Total{name}"] for name in names if reply[f"Total{name}"]}


def test_a_projection_brings_what_it_refers_to_and_the_server_time(idle):
    idle.submit({"My.A": "B + 1", "My.B": "2", "My.C": "3"})
    (ad,) = idle.schedd.query(projection=["A", "Absent"])
    assert sorted(ad) == ["A", "B", "ServerTime"]
    assert ad.eval("A") == 3


@pytest.mark.parametrize(
    ("constraint", "procs"),
    [
        ('Name == "A"', [0, 1]),
        ('Name =?= "A"', [1]),
        ("Twice > 2", [2]),
        ("Absent > 1", []),
        (r'Name == "b\c"', [2]),
        ("time() - QDate < 600 && ProcId == 1", [1]),
        (classad2.ExprTree("ProcId != 1"), [0, 2]),
        ("", [0, 1, 2]),
    ],
)
def test_constraints(idle, constraint, procs):
    idle.submit({"My.Name": '"$(item)"', "My.Twice": "ProcId * 2"}, rows=["a", "A", r"b\c"])
    assert sorted(ad["ProcId"] for ad in idle.schedd.query(constraint, ["ProcId"])) == procs


def test_bad_constraints_raise(idle):
    with pytest.raises(HTCondorException, match="Failed to fetch ads"):
        idle.schedd.query("1 +")
    with pytest.raises(ValueError, match="invalid constraint"):
        idle.schedd.history("1 +")
    with pytest.raises(ValueError, match="job_spec string"):
        idle.schedd.act(JobAction.Remove, "1 +")
    with pytest.raises(ValueError, match="job_spec list"):
        idle.schedd.edit(["one"], "A", "1")


def test_limit_callback_and_summary(idle):
    cluster = idle.submit(count=3)
    idle.schedd.act(JobAction.Hold, [f"{cluster}.0"])
    assert len(idle.schedd.query(limit=2)) == 2
    assert sorted(idle.schedd.query(callback=lambda ad: ad["ProcId"] or None)) == [1, 2]
    (summary,) = idle.schedd.query("ProcId < 2", opts=QueryOpt.SummaryOnly)
    assert [summary[name] for name in ("Jobs", "Idle", "Held", "Running", "AllusersJobs")] == [2, 1, 1, 0, 3]


def test_edit(idle):
    cluster = idle.submit(count=3)
    assert idle.schedd.edit([f"{cluster}.0", f"{cluster}.2"], "A", r'"x\y"') == 2
    assert idle.schedd.edit("A is undefined", "A", classad2.ExprTree("ProcId + 1")) == 1
    assert idle.schedd.edit([], "A", "1") == 0
    assert idle.values(cluster, "A") == [r"x\y", 2, r"x\y"]


def test_an_edit_that_misses_raises_and_changes_nothing(idle):
    cluster = idle.submit()
    with pytest.raises(HTCondorException, match="Unable to edit jobs matching constraint"):
        idle.schedd.edit("false", "A", "1")
    with pytest.raises(HTCondorException, match=f"Modifying attribute A in nonexistent job {cluster}.9"):
        idle.schedd.edit([f"{cluster}.0", f"{cluster}.9"], "A", "1")
    assert idle.values(cluster, "A") == [None]


def test_a_senseless_edit_reports_success(idle):
    cluster = idle.submit({"My.A": "1"})
    # A real schedd refuses this one at some times and reports success at others.
    with contextlib.suppress(HTCondorException):
        assert idle.schedd.edit([f"{cluster}.0"], "ProcId", "7") == 1
    assert idle.schedd.edit([f"{cluster}.0"], "A", "1 +") == 1
    assert idle.values(cluster, "ProcId") == [0]
    assert idle.values(cluster, "A") == [classad2.Value.Undefined]


def test_act_counts_what_it_could_not_do(idle):
    cluster = idle.submit(count=2)
    first, second, absent = (f"{cluster}.{proc}" for proc in (0, 1, 9))
    assert totals(idle.schedd.act(JobAction.Hold, [first, absent])) == {"Success": 1, "NotFound": 1}
    assert totals(idle.schedd.act(JobAction.Hold, [first])) == {"AlreadyDone": 1}
    assert totals(idle.schedd.act(JobAction.Release, [second])) == {"BadStatus": 1}
    assert totals(idle.schedd.act(JobAction.Release, "true")) == {"Success": 1}
    assert totals(idle.schedd.act(JobAction.Remove, "false")) == {}
    assert idle.values(cluster, "LastHoldReasonCode") == [1, None]
    assert idle.values(cluster, "HoldReasonCode") == [None, None]


def test_only_a_reason_with_a_code_reaches_the_ad(idle):
    cluster = idle.submit(count=2)
    idle.schedd.act(JobAction.Hold, [f"{cluster}.0"], "lost")
    idle.schedd.act(JobAction.Hold, [f"{cluster}.1"], ("kept", 7))
    lost, kept = idle.queued(cluster)
    assert lost["HoldReason"] == ""
    assert (kept["HoldReason"], kept["HoldReasonSubCode"]) == (f"kept (by user {kept['Owner']})", 7)


def test_removed_jobs_go_to_the_history_newest_first(idle):
    cluster = idle.submit(count=3)
    mine = f"ClusterId == {cluster}"
    for proc in range(3):
        idle.schedd.act(JobAction.Remove, [f"{cluster}.{proc}"], ("enough", 0))
        idle.until(lambda proc=proc: len(idle.schedd.history(mine, ["ProcId"])) == proc + 1)

    def procs(**options):
        return [ad["ProcId"] for ad in idle.schedd.history(mine, ["ProcId"], **options)]

    assert (procs(), procs(match=1), procs(since=f"{cluster}.0")) == ([2, 1, 0], [2], [2, 1])
    assert procs(since="ProcId == 1") == [2]
    ad = idle.ended(cluster)
    assert (ad["JobStatus"], ad["RemoveReason"]) == (3, f"enough (by user {ad['Owner']})")
    assert ad["JobFinishedHookDone"] >= ad["EnteredCurrentStatus"]
    assert idle.schedd.query() == []


def factory_ad(harness, cluster):
    (ad,) = harness.schedd.query(f"ClusterId == {cluster} && ProcId is undefined", opts=QueryOpt.IncludeClusterAd)
    return ad


def test_a_factory_keeps_to_its_limit_and_edits_miss_what_is_to_come(idle):
    cluster = idle.submit({"max_materialize": "2", "My.A": "$(item)"}, rows=["10", "11", "12", "13"])
    idle.until(lambda: idle.values(cluster, "A") == [10, 11])
    ad = factory_ad(idle, cluster)
    assert (ad["JobMaterializeNextProcId"], ad["TotalSubmitProcs"], ad["A"]) == (2, 4, 10)
    assert idle.schedd.edit(f"ClusterId == {cluster}", "A", "0") == 2
    idle.schedd.act(JobAction.Remove, [f"{cluster}.0"])
    idle.until(lambda: idle.values(cluster, "A") == [0, 12])


def test_removing_by_a_constraint_that_fits_the_cluster_ad_ends_the_factory(idle):
    cluster = idle.submit({"max_materialize": "2", "My.A": "$(item)"}, rows=["10", "11", "12", "13"])
    idle.until(lambda: idle.values(cluster, "A") == [10, 11])
    assert totals(idle.schedd.act(JobAction.Remove, "A == 10")) == {"Success": 2}
    idle.until(lambda: idle.values(cluster, "A") == [11])
    assert factory_ad(idle, cluster)["JobFactoryPaused"] == 3
    idle.schedd.act(JobAction.Remove, [f"{cluster}.1"])
    idle.until(lambda: not idle.schedd.query(f"ClusterId == {cluster}", opts=QueryOpt.IncludeClusterAd))


def test_holding_a_cluster_pauses_its_factory(idle):
    cluster = idle.submit({"max_materialize": "1"}, count=2)
    idle.until(lambda: idle.queued(cluster))
    assert totals(idle.schedd.act(JobAction.Hold, cluster)) == {"Success": 2}
    assert factory_ad(idle, cluster)["JobMaterializePaused"] == 1
    idle.schedd.act(JobAction.Release, cluster)
    assert factory_ad(idle, cluster)["JobMaterializePaused"] == 0
