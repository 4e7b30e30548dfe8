import htcondor2
import pytest
from htcondor2 import JobAction

from tests.desk import CERN, DAY, DESY, FNAL, FOREVER, HOUR, Desk
from wmcore_lite import older_htcondor


def test_drain_then_normal_restores_every_ad(idle):
    lists = [(FNAL,), (FNAL, CERN), (FNAL, CERN, DESY), (CERN,)]
    idle.submit(
        *(idle.job(n, *sites, potentialSites=[*sites, "T3_X"], wf_priority=n) for n, sites in enumerate(lists, 1))
    )

    def ads():
        return [idle.queue(name) for name in ("DESIRED_Sites", "ExtDESIRED_Sites", "JobPrio")]

    before = ads()
    assert idle.wmlite("site", "drain", FNAL).stdout == "Changed 3 jobs; 1 left with no site.\n"
    assert idle.sites() == {2: CERN, 3: f"{CERN},{DESY}", 4: CERN}
    idle.until_states({1: "waiting"})
    idle.wmlite("site", "normal", FNAL)
    idle.cycle()
    assert ads() == before


def test_a_job_for_a_draining_site_waits_and_then_runs_with_no_retry_spent(desk):
    desk.submit(desk.job(1, DESY, numberOfCores=2, seconds=FOREVER))
    desk.until_states({1: "running"})
    desk.submit(desk.job(2, DESY))
    desk.wmlite("site", "drain", DESY)
    desk.until_states({1: "running", 2: "waiting"})
    assert desk.jobs("reason")[2] == f"It has no site: {DESY} is Draining"
    desk.wmlite("kill", 1)
    if desk.pool:
        desk.pool.advance(2 * HOUR)
    assert f"1 job (2). It has no site: {DESY} is Draining" in desk.run(status=1).stdout
    desk.wmlite("site", "normal", DESY)
    desk.until_states({2: "succeeded"})
    assert desk.jobs("retry_count")[2] == 0


@pytest.mark.parametrize(
    ("command", "config", "kept"),
    [("drain", "", [2]), ("down", "", []), ("drain", '[drain]\nexempt_task_types = ["skim"]', [3])],
)
def test_only_exempt_types_start_at_a_draining_site(bare, command, config, kept):
    bare.configure(config)
    kinds = ("Processing", "Merge", "Skim")
    bare.submit(*(bare.job(n, FNAL, CERN, task_type=kind) for n, kind in enumerate(kinds, 1)))
    bare.wmlite("site", command, FNAL)
    bare.submit(*(bare.job(n, FNAL, CERN, task_type=kind) for n, kind in enumerate(kinds, 11)))
    assert sorted(n for n, sites in bare.sites().items() if FNAL in sites) == kept + [n + 10 for n in kept]


@pytest.mark.parametrize(("command", "code"), [("drain", 71103), ("down", 71102)])
def test_a_stranded_job_fails_after_the_grace_of_its_own_sites(bare, command, code):
    bare.submit(bare.job(1, FNAL), bare.job(2, CERN))
    bare.wmlite("site", command, FNAL)
    bare.pool.advance(2 * DAY - HOUR)
    bare.wmlite("site", command, FNAL, CERN)
    bare.submit(bare.job(3, FNAL))
    assert set(bare.jobs("state").values()) == {"waiting"}
    bare.pool.advance(HOUR)
    bare.cycle()
    assert bare.jobs("state", "error_code") == {1: ("failed", code), 2: ("waiting", None), 3: ("waiting", None)}


@pytest.mark.parametrize(
    ("command", "code"),
    [(["drain", "--fail-stranded"], 71302), (["down", "--fail-stranded"], 71303), (["abort"], 71301)],
)
def test_a_stranded_job_can_fail_at_once(idle, command, code):
    idle.submit(idle.job(1, FNAL), idle.job(2, FNAL, CERN))
    assert "1 of them fail at once" in idle.wmlite("site", *command, FNAL).stdout
    idle.until_states({1: "failed", 2: "pending"})
    assert idle.jobs("error_code", "retry_count")[1] == (code, 0)


def test_abort_moves_a_running_job_with_no_retry_spent(desk):
    desk.submit(desk.job(1, CERN, DESY, seconds=FOREVER))
    desk.until_states({1: "running"})
    first = desk.jobs("site")[1]
    assert desk.json("site", "abort", first)["stopped"] == 1
    desk.until(lambda: desk.jobs("state", "attempts")[1] == ("running", 2))
    assert desk.jobs("site", "retry_count")[1] == ({CERN: DESY, DESY: CERN}[first], 0)


