"""A DAG's PRE and POST scripts as a job's `pre` and `post` commands."""

import os
import shlex

from wmcore_lite.dags.records import Node, Script

# DAGMan's macros, each of which stands alone as an argument.
_KNOWN_WHEN_IT_RUNS = {
    "$RETRY": '"$WMLITE_RETRY"',
    "$RETURN": '"$WMLITE_EXIT_CODE"',
    "$JOBID": '"$WMLITE_BATCH_ID"',
    "$CLUSTERID": '"${WMLITE_BATCH_ID%%.*}"',
}
_ONLY_DAGMAN_KNOWS = (
    *("$DAG_STATUS", "$DAGID", "$FAILED_COUNT", "$DONE_COUNT", "$QUEUED_COUNT", "$FUTILE_COUNT", "$NODE_COUNT"),
    *("$EXIT_CODES", "$EXIT_CODE_COUNTS", "$JOB_ABORT_COUNT", "$SUCCESS"),
)


def command_line(node: Node, script: Script) -> str:
    """It runs in the node's folder, as under DAGMan. A macro that we cannot fill in raises ValueError."""
    known_now = {
        "$JOB": node.name,
        "$NODE": node.name,
        "$MAX_RETRIES": str(node.retries),
        "$JOB_COUNT": "1",
        "$PRE_SCRIPT_RETURN": "0" if node.pre else "-1",
    }
    folder = os.path.abspath(node.directory or "")
    words = [shlex.quote(os.path.normpath(os.path.join(folder, script.executable)))]
    for argument in script.arguments:
        macro = argument.upper()
        if macro in _ONLY_DAGMAN_KNOWS:
            raise ValueError(f"the macro {macro} is not supported")
        words.append(_KNOWN_WHEN_IT_RUNS.get(macro) or shlex.quote(known_now.get(macro, argument)))
    return f"cd {shlex.quote(folder)} && exec {' '.join(words)}"
