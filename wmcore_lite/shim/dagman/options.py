"""The command line of condor_submit_dag. It hands its options on to condor_dagman, so both read them here."""

import dataclasses
import re
from collections.abc import Iterator

from wmcore_lite.shim.common.errors import NotSimulatedError


class OptionError(Exception):
    """A command line that HTCondor refuses too. Its text is the whole message."""


class MisplacedOptionError(OptionError):
    """An option after the DAG file. HTCondor tells of this one error on standard output."""


@dataclasses.dataclass
class Options:
    """What was asked for. None stands for an option that was not given."""

    dag: str = ""
    always_run_post: bool | None = None
    append: list[str] = dataclasses.field(default_factory=list)
    auto_rescue: int = 1
    batch_name: str | None = None
    dagman: str | None = None
    debug: int | None = None
    force: bool = False
    import_env: bool = False
    include_env: list[str] = dataclasses.field(default_factory=list)
    insert_env: list[str] = dataclasses.field(default_factory=list)
    insert_sub_file: str | None = None
    lock_file: str | None = None
    max_idle: int = 1000
    max_jobs: int | None = None
    max_post: int | None = None
    max_pre: int | None = None
    no_submit: bool = False
    notification: str | None = None
    outfile_dir: str | None = None
    priority: int | None = None
    rescue_from: int = 0
    suppress_notification: bool | None = None
    update_submit: bool = False
    use_dag_dir: bool = False
    verbose: bool = False


# Each option, with the field that it sets.
_SWITCHES = {
    "AlwaysRunPost": ("always_run_post", True),
    "DontAlwaysRunPost": ("always_run_post", False),
    "suppress_notification": ("suppress_notification", True),
    "dont_suppress_notification": ("suppress_notification", False),
    "Force": ("force", True),
    "import_env": ("import_env", True),
    "no_submit": ("no_submit", True),
    "update_submit": ("update_submit", True),
    "UseDagDir": ("use_dag_dir", True),
    "Verbose": ("verbose", True),
}
_NUMBERS = {
    "AutoRescue": "auto_rescue",
    "Debug": "debug",
    "DoRescueFrom": "rescue_from",
    "MaxIdle": "max_idle",
    "MaxJobs": "max_jobs",
    "MaxPost": "max_post",
    "MaxPre": "max_pre",
    "Priority": "priority",
}
_TEXTS = {
    "Batch-Name": "batch_name",
    "DAGMan": "dagman",
    "insert_sub_file": "insert_sub_file",
    "Lockfile": "lock_file",
    "Notification": "notification",
    "outfile_dir": "outfile_dir",
}
_LISTS = {"Append": "append", "include_env": "include_env", "insert_env": "insert_env"}
# There is no other version to differ from, and no DAG within a DAG.
_WITHOUT_EFFECT = ("AllowVersionMismatch", "do_recurse", "no_recurse")
_NOT_SIMULATED = (
    *("Config", "DoRecovery", "DumpRescue", "load_save", "MaxHold", "Remote", "RescueFile", "SubmitMethod"),
    *("schedd-address-file", "schedd-daemon-ad-file", "Valgrind", "WaitForDebug"),
)
# An abbreviation means the first option in the alphabet that it fits.
_NAMES = sorted(
    ["Dag", "CsdVersion", *_SWITCHES, *_NUMBERS, *_TEXTS, *_LISTS, *_WITHOUT_EFFECT, *_NOT_SIMULATED], key=str.lower
)


def usage() -> str:
    options = [*_SWITCHES, *_WITHOUT_EFFECT, "help", "version"]
    options += [f"{name} <number>" for name in _NUMBERS]
    options += [f"{name} <text>" for name in (*_TEXTS, *_LISTS) if name != "Lockfile"]
    lines = [f"    -{option}" for option in sorted(options, key=str.lower)]
    heading = "Usage: condor_submit_dag [options] dag_file\n  where [options] is one or more of:"
    return "\n".join([heading, *lines])


def parse_options(arguments: list[str]) -> Options:
    options = Options()
    words = iter(arguments)
    follows_file = False
    for word in words:
        if not word.startswith("-"):
            _set_dag(options, word)
            follows_file = True
        elif follows_file:
            raise MisplacedOptionError("ERROR: no arguments allowed after DAG file name(s)")
        else:
            _apply(options, word, words)
    if not options.dag:
        raise OptionError("ERROR: no dag file specified; aborting.")
    return options


def _set_dag(options: Options, file: str) -> None:
    if options.dag:
        raise NotSimulatedError("Running several DAG files as one")
    options.dag = file


def _apply(options: Options, word: str, words: Iterator[str]) -> None:
    name = _full_name(word)
    if name in _NOT_SIMULATED:
        raise NotSimulatedError(f"The option -{name}")
    if name in _SWITCHES:
        setattr(options, *_SWITCHES[name])
    elif name not in _WITHOUT_EFFECT:
        value = next(words, None)
        if value is None:
            raise OptionError(f"Error: Option -{name} ({word}) requires an additional argument")
        _apply_value(options, name, word, value)


def _full_name(word: str) -> str:
    given = word[1:].lower()
    for name in _NAMES:
        if given and name.lower().startswith(given):
            return name
    raise OptionError(f"Error: Unknown flag '{word}' provided")


def _apply_value(options: Options, name: str, word: str, value: str) -> None:
    if name == "Dag":
        _set_dag(options, value)
    elif name in _TEXTS:
        setattr(options, _TEXTS[name], value)
    elif name in _LISTS:
        getattr(options, _LISTS[name]).append(value)
    elif name in _NUMBERS:
        if not re.fullmatch(r"[+-]?[0-9]{1,10}", value):
            raise OptionError(f"Error: {word} (-{name}) additional argument required to be a integer")
        setattr(options, _NUMBERS[name], int(value))
