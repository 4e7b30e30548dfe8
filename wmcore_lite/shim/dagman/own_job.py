"""DAGMan's own job in the queue."""

import os
from pathlib import Path
from typing import Any

import classad2
import htcondor2

from wmcore_lite.shim.common import ads


class OwnJob:
    """The job's ad as it started, and the means to change it."""

    def __init__(self, dag_file: str) -> None:
        # The starter's copy of the ad is there even if the schedd does not answer.
        self.ad: Any = classad2.parseOne(Path(os.environ["_CONDOR_JOB_AD"]).read_text(encoding="utf-8"))
        self.cluster = int(self.ad["ClusterId"])
        self.id = f"{self.cluster}.{self.ad['ProcId']}"
        self.batch_name = str(self.ad.get("JobBatchName", f"{os.path.basename(dag_file)}+{self.cluster}"))
        self.batch_id = str(self.ad.get("JobBatchId", self.id))
        self._confirmed: dict[str, int | str] = {}
        self._wanted: dict[str, int | str] = {"JobBatchName": self.batch_name, "JobBatchId": self.batch_id}

    def set(self, attributes: dict[str, int]) -> None:
        self._wanted |= attributes

    def send_changes(self) -> bool:
        """Whether the schedd now has them all. What it lacks is sent by the next call."""
        changes = {name: value for name, value in self._wanted.items() if self._confirmed.get(name) != value}
        if not changes:
            return True
        try:
            schedd = htcondor2.Schedd()
            for name, value in changes.items():
                # An edit that fails may have taken effect.
                self._confirmed.pop(name, None)
                schedd.edit(self.id, name, ads.literal(value))
                self._confirmed[name] = value
        except htcondor2.HTCondorException:
            return False
        return True
