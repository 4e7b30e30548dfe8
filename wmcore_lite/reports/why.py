"""The report behind `why`: why jobs are not running, and what would lift it. Like jobs are judged once."""

import shlex
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from wmcore_lite.agent.core import Agent
from wmcore_lite.errors import SchedulerError
from wmcore_lite.jobs import codes
from wmcore_lite.jobs.states import State
from wmcore_lite.plugin import Attempt, Obstacle, Status
from wmcore_lite.policy.outcomes import OutcomeKind
from wmcore_lite.policy.profile import Profile
from wmcore_lite.policy.stranding import no_site_reason
from wmcore_lite.policy.timeouts import lingering_limit
from wmcore_lite.reports.jobs import is_unconfirmed, reason_of
from wmcore_lite.reports.logs import standard_error
from wmcore_lite.reports.result import Result
from wmcore_lite.reports.why_blocked import BlockedAnswers, is_blocked
from wmcore_lite.reports.why_waiting import Answer, Outlook, WaitingJobs, command_to_give, outage
from wmcore_lite.store.reports import JobRow
from wmcore_lite.wording import clause, in_words, timestamp

MOST_IDS = 20
MOST_TAILS = 100
# Stands for the jobs in a remedy, until it is known which share the answer. No name can hold a NUL.
_THESE_JOBS = "\0jobs"


class Explanation(Result, frozen=True, kw_only=True):
    """One answer of `why`, for so many `jobs`, of which `ids` are the first 20. `remedy` is a command that lifts it."""

    jobs: int
    ids: tuple[int, ...]
    state: str
    outlook: str
    cause: str
    remedy: str | None
    # If the first of the jobs has failed: the file of its standard error, and the last lines of that.
    stderr: str | None = None
    tail: tuple[str, ...] = ()


def explain(agent: Agent, rows: Sequence[JobRow], workflow: str | None) -> list[Explanation]:
    """One for each distinct answer, the gravest and largest first."""
    explainer = _Explainer(agent, rows)
    groups: dict[tuple[str, Answer], list[int]] = defaultdict(list)
    for row in rows:
        groups[row.state, explainer.answer(row)].append(row.id)
    resubmittable = {row.id for row in rows if _is_resubmittable(row)}
    explanations = [
        Explanation(
            jobs=len(ids),
            ids=tuple(ids[:MOST_IDS]),
            state=state,
            outlook=answer.outlook.value,
            cause=answer.cause,
            remedy=answer.remedy and answer.remedy.replace(_THESE_JOBS, _target(ids, workflow, resubmittable)),
        )
        for (state, answer), ids in groups.items()
    ]
    gravity = [outlook.value for outlook in Outlook]
    explanations.sort(key=lambda each: (-gravity.index(each.outlook), -each.jobs))
    failures = {row.id: row for row in rows if row.error_code and row.state in (State.FAILED, State.WAITING)}
    with_tails = [_with_tail(agent, each, failures.get(each.ids[0])) for each in explanations[:MOST_TAILS]]
    return with_tails + explanations[MOST_TAILS:]


def _with_tail(agent: Agent, explanation: Explanation, failure: JobRow | None) -> Explanation:
    if failure is None:
        return explanation
    stderr, tail = standard_error(agent, failure.id, failure.attempts)
    return replace(explanation, stderr=stderr, tail=tail)


def _is_resubmittable(row: JobRow) -> bool:
    being_killed = row.ordered is not None and row.ordered.kind is OutcomeKind.KILL
    return being_killed or row.not_before is not None or row.state in (State.FAILED, State.KILLED)


def _target(ids: Sequence[int], workflow: str | None, resubmittable: set[int]) -> str:
    """How a command names these jobs: by their workflow only if that would take no other job."""
    if workflow is not None and resubmittable == set(ids):
        return f"--workflow {shlex.quote(workflow)}"
    return " ".join(map(str, ids))


