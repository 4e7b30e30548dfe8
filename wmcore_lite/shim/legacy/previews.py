"""The ads that `Submit.jobs` and `Submit.procs` make, with no schedd."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.common.records import Reservation
from wmcore_lite.shim.legacy import item_data, sending
from wmcore_lite.shim.legacy.errors import HTCondorValueError, submit_errors
from wmcore_lite.shim.legacy.expressions import as_legacy
from wmcore_lite.shim.submit import job_ads
from wmcore_lite.shim.submit.description import read_submission

_ADDED_BY_THE_SCHEDD = ("globaljobid", "user", "totalsubmitprocs")
_NO_OWNER = ads.from_expressions({"Owner": "undefined"})


class SubmitJobsIterator(Iterator[Any]):
    """The ads of a cluster's jobs. Unless they are `whole`, each after the first has only what it does not inherit."""

    def __init__(self, cluster_ad: ads.Attributes, proc_ads: list[ads.Attributes], *, whole: bool) -> None:
        self._cluster_ad = cluster_ad
        self._proc_ads = iter(proc_ads)
        self._whole = whole
        self._begun = False

    def __next__(self) -> Any:
        ad = next(self._proc_ads)
        if self._whole or not self._begun:
            ad = self._cluster_ad | ad
        self._begun = True
        return _as_classad(ad)

    def clusterad(self) -> Any:
        if not self._begun:
            raise HTCondorValueError("No cluster ad")
        return _as_classad(self._cluster_ad)


def preview(
    commands: Mapping[str, str],
    count: int,
    rows: list[item_data.Row] | None,
    first_job: tuple[int, int],
    qdate: int,
    *,
    whole: bool,
) -> SubmitJobsIterator:
    cluster, proc = first_job
    if proc:
        raise NotSimulatedError("Making job ads from a procid other than 0")
    if rows == []:
        return SubmitJobsIterator({}, [], whole=whole)
    description, options = sending.arguments(commands, rows)
    reservation = Reservation(cluster, qdate or time.time(), checks_files=False)
    with submit_errors():
        submission = read_submission(description, count, options.get("itemdata"), None)
        made = job_ads.build([submission], reservation, spool=False)
    return SubmitJobsIterator(made.cluster.ad | _NO_OWNER, made.proc_ads, whole=whole)


def _as_classad(ad: ads.Attributes) -> Any:
    return as_legacy(ads.to_classad(line for key, line in ad.items() if key not in _ADDED_BY_THE_SCHEDD))
