"""A submission turned into a cluster's job ads, as the client library builds them."""

import functools
from pathlib import Path

from wmcore_lite.shim.common import ads, identity
from wmcore_lite.shim.common.ads import Attributes
from wmcore_lite.shim.common.errors import NotSimulatedError, bad_description
from wmcore_lite.shim.common.records import Cluster, Factory, HoldCode, NewCluster, Reservation, Status
from wmcore_lite.shim.submit import commands as translation
from wmcore_lite.shim.submit import requirements
from wmcore_lite.shim.submit.commands import NO_FILE, Commands
from wmcore_lite.shim.submit.description import Submission

_UNLIMITED = 2**31 - 1
_ALIASES = {
    "args": "arguments",
    "env": "environment",
    "initial_dir": "initialdir",
    "iwd": "initialdir",
    "prio": "priority",
    "userlog": "log",
    "stdin": "input",
    "stdout": "output",
    "stderr": "error",
    "jobbatchname": "batch_name",
    "requestcpus": "request_cpus",
    "requestmemory": "request_memory",
    "requestdisk": "request_disk",
    "requestgpus": "request_gpus",
    "materialize_max_idle": "max_idle",
}
# Any unknown key is a macro to HTCondor, so commands that would change how a job runs must be named to be refused.
_UNSIMULATED_COMMANDS = frozenset(
    ads.string_list("""
    allowed_execute_duration allowed_job_duration checkpoint_exit_code concurrency_limits concurrency_limits_expr
    container_image cron_day_of_month cron_day_of_week cron_hour cron_minute cron_month deferral_time docker_image
    grid_resource hold_kill_sig kill_sig max_transfer_input_mb
    max_transfer_output_mb next_job_start_delay nice_user noop_job output_destination periodic_vacate
    preserve_relative_paths remote_initialdir remove_kill_sig retry_request_disk retry_request_memory stream_error
    stream_output transfer_checkpoint_files transfer_output_remaps transfer_plugins
    use_scitokens use_x509userproxy
    """)
)
_UNSIMULATED_ATTRIBUTES = frozenset(
    ads.string_list("""
    allowedexecuteduration allowedjobduration concurrencylimits deferraltime isnoopjob
    jobstatus nextjobstartdelay periodicvacate timerremove transferoutputremaps
    """)
)
_DEFAULTS = ads.from_values(
    {
        "MyType": "Job",
        "TargetType": "Machine",
        "JobUniverse": 5,
        "JobLeaseDuration": 2400,
        "Environment": "",
        "RequestMemory": 128,
        **dict.fromkeys(("In", "Out", "Err"), NO_FILE),
        **dict.fromkeys(("ExitBySignal", "LeaveJobInQueue"), False),
        **dict.fromkeys(("Rank", "RemoteWallClockTime", "RemoteUserCpu", "RemoteSysCpu"), 0.0),
        **dict.fromkeys(("RequestCpus", "MinHosts", "MaxHosts", "DiskUsage", "ImageSize", "TransferInputSizeMB"), 1),
        **dict.fromkeys(("NumJobStarts", "NumJobCompletions", "NumRestarts", "NumSystemHolds"), 0),
        **dict.fromkeys(("CurrentHosts", "ExitStatus", "CommittedTime", "TotalSuspensions"), 0),
        **dict.fromkeys(("LastSuspensionTime", "CumulativeSuspensionTime", "CommittedSuspensionTime"), 0),
        **dict.fromkeys(("CommittedSlotTime", "CumulativeSlotTime", "NumCkpts"), 0),
        "JobSubmitMethod": 2,
    }
) | ads.from_expressions({"RequestDisk": "MAX({1024, (TransferInputSizeMB + 1) * 1.25}) * 1024"})
_IDLE = ads.from_values({"JobStatus": Status.IDLE.value})
_HELD = ads.from_values({"JobStatus": Status.HELD.value})
_ON_HOLD = ads.from_values(
    {
        "HoldReason": "submitted on hold at user's request",
        "HoldReasonCode": HoldCode.SUBMITTED_ON_HOLD.value,
        "NumHolds": 1,
    }
)


def refuse_unsimulated(name: str, text: str) -> None:
    """Policy attributes are harmless only while they ask for nothing."""
    if name.lower() in _UNSIMULATED_ATTRIBUTES and text not in ("false", "undefined"):
        raise NotSimulatedError(f"Setting the job attribute {name}")


