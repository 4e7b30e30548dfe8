"""One job's submit commands, with their macros expanded, as a job dict."""

import functools
import math
import os
from collections.abc import Callable, Mapping
from typing import Any

from wmcore_lite.errors import InvalidJobError
from wmcore_lite.jobs import attributes, submit_commands
from wmcore_lite.jobs.expressions import expression
from wmcore_lite.submit_language import keywords, quoting, values

JobDict = dict[str, Any]

# By job key, the command that a refusal names.
COMMAND_OF_KEY = {
    "cache_dir": "initialdir",
    "input_files": "transfer_input_files",
    "output_files": "transfer_output_files",
    "numberOfCores": "request_cpus",
    "gpus": "request_gpus",
    "estimatedMemoryUsage": "request_memory",
    "estimatedDiskUsage": "request_disk",
    "wf_priority": "priority",
    "jobExtraMatchRequirements": "requirements",
    "proxyPath": "x509userproxy",
    "never_retry": "retry_until",
    "possibleSites": "my.desired_sites",
    "estimatedJobTime": "my.maxruntime",
}
# These concern the whole file, and are for the caller to read.
_OF_THE_FILE = ("batch_name", "max_materialize", "max_idle")
# A command that states its default need not be passed on, so no backend refuses it.
_DEFAULTS = {
    **dict.fromkeys(("hold", "noop_job", "preserve_relative_paths", "use_x509userproxy", "want_io_proxy"), "false"),
    **dict.fromkeys(("on_exit_hold", "periodic_hold", "periodic_release", "periodic_remove", "nice_user"), "false"),
    **dict.fromkeys(("on_exit_remove", "transfer_input", "transfer_output", "transfer_error"), "true"),
    "success_exit_code": "0",
    "notification": "never",
    "when_to_transfer_output": "on_exit",
}
_ORDINARY_UNIVERSES = ("vanilla", "container", "docker")
_MATCH_MACRO = "$$("
_constant = functools.lru_cache(maxsize=1024)(values.constant)


def commands_of(expanded: Mapping[str, str]) -> dict[str, str]:
    """Those of the keys that are commands, by their usual names. An attribute keeps its own, after `My.`."""
    return {command: expanded[key] for command, key in _command_keys(tuple(expanded)).items() if expanded[key]}


@functools.lru_cache(maxsize=64)
def _command_keys(keys: tuple[str, ...]) -> dict[str, str]:
    found = {}
    # A command's usual name wins over its other spellings.
    for key in sorted(filter(keywords.is_command, keys), key=lambda key: key.lower() not in keywords.ALIASES):
        is_attribute = key.lower().startswith("my.")
        found[f"My.{key[3:]}" if is_attribute else keywords.usual_name(key)] = key
    return found


def batch_name(commands: Mapping[str, str]) -> str | None:
    stated = (value for key, value in commands.items() if key.lower() in ("batch_name", "my.jobbatchname"))
    return next(stated, "").strip('"') or None


def job_dict(commands: Mapping[str, str], folder: str) -> JobDict:
    """`folder` is where condor_submit would have been run. An InvalidJobError names the command at fault."""
    return _Translation(commands, folder).job_dict()


