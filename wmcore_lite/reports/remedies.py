"""Commands that reports offer, written so that they can be pasted into a shell."""

import shlex


def edit_command(workflow: str | None, task: str | None, options: str) -> str:
    named = {"--workflow": workflow, "--task": task}
    flags = [f"{flag} {shlex.quote(name)}" for flag, name in named.items() if name]
    return " ".join(["wmlite edit", *flags, options])
