"""The lines that `status` prints: totals and problems first, and then tables of backends, sites and workflows."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from wmcore_lite.cli.forecast import expected_end
from wmcore_lite.cli.output import LONG_TABLE, table_lines, totals
from wmcore_lite.jobs.states import State
from wmcore_lite.wording import counted, in_words, printable

if TYPE_CHECKING:
    from wmcore_lite.client import BackendStatus, Counts, EditInForce, SiteStatus, Status

MOST_NOTES_OF_A_KIND = 5

_STATES_IN_A_SCHEDULER: list[State] = [state for state in State if state is not State.WAITING]


class Line(NamedTuple):
    """A line of text, and its style on a terminal."""

    text: str
    colour: str | None = None
    bold: bool = False


class Layout(NamedTuple):
    """How long a table may be."""

    folds: bool  # Whether a long table leaves out its quiet rows.
    most_rows: int | None = None  # What fits on the screen.


class _Row(NamedTuple):
    """A backend, a site or a workflow. It is quiet if it has no work and nothing wrong with it."""

    cells: list[object]
    jobs: "Counts"
    colour: str | None = None
    quiet: bool = False


def status_lines(status: "Status", layout: Layout) -> Iterator[Line]:
    yield Line(printable(f"Agent {status.agent}, {_last_cycle(status)}: {totals(status.jobs)}"), bold=True)
    if status.forecast:
        yield Line(printable(expected_end(status.forecast)))
    problems = status.problems
    if status.last_cycle is None:
        problems = problems[1:]  # The first is that no cycle has run, which the heading says.
    for problem in problems:
        yield Line(printable(problem), "red")
    for note in _notes(status):
        yield Line(printable(note), "yellow")
    backends = [_backend_row(name, backend) for name, backend in status.backends.items()]
    yield from _table(["backend", "plugin", "health"], _STATES_IN_A_SCHEDULER, backends)
    sites = [_site_row(name, site) for name, site in status.sites.items()]
    headings = ["site", "state", "idle_jobs", "idle_cores"]
    yield from _short_table(headings, _STATES_IN_A_SCHEDULER, sites, layout, "quiet site")
    workflows = [_Row([name], jobs, quiet=not jobs.active) for name, jobs in status.workflows.items()]
    yield from _short_table(["workflow"], list(State), workflows, layout, "finished workflow")


def _last_cycle(status: "Status") -> str:
    if status.last_cycle_age is None:
        return "no cycle yet"
    return f"last cycle {in_words(round(status.last_cycle_age))} ago"


def _notes(status: "Status") -> Iterator[str]:
    yield from status.warnings
    for pause in status.paused:
        paused = f"Workflow {pause.workflow}" if pause.workflow else "The whole agent"
        who = f"{pause.by}: {pause.reason}" if pause.reason else pause.by
        yield f"{paused} is paused since {pause.since} ({who})"
    for refusal in status.refused[:MOST_NOTES_OF_A_KIND]:
        if refusal.full:
            yield f"{counted(refusal.jobs)} over a limit of backend {refusal.backend}: {refusal.reason}"
    for action in status.unapplied[:MOST_NOTES_OF_A_KIND]:
        yield f"Not applied yet: {action.command} ({action.user}, {action.time})"
    if len(status.unapplied) > MOST_NOTES_OF_A_KIND:
        yield f"Not applied yet: {len(status.unapplied) - MOST_NOTES_OF_A_KIND:,} more"
    if status.being_removed:
        yield f"{counted(status.being_removed)} being removed from a scheduler"
    if status.stranded:
        yield f"{counted(status.stranded)} with no site; `wmlite why` says more"
    if status.rules:
        yield f"{counted(status.rules, 'rule')} in force"
    yield from map(_edit_note, status.edits)


def _edit_note(edit: "EditInForce") -> str:
    scope = " ".join(f"{key} {edit[key]}" for key in ("workflow", "task") if edit[key])
    changes = []
    for key, value in edit.overrides.items():
        text = ",".join(value) if isinstance(value, tuple) else value
        changes.append(f"{key} {text}")
    return f"Edited {scope}: {', '.join(changes)}"


def _backend_row(name: str, backend: "BackendStatus") -> _Row:
    health, colour = "ok", None
    if not backend.ok:
        health, colour = "trouble", "red"
    elif backend.full:
        health = "full"
    elif not backend.last_answer:
        health = "unasked"
    return _Row([name, backend.plugin, health], backend, colour)


def _site_row(name: str, site: "SiteStatus") -> _Row:
    state, colour = site.state, None
    if site.state not in ("Normal", "Unknown") or site.drained_until:
        colour = "yellow"
    if site.failing:
        state += ",failing"
        colour = "red"
    if site.drained_until:
        state += f",drained until {site.drained_until}"
    quiet = not (colour or site.active or site.idle_jobs)
    return _Row([name, state, site.idle_jobs, site.idle_cores], site, colour, quiet)


def _short_table(
    headings: list[str], states: list[State], rows: list[_Row], layout: Layout, quiet_noun: str
) -> Iterator[Line]:
    shown, folded = rows, list[_Row]()
    if layout.folds and len(rows) > LONG_TABLE:
        shown, folded = _fold(rows)
    cut = 0
    if layout.most_rows is not None and len(shown) > layout.most_rows:
        cut = len(shown) - layout.most_rows
        shown = sorted(shown, key=_urgency)[: layout.most_rows]
    shown = sorted(shown, key=lambda row: str(row.cells[0]))
    if len(rows) > LONG_TABLE:  # Or trouble would be lost among the rest.
        shown.sort(key=lambda row: row.colour is None)
    yield from _table(headings, states, shown)
    if cut:
        yield Line(f"and {cut:,} more")
    if folded and not shown:
        yield Line("")
    if folded:
        how_many = counted(len(folded), quiet_noun)
        yield Line(f"Folded: {how_many}{_with_failures(folded)}{_ended_jobs(folded)}. `--all` shows them.")


def _fold(rows: list[_Row]) -> tuple[list[_Row], list[_Row]]:
    """Every busy row is shown. Any room that is left goes to the quiet rows with most failures."""
    busy = [row for row in rows if not row.quiet]
    quiet = sorted((row for row in rows if row.quiet), key=lambda row: -row.jobs.failed)
    room = max(0, LONG_TABLE - len(busy))
    kept = [row for row in quiet[:room] if row.jobs.failed]
    return busy + kept, quiet[len(kept) :]


def _urgency(row: _Row) -> tuple[bool, int]:
    """What is wrong comes first, and then what is busy."""
    return row.colour is None, -row.jobs.active


def _with_failures(rows: Sequence[_Row]) -> str:
    count = sum(1 for row in rows if row.jobs.failed)
    if not count:
        return ""
    return f", {count:,} of them with failed jobs"


def _ended_jobs(rows: Sequence[_Row]) -> str:
    sums = {state: sum(row.jobs[state] for row in rows) for state in State}
    words = ", ".join(f"{count:,} {state}" for state, count in sums.items() if count)
    return words and f" ({words})"


def _table(headings: list[str], states: list[State], rows: Sequence[_Row]) -> Iterator[Line]:
    if not rows:
        return
    cells = ([*row.cells, *(row.jobs[state] for state in states)] for row in rows)
    heading, *lines = table_lines([*headings, *states], cells)
    yield Line("")
    yield Line(heading, bold=True)
    for text, row in zip(lines, rows, strict=True):
        yield Line(text, row.colour)
