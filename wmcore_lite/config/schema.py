"""Every config key, with its default."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from wmcore_lite.parameters.options import SubmitOptions

DEFAULT_BACKEND = "main"

Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=10**9)]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class AgentOptions(Table, frozen=True):
    name: str | None = None
    poll_interval: Annotated[float, msgspec.Meta(gt=0, le=86_400)] = 60


class RetryOptions(Table, frozen=True):
    max_retries: Count = 3
    retry_lost: bool = False


class TimeoutOptions(Table, frozen=True):
    lost: Seconds = 900


class SiteOptions(Table, frozen=True):
    backend: str | None = None
    pending_slots: Count | None = None
    running_slots: Count | None = None


class Config(Table, frozen=True):
    """A backend's table holds `plugin` and that plugin's own options."""

    agent: AgentOptions = AgentOptions()
    backends: dict[str, dict[str, Any]] = {}
    submit: SubmitOptions = msgspec.field(default_factory=SubmitOptions)
    retry: RetryOptions = RetryOptions()
    timeouts: TimeoutOptions = TimeoutOptions()
    sites: dict[str, SiteOptions] = {}
    state: Path = Path(".wmlite")
