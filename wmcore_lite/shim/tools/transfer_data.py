"""`condor_transfer_data`: fetches the output of spooled jobs."""

import sys

import htcondor2

from wmcore_lite.shim.tools import connecting, options, restrictions, version
from wmcore_lite.shim.tools.errors import ToolError
from wmcore_lite.shim.tools.options import Option

_NO_VALUE = "condor_transfer_data: {} requires another argument"
_OPTIONS = [
    *(Option(spelling, two_dashes=False) for spelling in ("h[elp]", "v[ersion]", "a[ll]")),
    *(Option(spelling, 1, _NO_VALUE, two_dashes=False) for spelling in ("n[ame]", "p[ool]", "ad[dr]", "c[onstraint]")),
    *options.not_simulated("d[ebug]:"),
]
_USAGE = options.usage("Usage: condor_transfer_data [options] [constraints]", _OPTIONS)


def main(arguments: list[str]) -> int:
    line = options.parse(arguments, _OPTIONS, lambda typed: ToolError(f"Unrecognized option: {typed}\n{_USAGE}"))
    if line.has("help"):
        print(_USAGE, file=sys.stderr)
        return 0
    if line.has("version"):
        return version.show()
    if not line.words and not line.has("all", "constraint"):
        raise ToolError(f"You did not specify any jobs\n{_USAGE}")
    if line.words and line.has("all"):
        raise ToolError(_USAGE)
    invalid = restrictions.first_invalid(line.values("constraint"))
    if invalid is not None:
        raise ToolError(f"condor_transfer_data: invalid constraint: {invalid}")
    # Unlike the other tools, this one takes the jobs that meet any one of its constraints.
    wanted = [*map(restrictions.for_word, line.words), *line.values("constraint")]
    if line.has("all"):
        wanted.append("true")
    schedd = connecting.connect("condor_transfer_data: Can't find address for schedd {}")
    print("Fetching data files...")
    try:
        schedd.retrieve(restrictions.any_of(f"({each})" for each in wanted))
    except htcondor2.HTCondorException as error:
        raise ToolError(f"\n{error}\nERROR: Failed to spool job files.") from None
    return 0
