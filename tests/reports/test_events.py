"""The feed of events, and its cursors."""

import itertools
import json
import random
import signal

import pytest

from tests.desk import DAY, DESY, FOREVER
from wmcore_lite import Client, CursorError


def events(desk, *words, status=0):
    return list(map(json.loads, desk.wmlite("events", "--json", *words, status=status).stdout.splitlines()))


@pytest.mark.parametrize("seed", range(3))
def test_a_consumer_that_restarts_sees_each_change_once_and_in_order(fake, seed):
    rng = random.Random(seed)
    fake.add(*(fake.job(n, DESY, exit_code=rng.choice((0, 1)), request_name=f"w{n % 2}") for n in range(1, 7)))
    seen = []
    for _ in range(25):
        fake.cycle()
        with Client(fake.state) as client:
            seen += client.events(seen[-1].cursor if seen else None, limit=rng.randint(1, 9))
    seen = [event.as_json() for event in seen] + events(fake, "--after", seen[-1].cursor)
    assert seen == events(fake)
    for number in range(1, 7):
        own = {"cursor": None, "id": number, "workflow": f"w{number % 2}"}
        history = [step | own for step in fake.json("history", number)]
        assert [event | {"cursor": None} for event in seen if event["id"] == number] == history


def test_the_feed_goes_on_over_the_end_of_a_page(bare):
    bare.add(*({"id": number} for number in range(1, 4002)))
    with Client(bare.state) as client:
        assert [event.id for event in client.events()] == list(range(1, 4002))


def test_a_cursor_that_a_purge_has_outrun_is_an_error(fake):
    fake.run(fake.job(1, DESY))
    first, *_, last = (event["cursor"] for event in events(fake))
    fake.pool.advance(2 * DAY)
    fake.submit(fake.job(2, DESY, seconds=FOREVER))
    assert fake.json("purge", "--older-than", "1d")["jobs"] == 1
    assert "`purge` has forgotten" in fake.wmlite("events", "--after", first, status=2).stderr
    assert {event["id"] for event in events(fake, "--after", last)} == {2}
    assert len(events(fake, "--after", events(fake)[0]["cursor"])) == 1


def test_a_cursor_from_after_a_restored_backup_is_an_error(fake):
    fake.add(fake.job(1, DESY))
    fake.wmlite("backup", fake.folder / "backup.db")
    fake.add(fake.job(2, DESY))
    before, after = (event["cursor"] for event in events(fake))
    fake.restore(fake.folder / "backup.db")
    for more in ([], [fake.job(3, DESY), fake.job(4, DESY)]):  # The same event numbers are given out again.
        with Client(fake.state) as client:
            client.add(more)
            with pytest.raises(CursorError, match="a backup was restored"):
                client.events(after)
    assert [event["id"] for event in events(fake, "--after", before)] == [3, 4]


@pytest.mark.parametrize("cursor", ["", "7", "1-0-0123456789", "9" * 50])
def test_a_made_up_cursor_is_an_error(bare, cursor):
    bare.add(bare.job(1))
    assert events(bare, "--after", cursor, status=2) == []


def test_follow_prints_each_change_as_it_comes(local):
    local.add(local.job(1))
    with local.spawn("events", "--follow", "--json") as follower:
        try:
            assert json.loads(follower.stdout.readline())["state"] == "waiting"
            local.wmlite("kill", 1)
            assert json.loads(follower.stdout.readline())["state"] == "killed"
        finally:
            follower.send_signal(signal.SIGTERM)
    assert follower.returncode == 0


def test_a_follower_notices_a_restore_and_undoes_nothing(local):
    local.add(local.job(1))
    local.wmlite("backup", local.folder / "backup.db")
    local.add(local.job(2))

    def restore_once_idle():
        if not restored:
            restored.append(local.restore(local.folder / "backup.db"))
            local.add(local.job(3))
        return next(looks) > 20

    restored, looks = [], itertools.count()
    with Client(local.state) as follower, pytest.raises(CursorError, match="a backup was restored"):
        list(follower.iter_events(follow=True, stop=restore_once_idle))
    assert list(local.jobs()) == [1, 3]
