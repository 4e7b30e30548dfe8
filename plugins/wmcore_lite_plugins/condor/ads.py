"""What a job ad says of its attempt."""

import errno
import os
import re
from typing import Any

import classad2

from wmcore_lite.parameters import quoting
from wmcore_lite.plugin import Attempt, Limit, Observation, PluginContext, Status
from wmcore_lite_plugins.condor import usage
from wmcore_lite_plugins.condor.schedd import Ad

TOKEN = "WMLite_Token"
STORE = "WMLite_Store"
SPOOLED = "WMLite_Spooled"
OUR_REMOVAL = "Removed by wmlite"
FETCHED = "Fetched by wmlite"
AWAITS_FETCHING = "It has ended, and its output has yet to be fetched from the schedd"

IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING, SUSPENDED = range(1, 8)

PROJECTION = (
    *(TOKEN, "WMAgent_JobID", "ClusterId", "ProcId", "JobStatus", "EnteredCurrentStatus"),
    *("MachineAttrGLIDEIN_CMSSite0", "MATCH_EXP_JOB_GLIDEIN_Cpus", "CpusProvisioned"),
    *("ExitCode", "ExitBySignal", "ExitSignal", "Chirp_WMCore_cmsRun_ExitCode"),
    *("HoldReason", "HoldReasonCode", "HoldReasonSubCode"),
    *(
        "RemoveReason",
        "LastHoldReason",
        "LastHoldReasonCode",
        "LastHoldReasonSubCode",
        "LastJobStatus",
        "TerminationPending",
    ),
    *(SPOOLED, "StageOutFinish", "NumShadowStarts", "VacateReason"),
    *usage.ATTRIBUTES,
)

MANY_STARTS = 5
SPOOLING_INPUT = 16  # A hold's code.
_HELD_BY_PERSON = (1, 15)
_OUT_OF_RESOURCES = 34
_OVER_DURATION = (46, 47)
_OUTPUT_TRANSFER_FAILED, _INPUT_TRANSFER_FAILED = 12, 13
# The hold of a machine's own policy, and the subcode that the stock HOLD_IF_MEMORY_EXCEEDED gives it.
_BY_MACHINE, _MEMORY_EXCEEDED = 21, 102
# A bad proxy; a job's own log, folder or standard streams that cannot be opened. The payload has not started.
_CANNOT_SET_UP = (4, 7, 8, 9, 10, 14, 22)
# As the subcode of a failed transfer.
_DISK_AND_NETWORK_ERRORS = (
    *(errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.ESTALE),
    *(errno.ETIMEDOUT, errno.ECONNRESET, errno.EPIPE),
)
_LIMIT_ATTRIBUTES = {"maxwalltimemins": Limit.WALL_TIME, "requestmemory": Limit.MEMORY}
_STATUSES = {
    RUNNING: Status.RUNNING,
    TRANSFERRING: Status.RUNNING,
    SUSPENDED: Status.SUSPENDED,
    REMOVED: Status.LEAVING,
}
_STAGING_FAILED = "Staging of job files failed"
# What the schedd's host says of a job's folder or input that it does not have.
_UNSEEN_PATH = re.compile(
    r"Cannot access initial working directory (/.*): No such file"
    r"|at access point .*?reading from file (/.*?): \(errno 2\)"
)
_FOLDER_OF_MATCHES = re.compile(r"/match(\d+)-for-.*\(errno 2\)")
_BY_POLICY = re.compile(r"^The (system macro|job attribute) ")


def ours(context: PluginContext) -> str:
    """The constraint for the agent's jobs. Under WMAgent, those are all that have its name, whoever sent them."""
    if context.submit.under_wmagent:
        return f"WMAgent_AgentName =?= {classad2.quote(context.agent_name)}"
    return f'{STORE} =?= "{context.store_id}"'


def token(ad: Ad) -> str:
    """A job of WMAgent's own plugin has none, and gets one that no attempt has."""
    return text(ad, TOKEN) or batch_id(ad)


def batch_id(ad: Ad) -> str:
    return f"{ad['ClusterId']}.{ad['ProcId']}"


