"""The submit commands that say what a job runs, with which arguments and environment, and how it is stopped."""

import fnmatch
import os
import signal
from pathlib import Path

from wmcore_lite.shim.common import ads, quoting
from wmcore_lite.shim.common.ads import literal
from wmcore_lite.shim.common.errors import bad_description
from wmcore_lite.shim.submit.values import Commands, Translation, absolute, flag, initial_folder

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
        words = _environment_words(text)
        variables = _getenv(commands.get("getenv", "false")) | quoting.variables(filter(None, words))
    except ValueError as error:
        raise bad_description(f"{error}\nThe environment you specified was: '{text}'") from None
    yield "Environment", literal(quoting.join(f"{name}={value}" for name, value in sorted(variables.items())))


def _environment_words(text: str) -> list[str]:
    if quoting.is_new_syntax(text):
        return quoting.split(quoting.unwrap(text))
    return text.split(";")


def _getenv(getenv: str) -> dict[str, str]:
    patterns = {"true": ["*"], "false": []}.get(getenv.lower(), ads.string_list(getenv))
    excluded = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    included = [pattern for pattern in patterns if not pattern.startswith("!")]
    if excluded and not included:
        included = ["*"]
    return {name: os.environ[name] for name in _variables_like(included) - _variables_like(excluded)}


def _variables_like(patterns: list[str]) -> set[str]:
    return {name for pattern in patterns for name in fnmatch.filter(os.environ, pattern)}


def kill_signals(commands: Commands, _cwd: Path) -> Translation:
    for key, name in KILL_SIGNALS.items():
        if key in commands:
            yield name, literal(_signal_name(commands[key]))


def _signal_name(text: str) -> str:
    for known in signal.Signals:
        if text.upper() in (known.name, str(known.value)):
            return known.name
    raise bad_description(f"invalid signal {text}")
