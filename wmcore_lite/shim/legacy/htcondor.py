"""What `import htcondor` gives."""

from typing import Any

from htcondor2 import (
    JobStatus,
    RemoteParam,
    SubmitResult,
    enable_debug,
    enable_log,
    log,
    param,
    platform,
    reload_config,
    version,
)

from wmcore_lite.shim.legacy.collector import Collector
from wmcore_lite.shim.legacy.credd import Credd
from wmcore_lite.shim.legacy.enums import (
    AdTypes,
    BlockingMode,
    CredTypes,
    DaemonTypes,
    FileTransferEventType,
    JobAction,
    JobEventType,
    LogLevel,
    QueryOpts,
    TransactionFlags,
)
from wmcore_lite.shim.legacy.errors import (
    HTCondorEnumError,
    HTCondorException,
    HTCondorInternalError,
    HTCondorIOError,
    HTCondorLocateError,
    HTCondorReplyError,
    HTCondorTypeError,
    HTCondorValueError,
    missing_attribute,
)
from wmcore_lite.shim.legacy.events import JobEvent, JobEventLog
from wmcore_lite.shim.legacy.previews import SubmitJobsIterator
from wmcore_lite.shim.legacy.results import BulkQueryIterator, EditResult, HistoryIterator, QueryIterator, poll
from wmcore_lite.shim.legacy.schedd import Schedd
from wmcore_lite.shim.legacy.security import SecMan
from wmcore_lite.shim.legacy.submit import Submit
from wmcore_lite.shim.legacy.transaction import Transaction

__all__ = [
    "AdTypes",
    "BlockingMode",
    "BulkQueryIterator",
    "Collector",
    "CredTypes",
    "Credd",
    "DaemonTypes",
    "EditResult",
    "FileTransferEventType",
    "HTCondorEnumError",
    "HTCondorException",
    "HTCondorIOError",
    "HTCondorInternalError",
    "HTCondorLocateError",
    "HTCondorReplyError",
    "HTCondorTypeError",
    "HTCondorValueError",
    "HistoryIterator",
    "JobAction",
    "JobEvent",
    "JobEventLog",
    "JobEventType",
    "JobStatus",
    "LogLevel",
    "QueryIterator",
    "QueryOpts",
    "RemoteParam",
    "Schedd",
    "SecMan",
    "Submit",
    "SubmitJobsIterator",
    "SubmitResult",
    "Transaction",
    "TransactionFlags",
    "enable_debug",
    "enable_log",
    "log",
    "param",
    "platform",
    "poll",
    "reload_config",
    "version",
]

__version__ = version().split()[1]

_UNSIMULATED = """
    Claim CredCheck CredStatus DaemonCommands DrainTypes EntryType EventIterator FileLock LockType LogReader Negotiator
    ProvisionerState QueueItemsIterator ResourceRequestIterator ScheddNegotiate Startd SubsystemType Token TokenRequest
    VacateTypes enable_classad_extensions lock read_events send_alive send_command set_ready_state set_subsystem
"""


def __getattr__(name: str) -> Any:
    raise missing_attribute("htcondor", name, _UNSIMULATED)
