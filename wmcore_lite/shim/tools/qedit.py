"""`condor_qedit`: changes to the ads of queued jobs."""

import re
from typing import Any

import htcondor2

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.tools import connecting, options, restrictions
from wmcore_lite.shim.tools.errors import ToolError
from wmcore_lite.shim.tools.options import CommandLine, Option
from wmcore_lite.shim.tools.restrictions import Id

_OPTIONS = [
    Option("h[elp]"),
    Option("n[ame]", 1, "condor_qedit: {} requires a SCHEDD name as an argument"),
    Option("p[ool]", 1, "condor_qedit: {} requires a HTCondor collector name or address as an argument"),
    Option("c[onstraint]", 1, "condor_qedit: {} requires a ClassAd expression an argument"),
    Option("o[wner]", 1, "condor_qedit: {} requires a owner name argument"),
    Option("j[obids]", 1, "condor_qedit: {} requires a list of job ids as an argument"),
    Option("dry[-run]"),
    *options.not_simulated("e[dits]: for[ward] de[bug]:"),
]
_USAGE = options.usage("Usage: condor_qedit [help-opts] [general-opts] <restriction-list> <edit-list>", _OPTIONS)
_IMMUTABLE = ("clusterid", "procid", "mytype", "targettype", "owner", "user")
# A value may be a negative number.
_is_option = re.compile(r"--?[A-Za-z]").match


def main(arguments: list[str]) -> int:
    if not arguments:
        raise ToolError(_USAGE)
    line = options.parse(arguments, _OPTIONS, _unknown, _is_option)
    if line.has("help"):
        print(_USAGE)
        return 0
    words = list(line.words)
    ids, constraints = _take_restrictions(line, words)
    edits = _edits(words)
    schedd = connecting.connect("condor_qedit: ERROR: Can't find address of local schedd")
    # The bindings have no transactions, so all that can be checked is checked before the first change.
    for name, value in edits:
        _check(name, value)
    try:
        # The jobs are chosen once, since an edit may change what the constraint matches.
        jobs = _matching(schedd, ids, constraints, first_name=edits[0][0])
        for name, value in edits:
            if line.has("dry-run"):
                print("Can", end=" ")
            else:
                schedd.edit(jobs, name, value)
            print(f'Set attribute "{name}" for {len(jobs)} matching jobs.')
    except htcondor2.HTCondorException:
        raise connecting.queue_manager_unreachable() from None
    return 0


def _unknown(argument: str) -> ToolError:
    return ToolError(f"condor_qedit: {argument} is not a valid option\n{_USAGE}")


def _take_restrictions(line: CommandLine, words: list[str]) -> tuple[set[Id], list[str]]:
    """The ids and the other constraints. Those that are among the `words` are taken out of them."""
    constraints = line.values("constraint")
    invalid = restrictions.first_invalid(constraints)
    if invalid is not None:
        raise ToolError(f"condor_qedit: invalid constraint: {invalid}")
    listed = ads.string_list(",".join(line.values("jobids")))
    while words and restrictions.parse_id(words[0]):
        listed.append(words.pop(0))
    # What is no id stands for a job that cannot exist.
    ids = {restrictions.parse_id(word) or Id(0, 0) for word in listed}
    owners = line.values("owner")
    if words and not (ids or owners or constraints):
        owners = [words.pop(0)]
    return ids, [f"Owner=={restrictions.quoted(owner)}" for owner in owners] + constraints


def _edits(words: list[str]) -> list[tuple[str, str]]:
    """The names and values, in the order of the names."""
    edits = {}
    remaining = iter(words)
    for word in remaining:
        name, equals, text = word.partition("=")
        value = text if equals else next(remaining, None)
        if value is None:
            raise ToolError(f"condor_qedit : expression required after attribute {name}\n{_USAGE}")
        edits[name.strip()] = value
    if not edits:
        raise ToolError(f"condor_qedit : Error - no attributes specifed.\n{_USAGE}")
    return sorted(edits.items())


def _check(name: str, value: str) -> None:
    if not ads.is_attribute_name(name):
        problem = f'Update aborted, illegal attribute-name specified for attribute "{name}".'
    elif name.lower() in _IMMUTABLE:
        problem = f'Update of immutable attribute "{name}" is not allowed.'
    elif ads.parse(value) is None:
        problem = f"Update aborted, illegal value for : {name}"
    else:
        return
    raise ToolError(f"{problem}\nTransaction failed.  No attributes were set.")


def _matching(schedd: Any, ids: set[Id], constraints: list[str], first_name: str) -> list[str]:
    ordered = sorted(ids, key=lambda job_id: (job_id.cluster, job_id.proc or 0))
    constraint = restrictions.all_of([*constraints, _for_ids(ordered)])
    found = [f"{ad['ClusterId']}.{ad['ProcId']}" for ad in schedd.query(constraint, ["ClusterId", "ProcId"])]
    # Jobs that are named one by one must all exist.
    if not constraints and all(job_id.proc is not None for job_id in ids):
        absent = {str(job_id) for job_id in ids}.difference(found)
        problem = next((f"for job {job_id}." for job_id in ordered if str(job_id) in absent), None)
    elif not found:
        problem = f"by constraint: ( {constraint} )"
    else:
        problem = None
    if problem:
        failure = f'Failed to set attribute "{first_name}" {problem}'
        raise ToolError(f"{failure}\nQueue transaction failed.  No attributes were set.")
    return found


def _for_ids(ids: list[Id]) -> str:
    """Their constraint, with the spaces that the real tool's complaint has."""
    terms = []
    for job_id in ids:
        if job_id.proc is None:
            terms.append(f"{job_id.constraint} ")
        else:
            terms.append(f"( {job_id.constraint} )")
    return "|| ".join(terms)
