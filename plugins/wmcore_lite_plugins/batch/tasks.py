"""The lines of the wrapper script that run one job. They call the script's functions."""

import os
import shlex
from collections.abc import Iterator

from wmcore_lite import containers
from wmcore_lite.jobs.submit_commands import NO_OUTPUTS, TRANSFER
from wmcore_lite.parameters import patterns
from wmcore_lite.parameters.payload import Payload
from wmcore_lite.plugin import Submission

# The inner shell takes the path as $0, since env would take one with `=` in it for a variable.
_EXEC = ("/bin/sh", "-c", 'exec "$0" "$@"')
# Run after any prologue, which may be what puts Apptainer on PATH. Without that, the payload does not run at all.
_IN_CONTAINER = f"""engine=$({" || ".join(f"command -v {name}" for name in containers.ENGINES)}) ||
  {{ echo "wmlite: {containers.NO_ENGINE}" >&2; exit 127; }}
[ "$(id -u)" != 0 ] || set -- {containers.AS_ROOT} "$@"
exec "$engine" {" ".join(containers.EXEC)} --pwd "$PWD" --bind "$PWD" --bind "$TMPDIR" "$@"
"""
# Apptainer keeps these out of a container, and needs its own.
_OF_THE_HOST = ("PATH", "LD_LIBRARY_PATH")


def task(submission: Submission, *, has_prologue: bool = False) -> str:
    payload = submission.payload
    folder = str(payload.folder)
    streams = [os.path.join(folder, name) for name in (payload.stdout, payload.stderr)]
    lines = [shlex.join(["begin", submission.token, str(submission.job.id), folder, *streams])]
    if payload.stdin:
        lines.append(shlex.join(["read_from", os.path.join(folder, payload.stdin)]))
    run = "run_after_prologue" if has_prologue else "run"
    if _runs_in_place(submission):
        if payload.proxy:
            lines.append(shlex.join(["use_proxy", payload.proxy]))
        lines += ["in_place", shlex.join([run, *_command(submission, str(payload.executable))]), "deliver"]
    else:
        lines += map(shlex.join, _fetching(submission))
        lines.append(shlex.join([run, *_command(submission, _executable_on_the_node(submission))]))
        if NO_OUTPUTS in submission.job.submit_commands:
            lines.append("listed=yes")
        lines += _delivering(payload)
    return "".join(f"{line}\n" for line in lines)


def _runs_in_place(submission: Submission) -> bool:
    """As under HTCondor on a shared disk. A job that names files to transfer is taken to need that."""
    commands = submission.job.submit_commands
    mode = commands.get(TRANSFER)
    payload = submission.payload
    names_files = payload.input_files or payload.output_files or payload.remaps or submission.job.container_image
    return mode == "NO" or (mode == "IF_NEEDED" and not names_files and NO_OUTPUTS not in commands)


def _executable_on_the_node(submission: Submission) -> str:
    executable = str(submission.payload.executable)
    return "./" + os.path.basename(executable) if submission.job.transfer_executable else executable


def _fetching(submission: Submission) -> Iterator[list[str]]:
    payload = submission.payload
    inputs = list(payload.input_files)
    if submission.job.transfer_executable:
        inputs.append(str(payload.executable))
    if inputs:
        yield ["fetch", *inputs]
    if payload.proxy:
        yield ["use_proxy", payload.proxy]
    if submission.job.transfer_executable:
        yield ["chmod", "+x", _executable_on_the_node(submission)]
    yield ["note_inputs"]


def _command(submission: Submission, executable: str) -> list[str]:
    payload = submission.payload
    image = submission.job.container_image
    if not image:
        variables = [f"{name}={value}" for name, value in payload.environment.items()]
        launcher = ["env", *variables, *_EXEC] if variables else []
        return [*launcher, executable, *payload.arguments]
    variables = []
    for name, value in payload.environment.items():
        prefixes = ("APPTAINERENV_", "SINGULARITYENV_") if name in _OF_THE_HOST else ("",)
        variables += [f"{prefix}{name}={value}" for prefix in prefixes]
    options = [containers.WITH_GPUS] if submission.settings.resources.gpus else []
    if submission.job.transfer_executable and executable.startswith("/"):
        options += ["--bind", executable]
    return ["env", *variables, "/bin/sh", "-c", _IN_CONTAINER, "sh", *options, image, executable, *payload.arguments]


def _delivering(payload: Payload) -> Iterator[str]:
    if payload.remaps:
        targets = {name: os.path.join(str(payload.folder), path) for name, path in payload.remaps.items()}
        cases = "".join(f"{shlex.quote(name)}) target={shlex.quote(path)} ;; " for name, path in targets.items())
        yield f"remap() {{ case $1 in {cases}*) false ;; esac; }}"
    for pattern in filter(patterns.is_pattern, payload.output_files):
        yield f"store_matches {shlex.quote(pattern)} {patterns.for_the_shell(pattern)}"
    yield shlex.join(["deliver", *(name for name in payload.output_files if not patterns.is_pattern(name))])
