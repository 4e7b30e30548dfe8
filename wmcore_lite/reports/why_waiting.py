"""The part of `why` for jobs that wait in the agent: closed sites, limits, refusals and a missing poller."""

import functools
import shlex
import time
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from wmcore_lite.agent.config_in_force import poller_runs
from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.cycle.placing import Placer
from wmcore_lite.config.schema import SiteState
from wmcore_lite.parameters.resources import Estimates
from wmcore_lite.parameters.settings import Sites
from wmcore_lite.policy.controls import WHOLE_AGENT, Stamp
from wmcore_lite.policy.profile import Profile
from wmcore_lite.policy.rules import ManualEdit
from wmcore_lite.policy.sites import Block, Cause
from wmcore_lite.policy.stranding import MOST_SITES_NAMED, deadline_of
from wmcore_lite.reports.remedies import edit_command
from wmcore_lite.reports.status import patience_of
from wmcore_lite.store.refusals import Refusal
from wmcore_lite.store.reports import JobRow
from wmcore_lite.wording import counted, timestamp

MOST_SIZES_NAMED = 3
_NO_SITE_COULD_TAKE_IT = (Cause.TOO_LARGE, Cause.NO_QUEUE)


class Outlook(StrEnum):
    """Whether a job will run, from the best case to the worst."""

    FINE = "fine"
    NOT_NOW = "not now"  # It needs only time.
    HELD_BACK = "held back"  # By an operator's own setting.
    NEVER = "never"  # Unless the job or the pool changes.


class Answer(NamedTuple):
    """Why one job is where it is, and a command that would change that."""

    outlook: Outlook
    cause: str
    remedy: str | None = None


class WaitingJobs:
    """Answers for the waiting ones among a set of jobs."""

    def __init__(self, agent: Agent, rows: Sequence[JobRow], outages: Mapping[str, Answer], target: str) -> None:
        self._agent = agent
        self._outages = outages
        self._target = target
        self._steering = agent.steering()
        self._records = agent.backend_records()
        self._placer = Placer(agent.store, self._steering)
        self._profiles = agent.store.profiles.get(row.profile for row in rows)
        self._ready = [row for row in rows if row.ready]
        self._many_sizes = len({row.estimates for row in rows}) > MOST_SIZES_NAMED
        self._refusals = agent.store.refusals.of_jobs(row.id for row in self._ready)
        self._refusals_of_like_jobs = agent.store.refusals.of_like_jobs()
        self._is_full = functools.cache(self._has_only_full_sites)
        self._answer_with_room = functools.cache(self._judge_backends)

    def answer(self, row: JobRow) -> Answer:
        profile, sites = self._profile_and_sites(row)
        if sites.nowhere:
            return self.kept_from_sites(profile, row.estimates, "It has no site")
        limit = self._placer.limits.reached(profile.task)
        if limit:
            return _at_limit(limit)
        if row.id in self._refusals:
            return _refused(self._refusals[row.id], "It")
        if self._is_full(profile, sites):
            return self._limits
        if (row.profile, row.estimates) in self._refusals_of_like_jobs:
            return _refused(self._refusals_of_like_jobs[row.profile, row.estimates], "A job like it")
        return self._answer_with_room(profile, sites)

    def _profile_and_sites(self, row: JobRow) -> tuple[Profile, Sites]:
        profile = self._profiles[row.profile]
        return profile, self._steering.placement(profile, row.estimates).sites

    def _judge_backends(self, profile: Profile, sites: Sites) -> Answer:
        backends = sorted({str(self._steering.backend_of(site)) for site in self._with_room(profile, sites)})
        # A job with no site list goes to the first backend.
        backends = backends or list(self._records)[:1]
        obstacles = [self._outages.get(name) or self._full_backend(name) for name in backends]
        if obstacles[0] and all(obstacles):
            return obstacles[0]
        return self._next_cycle()

    def _counted_sites(self, sites: Sites) -> tuple[str, ...]:
        return self._placer.sites_of(sites) or ()

    def _with_room(self, profile: Profile, sites: Sites) -> Sequence[str]:
        if profile.by_caller:
            return self._counted_sites(sites)
        priority = self._steering.priority(profile.task)
        room = self._placer.room
        return [site for site in self._counted_sites(sites) if room.at(site, profile.task.type, priority) > 0]

    def _has_only_full_sites(self, profile: Profile, sites: Sites) -> bool:
        return bool(self._counted_sites(sites)) and not self._with_room(profile, sites)

    @functools.cached_property
    def _limits(self) -> Answer:
        """One answer for all that wait for slots, however many site lists they have."""
        places = set()
        for profile, sites in set(map(self._profile_and_sites, self._ready)):
            if self._is_full(profile, sites):
                places |= {(site, profile.task.type) for site in self._counted_sites(sites)}
        remedies: dict[str, str] = {}
        for site, task_type in sorted(places):
            sentence, option = self._placer.room.limit_at(site, task_type)
            remedies[sentence] = f"wmlite site set {site} {option} N"
        first_remedy = next(iter(remedies.values()))
        return Answer(Outlook.NOT_NOW, f"Its sites are full: {_first_few(list(remedies))}", first_remedy)

    def _full_backend(self, name: str) -> Answer | None:
        reason = self._records[name].full
        if not reason:
            return None
        count = self._agent.store.live.count_submitted(name)
        return Answer(Outlook.NOT_NOW, f"Backend {name} takes no more jobs, with {count:,} of ours: {reason}")

    def _next_cycle(self) -> Answer:
        if self._agent.config.submit.under_wmagent:
            return Answer(Outlook.NOT_NOW, "It is sent when WMAgent's JobStatusLite next asks about it")
        if not self._agent.config.submit.max_jobs_per_cycle:
            return Answer(Outlook.HELD_BACK, "The config sets submit.max_jobs_per_cycle to 0")
        ended_at = self._agent.store.recall("cycle_ended_at")
        if ended_at is None:
            return Answer(Outlook.HELD_BACK, "Nothing keeps it back, but no cycle has run yet", "wmlite poll")
        if time.time() - ended_at > patience_of(self._agent):
            cause = f"Nothing keeps it back, but no cycle has run since {timestamp(ended_at)}"
            return Answer(Outlook.HELD_BACK, cause, "wmlite poll")
        remedy = None if poller_runs(self._agent.config.state) else "wmlite poll --once"
        return Answer(Outlook.NOT_NOW, "It waits for a coming cycle to submit it", remedy)

    def kept_from_sites(self, profile: Profile, estimates: Estimates, opening: str) -> Answer:
        pause = self._steering.pause_of(profile.task)
        if pause is not None:
            return _paused(pause, self._steering.pauses[pause].stamp)
        # What an operator can lift comes first.
        blocks = sorted(
            self._steering.blocks(profile, estimates), key=lambda block: block.cause in _NO_SITE_COULD_TAKE_IT
        )
        reasons = [(self._many_sizes and block.reason_for_any_size) or _in_full(block) for block in blocks]
        cause = f"{opening}: {_first_few(reasons)}"
        if self._steering.reopens_at(profile, estimates):
            return Answer(Outlook.NOT_NOW, cause)
        deadline = deadline_of(blocks, self._agent.config.drain.grace)
        if deadline and deadline.grace:
            moment = timestamp(deadline.since + deadline.grace)
            cause += f". If that stays so, it fails with {deadline.code}, from {moment} on"
        first = blocks[0]
        if first.cause in _NO_SITE_COULD_TAKE_IT:
            return Answer(Outlook.NEVER, cause, command_to_give(profile, first.option or "--sites SITES", self._target))
        remedies = {
            Cause.STATE: f"wmlite site normal {first.site.name}",
            Cause.DOWNTIME: f"wmlite site unset {first.site.name} --downtime",
            Cause.NO_SLOTS: f"wmlite site set {first.site.name} {first.option}",
            Cause.HELD: "wmlite rules apply FILE, without that rule; or wmlite rules clear",
        }
        return Answer(Outlook.HELD_BACK, cause, remedies[first.cause])


