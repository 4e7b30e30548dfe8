"""Planned downtimes, from the command line and from feeds."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.desk import CERN, DAY, DESY, FNAL, HOUR, Desk
from wmcore_lite import Client, UsageError
from wmcore_lite.wording import timestamp


def site(desk, name):
    return next(each for each in desk.json("site", "list") if each["site"] == name)


def later(desk, seconds):
    desk.pool.advance(seconds)
    desk.cycle()


def test_a_drain_for_later_changes_nothing_until_then_and_ends_by_itself(bare):
    bare.submit(bare.job(1, FNAL, DESY))
    start = int(bare.pool.now()) + DAY
    assert bare.json("site", "drain", DESY, "--from", "+1d", "--until", "+30h", "--reason", "tape")["jobs"] == 0
    planned = {"state": "Draining", "from": timestamp(start), "until": timestamp(start + 6 * HOUR), "reason": "tape"}
    assert (site(bare, DESY)["state"], site(bare, DESY)["downtimes"]) == ("Normal", [planned])
    assert f"Draining  {timestamp(start)}" in bare.wmlite("site", "list").stdout
    later(bare, DAY - 120)
    assert bare.sites() == {1: f"{FNAL},{DESY}"}
    later(bare, 60)
    assert (bare.sites(), site(bare, DESY)["state"], site(bare, DESY)["reason"]) == ({1: FNAL}, "Draining", "tape")
    later(bare, 6 * HOUR)
    assert (bare.sites(), site(bare, DESY)["state"]) == ({1: f"{FNAL},{DESY}"}, "Normal")
    assert site(bare, DESY)["downtimes"] == []


def test_queued_jobs_lose_the_site_once_their_wall_time_would_cross_its_downtime(idle):
    idle.submit(*(idle.job(hours, FNAL, DESY, estimatedJobTime=hours * HOUR) for hours in (1, 3, 8)))
    batch_ids = idle.jobs("batch_id")
    assert idle.json("site", "down", DESY, "--from", "+5h", "--until", "+7h")["jobs"] == 1
    assert idle.sites() == {1: f"{FNAL},{DESY}", 3: f"{FNAL},{DESY}", 8: FNAL}
    idle.wmlite("site", "down", DESY, "--from", "+2h", "--until", "+3h")
    assert idle.sites() == {1: f"{FNAL},{DESY}", 3: FNAL, 8: FNAL}
    assert idle.wmlite("site", "unset", DESY, "--downtime").stdout.count(f"{DESY}  Down") == 1
    assert "No downtime is planned" in idle.wmlite("site", "unset", DESY, "--downtime").stdout
    assert set(idle.sites().values()) == {f"{FNAL},{DESY}"}
    assert idle.jobs("batch_id") == batch_ids


def test_queued_jobs_are_edited_as_the_start_draws_near(bare):
    bare.submit(*(bare.job(hours, FNAL, DESY, estimatedJobTime=hours * HOUR) for hours in (1, 3)))
    bare.wmlite("site", "down", DESY, "--from", "+5h", "--until", "+7h")
    seen = []
    for _ in range(4):
        later(bare, 1.75 * HOUR)
        seen.append([number for number, sites in sorted(bare.sites().items()) if DESY in sites])
    assert seen == [[1, 3], [1], [], [1, 3]]


@pytest.mark.parametrize("seed", range(4))
def test_no_job_runs_in_a_downtime_and_all_succeed(tmp_path, seed):
    rng = random.Random(seed)
    minutes, start = [rng.randint(5, 200) for _ in range(12)], rng.randint(210, 400)
    machine = f'[backends.main]\nplugin = "sim"\nmachines = [{{ site = "{DESY}", cores = 2 }}]\n'
    with Client(Desk(tmp_path, backends=machine).state) as client:
        client.add({"id": n, "possibleSites": [DESY], "estimatedJobTime": 60 * m} for n, m in enumerate(minutes, 1))
        client.cycle()
        client.set_site_state(DESY, "Down", start=timedelta(minutes=start), until=timedelta(minutes=start + 600))
        (downtime,) = client.sites()[0].downtimes
        assert client.run().all_succeeded
        for job in client.jobs():
            began = datetime.fromisoformat(job.since) - timedelta(minutes=minutes[job.id - 1])
            is_clear = job.since <= downtime["from"] or began >= datetime.fromisoformat(downtime.until)
            assert is_clear, (job, downtime)


def test_a_job_that_only_waits_for_a_known_end_does_not_fail(fake):
    fake.configure("[drain]\ngrace = 3600\n")
    fake.add(fake.job(1, DESY), fake.job(2, CERN))
    fake.wmlite("site", "down", DESY, "--until", "+9d", "--reason", "move")
    fake.wmlite("site", "down", CERN)
    later(fake, 8 * DAY)
    assert fake.jobs("state") == {1: "waiting", 2: "failed"}
    (answer,) = fake.json("why", 1)
    assert (answer["outlook"], answer["remedy"]) == ("not now", None)
    assert f"{DESY} is Down until {site(fake, DESY)['downtimes'][0]['until']} (move)" in answer["cause"]
    fake.run(status=1)
    assert fake.jobs("state", "retry_count")[1] == ("succeeded", 0)


def test_the_end_of_a_downtime_does_not_open_a_site_that_an_operator_closed(bare):
    bare.submit(bare.job(1, FNAL, DESY))
    bare.wmlite("site", "drain", DESY)
    assert "stays so until" in bare.wmlite("site", "down", DESY, "--from", "+1h", "--until", "+2h").stderr
    later(bare, HOUR)
    assert site(bare, DESY)["state"] == "Down"
    later(bare, HOUR)
    assert (site(bare, DESY)["state"], bare.sites()) == ("Draining", {1: FNAL})


def test_site_normal_ends_the_downtime_that_is_under_way_and_keeps_later_ones(bare):
    bare.submit(bare.job(1, FNAL, DESY))
    bare.wmlite("site", "down", DESY, "--until", "+2h")
    bare.wmlite("site", "drain", DESY, "--from", "+5d")
    bare.wmlite("site", "normal", DESY)
    assert [(each["state"], each["until"]) for each in site(bare, DESY)["downtimes"]] == [("Draining", None)]
    assert bare.sites() == {1: f"{FNAL},{DESY}"}


@pytest.mark.parametrize("moment", ["2099-03-02T08:00", "2099-03-02 08:00:00Z", "2099-03-02t09:00+01:00"])
def test_a_moment_is_utc_unless_it_says(bare, moment):
    bare.add(bare.job(1, DESY))
    bare.wmlite("site", "down", DESY, "--from", "+1d", "--until", "+2d")
    bare.wmlite("site", "down", DESY, "--from", moment)
    assert site(bare, DESY)["downtimes"][1]["from"] == "2099-03-02T08:00:00Z"
    bare.wmlite("site", "unset", DESY, "--downtime", "--from", moment)
    assert [each["until"] is None for each in site(bare, DESY)["downtimes"]] == [False]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["down", DESY, "--from", "Tuesday"], "expected a moment such as"),
        (["down", DESY, "--from", "+2"], "expected a moment such as"),
        (["down", DESY, "--from", "+2h", "--until", "+1h"], "is not after the start"),
        (["down", DESY, "--until", "2001-01-01"], "has passed"),
        (["down", DESY, "--from", "+2h", "--wait"], "does not go with --from"),
        (["down", DESY, "--until", "+2h", "--fail-stranded"], "goes with neither"),
        (["unset", DESY, "--downtime"], "has no planned downtime"),
    ],
)
def test_a_downtime_that_cannot_be_meant_is_refused(bare, words, message):
    bare.add(bare.job(1, DESY))
    assert message in bare.wmlite("site", *words, status=2).stderr
    assert (bare.json("history"), site(bare, DESY)["state"]) == ([], "Normal")


def test_python_takes_datetimes_and_plans_only_drains_and_downs(bare):
    bare.add(bare.job(1, DESY))
    with Client(bare.state) as client:
        client.set_site_state(DESY, "down", start=datetime(2099, 1, 1), until=datetime(2099, 1, 2, tzinfo=UTC))
        (downtime,) = client.sites()[0].downtimes
        assert (downtime.from_, dict(downtime)) == ("2099-01-01T00:00:00Z", downtime.as_json())
        with pytest.raises(UsageError, match="only Draining and Down"):
            client.set_site_state(DESY, "Aborted", until="+1h")


def test_a_feed_plans_downtimes_and_a_cancelled_one_stays_so(bare):
    bare.submit(bare.job(1, FNAL, DESY))
    feed = bare.folder / "feed.csv"
    rows = ["Site;State;Start;End;Reason", f'{DESY};DOWN;2099-03-02 08:00;2099-03-02 18:00;"a\nb"', f"{FNAL};normal;;;"]
    rows += [f"{DESY};drain;2099-04-01;2099-04-02;", f"{CERN};down;2099-04-02;2099-04-01;", f"{CERN};down;soon;;"]
    feed.write_text("\ufeff" + "\r\n".join(rows))
    result = bare.wmlite("site", "import", feed, status=1)
    assert "line 6: end: is not after its start" in result.stderr
    assert "line 7: start: expected a moment" in result.stderr
    planned = [(each["state"], each["from"][:10], each["reason"]) for each in site(bare, DESY)["downtimes"]]
    assert planned == [("Down", "2099-03-02", "a b"), ("Draining", "2099-04-01", None)]
    assert bare.sites() == {1: f"{FNAL},{DESY}"}
    bare.wmlite("site", "unset", DESY, "--downtime")
    bare.wmlite("site", "import", feed, status=1)
    assert [each["state"] for each in site(bare, DESY)["downtimes"]] == ["Draining"]


def test_a_feed_moves_its_own_downtime(bare):
    bare.submit(bare.job(1, FNAL, DESY))
    feed = bare.folder / "feed.json"
    for hours in (5, 9, 9):
        end = timestamp(bare.pool.now() + hours * HOUR)
        feed.write_text(json.dumps([{"site": DESY, "state": "down", "end": end}]))
        bare.wmlite("site", "import", feed)
        assert ([each["until"] for each in site(bare, DESY)["downtimes"]], bare.sites()) == ([end], {1: FNAL})


@pytest.mark.parametrize(
    ("header", "status"),
    [("start_date,end_date", 0), ("Begin,Finish", 0), ("start (UTC),end (UTC)", 1), ("strat,end", 1), ("on,off", 1)],
)
def test_a_feeds_downtime_never_closes_the_site_early(bare, header, status):
    bare.add(bare.job(1, DESY))
    (bare.folder / "feed.csv").write_text(f"site,state,{header}\n{DESY},Down,2099-01-02T08:00,2099-01-02T12:00\n")
    bare.wmlite("site", "import", bare.folder / "feed.csv", status=status)
    assert (site(bare, DESY)["state"], len(site(bare, DESY)["downtimes"])) == ("Normal", 1 - status)


def test_what_looks_mistyped_draws_a_warning(bare):
    bare.add(bare.job(1, DESY))
    (bare.folder / "feed.csv").write_text("site,state,start\nT2_DE_DSY,Down,2099-01-02\n")
    assert f"did you mean {DESY}" in bare.wmlite("site", "import", bare.folder / "feed.csv").stderr
    assert "has passed" in bare.wmlite("site", "down", DESY, "--from", "2001-01-01").stderr
