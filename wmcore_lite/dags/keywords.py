"""DAGMan's keywords, and the refusal of those that are not supported."""

from wmcore_lite.dags.errors import DagError, UnknownKeywordError, UnsupportedKeywordError, shown
from wmcore_lite.dags.lines import Line
from wmcore_lite.errors import suggestion

ALL_NODES = "ALL_NODES"
SUPPORTED = (
    *("JOB", "NODE", "PARENT", "VARS", "RETRY", "SCRIPT", "CATEGORY", "MAXJOBS", "PRIORITY", "DONE"),
    *("NODE_STATUS_FILE", "SET_JOB_ATTR", "CONFIG", "DOT"),
)
UNSUPPORTED = (
    *("SUBDAG", "SPLICE", "FINAL", "SERVICE", "PROVISIONER", "SUBMIT-DESCRIPTION", "ABORT-DAG-ON", "PRE_SKIP"),
    *("INCLUDE", "ENV", "JOBSTATE_LOG", "SAVE_POINT_FILE", "REJECT", "CONNECT", "PIN_IN", "PIN_OUT", "DATA"),
    *("TOLERANCE", "WEAK"),
)
# The versions of HTCondor differ in which of the two characters they write.
_UNSUPPORTED_BY_SPELLING = {keyword.replace("-", "_"): keyword for keyword in UNSUPPORTED}


def keyword_of(line: Line) -> str:
    """One of `SUPPORTED`."""
    keyword = line.keyword.upper()
    if keyword in SUPPORTED:
        return keyword
    known = _UNSUPPORTED_BY_SPELLING.get(keyword.replace("-", "_"))
    if known:
        raise unsupported(line, known)
    hint = suggestion(keyword, SUPPORTED + UNSUPPORTED)
    raise line.error(f"{shown(line.keyword)} is not a DAG keyword{hint}", UnknownKeywordError)


def unsupported(line: Line, feature: str) -> DagError:
    return line.error(f"{feature} is not supported", UnsupportedKeywordError)
