"""The command line of condor_submit."""

import dataclasses
from collections.abc import Iterator

from wmcore_lite.shim.common.errors import NotSimulatedError

# Each option with its shortest abbreviation. The first that fits is meant.
_OPTIONS = {
    **{"verbose": "v", "terse": "ters", "disable": "di", "dry-run": "dry", "debug": "d", "dump": "du", "spool": "s"},
    **{"append": "a", "address": "ad", "addr": "addr", "remote": "r", "name": "n", "pool": "p", "queue": "q"},
    **{"batch-name": "b", "batch-id": "batch-id", "maxjobs": "maxj", "single-cluster": "si", "unused": "u"},
    **{"allow-crlf-script": "allow-c", "file": "f", "factory": "fa", "interactive": "i", "capabilities": "c"},
    **{"password": "pa", "help": "h"},
}
# The one schedd answers to any name and address.
_IGNORED_WITH_VALUE = ("address", "addr", "name", "pool")
_NOT_SIMULATED = ("dump", "factory", "interactive", "capabilities", "password", "help")


class RefusalError(Exception):
    """A reason for which condor_submit queues nothing."""


@dataclasses.dataclass
class Options:
    """What condor_submit was asked to do."""

    file: str | None = None
    # Lines that come before the file's, and lines that come before each queue statement.
    assignments: list[str] = dataclasses.field(default_factory=list)
    appended: list[str] = dataclasses.field(default_factory=list)
    queue: str | None = None
    spool: bool = False
    terse: bool = False
    verbose: bool = False
    # The file for the job ads.
    dry_run: str | None = None
    max_jobs: int | None = None
    single_cluster: bool = False
    warns_of_unused: bool = True
    checks_files: bool = True
    allows_crlf: bool = False

    @property
    def shows_progress(self) -> bool:
        return not (self.terse or self.verbose or self.file == "-")


def parse_options(arguments: list[str]) -> Options:
    options = Options()
    words = iter(arguments)
    for word in words:
        if word.startswith("-") and word != "-":
            _apply(options, _option_name(word), words)
        elif "=" in word:
            options.assignments.append(word)
        else:
            options.file = word
    return options


def _option_name(word: str) -> str:
    given = word.removeprefix("-").removeprefix("-").partition(":")[0]
    for name, shortest in _OPTIONS.items():
        if name.startswith(given) and given.startswith(shortest):
            return name
    raise RefusalError(f"{word} is not an option. Usage: condor_submit [options] [<attrib>=<value>] [- | <file>]")


def _apply(options: Options, name: str, words: Iterator[str]) -> None:
    switches = {
        "verbose": {"verbose": True, "terse": False},
        "terse": {"terse": True, "verbose": False},
        "spool": {"spool": True},
        "single-cluster": {"single_cluster": True},
        "unused": {"warns_of_unused": not options.warns_of_unused},
        "allow-crlf-script": {"allows_crlf": True},
        "disable": {"checks_files": False},
        "debug": {},
    }
    if name in _NOT_SIMULATED:
        raise NotSimulatedError(f"The option -{name}")
    if name in switches:
        vars(options).update(switches[name])
    elif name == "queue":
        # It takes all the rest, so that its list needs no quotes.
        options.queue = " ".join(words)
    else:
        _apply_value(options, name, _value(name, words))


def _value(name: str, words: Iterator[str]) -> str:
    value = next(words, None)
    if value is None:
        raise RefusalError(f"-{name} requires another argument")
    return value


def _apply_value(options: Options, name: str, value: str) -> None:
    if name == "append" and value.lower().split()[:1] == ["queue"]:
        options.queue = value.strip()[len("queue") :]
    elif name == "append":
        options.appended.append(value)
    elif name in ("batch-name", "batch-id"):
        options.appended.append(f"{name.replace('-', '_')} = {' '.join(value.splitlines())}")
    elif name == "maxjobs" and value.isdecimal():
        options.max_jobs = int(value)
    elif name == "file":
        options.file = value
    elif name == "dry-run":
        options.dry_run = value
    elif name == "remote":
        options.spool = True
    elif name not in _IGNORED_WITH_VALUE:
        raise RefusalError(f"{value} is not a valid argument for -{name}")