class _Explainer:
    """Answers for a set of jobs. Details that would set each job apart are given only for a job that is alone."""

    def __init__(self, agent: Agent, rows: Sequence[JobRow]) -> None:
        self._agent = agent
        self._alone = len(rows) == 1
        self._steering = agent.steering()
        self._profiles = agent.store.profiles.get(row.profile for row in rows)
        self._last_cool_off = max((row.not_before or 0 for row in rows), default=0)
        self._outages = {
            name: outage(name, f" since {timestamp(record.problem_since)}: {record.problem}")
            for name, record in agent.backend_records().items()
            if record.problem
        }
        self._obstacles = self._ask_schedulers(rows)
        self._waiting = WaitingJobs(agent, rows, self._outages, _THESE_JOBS)
        self._blocked = BlockedAnswers(agent, rows) if any(map(is_blocked, rows)) else None

    def _ask_schedulers(self, rows: Sequence[JobRow]) -> dict[int, Obstacle]:
        """By job, for those that are pending."""
        pending = (row.id for row in rows if row.status == Status.PENDING and not row.ordered)
        by_backend: dict[str, list[Attempt]] = defaultdict(list)
        for live in self._agent.store.live.of_jobs(pending):
            if live.status is Status.PENDING:
                by_backend[live.backend].append(live)
        obstacles: dict[int, Obstacle] = {}
        for name, attempts in by_backend.items():
            try:
                found = self._agent.backend(name).plugin.explain(attempts)
            except SchedulerError as error:
                if not self._agent.other_owner():  # Another user may simply lack the owner's access.
                    self._outages.setdefault(name, outage(name, f": {error}"))
            else:
                obstacles |= {each.job_id: found[each.token] for each in attempts if each.token in found}
        return obstacles

    def answer(self, row: JobRow) -> Answer:
        answer = self._answer(row)
        # There, WMAgent's tools change jobs, and ours would be refused.
        if self._agent.config.submit.under_wmagent and str(answer.remedy).startswith("wmlite "):
            return answer._replace(remedy=None)
        return answer

    def _answer(self, row: JobRow) -> Answer:
        profile = self._profiles[row.profile]
        if row.state == State.SUCCEEDED:
            return Answer(Outlook.FINE, "It has succeeded")
        if row.state in (State.FAILED, State.KILLED):
            return self._ended(row, profile)
        if row.status == Status.LEAVING and row.ended_at is None:
            return self._lingering(row, profile)
        if row.ordered or row.absent_since is not None or is_unconfirmed(row):
            return self._unsettled(row, profile)
        if row.state == State.RUNNING:
            return self._running(row)
        if row.state == State.PENDING:
            return self._pending(row, profile)
        if self._blocked and is_blocked(row):
            return self._blocked.answer(row)
        if row.pre == "due" and self._steering.pause_of(profile.task) is None:
            return Answer(Outlook.NOT_NOW, "It waits for its pre command")
        if row.not_before and not self._steering.is_stranded(profile, row.estimates):
            return self._cooling_off(row)
        return self._waiting.answer(row)

    def _ended(self, row: JobRow, profile: Profile) -> Answer:
        target = _THESE_JOBS
        if self._steering.kill_of(profile.task) and profile.task.workflow:  # Or they would be killed again.
            target = f"--workflow {shlex.quote(profile.task.workflow)}"
        cause = str(row.reason)
        if row.error_code == codes.HELD_TIMEOUT and not self._alone:
            cause = "It lacked an output, or was held for too long"
        if f"code {row.error_code}" not in cause:
            cause = f"It ended with {row.error_code}: {cause}"
        return Answer(Outlook.NEVER, cause, f"wmlite resubmit {target}")

    def _lingering(self, row: JobRow, profile: Profile) -> Answer:
        """Its batch job is on its way out. If the agent removed it, the reason for that comes first."""
        leaving = self._leaving()
        if row.ordered is None:
            return leaving
        reason = row.ordered.reason
        if row.ordered.code == codes.HELD_TIMEOUT and not self._alone:
            reason = "It was held for too long"
        reasons = [reason]
        answer = leaving
        if self._will_be_stranded(row, profile):
            answer = self._waiting.answer(row)
            if reason == no_site_reason(
                self._steering.blocks(profile, row.estimates)
            ):  # The answer says so more fully.
                reasons = []
            reasons.append(answer.cause)
        return answer._replace(cause=". ".join(map(clause, [*reasons, leaving.cause])))

    def _will_be_stranded(self, row: JobRow, profile: Profile) -> bool:
        """Whether it is being withdrawn, and then has no site to wait for."""
        withdrawn = row.ordered is not None and row.ordered.kind is OutcomeKind.REQUEUE
        return withdrawn and self._steering.is_stranded(profile, row.estimates)

    def _leaving(self) -> Answer:
        cause = "Its batch job has been removed, and has not left the queue yet"
        limit = lingering_limit(self._agent.config)
        if not limit:
            return Answer(Outlook.HELD_BACK, cause, "set timeouts.held in the config, after which it is forced out")
        return Answer(Outlook.NOT_NOW, f"{cause}. After {in_words(limit)} it is forced out, if the scheduler allows")

    def _unsettled(self, row: JobRow, profile: Profile) -> Answer:
        """The scheduler has yet to confirm something, perhaps because it is down."""
        causes = [str(reason_of(row)), *(answer.cause for answer in self._outages.values())]
        cause = ". ".join(map(clause, causes[:2]))
        if self._will_be_stranded(row, profile):
            return self._waiting.answer(row)._replace(cause=cause)
        return Answer(Outlook.NOT_NOW, cause)

    def _running(self, row: JobRow) -> Answer:
        if not row.has_live_attempt:
            return Answer(Outlook.FINE, "Its attempt has ended, and its post command runs")
        if row.reason:
            return Answer(Outlook.FINE, f"It is running. {row.reason}")
        if self._alone and row.site:
            return Answer(Outlook.FINE, f"It is running at {row.site}")
        return Answer(Outlook.FINE, "It is running")

    def _pending(self, row: JobRow, profile: Profile) -> Answer:
        if row.status == Status.HELD:
            return self._held(row)
        if self._steering.is_stranded(profile, row.estimates):
            return self._waiting.answer(row)
        obstacle = self._obstacles.get(row.id)
        if obstacle and obstacle.lasting and self._steering.reopens_at(profile, row.estimates):
            return self._waiting.kept_from_sites(profile, row.estimates, "Only a closed site may have a machine for it")
        if obstacle:
            remedy = obstacle.option and command_to_give(profile, obstacle.option, _THESE_JOBS)
            return Answer(Outlook.NEVER if obstacle.lasting else Outlook.NOT_NOW, obstacle.reason, remedy)
        if row.backend in self._outages:
            return self._outages[row.backend]
        return Answer(Outlook.NOT_NOW, row.reason or "It waits its turn in the scheduler")

    def _held(self, row: JobRow) -> Answer:
        if row.lasting:
            return Answer(Outlook.NEVER, str(row.reason))
        batch_id = "BATCH_ID"
        if self._alone:
            batch_id = shlex.quote(str(row.batch_id))
        command = self._agent.backend(str(row.backend)).plugin.release_command
        outlook = Outlook.HELD_BACK if row.by_person else Outlook.NOT_NOW
        return Answer(outlook, row.reason or "It is held", command and f"{command} {batch_id}")

    def _cooling_off(self, row: JobRow) -> Answer:
        cause = f"It cools off until {timestamp(self._last_cool_off)}"
        if self._alone:
            cause += f" ({row.reason})"
        elif row.error_code is None:  # Trouble at a site, which jobs share, and which someone must mend.
            cause += f" at the latest ({row.reason})"
        else:
            cause += " at the latest"
        return Answer(Outlook.NOT_NOW, cause, f"wmlite resubmit {_THESE_JOBS}")
