"""How the commands that change jobs tell of a change."""

from typing import TYPE_CHECKING

from wmcore_lite.cli.app import Exit, exit_with
from wmcore_lite.cli.output import say, show, show_json
from wmcore_lite.wording import clause, counted

if TYPE_CHECKING:
    from wmcore_lite.client import Change

_DONE = {"change": "Changed", "kill": "Killing", "resubmit": "Resubmitted", "pause": "Paused", "resume": "Resumed"}


def show_change(change: "Change", as_json: bool, verb: str = "change") -> None:
    """Ends the command, with status 3, if a scheduler does not have the change yet."""
    if as_json:
        show_json(change.as_json())
    else:
        show(_sentence(change, verb))
    if change.cause:
        say(f"wmlite: {clause(change.cause)}. The change is stored, and a later cycle applies it.")
        exit_with(Exit.NOT_APPLIED_YET)


def _sentence(change: "Change", verb: str) -> str:
    opening = f"Would {verb}" if change.dry_run else _DONE[verb]
    parts = [f"{opening} {counted(change.jobs)}"]
    if change.stranded:
        parts.append(f"{change.stranded:,} left with no site")
    if change.stopped:
        parts.append(f"{change.stopped:,} stopped while running")
    if change.failing:
        parts.append(f"{change.failing:,} of them fail at once")
    return "; ".join(parts) + "."