def command_to_give(profile: Profile, option: str, target: str) -> str:
    """The command that gives this option to a profile's jobs. `target` names them, should it take ids."""
    task = profile.task
    if not (task.workflow or task.name):  # `edit` has no name to find such a job by.
        return f"wmlite kill {target} && wmlite resubmit {target} {option}"
    return edit_command(task.workflow, task.name, option)


def outage(backend: str, detail: str) -> Answer:
    cause = f"Backend {backend} is in trouble{detail}"
    return Answer(Outlook.NOT_NOW, cause, "wmlite poll --once, once that is mended")


def _paused(key: str, stamp: Stamp) -> Answer:
    who = f"{stamp.by}: {stamp.reason}" if stamp.reason else stamp.by
    since = f"is paused since {timestamp(stamp.at)} (by {who})"
    if key == WHOLE_AGENT:
        return Answer(Outlook.HELD_BACK, f"The agent {since}", "wmlite resume --all")
    return Answer(Outlook.HELD_BACK, f"Its workflow {since}", f"wmlite resume --workflow {shlex.quote(key)}")


def _at_limit(edit: ManualEdit) -> Answer:
    named = {"workflow": edit.workflow, "task": edit.task}
    scope = " ".join(f"{kind} {name}" for kind, name in named.items() if name)
    outlook = Outlook.NOT_NOW if edit.max_active else Outlook.HELD_BACK
    cause = f"At most {counted(edit.max_active or 0)} of {scope} may be in a scheduler at once"
    return Answer(outlook, cause, edit_command(edit.workflow, edit.task, "--max-active N"))


def _refused(refusal: Refusal, subject: str) -> Answer:
    return Answer(Outlook.NOT_NOW, f"{subject} could not be submitted, and every cycle tries again. {refusal.reason}")


def _first_few(sentences: Sequence[str]) -> str:
    shown = "; ".join(sentences[:MOST_SITES_NAMED])
    if len(sentences) <= MOST_SITES_NAMED:
        return shown
    return f"{shown}; and {len(sentences) - MOST_SITES_NAMED} more"


def _in_full(block: Block) -> str:
    """With who closed the site, when and why."""
    site, words = block.site, block.reason
    if block.cause is Cause.DOWNTIME:
        downtime = site.downtime or site.phase.next_down
        return f"{words} ({downtime.stamp.reason})" if downtime and downtime.stamp.reason else words
    if block.cause is not Cause.STATE or site.state is SiteState.NORMAL:
        return words
    if site.change.since:
        words += f" since {timestamp(site.change.since)}"
    who = f"the {site.source}"
    if site.stamp and site.source == "operator":
        who = site.stamp.by
    if site.stamp and site.stamp.reason:
        return f"{words} (set by {who}: {site.stamp.reason})"
    return f"{words} (set by {who})"
