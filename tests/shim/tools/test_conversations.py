"""Our `condor_*` programs must print what the real ones print, and exit as they do.

`replies.json` holds the real programs' replies, for hosts that have none. To renew it, run the real tests of this file
with RECORD_REPLIES=1.
"""

import json
import os
import time
from pathlib import Path

import htcondor2
import pytest

from tests import real_pool
from tests.shim.conftest import SITES
from tests.shim.differential.talk import Talk
from tests.shim.tools import changing, listing, submitting  # noqa: F401 (they register themselves)
from tests.shim.tools.shell import CONVERSATIONS, FIRST_CLUSTER, Shell
from wmcore_lite.shim import installed
from wmcore_lite.shim.common import identity

RECORDING = Path(__file__).with_name("replies.json")


@pytest.fixture(autouse=True)
def _like_the_real_pool(monkeypatch):
    """The owner's name sets the width of a column, and the time zone is in the dates."""
    monkeypatch.setattr(identity, "owner", lambda: "nobody")
    with monkeypatch.context() as zone:
        zone.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with real_pool.started(f"SCHEDD_CLUSTER_INITIAL_VALUE={FIRST_CLUSTER}", "MachineMaxVacateTime=1") as pool:
        with pool.selected():
            # Until its first job, the schedd does not know that the user may act for all others.
            Talk(tmp_path_factory.mktemp("first")).submit()
            real_pool.wait_until(lambda: len(htcondor2.Collector().query(htcondor2.AdType.Startd)) >= len(SITES))
        yield pool


@pytest.fixture(scope="module")
def recorded():
    replies = json.loads(RECORDING.read_text())
    yield replies
    if os.environ.get("RECORD_REPLIES"):
        kept = {name: replies[name] for name in sorted(replies.keys() & CONVERSATIONS)}
        RECORDING.write_text(json.dumps(kept, indent=0) + "\n")


def on_the_shim(function, folder):
    folder.mkdir()
    with installed(runtime='Cmd == "/bin/sleep" ? 1000 : 10') as pool:
        pool.max_jobs_per_submission = 100_000
        for site, cores in SITES.items():
            pool.add_site(site, cores)
        pool.daemon.reserve_clusters(FIRST_CLUSTER, {})
        shell = Shell(folder, pool)
        function(shell)
        return shell.transcript


def on_htcondor(function, folder, pool):
    folder.mkdir()
    with pool.selected():
        shell = Shell(folder, real=pool)
        try:
            function(shell)
        finally:
            shell.empty_the_queue()
        return shell.transcript


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_our_programs_reply_as_recorded(name, recorded, tmp_path):
    assert on_the_shim(CONVERSATIONS[name], tmp_path / "shim") == recorded[name]


@pytest.mark.real
@pytest.mark.parametrize("name", CONVERSATIONS)
def test_our_programs_reply_as_the_real_ones_do(name, recorded, real, tmp_path):
    replies = on_htcondor(CONVERSATIONS[name], tmp_path / "real", real)
    if os.environ.get("RECORD_REPLIES"):
        recorded[name] = replies
    assert on_the_shim(CONVERSATIONS[name], tmp_path / "shim") == replies
