"""Sends descriptions in bulk, and tells a refusal from a lost reply."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

from wmcore_lite import older_htcondor
from wmcore_lite.errors import SchedulerError
from wmcore_lite.parameters.description import Description
from wmcore_lite.plugin import Accepted, Declined, Deferred, Receipt, Refused
from wmcore_lite_plugins.condor.schedd import ScheddClient

# Below this many jobs, a plain submit is about as fast, and its jobs are listed at once.
FACTORY_FROM = 100
# In characters. The bindings crash on a factory's row of over 64 KB, and take quadratic time in a call's rows.
LONGEST_IN_COMPANY = 16_000
LONGEST_CALL = 2_500_000

# Only these replies mean that nothing was committed. After any other, the jobs may be in the queue.
_UNREACHED = re.compile(r"^finding the schedd failed|Failed to connect to schedd")
_FULL = re.compile(r"Schedd says -[23]\b|MAX_JOBS_(SUBMITTED|PER_OWNER)")
_TOO_MANY = re.compile(r"Schedd says -4\b|MAX_JOBS_PER_SUBMISSION")
_BAD_JOB = re.compile(r"Failed to create job ad")
# A submit requirement, which may be about the job, or may close the schedd to every job for a while.
_BY_POLICY = re.compile(r"Unable to commit transaction, SCHEDD:2:")
_SHARED_FAULT = re.compile(r"proxy|credential|oauth", re.IGNORECASE)
_IS_FULL = "The schedd is full"
# These commands cannot vary within a cluster.
_SAME_IN_A_CLUSTER = ("executable", "transfer_executable", "x509userproxy", "requirements", "request_gpus")

Jobs = list[tuple[str, Description]]  # With their tokens.


def _column_name(index: int) -> str:
    """With a digit in it, the bindings take the name for the count of a queue statement."""
    return "wmlite_" + "".join("abcdefghij"[int(digit)] for digit in str(index))


def _calls(jobs: Jobs) -> Iterator[Jobs]:
    """Like jobs, in as few calls as are safe. A long job goes alone, and so needs no rows."""
    call: Jobs = []
    total = 0
    for job in jobs:
        _, description = job
        length = sum(map(len, description.values()))
        if length > LONGEST_IN_COMPANY:
            yield [job]
            continue
        if total + length > LONGEST_CALL:
            yield call
            call = []
            total = 0
        call.append(job)
        total += length
    if call:
        yield call


class Submitter:
    """The sender of one batch of jobs."""

    def __init__(self, client: ScheddClient, factories: bool, with_own_proxy: set[str], *, spool: bool = False) -> None:
        self._client = client
        self._factories = factories and not spool
        self._spool = spool
        self._unspooled: Any = None  # The result of the last submit, until its inputs are sent.
        self._with_own_proxy = with_own_proxy
        self._full = False
        self._unsent: dict[str, None] = {}  # The tokens that have no receipt, and surely no batch job.
        self.last_jobs_of_factories: list[tuple[int, int]] = []

    def submit(self, descriptions: Mapping[str, Description], kinds: Mapping[str, object]) -> Iterator[Receipt]:
        """Both are by token. Jobs of different `kinds` do not share a cluster."""
        clusters: dict[tuple[object, ...], Jobs] = defaultdict(list)
        for token, description in descriptions.items():
            # A cluster's jobs inherit what its first one has and they lack, so they must have the same commands.
            kind = (*description, *map(description.get, _SAME_IN_A_CLUSTER), kinds.get(token))
            clusters[kind].append((token, description))
        self._unsent = dict.fromkeys(descriptions)
        try:
            for alike in clusters.values():
                for jobs in _calls(alike):
                    yield from self._send(jobs)
        except SchedulerError:
            # No need to look for these later, and so no risk that the history cannot tell.
            yield from (Deferred(token, "The schedd did not answer") for token in self._unsent)
            raise

    def _send(self, jobs: Jobs) -> Iterator[Receipt]:
        receipts = self._offer(jobs)
        if receipts is None:
            yield from self._send(jobs[: len(jobs) // 2])
            yield from self._send(jobs[len(jobs) // 2 :])
            return
        for receipt in receipts:
            del self._unsent[receipt.token]
            yield receipt
        if self._unspooled is not None:
            # The jobs are in the queue, whatever becomes of this.
            result, self._unspooled = self._unspooled, None
            self._client.once("sending the inputs", lambda schedd: schedd.spool(result))

    def _offer(self, jobs: Jobs) -> Sequence[Receipt] | None:
        """None asks for the jobs to be sent in halves, to find how many fit or which is at fault."""
        tokens = [token for token, _ in jobs]
        if self._full:
            return [Deferred(token, _IS_FULL) for token in tokens]
        try:
            result = self._client.once("submitting", lambda schedd: self._call(schedd, [job for _, job in jobs]))
        except NotImplementedError as error:  # The built-in schedd lacks some of what a submit file can ask for.
            return [Refused(tokens[0], str(error))] if len(tokens) == 1 else None
        except SchedulerError as error:
            message = str(error)
            if any(refusal.search(message) for refusal in (_FULL, _TOO_MANY, _BAD_JOB, _BY_POLICY)):
                return self._after_refusal(message, tokens)
            if not _UNREACHED.search(message):
                for token in tokens:
                    del self._unsent[token]
            raise
        if self._spool:
            self._unspooled = result
        cluster = result.cluster()
        first_proc = max(result.first_proc(), 0)
        if self._is_factory(len(jobs)):
            self.last_jobs_of_factories.append((cluster, len(jobs) - 1))
        return [Accepted(token, f"{cluster}.{proc}") for proc, token in enumerate(tokens, first_proc)]

    def _after_refusal(self, message: str, tokens: Sequence[str]) -> Sequence[Receipt] | None:
        full = bool(_FULL.search(message))
        if not full and _SHARED_FAULT.search(message) and tokens[0] not in self._with_own_proxy:
            return [Declined(token, f"The agent's credentials were refused: {message}") for token in tokens]
        if len(tokens) > 1:
            return None
        (token,) = tokens
        if full:
            self._full = True
            return [Deferred(token, _IS_FULL)]
        reason = f"HTCondor refused it: {message.removeprefix('submitting failed: ')}"
        if _BAD_JOB.search(message):
            return [Refused(token, reason)]
        return [Declined(token, reason)]

    def _is_factory(self, size: int) -> bool:
        return self._factories and size >= FACTORY_FROM

    def _call(self, schedd: Any, jobs: list[Description]) -> Any:
        options = {"spool": True} if self._spool else {}
        commands = dict(jobs[0])
        varying = [key for key in commands if len(set(map(itemgetter(key), jobs))) > 1]
        if not varying:
            return schedd.submit(older_htcondor.description(commands), **options)
        columns = [(_column_name(index), key) for index, key in enumerate(varying)]
        commands |= {key: f"$({column})" for column, key in columns}
        if "initialdir" in varying:
            # A factory takes a folder that starts with a macro for a relative one.
            commands["initialdir"] = "/" + commands["initialdir"]
            jobs = [job | {"initialdir": job["initialdir"].removeprefix("/")} for job in jobs]
        if self._is_factory(len(jobs)):
            commands["max_materialize"] = str(len(jobs))
        rows = ({column: job[key] for column, key in columns} for job in jobs)
        return schedd.submit(older_htcondor.description(commands), itemdata=rows, **options)
