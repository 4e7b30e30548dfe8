"""`condor_wait`: waits until the jobs in an event log have ended."""

import math
import re
import sys
import time
from typing import Any

import htcondor2
from htcondor2 import JobEventType

from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.tools import options, version
from wmcore_lite.shim.tools.errors import ToolError
from wmcore_lite.shim.tools.options import CommandLine, Option

_OPTIONS = [
    Option("h[elp]"),
    Option("version", two_dashes=False),
    Option("status", two_dashes=False),
    Option("echo:"),
    Option("all[events]"),
    Option("num", 1, "-num requires an argument", two_dashes=False),
    Option("wait", 1, "-wait requires an argument", two_dashes=False),
    *options.not_simulated("debug:"),
]
_USAGE = "\n" + options.usage("Use: condor_wait [options] <log-file> [job-number]", _OPTIONS)
_OPTIONS = [option._replace(missing=f"{option.missing}\n{_USAGE}") for option in _OPTIONS]
_STATUSES = {
    JobEventType.SUBMIT: "submitted",
    JobEventType.EXECUTE: "executing on host",
    JobEventType.JOB_TERMINATED: "completed",
    JobEventType.JOB_ABORTED: "aborted",
}
_ENDS = (JobEventType.JOB_TERMINATED, JobEventType.JOB_ABORTED)
_JOB_NUMBER = re.compile(r"[0-9]+(\.[0-9]+){0,2}")
_ISO_DATE = re.compile(r"\d{4}-(\d\d)-(\d\d)")
_POLL_SECONDS = 0.05


def main(arguments: list[str]) -> int:
    line = options.parse(arguments, _OPTIONS, lambda _typed: ToolError(_USAGE))
    if line.has("help"):
        print(_USAGE, file=sys.stderr)
        return 0
    if line.has("version"):
        version.show()
        return 1
    _check(line)
    watch = _Watch(line)
    seconds = math.inf
    if line.has("wait"):
        seconds = options.lenient_integer(line.value("wait"))
    deadline = time.monotonic() + seconds
    with _open(line.words[0]) as log:
        # With `-wait 0`, the real tool too reads the log once and succeeds, whatever it finds.
        if seconds == 0:
            watch.catch_up(log)
            return 0
        while time.monotonic() < deadline:
            if watch.catch_up(log):
                return 0
            sys.stdout.flush()
            time.sleep(_POLL_SECONDS)
    print("Time expired.")
    return 1


def _check(line: CommandLine) -> None:
    if line.has("num") and options.lenient_integer(line.value("num")) <= 0:
        raise ToolError(f"-num must be greater than zero\n{_USAGE}")
    if line.has("num") and line.has("allevents"):
        raise ToolError(f"-num cannot be used with -allevents\n{_USAGE}")
    if not line.words:
        raise ToolError(_USAGE)
    if len(line.words) > 2:
        raise ToolError(f"Extra argument: {line.words[2]}\n\n{_USAGE}")
    for given in line.named("echo"):
        if given.suffix.upper() not in ("", "ISO_DATE"):
            raise NotSimulatedError(f"The option -echo:{given.suffix}")


def _open(path: str) -> Any:
    try:
        # The bindings do not say why a file cannot be opened.
        open(path, "rb").close()
    except OSError as error:
        raise ToolError(f"Couldn't open {path}: {error.strerror}") from None
    return htcondor2.JobEventLog(path)


def _job_number(words: list[str]) -> tuple[int, ...]:
    """As much as was given of cluster, proc and subproc."""
    if len(words) < 2:
        return ()
    found = _JOB_NUMBER.match(words[1])
    if not found:
        raise ToolError(f"Couldn't understand job number: {words[1]}")
    return tuple(map(int, found[0].split(".")))


class _Watch:
    """What the log has said so far about the jobs that are waited for."""

    def __init__(self, line: CommandLine) -> None:
        self._line = line
        self._wanted = _job_number(line.words)
        self._enough = options.lenient_integer(line.value("num"))
        self._queued: set[tuple[int, ...]] = set()
        self._ended = 0

    def catch_up(self, log: Any) -> bool:
        """Read the new events, and tell whether the wait is over."""
        for event in log.events(stop_after=0):
            job = (event.cluster, event.proc, event.get("Subproc", 0))
            if job[: len(self._wanted)] != self._wanted:
                continue
            self._report(job, event)
            if event.type == JobEventType.SUBMIT:
                self._queued.add(job)
            elif event.type in _ENDS:
                self._queued.discard(job)
                self._ended += 1
            if self._enough and self._ended >= self._enough:
                print(f"Specifed number of jobs ({self._enough}) done.")
                return True
        if self._queued or self._line.has("num", "allevents"):
            return False
        print("All jobs done.")
        return True

    def _report(self, job: tuple[int, ...], event: Any) -> None:
        for given in self._line.named("echo")[-1:]:
            text = str(event)
            if not given.suffix:
                text = _ISO_DATE.sub(r"\1/\2", text, count=1)
            print(f"{text}...")
        if self._line.has("status") and event.type in _STATUSES:
            words = [".".join(map(str, job)), _STATUSES[event.type]]
            if event.type == JobEventType.EXECUTE:
                words.append(event["ExecuteHost"])
            print(*words)
