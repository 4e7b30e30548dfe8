"""The text of each stored value. These texts are in released databases, so none of them may change."""

import contextlib
import sqlite3

import msgspec
import pytest

from wmcore_lite.clock import Uptime
from wmcore_lite.config.schema import SiteState, Slots
from wmcore_lite.parameters.resources import JudgedAt, Resources, Shape
from wmcore_lite.parameters.settings import Placement, Sites
from wmcore_lite.plugin import Limit
from wmcore_lite.policy.controls import (
    AutoDrain,
    BackendCapabilities,
    Controls,
    Downtime,
    Pause,
    SiteChange,
    SiteSetting,
    Stamp,
    WorkflowControl,
    WorkflowKill,
)
from wmcore_lite.policy.outcomes import Outcome, OutcomeKind
from wmcore_lite.policy.profile import Profile, Task
from wmcore_lite.policy.rules import ManualEdit, Modification, Overrides, Resizing, Rules
from wmcore_lite.store import DATABASE_NAME, Store
from wmcore_lite.store.format.meta import BOOT_TIME
from wmcore_lite.store.format.outcomes import OUTCOME
from wmcore_lite.store.format.resources import decode_resources, encode_resources
from wmcore_lite.store.format.shared import PLACEMENT, PROFILE, TASK

BARE_TASK = Task(None, None, "Merge", None, 0)
BARE_TASK_TEXT = '{"workflow":null,"name":null,"type":"Merge","priority":null,"workflow_priority":0}'
FULL_TASK = Task("w", "/w/t", "Merge", 1, 2, 3)
FULL_TASK_TEXT = '{"workflow":"w","name":"/w/t","type":"Merge","priority":1,"workflow_priority":2,"priority_version":3}'
BARE_SHAPE = Shape(2, 1, 3, False, 5)
BARE_SHAPE_TEXT = '{"cores":2,"min_cores":1,"max_cores":3,"resizable":false,"extra_memory_mb":5,"gpus":0}'
FULL_SHAPE = Shape(2, 1, 3, True, 5, 8)
FULL_SHAPE_TEXT = '{"cores":2,"min_cores":1,"max_cores":3,"resizable":true,"extra_memory_mb":5,"gpus":8}'
FULL_SITE = SiteSetting(
    1, 2, SiteState.DRAINING, 3, 4, 5, {"Merge": Slots(6, 7)}, Stamp(8.5, "me", "why"), True, {"a": "b"}
)
FULL_SITE_TEXT = (
    '{"pending_slots":1,"running_slots":2,"state":"Draining","max_cores":3,"max_memory":4,"max_wall_time":5,'
    '"task_types":{"Merge":{"pending_slots":6,"running_slots":7}},"stamp":{"at":8.5,"by":"me","reason":"why"},'
    '"fail_stranded":true,"labels":{"a":"b"}}'
)

# No field has its default here.
FULL_VALUES = [
    (TASK, FULL_TASK, FULL_TASK_TEXT),
    (
        PROFILE,
        Profile(FULL_TASK, FULL_SHAPE, ("A",), ("A", "B"), 1, 2, 3, True, 4, (5,), True),
        f'{{"task":{FULL_TASK_TEXT},"resources":{FULL_SHAPE_TEXT},"possible_sites":["A"],'
        '"potential_sites":["A","B"],"sites_version":1,"least_memory_mb":2,"least_wall_minutes":3,"by_caller":true,'
        '"max_retries":4,"never_retry":[5],"has_post":true}',
    ),
    (
        PLACEMENT,
        Placement(Sites(("A",), ("B",), True), 1, "g", (("set", "X", "1"),)),
        '{"sites":{"only":["A"],"never":["B"],"prefers_own":true},"priority":1,'
        '"accounting_group":"g","transform":[["set","X","1"]]}',
    ),
    (
        OUTCOME,
        Outcome(OutcomeKind.RETRY, "why", 1, Limit.MEMORY, True, True),
        '{"verdict":"retry","reason":"why","code":1,"limit":"memory","if_pending":true,"site_fault":true}',
    ),
    (BOOT_TIME, Uptime("boot", 1.5), '["boot",1.5]'),
]
BARE_VALUES = [
    (TASK, BARE_TASK, BARE_TASK_TEXT),
    (PROFILE, Profile(BARE_TASK, BARE_SHAPE), f'{{"task":{BARE_TASK_TEXT},"resources":{BARE_SHAPE_TEXT}}}'),
    (PLACEMENT, Placement(Sites(), 0), '{"sites":{},"priority":0}'),
    (PLACEMENT, Placement(Sites(()), 0), '{"sites":{"only":[]},"priority":0}'),
    (OUTCOME, Outcome(OutcomeKind.SUCCEED, "é"), '{"verdict":"succeed","reason":"é"}'),
    (OUTCOME, Outcome(OutcomeKind.REQUEUE, ""), '{"verdict":"requeue","reason":""}'),
    (OUTCOME, Outcome(OutcomeKind.KILL, ""), '{"verdict":"kill","reason":""}'),
    (
        OUTCOME,
        Outcome(OutcomeKind.FAIL, "", limit=Limit.WALL_TIME),
        '{"verdict":"fail","reason":"","limit":"wall_time"}',
    ),
]

