"""Submit commands translated to job attributes, one family of commands to a function."""

import fnmatch
import functools
import math
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from wmcore_lite.shim.common import ads, identity, quoting
from wmcore_lite.shim.common.ads import Attributes, literal
from wmcore_lite.shim.common.errors import NotSimulatedError, bad_description

# Lower-case command -> its expanded value. An empty value counts as absent, and is left out.
Commands = dict[str, str]
# Job attributes, as (name, expression).
Translation = Iterator[tuple[str, str]]

NO_FILE = "/dev/null"
_KIB = 1024
_MIB = 1024**2
_UNITS = {"K": _KIB, "M": _MIB, "G": 1024**3, "T": 1024**4}
_SIZE = re.compile(r"(\d+(?:\.\d*)?)\s*(?:([KMGT])B?)?", re.IGNORECASE)
_OTHER_UNIVERSES = {"scheduler", "local", "grid", "java", "vm", "parallel", "docker", "container"}
_NOTIFICATIONS = {"never": 0, "always": 1, "complete": 2, "error": 3}
_STRINGS = {
    "batch_name": "JobBatchName",
    "description": "JobDescription",
    "job_machine_attrs": "JobMachineAttrs",
    "job_ad_information_attrs": "JobAdInformationAttrs",
    "submit_event_notes": "SubmitEventNotes",
    "ulog_execute_attrs": "ULogExecuteAttrs",
    "notify_user": "NotifyUser",
    "accounting_group": "AcctGroup",
}
_EXPRESSIONS = {
    "rank": "Rank",
    "request_cpus": "RequestCpus",
    "request_gpus": "RequestGPUs",
    "job_lease_duration": "JobLeaseDuration",
    "job_machine_attrs_history_length": "JobMachineAttrsHistoryLength",
    "job_max_vacate_time": "JobMaxVacateTime",
    "max_job_retirement_time": "MaxJobRetirementTime",
    "leave_in_queue": "LeaveJobInQueue",
    "periodic_hold": "PeriodicHold",
    "periodic_hold_reason": "PeriodicHoldReason",
    "periodic_hold_subcode": "PeriodicHoldSubCode",
    "periodic_release": "PeriodicRelease",
    "periodic_remove": "PeriodicRemove",
    "on_exit_hold": "OnExitHold",
    "on_exit_hold_reason": "OnExitHoldReason",
    "on_exit_hold_subcode": "OnExitHoldSubCode",
    "on_exit_remove": "OnExitRemove",
}
_DEFAULT_RETRIES = 2
_STANDARD_REQUESTS = {"request_cpus", "request_gpus", "request_memory", "request_disk"}
_GPU_LIMITS = {
    "gpus_minimum_capability": ("GPUsMinCapability", "Capability >="),
    "gpus_maximum_capability": ("GPUsMaxCapability", "Capability <="),
    "gpus_minimum_memory": ("GPUsMinMemory", "GlobalMemoryMb >="),
    "gpus_minimum_runtime": ("GPUsMinRuntime", "MaxSupportedVersion >="),
}


def expression(name: str, text: str, error_suffix: str = "") -> str:
    parsed = ads.parse(text)
    if parsed is None:
        raise bad_description(f"Parse error in expression: \n\t{name} = {text}\n\t", error_suffix)
    return parsed


def integer(commands: Commands, key: str, default: int) -> int:
    if key not in commands:
        return default
    return int(_number(key, commands[key], "an integer"))


def flag(commands: Commands, key: str, default: bool) -> bool:
    if key not in commands:
        return default
    return bool(_number(key, commands[key], "a boolean"))


def _number(key: str, text: str, expected: str) -> float:
    result = ads.evaluate(ads.parse(text) or "error", {}, 0)
    if not isinstance(result, int | float):
        raise bad_description(f"{key}={text} is invalid, must eval to {expected}.")
    return result


def _iwd(commands: Commands, cwd: Path) -> str:
    return _absolute(commands.get("initialdir", ""), str(cwd))


def _absolute(path: str, base: str) -> str:
    if not path:
        return base
    if path.startswith("/"):
        return path
    return f"{base}/{path}"


def _scheduling(commands: Commands, _cwd: Path) -> Translation:
    universe = commands.get("universe", "vanilla").lower()
    if universe in _OTHER_UNIVERSES:
        raise NotSimulatedError(f"The {universe} universe")
    if universe not in ("vanilla", "5"):
        raise bad_description(f"I don't know about the '{commands['universe']}' universe.")
    yield "JobPrio", str(integer(commands, "priority", 0))
    notification = _NOTIFICATIONS.get(commands.get("notification", "never").lower())
    if notification is None:
        raise bad_description("Notification must be 'Never', 'Always', 'Complete', or 'Error'")
    yield "JobNotification", str(notification)
    for key, name in _STRINGS.items():
        if key in commands:
            yield name, literal(commands[key])
    for key, name in _EXPRESSIONS.items():
        if commands.get(key, "undefined").lower() != "undefined":
            yield name, expression(name, commands[key])


