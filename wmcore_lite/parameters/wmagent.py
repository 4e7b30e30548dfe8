"""What WMAgent's own plugin puts in a submit description beyond ours. CMS's pools, tools and operators rely on it."""

import re

from wmcore_lite.jobs.job import Job
from wmcore_lite.parameters import quoting
from wmcore_lite.parameters.payload import Payload
from wmcore_lite.parameters.resources import CMS_DISK_KB_PER_CORE

HELD_SECONDS = 600
_BARE_WORD = re.compile(r"[\w.+-]+", re.ASCII)
_LOGGED_ATTRIBUTES = (
    *("JobStatus", "QDate", "EnteredCurrentStatus", "JobStartDate", "DESIRED_Sites", "ExtDESIRED_Sites"),
    *("WMAgent_JobID", "MachineAttrGLIDEIN_CMSSite0", "MyType"),
)
_COMMANDS = {
    "output": "condor.$(Cluster).$(Process).out",
    "error": "condor.$(Cluster).$(Process).err",
    "log": "condor.$(Cluster).$(Process).log",
    "log_xml": "true",
    "notification": "never",
    "transfer_input": "false",
    "job_machine_attrs": "GLIDEIN_CMSSite,GLIDEIN_Gatekeeper",
    "My.JobAdInformationAttrs": quoting.string(",".join(_LOGGED_ATTRIBUTES)),
    "My.JobLeaseDuration": "MachineAttrMaxHibernateTime0 ?: 1200",
    "My.PeriodicRemove": f"JobStatus =?= 5 && time() - EnteredCurrentStatus > {HELD_SECONDS}",
    "My.PeriodicRemoveReason": 'PeriodicRemove ? "Job automatically removed for being in Held status" : ""',
    # Nothing of ours reads these two.
    "My.RequestResizedCpus": "Cpus > MaxCores ? MaxCores : (Cpus < MinCores ? MinCores : Cpus)",
    "My.JobCpus": "RequestCpus",
}


def as_wmagent_submits(description: dict[str, str], job: Job, payload: Payload) -> dict[str, str]:
    """The description with WMAgent's file names, job log, lease and policy for held jobs."""
    description = description | _COMMANDS
    del description["environment"], description["My.JobBatchName"]
    if payload.arguments and all(map(_BARE_WORD.fullmatch, payload.arguments)):  # The old syntax, which gives Args.
        description["arguments"] = " ".join(payload.arguments)
    if job.extra_requirements:
        description["My.DESIRED_ExtraMatchRequirements"] = quoting.plain(job.extra_requirements)
    description["My.CMSSW_Versions"] = quoting.string(",".join(job.releases))
    if not job.scram_archs:
        description["My.REQUIRED_ARCH"] = '"X86_64"'
        description["request_disk"] = str(job.disk_kb or CMS_DISK_KB_PER_CORE * job.cores)
    if payload.proxy:  # As a bare attribute, it is read by the schedd and not by the submit.
        del description["x509userproxy"]
        description["My.x509userproxy"] = quoting.string(payload.proxy)
    return description
