"""The methods of `Client` that change sites."""

import logging
import os
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from wmcore_lite.agent.core import Agent
from wmcore_lite.client import arguments, downtimes, names
from wmcore_lite.client.arguments import Duration, Names
from wmcore_lite.client.changing import ChangingClient, flags
from wmcore_lite.client.results import Change, FeedChange, StateChange
from wmcore_lite.client.type_checks import checked
from wmcore_lite.config.loading import read_text
from wmcore_lite.config.schema import SiteLimits, SiteState, Slots
from wmcore_lite.errors import UsageError, WaitTimeoutError, suggestion
from wmcore_lite.moments import Moment
from wmcore_lite.policy.controls import Downtime
from wmcore_lite.reports.result import frozen
from wmcore_lite.wording import some, timestamp

if TYPE_CHECKING:
    from wmcore_lite.config.feeds import Feed

log = logging.getLogger(__name__)

T = TypeVar("T")

_COMMANDS = {
    SiteState.NORMAL: "normal",
    SiteState.DRAINING: "drain",
    SiteState.DOWN: "down",
    SiteState.ABORTED: "abort",
}
_SETTINGS = ("state", "pending_slots", "running_slots", "max_cores", "max_memory", "max_wall_time")


class SiteMethods(ChangingClient):
    """States and limits of sites. `sites` is one name or several, and `new` accepts one that nothing uses yet."""

    @checked
    def set_site_state(
        self,
        sites: Names,
        state: str,
        *,
        start: Moment | None = None,
        until: Moment | None = None,
        fail_stranded: bool = False,
        new: bool = False,
        dry_run: bool = False,
        reason: str | None = None,
    ) -> StateChange:
        """Make sites Normal, Draining, Down or Aborted. `fail_stranded` fails at once a job that has no other.

        With `start` or `until`, it plans a downtime, after which the sites are as they would have been without it.
        """
        from wmcore_lite.agent.operations import downtime_changes, site_changes

        typed, wanted = arguments.names(sites, "sites"), arguments.member(SiteState, state)
        span = None
        if start is not None or until is not None:
            span = downtimes.span_of(wanted, start, until, fail_stranded, self._for_change(dry_run=dry_run).clock.now())
        words = ("site", _COMMANDS[wanted], *typed, *downtimes.words_of(span), *flags(fail_stranded=fail_stranded))
        request = self._request(*words, reason=reason, dry_run=dry_run)
        agent = request.agent
        resolved = names.resolve_sites(agent, typed, new=new)
        with request.storing() as change:
            for site in resolved:
                if span:
                    downtimes.warn_if_closed_anyway(agent, site)
                    downtime_changes.plan(agent, site, Downtime(wanted, *span, change.stamp))
                else:
                    site_changes.set_state(agent, change, site, wanted, fail_stranded=fail_stranded)
        delays = {}
        if dry_run and change.steering:
            from wmcore_lite.reports.forecast.forecasting import delays_of

            delays = delays_of(agent, change.steering)
        return StateChange(delays=frozen(delays), **request.fields())

    @checked
    def wait_until_empty(
        self, sites: Names, timeout: float | timedelta | None = None, *, progress: Callable[[str], None] | None = None
    ) -> None:
        """Return when the stored changes are applied, and none of this agent's jobs runs at these sites.

        `progress` is given a sentence now and then. It raises WaitTimeoutError after `timeout` seconds, as `wait` does.
        """
        from wmcore_lite.agent.loops.emptying import wait_until_empty

        seconds = arguments.timeout(timeout)
        agent = self._for_change()
        resolved = names.resolve_sites(agent, arguments.names(sites, "sites"))
        place, deadline = f"at {some(resolved)}", agent.deadline(seconds)
        awaited = wait_until_empty(agent, lambda tally: tally.site in resolved, place, progress or log.info, deadline)
        if awaited:
            raise WaitTimeoutError(f"still waiting for {awaited} after {seconds:g} s")

    @checked
    def set_site_limits(
        self,
        sites: Names,
        *,
        pending_slots: int | None = None,
        running_slots: int | None = None,
        task_types: Names = (),
        max_cores: int | None = None,
        max_memory: int | None = None,
        max_wall_time: Duration | None = None,
        new: bool = False,
        dry_run: bool = False,
        reason: str | None = None,
    ) -> Change:
        """Set limits, which outrank a feed and the config. Memory is in MB, and time in seconds.

        With `task_types`, the slots are those of these types. Zero slots take a site off jobs' lists.
        """
        from wmcore_lite.agent.operations import site_changes

        limits = {
            "pending_slots": arguments.optional_number("slots", pending_slots, "pending_slots"),
            "running_slots": arguments.optional_number("slots", running_slots, "running_slots"),
            "max_cores": arguments.optional_number("cores", max_cores, "max_cores"),
            "max_memory": arguments.megabytes("max_memory", max_memory),
            "max_wall_time": arguments.wall_seconds("max_wall_time", max_wall_time),
        }
        stated: dict[str, Any] = {key: value for key, value in limits.items() if value is not None}
        if not stated:
            raise UsageError("give at least one limit")
        typed, typed_types = arguments.names(sites, "sites"), arguments.names(task_types, "task_types")
        words = ("site", "set", *typed, *flags(task_type=typed_types, **stated))
        request = self._request(*words, reason=reason, dry_run=dry_run)
        types = _task_types(request.agent, typed_types, list(stated))
        if types:
            stated = {"task_types": dict.fromkeys(types, Slots(**stated))}
        resolved = names.resolve_sites(request.agent, typed, new=new, introduces=True)
        with request.storing():
            for site in resolved:
                site_changes.set_limits(request.agent, site, SiteLimits(**stated))
        return request.result()

    @checked
    def unset_site(
        self,
        sites: Names,
        settings: Names = (),
        *,
        task_types: Names = (),
        dry_run: bool = False,
        reason: str | None = None,
    ) -> Change:
        """Hand `settings`, such as "state" or "pending_slots", back to the feed and the config. With none, all."""
        from wmcore_lite.agent.operations import site_changes

        typed, keys, typed_types = (
            arguments.names(sites, "sites"),
            arguments.names(settings, "settings"),
            arguments.names(task_types, "task_types"),
        )
        for key in keys:
            if key not in _SETTINGS:
                raise UsageError(f"a site has no setting {key!r}{suggestion(key, _SETTINGS)}")
        words = ("site", "unset", *typed, *flags(task_type=typed_types, **dict.fromkeys(keys, True)))
        request = self._request(*words, reason=reason, dry_run=dry_run, also_under_wmagent=True)
        types = _task_types(request.agent, typed_types, keys)
        resolved = names.resolve_sites(request.agent, typed)
        with request.storing():
            for site in resolved:
                site_changes.unset(request.agent, site, keys, types)
        return request.result()

    @checked
    def cancel_downtime(
        self, sites: Names, *, start: Moment | None = None, dry_run: bool = False, reason: str | None = None
    ) -> Change:
        """Cancel each site's downtime that begins at `start`; or with None its first, which may be under way."""
        typed = arguments.names(sites, "sites")
        moment = arguments.moment("start", start, self._for_change(dry_run=dry_run).clock.now())
        words = ("site", "unset", *typed, "--downtime", *flags(**{"from": timestamp(moment)}))
        request = self._request(*words, reason=reason, dry_run=dry_run)
        resolved = names.resolve_sites(request.agent, typed)
        with request.storing() as change:
            for site in resolved:
                downtimes.cancel_one(request.agent, site, moment, change.stamp.at)
        return request.result()

    @checked
    def import_sites(
        self, file: str | os.PathLike[str], *, dry_run: bool = False, reason: str | None = None
    ) -> FeedChange:
        """Take states, slots and downtimes from a JSON or CSV feed. What it leaves out stays.

        A bad row is refused alone.
        """
        from wmcore_lite.agent.operations import downtime_changes, site_changes

        request = self._request("site", "import", os.fspath(file), reason=reason, dry_run=dry_run)
        feed = _read_feed(os.fspath(file), request.agent.clock.now())
        by_site = _respelled(request.agent, feed.sites)
        announced = _respelled(request.agent, feed.downtimes)
        names.warn_of_likely_typos(request.agent, announced.keys() - by_site.keys())
        for name, limits in by_site.items():
            site = request.agent.steering().site(name)
            if site.source == "operator" and not site.downtime and limits.state not in (None, site.state):
                message = "%s stays %s, as an operator set it, until `wmlite site unset %s --state`."
                log.warning(message, name, site.state, name)
        with request.storing() as change:
            site_changes.import_feed(request.agent, change, by_site)
            for name, its_downtimes in announced.items():
                downtime_changes.import_planned(request.agent, name, its_downtimes, change.stamp)
        return FeedChange(refusals=tuple(feed.refusals), **request.fields())


def _respelled(agent: Agent, by_site: Mapping[str, T]) -> dict[str, T]:
    resolved = names.resolve_sites(agent, by_site, new=True) if by_site else []
    return dict(zip(resolved, by_site.values(), strict=True))


def _read_feed(file: str, now: float) -> "Feed":
    from wmcore_lite.config.feeds import read_feed

    try:
        feed = read_feed(read_text(file), now)
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None
    for warning in feed.warnings.values():
        log.warning("%s", warning)
    return feed


def _task_types(agent: Agent, typed: list[str], keys: list[str]) -> list[str]:
    if typed and not all(key.endswith("_slots") for key in keys):
        raise UsageError("--task-type goes only with --pending-slots and --running-slots")
    return [names.resolve_task_type(agent, name) for name in typed]
