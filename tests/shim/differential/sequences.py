"""Random sequences of submit, edit, act and query."""

import random

from tests.shim.differential.queueing import ACTIONS, STAYS
from tests.shim.differential.talk import STATE, attempt, pick

VALUES = ("1", "2", '"a"', '"A"', "true", "undefined", "ProcId + 1", "2.5")
CONSTRAINTS = (
    *("true", "false", "A == 1", 'A == "a"', 'A =?= "a"', "A > B", "B is undefined", "A", "ProcId % 2 == 0"),
    *("JobStatus == 1", "JobStatus == 5", "JobStatus == 3", "NumHolds > 1", "HoldReasonCode == 15"),
)


def converse(talk, seed, steps=40):
    """Removed jobs stay in the queue here, since the moment at which they would leave is a matter of chance."""
    chance = random.Random(seed)
    clusters = []

    def constraint():
        return f"({chance.choice(CONSTRAINTS)}) {chance.choice(['&&', '||'])} ({chance.choice(CONSTRAINTS)})"

    def jobs():
        known = [f"{cluster}.{proc}" for cluster in clusters for proc in range(3)]
        return chance.choice([constraint(), chance.choice(clusters), chance.sample(known, chance.randint(1, 2))])

    def submit():
        rows = [{"a": chance.choice(VALUES), "held": str(chance.random() < 0.3)} for _ in range(chance.randint(2, 4))]
        clusters.append(talk.submit(STAYS | {"My.A": "$(a)", "hold": "$(held)"}, rows))
        return rows

    def edit():
        return attempt(talk.schedd.edit, jobs(), chance.choice("AB"), chance.choice(VALUES))

    def act():
        action = chance.choice([*ACTIONS, *(each for each in ACTIONS * 3 if each.name in ("Hold", "Release"))])
        return action.name, talk.act(action, jobs(), chance.choice([None, "bare", ("coded", chance.randint(0, 9))]))

    def query(text=None):
        found = sorted(talk.schedd.query(text or constraint()), key=lambda ad: (ad["ClusterId"], ad["ProcId"]))
        return [(clusters.index(ad["ClusterId"]), pick(ad, "A", "B", *STATE)) for ad in found]

    calls = [submit, *chance.choices([submit, edit, act, query], weights=[1, 3, 5, 2], k=steps)]
    return [(call.__name__, call()) for call in calls], query("true")
