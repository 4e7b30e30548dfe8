"""`condor_prio`: sets or changes the priority of queued jobs."""

import re
import sys
from typing import Any

import htcondor2

from wmcore_lite.shim.tools import connecting, options, restrictions
from wmcore_lite.shim.tools.errors import ToolError
from wmcore_lite.shim.tools.options import Option

_NO_VALUE = "condor_prio: {} requires another argument"
_OPTIONS = [Option("p", 1, _NO_VALUE), Option("pool", 1, _NO_VALUE), Option("n[ame]", 1, _NO_VALUE), Option("a[ll]")]
_NO_PRIORITY = (
    "You must specify a new priority or priority adjustment.\n"
    "Usage: condor_prio [{+|-}priority ] [-p priority] [ -a ] [-n schedd_name] [ -pool pool_name ] "
    "[user | cluster | cluster.proc | -a] ..."
)
_is_adjustment = re.compile(r"[+-][0-9]+").fullmatch
_is_option = re.compile(r"-[^0-9]").match


def main(arguments: list[str]) -> int:
    line = options.parse(arguments, _OPTIONS, lambda _typed: ToolError(_NO_PRIORITY), _is_option)
    adjustments = list(filter(_is_adjustment, line.words))
    if not adjustments and not line.has("p"):
        raise ToolError(_NO_PRIORITY)
    words = [word for word in line.words if word not in adjustments]
    schedd = connecting.connect("condor_prio: ERROR: Can't find address of local schedd")
    try:
        for job_id, priority in _priorities(schedd, words, everything=line.has("all")).items():
            if adjustments:
                priority += int(adjustments[-1])
            else:
                priority = options.lenient_integer(line.value("p"))
            schedd.edit([job_id], "JobPrio", str(priority))
    except htcondor2.HTCondorException:
        raise connecting.queue_manager_unreachable() from None
    return 0


def _priorities(schedd: Any, words: list[str], *, everything: bool) -> dict[str, int]:
    """The present priority of each job that is meant."""
    constraint = "true"
    if not everything:
        constraint = restrictions.any_of(map(restrictions.for_word, words)) or "false"
    found = schedd.query(constraint, ["ClusterId", "ProcId", "JobPrio"])
    priorities = {f"{ad['ClusterId']}.{ad['ProcId']}": int(ad.eval("JobPrio")) for ad in found}
    for job_id in filter(None, map(restrictions.parse_id, words)):
        if job_id.proc is not None and str(job_id) not in priorities:
            print(f"Couldn't retrieve current priority for {job_id}.", file=sys.stderr)
    return priorities
