"""condor_submit_dag."""

import os
import sys
from pathlib import Path

import htcondor2

from wmcore_lite.dags.errors import DagError
from wmcore_lite.shim.dagman.dagman_job import submit_file_text
from wmcore_lite.shim.dagman.files import DagFiles, replace_file
from wmcore_lite.shim.dagman.options import MisplacedOptionError, OptionError, parse_options, usage
from wmcore_lite.shim.tools import submit

_RULE = "-" * 71
_WRITTEN_ANEW = ("condor.sub", "lib.out", "lib.err", "dagman.log")
_ADVICE = """
Some file(s) needed by condor_dagman already exist. Either:
- Rename them
- Use the "-f" option to force them to be overwritten
\tor
- Use the "-update_submit" option to update the submit file and continue."""


def main(arguments: list[str]) -> int:
    if _asks_for(arguments, "-help", shortest="-h"):
        print(f"\n{usage()}")
        return 0
    if _asks_for(arguments, "-version", shortest="-vers"):
        print(f"\n{htcondor2.version()}\n{htcondor2.platform()}")
        return 0
    try:
        files = DagFiles(parse_options(arguments))
    except MisplacedOptionError as error:
        print(f"\n{error}\n{usage()}")
        return 1
    except OptionError as error:
        print(error, file=sys.stderr)
        print(f"\n{usage()}")
        return 1
    try:
        banner = _prepare(files)
    except OptionError as error:
        print(error, file=sys.stderr)
    except (DagError, OSError) as error:
        print(f"ERROR: {error}", file=sys.stderr)
    else:
        return _hand_over(files, banner)
    print()
    return 1


def _asks_for(arguments: list[str], option: str, shortest: str) -> bool:
    return any(word.startswith(shortest) and option.startswith(word) for word in map(str.lower, arguments[:1]))


def _prepare(files: DagFiles) -> str:
    """Write the submit file, and return what is said of it. A DAG that is refused changes no file."""
    options = files.options
    if options.rescue_from > 0 and not os.path.exists(files.rescue(options.rescue_from)):
        missing = f"rescue DAG file {files.rescue(options.rescue_from)} does not exist!"
        raise OptionError(f"-dorescuefrom {options.rescue_from} specified, but {missing}")
    rescue_number = files.chosen_rescue_number()
    if options.force:
        rescue_number = options.rescue_from
    text = submit_file_text(files.read(max(rescue_number, 0)), files)
    if options.force:
        _clear_the_way(files)
    elif not rescue_number and not options.update_submit:
        _refuse_to_overwrite(files)
    replace_file(files.named("condor.sub"), text)
    return _banner(files, rescue_number)


def _clear_the_way(files: DagFiles) -> None:
    for ending in _WRITTEN_ANEW:
        Path(files.named(ending)).unlink(missing_ok=True)
    print(*files.retire_rescue_files(after=max(files.options.rescue_from, 0)), sep="\n", file=sys.stderr)


def _refuse_to_overwrite(files: DagFiles) -> None:
    existing = filter(os.path.exists, map(files.named, _WRITTEN_ANEW))
    complaints = [f'ERROR: "{name}" already exists.' for name in existing]
    if complaints:
        raise OptionError("\n".join([*complaints, _ADVICE]))


def _banner(files: DagFiles, rescue_number: int) -> str:
    described = {
        "File for submitting this DAG to HTCondor": files.named("condor.sub"),
        "Log of DAGMan debugging messages": files.debug_log,
        "Log of HTCondor library output": files.named("lib.out"),
        "Log of HTCondor library error messages": files.named("lib.err"),
        "Log of the life of condor_dagman itself": files.named("dagman.log"),
    }
    lines = [""]
    if rescue_number:
        lines.append(f"Running rescue DAG {rescue_number}")
    lines += [_RULE, *(f"{what:<51}: {name}" for what, name in described.items()), ""]
    return "\n".join(lines)


def _hand_over(files: DagFiles, banner: str) -> int:
    submit_file = files.named("condor.sub")
    if files.options.no_submit:
        hint = f'-no_submit given, not submitting DAG to HTCondor. You can do this with:\n"condor_submit {submit_file}"'
        print(banner, hint, _RULE, sep="\n")
        return 0
    # The real tool's own words wait in a buffer, so in a pipe they follow those of its condor_submit.
    if sys.stdout.isatty():
        print(banner)
    status = submit.main(["-file", submit_file])
    if not sys.stdout.isatty():
        print(banner)
    if status:
        print("ERROR: condor_submit failed; aborting.", file=sys.stderr)
        return 1
    print(_RULE)
    return 0
