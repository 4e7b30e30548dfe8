"""Submits jobs: the attempt is committed first, so that whatever happens next it can be looked up."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from wmcore_lite.agent import features
from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.cycle import copies, outcomes
from wmcore_lite.agent.cycle.parent_outputs import ParentOutputs
from wmcore_lite.agent.cycle.placing import active_limits
from wmcore_lite.agent.cycle.planning import Pick
from wmcore_lite.agent.cycle.preparing import Preparer
from wmcore_lite.agent.cycle.tracking import UNSENT_KEPT_SECONDS
from wmcore_lite.agent.folders import job_folder
from wmcore_lite.agent.ownership import note_submitter
from wmcore_lite.errors import ConfigError, SchedulerError, StoreError, WmliteError
from wmcore_lite.jobs import codes
from wmcore_lite.jobs.job import Job
from wmcore_lite.parameters.payload import Payload, payload_of
from wmcore_lite.plugin import Accepted, Declined, Deferred, Receipt, Refused, Submission
from wmcore_lite.policy.outcomes import Outcome, OutcomeKind
from wmcore_lite.policy.steering import Steering
from wmcore_lite.store.attempts import Claim, Opened
from wmcore_lite.store.refusals import Refusal, RefusalKind

log = logging.getLogger(__name__)

DAMAGED = "Its stored record is damaged. Add its job file again, and then resubmit it"
ADOPTED = "It has left the queue. WMAgent's own plugin sent it, so only WMAgent can send it again"


@dataclass
class Sent:
    """What became of one batch. The sets hold job ids."""

    accepted: set[int] = field(default_factory=set)
    in_doubt: set[int] = field(default_factory=set)
    declined: set[int] = field(default_factory=set)
    not_taken: set[int] = field(default_factory=set)  # All but those that were accepted, or have failed.
    deferred: str | None = None  # Why the backend takes no more.
    error: WmliteError | None = None
    config_error: ConfigError | None = None


def headroom(backend: Backend) -> int | None:
    """How many more jobs the backend takes. None if it has no limit."""
    room = backend.plugin.capacity(backend.store.live.count_submitted(backend.name))
    return None if room is None else max(0, room)


def send(backend: Backend, steering: Steering, picks: Sequence[Pick]) -> Sent:
    """Submit one batch, and store what became of each job."""
    opened = _open_attempts(backend, steering, picks)
    preparer = Preparer(backend.config)
    submissions, receipts = _prepare(backend, opened, {pick.job: pick for pick in picks}, preparer)
    error = None
    try:
        if submissions:
            # One at a time, so that the receipts that come before an error are kept.
            for receipt in backend.plugin.submit(submissions):
                receipts.append(receipt)
    except StoreError:
        raise
    except WmliteError as raised:
        error = raised
    except Exception as raised:  # It may come from one odd job, which must not stop the others.
        log.exception("%s: unexpected error", backend.name)
        error = SchedulerError(f"{type(raised).__name__}: {raised}")
    finally:
        sent = _record(backend, opened, receipts, error)
    sent.config_error = preparer.config_error
    return sent


def _open_attempts(backend: Backend, steering: Steering, picks: Sequence[Pick]) -> list[Opened]:
    """Commit an attempt for each pick."""
    store = backend.store
    now = backend.clock.now()
    with store.transaction():
        copies.hold_back_their_jobs(backend)
        note_submitter(store)
        picks = _within_limits(backend, steering, picks)
        placement_ids = store.placements.ids(pick.placement for pick in picks)
        claims = [_claim(pick, placement_ids[pick.placement]) for pick in picks]
        return store.attempts.open(backend.name, claims, now)


def _within_limits(backend: Backend, steering: Steering, picks: Sequence[Pick]) -> Sequence[Pick]:
    """Another backend may have sent jobs of the same task since these were planned."""
    limits = active_limits(backend.store, steering)
    if not limits:
        return picks
    profiles = backend.store.profiles.get(pick.profile for pick in picks)
    within = []
    for pick in picks:
        task = profiles[pick.profile].task
        if not limits.reached(task):
            limits.count(task)
            within.append(pick)
    return within


def _claim(pick: Pick, placement_id: int) -> Claim:
    resources = pick.sizing.resources(pick.estimates)
    return Claim(pick.job, pick.profile, pick.estimates, pick.site, placement_id, resources, pick.sizing.digest())


def _prepare(
    backend: Backend, opened: Sequence[Opened], picks: Mapping[int, Pick], preparer: Preparer
) -> tuple[list[Submission], list[Receipt]]:
    """A submission for each attempt that can be sent, and a receipt for each of the others."""
    specs = backend.store.jobs.specs(attempt.job for attempt in opened)
    submissions: list[Submission] = []
    receipts: list[Receipt] = []
    parent_outputs = ParentOutputs(backend)
    for attempt in opened:
        pick = picks[attempt.job]
        if attempt.job not in specs or pick.profile in backend.store.profiles.damaged:
            receipts.append(Refused(attempt.token, DAMAGED))
            continue
        job = _at_retry(specs[attempt.job], attempt)
        if job.adopted:
            receipts.append(Refused(attempt.token, ADOPTED))
            continue
        lacking = features.needs_any(job) and features.lacking(job, backend.plugin)
        if lacking:
            receipts.append(Refused(attempt.token, f"Its {lacking} {features.lack_in_words(lacking, backend.name)}"))
            continue
        if job.parent_outputs and backend.plugin.runs_payloads:
            try:
                job = replace(job, input_files=(*job.input_files, *parent_outputs.of(job)))
            except ValueError as error:
                receipts.append(Refused(attempt.token, str(error)))
                continue
        payload = payload_of(job, backend.config.submit, _folder(backend, job), attempt.number)
        submission = _submission(attempt.token, pick, job, payload)
        receipt = None
        if backend.plugin.runs_payloads:
            receipt = preparer.prepare(submission, attempt.number)
        if receipt:
            receipts.append(receipt)
        else:
            submissions.append(submission)
    return submissions, receipts


def _submission(token: str, pick: Pick, job: Job, payload: Payload) -> Submission:
    rounded = pick.sizing.rounded(pick.estimates)
    settings = pick.placement.with_resources(pick.sizing.needs(rounded))
    group = abs(hash((pick.profile, *rounded)))
    return Submission(token=token, group=group, job=job, settings=settings, payload=payload)


def _at_retry(job: Job, attempt: Opened) -> Job:
    """The job with this attempt's retry count."""
    if job.retry_count == attempt.retry_count:
        return job
    return replace(job, retry_count=attempt.retry_count)


