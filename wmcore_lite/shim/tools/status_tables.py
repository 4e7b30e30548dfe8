"""The tables of `condor_status`, and the totals below them."""

import collections
import functools

from wmcore_lite.shim.tools import tables
from wmcore_lite.shim.tools.tables import Column
from wmcore_lite.shim.tools.values import Record

ATTRIBUTES = (
    *("OpSys", "Arch", "State", "Activity", "CondorLoadAvg", "Memory", "EnteredCurrentActivity", "MyCurrentTime"),
    *("TotalRunningJobs", "TotalIdleJobs", "TotalHeldJobs"),
)

# Each heading of the totals, with the state that it counts.
_STATES = {
    **{state: state for state in ("Owner", "Claimed", "Unclaimed", "Matched", "Preempting")},
    " Drain": "Drained",
    "Backfill": "Backfill",
    "BkIdle": "BackfillIdle",
}
_JOB_COUNTS = {"TotalRunningJobs": 17, "TotalIdleJobs": 18, "TotalHeldJobs": 18}

# The label of a line of totals, and the ads that it covers.
_Group = tuple[str, list[Record]]


def slots(found: list[Record], *, wide: bool) -> list[str]:
    name_width = 18
    time_heading = " ActvtyTime"
    if wide:
        name_width = 34
        time_heading = "ActivityTime"
    columns = [
        _text_column("Name", name_width),
        _text_column("OpSys", 10),
        _text_column("Arch", 6),
        _text_column("State", 9),
        _text_column("Activity", 8),
        Column("LoadAv", lambda slot: f"{slot.number('CondorLoadAvg'):.3f}", right_aligned=True),
        Column("Mem", lambda slot: slot.integer("Memory"), 4, right_aligned=True),
        Column(time_heading, _activity_time, right_aligned=True),
    ]
    headings, *rows = tables.lines(columns, found)
    return [headings, "", *rows]


def schedds(found: list[Record]) -> list[str]:
    columns = [
        _text_column("Name", 15),
        _text_column("Machine", 12),
        Column("RunningJobs", lambda schedd: schedd.integer("TotalRunningJobs"), right_aligned=True),
        Column("  IdleJobs", lambda schedd: schedd.integer("TotalIdleJobs"), right_aligned=True),
        Column("  HeldJobs", lambda schedd: schedd.integer("TotalHeldJobs"), right_aligned=True),
    ]
    headings, *rows = tables.lines(columns, found)
    return [headings, "", *rows]


def slot_totals(found: list[Record], *, wide: bool) -> list[str]:
    platforms = collections.defaultdict(list)
    for slot in found:
        platforms[f"{slot.string('Arch')}/{slot.string('OpSys')}"].append(slot)
    columns = [_label_column(wide), Column("Total", lambda group: len(group[1]), right_aligned=True)]
    for heading, state in _STATES.items():
        columns.append(Column(heading, functools.partial(_in_state, state), right_aligned=True))
    groups = [(platform, platforms[platform]) for platform in sorted(platforms)]
    headings, *rows, total = tables.lines(columns, [*groups, ("Total", found)])
    return ["", headings, "", *rows, "", total]


def schedd_totals(found: list[Record], *, wide: bool) -> list[str]:
    columns = [_label_column(wide)]
    for name, width in _JOB_COUNTS.items():
        columns.append(Column(name.rjust(width), functools.partial(_sum, name), right_aligned=True))
    headings, total = tables.lines(columns, [("Total", found)])
    # Where slots have a line for each platform, schedds have one with an empty label.
    label_width = total.index("Total") + len("Total")
    return ["", headings, "", " " * label_width, total]


def _text_column(name: str, width: int) -> Column:
    return Column(name, lambda record: record.string(name), width)


def _label_column(wide: bool) -> Column:
    width = 0 if wide else 14
    return Column("", lambda group: group[0], width, right_aligned=True)


def _activity_time(slot: Record) -> str:
    now = slot.number("MyCurrentTime")
    return tables.duration(now - slot.number("EnteredCurrentActivity"))


def _in_state(state: str, group: _Group) -> int:
    return sum(slot.string("State") == state for slot in group[1])


def _sum(name: str, group: _Group) -> int:
    return sum(schedd.integer(name) for schedd in group[1])
