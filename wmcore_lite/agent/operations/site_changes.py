"""Changes to sites. Call these within `changing`."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.operations import downtime_changes
from wmcore_lite.agent.operations.changes import Change
from wmcore_lite.config.schema import SiteLimits, SiteState, Slots
from wmcore_lite.policy.controls import SiteSetting
from wmcore_lite.policy.sites import overlaid


def _operator_setting(agent: Agent, site: str) -> SiteSetting:
    return agent.steering().controls.sites.get(site, SiteSetting())


def set_state(agent: Agent, change: Change, site: str, state: SiteState, *, fail_stranded: bool = False) -> None:
    setting = replace(_operator_setting(agent, site), state=state, stamp=change.stamp, fail_stranded=fail_stranded)
    agent.store.controls.put("sites", site, setting)
    if state is SiteState.NORMAL:
        downtime_changes.cancel(agent, site, change.stamp.at, lambda each: each.start <= change.stamp.at)
        change.opened.add(site)
        auto_drain = agent.steering().controls.auto_drains.get(site)
        if auto_drain and auto_drain.active:
            agent.store.controls.put("auto_drains", site, replace(auto_drain, active=False, until=change.stamp.at))


def set_limits(agent: Agent, site: str, limits: SiteLimits) -> None:
    agent.store.controls.put("sites", site, overlaid(_operator_setting(agent, site), limits))


def set_labels(agent: Agent, site: str, labels: Mapping[str, str]) -> None:
    setting = _operator_setting(agent, site)
    agent.store.controls.put("sites", site, replace(setting, labels=setting.labels | dict(labels)))


def unset(agent: Agent, site: str, keys: Collection[str], of_task_types: Collection[str]) -> None:
    """Hand these keys, or with none all, back to the feed and the config."""
    setting = _operator_setting(agent, site)
    if of_task_types:
        cleared = dict.fromkeys(keys or Slots.__struct_fields__)
        by_type = dict(setting.task_types)
        for name in by_type.keys() & of_task_types:
            by_type[name] = replace(by_type[name], **cleared)
        setting = replace(setting, task_types={name: slots for name, slots in by_type.items() if slots != Slots()})
    elif keys:
        setting = replace(setting, **dict.fromkeys(keys))
    else:
        setting = SiteSetting(labels=setting.labels)
    if not of_task_types and (not keys or "state" in keys):
        now = agent.clock.now()
        downtime_changes.cancel(agent, site, now, lambda each: each.start <= now and not each.from_feed)
    if setting.state is None:
        setting = replace(setting, stamp=None, fail_stranded=False)
    agent.store.controls.put("sites", site, None if setting == SiteSetting() else setting)


def import_feed(agent: Agent, change: Change, feed: Mapping[str, SiteLimits]) -> None:
    """Store a feed. What it leaves out stays as the last one said, so a feed that fails half-way undoes nothing."""
    before = agent.steering().controls.feed
    for site, limits in feed.items():
        old = before.get(site, SiteSetting())
        new = overlaid(old, limits)
        if new.state is not old.state:
            new = replace(new, stamp=change.stamp)
        agent.store.controls.put("feed", site, new)
