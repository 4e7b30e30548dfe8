"""A submission turned into a cluster's job ads, as the client library builds them."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from wmcore_lite.shim.common import ads, identity
from wmcore_lite.shim.common.ads import Attributes
from wmcore_lite.shim.common.errors import NotSimulatedError, bad_description
from wmcore_lite.shim.common.hold_codes import HoldCode
from wmcore_lite.shim.common.records import Cluster, Factory, NewCluster, Reservation, Status
from wmcore_lite.shim.submit import requirements, spooled_ads, values
from wmcore_lite.shim.submit.commands import Translator
from wmcore_lite.shim.submit.values import NO_FILE, Commands
from wmcore_lite.submit_language import keywords
from wmcore_lite.submit_language.submission import Submission

_UNLIMITED = 2**31 - 1
_DEFAULTS = ads.from_values(
    {
        "MyType": "Job",
        "TargetType": "Machine",
        "Environment": "",
        "RequestMemory": 128,
        **dict.fromkeys(("In", "Out", "Err"), NO_FILE),
        **dict.fromkeys(("ExitBySignal", "LeaveJobInQueue"), False),
        **dict.fromkeys(("Rank", "RemoteWallClockTime", "RemoteUserCpu", "RemoteSysCpu"), 0.0),
        **dict.fromkeys(("CumulativeRemoteUserCpu", "CumulativeRemoteSysCpu"), 0.0),
        **dict.fromkeys(("RequestCpus", "MinHosts", "MaxHosts", "DiskUsage", "ImageSize", "TransferInputSizeMB"), 1),
        **dict.fromkeys(("NumJobStarts", "NumJobCompletions", "NumRestarts", "NumSystemHolds"), 0),
        **dict.fromkeys(("CurrentHosts", "ExitStatus", "CommittedTime", "TotalSuspensions"), 0),
        **dict.fromkeys(("LastSuspensionTime", "CumulativeSuspensionTime", "CommittedSuspensionTime"), 0),
        **dict.fromkeys(("CommittedSlotTime", "CumulativeSlotTime", "NumCkpts"), 0),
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
    if name.lower() in keywords.NOT_SIMULATED_ATTRIBUTES and text not in ("false", "undefined"):
        raise NotSimulatedError(f"Setting the job attribute {name}")


def build(submissions: Sequence[Submission], reservation: Reservation, *, spool: bool) -> NewCluster:
    """One cluster, from the queue statements of a description."""
    cluster_id, now = reservation.cluster_id, reservation.now
    size = sum(submission.size for submission in submissions)
    translator = Translator(Path.cwd())
    cluster = Cluster(cluster_id, {})
    defaults = _DEFAULTS | _method(submissions[0].method)
    commands: Commands = {}
    custom: Attributes = {}
    proc_ads: list[Attributes] = []
    for proc, expanded in enumerate(_expanded(submissions, reservation)):
        new_commands, new_custom = _commands_and_custom(expanded)
        _update(commands, new_commands, translator)
        custom |= new_custom
        job = _attributes(cluster.ad or defaults, translator.attributes(), custom, commands.get("requirements", ""))
        status = _IDLE
        if spool:
            status = _HELD
            job |= _spooled(job, commands, custom)
        elif values.flag(commands, "hold", False):
            status = _HELD
            # So if the first job is held, the others inherit its reason, held or not.
            job |= _ON_HOLD
        if proc == 0:
            cluster.factory = _factory(commands, size)
            job = _cluster_attributes(job, cluster, size, now)
            cluster.ad = job
        if reservation.checks_files and (proc == 0 or cluster.factory is None):
            _check_files(job)
        proc_ads.append(_not_inherited(job, cluster) | status | _identity(cluster_id, proc, now))
    return NewCluster(cluster, proc_ads, spooled=spool)


def _method(method: int) -> Attributes:
    if method < 0:
        return {}
    return ads.from_values({"JobSubmitMethod": method})


def _expanded(submissions: Sequence[Submission], reservation: Reservation) -> Iterator[dict[str, str]]:
    first_proc = 0
    for submission in submissions:
        yield from submission.commands(reservation.cluster_id, first_proc, reservation.now)
        first_proc += submission.size


def _spooled(job: Attributes, commands: Commands, custom: Attributes) -> Attributes:
    if values.flag(commands, "hold", False):
        raise bad_description("Cannot set hold to 'true' when using -remote or -spool")
    if _factory(commands, 1):
        raise NotSimulatedError("Spooling the jobs of a factory")
    return spooled_ads.changes(job, sets_leave_in_queue="leave_in_queue" in commands or "leavejobinqueue" in custom)


def _not_inherited(job: Attributes, cluster: Cluster) -> Attributes:
    inherited = cluster.ad.get
    return {key: line for key, line in job.items() if inherited(key) != line}


def _update(commands: Commands, new: Commands, translator: Translator) -> None:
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
    given = {key.lower(): key for key in keys if key not in custom}
    # A command's usual name wins over its other spellings.
    by_alias = {keywords.ALIASES[name]: key for name, key in given.items() if name in keywords.ALIASES}
    by_name = {name: key for name, key in given.items() if name not in keywords.ALIASES}
    return by_alias | by_name, custom


def _commands_and_custom(expanded: dict[str, str]) -> tuple[Commands, Attributes]:
    command_keys, custom_names = _sorted_keys(tuple(expanded))
    commands = {command: expanded[key] for command, key in command_keys.items()}
    for key in keywords.NOT_SIMULATED.intersection(commands):
        if commands[key].lower() not in ("", str(key in keywords.ON_BY_DEFAULT).lower()):
            raise NotSimulatedError(f"The submit command {key}")
    custom = dict([_custom_attribute(name, expanded[key]) for key, name in custom_names.items()])
    return commands, custom


@functools.lru_cache(maxsize=4096)
def _custom_attribute(name: str, text: str) -> tuple[str, str]:
    if not ads.is_attribute_name(name):
        raise bad_description(f"Unable to insert expression: {name} = {text}")
    parsed = values.expression(name, text or "undefined")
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
    added = {
        "ClusterId": cluster.id,
        "QDate": int(now),
        "EnteredCurrentStatus": int(now),
        "Owner": identity.owner(),
        "User": identity.user(),
        "TotalSubmitProcs": size,
        **identity.versions(),
    }
    if "args" not in job and "arguments" not in job:
        added["Arguments"] = ""
    if ads.value(job, "ShouldTransferFiles") != "YES":
        added["FileSystemDomain"] = identity.DOMAIN
    if cluster.factory:
        added["JobMaterializeLimit"] = cluster.factory.max_jobs
        if cluster.factory.max_idle != _UNLIMITED:
            added["JobMaterializeMaxIdle"] = cluster.factory.max_idle
    return job | ads.from_values(added)


def _factory(commands: Commands, size: int) -> Factory | None:
    if "max_materialize" not in commands and "max_idle" not in commands:
        return None
    max_jobs = min(values.integer(commands, "max_materialize", size), size)
    return Factory(size, max_jobs, values.integer(commands, "max_idle", _UNLIMITED))


def _check_files(job: Attributes) -> None:
    folder = ads.value(job, "Iwd")
    proxy = ads.value(job, "x509userproxy")
    if not Path(str(folder)).is_dir():
        raise bad_description(f"No such directory: {folder}")
    if proxy and not Path(str(proxy)).is_file():
        raise bad_description("unable to read proxy file")


def _identity(cluster: int, proc: int, now: float) -> Attributes:
    return ads.from_values({"ProcId": proc, "GlobalJobId": f"{identity.SCHEDD_NAME}#{cluster}.{proc}#{int(now)}"})
