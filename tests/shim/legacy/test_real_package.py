"""The real first-generation package of HTCondor 24 never reaches a daemon under a fake pool.

Each test has a pytest run of its own, since an extension module cannot be unloaded. That run's config names no daemon.
"""

import pytest

from tests.shim.test_fixture import passed

pytest_plugins = ["pytester"]
pytestmark = pytest.mark.first_generation


def test_the_layer_stands_in_for_a_package_that_is_not_imported_yet(pytester):
    source = """
        def test_inside(fake_schedd):
            import htcondor
            htcondor.Schedd().submit(htcondor.Submit(executable="/bin/true"))
            assert len(fake_schedd.schedd().query()) == 1

        def test_afterwards():
            import htcondor
            assert htcondor.Schedd.__module__ == "htcondor.htcondor"
    """
    assert passed(pytester, source) == 2


def test_names_that_were_imported_earlier(pytester):
    source = """
        import classad, htcondor, pytest
        from classad import ExprTree
        from htcondor import Collector, DaemonTypes, HTCondorIOError, JobAction, Negotiator, Schedd, Submit
        from htcondor import dags, send_command

        JOB = Submit({"executable": "/bin/true"})
        LOCATION = classad.ClassAd({"MyAddress": "<127.0.0.1:1>", "CondorVersion": htcondor.version()})
        QUERY = Schedd(LOCATION).query
        MODULES = (htcondor, htcondor.htcondor, classad)
        BEFORE = [dict(vars(module)) for module in MODULES]

        @pytest.mark.parametrize("fixture", ["fake_schedd", "fake_legacy_schedd", "fake_pool"])
        def test_they_reach_the_fake(fixture, request):
            pool = request.getfixturevalue(fixture)
            JOB["hold"] = "true"
            htcondor.Schedd(LOCATION).submit(JOB)
            schedd = Schedd(Collector().locate(DaemonTypes.Schedd))
            schedd.submit(htcondor.Submit(executable="/bin/true", hold=True))
            with schedd.transaction() as txn:
                JOB.queue(txn, 2)
            schedd.edit(ExprTree("ProcId == 1"), "A", ExprTree("ProcId + 1"))
            assert [ad["A"].eval() for ad in QUERY("A > 0")] == [2]
            assert all(isinstance(ad, classad.ClassAd) for ad in QUERY())
            assert len(pool.schedd().query()) == 4
            assert schedd.act(JobAction.Remove, "true")["TotalSuccess"] == 4

        def test_their_errors_are_caught(fake_schedd):
            fake_schedd.fail("query")
            with pytest.raises(HTCondorIOError):
                htcondor.Schedd().query()

        def test_the_rest_refuse(fake_schedd):
            for call in (Negotiator, lambda: send_command(LOCATION, 0), lambda: htcondor.Startd):
                with pytest.raises(NotImplementedError, match="not simulated"):
                    call()

        def test_dags(fake_schedd, tmp_path):
            dag = dags.DAG()
            dag.layer(name="a", submit_description=JOB)
            dags.write_dag(dag, tmp_path)
            assert (tmp_path / "a.sub").read_text().endswith("\\nqueue")

        def test_all_is_undone():
            assert [dict(vars(module)) for module in MODULES] == BEFORE
            with pytest.raises(htcondor.HTCondorLocateError):
                Schedd()
    """
    assert passed(pytester, source) == 7
