"""`condor_q`: the jobs in the queue."""

import collections
import re
import time
from typing import Any

import htcondor2

from wmcore_lite.shim.common.records import Status
from wmcore_lite.shim.tools import connecting, options, q_batches, q_jobs, restrictions, tables, values, version
from wmcore_lite.shim.tools.errors import ToolError
from wmcore_lite.shim.tools.options import SEVERAL, CommandLine, Option
from wmcore_lite.shim.tools.output import Habits, Output
from wmcore_lite.shim.tools.q_dags import runs_on_schedd
from wmcore_lite.shim.tools.values import Record

_NO_FIELDS = "Error: -autoformat requires at least one attribute parameter"
_OPTIONS = [
    Option("h[elp]"),
    Option("v[ersion]"),
    Option("g[lobal]"),
    Option("al[lusers]"),
    Option("n[ame]", 1, "Error: -name requires the name of a schedd as an argument."),
    Option("p[ool]", 1, "Error: -pool requires a hostname as an argument."),
    Option("c[onstraint]", 1, "Error: -constraint requires another parameter"),
    Option("lim[it]", 1, "Error: -limit requires the max number of results as an argument."),
    Option("ho[ld]"),
    Option("held"),
    Option("r[un]"),
    Option("idl[e]"),
    Option("ba[tch]"),
    Option("nob[atch]"),
    Option("da[g]"),
    Option("tot[als]"),
    Option("cur[rentrun]"),
    Option("w[ide]:"),
    Option("af:", SEVERAL, _NO_FIELDS),
    Option("autof[ormat]:", SEVERAL, _NO_FIELDS),
    Option("f[ormat]", 2, "Error: -format requires format and attribute parameters"),
    Option("l[ong]:"),
    Option("js[on]"),
    Option("xml"),
    Option("at[tributes]", 1, "Error: -attributes requires a list of attributes to show"),
    *options.not_simulated(
        "s[ubmitter] sched[d-constraint] j[obads]: u[serlog] fact[ory] jobse[t] au[tocluster] unmat[chable] cp[utime] "
        "de[bug]: e[xpert] gri[d]: go[odput] io st[ream-results] pr[int-format] pro[gress] an[alyze]: "
        "be[tter-analyze]: m[achine] mc[onstraint] sl[otads]: userp[rios] nou[serprios] rev[erse-analyze]: verb[ose]"
    ),
]
_USAGE = options.usage("Usage: condor_q [general-opts] [restriction-list] [output-opts | analyze-opts]", _OPTIONS)
_HABITS = Habits("Error: invalid expression : {}", always_shown=("ClusterId", "ProcId"))
_STATUSES: dict[str, tuple[int, ...]] = {"hold": (Status.HELD,), "idle": (Status.IDLE,), "run": q_jobs.ON_A_MACHINE}
_TOTALS = (Status.COMPLETED, Status.REMOVED, Status.IDLE, Status.RUNNING, Status.HELD, Status.SUSPENDED)
_SCHEDD_DOWN = """\
Error: Can't find address for schedd {}

Extra Info: You probably saw this error because the condor_schedd is not
running on the machine you are trying to query."""


def main(arguments: list[str]) -> int:
    line = options.parse(arguments, _OPTIONS, lambda argument: _misuse(f"Error: unrecognized argument {argument}"))
    if line.has("help"):
        print(_USAGE)
        return 0
    if line.has("version"):
        return version.show()
    output = Output(line, _HABITS)
    view = _view(line, output)
    query = _Query(_constraint(line, view), _limit(line), line.value("name"))
    if line.has("global") and query.is_queue_empty():
        if output.has_whole_ads:
            output.print([])
        print("All queues are empty")
    elif output.is_chosen and line.has("totals"):
        output.print(values.records([query.summary()], query.now))
        if not output.has_whole_ads:
            print()
    elif output.is_chosen:
        output.print(query.jobs(output.projection("ClusterId", "ProcId")))
    else:
        _print_table(line, view, query)
    return 0


def _misuse(complaint: str) -> ToolError:
    print(_USAGE)
    return ToolError(complaint)


class _Query:
    """A command line's question to the schedd."""

    def __init__(self, constraint: str, limit: int, name: str | None) -> None:
        self.location = connecting.locate(name)
        self._constraint = constraint
        self._limit = limit
        self._schedd = connecting.connect(_SCHEDD_DOWN)
        self._summary = None

    def jobs(self, projection: list[str]) -> list[Record]:
        found = self._fetch(projection=projection)
        jobs = values.records(found, lambda: int(found[0]["ServerTime"]))
        return sorted(jobs, key=lambda job: job.job_id)

    def summary(self) -> Any:
        if self._summary is None:
            (self._summary,) = self._fetch(opts=htcondor2.QueryOpt.SummaryOnly)
        return self._summary

    def is_queue_empty(self) -> bool:
        return not self.summary()["AllusersJobs"] and not self.summary()["AllusersSchedulerJobs"]

    def now(self) -> int:
        return int(self.summary()["ServerTime"])

    def _fetch(self, **how: Any) -> list[Any]:
        try:
            return list(self._schedd.query(self._constraint, limit=self._limit, **how))
        except htcondor2.HTCondorException as error:
            source = f"{self.location['MyAddress']} : {self.location['Machine']}"
            cause = str(error).rpartition("errmsg=")[2]
            raise ToolError(f"\n-- Failed to fetch ads from: {source}\n{cause}") from None


