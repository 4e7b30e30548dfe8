"""The shim's DAGMan must do what the real one does.

`seen.json` holds what the real one did, for hosts that have none. To renew it, run the real tests of this file with
RECORD_REPLIES=1.
"""

import json
import os
from pathlib import Path

import pytest

from tests import real_pool
from tests.shim.dagman.bench import Bench, fake_tool, outcome, side_by_side
from tests.shim.dagman.stories import QUICK, SLOW
from wmcore_lite.shim import running_pool

RECORDING = Path(__file__).with_name("seen.json")
KNOBS = (
    # It would refuse a log under /tmp.
    "DAGMAN_USE_STRICT=0",
    # The rest only shorten waits.
    *("DAGMAN_USER_LOG_SCAN_INTERVAL=1", "MachineMaxVacateTime=1"),
)


def told(story, bench):
    return bench.normalised((yield from story(bench)))


def tell(stories, folder, tool=fake_tool):
    return side_by_side({name: told(story, Bench(folder / name, tool)) for name, story in stories.items()})


def tell_on_the_shim(stories, folder):
    with running_pool({"site": 32}):
        return tell(stories, folder)


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    return tell_on_the_shim(QUICK, tmp_path_factory.mktemp("dags"))


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    return tell_on_the_shim(SLOW, tmp_path_factory.mktemp("dags"))


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    def tool(*command):
        done = pool.tool(*command)
        return done.returncode, done.stdout, done.stderr

    with real_pool.started(*KNOBS) as pool, pool.selected():
        seen = tell(QUICK | SLOW, tmp_path_factory.mktemp("dags"), tool)
    if os.environ.get("RECORD_REPLIES"):
        lines = [f"{json.dumps(name)}: {json.dumps(outcome(seen, name))}" for name in sorted(seen)]
        RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return seen


def assert_as_recorded(seen, name):
    recorded = json.loads(RECORDING.read_text())[name]
    assert json.dumps(outcome(seen, name), indent=1) == json.dumps(recorded, indent=1)


def test_the_shim_does_as_recorded(quick):
    """One test, so that parallel workers do not each start a pool and run every DAG."""
    for name in QUICK:
        assert_as_recorded(quick, name)


@pytest.mark.long
@pytest.mark.parametrize("name", SLOW)
def test_the_shim_does_as_recorded_in_longer_stories(name, slow):
    assert_as_recorded(slow, name)


@pytest.mark.real
@pytest.mark.parametrize("name", QUICK | SLOW)
def test_htcondor_does_as_recorded(name, real):
    assert_as_recorded(real, name)
