"""The fixtures as another project meets them: found through the entry point, in a pytest run of its own."""

import pytest

pytest_plugins = ["pytester"]


def passed(pytester, source):
    pytester.makepyfile(source)
    result = pytester.runpytest_subprocess("-p", "no:hypothesispytest", "-p", "no:xdist")
    assert result.ret == pytest.ExitCode.OK
    return result.parseoutcomes()["passed"]


def test_loading_the_plugin_imports_no_bindings(pytester):
    source = """
        import sys

        def test_it(monkeypatch):
            assert "wmcore_lite.testing.fixtures" in sys.modules
            assert not {"htcondor2", "classad2", "wmcore_lite.shim"} & set(sys.modules)
    """
    assert passed(pytester, source) == 1


def test_each_test_gets_a_new_pool_and_only_some_the_old_modules(pytester):
    source = """
        import sys, threading
        import htcondor2, pytest

        @pytest.mark.parametrize("again", range(2))
        def test_new(fake_schedd, again):
            fake_schedd.add_site("A")
            schedd = htcondor2.Schedd()
            assert schedd.submit(htcondor2.Submit({"executable": "/bin/true"})).cluster() == 1
            fake_schedd.advance(86400)
            assert [ad["ExitCode"] for ad in schedd.history("true")] == [0]
            assert threading.active_count() == 1

        def test_old(fake_legacy_schedd, fake_schedd):
            import htcondor
            assert list(htcondor.Schedd().xquery()) == []
            assert [call.name for call in fake_schedd.calls] == ["query"]

        def test_new_again(fake_schedd):
            # HTCondor 24 has the real package, for which the layer then stands in.
            assert ("htcondor" in sys.modules) == htcondor2.version().startswith("$CondorVersion: 24.")
    """
    assert passed(pytester, source) == 4


def test_a_monkeypatch_never_outlives_its_test_nor_keeps_the_shim_alive(pytester):
    source = """
        import htcondor2, pytest

        ORIGINAL = dict(vars(htcondor2.Schedd))

        @pytest.fixture(autouse=True)
        def restored():
            yield
            assert dict(vars(htcondor2.Schedd)) == ORIGINAL

        def patch(monkeypatch):
            monkeypatch.setattr(htcondor2.Schedd, "query", lambda self: "mine")

        @pytest.fixture
        def patched(monkeypatch):
            patch(monkeypatch)

        def test_before(monkeypatch, fake_schedd):
            patch(monkeypatch)
            assert htcondor2.Schedd().query() == "mine"

        def test_after(fake_schedd, monkeypatch):
            patch(monkeypatch)
            monkeypatch.undo()
            assert htcondor2.Schedd().query() == []

        def test_in_an_earlier_fixture(patched, fake_legacy_schedd):
            assert htcondor2.Schedd().query() == "mine"

        def test_asked_for_late(monkeypatch, request):
            request.getfixturevalue("fake_schedd")
            patch(monkeypatch)
            assert htcondor2.Schedd().query() == "mine"
    """
    assert passed(pytester, source) == 4