def _status_option(line: CommandLine) -> str | None:
    names = {given.name.replace("held", "hold") for given in line.named("held", *_STATUSES)}
    if len(names) > 1:
        raise _misuse("-run and -hold/held or -idle are incompatible")
    return next(iter(names), None)


def _view(line: CommandLine, output: Output) -> str:
    """The table that is asked for. It also decides whether a DAG's id selects its nodes."""
    status = _status_option(line)
    batching = line.last_of("batch", "nobatch")
    if batching is None and not status and not output.is_chosen and not line.has("totals"):
        batching = "batch"
    if batching == "batch":
        return "batch"
    if line.has("dag"):
        return "dag"
    return status or "nobatch"


def _constraint(line: CommandLine, view: str) -> str:
    constraints = line.values("constraint")
    invalid = restrictions.first_invalid(constraints)
    if invalid is not None:
        raise ToolError(f'\n-- Parse error in constraint expression "{invalid}"')
    words = _words(line)
    wanted = list(map(restrictions.for_word, words))
    if view in ("batch", "dag"):
        ids = filter(None, map(restrictions.parse_id, words))
        wanted += [f"DAGManJobId == {job_id.cluster}" for job_id in ids]
    statuses = _STATUSES.get(_status_option(line) or "", ())
    in_status = restrictions.any_of(f"JobStatus == {int(status)}" for status in statuses)
    return restrictions.all_of([restrictions.any_of(wanted), in_status, *constraints])


def _words(line: CommandLine) -> list[str]:
    # Scripts cut "12." out of the reply of condor_submit.
    return [re.sub(r"^(\d+)\.$", r"\1", word) for word in line.words]


def _limit(line: CommandLine) -> int:
    text = line.value("limit")
    if text is None:
        return -1
    if not re.fullmatch(r"[+-]?[0-9]+", text):
        raise ToolError(f"Error: Unable to convert ({text}) to a number for -limit.")
    if int(text) <= 0:
        raise ToolError(f"Error: {int(text)} is not a valid for -limit.")
    return int(text)


def _print_table(line: CommandLine, view: str, query: _Query) -> None:
    if line.has("totals"):
        _print_banner(query)
        _print_totals(_counts_in(query.summary(), ""), query)
        return
    if view == "batch":
        jobs = query.jobs(["ClusterId", "ProcId", *q_batches.ATTRIBUTES])
        table = q_batches.lines(jobs, whole_clusters=_selects_whole_clusters(line))
    else:
        jobs = query.jobs(["ClusterId", "ProcId", *q_jobs.ATTRIBUTES])
        table = q_jobs.lines(view, jobs)
    _print_banner(query)
    width = tables.given_width(line)
    tables.print_lines(map(str.rstrip, table), width and width - 1)
    if view not in ("run", "idle"):
        print()
        # Counted here, since a second query of a pool that moves might not agree with the table.
        counts = collections.Counter(job.integer("JobStatus") for job in jobs if not runs_on_schedd(job))
        _print_totals(counts, query)


def _selects_whole_clusters(line: CommandLine) -> bool:
    ids = filter(None, map(restrictions.parse_id, line.words))
    names_a_job = any(job_id.proc is not None for job_id in ids)
    return not names_a_job and not line.has("constraint", "held", *_STATUSES)


def _print_banner(query: _Query) -> None:
    address = re.sub(r"\?.*", "?...", query.location["MyAddress"])
    moment = time.strftime("%m/%d/%y %H:%M:%S", time.localtime(query.now()))
    print(f"\n\n-- Schedd: {query.location['Name']} : {address} @ {moment}")


def _counts_in(summary: Any, prefix: str) -> collections.Counter[int]:
    return collections.Counter({status: summary[prefix + status.name.capitalize()] for status in _TOTALS})


def _print_totals(counts: collections.Counter[int], query: _Query) -> None:
    print(f"Total for query: {_totals(counts)} ")
    print(f"Total for all users: {_totals(_counts_in(query.summary(), 'Allusers'))}\n")


def _totals(counts: collections.Counter[int]) -> str:
    by_status = ", ".join(f"{counts[status]} {status.name.lower()}" for status in _TOTALS)
    return f"{counts.total()} jobs; {by_status}"
