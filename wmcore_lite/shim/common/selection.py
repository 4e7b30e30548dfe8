"""The arguments that select jobs and attributes: constraints, job specs, `since` and projections."""

import re
from collections.abc import Iterable
from typing import Any

import classad2

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.ads import Attributes, Lines
from wmcore_lite.shim.common.records import JobId

_JOB_OR_CLUSTER = re.compile(r"(?P<cluster>\d+)(?:\.(?P<proc>\d+))?")


def parse_constraint(constraint: object) -> str | None:
    """Its canonical text, or None if it is no expression."""
    if constraint is None:
        return "true"
    text = str(constraint).strip()
    if not text:
        return "true"
    return ads.parse(text)


def parse_job_spec(job_spec: object) -> list[JobId] | str:
    """The ids that `act` or `edit` was given, or else a constraint."""
    if isinstance(job_spec, list):
        return _parse_id_list(job_spec)
    if not isinstance(job_spec, str | int | classad2.ExprTree):
        raise TypeError("The job_spec must be list of strings, a string, an int, or an ExprTree.")
    if not isinstance(job_spec, classad2.ExprTree) and _JOB_OR_CLUSTER.fullmatch(str(job_spec)):
        return _parse_id_list([str(job_spec)])
    return _parse_expression(str(job_spec))


def _parse_expression(text: str) -> str:
    constraint = ads.parse(text)
    if not constraint:
        raise ValueError("The job_spec string must be a clusterID[.procID] or the string form of an ExprTree.")
    return constraint


def _parse_id_list(ids: list[Any]) -> list[JobId] | str:
    if not all(isinstance(each, str) for each in ids):
        raise TypeError("All elements of the job_spec list must be strings.")
    parsed = [found for found in map(_JOB_OR_CLUSTER.fullmatch, ids) if found]
    if len(parsed) < len(ids):
        raise ValueError("All elements of the job_spec list must be strings of the form clusterID[.procID]")
    if all(found["proc"] for found in parsed):
        return [(int(found["cluster"]), int(found["proc"])) for found in parsed]
    return " || ".join(map(_id_constraint, parsed))


def _id_constraint(found: re.Match[str]) -> str:
    cluster, proc = found.groups()
    if proc is None:
        return f"ClusterId == {int(cluster)}"
    return f"ClusterId == {int(cluster)} && ProcId == {int(proc)}"


def parse_since(since: object) -> str:
    """The constraint at which a scan of the history stops."""
    if since is None:
        return "false"
    if not isinstance(since, str | int | classad2.ExprTree):
        raise TypeError("since must be an int, string, or ExprTree")
    found = _JOB_OR_CLUSTER.fullmatch(str(since))
    # The bindings take a string of digits alone for an expression, not for a cluster.
    if found and (found["proc"] or isinstance(since, int)):
        return _id_constraint(found)
    return _parse_expression(str(since))


def projected_names(projection: Iterable[str]) -> tuple[str, ...]:
    return tuple(ads.string_list(",".join(projection).lower()))


def projected(attributes: Attributes, names: tuple[str, ...]) -> Lines:
    """A projection brings along whatever its expressions refer to, so that they can be evaluated."""
    if not names:
        return tuple(attributes.values())
    return ads.definitions(ads.reachable(names, attributes), attributes)
