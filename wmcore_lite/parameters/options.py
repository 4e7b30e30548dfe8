"""The `[submit]` table of the config."""

from typing import Annotated

import msgspec


class SubmitOptions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The config's settings for every submit: defaults for jobs, accounting, and how many jobs go at once."""

    executable: str | None = None
    unpacker: str | None = None
    jobs_folder: str | None = None
    max_jobs_per_cycle: Annotated[int, msgspec.Meta(ge=0)] = 100_000
    queue_fraction: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1
    overflow_fraction: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0.2
    max_task_priority: Annotated[int, msgspec.Meta(ge=0)] = 10_000_000
    extra_memory_per_core: Annotated[int, msgspec.Meta(ge=0)] = 500
    accounting_group: str | None = None
    accounting_group_user: str | None = None
    high_priority_group: str = "highprio"
    proxy: str | None = None
    oauth_service: str | None = None
    requirements: str | None = None
    attributes: dict[str, str | int | float | bool] = {}
    microarchitectures: dict[str, int] = {}
    wm_tool: str = "WMAgent"
    submission_tool: str = "WMAgent"
    # Set by the WMAgent plugin alone: WMAgent decides which jobs are wanted, and their ads are as it would make them.
    under_wmagent: bool = False
    round_up: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0
