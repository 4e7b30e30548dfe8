"""A job is sent once all that its `after` names have succeeded, and never before."""

import contextlib
import graphlib
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.desk import CERN, FNAL, FOREVER, TWO_SIMS, Desk
from wmcore_lite import Client
from wmcore_lite.agent import intake

SHORT = {"estimatedJobTime": 60}


def job(number, name=None, task=None, after=None, **keys):
    return {"id": number, "name": name, "request_name": "w", "task_name": task, "after": after} | keys


def refusals(desk, *jobs, options=()):
    added = desk.json("add", *options, desk.file(jobs), status=1)
    return {each["line"]: each["problem"] for each in added["refusals"]}


def fail(desk, number, times=4):
    desk.pool.script(f"WMAgent_JobID == {number}", exit_code=1, times=times)


@pytest.mark.parametrize("after", [[1], ["1"], 1, "first", ["first"], [" first "], ["early"], [1, "first", "early"]])
def test_a_parent_is_named_by_its_id_its_name_or_its_task(fake, after):
    fake.submit(job(2, after=after), job(1, "first", "early"))
    assert fake.jobs("state") == {1: "pending", 2: "waiting"}
    fake.cycle()
    assert fake.jobs("state") == {1: "succeeded", 2: "pending"}


def test_a_name_outranks_a_task_and_a_task_an_id(fake):
    fake.pool.script("WMAgent_JobID < 3", runtime=FOREVER)
    fake.submit(job(1, task="x"), job(2), job(3, "x"), job(4, task="2"), job(5, after=["x", "2"]))
    fake.cycle()
    assert fake.jobs("state")[5] == "pending"


def test_a_task_is_done_only_with_its_last_job(fake):
    fake.pool.script("WMAgent_JobID == 2", runtime=500)
    fake.submit(job(1, task="a"), job(2, task="a"), job(3, after=["a"]))
    fake.cycle(3)
    assert fake.jobs("state") == {1: "succeeded", 2: "running", 3: "waiting"}
    assert "It waits for task a" in fake.wmlite("why", 3).stdout
    fake.until_states({3: "succeeded"})


def test_a_job_that_joins_the_task_holds_back_those_that_still_wait(fake):
    fake.run(job(1, task="a"))
    fake.add(job(2, after=["a"]))
    fake.submit(job(3, task="a"))
    assert fake.jobs("state") == {1: "succeeded", 2: "waiting", 3: "pending"}


def test_a_failed_parent_is_named_until_it_is_resubmitted(fake):
    fail(fake, 1)
    result = fake.run(job(1, "split"), job(2, task="b", after=["split"]), job(3, after=["b"]), status=1)
    assert "2 jobs (2, 3). It waits for job 1 (split), which has failed" in result.stdout
    (answer,) = fake.json("why", 3)
    assert (answer["outlook"], answer["remedy"]) == ("never", "wmlite resubmit 1")
    assert "job 1 (split)" in answer["cause"]
    fake.wmlite("resubmit", 1)
    fake.run()
    assert set(fake.jobs("state").values()) == {"succeeded"}


def test_many_failed_parents_make_one_answer(fake):
    fake.add(*(job(n) for n in range(1, 13)), *(job(n + 100, after=[n]) for n in range(1, 13)))
    fake.wmlite("kill", *range(1, 13))
    (answer,) = fake.json("why", *range(101, 113))
    assert answer["cause"] == "It waits for one of 12 jobs such as job 1, which was killed"
    assert answer["remedy"] == "wmlite resubmit " + " ".join(map(str, range(1, 13)))


def test_run_ends_when_a_parent_waits_on_an_operator(fake):
    fake.add(job(1, possibleSites=[FNAL]), job(2, after=[1]))
    fake.wmlite("site", "drain", FNAL)
    assert "It waits for job 1, which waits on an operator" in fake.run(status=1).stdout


def test_a_killed_child_that_is_resubmitted_still_waits(fake):
    fake.pool.script("WMAgent_JobID == 1", runtime=FOREVER)
    fake.submit(job(1), job(2, after=[1]))
    fake.wmlite("kill", 2)
    fake.wmlite("resubmit", 2)
    fake.cycle()
    assert fake.jobs("state", "attempts")[2] == ("waiting", 0)
    assert fake.json("check")["problems"] == []


@pytest.mark.parametrize("word", [1, "a"])
def test_a_parent_that_runs_again_holds_back_a_waiting_child(fake, word):
    fake.run(job(1, task="a"))
    fake.add(job(2, after=[word]))
    fake.wmlite("resubmit", 1, "--again")
    fake.cycle()
    assert fake.jobs("state") == {1: "pending", 2: "waiting"}
    fake.run()
    assert fake.jobs("attempts") == {1: 2, 2: 1}


