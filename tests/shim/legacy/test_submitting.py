"""Descriptions, item data, raw ads and spooling. The expected replies are those of the 24.0 bindings on a real pool."""

import os
from pathlib import Path

import pytest

from tests.real_pool import wait_until
from wmcore_lite.shim.legacy import modules_installed


def queued(schedd, result, name):
    ads = schedd.query(f"ClusterId == {int(result)}")
    return [ad.get(name) for ad in sorted(ads, key=lambda ad: ad["ProcId"])]


def test_a_value_of_any_type_becomes_text(htcondor, classad):
    given = [b"x", 2, True, 1.5, Path("/a"), None, classad.ExprTree("a+1"), classad.ClassAd({"a": 1})]
    expected = ["x", "2", "True", "1.5", "/a", "undefined", "a + 1", "[ a = 1 ]"]
    assert [htcondor.Submit({"x": value})["x"] for value in given] == expected
    description = htcondor.Submit("a = 1\nqueue 3", b=2)
    description["+c"] = 4
    assert (len(description), description["+c"]) == (3, "4")
    assert str(description) == "a = 1\nb = 2\nMY.c = 4\nqueue 3"
    assert str(htcondor.Submit({"a": 1})) == "a = 1\n"
    with pytest.raises(htcondor.HTCondorValueError):
        htcondor.Submit("this is no submit file")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([{"word": b"a"}], ["a"]),
        ([{"word": "#a"}, {"word": ""}], ["#a", ""]),
        ([{"word": "a", "other": "1"}, {"other": "2"}], ["a", "a"]),
        ([{"+Word": '"a"'}, {"+Word": '"b"'}], ["a", "b"]),
    ],
)
def test_item_data(schedd, job, rows, expected):
    assert queued(schedd, schedd.submit(job, itemdata=iter(rows)), "Word") == expected


@pytest.mark.parametrize("value", [1, True, Path("/a")])
def test_item_data_must_be_text(schedd, job, value):
    with pytest.raises(TypeError, match="No registered converter"):
        schedd.submit(job, itemdata=iter([{"word": value}]))


def test_the_items_of_a_queue_statement(htcondor, schedd):
    description = htcondor.Submit('executable = /bin/true\nMy.Word = "$(x)|$(y)"\nqueue x, y from (\nab 1\ncd 2 3\n)')
    assert list(description.itemdata()) == [{"x": "ab", "y": "1"}, {"x": "cd", "y": "2 3"}]
    assert list(description.itemdata("queue in (ab, cd)")) == ["ab", "cd"]
    with schedd.transaction() as txn:
        cluster = description.queue(txn)
    assert queued(schedd, cluster, "Word") == ["ab|1", "cd|2 3"]


def test_jobs_and_procs_make_ads_without_a_schedd(htcondor, classad, fake_legacy_schedd):
    description = htcondor.Submit({"executable": "/bin/true", "arguments": "$(ProcId) $(n)"})
    ads = list(description.jobs(2, iter([{"n": "a"}]), clusterid=7, qdate=1000))
    assert [(ad["ClusterId"], ad["ProcId"], ad["Args"], ad["QDate"]) for ad in ads] == [
        (7, 0, "0 a", 1000),
        (7, 1, "1 a", 1000),
    ]
    assert isinstance(ads[0], classad.ClassAd)
    assert ["Cmd" in ad for ad in description.procs(2)] == [True, False]
    assert fake_legacy_schedd.calls == []


def test_an_ad_can_be_submitted(classad, schedd):
    text = r'a\b "$(c)"'
    results = []
    cluster = schedd.submit(classad.ClassAd({"Cmd": "/bin/true", "Text": text, "JobStatus": 5}), 2, False, results)
    assert [(ad["ClusterId"], ad["JobStatus"], ad["Text"]) for ad in results] == [(cluster, 5, text)] * 2


def test_results_are_of_the_old_types(htcondor, classad, schedd, job, tmp_path, monkeypatch):
    assert type(schedd.submit(job).clusterad()) is classad.ClassAd
    monkeypatch.chdir(tmp_path)
    with pytest.raises(htcondor.HTCondorIOError, match="Could not read DAG file"):
        htcondor.Submit.from_dag("a.dag")
    Path("a.dag").write_text("JOB a a.sub\n")
    description = htcondor.Submit.from_dag("a.dag", {"maxidle": 3, "nonsense": "1"})
    assert type(description) is htcondor.Submit
    assert "-MaxIdle 3" in description["arguments"]


def test_a_job_id_is_no_constraint(htcondor, schedd, job):
    cluster = schedd.submit(job, 2).cluster()
    assert schedd.act(htcondor.JobAction.Hold, f"{cluster}.1")["TotalSuccess"] == 1
    assert queued(schedd, cluster, "JobStatus") == [1, 5]


@pytest.mark.parametrize("pool", ["fake_pool", pytest.param("condor", marks=pytest.mark.real)])
def test_spooling(pool, request, tmp_path):
    request.getfixturevalue(pool)
    (tmp_path / "in").write_text("spooled")
    with modules_installed():
        import htcondor

        copy = {"executable": "/bin/cp", "arguments": "in out", "transfer_input_files": "in"}
        description = htcondor.Submit(copy, initialdir=tmp_path, should_transfer_files="YES")
        schedd = htcondor.Schedd()
        result = schedd.submit(description, spool=True)
        assert queued(schedd, result, "HoldReasonCode") == [16]
        schedd.spool(list(description.jobs(clusterid=result.cluster())))
        wait_until(lambda: queued(schedd, result, "JobStatus") == [4], pause=0.05)
        assert "out" not in os.listdir(tmp_path)
        schedd.retrieve(f"ClusterId == {result.cluster()}")
        assert (tmp_path / "out").read_text() == "spooled"
        with pytest.raises(htcondor.HTCondorIOError):
            schedd.spool(list(description.jobs(clusterid=result.cluster() + 1)))
