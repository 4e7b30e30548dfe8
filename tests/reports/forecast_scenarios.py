"""Seeded runs on `sim`, in which a forecast is compared with what then happens.

usage: python -m tests.reports.forecast_scenarios [SEEDS]
"""

import random
import sys
import tempfile
from datetime import datetime
from pathlib import Path

from wmcore_lite import Client

SITES = ("A", "B", "C")
WORKFLOWS = ("reco", "skim", "sim")


def config_of(rng, seed):
    text = f'[agent]\npoll_interval = 300\n[backends.main]\nplugin = "sim"\nseed = {seed}\n'
    has_slots = rng.random() < 0.5
    for site in SITES:
        cores = rng.choice((4, 8))
        text += f'[[backends.main.machines]]\nsite = "{site}"\ncores = {cores}\nmemory = 100000\n'
        text += f"[backends.main.rates.{site}]\nfailure = {rng.choice((0, 0.05, 0.15))}\n"
        if has_slots:
            text += f"[sites.{site}]\nrunning_slots = {cores}\npending_slots = {rng.choice((3, 20))}\n"
    return text


def jobs_of(rng):
    for workflow in WORKFLOWS:
        shared = {"request_name": workflow, "wf_priority": rng.choice((1000, 1000, 5000))}
        sites = rng.sample(SITES, rng.choice((2, 3)))
        cores, minutes = rng.choice((1, 1, 2)), rng.choice((40, 60, 90))
        for number in range(rng.randint(80, 140) // cores):
            seconds = 60 * round(minutes * rng.uniform(0.5, 1.5))
            own = {"name": f"job{number}", "numberOfCores": cores, "estimatedJobTime": seconds}
            yield shared | own | {"task_name": "process", "possibleSites": sites}
        if rng.random() < 0.4:
            yield shared | {"task_name": "merge", "after": ["process"], "estimatedJobTime": 1800}


def seconds_of(moment):
    return datetime.fromisoformat(moment).timestamp()


def times_in(folder, seed):
    """By workflow, the seconds that were forecast, and those that it really had left."""
    rng = random.Random(seed)
    (folder / "config.toml").write_text(config_of(rng, seed))
    with Client(folder) as client:
        added = client.add(jobs_of(rng))
        while client.cycle().jobs.succeeded < added.added / 5:
            pass
        drained = rng.sample(SITES, rng.choice((0, 1)))
        priorities = dict.fromkeys(rng.sample(WORKFLOWS, rng.choice((0, 1))), 9000)
        forecast = client.forecast(drain=drained, priorities=priorities)
        for site in drained:
            client.set_site_state(site, "Draining")
        for workflow, priority in priorities.items():
            client.set_priority(workflow, priority)
        client.run()
        times = {}
        for workflow, expected in forecast.workflows.items():
            ended = max(seconds_of(job.since) for job in client.jobs(workflow=workflow))
            times[workflow] = (expected.finishes_in, ended - seconds_of(forecast.time))
        return times


def error_of_the_end(times):
    expected, actual = map(max, zip(*times.values(), strict=True))
    return expected / actual - 1


if __name__ == "__main__":
    for seed in range(int(*sys.argv[1:] or [20])):
        with tempfile.TemporaryDirectory() as name:
            times = times_in(Path(name), seed)
        each = "  ".join(
            f"{name} {made / real - 1:+.0%} of {real / 3600:.1f} h" for name, (made, real) in times.items()
        )
        print(f"{seed:3} {error_of_the_end(times):+.0%}  {each}")