def _folder(backend: Backend, job: Job) -> str | None:
    if backend.plugin.runs_payloads or (job.cache_dir and os.path.isdir(job.cache_dir)):
        return job_folder(backend.config, job)
    return None


def _record(backend: Backend, opened: Sequence[Opened], receipts: Sequence[Receipt], error: WmliteError | None) -> Sent:
    """Store the receipts. An attempt that has none stays in doubt."""
    store = backend.store
    now = backend.clock.now()
    job_of = {attempt.token: attempt.job for attempt in opened}
    accepted = [receipt for receipt in receipts if isinstance(receipt, Accepted)]
    refused = [receipt for receipt in receipts if isinstance(receipt, Refused)]
    deferred = [receipt for receipt in receipts if isinstance(receipt, Deferred)]
    declined = [receipt for receipt in receipts if isinstance(receipt, Declined)]
    unanswered = job_of.keys() - {receipt.token for receipt in receipts}
    unsent = {each.token: Outcome(OutcomeKind.FAIL, each.reason, codes.SUBMIT_REFUSED) for each in refused}
    unsent |= {each.token: Outcome(OutcomeKind.REQUEUE, each.reason) for each in deferred}
    unsent |= {each.token: Outcome(OutcomeKind.REQUEUE, each.reason) for each in declined}
    with store.transaction():
        store.attempts.confirm(accepted, now)
        outcomes.close_absent(backend, unsent)
        if error:
            store.attempts.note_submit_error(unanswered, str(error))
        if declined:
            _set_aside(backend, {job_of[each.token]: each for each in declined}, now)
        if declined or deferred:
            store.attempts.forget_unsent((job_of[token] for token in unsent), now - UNSENT_KEPT_SECONDS)
    if refused:
        log.warning("%s: %d job(s) refused: %s", backend.name, len(refused), refused[0].reason)
    if deferred:
        log.warning("%s: %d job(s) put off: %s", backend.name, len(deferred), deferred[0].reason)
    accepted_jobs = {job_of[each.token] for each in accepted}
    refused_jobs = {job_of[each.token] for each in refused}
    return Sent(
        accepted=accepted_jobs,
        in_doubt={job_of[token] for token in unanswered},
        declined={job_of[each.token] for each in declined},
        not_taken=set(job_of.values()) - accepted_jobs - refused_jobs,
        deferred=deferred[0].reason if deferred else None,
        error=error,
    )


def _set_aside(backend: Backend, declined: dict[int, Declined], now: float) -> None:
    refusals = {}
    for job, receipt in declined.items():
        kind = RefusalKind.FULL if receipt.full else RefusalKind.DECLINED
        refusals[job] = Refusal(kind, receipt.reason)
    # They are tried in every cycle, and the log need not say so each time.
    new = refusals.keys() - backend.store.refusals.of_jobs(refusals).keys()
    if new:
        log.warning("%s: %d job(s) wait: %s", backend.name, len(new), refusals[min(new)].reason)
    backend.store.refusals.note(backend.name, refusals, now)
