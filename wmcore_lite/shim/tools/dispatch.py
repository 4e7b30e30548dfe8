"""The start of every `condor_*` program."""

import os
import pkgutil
import signal
import sys
from pathlib import Path

from wmcore_lite.shim.common.programs import PROGRAMS
from wmcore_lite.shim.sharing.folder import PoolFolder
from wmcore_lite.shim.tools.errors import ToolError


def main(folder: str, arguments: list[str]) -> int:
    """The first argument is the program's name."""
    # The bindings read their config as they are imported.
    os.environ["CONDOR_CONFIG"] = str(PoolFolder(Path(folder)).config)
    from wmcore_lite.shim.sharing.attaching import attach

    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    attach(folder)
    return run(arguments[0], arguments[1:])


def run(program: str, arguments: list[str]) -> int:
    """Run a program against whichever pool the bindings reach."""
    import htcondor2

    from wmcore_lite.shim.common.errors import NotSimulatedError

    try:
        if program not in PROGRAMS:
            raise NotSimulatedError("This program")
        return int(pkgutil.resolve_name(PROGRAMS[program])(arguments))
    except ToolError as error:
        print(error, file=sys.stderr)
        return 1
    except (NotSimulatedError, htcondor2.HTCondorException) as error:
        print(f"{program}: {error}", file=sys.stderr)
        return 1
