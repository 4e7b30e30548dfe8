"""One job's whole HTCondor submit description."""

import functools

from wmcore_lite.jobs.job import Job
from wmcore_lite.parameters import labels, platform, quoting
from wmcore_lite.parameters.options import SubmitOptions
from wmcore_lite.parameters.own_commands import with_own_commands
from wmcore_lite.parameters.payload import Payload, payload_parameters
from wmcore_lite.parameters.requirements import requirements
from wmcore_lite.parameters.resources import RESIZING, disk_kb
from wmcore_lite.parameters.settings import Settings, Sites, resource_attributes, site_attributes
from wmcore_lite.parameters.transforms import transformed
from wmcore_lite.parameters.wmagent import as_wmagent_submits

Description = dict[str, str]


def describe(job: Job, settings: Settings, payload: Payload, options: SubmitOptions, agent: str) -> Description:
    description = {
        "universe": "vanilla",
        "should_transfer_files": "YES",
        "when_to_transfer_output": "ON_EXIT",
        "job_machine_attrs": "GLIDEIN_CMSSite",
        "My.WMAgent_AgentName": quoting.string(agent),
        "My.WMAgent_JobID": str(job.id),
        "My.CMS_JobRetryCount": str(job.retry_count),
        "My.JobBatchName": quoting.string(job.workflow),
        **payload_parameters(job, payload),
        **labels.workflow_labels(job),
        **labels.data_labels(job),
        **_placed(settings.sites, settings.priority, settings.accounting_group),
        **{f"My.{name}": value for name, value in resource_attributes(settings.resources).items()},
        **RESIZING,
        **platform.platform_parameters(job, options.microarchitectures),
        **platform.gpu_parameters(job),
        "My.DESIRED_ExtraMatchRequirements": quoting.string(job.extra_requirements),
        "requirements": requirements(job, options),
        **_configured(options, job.proxy_path),
    }
    disk = disk_kb(job, options.round_up)
    if disk:
        description["request_disk"] = str(disk)
    if job.submit_commands or job.attributes or job.container_image:
        description = with_own_commands(description, job)
    if options.under_wmagent:
        description = as_wmagent_submits(description, job, payload)
    if settings.transform:
        return transformed(description, settings.transform)
    return description


@functools.lru_cache(maxsize=4096)
def _placed(sites: Sites, priority: int, accounting_group: str | None) -> Description:
    description = {"priority": str(priority)}
    for name, value in site_attributes(sites).items():
        description[f"My.{name}"] = value
    if accounting_group:
        description["accounting_group"] = quoting.plain(accounting_group)
    return description


def _configured(options: SubmitOptions, job_proxy: str | None) -> Description:
    description = {
        "My.CMS_WMTool": quoting.string(options.wm_tool),
        "My.CMS_SubmissionTool": quoting.string(options.submission_tool),
    }
    for command, value in (
        ("accounting_group_user", options.accounting_group_user),
        ("use_oauth_services", options.oauth_service),
        ("x509userproxy", job_proxy or options.proxy),
    ):
        if value:
            description[command] = quoting.plain(value)
    for name, setting in options.attributes.items():
        if isinstance(setting, str):
            description[f"My.{name}"] = quoting.plain(setting)
        else:
            description[f"My.{name}"] = quoting.literal(setting)
    return description
