"""Queues in which each job has its own estimates and sites: the same answers as job by job, for less work."""

import random
import sqlite3
from collections import Counter

import pytest

from tests.desk import CERN, DESY, FNAL, HOUR, Desk
from wmcore_lite.plugin import Declined
from wmcore_lite.policy import sizing
from wmcore_lite.store.groups import Groups
from wmcore_lite_plugins.condor.base import CondorPlugin

SITES = [f"T2_{letter * 2}_{letter * 6}" for letter in "ABCDE"]


class Model:
    """The rules of placement, applied to one job at a time."""

    def __init__(self, chance):
        self.chance = chance
        self.slots = {site: chance.randint(1, 25) for site in SITES}
        self.max_memory = {site: chance.randint(1000, 8000) for site in chance.sample(SITES, 2)}
        self.max_wall_time = {site: chance.randint(1, 9) * HOUR for site in chance.sample(SITES, 2)}
        self.drained = set()
        site_lists = [sorted(chance.sample(SITES, chance.randint(1, 3))) for _ in range(chance.choice([3, 100]))]
        self.jobs = [self.job(number, chance.choice(site_lists)) for number in chance.sample(range(1, 999), 150)]

    def job(self, number, sites):
        priority = self.chance.randrange(2)
        return {
            "id": number,
            "request_name": f"w{priority}{self.chance.randrange(2)}",
            "wf_priority": priority,
            "retry_count": int(self.chance.random() < 0.1),
            "possibleSites": sites,
            "estimatedMemoryUsage": self.chance.randint(500, 9000),
            "estimatedJobTime": self.chance.randint(1, 600) * 60,
        }

    def config(self):
        lines = ["[submit]", "overflow_fraction = 0"]
        for site in SITES:
            lines += [f"[sites.{site}]", f"pending_slots = {self.slots[site]}"]
            for key in ("max_memory", "max_wall_time"):
                if site in getattr(self, key):
                    lines.append(f"{key} = {getattr(self, key)[site]}")
        return "\n".join(lines)

    def sites(self, job):
        return [
            site
            for site in job["possibleSites"]
            if site not in self.drained
            and job["estimatedMemoryUsage"] <= self.max_memory.get(site, 10**9)
            and job["estimatedJobTime"] <= self.max_wall_time.get(site, 10**9)
        ]

    def plan(self):
        free = dict(self.slots)
        for job in sorted(self.jobs, key=lambda job: (-job["wf_priority"], not job["retry_count"], job["id"])):
            room, site = max(((free[site], site) for site in self.sites(job)), default=(0, None))
            if room:
                free[site] -= 1
                yield job["id"]


@pytest.mark.parametrize("seed", range(8))
def test_jobs_go_in_order_and_where_they_fit(bare, seed):
    model = Model(random.Random(seed))
    bare.configure(model.config())
    bare.submit(*model.jobs)
    order = bare.queue("ClusterId * 1000 + ProcId")
    assert sorted(order, key=order.get) == list(model.plan())

    before = {job["id"]: model.sites(job) for job in model.jobs}
    site = model.chance.choice(SITES)
    if seed % 2:
        model.drained.add(site)
        change = bare.json("site", "drain", site)
    else:
        model.max_wall_time[site] = 3 * HOUR
        change = bare.json("site", "set", site, "--max-wall-time", 3 * HOUR)
    after = {job["id"]: model.sites(job) for job in model.jobs}
    assert change["jobs"] == sum(after[number] != before[number] for number in after)
    assert change["stranded"] == sum(bool(before[number]) and not after[number] for number in after)
    assert bare.sites() == {number: ",".join(after[number]) for number in order if after[number]}
    status = bare.json("status")
    assert status["stranded"] == sum(not sites for sites in after.values())
    idle = Counter({name: each["idle_jobs"] for name, each in status["sites"].items()})
    assert idle == Counter(site for sites in after.values() for site in sites)
    bare.wmlite("check")


@pytest.fixture
def steps(monkeypatch):
    """The work that SQLite has done, in hundreds of its instructions."""
    counted = Counter()
    connect = sqlite3.connect

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: counted.update(["steps"]), 100)
        return connection

    def of(desk, *command):
        counted.clear()
        desk.wmlite(*command)
        return counted["steps"]

    monkeypatch.setattr(sqlite3, "connect", counting)
    return of


def full_site_with_backlog(desk, count, own_sites):
    desk.configure(f"[sites.{FNAL}]\npending_slots = 1\n[sites.{CERN}]\n[sites.{DESY}]\npending_slots = 0")
    jobs = []
    for number in range(1, count + 1):
        estimates = {"estimatedJobTime": 60 * number, "estimatedMemoryUsage": 1000 + number}
        spare = [f"T3_{number}"] if own_sites else []
        jobs.append({"id": number, "request_name": "w", "possibleSites": [FNAL], "potentialSites": spare} | estimates)
    desk.submit(*jobs)
    return desk


