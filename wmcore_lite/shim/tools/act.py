"""`condor_rm`, `condor_hold`, `condor_release` and `condor_vacate_job`: an action on jobs."""

import re
import sys
from typing import Any, NamedTuple

import htcondor2
from htcondor2 import JobAction

from wmcore_lite.shim.tools import connecting, options, restrictions, version
from wmcore_lite.shim.tools.errors import ToolError
from wmcore_lite.shim.tools.options import CommandLine, Option


class _Action(NamedTuple):
    """An action, with the words in which the tool reports on it."""

    action: Any
    verb: str
    done: str
    # What is wrong with a job whose status does not allow the action.
    bad_status: str = ""


_REMOVE = _Action(JobAction.Remove, "remove", "marked for removal")
_HOLD = _Action(JobAction.Hold, "hold", "held")
_RELEASE = _Action(JobAction.Release, "release", "released", "not held to be released")
_VACATE = _Action(JobAction.Vacate, "vacate", "vacated", "not running to be vacated")
_VACATE_FAST = _Action(JobAction.VacateFast, "fast-vacate", "fast-vacated", "not running to be fast-vacated")
_FORCE_REMOVE = _Action(
    JobAction.RemoveX, "remove", "removed locally (remote state unknown)", "not in `X' state to be forcibly removed"
)
# The options that choose another action, with the one program that has each.
_VARIANTS = {"forcex": ("condor_rm", _FORCE_REMOVE), "fast": ("condor_vacate_job", _VACATE_FAST)}
_TOTALS = {
    "TotalSuccess": "Succeeded",
    "TotalError": "Failed",
    "TotalNotFound": "Not Found",
    "TotalBadStatus": "Bad Status",
    "TotalAlreadyDone": "Already Done",
    "TotalPermissionDenied": "Permission Denied",
}
_UNREACHABLE = "DCSchedd::actOnJobs:6001:Failed to connect to schedd"
_BAD_CONSTRAINT = "DCSchedd::actOnJobs:1:Can't insert constraint into ClassAd"


def remove(arguments: list[str]) -> int:
    return _main("condor_rm", _REMOVE, arguments)


def hold(arguments: list[str]) -> int:
    return _main("condor_hold", _HOLD, arguments)


def release(arguments: list[str]) -> int:
    return _main("condor_release", _RELEASE, arguments)


def vacate(arguments: list[str]) -> int:
    return _main("condor_vacate_job", _VACATE, arguments)


def _options(program: str) -> list[Option]:
    with_values = ("n[ame]", "p[ool]", "ad[dr]", "c[onstraint]", "r[eason]", "s[ubcode]")
    return [
        *map(Option, ("h[elp]", "v[ersion]", "a[ll]", "tot[als]", "fo[rcex]", "fa[st]")),
        *(Option(spelling, 1, f"{program}: {{}} requires another argument") for spelling in with_values),
        *options.not_simulated("l[ong] d[ebug]:"),
    ]


def _usage(program: str) -> str:
    foreign = [name for name, (owner, _) in _VARIANTS.items() if owner != program]
    own = [option for option in _options(program) if option.name not in foreign]
    return options.usage(f"Usage: {program} [options] [constraints]", own)


def _main(program: str, action: _Action, arguments: list[str]) -> int:
    usage = _usage(program)
    line = options.parse(
        arguments, _options(program), lambda typed: ToolError(f"Unrecognized option: {typed}\n{usage}")
    )
    if line.has("help"):
        print(usage, file=sys.stderr)
        return 0
    if line.has("version"):
        return version.show()
    for given in line.named(*_VARIANTS):
        owner, action = _VARIANTS[given.name]
        if owner != program:
            raise ToolError(f"-{given.name} is only valid with {owner}\n{usage}")
    job_ids, groups = _sort_words(line.words)
    if not (job_ids or groups or line.has("all", "constraint")):
        raise ToolError(f"You did not specify any jobs\n{usage}")
    if line.has("all") and (job_ids or groups):
        raise ToolError(usage)
    request = _Request(program, action, line)
    succeeded = True
    if job_ids and line.has("constraint"):
        print("Warning, -constraint is ignored for fully qualified job ids", file=sys.stderr)
    if job_ids:
        succeeded &= request.on_jobs(job_ids)
    if groups or line.has("all", "constraint"):
        succeeded &= request.on_matching(groups, line.values("constraint"))
    return int(not succeeded)


