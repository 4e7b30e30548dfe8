"""The expected replies are those of the htcondor 24.0 bindings on a real schedd, except in `TestOnlyOnTheShim`."""

import sys

import pytest


def values(schedd, name):
    ads = schedd.query("true", attr_list=["ClusterId", "ProcId", name])
    return [ad.get(name) for ad in sorted(ads, key=lambda ad: (ad["ClusterId"], ad["ProcId"]))]


def test_each_queue_call_in_a_transaction_makes_a_cluster(schedd, job):
    ads = []
    with schedd.transaction() as txn:
        first = job.queue(txn, 2, ads)
        result = job.queue_with_itemdata(txn, 2, iter([{"word": "a"}, {"word": "b"}]))
    assert (result.cluster(), result.first_proc(), result.num_procs()) == (first + 1, 0, 4)
    assert [(ad["ClusterId"], ad["ProcId"]) for ad in ads] == [(first, 0), (first, 1)]
    assert values(schedd, "Word") == ["", "", "a", "a", "b", "b"]


def test_a_block_that_raises_leaves_no_trace(schedd, job, fake_legacy_schedd):
    kept = schedd.submit(job).cluster()

    def fail():
        with schedd.transaction() as txn:
            job.queue(txn, 3)
            schedd.edit("true", "Word", '"changed"')
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert values(schedd, "Word") == [""]
    assert int(schedd.edit("true", "Other", "1")) == 1
    fake_legacy_schedd.advance(0)
    assert list(schedd.history(f"ClusterId > {kept}", ["ProcId"])) == []


def test_edits_in_a_transaction_are_committed(schedd, job):
    schedd.submit(job, 2)
    with schedd.transaction():
        schedd.edit("ProcId == 1", "Word", '"b"')
    assert values(schedd, "Word") == ["", "b"]


def test_transactions_do_not_nest_and_are_needed(htcondor, schedd, job):
    with schedd.transaction(), pytest.raises(htcondor.HTCondorIOError, match="already in progress"):
        schedd.transaction()
    with pytest.raises(htcondor.HTCondorValueError, match="without active transaction"):
        job.queue(None)


def test_only_queue_reads_the_queue_statement(htcondor, schedd):
    three = htcondor.Submit("executable = /bin/true\nqueue 3")
    assert schedd.submit(three).num_procs() == 1
    with schedd.transaction() as txn:
        three.queue(txn)
    assert values(schedd, "ProcId") == [0, 0, 1, 2]


def test_empty_itemdata_queues_nothing(schedd, job):
    assert schedd.submit(job, itemdata=iter([])).num_procs() == 0
    assert schedd.query() == []


def test_xquery_is_an_iterator(classad, schedd, job):
    schedd.submit(job, 3)
    found = schedd.xquery(requirements="ProcId == 1", projection=["ProcId"])
    ad = next(found)
    assert isinstance(ad, classad.ClassAd)
    assert (dict(ad), list(found)) == ({"ProcId": 1}, [])


def test_edit_takes_literals_and_expressions(classad, schedd, job):
    cluster = schedd.submit(job, 2).cluster()
    result = schedd.edit("true", "Word", classad.Literal('a "b"'))
    assert (int(result), str(result), result == 2) == (2, "edited 2 jobs", False)
    schedd.edit([f"{cluster}.1"], "Word", classad.ExprTree("ProcId == 0"))
    ads = sorted(schedd.query(), key=lambda ad: ad["ProcId"])
    text, expression = (ad["Word"] for ad in ads)
    assert text == 'a "b"'
    assert isinstance(expression, classad.ExprTree)
    assert not expression


def test_removed_jobs_reach_history(htcondor, schedd, job, fake_legacy_schedd):
    cluster = schedd.submit(job, 2).cluster()
    assert schedd.act(htcondor.JobAction.Remove, [f"{cluster}.1"], "Why")["TotalSuccess"] == 1
    fake_legacy_schedd.advance(0)
    found = schedd.history(requirements=f"ClusterId == {cluster}", projection=["ProcId", "RemoveReason"], match=1)
    ad = next(found)
    assert (ad["ProcId"], list(found)) == (1, [])
    assert ad["RemoveReason"].startswith("Why (by user ")


