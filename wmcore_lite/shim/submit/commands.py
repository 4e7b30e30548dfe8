"""Submit commands translated to job attributes, one family of commands to a function."""

import fnmatch
import functools
import re
from collections.abc import Callable
from pathlib import Path

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.ads import Attributes, literal
from wmcore_lite.shim.common.errors import NotSimulatedError, bad_description
from wmcore_lite.shim.common.records import Universe
from wmcore_lite.shim.submit import file_commands, program_commands, resource_commands
from wmcore_lite.shim.submit.values import Commands, Translation, expression, flag, integer
from wmcore_lite.submit_language import keywords
from wmcore_lite.submit_language.keywords import Kind

_OTHER_UNIVERSES = {"grid", "java", "vm", "parallel", "docker", "9", "10", "11", "13"}
_NOTIFICATIONS = {"never": 0, "always": 1, "complete": 2, "error": 3}
_DEFAULT_LEASE_SECONDS = 2400
_DEFAULT_RETRIES = 2


def _scheduling(commands: Commands, _cwd: Path) -> Translation:
    universe = _universe(commands.get("universe", "vanilla"))
    yield "JobUniverse", str(universe.value)
    if universe == Universe.VANILLA:
        yield "JobLeaseDuration", str(_DEFAULT_LEASE_SECONDS)
    else:
        yield "KillSig", literal("SIGTERM")
    yield "JobPrio", str(integer(commands, "priority", 0))
    notification = _NOTIFICATIONS.get(commands.get("notification", "never").lower())
    if notification is None:
        raise bad_description("Notification must be 'Never', 'Always', 'Complete', or 'Error'")
    yield "JobNotification", str(notification)


def _universe(text: str) -> Universe:
    if text.lower() == "container":
        return Universe.VANILLA
    if text.lower() in _OTHER_UNIVERSES:
        raise NotSimulatedError(f"The {text.lower()} universe")
    for universe in Universe:
        if text.upper() in (universe.name, str(universe.value)):
            return universe
    raise bad_description(f"I don't know about the '{text}' universe.")


def _plain(commands: Commands, _cwd: Path) -> Translation:
    for key, text in commands.items():
        name, kind = keywords.PLAIN[key]
        if kind is Kind.STRING:
            yield name, literal(text)
        elif kind is Kind.UNQUOTED:
            yield name, literal(text.strip('"'))
        elif kind is Kind.LIST:
            yield name, literal(",".join(ads.string_list(text)))
        elif kind is Kind.BOOLEAN:
            yield name, literal(flag(commands, key, False))
        elif kind is Kind.INTEGER:
            yield name, literal(integer(commands, key, 0))
        elif text.lower() != "undefined":
            yield name, expression(name, text)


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


Family = Callable[[Commands, Path], Translation]

# Each family, and patterns for the commands that it is given. A later family overrides an earlier one.
_FAMILIES: dict[Family, tuple[str, ...]] = {
    _scheduling: ("universe", "priority", "notification"),
    _plain: tuple(keywords.PLAIN),
    _retries: ("max_retries", "retry_until", "success_exit_code", "on_exit_remove", "on_exit_hold"),
    resource_commands.resources: resource_commands.RESOURCE_COMMANDS,
    resource_commands.gpus: resource_commands.GPU_COMMANDS,
    program_commands.executable: ("executable", "transfer_executable", "shell", "initialdir"),
    program_commands.arguments: ("arguments", "shell"),
    program_commands.environment: ("environment", "getenv"),
    program_commands.container: ("container_image", "initialdir"),
    program_commands.kill_signals: tuple(program_commands.KILL_SIGNALS),
    file_commands.logs: ("log", "dagman_log", "initialdir"),
    file_commands.streams: file_commands.STREAM_COMMANDS,
    file_commands.transfer: file_commands.TRANSFER_COMMANDS,
    file_commands.credentials: (
        *("x509userproxy", "use_x509userproxy", "initialdir", "use_oauth_services"),
        *("accounting_group", "accounting_group_user"),
    ),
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
