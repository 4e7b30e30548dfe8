"""`condor_status`: the slots of the pool, or its schedd."""

import re
import sys

import htcondor2

from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.tools import connecting, options, restrictions, status_tables, tables, values, version
from wmcore_lite.shim.tools.errors import ToolError
from wmcore_lite.shim.tools.options import SEVERAL, CommandLine, Option
from wmcore_lite.shim.tools.output import Habits, Output
from wmcore_lite.shim.tools.values import Record

_SEE_HELP = '\nUse "condor_status -help" for details'
_NO_VALUE = "condor_status: {} requires one additional argument" + _SEE_HELP
_NO_FIELDS = "Error: Argument {} requires at least one attribute parameter" + _SEE_HELP
_OPTIONS = [
    Option("h[elp]"),
    Option("ver[sion]"),
    Option("p[ool]", 1, "condor_status: -pool requires a hostname as an argument."),
    Option("sl[ot]", two_dashes=False),
    Option("sc[hedd]"),
    Option("av[ail]"),
    Option("cl[aimed]"),
    Option("con[straint]", 1, "condor_status: -constraint requires another argument" + _SEE_HELP),
    Option("li[mit]", 1, _NO_VALUE),
    Option("so[rt]", 1, "condor_status: -sort requires another argument" + _SEE_HELP),
    Option("t[otal]"),
    Option("wid[e]:"),
    Option("af:", SEVERAL, _NO_FIELDS),
    Option("autof[ormat]:", SEVERAL, _NO_FIELDS),
    Option("f[ormat]", 2, "condor_status: -format requires two other arguments" + _SEE_HELP),
    Option("l[ong]:"),
    Option("js[on]"),
    Option("x[ml]"),
    Option("at[tributes]", 1, _NO_VALUE),
    *options.not_simulated(
        "dia[gnose] ab[sent] an[y] annex[-name] annex-s[lots] ck[ptsrvr] cod col[lector] da[ta] de[bug]: def[rag] "
        "dir[ect] ja[va] vm lic[ense] m[aster] ads: gr[id] gp[us] r[un] se[rver] star[td] ge[neric] subs[ystem] "
        "n[egotiator] sto[rage] stat[e] subm[itters] com[pact] stati[stics] ta[rget] nat[ural]: e[xpert] me[rge] "
        "pr[int-format] acc[ounting] off[line]"
    ),
]
_USAGE = options.usage("Usage: condor_status [help-opt] [query-opt] [custom-opts] [display-opts] [name ...]", _OPTIONS)
_HABITS = Habits("Error:  Parse error of: {}", of_jobs=False, after_xml_ad="\n")
# The options that say which ads are wanted, with the constraint of each.
_KINDS = {
    "slot": "",
    "schedd": "",
    "avail": 'State == "Unclaimed" && Cpus > 0 && Memory > 0',
    "claimed": 'State == "Claimed"',
}


def main(arguments: list[str]) -> int:
    line = options.parse(arguments, _OPTIONS, lambda typed: ToolError(f"Error:  Unknown option {typed}\n{_USAGE}"))
    if line.has("help"):
        print(_USAGE, file=sys.stderr)
        return 0
    if line.has("version"):
        return version.show()
    kind = _kind(line, arguments)
    output = Output(line, _HABITS)
    sorted_by = [name for expression in line.values("sort") for name in values.mentioned(expression)]
    needed = ["Name", "Machine", *sorted_by]
    if output.has_whole_ads and line.has("total"):
        return 0
    if output.is_chosen:
        output.print(_find(line, kind, output.projection(*needed)))
    elif kind == "claimed":
        raise NotSimulatedError("The table of -claimed")
    else:
        _print_tables(line, kind, _find(line, kind, [*needed, *status_tables.ATTRIBUTES]))
    return 0


def _kind(line: CommandLine, arguments: list[str]) -> str:
    names = list(dict.fromkeys(given.name for given in line.named(*_KINDS)))
    if len(names) > 1:
        first, second = (_position(name, arguments) for name in names[:2])
        raise ToolError(f"Error:  Arg {second} contradicts arg {first}")
    return next(iter(names), "slot")


def _position(name: str, arguments: list[str]) -> str:
    """Such as "2 (-avail)"."""
    option = next(each for each in _OPTIONS if each.name == name)
    typed = next(each for each in arguments if each.startswith("-") and option.matches(each))
    return f"{arguments.index(typed) + 1} ({typed})"


def _find(line: CommandLine, kind: str, projection: list[str]) -> list[Record]:
    constraints = line.values("constraint")
    if restrictions.first_invalid(constraints) is not None:
        raise ToolError("Error: invalid constraint\n")
    ad_type = htcondor2.AdType.Schedd
    if kind != "schedd":
        ad_type = htcondor2.AdType.Startd
        # Only slots are chosen by name: the one schedd answers to any.
        names = map(restrictions.quoted, line.words)
        constraints.append(restrictions.any_of(f"Name == {name} || Machine == {name}" for name in names))
    ads = htcondor2.Collector().query(ad_type, restrictions.all_of([_KINDS[kind], *constraints]), projection)
    found = values.records(ads, connecting.pool_time)
    order = [*line.values("sort"), "Machine", "Name"]
    found.sort(key=lambda record: [_natural(record.value(expression)) for expression in order])
    limit = options.lenient_integer(line.value("limit"))
    if limit > 0:
        del found[limit:]
    return found


def _natural(value: object) -> tuple[bool, object]:
    """A key by which numbers come before text, and "slot2" before "slot10"."""
    if values.is_number(value):
        return False, value
    return True, re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), values.plain(value))


def _print_tables(line: CommandLine, kind: str, found: list[Record]) -> None:
    if not found:
        return
    width = tables.given_width(line)
    wide = line.has("wide") and width is None
    if kind == "schedd":
        table = status_tables.schedds(found)
        totals = status_tables.schedd_totals(found, wide=wide)
    else:
        table = status_tables.slots(found, wide=wide)
        totals = status_tables.slot_totals(found, wide=wide)
    if not line.has("total"):
        tables.print_lines(table, width and width - 1)
    tables.print_lines(totals)
