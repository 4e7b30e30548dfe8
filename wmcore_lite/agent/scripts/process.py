"""One running command."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from wmcore_lite.wording import in_words, printable

# As the shell and `timeout` have them.
CANNOT_START, TIMED_OUT = 126, 124
# A stop of the whole service reaches the command first. Its runner must then be gone before it believes that death.
SECONDS_TO_BELIEVE_A_SIGNAL = 1
_LAST_BYTES = 300

# Standard input is a pipe from the runner. When that closes, however the runner ends, all of the command is killed.
_WATCHED = 'exec 3<&0 </dev/null; ({ read _ <&3; kill -KILL 0; } >/dev/null 2>&1 &); exec "$@" 3<&-'


class End(NamedTuple):
    """How a command ended. `detail` completes the sentence "Its command ..."."""

    exit_code: int
    detail: str


class Process:
    """A command that runs in its job's folder, within a time limit. It raises OSError if it cannot start."""

    def __init__(self, words: Sequence[str], log: Path, variables: Mapping[str, str], seconds: float) -> None:
        """The folder is that of `log`, which gets all that the command prints. Zero seconds are no limit."""
        self._log = log
        self._seconds = seconds
        self._started = time.monotonic()
        self._signalled_at: float | None = None
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            self._offset = output.tell()
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHED, "sh", *words],
                cwd=log.parent,
                env=os.environ | dict(variables),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def end(self) -> End | None:
        """None while it runs."""
        code = self._process.poll()
        now = time.monotonic()
        if code is None:
            if self._seconds and now - self._started > self._seconds:
                return End(TIMED_OUT, f"was stopped after {in_words(self._seconds)} (timeouts.script)")
            return None
        if code >= 0:
            return End(code, f"exited with code {code}{self._last_line()}")
        self._signalled_at = self._signalled_at or now
        if now - self._signalled_at < SECONDS_TO_BELIEVE_A_SIGNAL:
            return None
        return End(128 - code, f"died of signal {-code}")

    def _last_line(self) -> str:
        with contextlib.suppress(OSError), self._log.open("rb") as file:
            file.seek(max(self._offset, file.seek(0, os.SEEK_END) - _LAST_BYTES))
            lines = file.read().decode(errors="replace").strip().splitlines()
            if lines:
                return f": {printable(lines[-1])}"
        return ""

    def stop(self) -> None:
        """End whatever is left of it."""
        if self._process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
