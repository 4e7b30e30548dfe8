"""The flaws of `htcondor2` in HTCondor 24, and the ways round them. The plugin and the shim share these."""

import functools
import re
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

_NO_CONFIG = "The environment variable CONDOR_CONFIG is unset"
# Not items in brackets, a command's output or a name with a macro.
_ITEM_FILE = re.compile(r"\bfrom\s+(?:\[.*?\]\s*)?(?P<name>[^\s(|$\[][^(|$]*?)\s*$", re.IGNORECASE)


def load() -> None:
    """Import the bindings, and mend in place what no caller could step round."""
    with warnings.catch_warnings():
        # HTCondor 25 says nothing, and a simulated pool needs no config.
        warnings.filterwarnings("ignore", _NO_CONFIG)
        import htcondor2
    if not _is_24_0():
        return
    # Their own `len` recurses for ever, and `list` calls it.
    htcondor2.Submit.__len__ = _count
    type(htcondor2.param).__len__ = _count
    # `Schedd.submit` prints each description, which would spoil a command's output.
    htcondor2._schedd.print = _say_nothing


def description(commands: Mapping[str, str]) -> Any:
    """An `htcondor2.Submit` of one job with these commands, which a real schedd's `submit` takes in every version."""
    import htcondor2

    # 24.0 refuses an empty dict.
    made = htcondor2.Submit(dict(commands) or None)
    if _is_24_0():
        # `Schedd.submit` raises IndexError on a queue statement of under two characters.
        made.setQArgs("+1")
    return made


def item_data(described: Any) -> tuple[str | None, str | None]:
    """The column names and the rows of a description's queue statement, one to a line. A row may be unsplit."""
    import htcondor2

    # `Submit.itemdata` fails on a blank line, and in 24.0 gives only the first letters of an item.
    read = functools.partial(htcondor2.htcondor2_impl._submit_itemdata, described, described._handle)
    names, rows = read()
    if not _is_24_0():
        return names, rows
    statement = described.getQArgs()
    if rows is None:
        _check_item_file(statement)
    columns = (names or "").split("\n")
    if len(columns) < 2:
        return names, rows
    # It has run the fields together, so the rows are read again as one column.
    described.setQArgs(re.sub(r"[\s,]+".join(map(re.escape, columns)), "Item", statement, count=1))
    try:
        return names, read()[1]
    finally:
        described.setQArgs(statement)


def _check_item_file(statement: str) -> None:
    """24.0 takes a file of items that it cannot open for an empty one."""
    file = _ITEM_FILE.search(statement)
    if not file:
        return
    try:
        Path(file["name"]).open().close()
    except OSError as error:
        raise ValueError(f"can't open file {file['name']}: {error.strerror}") from None


@functools.cache
def _is_24_0() -> bool:
    import htcondor2

    return bool(htcondor2.version().startswith("$CondorVersion: 24.0."))


def _count(keys: Collection[str]) -> int:
    return sum(1 for _ in keys)


def _say_nothing(*_args: object) -> None:
    pass
