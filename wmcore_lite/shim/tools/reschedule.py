"""`condor_reschedule`: asks the schedd for a negotiation cycle."""

import sys

from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.tools import connecting, options, version
from wmcore_lite.shim.tools.errors import ToolError
from wmcore_lite.shim.tools.options import Option

_OPTIONS = [
    Option("h[elp]"),
    Option("v[ersion]"),
    *options.not_simulated("p[ool] n[ame] a[ll] ad[dr] annex[-name] annex-s[lots] c[onstraint] d[ebug]:"),
]
_USAGE = options.usage("Usage: condor_reschedule [general-options] [targets]", _OPTIONS)


def main(arguments: list[str]) -> int:
    line = options.parse(arguments, _OPTIONS, lambda typed: ToolError(f'ERROR: invalid argument "{typed}"\n{_USAGE}'))
    if line.has("help"):
        print(_USAGE, file=sys.stderr)
        return 0
    if line.has("version"):
        return version.show()
    if line.words:
        raise NotSimulatedError("Naming a host")
    schedd = connecting.connect("Can't find address for local schedd\nPerhaps you need to query another pool.")
    schedd.reschedule()
    print('Sent "Reschedule" command to local schedd')
    return 0
