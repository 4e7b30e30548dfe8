"""WMAgent's HTCondor plugin, this agent and the bare bindings, in turn, each on a new real schedd.

usage: python -m benchmarks.schedd [QUEUED]

Our times include our database, and for commands the start of the process. The peer's include neither.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

os.environ["CONDOR_CONFIG"] = "/dev/null"

import htcondor2

from benchmarks.floor import Floor
from benchmarks.measuring import RUNS, machine, median_of, median_ratio, row, timed, wmlite, write_jobs
from benchmarks.wmagent_peer import Peer
from benchmarks.workload import DRAINED, production_config, with_files, workload
from tests import real_pool
from wmcore_lite import Client, load_config
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.loops.cycles import run_cycle

CHANGES = 3
# Long enough for the last change to fall out of the tracker's overlap.
SETTLING_SECONDS = 6


def median_time(work, times=5):
    return statistics.median(timed(work) for _ in range(times))


def listed(constraint="true"):
    return htcondor2.Schedd().query(constraint, opts=htcondor2.QueryOpt.SummaryOnly)[0]["Jobs"]


def until_listed(submit, count):
    return timed(lambda: (submit(), real_pool.wait_until(lambda: listed() == count)))


def at_drained_site():
    return listed(f'stringListMember("{DRAINED}", DESIRED_Sites) && JobStatus != 3')


def change_one_percent(turn):
    """Half of them are held, and half leave the queue."""
    schedd = htcondor2.Schedd()
    schedd.act(htcondor2.JobAction.Hold, f"WMAgent_JobID % 200 == {2 * turn}")
    schedd.act(htcondor2.JobAction.Remove, f"WMAgent_JobID % 200 == {2 * turn + 1}")
    real_pool.wait_until(lambda: not listed("JobStatus == 3"))
    time.sleep(SETTLING_SECONDS)


def time_with_changes(track, before_each=lambda: None):
    times = []
    for turn in range(CHANGES):
        before_each()
        change_one_percent(turn)
        times.append(timed(track))
    return statistics.median(times)


def measure_peer(folder, count):
    peer = Peer(folder / "work")
    jobs = peer.jobs([job | {"retry_count": 0} for job in workload(count)])
    times = {"submit": until_listed(lambda: peer.submit(jobs), count)}
    times["quiet"] = times["cold"] = median_time(lambda: peer.track(jobs), times=3)
    times["changed"] = time_with_changes(lambda: peer.track(jobs))
    times["drain"] = timed(lambda: peer.updateSiteInformation(jobs, DRAINED, True))
    times["normal"] = timed(lambda: peer.updateSiteInformation(jobs, DRAINED, False))
    return times


def new_agent(folder, count):
    """Its state folder, and a file of jobs that have the peer's files."""
    state = Path(tempfile.mkdtemp(dir=folder))
    (state / "config.toml").write_text(production_config(folder / "work"))
    return state, write_jobs(state / "jobs.jsonl", with_files(workload(count), folder / "work"))


def measure_ours(folder, count):
    state, jobs = new_agent(folder, count)
    wmlite(state, "add", jobs)
    times = {"submit": until_listed(lambda: wmlite(state, "poll", "--once"), count)}
    time.sleep(SETTLING_SECONDS)
    with Agent(load_config(state=state)) as agent:

        def cycle():
            assert not run_cycle(agent).problems

        times["after submit"] = timed(cycle)
        times["cold"] = median_time(lambda: wmlite(state, "poll", "--once"))
        times["quiet"] = median_time(cycle)
        times["changed"] = time_with_changes(cycle)
        assert agent.store.reports.counts()["killed"] == CHANGES * count // 200
    before = at_drained_site()
    times["drain"] = wmlite(state, "site", "drain", DRAINED).seconds
    assert before > at_drained_site() == 0
    time.sleep(SETTLING_SECONDS)
    wmlite(state, "poll", "--once")
    times["normal"] = wmlite(state, "site", "normal", DRAINED).seconds
    wmlite(state, "poll", "--once")
    real_pool.wait_until(lambda: at_drained_site() == before)
    return times


def measure_floor(folder, count):
    state, jobs = new_agent(folder, count)
    with Client(state=state) as client:
        floor = Floor(map(dict, client.render(jobs)))
    times = {"submit": until_listed(floor.submit, count)}
    time.sleep(1)
    floor.settle()
    times["quiet"] = median_time(floor.count)
    times["cold"] = median_time(floor.count_in_a_new_process)
    times["changed"] = time_with_changes(floor.read_changes, before_each=floor.settle)
    lists = floor.lists_with(DRAINED)
    times["drain"] = timed(lambda: floor.drain(DRAINED, lists))
    assert lists
    assert at_drained_site() == 0
    times["normal"] = timed(lambda: floor.reopen(lists))
    return times


def on_a_new_schedd(measure, folder, count):
    with real_pool.started(f"MAX_JOBS_PER_OWNER={2 * count}", sites=False) as pool, pool.selected(tidy=False):
        return measure(folder, count)


def report(peer, ours, floor, count):
    row(
        f"At {count:,} queued", "WMAgent's plugin", "wmcore_lite", "Floor", "Times as fast", "Target", "Times the floor"
    )
    row(*["---"] * 7)
    for label, key, target in (
        ("Submit, until all are listed", "submit", "2.5, or 1.15 times the floor"),
        ("A cycle with nothing changed", "quiet", 30),
        ("The same as a cold `poll --once`", "cold", 3),
        ("A cycle with 1% changed", "changed", 10),
        ("`site drain`", "drain", 6),
        ("`site normal`", "normal", 6),
    ):
        seconds = [f"{median_of(runs, key):.3g} s" for runs in (peer, ours, floor)]
        row(label, *seconds, f"{median_ratio(peer, ours, key):.1f}", target, f"{median_ratio(ours, floor, key):.2f}")
    print(f"\nThe first cycle after the submit: {median_of(ours, 'after submit'):.3g} s.")


def main(count=100_000):
    print(f"{machine()}, bindings {htcondor2.version().split()[1]}\n")
    runs = {measure_peer: [], measure_ours: [], measure_floor: []}
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as name:
            for measure, results in runs.items():
                results.append(on_a_new_schedd(measure, Path(name), count))
                print(measure.__name__, results[-1], file=sys.stderr)
    report(*runs.values(), count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