class _Translation:
    """The commands that have a job key are taken one by one. What is left is passed on."""

    def __init__(self, commands: Mapping[str, str], folder: str) -> None:
        self._left = {key: value for key, value in commands.items() if _DEFAULTS.get(key) != value.lower()}
        self._folder = folder
        self._initialdir = os.path.join(folder, self._left.pop("initialdir", ""))
        self._job: JobDict = {"cache_dir": self._initialdir}

    def job_dict(self) -> JobDict:
        for command in _OF_THE_FILE:
            self._left.pop(command, None)
        self._container()
        self._program()
        self._files()
        self._resources()
        self._attributes()
        self._job["submit_commands"] = {command: self._passed_on(command) for command in self._left}
        return self._job

    def _take(self, command: str, key: str, read: Callable[[str], object] = str) -> None:
        """If `read` gives None, the value is one that only HTCondor can work out, and the command is left."""
        if command not in self._left:
            return
        try:
            value = read(self._left[command])
        except ValueError as error:
            raise InvalidJobError(command, " ".join(str(error).split())) from None
        if value is not None:
            self._job[key] = value
            del self._left[command]

    def _in_initialdir(self, path: str) -> str:
        return path if "://" in path else os.path.join(self._initialdir, path)

    def _container(self) -> None:
        if self._left.get("universe", "").lower() in _ORDINARY_UNIVERSES:
            del self._left["universe"]
        self._take("docker_image", "container_image", lambda name: "docker://" + name.removeprefix("docker://"))
        self._take("container_image", "container_image", self._in_initialdir)

    def _program(self) -> None:
        job = self._job
        if "container_image" in job and self._left.get("executable", "").startswith("/"):
            job["transfer_executable"] = False  # HTCondor then looks for it in the image.
        self._take("executable", "executable", lambda path: os.path.join(self._folder, path))
        self._take("transfer_executable", "transfer_executable", _constant_or_text)
        self._take("arguments", "arguments", _arguments)
        if "shell" in self._left:
            job.update(executable="/bin/sh", arguments=["-c", self._left.pop("shell")], transfer_executable=False)
        if "executable" not in job:
            raise InvalidJobError("executable", "is missing")
        self._take("environment", "environment", _environment)
        self._take("getenv", "inherited_environment", values.inherited_environment)

    def _files(self) -> None:
        inputs = self._in_initialdir
        self._take("transfer_input_files", "input_files", lambda text: list(map(inputs, _file_list(text))))
        self._take("transfer_output_files", "output_files", lambda text: _file_list(text) or None)
        self._take("x509userproxy", "proxyPath", self._in_initialdir)
        self._left.setdefault("output", os.devnull)
        self._left.setdefault("error", os.devnull)
        self._left.setdefault(submit_commands.TRANSFER, "IF_NEEDED")

    def _resources(self) -> None:
        self._take("request_cpus", "numberOfCores", _count)
        self._take("request_gpus", "gpus", _count)
        self._take("request_memory", "estimatedMemoryUsage", lambda text: _amount(text, values.MIB))
        self._take("request_disk", "estimatedDiskUsage", lambda text: _amount(text, values.KIB))
        self._take("priority", "wf_priority", _constant_or_text)
        self._take("requirements", "jobExtraMatchRequirements")
        self._take("max_retries", "max_retries", _constant_or_text)
        self._take("retry_until", "never_retry", _exit_code)

    def _attributes(self) -> None:
        by_lower_case = {key.lower(): key for key in self._left if key.startswith("My.")}
        self._left.pop(by_lower_case.get("my.jobbatchname", ""), None)
        self._take(by_lower_case.get("my.desired_sites", ""), "possibleSites", _string)
        self._take(by_lower_case.get("my.singularityimage", ""), "container_image", self._image)
        if "my.maxruntime" in by_lower_case:
            self._job["estimatedJobTime"] = _count(self._left[by_lower_case["my.maxruntime"]])
        self._job["attributes"] = {}
        for key in by_lower_case.values():
            if key in self._left:
                try:
                    self._job["attributes"] |= attributes.attributes({key[3:]: self._left.pop(key)})
                except ValueError as error:
                    raise InvalidJobError(key, str(error).removeprefix(f"{key[3:]}: ")) from None

    def _image(self, text: str) -> str:
        image = _string(text)
        if image is None:
            raise ValueError("expected the image's path or name, in double quotes")
        return self._in_initialdir(image)

    def _passed_on(self, command: str) -> str:
        try:
            submit_commands.check_command(command)
            return submit_commands.checked_value(command, self._left[command])
        except ValueError as error:
            raise InvalidJobError(command, str(error)) from None


def _arguments(text: str) -> list[str] | None:
    if _MATCH_MACRO in text:
        return None
    if quoting.is_new_syntax(text):
        return quoting.split(quoting.unwrap(text))
    return quoting.split_old_arguments(text)


def _environment(text: str) -> dict[str, str] | None:
    return None if _MATCH_MACRO in text else values.environment(text)


def _file_list(text: str) -> list[str]:
    return quoting.file_list(text.strip('"'))


def _constant_or_text(text: str) -> object:
    """The job's own check then tells what is wrong with the text."""
    value = _constant(text)
    return text if value is None else value


def _string(text: str) -> str | None:
    value = _constant(text)
    return value if isinstance(value, str) else None


def _count(text: str) -> int | None:
    value = _constant(text)
    if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
        return math.ceil(value)
    expression(text)
    return None


def _amount(text: str, unit: int) -> int | None:
    size = values.size(text, unit)
    return _count(text) if size is None else size


def _exit_code(text: str) -> list[int]:
    code = _count(text)
    if code is None:
        raise ValueError("expected an exit code; a `post` command can judge more than that")
    return [code]