# The field of Controls, its stored kind, a value and its text.
FULL_CONTROLS = [
    ("sites", "sites", FULL_SITE, FULL_SITE_TEXT),
    ("feed", "feed", FULL_SITE, FULL_SITE_TEXT),
    ("site_changes", "site_changes", SiteChange(SiteState.DOWN, 1.5, 2), '{"state":"Down","since":1.5,"opened":2}'),
    (
        "workflows",
        "workflows",
        WorkflowControl(1, 2, {"t": 3}, WorkflowKill(4, "why", ("Cleanup",))),
        '{"priority":1,"priority_version":2,"task_priorities":{"t":3},'
        '"kill":{"code":4,"reason":"why","spares":["Cleanup"]}}',
    ),
    ("type_priorities", "type_priorities", 5, "5"),
    (
        "capabilities",
        "reaches",
        BackendCapabilities(("A",), {90: 0, 80: 1}, False, ("B",), JudgedAt.OWN_SIZE, 3),
        '{"sites":["A"],"ladder":{"90":0,"80":1},"classads":false,"default_sites":["B"],"judged_at":"own",'
        '"measures_after_seconds":3}',
    ),
    (
        "rules",
        "rules",
        Rules(
            modifications={"w": {"t": Modification(("A",), ("B",))}},
            reversed_mapping={"B": ("A",)},
            hold={"t": ("C",)},
            release={"t": ()},
            hold_site=("D",),
            release_site=("E",),
            resizing={"t": Resizing(1, 2, 3)},
            memory={4: ("t",)},
            time={5: ("t",)},
            slope={6: ("t",)},
            highprio=("w",),
        ),
        '{"modifications":{"w":{"t":{"ReplaceSiteWhitelist":["A"],"AddWhitelist":["B"]}}},'
        '"reversed_mapping":{"B":["A"]},"hold":{"t":["C"]},"release":{"t":[]},"hold_site":["D"],"release_site":["E"],'
        '"resizing":{"t":{"minCores":1,"maxCores":2,"memoryPerThread":3}},"memory":{"4":["t"]},"time":{"5":["t"]},'
        '"slope":{"6":["t"]},"highprio":["w"]}',
    ),
    (
        "edits",
        "edits",
        ManualEdit("w", "t", Overrides(1, 2, 3, 4, ("A",)), 5),
        '{"workflow":"w","task":"t","overrides":{"cores":1,"memory_mb":2,"wall_minutes":3,"priority":4,"sites":["A"]},'
        '"max_active":5}',
    ),
    ("auto_drains", "rests", AutoDrain(1.5, ("A",), False), '{"until":1.5,"healthy_sites":["A"],"active":false}'),
    (
        "downtimes",
        "downtimes",
        (Downtime(SiteState.DOWN, 1.5, 2.5, Stamp(1.0, "me", "why"), True, True),),
        '[{"state":"Down","start":1.5,"end":2.5,"stamp":{"at":1.0,"by":"me","reason":"why"},'
        '"from_feed":true,"cancelled":true}]',
    ),
    (
        "pauses",
        "pauses",
        Pause(Stamp(1.0, "me", "why"), 2.5),
        '{"stamp":{"at":1.0,"by":"me","reason":"why"},"resumed_at":2.5}',
    ),
]
BARE_CONTROLS = [
    ("sites", "sites", SiteSetting(), "{}"),
    ("sites", "sites", SiteSetting(state=SiteState.NORMAL), '{"state":"Normal"}'),
    (
        "sites",
        "sites",
        SiteSetting(state=SiteState.ABORTED, task_types={"Merge": Slots()}, stamp=Stamp(1.0, "me")),
        '{"state":"Aborted","task_types":{"Merge":{}},"stamp":{"at":1.0,"by":"me"}}',
    ),
    ("site_changes", "site_changes", SiteChange(), "{}"),
    ("workflows", "workflows", WorkflowControl(), "{}"),
    ("workflows", "workflows", WorkflowControl(kill=WorkflowKill(1, "why")), '{"kill":{"code":1,"reason":"why"}}'),
    ("type_priorities", "type_priorities", 0, "0"),
    ("capabilities", "reaches", BackendCapabilities(), "{}"),
    ("capabilities", "reaches", BackendCapabilities((), {}), '{"sites":[],"ladder":{}}'),
    ("rules", "rules", Rules(), "{}"),
    ("edits", "edits", ManualEdit(None, None, Overrides()), '{"workflow":null,"task":null,"overrides":{}}'),
    ("auto_drains", "rests", AutoDrain(1.5), '{"until":1.5}'),
    (
        "downtimes",
        "downtimes",
        (Downtime(SiteState.DRAINING, 1.5, None, Stamp(1.0, "me")),),
        '[{"state":"Draining","start":1.5,"end":null,"stamp":{"at":1.0,"by":"me"}}]',
    ),
    ("pauses", "pauses", Pause(Stamp(1.0, "me")), '{"stamp":{"at":1.0,"by":"me"}}'),
]