def test_the_collector_locates_the_schedd(htcondor, job):
    schedd = htcondor.Schedd(htcondor.Collector().locate(htcondor.DaemonTypes.Schedd))
    assert schedd.submit(job).num_procs() == 1
    assert isinstance(htcondor.param["MAX_JOBS_PER_OWNER"], int)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda h, c: h.Schedd().query("a b ("), "HTCondorValueError"),
        (lambda h, c: h.Schedd().act(h.JobAction.Remove, "a b ("), "HTCondorValueError"),
        (lambda h, c: h.Schedd().edit("a b (", "A", "1"), "HTCondorValueError"),
        (lambda h, c: h.Schedd().edit("false", "A", "1"), "HTCondorIOError"),
        (lambda h, c: h.Schedd().history("a b (", []), "ClassAdParseError"),
        (lambda h, c: h.Schedd().submit(h.Submit("executable=/bin/true\nrank=a b (")), "HTCondorInternalError"),
        (lambda h, c: h.Collector().query(h.AdTypes.Schedd, "a b ("), "HTCondorValueError"),
        (lambda h, c: c.ExprTree("a b ("), "ClassAdParseError"),
        (lambda h, c: c.ClassAd("[a="), "ClassAdParseError"),
        (lambda h, c: c.Literal([1]), "ClassAdValueError"),
        (lambda h, c: int(c.ExprTree("a")), "ClassAdValueError"),
        (lambda h, c: bool(c.ExprTree("error")), "ClassAdEvaluationError"),
    ],
)
def test_errors_are_runtime_errors(htcondor, classad, call, error):
    with pytest.raises(RuntimeError) as caught:
        call(htcondor, classad)
    assert type(caught.value) is getattr(classad if error.startswith("ClassAd") else htcondor, error)


def test_expressions_have_the_old_operators(classad):
    literals = ["x", 1, True, None, classad.ExprTree("1 + 2")]
    assert [str(classad.Literal(each)) for each in literals] == ['"x"', "1", "true", "undefined", "3"]
    assert (classad.ExprTree("1 + 2") * 3).eval() == 9
    assert str((classad.Attribute("a") == 1).and_(True).eval(classad.ClassAd({"a": 1}))) == "True"
    assert classad.Function("strcat", "a", 1).eval() == "a1"
    assert not classad.ExprTree("undefined")
    assert classad.unquote(classad.quote('a"b')) == 'a"b'
    assert classad.parseOne("a = 1")["a"] == 1


class TestOnlyOnTheShim:
    def test_outages_raise_the_old_errors(self, htcondor, schedd, job, fake_legacy_schedd):
        fake_legacy_schedd.fail("all", times=None)
        with pytest.raises(htcondor.HTCondorLocateError):
            htcondor.Schedd()
        for call in (schedd.query, schedd.xquery, lambda: schedd.submit(job), lambda: schedd.history("true", [])):
            with pytest.raises(htcondor.HTCondorIOError):
                call()

    def test_what_is_missing_says_so(self, htcondor, classad, schedd):
        for call in (lambda: htcondor.Negotiator, lambda: classad.register, lambda: schedd.submitMany):
            with pytest.raises(NotImplementedError, match="not simulated"):
                call()
        assert not hasattr(htcondor, "Nonsense")

    def test_modules_are_restored_and_their_names_outlive_a_block(self, monkeypatch):
        from wmcore_lite.shim import installed
        from wmcore_lite.shim.legacy import modules_installed

        theirs = object()
        monkeypatch.setitem(sys.modules, "classad", theirs)
        with installed(), modules_installed():
            from htcondor import Schedd, Submit

            Schedd().submit(Submit({"executable": "/bin/true"}), 2)
        assert sys.modules["classad"] is theirs
        assert "htcondor" not in sys.modules
        with installed(), modules_installed():
            Schedd().submit(Submit({"executable": "/bin/true"}))
            assert len(Schedd().query()) == 1
