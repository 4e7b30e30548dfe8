"""The analysis in etc/ gives one result, from either file and on every backend, however often its agent is killed."""

import random
import shutil
import subprocess
from collections import Counter

import htcondor2
import pytest

from tests.containers import ANALYSIS

pytestmark = pytest.mark.real


def expected_histogram():
    events = [line.split() for line in (ANALYSIS / "events.txt").read_text().splitlines()]
    counts = Counter(5 * int(1.01 * float(mass) / 5) for mass, first, second in events if first != second)
    return "".join(f"{low} GeV {counts[low]}\n" for low in sorted(counts))


def run_with_kills(desk, chance, *arguments):
    """Returns how often the agent was killed. It gets a little longer each time."""
    for kills in range(25):
        agent = desk.spawn("run", *arguments)
        try:
            output, _ = agent.communicate(timeout=chance.uniform(0.3, 1) * (1 + kills / 2))
        except subprocess.TimeoutExpired:
            agent.kill()
            agent.wait()
            agent.stdout.close()
        else:
            assert agent.returncode == 0, output
            return kills
    raise AssertionError("it never ended")


@pytest.mark.parametrize("backend", ["local", "real", "spooled", "on_slurm"])
def test_dicts_and_dag_agree_through_sigkills(request, apptainer, monkeypatch, backend):
    desk = request.getfixturevalue(backend)
    work = desk.folder / "analysis"
    shutil.copytree(ANALYSIS, work, symlinks=True)
    subprocess.run([work / "make-image.sh"], check=True)
    monkeypatch.chdir(work)

    kills = run_with_kills(desk, random.Random(backend), "jobs.jsonl", "analysis.dag")

    assert kills > 0
    assert (work / "mass.txt").read_text() == expected_histogram()
    assert (work / "from-dicts/mass.txt").read_text() == expected_histogram()
    assert list(desk.jobs("state", "retry_count").values()) == [("succeeded", 0)] * 10
    assert desk.json("check")["problems"] == []
    if backend in ("real", "spooled"):
        desk.until(lambda: not desk.listed())
        runs = htcondor2.Schedd().history(f"{desk.mine} && ExitCode =?= 0", ["WMAgent_JobID"])
        assert sorted(ad["WMAgent_JobID"] for ad in runs) == sorted(desk.jobs())
    else:
        assert set(desk.jobs("attempts").values()) == {1}
