"""Submit descriptions for jobs that are not stored."""

import logging
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from wmcore_lite.config.schema import Config
from wmcore_lite.jobs.job import Job
from wmcore_lite.parameters.description import Description, describe
from wmcore_lite.parameters.payload import payload_of
from wmcore_lite.parameters.resources import estimates_of
from wmcore_lite.policy.controls import Controls
from wmcore_lite.policy.profile import profile_of
from wmcore_lite.policy.steering import Steering
from wmcore_lite.store.names import FIRST_GIVEN_ID

log = logging.getLogger(__name__)


def rendered(jobs: Iterable[Job], config: Config) -> Iterator[Description]:
    """They carry no token, so no agent will take a job submitted from them for its own."""
    steering, options = Steering(config, Controls()), config.submit
    warned = False
    for number, given in enumerate(jobs, FIRST_GIVEN_ID):
        job = given if given.id else replace(given, id=number)
        if not warned and (job.after or job.pre or job.post):
            log.warning("the agent keeps dependencies and runs pre and post commands, so these are not rendered")
            warned = True
        settings = steering.settings(profile_of(job, options.extra_memory_per_core, {}), estimates_of(job))
        yield describe(
            job, settings, payload_of(job, options, job.cache_dir, 1), options, config.agent.name or "wmlite"
        )
