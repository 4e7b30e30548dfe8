"""Clusters whose jobs the schedd has accepted, and has not all made yet."""

from typing import NamedTuple, Self

import htcondor2

from wmcore_lite.plugin import Attempt
from wmcore_lite_plugins.condor import ads
from wmcore_lite_plugins.condor.schedd import ScheddClient


class Factories(NamedTuple):
    next_procs: dict[int, int]

    @classmethod
    def unfinished(cls, client: ScheddClient, ours: str) -> Self:
        projection = ["ClusterId", "JobMaterializeNextProcId", "TotalSubmitProcs"]
        next_procs = {}
        for ad in client.query(f"ProcId =?= undefined && {ours}", projection, opts=htcondor2.QueryOpt.IncludeClusterAd):
            made = ads.number(ad, "JobMaterializeNextProcId")
            if made is not None and made < (ads.number(ad, "TotalSubmitProcs") or made + 1):
                next_procs[ad["ClusterId"]] = made
        return cls(next_procs)

    def will_make(self, attempt: Attempt) -> bool:
        if not self.next_procs:
            return False
        cluster, proc = ads.cluster_and_proc(attempt)
        return proc >= self.next_procs.get(cluster, proc + 1)