def cluster_and_proc(attempt: Attempt) -> tuple[int, int]:
    return split_batch_id(str(attempt.batch_id))


def split_batch_id(batch_id: str) -> tuple[int, int]:
    cluster, _, proc = batch_id.partition(".")
    return int(cluster), int(proc)


def text(ad: Ad, name: str) -> str | None:
    value = ad.get(name)
    return value if type(value) is str else None


def number(ad: Ad, name: str) -> int | None:
    value = ad.get(name)
    if type(value) in (int, float):  # Not isinstance, since Undefined is a subclass of int.
        return int(value)
    if type(value) is str and value.isdecimal():
        return int(value)
    return None


def literal(ad: Ad, name: str) -> str:
    """As a submit description spells it."""
    value = ad.get(name)
    if type(value) is str:
        return quoting.string(value)
    if type(value) in (bool, int):
        return quoting.literal(value)
    return quoting.literal(None)


def observe(ad: Ad, *, in_queue: bool, fetched: bool = False) -> Observation:
    """`fetched` says that the output of a spooled job has just been fetched."""
    code = number(ad, "JobStatus")
    facts: dict[str, Any] = {"token": token(ad), "batch_id": batch_id(ad), "since": number(ad, "EnteredCurrentStatus")}
    facts["job_id"] = number(ad, "WMAgent_JobID")
    if code == IDLE and in_queue and ad.get("TerminationPending") is True:
        reason = "It has ended, and HTCondor cannot record that yet: the disk of its event log may be full"
        return Observation(status=Status.RUNNING, reason=reason, **facts)
    if code == IDLE and in_queue:
        return Observation(status=Status.PENDING, reason=_restarting(ad), **facts)
    if code == HELD and in_queue and number(ad, "HoldReasonCode") == SPOOLING_INPUT:
        return Observation(status=Status.PENDING, reason="Its inputs are on their way to the schedd", **facts)
    facts["site"] = text(ad, "MachineAttrGLIDEIN_CMSSite0")
    facts["cores"] = number(ad, "MATCH_EXP_JOB_GLIDEIN_Cpus") or number(ad, "CpusProvisioned") or None
    if not in_queue or _has_completed(ad):
        facts["usage"] = usage.usage_of(ad)
    if ad.get(SPOOLED) is True and _has_completed(ad):
        return _spooled_end(ad, facts, is_fetched=fetched, in_queue=in_queue)
    if code == COMPLETED:
        return Observation(status=Status.EXITED, **facts, **_exit(ad))
    if not in_queue:
        return Observation(status=Status.REMOVED, **facts, **_removal(ad))
    if code == HELD:
        return Observation(status=Status.HELD, **facts, **_hold(ad))
    return Observation(status=_STATUSES.get(code or 0, Status.UNKNOWN), reason=_restarting(ad), **facts)


def _restarting(ad: Ad) -> str | None:
    """A job that no machine can start, for a fault in its container say, goes round for ever and is never held."""
    if (number(ad, "NumShadowStarts") or 0) < MANY_STARTS or not text(ad, "VacateReason"):
        return None
    return f"HTCondor keeps starting it again: {ad['VacateReason']}"


def _has_completed(ad: Ad) -> bool:
    return number(ad, "JobStatus") == COMPLETED or (text(ad, "RemoveReason") or "").startswith(FETCHED)


def _spooled_end(ad: Ad, facts: dict[str, Any], *, is_fetched: bool, in_queue: bool) -> Observation:
    """A spooled job has ended only once its output is here."""
    if is_fetched or number(ad, "JobStatus") == REMOVED or (number(ad, "StageOutFinish") and not in_queue):
        return Observation(status=Status.EXITED, **facts, **_exit(ad))
    if in_queue:
        return Observation(status=Status.RUNNING, reason=AWAITS_FETCHING, **facts)
    reason = "It left the queue before its output was fetched"
    return Observation(status=Status.EXITED, site_fault=True, reason=reason, **facts)


