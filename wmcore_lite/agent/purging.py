"""Forgets old finished jobs."""

import shutil

from wmcore_lite.agent.core import Agent
from wmcore_lite.agent.folders import own_folder
from wmcore_lite.batches import batches
from wmcore_lite.jobs.states import ACTIVE_STATES, State

# Few enough that the poller is never kept waiting.
BATCH = 5000


def purge(agent: Agent, older_than: float, workflow: str | None, *, files: bool, dry_run: bool) -> int:
    store, moment, count = agent.store, agent.clock.now() - older_than, 0
    ended = store.reports.job_ids(workflow=workflow, states=[state for state in State if state not in ACTIVE_STATES])
    for batch in batches(ended, BATCH):
        with store.transaction():
            old = store.upkeep.ended_before(moment, batch)
            store.upkeep.purge([] if dry_run else old)
        count += len(old)
        for job_id in old if files and not dry_run else ():
            shutil.rmtree(own_folder(agent.config, job_id), ignore_errors=True)
    if count and not dry_run:
        store.upkeep.drop_unused_values()
    return count