def _sort_words(words: list[str]) -> tuple[list[str], list[str]]:
    """The ids of single jobs; and the clusters and owners."""
    job_ids = []
    groups = []
    for word in words:
        job_id = restrictions.parse_id(word)
        if job_id and job_id.cluster == 0:
            print(f"Invalid cluster # from {word}.", file=sys.stderr)
        elif job_id and job_id.proc is not None:
            job_ids.append(str(job_id))
        else:
            groups.append(word)
    return job_ids, groups


def _reason(program: str, line: CommandLine) -> tuple[str, int | None]:
    text = line.value("reason")
    if text is None:
        text = f"via {program}" + " -forcex" * line.has("forcex")
    subcode = line.value("subcode")
    if subcode is None:
        return text, None
    if not re.fullmatch(r"-?[0-9]+", subcode):
        raise ToolError(f"Invalid -subcode {subcode}!")
    return text, int(subcode)


class _Request:
    """An action that is to be sent to the schedd. Its methods report the result, and tell whether it was a success."""

    def __init__(self, program: str, action: _Action, line: CommandLine) -> None:
        self._program = program
        self._action = action
        self._reason = _reason(program, line)
        self._shows_totals = line.has("totals")
        self._schedd = connecting.connect(f"{program}: Can't find address for schedd {{}}")

    def on_jobs(self, job_ids: list[str]) -> bool:
        """One job that could be acted on is enough for success."""
        # The bindings give only totals, so each job needs a call of its own.
        replies = {job_id: self._send([job_id]) for job_id in dict.fromkeys(job_ids)}
        succeeded = any(reply and reply["TotalSuccess"] for reply in replies.values())
        # The real tool has no totals for single jobs, and shows zeros.
        self._print_totals({})
        if None in replies.values():
            print(_UNREACHABLE, file=sys.stderr)
        elif not succeeded:
            print(file=sys.stderr)
        for job_id, reply in replies.items():
            if reply and reply["TotalSuccess"]:
                print(f"Job {job_id} {self._action.done}")
            else:
                print(self._refusal(job_id, reply), file=sys.stderr)
        return succeeded

    def on_matching(self, groups: list[str], constraints: list[str]) -> bool:
        parts = list(filter(None, [*constraints, restrictions.any_of(map(restrictions.for_word, groups))]))
        jobs = "jobs" + _description(groups, parts)
        failure = f"Couldn't find/{self._action.verb} all {jobs}"
        if restrictions.first_invalid(constraints) is not None:
            print(_BAD_CONSTRAINT, failure, sep="\n", file=sys.stderr)
            return False
        reply = self._send(restrictions.all_of(parts))
        if reply is None:
            print(_UNREACHABLE, failure, sep="\n", file=sys.stderr)
            return False
        self._print_totals(reply)
        if reply["TotalSuccess"]:
            print(f"All {jobs} have been {self._action.done}")
            return True
        if not reply["TotalJobAds"]:
            print(f"{self._program}:0:There are no jobs in the queue", file=sys.stderr)
            return True
        print(f"\n{failure}", file=sys.stderr)
        return False

    def _send(self, job_spec: list[str] | str) -> Any:
        try:
            return dict(self._schedd.act(self._action.action, job_spec, self._reason))
        except htcondor2.HTCondorException:
            return None

    def _refusal(self, job_id: str, reply: dict[str, int] | None) -> str:
        if reply is None:
            return f"No result found for job {job_id}"
        if reply["TotalNotFound"]:
            return f"Job {job_id} not found"
        if reply["TotalAlreadyDone"]:
            return f"Job {job_id} already {self._action.done}"
        if reply["TotalPermissionDenied"]:
            return f"Permission denied to {self._action.verb} job {job_id}"
        if self._action.bad_status:
            return f"Job {job_id} {self._action.bad_status}"
        return f"Invalid result for job {job_id}"

    def _print_totals(self, reply: dict[str, int]) -> None:
        if self._shows_totals:
            print(", ".join(f"{reply.get(name, 0)} {label}" for name, label in _TOTALS.items()))


def _description(groups: list[str], constraints: list[str]) -> str:
    """What follows "all jobs" in a message. The `constraints` include that of the `groups`."""
    if not constraints:
        return ""
    if len(constraints) > 1:
        return f" matching constraint ({restrictions.all_of(constraints)})"
    if len(groups) != 1:
        return f" matching constraint ({constraints[0]})"
    cluster = restrictions.parse_id(groups[0])
    if cluster:
        return f" in cluster {cluster}"
    return f' of user "{groups[0]}"'
