"""The command line of condor_submit."""

import dataclasses

from wmcore_lite.shim.tools import options
from wmcore_lite.shim.tools.errors import ToolError
from wmcore_lite.shim.tools.options import SEVERAL, CommandLine, Option

_MISSING = "condor_submit: {} requires another argument"
_SWITCHES = "v[erbose] ters[e] di[sable] d[ebug]: s[pool] si[ngle-cluster] u[nused] allow-c[rlf-script] h[elp]"
# The one schedd answers to any name and address.
_WITH_VALUE = "a[ppend] ad[dress] r[emote] n[ame] p[ool] b[atch-name] batch-id maxj[obs] fil[e] dry[-run]:"
_OPTIONS = [
    *map(Option, _SWITCHES.split()),
    *(Option(spelling, 1, _MISSING) for spelling in _WITH_VALUE.split()),
    Option("q[ueue]", SEVERAL, _MISSING),
    *options.not_simulated("du[mp] fa[ctory] i[nteractive] c[apabilities] pa[ssword]"),
]
USAGE = options.usage("Usage: condor_submit [options] [<attrib>=<value>] [- | <submit-file>]", _OPTIONS)


@dataclasses.dataclass(frozen=True)
class Request:
    """What condor_submit was asked to do."""

    # None, like "-", stands for standard input.
    file: str | None
    # Lines that come before the file's, and lines that come before each queue statement.
    assignments: list[str]
    appended: list[str]
    queue: str | None
    spool: bool
    # "progress", "terse" or "verbose".
    style: str
    # The file for the job ads.
    dry_run: str | None
    max_jobs: int
    single_cluster: bool
    warns_of_unused: bool
    checks_files: bool
    allows_crlf: bool
    wants_help: bool


def parse_request(arguments: list[str]) -> Request:
    line = options.parse(arguments, _OPTIONS, lambda _: ToolError(USAGE), _is_option)
    files = [word for word in line.words if "=" not in word] + line.values("file")
    file = next(reversed(files), None)
    appended, queue = _appended(line)
    return Request(
        file=file,
        assignments=[word for word in line.words if "=" in word],
        appended=appended,
        queue=queue,
        spool=line.has("spool", "remote"),
        style=line.last_of("terse", "verbose") or ("verbose" if file == "-" else "progress"),
        dry_run=line.value("dry-run"),
        max_jobs=options.lenient_integer(line.value("maxjobs")),
        single_cluster=line.has("single-cluster"),
        warns_of_unused=len(line.named("unused")) % 2 == 0,
        checks_files=not line.has("disable"),
        allows_crlf=line.has("allow-crlf-script"),
        wants_help=line.has("help"),
    )


def _is_option(argument: str) -> bool:
    return argument.startswith("-") and argument != "-"


def _appended(line: CommandLine) -> tuple[list[str], str | None]:
    """The commands, and the arguments of a queue statement, that the command line adds."""
    commands = []
    queue = " ".join(line.values("queue")) or None
    for text in line.values("append"):
        first_word, _, rest = text.strip().partition(" ")
        if first_word.lower() == "queue":
            queue = rest
        else:
            commands.append(text)
    for given in line.named("batch-name", "batch-id"):
        one_line = " ".join(given.values[0].splitlines())
        commands.append(f"{given.name.replace('-', '_')} = {one_line}")
    return commands, queue
