"""The shim must give the replies that a real schedd gives.

`replies.json` holds the real schedd's, for hosts that have none. To renew it, run the real tests of this
file with RECORD_REPLIES=1.
"""

import contextlib
import functools
import json
import os
from pathlib import Path

import pytest

from tests import real_pool
from tests.shim.conftest import SITES
from tests.shim.differential import features, queueing, running, sequences, submitting  # noqa: F401 (they register themselves)
from tests.shim.differential.talk import CONVERSATIONS, MAX_JOBS, MAX_JOBS_PER_SUBMISSION, Talk
from wmcore_lite.shim import installed

RECORDING = Path(__file__).with_name("replies.json")
SEEDS = range(int(os.environ.get("SEQUENCES", "12")))
KNOBS = (
    f"MAX_JOBS_PER_OWNER={MAX_JOBS}",
    f"MAX_JOBS_PER_SUBMISSION={MAX_JOBS_PER_SUBMISSION}",
    "USE_JOBSETS=true",
    # The rest only shorten waits.
    *("MachineMaxVacateTime=1", "PERIODIC_EXPR_INTERVAL=1", "PERIODIC_EXPR_TIMESLICE=0.5"),
    *("SHADOW_QUEUE_UPDATE_INTERVAL=1", "SHADOW_LAZY_QUEUE_UPDATE=false"),
)


@pytest.fixture(scope="module")
def strict_pool():
    with real_pool.started(*KNOBS) as pool:
        yield pool


@pytest.fixture(scope="module")
def recorded():
    replies = json.loads(RECORDING.read_text())
    yield replies
    if os.environ.get("RECORD_REPLIES"):
        lines = [f"{json.dumps(name)}: {json.dumps(replies[name])}" for name in sorted(replies.keys() & CONVERSATIONS)]
        RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def on_the_shim(function, folder):
    folder.mkdir()
    with installed(runtime='Cmd == "/bin/sleep" ? 1000 : 10') as pool:
        pool.max_jobs = MAX_JOBS
        pool.max_jobs_per_submission = MAX_JOBS_PER_SUBMISSION
        for site, cores in SITES.items():
            pool.add_site(site, cores)
        pool.script('Cmd == "/bin/false"', exit_code=1)
        pool.script('regexp("/killed$", Cmd)', signal=9)
        talk = Talk(folder, pool)
        return talk.normalised(function(talk))


def on_htcondor(function, folder, pool):
    folder.mkdir()
    with pool.selected(), contextlib.ExitStack() as stack:
        talk = Talk(folder)
        stack.callback(talk.empty_the_queue)
        return talk.normalised(function(talk))


def text(replies):
    """To Python, 1, 1.0 and True are equal; as JSON they are not."""
    return json.dumps(replies, indent=1).splitlines()


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_the_shim_replies_as_recorded(name, recorded, tmp_path):
    assert text(on_the_shim(CONVERSATIONS[name], tmp_path / "shim")) == text(recorded[name])


@pytest.mark.real
@pytest.mark.parametrize("name", CONVERSATIONS)
def test_the_shim_replies_as_htcondor_does(name, recorded, strict_pool, tmp_path):
    real = on_htcondor(CONVERSATIONS[name], tmp_path / "real", strict_pool)
    if os.environ.get("RECORD_REPLIES"):
        recorded[name] = real
    assert text(on_the_shim(CONVERSATIONS[name], tmp_path / "shim")) == text(real)


@pytest.mark.real
@pytest.mark.parametrize("seed", SEEDS)
def test_random_sequences_get_the_same_replies(seed, strict_pool, tmp_path):
    sequence = functools.partial(sequences.converse, seed=seed)
    real = on_htcondor(sequence, tmp_path / "real", strict_pool)
    assert text(on_the_shim(sequence, tmp_path / "shim")) == text(real)
