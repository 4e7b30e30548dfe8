"""`Client`, the one way into an agent, and the types of its results.

A method imports the operation or the loop that it needs when it is called, so that a report starts fast.
"""

from wmcore_lite.client.cycling import CyclingMethods
from wmcore_lite.client.jobs import JobMethods
from wmcore_lite.client.looking_back import LookingBackMethods
from wmcore_lite.client.pausing import PausingMethods
from wmcore_lite.client.reading import ReadingMethods
from wmcore_lite.client.results import (
    Added,
    AgentInfo,
    Change,
    Check,
    Cycle,
    FeedChange,
    Kill,
    Problem,
    Purge,
    RefusedJob,
    Resubmission,
    RuleMatch,
    RulesChange,
    RunSummary,
    StateChange,
)
from wmcore_lite.client.rules import RuleMethods
from wmcore_lite.client.sites import SiteMethods
from wmcore_lite.client.upkeep import UpkeepMethods
from wmcore_lite.client.wmagent import WMAgentMethods
from wmcore_lite.reports.details import AttemptInfo, JobDetails, ResourceRequest
from wmcore_lite.reports.events import FeedEvent
from wmcore_lite.reports.forecast import Forecast, WorkflowForecast
from wmcore_lite.reports.jobs import JobEvent, JobInfo, OperatorAction
from wmcore_lite.reports.plugins import PluginInfo
from wmcore_lite.reports.result import Counts, Result
from wmcore_lite.reports.right_sizing import Advice
from wmcore_lite.reports.sites import DowntimeInfo, SiteInfo, SlotUse
from wmcore_lite.reports.status import BackendStatus, EditInForce, PauseInForce, RefusedJobs, SiteStatus, Status
from wmcore_lite.reports.summary import Failure, WorkflowAtSite
from wmcore_lite.reports.usage import UsageInfo
from wmcore_lite.reports.why import Explanation
from wmcore_lite.reports.wmagent_check import WMAgentCheck

__all__ = [
    "Added",
    "Advice",
    "AgentInfo",
    "AttemptInfo",
    "BackendStatus",
    "Change",
    "Check",
    "Client",
    "Counts",
    "Cycle",
    "DowntimeInfo",
    "EditInForce",
    "Explanation",
    "Failure",
    "FeedChange",
    "FeedEvent",
    "Forecast",
    "JobDetails",
    "JobEvent",
    "JobInfo",
    "Kill",
    "OperatorAction",
    "PauseInForce",
    "PluginInfo",
    "Problem",
    "Purge",
    "RefusedJob",
    "RefusedJobs",
    "ResourceRequest",
    "Resubmission",
    "Result",
    "RuleMatch",
    "RulesChange",
    "RunSummary",
    "SiteInfo",
    "SiteStatus",
    "SlotUse",
    "StateChange",
    "Status",
    "UsageInfo",
    "WMAgentCheck",
    "WorkflowAtSite",
    "WorkflowForecast",
]


class Client(
    CyclingMethods,
    ReadingMethods,
    LookingBackMethods,
    SiteMethods,
    JobMethods,
    PausingMethods,
    RuleMethods,
    UpkeepMethods,
    WMAgentMethods,
):
    """An agent's state folder, with a method for each command of `wmlite`.

    It shares the folder safely with a poller and with other clients. Use each instance from one thread at a time, and
    close it or use it in a `with`. A wrong name or value raises UsageError, and changes nothing. An outage raises
    nothing: the change is stored, and its result has `applied` false and the `cause`.
    """
