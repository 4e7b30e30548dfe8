"""Changes to sites' planned downtimes. Call these within `changing`."""

import math
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from wmcore_lite.agent.core import Agent
from wmcore_lite.config.feeds import AnnouncedDowntime
from wmcore_lite.errors import UsageError
from wmcore_lite.policy.controls import Downtime, Stamp

MAX_FOR_A_SITE = 1000


def planned(agent: Agent, site: str, now: float) -> list[Downtime]:
    """Those that are under way or to come, in order of start."""
    return [each for each in _kept(agent, site, now) if each.still_holds(now)]


def plan(agent: Agent, site: str, downtime: Downtime) -> None:
    """It corrects an operator's earlier one that has the same start, or that is under way if this starts now."""
    now = downtime.stamp.at

    def is_corrected(earlier: Downtime) -> bool:
        same_start = earlier.start == downtime.start or max(earlier.start, downtime.start) <= now
        return same_start and not earlier.from_feed

    _put(agent, site, [*(each for each in _kept(agent, site, now) if not is_corrected(each)), downtime])


def import_planned(agent: Agent, site: str, rows: Sequence[AnnouncedDowntime], stamp: Stamp) -> None:
    """Each takes the place of the feed's earlier ones that it overlaps. One that is announced again stays as it is."""
    now = stamp.at
    kept = _kept(agent, site, now)
    known = {_terms(each): each for each in kept if each.from_feed}
    announced = [_from_feed(row, known.values(), stamp) for row in rows]
    fresh = [known.get(_terms(each), each) for each in announced if not each.is_over(now)]
    others = [each for each in kept if not (each.from_feed and any(_overlap(each, new) for new in announced))]
    _put(agent, site, [*others, *dict.fromkeys(fresh)])


def _from_feed(row: AnnouncedDowntime, known: Iterable[Downtime], stamp: Stamp) -> Downtime:
    """One with no start began when it was first announced."""
    start = row.start
    if start is None:
        alike = [each.start for each in known if (each.state, each.end) == (row.state, row.end)]
        start = min([stamp.at, *alike])
    return Downtime(row.state, start, row.end, replace(stamp, reason=row.reason or stamp.reason), from_feed=True)


def cancel(agent: Agent, site: str, now: float, is_meant: Callable[[Downtime], bool]) -> None:
    remaining = []
    for each in _kept(agent, site, now):
        if not is_meant(each):
            remaining.append(each)
        elif each.from_feed:
            remaining.append(replace(each, cancelled=True))
    _put(agent, site, remaining)


def _kept(agent: Agent, site: str, now: float) -> list[Downtime]:
    return [each for each in agent.steering().controls.downtimes.get(site, ()) if not each.is_over(now)]


def _put(agent: Agent, site: str, downtimes: Iterable[Downtime]) -> None:
    in_order = tuple(sorted(downtimes, key=lambda each: each.start))
    if len(in_order) > MAX_FOR_A_SITE:
        raise UsageError(f"{site} may have at most {MAX_FOR_A_SITE:,} planned downtimes")
    agent.store.controls.put("downtimes", site, in_order or None)


def _terms(downtime: Downtime) -> tuple[object, ...]:
    return downtime.state, downtime.start, downtime.end


def _overlap(first: Downtime, second: Downtime) -> bool:
    return max(first.start, second.start) < min(first.end or math.inf, second.end or math.inf)
