"""One self-contained HTML page, with no script. Every name and reason in it is escaped."""

import html
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from wmcore_lite.agent.core import Agent
from wmcore_lite.jobs import codes
from wmcore_lite.jobs.states import State
from wmcore_lite.reports.chart import STACKED, chart
from wmcore_lite.reports.result import Counts
from wmcore_lite.reports.right_sizing import Advice
from wmcore_lite.reports.status import status_of
from wmcore_lite.reports.usage import usage_infos
from wmcore_lite.wording import some, task_in_words, timestamp

CHART_STEPS = 200
MOST_SITES_FOR_A_CAUSE = 6

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1 { margin-bottom: 0; } h2 { margin: 2rem 0 .5rem; font-size: 1.15rem; }
small, th { opacity: .7; } th { white-space: nowrap; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .6rem; text-align: left; border-bottom: 1px solid #8884; }
td:first-child { overflow-wrap: anywhere; min-width: 8rem; }
.number { text-align: right; } .zero { opacity: .35; }
.problem { border-left: 4px solid #d1495b; padding: .3rem .8rem; background: #d1495b22; }
.advice { border-left: 4px solid #edae49; padding: .3rem .8rem; overflow-wrap: anywhere; }
.totals { display: flex; flex-wrap: wrap; gap: .5rem 2rem; padding: 0; list-style: none; }
.totals b { display: block; font-size: 1.5rem; }
.totals i { display: inline-block; width: .7em; height: .7em; margin-right: .4em; }
.bar { display: flex; width: 9rem; height: .7rem; }
i, polygon { background: var(--colour); fill: var(--colour); }
svg { width: 100%; } svg text { fill: currentColor; font-size: 12px; opacity: .7; } svg line { stroke: #8884; }
.waiting { --colour: #c4c9d1; } .pending { --colour: #edae49; } .running { --colour: #3d7fd6; }
.succeeded { --colour: #2a9d8f; } .failed { --colour: #d1495b; } .killed { --colour: #6d597a; }
"""


class _Markup(str):
    """Text that is HTML already."""


class _Figure(str):
    """A number that is written out already."""


def page(agent: Agent) -> str:
    status = status_of(agent)
    name, states = html.escape(status.agent), list(State)
    totals = "".join(f'<li><b>{status.jobs[s]:,}</b><i class="{s}"></i>{s}</li>' for s in State)
    problems = "".join(f'<p class="problem">{html.escape(problem)}</p>' for problem in status.problems)
    for pause in status.paused:
        paused = f"Workflow {pause.workflow}" if pause.workflow else "The agent"
        problems += f'<p class="advice">{html.escape(paused)} is paused since {pause.since}.</p>'
    sites = (
        [site, row.state + ", failing" * row.failing, row.idle_jobs, *(row[s] for s in states[1:]), _bar(row)]
        for site, row in status.sites.items()
    )
    workflows = ([name or "(none)", *(row[s] for s in states), _bar(row)] for name, row in status.workflows.items())
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{name}: jobs</title><style>{_STYLE}</style>
<h1>{name}</h1><small>Written {timestamp(time.time())}. Times are in UTC.</small>
{problems}<ul class="totals">{totals}</ul>
<h2>Jobs over time</h2>{_over_time(agent)}
<h2>Sites</h2>{_table(["site", "state", "idle", *states[1:], ""], sites)}
<h2>Workflows</h2>{_table(["workflow", *states, ""], workflows)}
<h2>Failed attempts, by cause and site</h2>{_table(["cause", "code", "attempts", "sites"], _failures(agent))}
<h2>Usage by workflow</h2>{_usage(agent, "workflow")}
<h2>Usage by site</h2>{_usage(agent, "site")}
</html>
"""


def _over_time(agent: Agent) -> str:
    start, width, changes = agent.store.reports.state_changes(CHART_STEPS)
    if not changes:
        return "<p>No jobs yet.</p>"
    now, counts = Counter[str](), []
    for step in range(CHART_STEPS + 1):
        now.update(changes.get(step, {}))
        counts.append(now.copy())
    return chart([start + width * step for step in range(CHART_STEPS + 1)], counts)


def _failures(agent: Agent) -> list[list[object]]:
    by_code: dict[int, Counter[str]] = defaultdict(Counter)
    for code, site, count in agent.store.reports.failures():
        by_code[code][site or "(before it ran)"] += count
    rows: list[list[object]] = []
    for code, sites in sorted(by_code.items(), key=lambda item: -item[1].total()):
        named = some([f"{site} ({count:,})" for site, count in sites.most_common()], MOST_SITES_FOR_A_CAUSE)
        rows.append([codes.MEANINGS.get(code, "The payload's exit code"), str(code), sites.total(), named])
    return rows


def _usage(agent: Agent, by: str) -> str:
    infos = usage_infos(agent, agent.store.usage.totals(), by)
    headings = [by, "attempts", "core-hours", "lost to failures", "CPU efficiency", "peak MB", "requested MB"]
    rows = (
        [
            each.name or "(none)",
            each.attempts,
            _figure(each.core_hours, ",.2f"),
            _figure(each.wasted_core_hours, ",.2f"),
            _figure(each.efficiency, ".0%"),
            _figure(each.peak_memory, ","),
            _figure(each.requested_memory, ","),
        ]
        for each in infos
    )
    return _table(headings, rows) + "".join(_advice(each) for info in infos for each in info.advice)


def _advice(advice: Advice) -> str:
    sentence = f"{task_in_words(advice.workflow, advice.task)}: {advice.reason}."
    return f'<p class="advice">{html.escape(sentence)}<br><code>{html.escape(advice.command)}</code></p>'


def _figure(value: float | None, layout: str) -> _Figure:
    return _Figure("unknown" if value is None else format(value, layout))


def _bar(counts: Counts) -> _Markup:
    parts = "".join(f'<i class="{state}" style="flex: {counts[state]}"></i>' for state in STACKED if counts[state])
    return _Markup(f'<div class="bar">{parts}</div>')


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    listed = list(rows)
    if not listed:
        return "<p>None.</p>"
    head = "".join(
        f"<th{' class=number' * isinstance(cell, int | _Figure)}>{heading}</th>"
        for heading, cell in zip(headings, listed[0], strict=True)
    )
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>\n" for row in listed)
    return f'<div class="scroll"><table><tr>{head}</tr>\n{body}</table></div>'


def _cell(value: object) -> str:
    if isinstance(value, _Markup):
        return f"<td>{value}</td>"
    if isinstance(value, _Figure):
        return f'<td class="number">{value}</td>'
    if value == 0:
        return '<td class="number zero">0</td>'
    if isinstance(value, int):
        return f'<td class="number">{value:,}</td>'
    return f"<td>{html.escape(str(value))}</td>"
