"""The floor of each row on a schedd: the fewest bare calls of the bindings that do its work, with no agent."""

import subprocess
import sys
import time
from collections import defaultdict

import htcondor2

from wmcore_lite.batches import batches
from wmcore_lite_plugins.condor import ads
from wmcore_lite_plugins.condor.real import HTCondorPlugin

OURS = 'WMAgent_AgentName =?= "wmlite"'


class Floor:
    """Whatever a call needs is made ready before it is timed."""

    def __init__(self, descriptions):
        self.schedd = htcondor2.Schedd()
        self.calls = [_submit_call(batch) for batch in batches(descriptions, HTCondorPlugin.batch_size)]
        self.since = 0

    def submit(self):
        for commands, rows in self.calls:
            self.schedd.submit(htcondor2.Submit(commands), itemdata=iter(rows))

    def settle(self):
        self.since = int(time.time())

    def count(self):
        return self.schedd.query(self._unchanged(), opts=htcondor2.QueryOpt.SummaryOnly)

    def count_in_a_new_process(self):
        query = f"htcondor2.Schedd().query({self._unchanged()!r}, opts=htcondor2.QueryOpt.SummaryOnly)"
        subprocess.run([sys.executable, "-c", f"import htcondor2; {query}"], check=True)

    def _unchanged(self):
        return f"{OURS} && EnteredCurrentStatus < {self.since}"

    def read_changes(self):
        self.count()
        self.schedd.query(f"EnteredCurrentStatus >= {self.since} && {OURS}", list(ads.PROJECTION))
        self.schedd.history(OURS, list(ads.PROJECTION), since=f"JobFinishedHookDone < {self.since}")

    def lists_with(self, site):
        """The ids of the jobs that have the site, by their list of sites."""
        ids = defaultdict(list)
        listed = f'stringListMember("{site}", DESIRED_Sites) && JobStatus != 3'
        for ad in self.schedd.query(listed, ["ClusterId", "ProcId", "DESIRED_Sites"]):
            ids[tuple(ad["DESIRED_Sites"].split(","))].append(ads.batch_id(ad))
        return ids

    def drain(self, site, ids_by_list):
        for sites, ids in ids_by_list.items():
            self._set_sites(ids, [other for other in sites if other != site])
        self.schedd.act(htcondor2.JobAction.Remove, f'DESIRED_Sites == "" && JobStatus == 1 && {OURS}')

    def reopen(self, ids_by_list):
        for sites, ids in ids_by_list.items():
            if len(sites) > 1:
                self._set_sites(ids, sites)

    def _set_sites(self, ids, sites):
        self.schedd.edit(ids, "DESIRED_Sites", f'"{",".join(sites)}"')


def _submit_call(descriptions):
    """The commands of a job factory, and a row for each job."""
    first = descriptions[0]
    varying = [key for key in first if any(job[key] != first[key] for job in descriptions)]
    columns = {key: "column_" + "x" * number for number, key in enumerate(varying, 1)}
    commands = first | {key: f"$({column})" for key, column in columns.items()}
    commands["max_materialize"] = str(len(descriptions))
    return commands, [{column: job[key] for key, column in columns.items()} for job in descriptions]
