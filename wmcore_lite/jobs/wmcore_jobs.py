"""An object of WMCore's Job class, or its dict, in the keys of a job dict.

WMAgent's submitter makes a job dict from such an object and from its database, and renames some keys on the way.
"""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import Any

from wmcore_lite.errors import InvalidJobError
from wmcore_lite.jobs import values
from wmcore_lite.jobs.job import MAX_TASK_PRIORITY, fold_key
from wmcore_lite.jobs.memo import remembered

# WMBS changes these as it moves a job from state to state.
PROGRESS_KEYS = frozenset(("state_time", "oldstate", "outcome", "fwjr_path", "couch_record", "state_changes"))

_ACTIVITIES = (
    *("production", "reprocessing", "relval", "harvesting", "storeresults"),
    *("tier0", "t0", "integration", "test", "analysis", "Unknown"),
)
_WMCORE_KEYS = frozenset(map(fold_key, ("possiblePSN", "jobType", "task_prio", "failedOnCreation")))


@dataclass
class Translation:
    """What a job of WMCore says in words other than ours."""

    implied: dict[str, object] = field(default_factory=dict)  # Our keys, with the values that the job implies.
    kept: dict[str, object] = field(default_factory=dict)  # Keys that look like ours, and mean something else.

    def job_dict(self, original: Mapping[Any, object]) -> dict[Any, object]:
        replaced = set(map(fold_key, self.implied))
        ours = {}
        for key, value in original.items():
            if key not in self.kept and fold_key(str(key)) not in replaced:
                ours[key] = value
        return ours | self.implied


def translate(job: Mapping[Any, object]) -> Translation | None:
    """None if there is nothing to translate. A key of ours that the job has outranks WMCore's."""
    if not _may_be_from_wmcore(job):
        return None
    translation = Translation()
    if _has_file_objects(job):
        # The job reads these from a site's storage. They are not files to send with it.
        files: Any = job["input_files"]
        translation.kept["input_files"] = [{"lfn": _lfn(file)} for file in files]
    if _task_type_is_activity(job):
        translation.kept["taskType"] = _read("taskType", values.word, job["taskType"])

    given = _by_folded_key(job, without=translation.kept)
    if _read("failedOnCreation", values.truth, given.get("failedoncreation", False)):
        reason = " ".join(str(given.get("failedreason", "no reason is given")).split())
        raise InvalidJobError("failedOnCreation", f"WMAgent never submits such a job: {reason[:200]!r}")

    implied = translation.implied
    if "possiblepsn" in given:
        implied |= _sites(given)
    if "jobtype" in given and "tasktype" not in given:
        implied["task_type"] = _read("jobType", values.word, given["jobtype"])
    if "taskType" in translation.kept and "activity" not in given:
        implied["activity"] = translation.kept["taskType"]
    if "taskprio" in given and "taskpriority" not in given:
        read_priority = values.whole(-MAX_TASK_PRIORITY, MAX_TASK_PRIORITY)
        implied["taskPriority"] = _read("task_prio", read_priority, given["taskprio"])
    if _cores_in_baggage(job) is not None and given.get("numberofcores", 1) == 1:
        implied["numberOfCores"] = _cores_in_baggage(job)
    if not implied and not translation.kept:
        return None
    return translation


def _may_be_from_wmcore(job: Mapping[Any, object]) -> bool:
    """A quick test, since every job dict passes here."""
    return _has_wmcore_key(tuple(job)) or _has_file_objects(job) or hasattr(job, "baggage")


@remembered  # The jobs of a file share their keys.
def _has_wmcore_key(keys: tuple[Any, ...]) -> bool:
    return "taskType" in keys or any(fold_key(str(key)) in _WMCORE_KEYS for key in keys)


def _has_file_objects(job: Mapping[Any, object]) -> bool:
    files = job.get("input_files")
    if not files or not isinstance(files, list | tuple):
        return False
    return all(isinstance(file, Mapping) and "lfn" in file for file in files)


def _lfn(file: Mapping[str, object]) -> object:
    return _read("input_files", values.text, file["lfn"] or "")


def _task_type_is_activity(job: Mapping[Any, object]) -> bool:
    """In WMCore `taskType` is the workflow's activity. Elsewhere it is one more spelling of `task_type`."""
    if not str(job.get("taskType") or "").strip():
        return False
    others = _by_folded_key(job, without=["taskType"])
    if "jobtype" in others:
        return True
    return job["taskType"] in _ACTIVITIES and ("tasktype" in others or "possiblepsn" in others)


def _by_folded_key(job: Mapping[Any, object], without: Container[str]) -> dict[str, object]:
    """The values that are given. An empty text counts as absent, except for a list of sites."""
    given = {}
    for key, value in job.items():
        folded = fold_key(str(key))
        is_blank = isinstance(value, str) and not value.strip() and folded not in ("possiblepsn", "possiblesites")
        if key not in without and value is not None and not is_blank:
            given[folded] = value
    return given


def _sites(given: Mapping[str, object]) -> dict[str, object]:
    """`possiblePSN` holds the sites that have the job's input and pass the workflow's site lists."""
    sites = _read("possiblePSN", values.sites, given["possiblepsn"])
    if not sites and "possiblesites" not in given:
        raise InvalidJobError("possiblePSN", "is empty, so the job has no site to run at")
    implied = {}
    if "possiblesites" not in given:
        implied["possibleSites"] = sites
    if sites and not given.get("potentialsites"):
        implied["potentialSites"] = sites
    return implied


def _cores_in_baggage(job: object) -> object:
    """Tier-0 asks for a repacking job's cores in this attribute of the object, which its dict lacks."""
    return getattr(getattr(job, "baggage", None), "numberOfCores", None)


def _read(key: str, read: Callable[[object], object], value: object) -> object:
    try:
        return read(value)
    except ValueError as error:
        raise InvalidJobError(key, str(error)) from None
