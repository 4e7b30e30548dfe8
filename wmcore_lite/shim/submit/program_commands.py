"""The submit commands that say what a job runs, with which arguments and environment, and how it is stopped."""

import signal
from pathlib import Path

from wmcore_lite.shim.common.ads import literal
from wmcore_lite.shim.common.errors import bad_description
from wmcore_lite.shim.submit.values import Commands, Translation, absolute, flag, initial_folder
from wmcore_lite.submit_language import quoting, values

KILL_SIGNALS = {"kill_sig": "KillSig", "remove_kill_sig": "RemoveKillSig", "hold_kill_sig": "HoldKillSig"}


def executable(commands: Commands, cwd: Path) -> Translation:
    if "shell" in commands:
        yield "Cmd", literal("/bin/sh")
        yield "TransferExecutable", "false"
    elif "executable" not in commands:
        raise bad_description("No 'executable' parameter was provided")
    elif flag(commands, "transfer_executable", True):
        yield "Cmd", literal(absolute(commands["executable"], str(cwd)))
    else:
        yield "Cmd", literal(commands["executable"])
        yield "TransferExecutable", "false"
    yield "Iwd", literal(initial_folder(commands, cwd))


def arguments(commands: Commands, _cwd: Path) -> Translation:
    if "shell" in commands:
        yield "Arguments", literal(quoting.join(["-c", commands["shell"]]))
        return
    text = commands.get("arguments")
    if not text:
        return
    try:
        if quoting.is_new_syntax(text):
            words = quoting.split(quoting.unwrap(text))
            yield "Arguments", literal(quoting.join(words))
        else:
            yield "Args", literal(" ".join(quoting.split_old_arguments(text)))
    except ValueError as error:
        raise bad_description(f"{error}\nThe full arguments you specified were: {text}") from None


def environment(commands: Commands, _cwd: Path) -> Translation:
    text = commands.get("environment", "")
    if not text and "getenv" not in commands:
        return
    try:
        variables = values.inherited_environment(commands.get("getenv", "false")) | values.environment(text)
    except ValueError as error:
        raise bad_description(f"{error}\nThe environment you specified was: '{text}'") from None
    yield "Environment", literal(quoting.join(f"{name}={value}" for name, value in sorted(variables.items())))


def container(commands: Commands, cwd: Path) -> Translation:
    """Unlike HTCondor, the shim never copies an image."""
    image = commands.get("container_image")
    if not image:
        return
    kind = "WantSandboxImage"
    if image.endswith(".sif"):
        kind = "WantSIF"
    if image.startswith("docker://"):
        kind = "WantDockerImage"
    if "://" not in image:
        image = absolute(image, initial_folder(commands, cwd))
    yield "ContainerImage", literal(image)
    yield "WantContainer", "true"
    yield kind, "true"


def kill_signals(commands: Commands, _cwd: Path) -> Translation:
    for key, name in KILL_SIGNALS.items():
        if key in commands:
            yield name, literal(_signal_name(commands[key]))


def _signal_name(text: str) -> str:
    for known in signal.Signals:
        if text.upper() in (known.name, str(known.value)):
            return known.name
    raise bad_description(f"invalid signal {text}")
