"""DAG.dagman.out, in which DAGMan tells what it does."""

import logging

log = logging.getLogger("condor_dagman")


def open_debug_log(file: str) -> None:
    """Every run appends to it. Clients find lines by this form of the time."""
    handler = logging.FileHandler(file, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%m/%d/%y %H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