def test_parent_and_child_may_have_different_backends(tmp_path):
    desk = Desk(tmp_path, backends=TWO_SIMS)
    desk.submit(job(1, possibleSites=[FNAL], **SHORT), job(2, possibleSites=[CERN], after=[1], **SHORT))
    assert desk.jobs("state")[2] == "waiting"
    desk.run()
    assert desk.jobs("backend") == {1: "main", 2: "other"}


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_bad_dependencies_are_refused_by_line_and_the_rest_is_stored(fake, options):
    problems = refusals(
        fake,
        job(1, task="process"),
        job(2, after=["proces"]),
        job(3, "a", after=["b"]),
        job(4, "b", after=["a"]),
        job(5, after=[4]),
        job(6, after=[2]),
        job(7, after=["process"]),
        options=options,
    )
    assert problems.keys() == {2, 3, 4, 5, 6}
    assert problems[2] == "'proces' is no job or task of the workflow w; did you mean process?"
    assert problems[3].endswith(("a -> b -> a", "b -> a -> b"))
    assert "cycle" in problems[5]
    assert problems[6].startswith("the job '2' was refused, at ")
    assert list(fake.jobs()) == ([] if options else [1, 7])


def test_a_job_cannot_come_after_its_own_task_or_another_workflows(fake):
    problems = refusals(fake, job(1, task="a", after=["a"]), job(2, "b", request_name="other"), job(3, after=["b"]))
    assert ("cycle" in problems[1], "no job or task" in problems[3]) == (True, True)


def test_a_cycle_through_stored_jobs_is_refused(fake):
    fake.add(job(1, task="a"), job(2, after=["a"]))
    assert "cycle" in refusals(fake, job(3, after=[2]), job(4, task="a", after=[3]))[2]
    assert "cycle" in refusals(fake, job(1, task="a", after=[2]), options=["--replace"])[1]


def test_no_job_waits_for_a_task_that_has_lost_a_line(fake):
    whole = [job(1, task="a"), job(3, after=["a"])]
    assert "a job of the task 'a' was refused" in refusals(fake, *whole, job(2, task="a", numberOfCores="x"))[2]
    file = fake.file(whole)
    file.write_text('{"id": 2, "task_na\n' + file.read_text())
    assert [each["line"] for each in fake.json("add", file, status=1)["refusals"]] == [1, 3]


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_parents_are_found_across_batches_and_ids_keep_the_files_order(fake, monkeypatch, options):
    monkeypatch.setattr(intake, "BATCH", 2)
    chain = [job(None, f"n{n}", after=[f"n{n + 1}"]) for n in range(5)] + [job(None, "n5")]
    added = fake.json("add", *options, fake.file(chain))
    assert added["ids"] == list(range(1_000_006, 1_000_000, -1))


def test_purge_spares_the_parents_of_a_job_that_may_yet_run(fake):
    fail(fake, 2)
    fake.run(job(1), job(2, task="a", after=[1]), job(3, after=["a"]), job(4), status=1)
    fake.wmlite("purge", "--older-than", "0s")
    assert list(fake.jobs()) == [1, 2, 3]
    fake.wmlite("resubmit", 2)
    fake.run(job(5, after=[4]))
    fake.wmlite("purge", "--older-than", "0s")
    assert fake.jobs() == {}
    assert fake.json("check")["problems"] == []


def test_a_parents_outputs_are_a_childs_inputs(local):
    def shell(line):
        return {"executable": "/bin/sh", "transfer_executable": False, "arguments": ["-c", line]}

    parts = [job(n, task="a", **shell(f"echo {n} >{n}.part")) for n in (1, 2)]
    merge = job(3, after=["a"], parent_outputs=["*.part"], **shell("cat *.part >all"))
    local.run(*parts, merge, job(4, after=[1], parent_outputs=["2.part"], **shell("true")), status=1)
    assert (local.folder_of(3) / "all").read_text() == "1\n2\n"
    assert local.jobs("reason")[4] == "None of its parents has left 2.part, which its parent_outputs names"


@st.composite
def workflows(draw):
    """Any graph at all, with tasks, in any order."""
    count = draw(st.integers(1, 7))
    tasks = [draw(st.sampled_from("abc")) for _ in range(count)]
    words = st.lists(st.sampled_from([*range(1, count + 1), *sorted(set(tasks))]), max_size=2)
    return draw(st.permutations([job(n, task=task, after=draw(words)) for n, task in enumerate(tasks, 1)]))


def parents_in(jobs):
    return {
        child["id"]: {each["id"] for each in jobs if {each["id"], each["task_name"]} & set(child["after"])}
        for child in jobs
    }


def outside_cycles(parents):
    sorter = graphlib.TopologicalSorter(parents)
    with contextlib.suppress(graphlib.CycleError):
        sorter.prepare()
    found = set()
    while ready := sorter.get_ready():
        found.update(ready)
        sorter.done(*ready)
    return found


@settings(max_examples=30)
@given(workflows())
def test_all_but_cycles_are_stored_and_each_starts_after_its_parents(jobs):
    parents = parents_in(jobs)
    with tempfile.TemporaryDirectory() as folder, Client(Path(folder), backend="sim") as client:
        added = client.add([each | {"estimatedJobTime": 60 * each["id"]} for each in jobs])
        assert set(added.ids) == outside_cycles(parents), json.dumps(jobs)
        assert client.run().jobs.succeeded == added.added
        times = {number: {event.state: event.time for event in client.history(number)} for number in added.ids}
        for child in added.ids:
            assert all(times[parent]["succeeded"] <= times[child]["pending"] for parent in parents[child])
