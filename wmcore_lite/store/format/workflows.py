"""The controls that bear on a workflow or a task."""

from typing import Self

import msgspec

from wmcore_lite.policy.controls import Pause, WorkflowControl, WorkflowKill
from wmcore_lite.policy.rules import ManualEdit, Overrides
from wmcore_lite.store.format.codec import Record
from wmcore_lite.store.format.sites import StampRecord


class WorkflowKillRecord(Record, frozen=True):
    """A stored WorkflowKill."""

    code: int
    reason: str
    spares: tuple[str, ...] = ()

    @classmethod
    def of(cls, kill: WorkflowKill) -> Self:
        return cls(code=kill.code, reason=kill.reason, spares=kill.spared_types)

    def restore(self) -> WorkflowKill:
        return WorkflowKill(code=self.code, reason=self.reason, spared_types=self.spares)


class WorkflowControlRecord(Record, frozen=True):
    """A stored WorkflowControl."""

    priority: int | None = None
    priority_version: int = 0
    task_priorities: dict[str, int] = msgspec.field(default_factory=dict)
    kill: WorkflowKillRecord | None = None

    @classmethod
    def of(cls, control: WorkflowControl) -> Self:
        return cls(
            priority=control.priority,
            priority_version=control.priority_version,
            task_priorities=control.task_priorities,
            kill=WorkflowKillRecord.of(control.kill) if control.kill else None,
        )

    def restore(self) -> WorkflowControl:
        return WorkflowControl(
            priority=self.priority,
            priority_version=self.priority_version,
            task_priorities=self.task_priorities,
            kill=self.kill.restore() if self.kill else None,
        )


class OverridesRecord(Record, frozen=True):
    """Stored Overrides."""

    cores: int | None = None
    memory_mb: int | None = None
    wall_minutes: int | None = None
    priority: int | None = None
    sites: tuple[str, ...] | None = None

    @classmethod
    def of(cls, overrides: Overrides) -> Self:
        return cls(
            cores=overrides.cores,
            memory_mb=overrides.memory_mb,
            wall_minutes=overrides.wall_minutes,
            priority=overrides.priority,
            sites=overrides.sites,
        )

    def restore(self) -> Overrides:
        return Overrides(
            cores=self.cores,
            memory_mb=self.memory_mb,
            wall_minutes=self.wall_minutes,
            priority=self.priority,
            sites=self.sites,
        )


class ManualEditRecord(Record, frozen=True):
    """A stored ManualEdit."""

    workflow: str | None
    task: str | None
    overrides: OverridesRecord
    max_active: int | None = None

    @classmethod
    def of(cls, edit: ManualEdit) -> Self:
        overrides = OverridesRecord.of(edit.overrides)
        return cls(workflow=edit.workflow, task=edit.task, overrides=overrides, max_active=edit.max_active)

    def restore(self) -> ManualEdit:
        overrides = self.overrides.restore()
        return ManualEdit(workflow=self.workflow, task=self.task, overrides=overrides, max_active=self.max_active)


class PauseRecord(Record, frozen=True):
    """A stored Pause."""

    stamp: StampRecord
    resumed_at: float | None = None

    @classmethod
    def of(cls, pause: Pause) -> Self:
        return cls(stamp=StampRecord.of(pause.stamp), resumed_at=pause.resumed_at)

    def restore(self) -> Pause:
        return Pause(stamp=self.stamp.restore(), resumed_at=self.resumed_at)
