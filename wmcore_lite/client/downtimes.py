"""Checks what a caller says of planned downtimes."""

import logging
import math

from wmcore_lite.agent.core import Agent
from wmcore_lite.client import arguments
from wmcore_lite.client.changing import flags
from wmcore_lite.config.schema import HOUR, SiteState
from wmcore_lite.errors import UsageError
from wmcore_lite.moments import Moment
from wmcore_lite.wording import some, timestamp

log = logging.getLogger(__name__)

# A downtime's start, and its end if it has one.
Span = tuple[float, float | None]


def span_of(state: SiteState, start: Moment | None, until: Moment | None, fail_stranded: bool, now: float) -> Span:
    if state not in (SiteState.DRAINING, SiteState.DOWN):
        raise UsageError("only Draining and Down can be planned")
    if fail_stranded:
        raise UsageError("--fail-stranded goes with neither --from nor --until")
    begins = arguments.moment("start", start, now)
    ends = arguments.moment("until", until, now)
    if begins is None:
        begins = now
    if ends is not None and ends <= now:
        raise UsageError(f"until: {timestamp(ends)} has passed; it is now {timestamp(now)}")
    if ends is not None and ends <= begins:
        raise UsageError(f"until: {timestamp(ends)} is not after the start, {timestamp(begins)}")
    if begins < now - HOUR:
        log.warning("the start, %s, has passed, so the downtime begins at once", timestamp(begins))
    # In whole seconds, as it is shown, so that the shown start names it.
    return math.floor(begins), None if ends is None else math.ceil(ends)


def words_of(span: Span | None) -> list[str]:
    """As it is typed on the command line."""
    if span is None:
        return []
    start, end = span
    return flags(**{"from": timestamp(start), "until": timestamp(end)})


def warn_if_closed_anyway(agent: Agent, site: str) -> None:
    state = agent.steering().site(site).usual_state
    if state is not SiteState.NORMAL:
        log.warning("%s is %s apart from this downtime, and stays so until `wmlite site normal %s`", site, state, site)


def cancel_one(agent: Agent, site: str, start: float | None, now: float) -> None:
    from wmcore_lite.agent.operations import downtime_changes

    planned = downtime_changes.planned(agent, site, now)
    if not planned:
        raise UsageError(f"{site} has no planned downtime")
    meant = [each for each in planned if start is None or timestamp(each.start) == timestamp(start)]
    if not meant:
        starts = some([timestamp(each.start) for each in planned])
        raise UsageError(f"no downtime of {site} begins at {timestamp(start)}; they begin at {starts}")
    downtime_changes.cancel(agent, site, now, lambda each: each == meant[0])
