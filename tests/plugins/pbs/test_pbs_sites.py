"""PBS as sites set it up, through the command line: closed queues, hooks, routing, and nodes that fail."""

import pytest

from tests.plugins.pbs.fake_pbs.cluster import QUEUES
from wmcore_lite.testing.conformance import WAIT_AT_GATE
from wmcore_lite.testing.driver import Driver

FNAL, CERN, DESY = QUEUES


@pytest.fixture
def agent(pbs, tmp_path):
    config = {"backends": {"main": pbs.backend}, "retry": {"max_retries": 0}, "timeouts": {"lost": 0}}
    return Driver(tmp_path, config, 20)


def states(agent):
    return [job["state"] for job in agent.jobs().values()]


def queues(pbs, agent):
    """By job id, where each pending job waits."""
    batch_jobs = pbs.get("jobs")
    pending = [job for job in agent.jobs().values() if job["state"] == "pending"]
    return {job["id"]: batch_jobs[job["batch_id"]]["queue"] for job in pending}


def test_jobs_are_spread_over_their_queues(pbs, agent):
    # A name picks the queue, and names are random: all would pick the same once in 500,000 runs.
    for number in range(1, 14):
        agent.add(number, "", *QUEUES, estimatedMemoryUsage=500 + number)
    agent.cycle()
    assert len(set(queues(pbs, agent).values())) > 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"acl_user_enable": "True", "acl_users": "someone_else"}, "Unauthorized Request"),
        ({"from_route_only": "True"}, "Access to queue is denied"),
        ({"max_queued": "[u:PBS_GENERIC=0]"}, "would exceed"),
    ],
)
def test_a_closed_queue_holds_back_only_the_jobs_that_have_no_other(pbs, agent, settings, words):
    pbs.set_queue(FNAL, **settings)
    for number, sites in {1: [FNAL], 2: [FNAL, CERN], 3: [DESY]}.items():
        agent.add(number, "", *sites)
    agent.cycle()
    assert queues(pbs, agent) == {2: CERN, 3: DESY}
    assert agent.facts(1, "state", "retry_count") == ("waiting", 0)
    assert words in agent.wmlite("why", 1, statuses=(0, 1))


def test_a_hook_holds_back_only_the_job_that_it_rejects(pbs, agent):
    pbs.set(hook={"3": "Three is unlucky here"})
    agent.add(1, "", FNAL, CERN, numberOfCores=3)
    agent.add(2, "", FNAL)
    agent.cycle()
    assert states(agent) == ["waiting", "pending"]
    assert "Three is unlucky here" in agent.wmlite("why", 1, statuses=(0, 1))
    pbs.set(hook={})
    agent.cycle()
    assert states(agent) == ["pending", "pending"]


def test_a_queue_takes_as_many_as_fit(pbs, agent):
    pbs.set_queue(FNAL, max_queued="[u:PBS_GENERIC=3]")
    for number in range(1, 6):
        agent.add(number, "", FNAL)
    agent.cycle()
    assert sorted(states(agent)) == ["pending"] * 3 + ["waiting"] * 2


def test_a_job_fails_only_if_it_is_too_large_for_all_its_queues(pbs, agent):
    pbs.set_queue(FNAL, **{"resources_max.walltime": "01:00:00"})
    pbs.set_queue(DESY, max_queued="[u:PBS_GENERIC=0]")
    for number, sites in {1: [FNAL], 2: [FNAL, CERN], 3: [FNAL, DESY]}.items():
        agent.add(number, "", *sites, estimatedJobTime=7200)
    agent.cycle()
    assert states(agent) == ["failed", "pending", "waiting"]


def test_a_job_that_qstat_passes_over_is_not_lost_and_keeps_no_other_waiting(pbs, agent):
    for number, site in enumerate(QUEUES, 1):
        agent.add(number, "", site)
    agent.cycle()
    ids = [job["batch_id"] for job in agent.jobs().values()]
    pbs.run("qdel", *ids)
    pbs.set(passed_over=ids[:1])
    agent.cycle(statuses=(3,))
    assert states(agent) == ["pending", "killed", "killed"]
    pbs.set(passed_over=[])
    agent.cycle()
    assert states(agent) == ["killed"] * 3


def test_absence_from_another_server_is_not_believed(pbs, agent):
    agent.add(1, "", FNAL)
    agent.cycle()
    pbs.set(name="pbs02", jobs={})
    agent.cycle(statuses=(3,))
    assert states(agent) == ["pending"]


