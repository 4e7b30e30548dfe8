"""`pause` and `resume`."""

import pytest

from tests.desk import DAY, DESY, FNAL


def test_a_paused_workflow_finishes_what_runs_and_starts_nothing(desk):
    seconds = 300 if desk.pool else 6
    desk.submit(*(desk.job(number, DESY, seconds=seconds, request_name="w") for number in (1, 2, 3)))
    desk.until(lambda: desk.count("running") == 2)
    desk.add(desk.job(4, FNAL, request_name="w"), desk.job(5, FNAL, request_name="other"))
    assert "None of its jobs runs" in desk.wmlite("pause", "--workflow", "w", "--wait", "--reason", "bad tag").stderr
    assert "Its workflow is paused" in desk.run(status=1).stdout
    assert desk.jobs("state") == {1: "succeeded", 2: "succeeded", 3: "waiting", 4: "waiting", 5: "succeeded"}
    (answer,) = desk.json("why")
    assert (answer["ids"], answer["remedy"]) == ([3, 4], "wmlite resume --workflow w")
    assert "bad tag" in answer["cause"]
    desk.wmlite("resume", "--workflow", "w")
    desk.run()
    assert set(desk.jobs("state", "retry_count").values()) == {("succeeded", 0)}


def test_no_timeout_runs_and_no_retry_is_spent_during_a_pause(fake):
    fake.configure("[timeouts]\npending = 600\nrunning = 3600\n[drain]\ngrace = 600\n")
    long_jobs = [fake.job(number, DESY, seconds=9 * DAY) for number in (1, 2)]
    fake.submit(*long_jobs, fake.job(3, DESY), fake.job(4, "T3_Closed"))
    fake.cycle()
    fake.wmlite("site", "down", "T3_Closed")
    assert fake.json("pause", "--all")["failing"] == 0
    fake.pool.advance(8 * DAY)
    fake.cycle(2)
    status = fake.json("status")
    assert ([each["workflow"] for each in status["paused"]], status["stranded"]) == ([None], 0)
    assert "The whole agent is paused" in fake.wmlite("status").stdout
    fake.wmlite("resume", "--all")
    fake.cycle(2)
    assert fake.jobs("state") == {1: "running", 2: "running", 3: "pending", 4: "waiting"}
    assert set(fake.jobs("retry_count").values()) == {0}
    fake.cycle(12)
    assert fake.jobs("state")[4] == "failed"


def test_the_end_of_the_agents_pause_leaves_a_workflow_paused(bare):
    bare.submit(bare.job(1, FNAL, request_name="w"), bare.job(2, FNAL, request_name="other"))
    bare.wmlite("pause", "--workflow", "w")
    bare.wmlite("pause", "--all")
    assert "the whole agent stays paused" in bare.wmlite("resume", "--workflow", "other").stderr
    assert "stay paused" in bare.wmlite("resume", "--all").stderr
    bare.cycle(2)
    assert bare.sites() == {2: FNAL}
    bare.wmlite("resume", "--all")
    bare.cycle()
    assert bare.sites() == {1: FNAL, 2: FNAL}


def test_a_pause_during_an_outage_is_applied_later(bare):
    bare.submit(bare.job(1, FNAL, request_name="w"))
    assert bare.wmlite("pause", "--all", "--dry-run").stdout == "Would pause 1 job.\n"
    bare.pool.fail("query", times=None)
    assert bare.json("pause", "--all", status=3)["applied"] is False
    bare.pool.heal()
    bare.cycle(2)
    assert (bare.sites(), bare.jobs("state")) == ({}, {1: "waiting"})


@pytest.mark.parametrize("words", [[], ["--workflow", "typo"], ["--workflow", ""], ["--all", "--workflow", "w"]])
def test_a_pause_needs_one_known_target(bare, words):
    bare.add(bare.job(1, FNAL, request_name="w"))
    bare.wmlite("pause", *words, status=2)
    assert bare.json("status")["paused"] == []
