"""A job dict, however it is spelled, to a Job."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from wmcore_lite.errors import InvalidJobError
from wmcore_lite.jobs import platforms, scripts, task_types, values, wmcore_jobs
from wmcore_lite.jobs.attributes import attributes
from wmcore_lite.jobs.expressions import expression
from wmcore_lite.jobs.fields import FieldReader
from wmcore_lite.jobs.hints import key_hint
from wmcore_lite.jobs.job import ATTEMPT_KEYS, MAX_TASK_PRIORITY, OFFSET_PATTERN, Job, fold_key
from wmcore_lite.jobs.memo import remembered
from wmcore_lite.jobs.submit_commands import submit_commands

MAX_NESTING = 20
MAX_ID = 2**63 - 1
MAX_CORES = 10_000
MAX_GPUS = 1000
MAX_PRIORITY = 2**31 - 1

_PATHS = ("executable", "cache_dir", "sandbox", "package_dir", "proxy_path", "container_image")
# The agent's own part in running a job, which a caller that does its own retries has no use for.
_ORDERING = ("after", "parent_outputs", "pre", "post")
_RECENT_PATHS = 32  # About one job's worth.


def _fingerprint_offset(value: object) -> object:
    if not isinstance(value, str) or not re.fullmatch(OFFSET_PATTERN, value):
        raise values.expected("the value that the job was returned with", value)
    return value


_READERS: dict[str, Callable[[object], object]] = {
    "id": values.whole(1, MAX_ID),
    "retry_count": values.whole(0, 10**9),
    "task_id": values.whole(0, 2**31 - 1),
    "task_type": lambda value: task_types.canonical(values.word(value)),
    "task_priority": values.whole(-MAX_TASK_PRIORITY, MAX_TASK_PRIORITY),
    "workflow_priority": values.whole(-MAX_PRIORITY, MAX_PRIORITY),
    "memory_mb": values.estimate("MB", 10**9),
    "extra_memory_mb": values.whole(0, 10**6),
    "seconds": values.estimate("seconds", 10**9),
    "disk_kb": values.estimate("KB", 10**13),
    "input_pileups": values.sorted_words,
    "releases": values.words,
    "scram_archs": platforms.scram_archs,
    "gpu": platforms.gpu_use,
    "gpu_needs": platforms.gpu_needs,
    "extra_requirements": expression,
    "arguments": values.arguments,
    "environment": values.environment,
    "inherited_environment": values.inherited_environment,
    "gpus": values.whole(0, MAX_GPUS),
    "after": values.references,
    "max_retries": values.whole(0, 10**9),
    "never_retry": values.exit_codes,
    "attributes": attributes,
    "submit_commands": submit_commands,
    "pre": scripts.command,
    "post": scripts.command,
    "fingerprint_offset": _fingerprint_offset,
    **dict.fromkeys(("name", "workflow", "task", "campaign", "input_dataset"), values.text),
    **dict.fromkeys(("request_type", "physics_task_type", "activity"), values.word),
    **dict.fromkeys(("possible_sites", "potential_sites", "input_locations"), values.sites),
    **dict.fromkeys(("cores", "min_cores", "max_cores"), values.whole(1, MAX_CORES)),
    **dict.fromkeys(("resizable", "allow_opportunistic", "transfer_executable"), values.truth),
    **dict.fromkeys(_PATHS, values.path),
    **dict.fromkeys(("input_files", "output_files", "parent_outputs"), values.paths),
}
_KEYS = {field.name: field.encode_name for field in msgspec.structs.fields(Job) if field.name in _READERS}
# msgspec leaves a field out if it is empty or holds the default object itself, but not if it holds an equal one.
_DEFAULTS = {
    field.name: field.default
    for field in msgspec.structs.fields(Job)
    if field.name in _READERS and field.default not in (None, (), msgspec.NODEFAULT)
}
_OTHER_WMAGENT_KEYS = ATTEMPT_KEYS | {
    *("task_prio", "userdn", "usergroup", "userrole", "owner", "ownerDN", "ownerGroup", "ownerRole", "jobgroup"),
    *("workflow", "task", "type", "jobType", "mask", "possiblePSN", "fwjr_path", "outcome", "state_time"),
    *("couch_record", "attachments", "fileLocations", "agentNumber", "agentName"),
    *("spec", "counter", "highIOjob", "potentialSitesCount", "user_id", "wmbs_id", "bulk_id", "grid_id"),
    *("failedOnCreation", "failedReason", "failedErrCode", "nEventsToProc", "oldstate", "state_changes", "fwkjrs"),
}


_FIELDS = {fold_key(key): name for name, key in _KEYS.items()}
_KNOWN_OTHER_KEYS = frozenset(map(fold_key, _OTHER_WMAGENT_KEYS))


@remembered
def _field_for(key: str) -> str | None:
    return _FIELDS.get(fold_key(key))


def _new_readers(names: Iterable[str]) -> dict[str, FieldReader]:
    return {name: FieldReader(name, _KEYS[name], _READERS[name]) for name in names}


class JobParser:
    """A reader of job dicts, which gathers one warning for each unknown key."""

    def __init__(
        self,
        known_sites: Iterable[str] = (),
        is_stored: Callable[[Job], bool] | None = None,
        *,
        by_caller: bool = False,
    ) -> None:
        """`is_stored` tells whether a job is in the store. Such a job is not refused for its WMCore keys.

        `by_caller` is for a program that gives out the ids, and orders and retries its jobs itself.
        """
        self._is_stored = is_stored
        self._by_caller = by_caller
        self.warnings: dict[str, str] = {}
        self._sites = {name.casefold(): name for name in known_sites}
        self._readers = _new_readers(_READERS)
        self._respelled = remembered(functools.partial(_respelled, self._sites))
        self._absolute_path = functools.lru_cache(maxsize=_RECENT_PATHS)(_absolute_path)

    def parse(self, job_dict: object, folder: Path) -> Job:
        """Relative paths start from `folder`."""
        if not isinstance(job_dict, Mapping):
            raise InvalidJobError("job", str(values.expected("an object", job_dict)))
        try:
            translation = wmcore_jobs.translate(job_dict)
            if translation is not None:
                return self._translated(job_dict, translation, folder)
        except InvalidJobError:
            untranslated = self._untranslated(job_dict, folder)
            if untranslated and self._is_stored and self._is_stored(untranslated):
                return untranslated
            raise
        return self._parse_our_keys(job_dict, folder)

    def _translated(self, job_dict: Mapping[Any, object], translation: wmcore_jobs.Translation, folder: Path) -> Job:
        job = self._parse_our_keys(translation.job_dict(job_dict), folder)
        job = msgspec.structs.replace(job, other=job.other | translation.kept)
        if job.fingerprint_offset:  # We returned this dict ourselves, so it already says which job it is.
            return job
        twin = self._untranslated(job_dict, folder)
        if twin is None:  # No store can hold it untranslated, so we are free to leave out what changes with time.
            lasting = {key: value for key, value in job.other.items() if key not in wmcore_jobs.PROGRESS_KEYS}
            twin = msgspec.structs.replace(job, other=lasting)
        return job.with_fingerprint_of(twin)

    def _untranslated(self, job_dict: Mapping[Any, object], folder: Path) -> Job | None:
        """The job as a store of an earlier release may hold it. None if it makes no sense without translation."""
        try:
            return self._parse_our_keys(job_dict, folder)
        except InvalidJobError:
            return None

    def _parse_our_keys(self, job_dict: Mapping[Any, object], folder: Path) -> Job:
        fields: dict[str, Any] = {}
        other: dict[str, Any] = {}
        for key, value in job_dict.items():
            if value is None:
                continue
            name = _field_for(str(key))
            if name and not (self._by_caller and name in _ORDERING):
                self._readers[name].read(value, fields)
            else:
                other[str(key)] = self._passed_through(str(key), value)
        self._read_wmbs_names(other, fields)
        if self._by_caller or "sandbox" in fields:
            _require_id(fields)
        _check(fields)
        self._make_paths_absolute(fields, str(folder))
        if self._sites:
            self._respell_sites(fields)
        _drop_defaults(fields)
        fields["other"] = other
        return Job(**fields)

    def _passed_through(self, key: str, value: object) -> object:
        """The value of a key that is not ours, as it is stored."""
        if key not in self.warnings and fold_key(key) not in _KNOWN_OTHER_KEYS and len(self.warnings) < 100:
            self.warnings[key] = f"unknown key {key[:200]!r} has no effect{key_hint(key, _KEYS.values())}"
        try:
            return _as_json({key: value}, MAX_NESTING)[key]
        except UnicodeError:
            raise InvalidJobError(values.shown_key(key), "is not UTF-8 text") from None
        except ValueError as error:
            raise InvalidJobError(values.shown_key(key), str(error)) from None

    def _read_wmbs_names(self, other: Mapping[str, Any], fields: dict[str, Any]) -> None:
        """WMBS, like our own reports, says `workflow` and `task`. Elsewhere in WMAgent these keys hold ids."""
        for key, value in other.items():
            name = fold_key(key)
            if name in ("workflow", "task") and name not in fields and isinstance(value, str):
                self._readers[name].read(value, fields)

    def _respell_sites(self, fields: dict[str, Any]) -> None:
        for name in ("possible_sites", "potential_sites"):
            if name in fields:
                fields[name] = self._respelled(fields[name])

    def _make_paths_absolute(self, fields: dict[str, Any], folder: str) -> None:
        for name in _PATHS:
            if name in fields:
                fields[name] = self._absolute_path(name, fields[name], folder)
        if "input_files" in fields:
            paths = [self._absolute_path("input_files", path, folder) for path in fields["input_files"]]
            fields["input_files"] = tuple(paths)
        for name in ("pre", "post"):
            if name in fields:
                fields[name] = scripts.anchored(fields[name], folder)


def _respelled(known_sites: Mapping[str, str], sites: tuple[str, ...]) -> tuple[str, ...]:
    respelled = {known_sites.get(site.casefold(), site) for site in sites}
    return tuple(sorted(respelled))


def _drop_defaults(fields: dict[str, Any]) -> None:
    """A stated default equals an absent one, so that both spellings are the same job."""
    for name, default in _DEFAULTS.items():
        if fields.get(name) == default:
            del fields[name]


def _as_json(value: Any, depth: int) -> Any:
    """What JSON can hold of a value that is only passed through."""
    if depth < 0:
        raise ValueError(f"is nested more than {MAX_NESTING} deep")
    if value is None or type(value) in (bool, int, float):
        return value
    if isinstance(value, Mapping):
        return {_as_json(str(key), depth): _as_json(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_as_json(item, depth - 1) for item in values.items(value)]
    return str(value).encode().decode()  # Refuses a lone surrogate here, where the key is known.


def _require_id(fields: Mapping[str, Any]) -> None:
    if "id" not in fields:
        raise InvalidJobError("id", "is missing")


def _check(fields: Mapping[str, Any]) -> None:
    if not fields:
        raise InvalidJobError("job", "has none of the keys of a job")
    if fields.get("possible_sites") == ():
        raise InvalidJobError("possibleSites", "is empty; leave it out for a job that may run anywhere")
    cores = fields.get("cores", 1)
    if fields.get("min_cores", 1) > cores:
        raise InvalidJobError("minCores", f"is more than numberOfCores ({cores})")
    if "sandbox" in fields and fields.get("arguments"):
        raise InvalidJobError("arguments", "cannot go with sandbox, whose wrapper has fixed arguments")
    if "gpus" in fields and "gpu" in fields and fields["gpu"] == ("forbidden" if fields["gpus"] else "required"):
        raise InvalidJobError("gpus", f"is {fields['gpus']}, and requiresGPU is {fields['gpu']}")
    if fields.get("parent_outputs") and not fields.get("after"):
        raise InvalidJobError("parent_outputs", "needs `after`, which names the parents")
    for name in fields.get("output_files", ()):
        if "/" in name and "*" in name.rstrip("/").rpartition("/")[0]:
            raise InvalidJobError(
                "output_files", f"{name!r} has a pattern for a folder, which only its last part may be"
            )
    for key in ("output_files", "parent_outputs"):
        for name in fields.get(key, ()):
            if name.startswith("/") or ".." in name.split("/"):
                raise InvalidJobError(key, f"{name!r} is outside the job's working folder")


def _absolute_path(name: str, path: str, folder: str) -> str:
    if name in ("input_files", "container_image") and "://" in path:
        return path
    try:
        absolute = path
        if not path.startswith("/"):
            absolute = os.path.join(folder, os.path.expanduser(path))
        absolute = os.path.normpath(absolute)
        # A final slash asks HTCondor for a folder's contents and not the folder.
        if name == "input_files" and path.endswith("/"):
            absolute += "/"
        absolute = values.path(absolute)
        if "," in absolute and name in ("input_files", "sandbox", "package_dir"):
            raise ValueError(f"{absolute!r} holds a comma, which separates input files")
    except ValueError as error:
        raise InvalidJobError(_KEYS[name], str(error)) from None
    return absolute


def stated_identity(job_dict: object) -> Job | None:
    """What can be read of the id, name, workflow and task of a job that is wrong in other ways."""
    if not isinstance(job_dict, Mapping):
        return None
    readers = _new_readers(["id", "name", "workflow", "task"])
    fields: dict[str, Any] = {}
    for key, value in job_dict.items():
        name = _field_for(str(key)) or fold_key(str(key))
        if value is not None and name in readers:
            with contextlib.suppress(InvalidJobError):
                readers[name].read(value, fields)
    return Job(**fields)


def stated_attempt(job_dict: Mapping[str, Any]) -> tuple[int, int]:
    """The id and retry count of a dict that only points at a stored job."""
    readers = _new_readers(["id", "retry_count"])
    fields: dict[str, Any] = {}
    for key, value in job_dict.items():
        name = _field_for(str(key))
        if value is not None and name in readers:
            readers[name].read(value, fields)
    _require_id(fields)
    return fields["id"], fields.get("retry_count", 0)
