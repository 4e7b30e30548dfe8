"""The table of transitions is the only way in which a job changes state."""

import ast
import re
from pathlib import Path

import pytest

import wmcore_lite
from wmcore_lite.jobs.states import State
from wmcore_lite.store import transitions
from wmcore_lite.store.transitions import Transition
from wmcore_lite.store.upkeep import INVARIANTS, Upkeep

PACKAGE = Path(wmcore_lite.__file__).parent
TABLE = {name: value for name, value in vars(transitions).items() if isinstance(value, Transition)}
PARAMETERS = {
    "job": 1,
    "ids": [1],
    "attempt": 1,
    "gates": [1],
    "task": 1,
    "profile": 1,
    "memory_mb": 1000,
    "wall_minutes": 60,
    "retry_count": 0,
    "backend": "main",
    "site": "A",
    "error_code": None,
    "reason": "Why",
    "cool_off": 0,
    "spends_retry": False,
    "site_faults": None,
    "now": 10.0,
}

# What each transition needs of a job besides its state: columns of the job, and of its attempt if it has one.
NEEDS = {
    "CLAIM": ({"ready": 1}, None),
    "CONFIRM_SUBMISSION": ({}, {}),
    "REOPEN": ({}, {"ended_at": 1}),
    "KILL_IN_POST": ({}, {"ended_at": 1}),
    "OPEN_GATE": ({"gate": 1}, None),
    "CLOSE_GATE": ({"gate": 1}, None),
    "FINISH_PRE": ({"pre": "due"}, None),
    "END_COOL_OFF": ({"not_before": 1}, None),
    "SKIP_COOL_OFF": ({"not_before": 1}, None),
    "REPAIR_TO_CLAIMED": ({"ready": 1}, {}),
    "REPAIR_TO_PENDING": ({"ready": 1}, {"batch_id": "1.0", "status": "held"}),
    "REPAIR_TO_RUNNING": ({"ready": 1}, {"batch_id": "1.0", "status": "running"}),
}


def store_job(db, state, job_columns, attempt_columns):
    with db.tables(writing=True) as tables:
        for table in ("tasks", "profiles", "placements"):
            tables.table(table).insert({"id": 1, "value": "{}"})
        tables.table("gates").insert({"id": 1, "unmet": 0, "is_open": 1})
        shared = {"id": 1, "profile": 1, "retry_count": 0}
        estimates = {"memory_mb": 1000, "wall_minutes": 60}
        tables.table("jobs").insert(shared | estimates | {"task": 1, "added_at": 0, "changed_at": 0})
        tables.table("jobs").update(1, {"state": state, "ready": 0} | job_columns)
        if attempt_columns is not None:
            attempt = {"job": 1, "number": 1, "token": "t", "backend": "main", "created_at": 0, "placement": 1}
            tables.table("attempts").insert(shared | attempt | attempt_columns)


@pytest.mark.parametrize("name", TABLE)
def test_a_transition_is_made_from_the_states_that_it_lists_and_no_other(db, name):
    transition = TABLE[name]
    db.run("PRAGMA ignore_check_constraints = ON")  # So that nothing but its state holds a job back.
    for state in State:
        with db.transaction(commit=False):
            store_job(db, state, *NEEDS.get(name, ({}, None)))
            if name == "KILL_IN_POST":
                db.run("INSERT INTO scripts (job, attempt) VALUES (1, 1)")
            moved = transition.apply(db, **PARAMETERS)
            result = (moved, db.value("SELECT state FROM jobs"))
        assert result == ((1, transition.to_state) if state in transition.from_states else (0, state))


@pytest.mark.parametrize("name", TABLE)
def test_a_transition_sets_the_state_only_through_to_state(name):
    assert not re.search(r"(^|,)\s*\(?state\b", TABLE[name].sets)


@pytest.mark.parametrize(
    ("state", "job_columns", "attempt_columns", "repaired"),
    [
        (State.WAITING, {}, None, State.WAITING),
        (State.RUNNING, {}, None, State.FAILED),
        (State.WAITING, {"ready": 1}, {}, State.WAITING),
        (State.KILLED, {}, {}, State.WAITING),
        (State.FAILED, {}, {"batch_id": "1.0", "status": "held"}, State.PENDING),
        (State.SUCCEEDED, {}, {"batch_id": "1.0", "status": "running"}, State.RUNNING),
    ],
)
def test_a_repair_leaves_no_invariant_broken(db, state, job_columns, attempt_columns, repaired):
    store_job(db, state, job_columns, attempt_columns)
    upkeep = Upkeep(db)
    assert sum(map(upkeep.count_violations, INVARIANTS)) == 1
    db.run("UPDATE tallies SET jobs = 9")
    db.run("INSERT OR REPLACE INTO demand VALUES (1, 1, 9, 9, 1, 1, 1, 1)")
    for invariant in INVARIANTS:
        upkeep.repair(invariant)
    assert sum(map(upkeep.count_violations, INVARIANTS)) == 0
    assert db.value("SELECT state FROM jobs") == repaired


def texts_in(source):
    """Each string literal. An f-string has {} for each of its values."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def may_change_a_state(source):
    if re.search(r'(table\("jobs"\)|\["jobs"\])\.(update|upsert|insert|convert)', source):
        return True
    for text in texts_in(source):
        update = re.search(r"UPDATE (OR \w+ )?(jobs|\{\})\s.*?SET\s(.*?)(\sWHERE\s|$)", text, re.DOTALL)
        if update and re.search(r"\b(state|ready)\b|\{\}", update[3]):
            return True
        if re.search(r"REPLACE INTO jobs\b|INTO jobs\b.*\b(state|ready)\b", text, re.DOTALL):
            return True
    return False


@pytest.mark.parametrize(
    "source",
    [
        "\"UPDATE jobs SET reason = :reason, state = 'failed' WHERE id = :id\"",
        "'UPDATE jobs SET (backend, ready) = (1, 2)'",
        "f'UPDATE {table} SET state = :state'",
        "f'UPDATE jobs SET {columns} WHERE id = :id'",
        "'INSERT OR REPLACE INTO jobs (id) VALUES (:id)'",
        'tables.table("jobs").update(1, changes)',
    ],
)
def test_a_change_of_state_would_be_noticed(source):
    assert may_change_a_state(source)


def test_no_other_module_changes_the_state_of_a_job():
    # The shim's own database has a table `jobs` too.
    modules = [file for file in PACKAGE.rglob("*.py") if not file.is_relative_to(PACKAGE / "shim")]
    assert [file for file in modules if may_change_a_state(file.read_text())] == [Path(transitions.__file__)]
