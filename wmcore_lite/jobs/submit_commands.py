"""HTCondor's submit commands that have no job key, which a job may carry in `submit_commands`."""

import re
from collections.abc import Mapping

from wmcore_lite.errors import suggestion
from wmcore_lite.jobs import values
from wmcore_lite.submit_language import keywords

# The agent reads these itself, so they work on every backend.
STREAMS = ("input", "output", "error")
REMAPS = "transfer_output_remaps"
TRANSFER = "should_transfer_files"
NO_OUTPUTS = "transfer_output_files"  # Only as "", which brings nothing back. No job key can say that.
UNDERSTOOD = frozenset((*STREAMS, REMAPS, TRANSFER, NO_OUTPUTS))
TRANSFER_MODES = ("YES", "NO", "IF_NEEDED")

# A backend may leave these out, and the job's result stays the same.
HARMLESS = keywords.NO_EFFECT | keywords.names("""
    log log_xml notification notify_user email_attributes description batch_name batch_id jobset project_name rank
    accounting_group accounting_group_user nice_user job_lease_duration job_machine_attrs_history_length
    job_ad_information_attrs submit_event_user_notes dag_node_name dagman_job_id match_list_length starter_debug
    keep_claim_idle max_job_retirement_time job_max_vacate_time want_graceful_removal kill_sig remove_kill_sig
    hold_kill_sig kill_sig_timeout image_size disk_usage leave_in_queue when_to_transfer_output periodic_release
    stream_input stream_output stream_error transfer_container container_is_common buffer_size buffer_block_size
    job_machine_attrs run_as_owner
""")

# The job key that says the same.
_KEYS = {
    "executable": "executable",
    "transfer_executable": "transfer_executable",
    "shell": "executable",
    "initialdir": "cache_dir",
    "transfer_input_files": "input_files",
    "priority": "wf_priority",
    "requirements": "jobExtraMatchRequirements",
    "x509userproxy": "proxyPath",
    "container_image": "container_image",
    "getenv": "environment",
    "max_retries": "max_retries",
    "retry_until": "never_retry",
}
_AGENTS_OWN = {
    **dict.fromkeys(("dagman_log", "submit_event_notes", "ulog_execute_attrs"), "the agent tracks its jobs with it"),
    **dict.fromkeys(("max_materialize", "max_idle"), "`edit --max-active` limits how many jobs are queued"),
    "success_exit_code": "only 0 is a success, unless a `post` command says otherwise",
}
# HTCondor fills these in from the machine that the job is matched to.
_MATCH_MACRO = re.compile(r"\$\$(?=\()")


def submit_commands(table: object) -> dict[str, str]:
    """By each command's usual name."""
    if not isinstance(table, Mapping):
        raise values.expected("an object of commands and values", table)
    found: dict[str, str] = {}
    for key, value in table.items():
        if value is None:
            continue
        command = keywords.usual_name(str(key).strip())
        try:
            check_command(command)
            text = checked_value(command, value)
            if text and found.setdefault(command, text) != text:
                raise ValueError("is given twice, in two spellings, with different values")
        except ValueError as error:
            raise ValueError(f"{values.shown_key(command)}: {error}") from None
    return found


def check_command(command: str) -> None:
    if command.startswith(("my.", "+")):
        raise ValueError("an attribute belongs in the key attributes")
    if command in _KEYS:
        raise ValueError(f"it belongs in the key {_KEYS[command]}")
    if command in _AGENTS_OWN:
        raise ValueError(f"is not passed on: {_AGENTS_OWN[command]}")
    if not re.fullmatch(r"\w+", command, re.ASCII) or not keywords.is_command(command):
        raise ValueError(f"is not a submit command{suggestion(command[:200], sorted(keywords.COMMANDS))}")


def checked_value(command: str, value: object) -> str:
    if isinstance(value, bool):
        value = str(value).lower()
    if command in UNDERSTOOD or not isinstance(value, str):
        text = values.path(value)
    else:
        values.path(_MATCH_MACRO.sub("", value))
        text = value.strip()
    if command == NO_OUTPUTS and text != '""':
        raise ValueError("it belongs in the key output_files")
    if command in STREAMS and "://" in text:
        raise values.expected("a path", value)
    if command != TRANSFER:
        return text
    if text.upper() not in TRANSFER_MODES:
        raise values.expected("YES, NO or IF_NEEDED", value)
    return text.upper()
