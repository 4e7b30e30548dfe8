"""Each backend measures a payload whose CPU time and memory are known."""

from typing import NamedTuple

import pytest

from tests.desk import shell

MEGABYTES = 200


class Payload(NamedTuple):
    cpu_seconds: float
    idle_seconds: int
    cpu_tolerance: float

    def line(self):
        """A child of the job's shell takes its memory, computes until it has had its CPU time, and then sleeps."""
        take = f"vec($held, {MEGABYTES} * 2**20 - 1, 8) = 1"
        compute = f"until ((times)[0] + (times)[1] >= {self.cpu_seconds}) {{ $n++ for 1 .. 100000 }}"
        return f"perl -e '{take}; {compute} sleep {self.idle_seconds}'; exit 0"


SHORT = Payload(2, 1, cpu_tolerance=0.4)
# With no cgroups, HTCondor looks at a job's children every 15 seconds. It drops the fractions of user and system time.
SEEN_BY_HTCONDOR = Payload(4.9, 17, cpu_tolerance=1)


@pytest.mark.parametrize(
    ("backend", "payload"),
    [
        ("local", SHORT),
        ("on_pbs", SHORT),
        pytest.param("real", SEEN_BY_HTCONDOR, marks=pytest.mark.real),
        pytest.param("spooled", SEEN_BY_HTCONDOR, marks=pytest.mark.real),
        pytest.param("on_slurm", SHORT, marks=pytest.mark.real),
        pytest.param("on_gridengine", SHORT, marks=pytest.mark.real),
    ],
)
def test_usage_agrees_with_a_known_payload(backend, payload, request):
    desk = request.getfixturevalue(backend)
    desk.run(shell(1, payload.line(), request_name="w", estimatedMemoryUsage=900))
    (attempt,) = desk.json("show", 1)["attempt_list"]
    (total,) = desk.json("usage")
    assert attempt["cpu_seconds"] == pytest.approx(payload.cpu_seconds, abs=payload.cpu_tolerance)
    assert MEGABYTES <= attempt["peak_memory"] <= 1.1 * MEGABYTES
    # A busy machine stretches it, and some schedulers count whole seconds.
    assert payload.cpu_seconds + payload.idle_seconds - 1 <= attempt["wall_seconds"] < 90
    assert 3600 * total["cpu_hours"] == pytest.approx(attempt["cpu_seconds"], abs=0.01)
    assert 3600 * total["core_hours"] == pytest.approx(attempt["wall_seconds"] * attempt["cores"], abs=0.01)
    assert (total["peak_memory"], total["requested_memory"]) == (attempt["peak_memory"], 900)