def _exit(ad: Ad) -> dict[str, Any]:
    if ad.get("ExitBySignal") is True:
        return {"signal": number(ad, "ExitSignal") or 0}
    code = number(ad, "ExitCode")
    if code:  # Exit codes stop at 255, so WMAgent's wrapper sends the whole one aside.
        code = number(ad, "Chirp_WMCore_cmsRun_ExitCode") or code
    return {"exit_code": code}


def _hold(ad: Ad) -> dict[str, Any]:
    code = number(ad, "HoldReasonCode")
    subcode = number(ad, "HoldReasonSubCode")
    reason = text(ad, "HoldReason") or "no reason given"
    unshared = ad.get(SPOOLED) is not True and _unshared_path(reason)
    if unshared:
        cause = f"The schedd cannot see {unshared}, which is on this host: its backend needs spool = true"
        return {"reason": f"{cause}, or files that both share (hold code {code})", "site_fault": True, "lasting": True}
    unmatched = _FOLDER_OF_MATCHES.search(reason)
    if unmatched:
        reason = f"no file matches pattern {unmatched[1]} of its output_files"
    payload_exit = {}
    if code == _OUTPUT_TRANSFER_FAILED:
        payload_exit = _exit_before_transfer(ad)
    payload_failed = payload_exit.get("exit_code") or payload_exit.get("signal")
    return {
        "reason": f"Held with code {code}: {reason}",
        "by_person": code in _HELD_BY_PERSON,
        "limit": _limit(code, subcode, reason),
        "site_fault": _is_site_fault(code, subcode) and not payload_failed,
        **payload_exit,
    }


def _unshared_path(hold_reason: str) -> str | None:
    found = _UNSEEN_PATH.search(hold_reason)
    path = found and (found[1] or found[2])
    return path if path and os.path.exists(path) else None


def _is_site_fault(hold_code: int | None, subcode: int | None) -> bool:
    if hold_code in (_OUTPUT_TRANSFER_FAILED, _INPUT_TRANSFER_FAILED):
        return subcode in _DISK_AND_NETWORK_ERRORS
    return hold_code in _CANNOT_SET_UP


def _exit_before_transfer(ad: Ad) -> dict[str, Any]:
    payload_exit = _exit(ad)
    # A good run whose output could not be stored, on a full disk say, may yet be released.
    if payload_exit.get("exit_code") == 0 and number(ad, "HoldReasonSubCode") != errno.ENOENT:
        return {}
    return payload_exit


def _removal(ad: Ad) -> dict[str, Any]:
    reason = text(ad, "RemoveReason")
    if reason and reason.startswith(OUR_REMOVAL):
        return {"by_agent": True}
    if reason == _STAGING_FAILED:
        return {"reason": "Its inputs could not be sent to the schedd", "by_agent": False, "site_fault": True}
    if not (reason and _BY_POLICY.match(reason)):
        return {"reason": reason, "by_person": True, "by_agent": False}
    if number(ad, "LastJobStatus") != HELD:
        return {"reason": reason, "by_agent": False, "limit": _limit_in_policy(reason)}
    # The pool's policy has removed a held job, so the hold says what went wrong.
    code = number(ad, "LastHoldReasonCode")
    subcode = number(ad, "LastHoldReasonSubCode")
    hold_reason = text(ad, "LastHoldReason") or ""
    if _is_site_fault(code, subcode):
        return {"reason": f"Held with code {code}: {hold_reason}", "by_agent": False, "site_fault": True}
    return {"reason": reason, "by_agent": False, "limit": _limit(code, subcode, hold_reason)}


def _limit(hold_code: int | None, subcode: int | None, reason: str) -> Limit | None:
    if (hold_code, subcode) == (_BY_MACHINE, _MEMORY_EXCEEDED):
        return Limit.MEMORY
    if hold_code == _OUT_OF_RESOURCES and "disk" not in reason.lower():
        return Limit.MEMORY
    if hold_code in _OVER_DURATION:
        return Limit.WALL_TIME
    return None


def _limit_in_policy(reason: str) -> Limit | None:
    """The reason quotes the expression that removed the job. One that names both limits tells nothing."""
    named = [limit for name, limit in _LIMIT_ATTRIBUTES.items() if name in reason.lower()]
    return named[0] if len(named) == 1 else None
