"""Nothing escapes: a child or a fork reaches the same fake pool, or fails loudly."""

import multiprocessing
import os
import shlex
import subprocess
import sys
import threading

import htcondor2
import pytest

from wmcore_lite.shim import NotSimulatedError, installed

JOB = "executable = /bin/true\nhold = true\nqueue\n"
SUBMIT = f"import htcondor2 as h; h.Schedd().submit(h.Submit({JOB!r}))"


def queued():
    return len(htcondor2.Schedd().query())


def submit():
    htcondor2.Schedd().submit(htcondor2.Submit(JOB))


def python(code, *flags, **options):
    return subprocess.run([sys.executable, *flags, "-c", code], capture_output=True, text=True, check=False, **options)


def in_a_process(method, function):
    child = multiprocessing.get_context(method).Process(target=function)
    child.start()
    child.join()
    return child.exitcode


CHILDREN = {
    "a tool": lambda: subprocess.run(["condor_submit"], input=JOB, text=True, check=False).returncode,
    "a shell": lambda: os.system(shlex.join([sys.executable, "-c", SUBMIT])),
    "an empty environment": lambda: python(SUBMIT, env={}).returncode,
    "the first generation": lambda: python(SUBMIT.replace("htcondor2", "htcondor")).returncode,
    "a fork": lambda: in_a_process("fork", submit),
}


@pytest.mark.parametrize("child", CHILDREN)
def test_a_child_reaches_the_same_pool(fake_schedd, child):
    assert (CHILDREN[child](), queued()) == (0, 1)
    assert [call.args["description"]["hold"] for call in fake_schedd.calls if call.name == "submit"] == ["true"]


def test_a_child_has_the_pools_faults_and_clock(fake_schedd):
    fake_schedd.advance(10**6)
    fake_schedd.fail("submit", after_commit=True, message="reply lost")
    code = "import wmcore_lite.shim.common.errors, wmcore_lite.host as host; print(host.current_host().clock.now())"
    done = python(f"{code}; {SUBMIT}")
    assert (float(done.stdout), queued()) == (fake_schedd.now(), 1)
    assert done.stderr.endswith("HTCondorException: reply lost\n")


def test_a_fork_cannot_move_a_copy_of_the_pool(fake_schedd):
    def advance():
        with pytest.raises(NotSimulatedError, match="in a fork"):
            fake_schedd.advance(1)

    assert in_a_process("fork", advance) == 0


def test_a_child_that_outlives_its_pool_fails_loudly():
    with installed():
        environment = dict(os.environ)
    assert python(SUBMIT, env=environment).returncode == 1


def test_a_real_tool_that_the_shim_lacks_is_covered(tmp_path, monkeypatch):
    (tmp_path / "condor_off").write_text("#!/bin/sh\n")
    (tmp_path / "condor_off").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with installed():
        done = subprocess.run(["condor_off"], capture_output=True, text=True, check=False)
    assert (done.returncode, "condor_off: This program is not simulated" in done.stderr) == (1, True)


def test_no_command_goes_to_a_daemon(fake_schedd):
    location = htcondor2.Collector().locate(htcondor2.DaemonType.Schedd)
    with pytest.raises(NotSimulatedError):
        htcondor2.send_command(location, htcondor2.DaemonCommand.Reconfig, None)


def test_the_innermost_pool_counts_and_a_hidden_sitecustomize_still_runs(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with installed():
        with installed():
            assert (python(SUBMIT).stdout, queued()) == ("mine\n", 1)
        assert queued() == 0


def test_all_is_undone_even_in_a_deep_temporary_folder(tmp_path, monkeypatch):
    deep = tmp_path / ("it's deep " * 15)
    deep.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(deep))
    monkeypatch.setenv("_CONDOR_SCHEDD_HOST", "mine.invalid")
    before = dict(os.environ), subprocess.Popen.__init__
    with installed():
        assert "_CONDOR_SCHEDD_HOST" not in os.environ
        assert (CHILDREN["a tool"](), queued()) == (0, 1)
    assert (dict(os.environ), subprocess.Popen.__init__) == before
    assert list(deep.iterdir()) == []
    assert "fake pool" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.long
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_multiprocessing_never_loses_a_job_in_silence(method):
    with installed():
        assert (in_a_process(method, submit), queued()) == (0, 1)


@pytest.mark.real
def test_no_child_reaches_the_real_pool_of_this_host(idle_condor):
    real_environment = dict(os.environ)
    with installed():
        assert [child() for child in CHILDREN.values()] == [0] * len(CHILDREN)
        assert python(SUBMIT, env=real_environment).returncode == 0
        # With -I, Python ignores the hook, and so has the real bindings.
        assert "Unable to locate local daemon" in python(SUBMIT, "-I").stderr
        assert queued() == len(CHILDREN) + 1
    assert queued() == 0
    assert (python(SUBMIT, env=real_environment).returncode, queued()) == (0, 1)
