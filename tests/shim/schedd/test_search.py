"""Queries that the queue's index answers must agree with a pass over every job."""

import pytest
from htcondor2 import JobAction, QueryOpt

COUNTS = ("Jobs", "Idle", "Running", "Held", "Removed", "AllusersJobs")


@pytest.fixture
def mixed(sim):
    sim.pool.add_site("A", cores=3)
    for colour in ('"red"', '"blue"', "Other", "$(ProcId)"):
        sim.submit({"My.Colour": colour, "My.Other": '"red"', "My.MaxWallTimeMins": "1 + $(ProcId)"}, count=6)
        sim.pool.advance(70)
    sim.schedd.act(JobAction.Hold, "ProcId == 4")
    sim.schedd.edit("3.5", "Other", '"blue"')
    sim.schedd.edit("2.5", "EnteredCurrentStatus", "QDate + 1")
    sim.schedd.edit("2.3", "EnteredCurrentStatus", "undefined")
    return sim


@pytest.mark.parametrize("age", [-1, 0, 70, 100, 1000])
@pytest.mark.parametrize(
    "constraint",
    [
        'Colour =?= "red" && EnteredCurrentStatus < {0}',
        "time() > {0} && EnteredCurrentStatus < {0}",
        'Colour =?= "red" || ProcId == 1 && EnteredCurrentStatus < {0}',
        'EnteredCurrentStatus >= {0} && Colour =?= "red"',
        'EnteredCurrentStatus >= {0} && true || Colour =?= "red"',
        "EnteredCurrentStatus >= {0} && true ? false : true",
    ],
)
def test_the_index_changes_no_answer(mixed, constraint, age):
    def answers(text):
        (summary,) = mixed.schedd.query(text, opts=QueryOpt.SummaryOnly)
        return [summary[name] for name in COUNTS], [ad["GlobalJobId"] for ad in mixed.schedd.query(text)]

    indexed = constraint.format(int(mixed.pool.now()) - age)
    assert answers(indexed) == answers(f"ProcId >= 0 && ({indexed})")
