"""The table `controls`, which has a row for each kind and name."""

from typing import Literal, assert_never

import msgspec

from wmcore_lite.policy.controls import (
    AutoDrain,
    BackendCapabilities,
    Controls,
    Downtime,
    Pause,
    SiteChange,
    SiteSetting,
    WorkflowControl,
)
from wmcore_lite.policy.rules import ManualEdit, Rules
from wmcore_lite.store.format.codec import Record
from wmcore_lite.store.format.sites import (
    AutoDrainRecord,
    CapabilitiesRecord,
    DowntimeRecord,
    SiteChangeRecord,
    SiteSettingRecord,
)
from wmcore_lite.store.format.workflows import ManualEditRecord, PauseRecord, WorkflowControlRecord

# A field of Controls, and one of the values that it holds by name.
Kind = Literal[
    "sites",
    "feed",
    "site_changes",
    "workflows",
    "type_priorities",
    "capabilities",
    "rules",
    "edits",
    "auto_drains",
    "downtimes",
    "pauses",
]
_OfASite = SiteSetting | SiteChange | AutoDrain | tuple[Downtime, ...]
Control = _OfASite | WorkflowControl | Pause | int | BackendCapabilities | Rules | ManualEdit

# What the column `kind` holds for each.
STORED_KINDS: dict[Kind, str] = {
    "sites": "sites",
    "feed": "feed",
    "site_changes": "site_changes",
    "workflows": "workflows",
    "type_priorities": "type_priorities",
    "capabilities": "reaches",
    "rules": "rules",
    "edits": "edits",
    "auto_drains": "rests",
    "downtimes": "downtimes",
    "pauses": "pauses",
}


class ControlsRecord(Record, frozen=True):
    """The whole table, by stored kind and then by name, with the version of the controls."""

    version: int = 0
    sites: dict[str, SiteSettingRecord] = msgspec.field(default_factory=dict)
    feed: dict[str, SiteSettingRecord] = msgspec.field(default_factory=dict)
    site_changes: dict[str, SiteChangeRecord] = msgspec.field(default_factory=dict)
    workflows: dict[str, WorkflowControlRecord] = msgspec.field(default_factory=dict)
    type_priorities: dict[str, int] = msgspec.field(default_factory=dict)
    reaches: dict[str, CapabilitiesRecord] = msgspec.field(default_factory=dict)
    rules: dict[str, Rules] = msgspec.field(default_factory=dict)
    edits: dict[str, ManualEditRecord] = msgspec.field(default_factory=dict)
    rests: dict[str, AutoDrainRecord] = msgspec.field(default_factory=dict)
    downtimes: dict[str, list[DowntimeRecord]] = msgspec.field(default_factory=dict)
    pauses: dict[str, PauseRecord] = msgspec.field(default_factory=dict)

    def restore(self) -> Controls:
        return Controls(
            version=self.version,
            sites={name: record.restore() for name, record in self.sites.items()},
            feed={name: record.restore() for name, record in self.feed.items()},
            site_changes={name: record.restore() for name, record in self.site_changes.items()},
            workflows={name: record.restore() for name, record in self.workflows.items()},
            type_priorities=self.type_priorities,
            capabilities={name: record.restore() for name, record in self.reaches.items()},
            rules=self.rules,
            edits={name: record.restore() for name, record in self.edits.items()},
            auto_drains={name: record.restore() for name, record in self.rests.items()},
            downtimes={name: tuple(each.restore() for each in records) for name, records in self.downtimes.items()},
            pauses={name: record.restore() for name, record in self.pauses.items()},
        )


def decode_controls(text: str) -> Controls:
    return msgspec.json.decode(text, type=ControlsRecord).restore()


def encode_control(control: Control) -> str:
    return msgspec.json.encode(_record_of(control)).decode()


def _record_of(control: Control) -> Record | list[DowntimeRecord] | Rules | int:
    match control:
        case SiteSetting():
            return SiteSettingRecord.of(control)
        case SiteChange():
            return SiteChangeRecord.of(control)
        case WorkflowControl():
            return WorkflowControlRecord.of(control)
        case BackendCapabilities():
            return CapabilitiesRecord.of(control)
        case ManualEdit():
            return ManualEditRecord.of(control)
        case AutoDrain():
            return AutoDrainRecord.of(control)
        case Pause():
            return PauseRecord.of(control)
        case tuple():
            return list(map(DowntimeRecord.of, control))
        case Rules() | int():
            return control
        case _:
            assert_never(control)
