"""`condor_config_val`: the values of knobs in the config that the bindings have read."""

import sys

import htcondor2

from wmcore_lite.shim.tools import options, values, version
from wmcore_lite.shim.tools.errors import ToolError
from wmcore_lite.shim.tools.options import Option

_OPTIONS = [
    Option("h[elp]"),
    Option("vers[ion]"),
    *options.not_simulated(
        "set unset rset runset sum[mary]: du[mp]: def[ault] ex[panded] raw v[erbose] deb[ug]: ev[aluate] used unused "
        "con[fig] mac[ro]: write[config]: mix[edcase] loc[al-name] sub[system] a[ddress] p[ool] n[ame] m[aster] "
        "sc[hedd] st[artd] col[lector] neg[otiator] root[-config]"
    ),
]
_USAGE = options.usage("Usage: condor_config_val <help>\n       condor_config_val <var> [<var>...]", _OPTIONS)


def main(arguments: list[str]) -> int:
    line = options.parse(arguments, _OPTIONS, lambda typed: ToolError(f"{typed} is not a valid argument\n{_USAGE}"))
    if line.has("version"):
        return version.show()
    if line.has("help") or not line.words:
        raise ToolError(_USAGE)
    status = 0
    for name in line.words:
        value = htcondor2.param.get(name)
        if value is None:
            print(f"Not defined: {name.upper()}", file=sys.stderr)
            status = 1
        elif isinstance(value, float):
            # The bindings give a typed value, and not the text of the config.
            print(f"{value:.15g}")
        else:
            print(values.plain(value))
    return status
