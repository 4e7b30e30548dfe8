"""The command line. It parses, calls `Client` and prints.

Each module of commands has the name of the module in `client/` that it calls. Nothing here imports the client until a
command runs, so that `--help` is fast.
"""

from wmcore_lite.cli import (
    adding,
    cycling,
    fake_pool,
    forecast,
    jobs,
    looking_back,
    pausing,
    reading,
    rules,
    sites,
    status,
    upkeep,
    usage,
    wmagent,
)
from wmcore_lite.cli.app import wmlite as main
from wmcore_lite.garbage import rare_collections

__all__ = [
    "adding",
    "as_program",
    "cycling",
    "fake_pool",
    "forecast",
    "jobs",
    "looking_back",
    "main",
    "pausing",
    "reading",
    "rules",
    "sites",
    "status",
    "upkeep",
    "usage",
    "wmagent",
]


def as_program() -> None:
    """The entry point of the `wmlite` program."""
    with rare_collections():
        main(obj=True)
