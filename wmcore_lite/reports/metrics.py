"""The status as Prometheus metrics: as text, or from a server."""

import contextlib
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from wmcore_lite.agent.core import Agent
from wmcore_lite.config.loading import nothing_given
from wmcore_lite.config.schema import SiteState
from wmcore_lite.errors import StoreError, UsageError, WmliteError
from wmcore_lite.jobs.states import State
from wmcore_lite.reports.status import Status, status_of
from wmcore_lite.store import DATABASE_NAME
from wmcore_lite.store.usage import UsageTotals, merged_by

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"


def _gauge(name: str, text: str, labels: list[str], samples: Iterable[tuple[Any, ...]]) -> GaugeMetricFamily:
    """Each sample is its labels and then its value, which is None while unknown."""
    family = GaugeMetricFamily(f"wmlite_{name}", text, labels=labels)
    for *values, number in samples:
        if number is not None:
            family.add_metric(list(map(str, values)), number)
    return family


class _StatusCollector(Collector):
    """The status, as Prometheus asks for it. Each scrape reads the store, so a stuck cycle shows as an old one."""

    def __init__(self, state: Path) -> None:
        self._state = state

    def collect(self) -> Iterator[Metric]:
        metrics = []
        try:
            metrics = _read_metrics(self._state)
        except WmliteError as error:
            log.error("metrics: %s", error)
        yield _gauge("store_up", "Whether the state database can be read", [], [(bool(metrics),)])
        yield from metrics


def _read_metrics(state: Path) -> list[Metric]:
    if not os.path.exists(state / DATABASE_NAME):  # Opening it would make an empty one.
        raise StoreError(f"there is no database in {state}")
    with Agent(nothing_given(state), for_report=True) as agent:
        status = status_of(agent)
        totals = agent.store.usage.totals()
    active = {name for name, row in status.workflows.items() if row.active}
    of_active = [each for each in totals if each.workflow in active]
    return [*_gauges(status), *_usage_counters("site", totals), *_usage_counters("workflow", of_active)]


def _usage_counters(by: str, totals: Iterable[UsageTotals]) -> Iterator[CounterMetricFamily]:
    merged = merged_by(by, totals)
    for key, text in (
        ("attempts", "Attempts that have run"),
        ("core_seconds", "Wall time of attempts, times their cores"),
        ("cpu_seconds", "CPU time of attempts"),
        ("wasted_core_seconds", "Core time of runs that did not succeed"),
    ):
        family = CounterMetricFamily(f"wmlite_{by}_{key}", text, labels=[by])
        for name, total in merged.items():
            if getattr(total, key) is not None:
                family.add_metric([name], getattr(total, key))
        yield family


def _gauges(status: Status) -> Iterator[GaugeMetricFamily]:
    sites, backends = status.sites.items(), status.backends.items()
    # Finished workflows would add series without end.
    workflows = [(name, row) for name, row in status.workflows.items() if row.active]
    for name, text, value in (
        ("last_cycle_age_seconds", "Since the last cycle ended", status.last_cycle_age),
        ("last_cycle_duration_seconds", "How long the last cycle took", status.last_cycle_seconds),
        ("unapplied_changes", "Operators' commands that some scheduler has not confirmed", len(status.unapplied)),
        ("stranded_jobs", "Unstarted jobs with no site", status.stranded),
        ("pauses", "Pauses in force, of workflows or of the whole agent", len(status.paused)),
        ("refused_jobs", "Waiting jobs that a backend would not take", sum(each.jobs for each in status.refused)),
        ("proxy_seconds_left", "Until the configured proxy expires", status.proxy_seconds_left),
    ):
        yield _gauge(name, text, [], [(value,)])
    yield _gauge("jobs", "Jobs in the store", ["state"], status.jobs.items())
    for kind, rows in (("site", sites), ("workflow", workflows), ("backend", backends)):
        samples = ((name, state, row[state]) for name, row in rows for state in State)
        yield _gauge(f"{kind}_jobs", f"Jobs by {kind}", [kind, "state"], samples)
    for key, text in (
        ("idle_jobs", "Waiting and pending jobs that may start at the site"),
        ("idle_cores", "The cores that those ask for"),
        ("failing", "Whether most of the site's recent jobs failed"),
    ):
        yield _gauge(f"site_{key}", text, ["site"], ((name, row[key]) for name, row in sites))
    states = ((name, state, row.state == state) for name, row in sites for state in SiteState)
    yield _gauge("site_state", "1 for the site's present state", ["site", "state"], states)
    yield _gauge("backend_up", "Whether its last turn went well", ["backend"], ((n, row.ok) for n, row in backends))


def _registry(state: Path) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_StatusCollector(state))
    return registry


def metrics_text(state: Path) -> str:
    return generate_latest(_registry(state)).decode()


@contextlib.contextmanager
def serving(state: Path, address: str) -> Iterator[None]:
    """`address` is PORT or HOST:PORT."""
    host, _, port = address.strip().rpartition(":")
    if not (port.isascii() and port.isdecimal() and int(port) < 65_536):
        raise UsageError(f"metrics: expected PORT or HOST:PORT, got {address!r}")
    try:
        server, _ = start_http_server(int(port), host.strip("[]") or LOOPBACK, _registry(state))
    except OSError as error:
        raise UsageError(f"metrics: cannot listen on {address}: {error.strerror}") from None
    log.info("metrics are at http://%s:%d/metrics", host or LOOPBACK, server.server_port)
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
