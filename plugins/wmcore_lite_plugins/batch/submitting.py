"""Sends jobs of one shape as one array, to whichever of its queues will take it."""

import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from wmcore_lite.errors import SchedulerError
from wmcore_lite.parameters.settings import Settings, Sites
from wmcore_lite.plugin import Accepted, Declined, Deferred, Receipt, Refused, Submission
from wmcore_lite_plugins.batch import wrapper
from wmcore_lite_plugins.batch.commands import NotStartedError
from wmcore_lite_plugins.batch.dialect import ArrayRequest, Dialect, Rejection, Why
from wmcore_lite_plugins.batch.journal import Journal, SentJobs
from wmcore_lite_plugins.batch.ledger import Ledger
from wmcore_lite_plugins.batch.names import label_for
from wmcore_lite_plugins.batch.tasks import task

# Half of what Slurm takes by default.
LONGEST_SCRIPT = 2_000_000
# A command that fails after this long has more likely given up waiting than been refused.
SLOWEST_REFUSAL_SECONDS = 8
_NOT_ABOUT_A_QUEUE = (Why.UNREACHED, Why.FULL)

Answer = list[str] | Rejection


class _Shape(NamedTuple):
    """All that the jobs of one array must have in common, since its request is made from the first of them."""

    settings: Settings
    label: str
    group: int | None  # Set where an edit reaches a whole array, whose jobs must then be steered alike.


class Submitter:
    """The sender of one batch of jobs."""

    def __init__(
        self, dialect: Dialect, ledger: Ledger, journal: Journal, queues_for: Callable[[Sites], Sequence[str]]
    ) -> None:
        self._dialect = dialect
        self._ledger = ledger
        self._journal = journal
        self._queues_for = queues_for
        self._halt: Rejection | None = None

    def submit(self, submissions: Sequence[Submission]) -> Iterator[Receipt]:
        shapes: dict[_Shape, list[Submission]] = defaultdict(list)
        for each in submissions:
            urls = [path for path in each.payload.input_files if "://" in path]
            targets = [path for path in each.payload.remaps.values() if "://" in path]
            if targets:
                yield Refused(each.token, f"Its transfer_output_remaps has the URL {targets[0]}, which needs HTCondor")
            elif urls:
                yield Refused(each.token, f"Its input {urls[0]} is a URL, which only HTCondor can fetch")
            else:
                shapes[self._shape_of(each)].append(each)
        largest = self._dialect.options.largest_array
        for alike in shapes.values():
            for start in range(0, len(alike), largest):
                yield from self._send(alike[start : start + largest])
        if self._halt and self._halt.why is Why.UNREACHED:
            raise SchedulerError(self._halt.message)

    def _shape_of(self, submission: Submission) -> _Shape:
        group = None if self._dialect.edits_tasks else submission.group
        return _Shape(submission.settings, label_for(submission.job.workflow), group)

    def _send(self, jobs: Sequence[Submission]) -> Iterator[Receipt]:
        try:
            answer = self._halt or self._offer(jobs)
        except NotStartedError as error:
            answer = Rejection(Why.UNREACHED, str(error))
        except SchedulerError as error:
            # These get no receipt, and so are looked up. The rest are not tried.
            self._halt = Rejection(Why.UNREACHED, str(error))
            return
        if not isinstance(answer, Rejection):
            yield from (Accepted(job.token, batch_id) for job, batch_id in zip(jobs, answer, strict=True))
        elif answer.why in (Why.ARRAY_TOO_LARGE, Why.FULL) and len(jobs) > 1 and not self._halt:
            yield from self._send(jobs[: len(jobs) // 2])
            yield from self._send(jobs[len(jobs) // 2 :])
        elif answer.why in (Why.BAD_JOB, Why.ARRAY_TOO_LARGE):
            yield from (Refused(job.token, f"The scheduler refused it: {answer.message}") for job in jobs)
        elif answer.why in (Why.AT_LIMIT, Why.UNKNOWN, Why.BAD_QUEUE):
            reason = f"The scheduler refused it: {answer.message}"
            yield from (Declined(job.token, reason, full=answer.why is Why.AT_LIMIT) for job in jobs)
        else:
            self._halt = answer
            yield from (Deferred(job.token, answer.message) for job in jobs)

    def _offer(self, jobs: Sequence[Submission]) -> Answer:
        dialect = self._dialect
        settings = jobs[0].settings
        tokens = [job.token for job in jobs]
        prologue = dialect.options.prologue
        tasks = [task(job, has_prologue=bool(prologue)) for job in jobs]
        script = wrapper.script(tasks, dialect.variables, self._ledger.runs, dialect.sites_by_queue, prologue)
        if len(script) > LONGEST_SCRIPT:
            return Rejection(Why.ARRAY_TOO_LARGE, "its script would be too long")
        queues = self._queues_for(settings.sites)
        if not queues:
            return Rejection(Why.UNKNOWN, "none of its sites has a queue now")
        request = ArrayRequest(
            name=self._ledger.name_for(tokens),
            label=label_for(jobs[0].job.workflow),
            script=script,
            count=len(jobs),
            queues=queues,
            priority=settings.priority,
            resources=settings.resources,
        )
        answer = self._try_its_queues(request, tokens)
        if not isinstance(answer, Rejection):
            self._journal.note_sent(SentJobs(request.name, tokens, [job.job.id for job in jobs], answer))
        return answer

    def _try_its_queues(self, request: ArrayRequest, tokens: Sequence[str]) -> Answer:
        """A scheduler may refuse a whole list for one queue on it, or take no lists at all."""
        rejections: list[Rejection] = []
        for queues in self._choices(request):
            answer = self._submit(replace(request, queues=queues), tokens)
            if not isinstance(answer, Rejection) or answer.why in _NOT_ABOUT_A_QUEUE:
                return answer
            if answer.why is Why.ARRAY_TOO_LARGE and len(queues) > 1:
                return answer
            if len(queues) == 1:
                rejections.append(answer)
        return min(rejections, key=lambda rejection: rejection.why.value)

    def _choices(self, request: ArrayRequest) -> Iterator[Sequence[str]]:
        """All its queues; then those that pass a trial; then each alone."""
        alone = in_turn(request.queues, request.name)
        if self._dialect.takes_several_queues and len(alone) > 1:
            yield request.queues
            passed = [queue for queue in request.queues if self._dialect.would_take(replace(request, queues=[queue]))]
            if 1 < len(passed) < len(alone):
                yield passed
            alone.sort(key=lambda queue: queue not in passed)
        yield from ([queue] for queue in alone)

    def _submit(self, request: ArrayRequest, tokens: Sequence[str]) -> Answer:
        started = time.monotonic()
        answer = self._dialect.submit(request)
        if not isinstance(answer, Rejection) or answer.why not in (Why.UNKNOWN, Why.FULL):
            return answer
        # Words that we do not know prove nothing, so the scheduler must answer, and not have the job.
        slow = time.monotonic() - started > SLOWEST_REFUSAL_SECONDS
        try:
            queued = slow or self._dialect.named(request.full_name) or any(map(self._ledger.run_of, tokens))
        except SchedulerError as error:
            raise SchedulerError(f"{answer.message}; {error}") from error
        if queued:
            raise SchedulerError(answer.message)
        return answer


def in_turn(queues: Sequence[str], name: str) -> list[str]:
    """The name picks where to start, which spreads jobs with nothing to remember."""
    start = zlib.crc32(name.encode()) % len(queues)
    return [*queues[start:], *queues[:start]]
