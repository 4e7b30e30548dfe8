"""`condor_history`: the jobs that have left the queue, the latest first."""

from typing import Any

from wmcore_lite.shim.common.records import format_job_id
from wmcore_lite.shim.tools import connecting, options, restrictions, tables, values
from wmcore_lite.shim.tools.errors import ToolError
from wmcore_lite.shim.tools.options import SEVERAL, CommandLine, Option
from wmcore_lite.shim.tools.output import Habits, Output
from wmcore_lite.shim.tools.tables import Column
from wmcore_lite.shim.tools.values import Record

_NO_FIELDS = "Error: Argument {} requires at least one attribute parameter\n\t\te.g. condor_history {} ClusterId"
_NO_FORMAT = (
    "Error: Argument -format requires a spec and classad attribute name as parameters.\n"
    "\t\te.g. condor_history -format '%d' ClusterId"
)
_NO_NAME = "Error: Argument -name requires name of a remote schedd\n\t\te.g. condor_history -name submit.example.com "
_NO_LIMIT = "Error: Argument -match requires a number value as a parameter."
_OPTIONS = [
    Option("h[elp]"),
    Option("n[ame]", 1, _NO_NAME),
    Option("p[ool]", 1, _NO_NAME),
    Option("c[onstraint]", 1, "Error: Argument {} requires another parameter"),
    Option("since", 1, "Error: Argument {} requires another parameter"),
    Option("com[pletedsince]", 1, "Error: Argument -completedsince requires another parameter."),
    Option("lim[it]", 1, _NO_LIMIT),
    Option("m[atch]", 1, _NO_LIMIT),
    Option("b[ackwards]"),
    Option("forw[ards]"),
    Option("w[ide]:"),
    Option("af:", SEVERAL, _NO_FIELDS),
    Option("autof[ormat]:", SEVERAL, _NO_FIELDS),
    Option("f[ormat]", 2, _NO_FORMAT),
    Option("l[ong]"),
    Option("json"),
    Option("jsonl"),
    Option("xml"),
    Option("at[tributes]", 1, "Error: Argument -attributes must be followed by a list of attributes"),
    *options.not_simulated(
        "fi[le] search loc[al] sta[rtd] e[pochs]: u[serlog] scan[limit] pr[int-format] str[eam-results] de[bug]:"
    ),
]
_USAGE = options.usage("Usage: condor_history [source] [restriction-list] [options]", _OPTIONS)
_HABITS = Habits(
    "Error: invalid expression : {}",
    streams=True,
    spells_as_the_ad=True,
    before_xml_ads="\n",
    after_xml_ad="\n",
    after_xml="\n",
)
_IN_THE_TABLE = ("Owner", "QDate", "RemoteWallClockTime", "JobStatus", "CompletionDate", "Cmd", "Args", "Arguments")


def main(arguments: list[str]) -> int:
    line = options.parse(arguments, _OPTIONS, _unknown)
    if line.has("help"):
        print(_USAGE)
        return 0
    output = Output(line, _HABITS)
    if output.is_chosen:
        output.print(_find(line, output.projection("ClusterId", "ProcId")))
    else:
        jobs = _find(line, ["ClusterId", "ProcId", *_IN_THE_TABLE])
        _print_table(jobs, tables.given_width(line))
    return 0


def _unknown(argument: str) -> ToolError:
    print(_USAGE)
    return ToolError(f"Error: Unknown argument {argument}")


def _find(line: CommandLine, projection: list[str]) -> list[Record]:
    forwards = line.last_of("forwards", "backwards") == "forwards"
    if forwards and line.has("since"):
        raise ToolError("Error: Argument -forwards cannot be combined with -since.")
    constraint = _constraint(line)
    since = _since(line)
    limit = options.lenient_integer(line.value("limit", "match"))
    name = line.value("name") or "{}"
    schedd = connecting.connect(f"Unable to locate remote schedd (name={name}, pool={line.value('pool') or ''}).")
    if limit > 0 and not forwards:
        found: list[Any] = schedd.history(constraint, projection, match=limit, since=since)
    else:
        found = schedd.history(constraint, projection, since=since)
    if forwards:
        found.reverse()
    if limit > 0:
        del found[limit:]
    return values.records(found, connecting.pool_time)


def _constraint(line: CommandLine) -> str:
    constraints = line.values("constraint")
    invalid = restrictions.first_invalid(constraints)
    if invalid is not None:
        raise ToolError(f"Error:  could not parse constraint ( ({invalid}) )")
    wanted = restrictions.any_of(map(restrictions.for_word, line.words))
    return restrictions.all_of([wanted, *constraints])


def _since(line: CommandLine) -> str | None:
    """The constraint at which the scan stops."""
    text = line.value("since", "completedsince")
    if text is None:
        return None
    if line.last_of("since", "completedsince") == "completedsince":
        return f"CompletionDate <= {options.lenient_integer(text)}"
    job_id = restrictions.parse_id(text)
    if job_id:
        return job_id.constraint
    if restrictions.first_invalid([text]) is not None:
        raise ToolError(f"Error: invalid -since constraint: {text}\n\tconstraint must be a job-id, or expression.")
    return text


def _print_table(jobs: list[Record], width: int | None) -> None:
    columns = [
        Column(" ID", lambda job: format_job_id(job.job_id), 7),
        Column("OWNER", lambda job: job.string("Owner"), 14),
        Column("SUBMITTED", lambda job: tables.date(job.number("QDate")), 11),
        Column("RUN_TIME", _run_time, 12, right_aligned=True),
        Column("ST", tables.status_letter),
        Column("COMPLETED", _completed, 11),
        Column("CMD", lambda job: tables.command(job.string("Cmd"), job), 15, widens=False),
    ]
    tables.print_lines(tables.lines(columns, jobs, streamed=True), width)


def _run_time(job: Record) -> str:
    seconds = job.number("RemoteWallClockTime")
    if not seconds:
        return ""
    return tables.duration(seconds)


def _completed(job: Record) -> str:
    if "CompletionDate" not in job.ad:
        return ""
    return tables.date(job.number("CompletionDate"))
