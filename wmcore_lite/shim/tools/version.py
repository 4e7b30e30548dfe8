"""`condor_version`: the version of the bindings, which is that of the simulated pool."""

import sys

import htcondor2

from wmcore_lite.shim.tools import options
from wmcore_lite.shim.tools.errors import ToolError
from wmcore_lite.shim.tools.options import Option

_OPTIONS = [
    *(Option(spelling, two_dashes=False) for spelling in ("h[elp]", "a[rch]", "o[psys]")),
    *options.not_simulated("s[yscall]"),
]
_USAGE = options.usage("Usage: condor_version [options]", _OPTIONS)


def main(arguments: list[str]) -> int:
    line = options.parse(arguments, _OPTIONS, _unknown)
    if line.words:
        raise ToolError(f"ERROR: invalid argument: '{line.words[0]}'\n{_USAGE}")
    if line.has("help"):
        print(_USAGE, file=sys.stderr)
        return 0
    if not line.options:
        return show()
    # Such as "$CondorPlatform: X86_64-Debian_13 $".
    arch, _, system = htcondor2.platform().split()[1].partition("-")
    if line.has("arch"):
        print(arch)
    if line.has("opsys"):
        print(system)
    return 0


def _unknown(argument: str) -> ToolError:
    return ToolError(f"ERROR: unrecognized argument: '{argument}'\n{_USAGE}")


def show() -> int:
    """The reply to any program's `-version`."""
    print(htcondor2.version())
    print(htcondor2.platform())
    return 0