@pytest.mark.parametrize("command", [("poll", "--once"), ("status",), ("priority", "w", 5), ("site", "drain", FNAL)])
def test_a_command_does_no_more_for_more_different_estimates(pool, tmp_path, steps, command):
    few, many = (full_site_with_backlog(Desk(tmp_path / str(count), pool), count, False) for count in (10, 2000))
    assert steps(many, *command) < 1.5 * steps(few, *command)


def test_a_cycle_reads_no_profile_whose_sites_are_all_full(bare, monkeypatch):
    bare.configure("".join(f"[sites.{site}]\npending_slots = 1\n" for site in SITES))
    chance = random.Random(1)
    bare.submit(*({"id": n, "possibleSites": chance.sample(SITES, 2), "extraMemoryPerCore": n} for n in range(1, 300)))
    assert bare.count("pending") == len(SITES)
    bare.add({"id": 300, "possibleSites": [CERN]})
    with sqlite3.connect(bare.state / "state.db") as database:
        # A job whose profile is read now fails as damaged.
        sql = "UPDATE profiles SET value = '!' || value WHERE id IN (SELECT profile FROM jobs WHERE ready AND id < 300)"
        database.execute(sql)
    database.close()
    bare.cycle()
    assert (bare.count("pending"), bare.count("failed")) == (len(SITES) + 1, 0)


def test_small_jobs_are_not_kept_back_by_large_ones_that_were_refused_with_them(bare, monkeypatch):
    most_memory = [0]
    submit = CondorPlugin.submit

    def under_a_quota(plugin, submissions):
        small = [each for each in submissions if each.settings.resources.memory_mb <= most_memory[0]]
        yield from (Declined(each.token, "Over the quota") for each in submissions if each not in small)
        yield from submit(plugin, small)

    monkeypatch.setattr(CondorPlugin, "submit", under_a_quota)
    bare.submit(*({"id": number, "estimatedMemoryUsage": 9000 - number} for number in range(1, 41)))
    most_memory[0] = 8965
    bare.cycle()
    assert sorted(bare.queue("ProcId")) == list(range(35, 41))


@pytest.mark.parametrize("resizable", [False, True])
def test_why_gives_jobs_that_are_too_long_one_answer_whose_remedy_works(bare, resizable):
    bare.configure(f"[sites.{FNAL}]\nmax_wall_time = {2 * HOUR}\nmax_cores = 4")
    size = {"request_name": "w", "numberOfCores": 8 if resizable else 4, "resizeJob": resizable}
    bare.submit(*({"id": n, "estimatedJobTime": 3 * HOUR + 60 * n} | size for n in range(1, 30)))
    (answer,) = bare.json("why", "--workflow", "w", status=None)
    assert answer["cause"] == f"It has no site: it needs more time than the 2 h that {FNAL} allows"
    bare.wmlite(*answer["remedy"].split()[1:])
    bare.cycle()
    assert bare.count("pending") == 29


@pytest.mark.parametrize("rounding", ["", "round_up = 0", "round_up = 1"])
def test_a_drain_reads_only_the_queued_jobs_that_it_changes(bare, monkeypatch, rounding):
    bare.configure(f"[submit]\n{rounding}")
    bare.submit({"id": 1, "possibleSites": [FNAL, CERN]}, {"id": 2, "possibleSites": [DESY]})
    read = set()
    members = Groups.members

    def noting(groups, group):
        found = members(groups, group)
        read.update(member.attempt.job_id for member in found)
        return found

    monkeypatch.setattr(Groups, "members", noting)
    (bare.state / "config.toml").unlink()  # So that it goes by the stored config.
    sizing._digest.cache_clear()  # As in a new process.
    bare.wmlite("site", "drain", FNAL)
    assert read == {1}


def test_an_edit_changes_only_the_jobs_that_it_gives_other_resources(bare, monkeypatch):
    bare.submit(*({"id": n, "request_name": "w", "estimatedMemoryUsage": 1000 * n} for n in (1, 2, 3)))
    edits = bare.spy(monkeypatch, "edit")
    assert bare.json("edit", "--workflow", "w", "--memory", 2000)["jobs"] == 2
    assert [(len(ids), name) for ids, name, _ in edits] == [(2, "OriginalMemory")]
    bare.wmlite("edit", "--workflow", "w", "--clear")
    assert bare.queue("OriginalMemory") == {1: 1000, 2: 2000, 3: 3000}
    edits.clear()
    bare.cycle(2)
    assert edits == []
    bare.wmlite("check")


@pytest.mark.parametrize(
    "damage", ["DELETE FROM demand_sites", "UPDATE demand SET max_minutes = 1", "DELETE FROM demand"]
)
def test_check_finds_and_mends_jobs_that_no_cycle_would_see(bare, damage):
    bare.add({"id": 1, "possibleSites": [FNAL]}, {"id": 2})
    with sqlite3.connect(bare.state / "state.db") as database:
        database.execute(damage)
    database.close()
    assert "2 of the counts" in bare.wmlite("check", status=1).stdout
    bare.wmlite("check", "--repair", status=None)
    bare.cycle()
    assert bare.count("pending") == 2
