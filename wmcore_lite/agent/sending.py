"""Submits jobs: the attempt is committed first, so that whatever happens next it can be looked up."""

import errno
import logging
import os
from collections.abc import Sequence

from msgspec.structs import replace

from wmcore_lite.agent import settling
from wmcore_lite.agent.backend import Backend
from wmcore_lite.agent.folders import Preparer, job_folder
from wmcore_lite.agent.planning import Pick
from wmcore_lite.errors import ConfigError
from wmcore_lite.jobs import codes
from wmcore_lite.jobs.job import Job
from wmcore_lite.parameters.payload import payload_of
from wmcore_lite.plugin import Accepted, Deferred, Receipt, Refused, Submission
from wmcore_lite.policy.endings import Ending, Verdict
from wmcore_lite.store.attempts import Claim, Opened

log = logging.getLogger(__name__)

_PATH_FAULTS = (errno.EEXIST, errno.ENOTDIR, errno.ENOENT, errno.EACCES, errno.EPERM, errno.ENAMETOOLONG)


def headroom(backend: Backend) -> int | None:
    room = backend.plugin.capacity(backend.store.attempts.count_submitted(backend.name))
    return None if room is None else max(0, room)


def send(backend: Backend, picks: Sequence[Pick]) -> list[Receipt]:
    store = backend.store
    _check_configured_files(backend, picks)
    now = backend.clock.now()
    with store.transaction():
        ids = store.settings.ids(pick.settings for pick in picks)
        claims = [Claim(pick.job, pick.profile, pick.site, ids[pick.settings]) for pick in picks]
        opened = store.attempts.open(backend.name, claims, now)
    settings = {number: value for value, number in ids.items()}
    specs, preparer = store.jobs.specs(attempt.job for attempt in opened), Preparer()
    submissions: list[Submission] = []
    receipts: list[Receipt] = []
    for attempt in opened:
        job = _at_retry(specs[attempt.job], attempt)
        payload = payload_of(job, backend.config.submit, _folder(backend, job), attempt.number)
        submission = Submission(
            token=attempt.token, group=attempt.profile, job=job, settings=settings[attempt.settings], payload=payload
        )
        if backend.plugin.runs_payloads and (refusal := _prepare(submission, preparer)):
            receipts.append(refusal)
        else:
            submissions.append(submission)
    try:
        for receipt in backend.plugin.submit(submissions) if submissions else ():
            receipts.append(receipt)
    finally:
        _record(backend, receipts)
    return receipts


def _check_configured_files(backend: Backend, picks: Sequence[Pick]) -> None:
    """A slip in the config must hold jobs back, and not fail them all."""
    options = backend.config.submit
    for key in ("executable", "unpacker", "proxy") if backend.plugin.runs_payloads else ():
        if (path := getattr(options, key)) and not os.path.exists(path):
            jobs = backend.store.jobs.specs(pick.job for pick in picks).values()
            if key != "executable" or any(job.executable is None for job in jobs):
                raise ConfigError(f"submit.{key}: {path} does not exist; jobs wait until it does")


def _at_retry(job: Job, attempt: Opened) -> Job:
    return job if job.retry_count == attempt.retry_count else replace(job, retry_count=attempt.retry_count)


def _folder(backend: Backend, job: Job) -> str | None:
    if backend.plugin.runs_payloads or (job.cache_dir and os.path.isdir(job.cache_dir)):
        return job_folder(backend.config, job)
    return None


def _prepare(submission: Submission, preparer: Preparer) -> Receipt | None:
    job, payload = submission.job, submission.payload
    if fault := preparer.fault(payload, job):
        return Refused(submission.token, fault)
    try:
        preparer.make(payload.folder or ".")
    except OSError as error:
        receipt = Refused if job.cache_dir and error.errno in _PATH_FAULTS else Deferred
        return receipt(submission.token, f"Its folder {payload.folder} cannot be made: {error.strerror}")
    return None


def _record(backend: Backend, receipts: Sequence[Receipt]) -> None:
    backend.store.attempts.confirm([r for r in receipts if isinstance(r, Accepted)], backend.clock.now())
    refused = {
        r.token: Ending(Verdict.FAIL, r.reason, codes.SUBMIT_REFUSED) for r in receipts if isinstance(r, Refused)
    }
    deferred = {r.token: Ending(Verdict.REQUEUE, r.reason) for r in receipts if isinstance(r, Deferred)}
    settling.close_absent(backend, refused | deferred)
    for what, endings in (("refused", refused), ("put off", deferred)):
        if endings:
            log.warning("%s: %d job(s) %s: %s", backend.name, len(endings), what, next(iter(endings.values())).reason)
