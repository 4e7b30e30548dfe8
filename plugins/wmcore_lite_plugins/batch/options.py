"""The config keys that every batch backend has."""

from typing import Annotated

import msgspec


class BatchOptions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The config keys of a batch backend."""

    queues: dict[str, str] = {}
    submit_options: tuple[str, ...] = ()
    commands: str | None = None
    prologue: str | tuple[str, ...] = ()
    environment: dict[str, str] = {}
    timeout: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 60
    largest_array: Annotated[int, msgspec.Meta(ge=1, le=100_000)] = 1000
    max_jobs: Annotated[int, msgspec.Meta(ge=1)] | None = None
