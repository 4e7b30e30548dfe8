"""Jobs without ids, corrections with --replace, reruns with --again, and a job's own limits."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.desk import CERN, FNAL, FOREVER, TWO_SIMS, Desk
from wmcore_lite.jobs.job import Job

NAMED = {"name": "a", "request_name": "w"}
NAMELESS = {"executable": "/bin/true"}


def add(desk, *jobs, options=(), status=0):
    return desk.json("add", *options, desk.file(jobs), status=status)


def test_a_job_without_an_id_is_known_by_its_name_or_its_content(fake):
    jobs = [NAMED, NAMELESS, NAMED | {"request_name": "other"}, NAMELESS | {"arguments": ["x"]}]
    first = add(fake, *jobs)
    assert first["ids"] == [1_000_001, 1_000_002, 1_000_003, 1_000_004]
    again = add(fake, *reversed(jobs))
    assert (again["added"], again["ids"]) == (0, first["ids"][::-1])
    fake.run()
    fake.wmlite("purge", "--older-than", "0s")
    assert add(fake, *jobs)["added"] == 0


def test_a_given_id_is_never_one_that_a_job_has(fake):
    add(fake, {"id": 1_000_001})
    assert add(fake, NAMED, {"id": 1_000_002})["ids"] == [1_000_003, 1_000_002]


def test_leaving_out_the_id_of_a_named_job_makes_no_second(fake):
    add(fake, NAMED | {"id": 5})
    assert add(fake, NAMED)["ids"] == [5]


def test_another_job_under_a_taken_name_is_refused(fake):
    add(fake, NAMED)
    (refusal,) = add(fake, NAMED | {"numberOfCores": 2}, status=1)["refusals"]
    assert (refusal["field"], refusal["id"]) == ("name", None)
    assert "--replace" in refusal["problem"]


def test_workflow_names_the_dicts_that_name_none(fake):
    add(fake, {"id": 1}, {"id": 2, "request_name": "own"}, options=["--workflow", "given"])
    assert fake.jobs("workflow") == {1: "given", 2: "own"}


def test_replace_corrects_all_but_the_jobs_that_a_scheduler_has(fake):
    fake.pool.script("WMAgent_JobID == 1 && RequestCpus == 1", exit_code=1)
    fake.pool.script("WMAgent_JobID == 3", runtime=FOREVER)
    fake.submit({"id": 1, "max_retries": 0}, {"id": 2}, {"id": 3}, {"id": 4, "after": [3]})
    fake.cycle()
    corrected = [{"id": number, "numberOfCores": 2} for number in (1, 2, 3, 4)]
    assert add(fake, *corrected, options=["--replace", "--dry-run"], status=1)["replaced"] == 3
    assert fake.jobs("state") == {1: "failed", 2: "succeeded", 3: "running", 4: "waiting"}
    added = add(fake, *corrected, options=["--replace"], status=1)
    assert (added["replaced"], [each["id"] for each in added["refusals"]]) == (3, [3])
    fake.wmlite("resubmit", 1)
    fake.cycle(2)
    assert fake.jobs("state", "cores") == {
        1: ("succeeded", 2),
        2: ("succeeded", 1),
        3: ("running", 1),
        4: ("succeeded", 2),
    }
    assert add(fake, corrected[0])["known"] == 1
    assert fake.json("check")["problems"] == []


def test_only_again_reruns_a_job_that_has_succeeded(fake):
    fake.run({"id": 1, "request_name": "w"})
    fake.wmlite("resubmit", 1, status=1)
    assert "needs the ids" in fake.wmlite("resubmit", "--workflow", "w", "--again", status=2).stderr
    fake.wmlite("resubmit", 1, "--again", "--cores", 2)
    fake.run()
    assert fake.jobs("state", "attempts", "cores") == {1: ("succeeded", 2, 2)}


def test_a_job_that_was_stored_when_its_keys_were_unknown_is_still_known(fake):
    fake.add({"id": 1})
    earlier = Job(1, other={"gpus": 2, "After": ["x"]})
    with closing(sqlite3.connect(fake.state / "state.db")) as database, database:
        job_dict = json.dumps({"id": 1, "other": earlier.other})
        database.execute("UPDATE specs SET fingerprint = ?, job_dict = ?", (earlier.fingerprint(), job_dict))
    assert add(fake, {"id": 1, "gpus": 2, "After": ["x"]})["known"] == 1
    assert add(fake, {"id": 1, "gpus": 2, "numberOfCores": 2}, status=1)["refused"] == 1


def test_a_jobs_own_retries_outrank_the_configs(fake):
    fake.pool.script("true", exit_code=3)
    fake.run({"id": 1, "max_retries": "0"}, {"id": 2, "max_retries": 5}, {"id": 3, "never_retry": [3]}, status=1)
    assert fake.jobs("attempts") == {1: 1, 2: 6, 3: 1}


def test_gpus_attributes_and_the_batch_name_reach_the_queue(idle):
    attributes = {"Project": '"higgs $(HOME)"', "Twice": "2 * RequestGPUs", "Flag": True}
    idle.submit(idle.job(1, gpus=3, attributes=attributes, request_name='a "b"'), idle.job(2))
    assert idle.queue("strcat(Project, Twice, Flag)")[1] == "higgs $(HOME)6true"
    assert idle.queue("JobBatchName") == {1: 'a "b"', 2: None}


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"attributes": {"WMLite_Token": 1}}, "the agent sets this attribute itself"),
        ({"attributes": {"A": "1\nqueue"}}, "expected one ClassAd expression"),
        ({"attributes": {"a b": 1}}, "not a ClassAd attribute name"),
        ({"gpus": 1, "requiresGPU": "forbidden"}, "requiresGPU is forbidden"),
        ({"submit_commands": {"periodic_remov": "true"}}, "did you mean periodic_remove?"),
        ({"submit_commands": {"rank": "1\nqueue"}}, "line break"),
        ({"submit_commands": {"executable": "x"}}, "belongs in the key executable"),
        ({"output_files": ["*/x"]}, "only its last part"),
        ({"parent_outputs": ["x"]}, "needs `after`"),
        ({"after": [""]}, "blank"),
    ],
)
def test_a_bad_value_is_refused(fake, keys, problem):
    assert problem in add(fake, {"id": 1} | keys, status=1)["refusals"][0]["problem"]


@pytest.mark.parametrize(("job", "field"), [({}, "job"), ({"colour": "red"}, "job"), ({"sandbox": "a.tgz"}, "id")])
def test_what_cannot_do_without_an_id(fake, job, field):
    assert add(fake, job, status=1)["refusals"][0]["field"] == field


def in_schedulers(desk):
    return desk.count("pending") + desk.count("running")


def test_max_active_limits_a_task_and_its_workflow(fake):
    fake.add(*({"id": n, "request_name": "w", "task_name": "ab"[n % 2]} for n in range(1, 13)))
    fake.wmlite("edit", "--workflow", "w", "--max-active", 4)
    fake.wmlite("edit", "--workflow", "w", "--task", "b", "--max-active", 1)
    fake.wmlite("edit", "--workflow", "w", "--task", "b", "--cores", 2)
    fake.cycle()
    assert sorted(fake.queue("JobStatus")) == [1, 2, 4, 6]
    assert "At most 1 job of workflow w task b may be" in fake.wmlite("why", 3).stdout
    assert "max_active 4" in fake.wmlite("status").stdout
    fake.wmlite("edit", "--workflow", "w", "--clear")
    fake.cycle()
    assert sorted(fake.queue("JobStatus")) == [3, 8, 10, 12]
    fake.run()


def test_max_active_holds_over_two_backends(tmp_path):
    desk = Desk(tmp_path, backends=TWO_SIMS)
    desk.add(*({"id": n, "request_name": "w", "possibleSites": [(FNAL, CERN)[n % 2]]} for n in range(1, 5)))
    desk.wmlite("edit", "--workflow", "w", "--max-active", 3)
    desk.cycle(2)
    assert in_schedulers(desk) == 3
