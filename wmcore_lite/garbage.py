"""Garbage collection in the processes that are ours alone: the `wmlite` program and its workers."""

import contextlib
import gc
from collections.abc import Iterator

OBJECTS_BETWEEN_COLLECTIONS = 50_000


@contextlib.contextmanager
def rare_collections() -> Iterator[None]:
    """Collect seldom, and not at all at the exit that must follow.

    A tenth or more of a short process's time would go on searching freshly loaded modules for garbage.
    """
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.freeze()
