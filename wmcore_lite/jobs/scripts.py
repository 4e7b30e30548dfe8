"""The commands that the agent's host runs before and after a job's attempt."""

import os
import shlex

from wmcore_lite.jobs import values

SHELL = ("/bin/sh", "-c")


def command(value: object) -> tuple[str, ...]:
    """A text is a line for the shell, and a list is a program with its arguments."""
    if isinstance(value, str):
        return (*SHELL, values.word(value))
    words = tuple(map(values.text, values.items(value)))
    if words and not words[0].strip():
        raise values.expected("a program first", value)
    return words


def anchored(words: tuple[str, ...], folder: str) -> tuple[str, ...]:
    """With the program's path made absolute, if it is relative to `folder`. The command runs in another."""
    if not words:
        return words
    if words[:-1] != SHELL:
        return (_program(words[0], folder), *words[1:])
    first, blank, rest = words[-1].partition(" ")
    program = _program(first, folder)
    # A line may well start with a variable's assignment, or with a program that the job has made.
    if program == first or not os.path.isfile(program):
        return words
    return (*SHELL, shlex.quote(program) + blank + rest)


def _program(name: str, folder: str) -> str:
    path = os.path.normpath(os.path.join(folder, os.path.expanduser(name)))
    if "/" in name or (os.path.isfile(path) and os.access(path, os.X_OK)):
        return path
    return name