def _retries(commands: Commands, _cwd: Path) -> Translation:
    if commands.keys().isdisjoint(("max_retries", "retry_until", "success_exit_code")):
        return
    yield "JobMaxRetries", str(integer(commands, "max_retries", _DEFAULT_RETRIES))
    success = "0"
    if "success_exit_code" in commands:
        success = "JobSuccessExitCode"
        yield success, str(integer(commands, "success_exit_code", 0))
    clauses = ["NumJobCompletions > JobMaxRetries", f"ExitCode =?= {success}"]
    if "retry_until" in commands:
        clauses.append(_retry_until(commands["retry_until"]))
    if "on_exit_remove" in commands:
        clauses.append(commands["on_exit_remove"])
    yield "OnExitRemove", expression("OnExitRemove", " || ".join(map(_operand_of_or, clauses)))
    if "on_exit_hold" not in commands:
        yield "OnExitHold", "false"


def _retry_until(text: str) -> str:
    if re.fullmatch(r"-?\d+", text):
        return f"ExitCode =?= {text}"
    return text


def _operand_of_or(clause: str) -> str:
    """Only ?: binds more loosely than ||."""
    if re.search(r"(?<!=)\?", clause):
        return f"({clause})"
    return clause


def _resources(commands: Commands, _cwd: Path) -> Translation:
    for key, name, unit in (("request_memory", "RequestMemory", _MIB), ("request_disk", "RequestDisk", _KIB)):
        if key in commands:
            yield name, _size(name, commands[key], unit)
    for key, text in commands.items():
        if key.startswith("request_") and key not in _STANDARD_REQUESTS:
            name = key.replace("request_", "Request", 1)
            yield name, expression(name, text)


def _size(name: str, text: str, unit: int) -> str:
    size = _SIZE.fullmatch(text)
    if not size:
        return expression(name, text)
    amount, prefix = size.groups("")
    given_unit = _UNITS.get(prefix.upper(), unit)
    return str(math.ceil(float(amount) * given_unit / unit))


def _gpus(commands: Commands, _cwd: Path) -> Translation:
    if "request_gpus" not in commands:
        return
    clauses = []
    for key, (name, comparison) in _GPU_LIMITS.items():
        if key in commands:
            yield name, _gpu_limit(name, commands[key])
            clauses.append(f"{comparison} {name}")
    required = commands.get("require_gpus")
    if required and clauses:
        required = f"({required})"
    if required:
        clauses.insert(0, required)
    if clauses:
        yield "RequireGPUs", expression("RequireGPUs", " && ".join(clauses))


def _gpu_limit(name: str, text: str) -> str:
    if name == "GPUsMinMemory":
        return _size(name, text, _MIB)
    version = re.fullmatch(r"(\d{1,3})(?:\.(\d+))?", text)
    if name == "GPUsMinRuntime" and version:
        # CUDA numbers its version 12.4 as 12040.
        major, minor = version.groups("0")
        return str(int(major) * 1000 + int(minor) * 10)
    return expression(name, text)


def _program(commands: Commands, cwd: Path) -> Translation:
    if "executable" not in commands:
        raise bad_description("No 'executable' parameter was provided")
    if flag(commands, "transfer_executable", True):
        yield "Cmd", literal(_absolute(commands["executable"], str(cwd)))
    else:
        yield "Cmd", literal(commands["executable"])
        yield "TransferExecutable", "false"
    yield "Iwd", literal(_iwd(commands, cwd))
    if "log_xml" in commands:
        yield "UserLogUseXML", literal(flag(commands, "log_xml", False))
    for key, name in (("log", "UserLog"), ("dagman_log", "DAGManNodesLog")):
        if key in commands:
            yield name, literal(_absolute(commands[key], _iwd(commands, cwd)))
    for key, name in (("input", "In"), ("output", "Out"), ("error", "Err")):
        if key in commands:
            yield name, literal(commands[key])
    yield "TransferIn", literal(commands.get("input", NO_FILE) != NO_FILE)


def _arguments(commands: Commands, _cwd: Path) -> Translation:
    text = commands.get("arguments")
    if not text:
        return
    try:
        if quoting.is_new_syntax(text):
            words = quoting.split(quoting.unwrap(text))
            yield "Arguments", literal(quoting.join(words))
        else:
            yield "Args", literal(" ".join(quoting.split_old_arguments(text)))
    except ValueError as error:
        raise bad_description(f"{error}\nThe full arguments you specified were: {text}") from None


