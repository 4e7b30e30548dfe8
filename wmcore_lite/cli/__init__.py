"""The command line: parsing and printing only. Commands import the agent when they run, so that `--help` is fast."""

from wmcore_lite.cli import jobs, reports, running
from wmcore_lite.cli.app import wmlite as main

__all__ = ["jobs", "main", "reports", "running"]
