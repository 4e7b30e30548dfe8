"""The rest of the old modules. The expected replies are those of the 24.0 bindings, wherever a real pool gave one."""

import copy
import importlib
import pickle
import sys

import htcondor2
import pytest

from tests.real_pool import wait_until
from wmcore_lite.shim.legacy import modules_installed


def test_enums_print_as_their_names(htcondor, classad):
    member = htcondor.DaemonTypes.Schedd
    assert (f"{member}", f"{member:d}", repr(member)) == ("Schedd", "3", "htcondor.htcondor.DaemonTypes.Schedd")
    assert htcondor.DaemonTypes.names["Schedd"] is htcondor.DaemonTypes.values[3] is member
    assert pickle.loads(pickle.dumps(member)) == member
    undefined = classad.ClassAd({"a": classad.Value.Undefined})["a"]
    assert (undefined is classad.Value.Undefined, f"{undefined}", bool(undefined)) == (True, "Undefined", False)


def test_the_two_generations_take_each_others_enums(htcondor, schedd, job):
    schedd.submit(job)
    assert htcondor2.Schedd().act(htcondor.JobAction.Hold, "true")["TotalSuccess"] == 1
    assert schedd.act(htcondor2.JobAction.Release, "true")["TotalSuccess"] == 1
    flags = htcondor.TransactionFlags.NonDurable | htcondor.TransactionFlags.SetDirty
    assert int(schedd.edit("true", "A", "1", flags)) == 1


def test_an_expression_is_evaluated_in_its_ad(classad):
    ad = copy.deepcopy(classad.ClassAd({"a": 1, "b": classad.ExprTree("a + 1"), "c": b"x"}))
    assert (ad["b"].eval(), int(ad.lookup("b")), ad["c"]) == (2, 2, "x")


@pytest.mark.parametrize("text", ['[a = "ééé"]\n[b = 2]\n', '# A comment\na = "ééé"\n\n\nb = 2'])
def test_parsing(classad, text, tmp_path):
    first, second = {"a": "ééé"}, {"b": 2}
    assert [dict(ad) for ad in classad.parseAds(text)] == [first, second]
    assert dict(classad.parseOne(text)) == first | second
    (tmp_path / "ads").write_text(text)
    with (tmp_path / "ads").open() as file:
        assert [dict(classad.parseNext(file)), dict(classad.parseNext(file))] == [first, second]
        with pytest.raises(StopIteration):
            classad.parseNext(file)


def test_parsing_what_is_not_whole(classad):
    assert [dict(ad) for ad in classad.parseAds("[a = 1][b =")] == [{"a": 1}]
    assert dict(classad.parse("[a = 1]")) == dict(classad.parseOld("a = 1")) == {"a": 1}
    for call in (lambda: classad.parse("a = 1"), lambda: list(classad.parseOldAds("a = 1\n\nb = ("))):
        with pytest.raises(classad.ClassAdParseError):
            call()


def test_the_event_log(htcondor, schedd, job, tmp_path):
    job["log"] = tmp_path / "log"
    with pytest.raises(htcondor.HTCondorIOError, match="JobEventLog not initialized"):
        htcondor.JobEventLog(job["log"])
    schedd.submit(job, 2)
    log = htcondor.JobEventLog(job["log"]).events(0)
    event = next(log)
    assert event.type is htcondor.JobEventType.SUBMIT
    assert isinstance(event, htcondor.JobEvent)
    assert [(each.proc, f"{each.type}") for each in pickle.loads(pickle.dumps(log))] == [(1, "SUBMIT")]


def test_poll(htcondor, schedd, job):
    schedd.submit(job, 2)
    queries = [schedd.xquery(name=name) for name in "ab"]
    assert not queries[0].done()
    assert [(query.tag(), len(query.nextAdsNonBlocking())) for query in htcondor.poll(queries)] == [("a", 2), ("b", 2)]
    assert queries[0].done()


def test_ping(htcondor, fake_legacy_schedd):
    daemons = [htcondor.DaemonTypes.Collector, htcondor.DaemonTypes.Schedd]
    locations = list(map(htcondor.Collector().locate, daemons))
    with htcondor.SecMan() as security:
        assert [security.ping(location, "WRITE")["AuthCommand"] for location in locations] == [60021, 60021]
    fake_legacy_schedd.fail("all", times=None)
    with pytest.raises(htcondor.HTCondorIOError):
        htcondor.SecMan().ping(locations[1])


def test_credentials(htcondor):
    kerberos = htcondor.CredTypes.Kerberos
    htcondor.Credd().add_user_cred(kerberos, None)
    assert htcondor.Credd().query_user_cred(kerberos) > 0
    htcondor.Credd().delete_user_cred(kerberos)
    assert htcondor.Credd().query_user_cred(kerberos) is None


def test_submodules(tmp_path):
    with modules_installed():
        import htcondor.htchirp
        from htcondor.dags.node import NodeLayer

        with pytest.raises(NotImplementedError, match="not simulated"):
            importlib.import_module("htcondor.personal")
    assert not [name for name in sys.modules if name.startswith("htcondor.")]
    with modules_installed():
        from htcondor import dags

        dag = dags.DAG()
        assert isinstance(dag.layer(name="a", submit_description=htcondor.Submit(executable="/bin/true")), NodeLayer)
        dags.write_dag(dag, tmp_path)
    assert (tmp_path / "a.sub").read_text() == "executable = /bin/true\n\nqueue"
    assert f" {htcondor.__version__} " in htcondor.version()


def test_a_job_can_import_the_modules(fake_pool, tmp_path):
    import htcondor

    (tmp_path / "job.py").write_text("import htcondor.dags\nprint(len(htcondor.Schedd().query()))")
    job = htcondor.Submit(executable=sys.executable, transfer_executable=False, arguments=tmp_path / "job.py")
    job.update(output=tmp_path / "out", error=tmp_path / "err", initialdir=tmp_path)
    htcondor.Schedd().submit(job)
    wait_until(lambda: not htcondor.Schedd().query(), pause=0.05)
    assert ((tmp_path / "out").read_text(), (tmp_path / "err").read_text()) == ("1\n", "")