def _environment(commands: Commands, _cwd: Path) -> Translation:
    text = commands.get("environment", "")
    if not text and "getenv" not in commands:
        return
    try:
        words = _environment_words(text)
        variables = _getenv(commands.get("getenv", "false")) | quoting.variables(filter(None, words))
    except ValueError as error:
        raise bad_description(f"{error}\nThe environment you specified was: '{text}'") from None
    yield "Environment", literal(quoting.join(f"{name}={value}" for name, value in sorted(variables.items())))


def _environment_words(text: str) -> list[str]:
    if quoting.is_new_syntax(text):
        return quoting.split(quoting.unwrap(text))
    return text.split(";")


def _getenv(getenv: str) -> dict[str, str]:
    patterns = {"true": ["*"], "false": []}.get(getenv.lower(), ads.string_list(getenv))
    if any(pattern.startswith("!") for pattern in patterns):
        raise NotSimulatedError("An exclusion in getenv")
    return {name: os.environ[name] for pattern in patterns for name in fnmatch.filter(os.environ, pattern)}


def _transfer(commands: Commands, _cwd: Path) -> Translation:
    should = commands.get("should_transfer_files", "IF_NEEDED").upper()
    when = commands.get("when_to_transfer_output", "ON_EXIT").upper()
    if should not in ("YES", "NO", "IF_NEEDED"):
        raise bad_description(f"invalid value ({should}) for should_transfer_files.")
    if when != "ON_EXIT":
        raise NotSimulatedError(f"when_to_transfer_output = {when}")
    yield "ShouldTransferFiles", literal(should)
    if should != "NO":
        yield "WhenToTransferOutput", literal(when)
    for key, name in (("transfer_input_files", "TransferInput"), ("transfer_output_files", "TransferOutput")):
        if key in commands:
            if "://" in commands[key]:
                raise NotSimulatedError(f"A URL in {key}")
            files = quoting.file_list(commands[key].strip('"'))
            yield name, literal(",".join(files))


def _credentials(commands: Commands, cwd: Path) -> Translation:
    if "x509userproxy" in commands:
        yield "x509userproxy", literal(_absolute(commands["x509userproxy"], _iwd(commands, cwd)))
    if "use_oauth_services" in commands:
        services = sorted(ads.string_list(commands["use_oauth_services"]))
        yield "OAuthServicesNeeded", literal(",".join(services))
    if "accounting_group" in commands or "accounting_group_user" in commands:
        user = commands.get("accounting_group_user", identity.owner())
        yield "AcctGroupUser", literal(user)
        yield "AccountingGroup", literal(".".join(filter(None, (commands.get("accounting_group"), user))))


Family = Callable[[Commands, Path], Translation]

# Each family, and patterns for the commands that it is given.
_FAMILIES: dict[Family, tuple[str, ...]] = {
    _scheduling: ("universe", "priority", "notification", *_STRINGS, *_EXPRESSIONS),
    _retries: ("max_retries", "retry_until", "success_exit_code", "on_exit_remove", "on_exit_hold"),
    _resources: ("request_*",),
    _gpus: ("request_gpus", "require_gpus", *_GPU_LIMITS),
    _program: (
        *("executable", "transfer_executable", "initialdir"),
        *("log", "log_xml", "dagman_log", "input", "output", "error"),
    ),
    _arguments: ("arguments",),
    _environment: ("environment", "getenv"),
    _transfer: ("should_transfer_files", "when_to_transfer_output", "transfer_input_files", "transfer_output_files"),
    _credentials: ("x509userproxy", "initialdir", "use_oauth_services", "accounting_group", "accounting_group_user"),
}


@functools.lru_cache(maxsize=1024)
def _families_of(key: str) -> list[Family]:
    return [family for family, patterns in _FAMILIES.items() if any(fnmatch.fnmatch(key, each) for each in patterns)]


class Translator:
    """The commands of a cluster's jobs, one job after another. A family is translated again only if it has changed."""

    def __init__(self, cwd: Path) -> None:
        self._cwd = cwd
        self._given: dict[Family, Commands] = {family: {} for family in _FAMILIES}
        self._translated: dict[Family, Attributes] = {}

    def update(self, key: str, text: str) -> None:
        for family in _families_of(key):
            self._translated.pop(family, None)
            if text:
                self._given[family][key] = text
            else:
                self._given[family].pop(key, None)

    def attributes(self) -> Attributes:
        attributes: Attributes = {}
        for family, commands in self._given.items():
            if family not in self._translated:
                self._translated[family] = ads.from_expressions(dict(family(commands, self._cwd)))
            attributes |= self._translated[family]
        return attributes
