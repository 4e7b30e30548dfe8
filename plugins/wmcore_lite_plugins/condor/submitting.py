"""Sends descriptions in bulk, and tells a refusal from a lost reply."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import htcondor2

from wmcore_lite.errors import SchedulerError
from wmcore_lite.parameters.description import Description
from wmcore_lite.plugin import Accepted, Deferred, Receipt, Refused
from wmcore_lite_plugins.condor.schedd import ScheddClient

# Below this many jobs, a plain submit is about as fast, and its jobs are listed at once.
FACTORY_FROM = 100

# Only these replies mean that nothing was committed. After any other, the jobs may be in the queue.
_FULL = re.compile(r"Schedd says -[23]\b|MAX_JOBS_(SUBMITTED|PER_OWNER)")
_TOO_MANY = re.compile(r"Schedd says -4\b|MAX_JOBS_PER_SUBMISSION")
_BAD_JOB = re.compile(r"Failed to create job ad|Unable to commit transaction, SCHEDD:2:")
_SHARED_FAULT = re.compile(r"proxy|credential|oauth", re.IGNORECASE)
_IS_FULL = "The schedd is full"


def _column_name(index: int) -> str:
    """With a digit in it, the bindings take the name for the count of a queue statement."""
    return "wmlite_" + "".join("abcdefghij"[int(digit)] for digit in str(index))


class Submitter:
    def __init__(self, client: ScheddClient, factories: bool, with_own_proxy: set[str]) -> None:
        self._client = client
        self._factories = factories
        self._with_own_proxy = with_own_proxy
        self._full = False

    def submit(self, descriptions: Mapping[str, Description]) -> Iterator[Receipt]:
        """Descriptions are by token."""
        clusters: dict[tuple[object, ...], list[tuple[str, Description]]] = defaultdict(list)
        for token, description in descriptions.items():
            # A cluster's jobs inherit what its first one has and they lack, so they must have the same commands.
            fixed = (description.get(key) for key in ("executable", "x509userproxy", "requirements", "request_gpus"))
            clusters[(*description, *fixed, description["transfer_executable"])].append((token, description))
        for jobs in clusters.values():
            yield from self._send(jobs)

    def _send(self, jobs: list[tuple[str, Description]]) -> Iterator[Receipt]:
        if self._full:
            yield from (Deferred(token, _IS_FULL) for token, _ in jobs)
            return
        try:
            result = self._client.once("submitting", lambda schedd: self._call(schedd, [job for _, job in jobs]))
        except SchedulerError as error:
            yield from self._after(error, jobs)
        else:
            cluster, first = result.cluster(), result.first_proc()
            yield from (Accepted(token, f"{cluster}.{proc}") for proc, (token, _) in enumerate(jobs, max(first, 0)))

    def _after(self, error: SchedulerError, jobs: list[tuple[str, Description]]) -> Iterator[Receipt]:
        message = str(error)
        full = _FULL.search(message)
        if not (full or _TOO_MANY.search(message) or _BAD_JOB.search(message)):
            raise error
        self._full = bool(full) and len(jobs) == 1
        if self._full:
            yield Deferred(jobs[0][0], _IS_FULL)
        elif not full and _SHARED_FAULT.search(message) and jobs[0][0] not in self._with_own_proxy:
            yield from (Deferred(token, f"The agent's credentials were refused: {message}") for token, _ in jobs)
        elif len(jobs) > 1:
            yield from self._send(jobs[: len(jobs) // 2])
            yield from self._send(jobs[len(jobs) // 2 :])
        else:
            yield Refused(jobs[0][0], f"HTCondor refused it: {message.removeprefix('submitting failed: ')}")

    def _call(self, schedd: Any, jobs: list[Description]) -> Any:
        commands = dict(jobs[0])
        varying = [key for key, value in commands.items() if any(job[key] != value for job in jobs)]
        if not varying:
            return schedd.submit(htcondor2.Submit(commands))
        columns = [(_column_name(index), key) for index, key in enumerate(varying)]
        commands |= {key: f"$({column})" for column, key in columns}
        if self._factories and len(jobs) >= FACTORY_FROM:
            commands["max_materialize"] = str(len(jobs))
        rows = ({column: job[key] for column, key in columns} for job in jobs)
        return schedd.submit(htcondor2.Submit(commands), itemdata=rows)
