"""What becomes of a job that has no site left."""

from collections.abc import Sequence

import msgspec

from wmcore_lite.config.schema import SiteState
from wmcore_lite.jobs import codes
from wmcore_lite.policy.sites import Block, Cause

MOST_SITES_NAMED = 3


class StrandedDeadline(msgspec.Struct, frozen=True):
    """When a job that has no site fails: once both it and its last site's state are `grace` seconds old."""

    code: int
    since: float = 0  # When that state began.
    grace: float = 0


def no_site_reason(blocks: Sequence[Block]) -> str:
    if blocks and blocks[0].cause is Cause.PAUSED:
        return blocks[0].reason
    reasons = [block.reason for block in blocks[:MOST_SITES_NAMED]]
    if len(blocks) > MOST_SITES_NAMED:
        reasons.append(f"and {len(blocks) - MOST_SITES_NAMED} more")
    return "It has no site: " + "; ".join(reasons)


def deadline_of(blocks: Sequence[Block], grace: float) -> StrandedDeadline | None:
    """None for a job that waits without end: only the states of its own sites can fail it."""
    usable = [block for block in blocks if block.cause not in (Cause.TOO_LARGE, Cause.NO_QUEUE)]
    if not usable or any(block.cause is not Cause.STATE for block in usable):
        return None
    may_return = [block.site for block in usable if block.site.state is not SiteState.ABORTED]
    if not may_return:
        return StrandedDeadline(codes.SITE_ABORTED)
    last = max(may_return, key=lambda site: site.change.since or 0)
    if last.fail_stranded:
        code = codes.SITE_DRAINING if last.state is SiteState.DRAINING else codes.SITE_DOWN
        return StrandedDeadline(code)
    any_draining = any(site.state is SiteState.DRAINING for site in may_return)
    code = codes.ONLY_DRAINING_SITES if any_draining else codes.ONLY_DOWN_SITES
    return StrandedDeadline(code, since=last.change.since or 0, grace=grace)
