"""Runs a scheduler's commands, with no shell and with a time-out."""

import os
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from wmcore_lite.errors import SchedulerError
from wmcore_lite_plugins.batch.options import BatchOptions

IDS_PER_COMMAND = 1000


class NotStartedError(SchedulerError):
    """The command could not be run at all, so it changed nothing."""


class Reply(NamedTuple):
    command: str
    status: int
    stdout: str
    stderr: str

    @property
    def message(self) -> str:
        return " ".join((self.stderr.strip() or self.stdout).split())[:500]

    def failure(self) -> SchedulerError:
        return SchedulerError(f"{self.command} exited with {self.status}: {self.message}")

    def garbled(self) -> SchedulerError:
        return SchedulerError(f"{self.command} gave an answer that cannot be read: {self.stdout[:200]!r}")

    def checked(self) -> "Reply":
        if self.status:
            raise self.failure()
        return self


class Commands:
    def __init__(self, options: BatchOptions, ignored_variables: tuple[str, ...] = ()) -> None:
        """Variables with these prefixes are an operator's habits, and would change what a listing holds."""
        self._options = options
        self._ignored = ignored_variables

    def run(self, command: str, *arguments: str, stdin: str = "") -> Reply:
        options = self._options
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(self._ignored)}
        argv: Sequence[str] = [os.path.join(options.commands or "", command), *arguments]
        try:
            done = subprocess.run(
                argv,
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env=inherited | options.environment,
                timeout=options.timeout,
                start_new_session=True,  # Ctrl-C must not cut a submit short.
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise SchedulerError(f"{command} gave no answer in {options.timeout:g} s") from None
        except OSError as error:
            raise NotStartedError(f"{argv[0]} cannot be run: {error.strerror}") from None
        return Reply(command, done.returncode, done.stdout, done.stderr)
