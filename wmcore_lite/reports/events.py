"""The report behind `events`."""

from wmcore_lite.agent.core import Agent
from wmcore_lite.reports.jobs import JobEvent
from wmcore_lite.wording import timestamp


class FeedEvent(JobEvent, frozen=True, kw_only=True):
    """One change of a job's state, with the `cursor` that goes on after it."""

    cursor: str
    id: int
    workflow: str | None


def feed_events(agent: Agent, after: str | None, most: int) -> list[FeedEvent]:
    stored = agent.store.events.after(after, most)
    tasks = agent.store.tasks.get(event.task for _, event in stored)
    return [
        FeedEvent(
            cursor=cursor,
            id=event.job,
            workflow=tasks[event.task].workflow,
            time=timestamp(event.at),
            state=event.state,
            batch_id=event.batch_id,
            site=event.site,
            error_code=event.error_code,
            reason=event.reason,
        )
        for cursor, event in stored
    ]
