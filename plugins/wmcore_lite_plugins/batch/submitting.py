"""Sends jobs of one shape as one array."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from wmcore_lite.errors import SchedulerError
from wmcore_lite.parameters.settings import Sites
from wmcore_lite.plugin import Accepted, Deferred, Receipt, Refused, Submission
from wmcore_lite_plugins.batch import wrapper
from wmcore_lite_plugins.batch.commands import NotStartedError
from wmcore_lite_plugins.batch.dialect import Dialect, Rejection, Request, Why
from wmcore_lite_plugins.batch.ledger import Ledger

# Half of what Slurm takes by default.
LONGEST_SCRIPT = 2_000_000


class Submitter:
    def __init__(self, dialect: Dialect, ledger: Ledger, queues_for: Callable[[Sites], Sequence[str]]) -> None:
        self._dialect = dialect
        self._ledger = ledger
        self._queues_for = queues_for
        self._halt: Rejection | None = None

    def submit(self, submissions: Sequence[Submission]) -> Iterator[Receipt]:
        shapes: dict[tuple[object, ...], list[Submission]] = defaultdict(list)
        for each in submissions:
            if urls := [path for path in each.payload.input_files if "://" in path]:
                yield Refused(each.token, f"Its input {urls[0]} is a URL, which only HTCondor can fetch")
            else:
                shapes[each.settings, self._dialect.edits_tasks or each.group].append(each)
        largest = self._dialect.options.largest_array
        for alike in shapes.values():
            for start in range(0, len(alike), largest):
                yield from self._send(alike[start : start + largest])
        if self._halt and self._halt.why is Why.UNREACHED:
            raise SchedulerError(self._halt.message)

    def _send(self, jobs: Sequence[Submission]) -> Iterator[Receipt]:
        try:
            answer = self._halt or self._call(jobs)
        except NotStartedError as error:
            answer = Rejection(Why.UNREACHED, str(error))
        except SchedulerError as error:
            # These get no receipt, and so are looked up. The rest are not tried.
            self._halt = Rejection(Why.UNREACHED, str(error))
            return
        if not isinstance(answer, Rejection):
            yield from (Accepted(job.token, batch_id) for job, batch_id in zip(jobs, answer, strict=True))
        elif answer.why is Why.BAD_JOB or (answer.why is Why.ARRAY_TOO_LARGE and len(jobs) == 1):
            yield from (Refused(job.token, f"The scheduler refused it: {answer.message}") for job in jobs)
        elif len(jobs) > 1 and not self._halt and answer.why is not Why.UNREACHED:
            yield from self._send(jobs[: len(jobs) // 2])
            yield from self._send(jobs[len(jobs) // 2 :])
        else:
            self._halt = answer
            yield from (Deferred(job.token, answer.message) for job in jobs)

    def _call(self, jobs: Sequence[Submission]) -> list[str] | Rejection:
        dialect, settings = self._dialect, jobs[0].settings
        sites = {queue: site for site, queue in dialect.options.queues.items()}
        script = wrapper.script(list(map(wrapper.task, jobs)), dialect.variables, self._ledger.runs, sites)
        if len(script) > LONGEST_SCRIPT:
            return Rejection(Why.ARRAY_TOO_LARGE, "its script would be too long")
        if not (queues := self._queues_for(settings.sites)):
            return Rejection(Why.FULL, "None of its sites has a queue now")
        return dialect.submit(
            Request(
                name=self._ledger.name_for([job.token for job in jobs]),
                script=script,
                count=len(jobs),
                queues=queues,
                priority=settings.priority,
                resources=settings.resources,
            )
        )