def test_running_and_held_jobs_are_edited_and_left_in_place(desk):
    desk.submit(desk.job(1, DESY, seconds=FOREVER), desk.job(2, DESY, numberOfCores=4))
    desk.by_hand(JobAction.Hold, 2)
    desk.until_states({1: "running"})
    desk.wmlite("site", "drain", DESY)
    assert (desk.sites(), desk.queue("JobStatus")) == ({1: "", 2: ""}, {1: 2, 2: 5})
    desk.by_hand(JobAction.Vacate, 1)
    desk.until_states({1: "waiting", 2: "pending"})


@pytest.mark.parametrize(("seconds", "exit_code"), [(FOREVER, 0), (10, 0), (10, 3)])
def test_a_withdrawal_spares_a_job_that_has_just_started_or_ended(fake, monkeypatch, seconds, exit_code):
    fake.configure("[retry]\nmax_retries = 0")
    fake.submit(fake.job(1, FNAL, seconds=seconds, exit_code=exit_code))
    edit = htcondor2.Schedd.edit

    def late_edit(*arguments):
        fake.pool.advance(20)
        return edit(*arguments)

    monkeypatch.setattr(htcondor2.Schedd, "edit", late_edit)
    fake.wmlite("site", "drain", FNAL)
    fake.wmlite("site", "normal", FNAL)
    fake.cycle(2)
    state = "running" if seconds == FOREVER else "failed" if exit_code else "succeeded"
    assert fake.jobs("state", "attempts") == {1: (state, 1)}
    assert fake.calls("submit") == 1


def test_normal_opens_a_potential_site_to_stored_jobs_only(idle):
    idle.submit(idle.job(1, CERN, potentialSites=[CERN, FNAL]))
    idle.add(idle.job(2, CERN, potentialSites=[CERN, FNAL]))
    idle.wmlite("site", "normal", FNAL)
    idle.submit(idle.job(3, CERN, potentialSites=[CERN, FNAL]))
    assert idle.sites() == {1: f"{FNAL},{CERN}", 2: f"{FNAL},{CERN}", 3: CERN}


def test_a_drain_keeps_a_job_with_no_list_from_that_site(desk):
    desk.add(*(desk.job(n) for n in range(1, 5)))
    desk.wmlite("site", "drain", FNAL, DESY)
    desk.run()
    assert set(desk.jobs("site").values()) == {CERN}


def test_other_agents_jobs_are_never_touched(idle):
    other = Desk(idle.folder / "other", idle.pool)
    for agent in (idle, other):
        agent.configure('[agent]\nname = "same"')
        agent.submit(agent.job(1, FNAL, request_name="w"), agent.job(2, FNAL, CERN, request_name="w"))
    copied = {"My.WMAgent_RequestName": '"w"', "My.DESIRED_Sites": f'"{FNAL}"', "My.WMAgent_JobID": "1"}
    schedd = htcondor2.Schedd()
    schedd.submit(older_htcondor.description({"executable": "/bin/true"} | copied))
    ours = {batch_id.split(".")[0] for batch_id in idle.jobs("batch_id").values()}

    def theirs():
        ads = (ad for ad in schedd.query() if str(ad["ClusterId"]) not in ours)
        return sorted((ad["GlobalJobId"], ad["JobStatus"], ad["JobPrio"], ad["DESIRED_Sites"]) for ad in ads)

    before = theirs()
    for command in (
        ["site", "drain", FNAL],
        ["priority", "w", 9],
        ["site", "abort", CERN],
        ["kill", "--workflow", "w"],
    ):
        idle.wmlite(*command)
    assert len(before) == 3
    assert theirs() == before


def test_a_mistyped_site_is_an_error_with_a_suggestion(bare):
    bare.add(bare.job(1, FNAL))
    assert f"did you mean {FNAL}?" in bare.wmlite("site", "drain", "T1_US_FANL", status=2).stderr
    assert "no site 'Oslo'" in bare.wmlite("site", "drain", FNAL, "Oslo", status=2).stderr
    assert [site["state"] for site in bare.json("site", "list")] == ["Normal"]
    bare.wmlite("site", "drain", FNAL.lower())
    bare.wmlite("site", "down", "Oslo", "--new")
    assert {site["site"]: site["state"] for site in bare.json("site", "list")} == {FNAL: "Draining", "Oslo": "Down"}


def test_the_reason_is_kept_with_the_user_and_the_time(bare, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "operator")
    bare.wmlite("site", "drain", FNAL, "--reason", "power cut")
    (site,) = bare.json("site", "list")
    assert (site["by"], site["reason"], site["source"]) == ("operator", "power cut", "operator")
    assert site["since"].endswith("Z")


def test_drain_can_wait_until_nothing_runs_there(desk):
    desk.submit(desk.job(1, CERN, seconds=HOUR if desk.pool else 3), desk.job(2, FNAL, seconds=FOREVER))
    desk.until_states({1: "running", 2: "running"})
    desk.wmlite("site", "drain", CERN, "--wait")
    assert desk.jobs("state") == {1: "succeeded", 2: "running"}