@pytest.fixture
def routed(pbs):
    """The default queue passes its jobs on to FNAL, which takes no others."""
    pbs.set_queue("route", queue_type="Route", route_destinations=FNAL)
    pbs.set_queue(FNAL, from_route_only="True")
    pbs.run("qmgr", "-c", "set server default_queue = route")
    return pbs


@pytest.mark.parametrize("history", ["True", "False"])
def test_a_routed_job_keeps_its_site_to_the_end(routed, agent, history):
    routed.run("qmgr", "-c", f"set server job_history_enable = {history}")
    routed.set_queue(FNAL, started="True")
    for number, sites in {1: ["route"], 2: ["route"], 3: []}.items():
        agent.add(number, f"echo $WMLITE_SITE; {WAIT_AT_GATE}", possibleSites=sites or None)
    agent.until_state("running", 1, 2, 3)
    assert [job["site"] for job in agent.jobs().values()] == ["route"] * 3
    agent.open_gate()
    agent.until_state("succeeded", 1, 2, 3)
    assert [job["site"] for job in agent.jobs().values()] == ["route"] * 3
    assert agent.output(3) == "route\n"


def test_a_routed_job_is_moved_only_when_its_routing_queue_is_drained(routed, agent):
    agent.add(1, "", possibleSites=None)
    agent.cycle()
    before = agent.facts(1, "batch_id")
    for site in (DESY, FNAL):
        agent.wmlite("site", "drain", site)
    assert (queues(routed, agent), agent.facts(1, "batch_id")) == ({1: FNAL}, before)
    routed.set_queue(CERN, started="True")
    agent.wmlite("site", "drain", "route")
    agent.until_state("succeeded", 1)
    assert agent.facts(1, "site", "retry_count") == (CERN, 0)
    assert (routed.calls("qmove"), agent.starts()) == ([], [1])


def test_a_job_reaches_a_routing_queue_by_being_sent_again(routed, agent):
    agent.add(1, WAIT_AT_GATE, CERN, request_name="w")
    agent.cycle()
    routed.set_queue(FNAL, started="True")
    agent.wmlite("edit", "--workflow", "w", "--sites", "route")
    agent.until_state("running", 1)
    assert agent.facts(1, "site", "retry_count") == ("route", 0)


def test_a_routed_job_takes_a_slot_of_its_routing_queue(routed, agent):
    routed.set_queue(FNAL, started="True")
    agent.cycle()
    agent.wmlite("site", "set", "route", "--running-slots", 1)
    for number in (1, 2):
        agent.add(number, WAIT_AT_GATE, "route")
    agent.until_state("running", 1)
    agent.cycle()
    assert states(agent) == ["running", "waiting"]


@pytest.mark.parametrize(("exit_status", "state"), [(-20, "waiting"), (-24, "failed")])
def test_a_failed_node_spends_no_retry_but_a_job_that_takes_too_much_does(pbs, agent, exit_status, state):
    pbs.set_queue(FNAL, started="True")
    agent.add(1, WAIT_AT_GATE, FNAL)
    agent.until(agent.starts)
    pbs.fail(*agent.facts(1, "batch_id"), exit_status)
    agent.cycle()
    assert agent.facts(1, "state", "retry_count") == (state, 0)
    assert f"Exit_status {exit_status}" in agent.facts(1, "reason")[0]


def test_trouble_after_a_job_has_succeeded_does_not_run_it_again(pbs, agent):
    agent.add(1, "", FNAL)
    agent.cycle()
    pbs.set_queue(FNAL, started="True")
    pbs.wait_until_idle()
    pbs.set(jobs={job_id: job | {"Exit_status": -17} for job_id, job in pbs.get("jobs").items()})
    agent.cycle()
    assert states(agent) == ["succeeded"]


@pytest.mark.parametrize(("history", "state"), [("True", "killed"), ("False", "failed")])
def test_a_deleted_job_whose_payload_exits_with_0_is_no_success(pbs, agent, history, state):
    pbs.run("qmgr", "-c", f"set server job_history_enable = {history}")
    pbs.set(signal_gap=0.3)
    pbs.set_queue(FNAL, started="True")
    agent.add(1, f"trap 'echo stopped; exit 0' TERM; echo 2 >>\"$STARTS\"; {WAIT_AT_GATE}", FNAL)
    agent.until(lambda: agent.starts() == [1, 2])
    pbs.run("qdel", *agent.facts(1, "batch_id"))
    pbs.wait_until_idle()
    agent.cycle()
    assert agent.output(1) == "stopped\n"
    assert agent.facts(1, "state", "exit_code") == (state, None)
