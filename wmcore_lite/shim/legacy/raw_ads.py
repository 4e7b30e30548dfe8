"""The submit commands that stand for a job ad, since `htcondor2` submits only descriptions."""

from typing import Any

import classad2
from htcondor2 import JobStatus

# The client checks or completes these, so it must meet them as commands.
_STRING_COMMANDS = {
    "cmd": "executable",
    "iwd": "initialdir",
    "in": "input",
    "out": "output",
    "err": "error",
    "userlog": "log",
    "transferinput": "transfer_input_files",
    "transferoutput": "transfer_output_files",
    "shouldtransferfiles": "should_transfer_files",
    "whentotransferoutput": "when_to_transfer_output",
}
_EXPRESSION_COMMANDS = {"requirements": "requirements", "transferexecutable": "transfer_executable"}
_SET_BY_THE_SCHEDD = ("clusterid", "procid", "jobstatus", "owner")


def commands_of(ad: Any) -> dict[str, str]:
    commands = {"should_transfer_files": "YES"}
    if ad.get("JobStatus") == JobStatus.HELD:
        commands["hold"] = "true"
    for name in ad:
        key = name.lower()
        if key in _STRING_COMMANDS:
            commands[_STRING_COMMANDS[key]] = str(ad.eval(name))
        elif key in _EXPRESSION_COMMANDS:
            commands[_EXPRESSION_COMMANDS[key]] = _expression(ad, name)
        elif key not in _SET_BY_THE_SCHEDD:
            commands[f"MY.{name}"] = _expression(ad, name)
    # An ad has no macros.
    return {key: text.replace("$(", "$(DOLLAR)(") for key, text in commands.items()}


def _expression(ad: Any, name: str) -> str:
    """Submit commands are in the old syntax, where a backslash in a string stands for itself."""
    line = classad2.ClassAd({"value": ad.lookup(name)}).printOld()
    return str(line.removeprefix("value = ").strip())
