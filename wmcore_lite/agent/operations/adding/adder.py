"""One `add`, a batch of jobs at a time."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from wmcore_lite.agent import features, intake
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.intake import Intake
from wmcore_lite.agent.operations import rule_changes
from wmcore_lite.agent.operations.adding.numbering import Numbering
from wmcore_lite.agent.operations.adding.ordering import in_order
from wmcore_lite.agent.operations.adding.parents import ParentFinder
from wmcore_lite.batches import batches
from wmcore_lite.errors import InvalidJobError
from wmcore_lite.jobs.entries import Entry
from wmcore_lite.jobs.job import Job
from wmcore_lite.jobs.parsing import JobParser
from wmcore_lite.jobs.sources import JobSource
from wmcore_lite.jobs.states import State
from wmcore_lite.plugin import ATTRIBUTES
from wmcore_lite.wording import counted, some

log = logging.getLogger(__name__)

_NAME_TAKEN = (
    "{name!r} is stored as job {id}, which differs. For another run give another --workflow; "
    "to correct that job, use `add --replace`"
)
_NOT_REPLACEABLE = "the stored job cannot be replaced: it is active, has been purged, or was given just before"

# An entry, after its place in the source.
_Placed = tuple[int, Entry]


@dataclass
class Stored:
    """The result of adding a source: how many jobs were new, known and replaced, and the ids of them all."""

    added: int = 0
    known: int = 0
    replaced: int = 0
    ids: list[int] = field(default_factory=list)


class Adder:
    """The storing of one source's jobs.

    Those that have parents are kept until the rest are stored. A task is then whole before any job waits for it.
    """

    def __init__(self, agent: Agent, source: JobSource, *, dry_run: bool, replace: bool) -> None:
        self._agent = agent
        self._source = source
        self._dry_run = dry_run
        self._replace = replace
        self._numbering = Numbering(agent.store, dry_run=dry_run)
        self._parents = ParentFinder(agent.store, dry_run=dry_run)
        self._stored = Stored()
        self._children: list[_Placed] = []
        self._fingerprints: dict[int, bytes] = {}  # A dry run keeps them from batch to batch, as the store would.
        self._taken: set[int] = set()  # Kept only to replace.
        self._replaced_successes: list[int] = []
        self._refusals_noted = 0
        self._warned: set[tuple[str, str]] = set()
        self._backends = agent.backends()

    def add_all(self, parser: JobParser) -> Stored:
        for batch in batches(self._without_parents(parser), intake.BATCH):
            self._store(batch)
        if self._children:
            for batch in batches(self._children_in_order(), intake.BATCH):
                self._store(batch)
        if self._replaced_successes:
            message = "%s had succeeded before the correction, and run again only by `resubmit --again`: %s"
            log.warning(message, counted(len(self._replaced_successes)), some(self._replaced_successes))
        self._stored.ids = list(filter(None, self._stored.ids))
        return self._stored

    def _without_parents(self, parser: JobParser) -> Iterator[_Placed]:
        for placed in enumerate(self._source.entries(parser)):
            self._stored.ids.append(0)
            if placed[1].job.after:
                self._children.append(placed)
            else:
                yield placed

    def _children_in_order(self) -> list[_Placed]:
        jobs = self._numbering.recognised([entry.job for _, entry in self._children])
        self._note_refusals()
        order = in_order(self._agent.store, jobs, self._parents.unstored_names(), replace=self._replace)
        for number, problem in order.in_cycles.items():
            _, entry = self._children[number]
            self._source.refuse(entry.refused("after", problem))
        return [self._children[number] for number in order.sound]

    def _store(self, entries: Sequence[_Placed]) -> None:
        store = self._agent.store
        if not self._dry_run:
            self._agent.begin_writing()
            self._fingerprints.clear()
        with self._source.telling_afterwards(), store.transaction(commit=not self._dry_run):
            self._store_limits()
            jobs = self._numbering.numbered([entry.job for _, entry in entries])
            self._fingerprints |= store.jobs.fingerprints(job.id for job in jobs if job.id not in self._fingerprints)
            self._parents.look_up(jobs)
            batch = intake.Batch(self._agent, self._fingerprints)
            for (place, entry), job in zip(entries, jobs, strict=True):
                try:
                    self._take(batch, job, has_own_id=bool(entry.job.id))
                except InvalidJobError as error:
                    self._source.refuse(entry.refused(error.field, error.problem))
                else:
                    self._stored.ids[place] = job.id
            batch.store()
            self._numbering.note_stored()

    def _store_limits(self) -> None:
        """An operator's own limit outranks the file's, when that is only added again."""
        while self._source.limits:
            workflow, task, most = self._source.limits.pop()
            if self._replace or rule_changes.max_active(self._agent, workflow, task) is None:
                rule_changes.edit(self._agent, workflow, task, max_active=most)

    def _take(self, batch: intake.Batch, job: Job, *, has_own_id: bool) -> None:
        replaces = self._replace and batch.differs(job)
        parents = None
        if replaces or batch.is_new(job):
            self._check_backends(job)
            if job.after:
                self._note_refusals()
                parents = self._parents.parents_of(job)
        if replaces:
            if job.id in self._taken or not self._agent.store.jobs.replaceable([job.id]):
                raise InvalidJobError("id" if has_own_id else "name", _NOT_REPLACEABLE)
            batch.take_in_place(job, parents)
            self._stored.replaced += 1
            self._replaced_successes += self._agent.store.reports.job_ids(ids=[job.id], states=[State.SUCCEEDED])
        else:
            self._count(job, batch.take(job, parents), has_own_id)
        if self._replace:
            self._taken.add(job.id)
        if job.after or self._dry_run:
            self._parents.note_accepted(job)

    def _count(self, job: Job, result: Intake, has_own_id: bool) -> None:
        if result is Intake.ADDED:
            self._stored.added += 1
        elif result is Intake.KNOWN:
            self._stored.known += 1
        elif has_own_id:
            raise InvalidJobError("id", intake.ID_TAKEN)
        else:
            raise InvalidJobError("name", _NAME_TAKEN.format(name=job.name, id=job.id))

    def _note_refusals(self) -> None:
        for refusal in self._source.refusals[self._refusals_noted :]:
            self._parents.note_refused(refusal)
        self._refusals_noted = len(self._source.refusals)

    def _check_backends(self, job: Job) -> None:
        """Refuse a job that no backend could run, and warn of what one would leave out."""
        if not features.needs_any(job):
            return
        lacking = [features.lacking(job, backend.plugin) for backend in self._backends]
        if all(lacking):
            raise InvalidJobError(str(lacking[0]), features.lack_in_words(str(lacking[0]), self._backends[0].name))
        for backend in self._backends:
            for feature in filter(features.is_harmless, features.unsupported(job, backend.plugin)):
                if (backend.name, feature) not in self._warned:
                    self._warned.add((backend.name, feature))
                    shown = f"the attribute {some(list(job.attributes), 3)}" if feature == ATTRIBUTES else feature
                    log.warning("%s has no effect on the backend %s", shown, backend.name)