@pytest.mark.parametrize(("codec", "value", "text"), FULL_VALUES + BARE_VALUES)
def test_a_value_is_stored_as_it_was_released(codec, value, text):
    assert codec.encode(value) == text
    assert codec.decode(text) == value


@pytest.mark.parametrize(("field", "stored_kind", "value", "text"), FULL_CONTROLS + BARE_CONTROLS)
def test_a_control_is_stored_as_it_was_released(tmp_path, field, stored_kind, value, text):
    with contextlib.closing(Store(tmp_path)) as store:
        store.controls.put(field, "name", value)
        assert store.controls.load() == Controls(version=1, **{field: {"name": value}})
    with contextlib.closing(sqlite3.connect(tmp_path / DATABASE_NAME)) as database:
        assert database.execute("SELECT kind, name, value FROM controls").fetchall() == [(stored_kind, "name", text)]


def fields_at_their_defaults(value):
    if isinstance(value, dict):
        for member in value.values():
            yield from fields_at_their_defaults(member)
    elif isinstance(value, msgspec.Struct):
        for field in msgspec.structs.fields(value):
            member = getattr(value, field.name)
            default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
            if member == default:
                yield f"{type(value).__name__}.{field.name}"
            yield from fields_at_their_defaults(member)


def test_the_samples_set_every_field():
    """mypy cannot see that a record lacks a new field that has a default. This asks for a sample that shows it."""
    controls = Controls(version=1, **{field: {"name": value} for field, _, value, _ in FULL_CONTROLS})
    for sample in [controls, *(value for _, value, _ in FULL_VALUES)]:
        assert list(fields_at_their_defaults(sample)) == []


def test_the_text_of_an_attempts_resources():
    resources = Resources(2, 1, 3, True, 4, 5, 6, 7, 8)
    assert encode_resources(resources) == "[2,1,3,true,4,5,6,7,8]"
    assert decode_resources("[2,1,3,true,4,5,6,7,8]") == resources
