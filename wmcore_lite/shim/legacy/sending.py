"""Sends the old bindings' jobs, and their input files, through `htcondor2`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import classad2
import htcondor2

from wmcore_lite import older_htcondor
from wmcore_lite.shim.legacy import item_data
from wmcore_lite.shim.legacy.errors import HTCondorIOError, raised_as, submit_errors
from wmcore_lite.shim.legacy.expressions import as_legacy

# `htcondor2` spools a submission's result, where the old bindings took job ads. These are by config file and cluster.
_unspooled: dict[tuple[str | None, int], Any] = {}


def arguments(commands: Mapping[str, str], rows: list[item_data.Row] | None) -> tuple[Any, dict[str, Any]]:
    """The description and the options for `htcondor2.Schedd.submit`."""
    # To the old bindings this key was one more macro.
    commands = {key: value for key, value in commands.items() if key.lower() != "queue"}
    if rows is None:
        return older_htcondor.description(commands), {}
    of_columns, rows = item_data.for_queue_statement(rows)
    return older_htcondor.description(commands | of_columns), {"itemdata": iter(rows)}


def submit(schedd: Any, commands: Mapping[str, str], count: int, rows: list[item_data.Row] | None, spool: bool) -> Any:
    if rows == []:
        return htcondor2.SubmitResult(0, 0, 0, as_legacy(classad2.ClassAd()), None)
    description, options = arguments(commands, rows)
    with submit_errors():
        result = schedd.submit(description, count=count, spool=spool, **options)
    as_legacy(result.clusterad())
    if spool:
        _unspooled[_key(result.cluster())] = result
    return result


def spool(schedd: Any, ads: Iterable[Any]) -> None:
    clusters: set[int] = set()
    for index, ad in enumerate(ads):
        if "ClusterId" not in ad:
            raise HTCondorIOError(f"DCSchedd::spoolJobFiles:1:Job ad {index} did not have a cluster id")
        clusters.add(ad["ClusterId"])
    if not clusters:
        raise HTCondorIOError("There are no job ads to spool.")
    for cluster in sorted(clusters):
        if _key(cluster) not in _unspooled:
            raise HTCondorIOError(f"This process has not submitted cluster {cluster} with spool=True.")
        with raised_as(HTCondorIOError):
            schedd.spool(_unspooled[_key(cluster)])


def _key(cluster: int) -> tuple[str | None, int]:
    return os.environ.get("CONDOR_CONFIG"), cluster
