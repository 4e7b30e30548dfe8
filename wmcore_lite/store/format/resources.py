"""The resources of an attempt. Each attempt has its own, so they are stored as a bare array."""

import msgspec

from wmcore_lite.parameters.resources import Resources

_decode = msgspec.json.Decoder(tuple[int, int, int, bool, int, int, int, int, int]).decode

# No job is meant to have these, so an attempt with a damaged record is edited as soon as its sizing is looked at.
_DAMAGED = (1, 1, 1, False, 1, 0, 1, 1, 0)


def encode_resources(resources: Resources) -> str:
    stored = (
        resources.cores,
        resources.min_cores,
        resources.max_cores,
        resources.resizable,
        resources.memory_mb,
        resources.extra_memory_mb,
        resources.wall_minutes,
        resources.single_core_minutes,
        resources.gpus,
    )
    return msgspec.json.encode(stored).decode()


def decode_resources(text: str) -> Resources:
    try:
        stored = _decode(text)
    except msgspec.DecodeError:
        stored = _DAMAGED
    cores, min_cores, max_cores, resizable, memory_mb, extra_memory_mb, wall_minutes, single_core_minutes, gpus = stored
    return Resources(
        cores=cores,
        min_cores=min_cores,
        max_cores=max_cores,
        resizable=resizable,
        memory_mb=memory_mb,
        extra_memory_mb=extra_memory_mb,
        wall_minutes=wall_minutes,
        single_core_minutes=single_core_minutes,
        gpus=gpus,
    )