def build(submission: Submission, reservation: Reservation) -> NewCluster:
    cluster_id, now = reservation.cluster_id, reservation.now
    translator = translation.Translator(Path.cwd())
    cluster = Cluster(cluster_id, {})
    commands: Commands = {}
    custom: Attributes = {}
    proc_ads: list[Attributes] = []
    for proc, expanded in enumerate(submission.commands(cluster_id)):
        new_commands, new_custom = _commands_and_custom(expanded)
        _update(commands, new_commands, translator)
        custom |= new_custom
        job = _attributes(cluster.ad or _DEFAULTS, translator.attributes(), custom, commands.get("requirements", ""))
        status = _IDLE
        if translation.flag(commands, "hold", False):
            status = _HELD
            # So if the first job is held, the others inherit its reason, held or not.
            job |= _ON_HOLD
        if proc == 0:
            cluster.factory = _factory(commands, submission.size)
            job = _cluster_attributes(job, cluster, submission.size, now)
            cluster.ad = job
        if reservation.checks_files and (proc == 0 or cluster.factory is None):
            _check_files(job)
        proc_ads.append(_not_inherited(job, cluster) | status | _identity(cluster_id, proc, now))
    return NewCluster(cluster, proc_ads)


def _not_inherited(job: Attributes, cluster: Cluster) -> Attributes:
    inherited = cluster.ad.get
    return {key: line for key, line in job.items() if inherited(key) != line}


def _update(commands: Commands, new: Commands, translator: translation.Translator) -> None:
    for key, text in new.items():
        if commands.get(key, "") == text:
            continue
        translator.update(key, text)
        if text:
            commands[key] = text
        else:
            del commands[key]


@functools.lru_cache(maxsize=64)
def _sorted_keys(keys: tuple[str, ...]) -> tuple[dict[str, str], dict[str, str]]:
    """The keys that are commands, by their usual names; and those that are custom attributes, with their names."""
    custom = {key: key[3:] for key in keys if key[:3].lower() == "my."}
    commands = {_ALIASES.get(key.lower(), key.lower()): key for key in keys if key not in custom}
    return commands, custom


def _commands_and_custom(expanded: dict[str, str]) -> tuple[Commands, Attributes]:
    command_keys, custom_names = _sorted_keys(tuple(expanded))
    commands = {command: expanded[key] for command, key in command_keys.items()}
    for key in _UNSIMULATED_COMMANDS.intersection(commands):
        if commands[key].lower() not in ("", "false"):
            raise NotSimulatedError(f"The submit command {key}")
    custom = dict([_custom_attribute(name, expanded[key]) for key, name in custom_names.items()])
    return commands, custom


@functools.lru_cache(maxsize=4096)
def _custom_attribute(name: str, text: str) -> tuple[str, str]:
    if not ads.is_attribute_name(name):
        raise bad_description(f"Unable to insert expression: {name} = {text}")
    parsed = translation.expression(name, text or "undefined")
    refuse_unsimulated(name, parsed)
    return ads.from_expressions({name: parsed}).popitem()


def _attributes(inherited: Attributes, translated: Attributes, custom: Attributes, required: str) -> Attributes:
    """`custom` comes last, since My.X overrides whatever a command gave X."""
    job = {**inherited, **translated, **custom}
    completed = requirements.complete(required, job)
    if "requirements" not in custom:
        job["requirements"] = f"Requirements = {completed}"
    return job


def _cluster_attributes(job: Attributes, cluster: Cluster, size: int, now: float) -> Attributes:
    values = {
        "ClusterId": cluster.id,
        "QDate": int(now),
        "EnteredCurrentStatus": int(now),
        "Owner": identity.owner(),
        "User": identity.user(),
        "TotalSubmitProcs": size,
        **identity.versions(),
    }
    if "args" not in job and "arguments" not in job:
        values["Arguments"] = ""
    if ads.value(job, "ShouldTransferFiles") != "YES":
        values["FileSystemDomain"] = identity.DOMAIN
    if cluster.factory:
        values["JobMaterializeLimit"] = cluster.factory.max_jobs
        if cluster.factory.max_idle != _UNLIMITED:
            values["JobMaterializeMaxIdle"] = cluster.factory.max_idle
    return job | ads.from_values(values)


def _factory(commands: Commands, size: int) -> Factory | None:
    if "max_materialize" not in commands and "max_idle" not in commands:
        return None
    max_jobs = min(translation.integer(commands, "max_materialize", size), size)
    return Factory(size, max_jobs, translation.integer(commands, "max_idle", _UNLIMITED))


def _check_files(job: Attributes) -> None:
    folder = ads.value(job, "Iwd")
    proxy = ads.value(job, "x509userproxy")
    if not Path(str(folder)).is_dir():
        raise bad_description(f"No such directory: {folder}")
    if proxy and not Path(str(proxy)).is_file():
        raise bad_description("unable to read proxy file")


def _identity(cluster: int, proc: int, now: float) -> Attributes:
    return ads.from_values({"ProcId": proc, "GlobalJobId": f"{identity.SCHEDD_NAME}#{cluster}.{proc}#{int(now)}"})
