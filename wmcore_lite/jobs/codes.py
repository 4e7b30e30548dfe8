"""WMAgent's error codes, which dashboards read."""

OVER_MEMORY = 50660
OVER_WALL_TIME = 50664
SUBMIT_REFUSED = 61202
ONLY_DOWN_SITES = 71102
ONLY_DRAINING_SITES = 71103
KILLED = 71300
SITE_ABORTED = 71301
SITE_DRAINING = 71302
SITE_DOWN = 71303
RUNNING_TIMEOUT = 71304
PENDING_TIMEOUT = 71305
HELD_TIMEOUT = 71306
LOST = 99303
REMOVED_BY_PERSON = 99400
REMOVED_BY_SYSTEM = 99401

MEANINGS = {
    OVER_MEMORY: "Stopped for memory",
    OVER_WALL_TIME: "Stopped for wall time",
    SUBMIT_REFUSED: "Refused at submission",
    ONLY_DOWN_SITES: "Its sites stayed Down",
    ONLY_DRAINING_SITES: "Its sites stayed Draining",
    SITE_ABORTED: "Its sites were Aborted",
    SITE_DRAINING: "Its last site was drained",
    SITE_DOWN: "Its last site went Down",
    RUNNING_TIMEOUT: "Ran for too long",
    PENDING_TIMEOUT: "Pending for too long",
    HELD_TIMEOUT: "Held by the scheduler",
    LOST: "Lost",
    REMOVED_BY_SYSTEM: "Ended by the scheduler",
}
