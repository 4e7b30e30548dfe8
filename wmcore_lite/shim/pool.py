"""A whole simulated pool, and the controls that a test has over it."""

import functools
import math
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from htcondor2 import JobAction

from wmcore_lite.shim.bindings.collector import Collector
from wmcore_lite.shim.bindings.schedd import Schedd
from wmcore_lite.shim.common import ads, selection
from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.common.records import Call, Outcome
from wmcore_lite.shim.negotiator.auto_machines import AutoMachines
from wmcore_lite.shim.negotiator.matchmaker import Negotiator
from wmcore_lite.shim.schedd import actions, trimming
from wmcore_lite.shim.schedd.admission import Admission
from wmcore_lite.shim.schedd.daemon import Daemon
from wmcore_lite.shim.schedd.dispatcher import Dispatcher
from wmcore_lite.shim.schedd.faults import Faults
from wmcore_lite.shim.schedd.job_queue import JobQueue
from wmcore_lite.shim.schedd.spooling import Spooling
from wmcore_lite.shim.startd.machines import AMPLE_DISK, MEMORY_PER_CORE, Machines, define_machine_type
from wmcore_lite.shim.startd.slot_state import SlotChange
from wmcore_lite.shim.startd.startds import Startd
from wmcore_lite.shim.starter.payloads import JobEnvironment, PayloadStarter
from wmcore_lite.shim.starter.virtual import Rates, Script, VirtualStarter


class Pool:
    """A schedd, a negotiator and machines, with no daemon: jobs move only in `advance`.

    With a `folder`, the queue, history and clock are shared with every process that opens it.
    With `execute`, payloads really run, on the wall clock. Otherwise a job takes `runtime` virtual
    seconds, a ClassAd expression evaluated as it starts. With `auto_machines`, each site that a job
    names and that has no machines gets one made to the job's measure. `job_environment` has the last word on a
    payload's variables.
    """

    def __init__(
        self,
        folder: Path | None = None,
        *,
        execute: bool = False,
        auto_machines: bool = False,
        runtime: str | None = None,
        seed: int = 0,
        job_environment: JobEnvironment = dict,
    ) -> None:
        if execute and folder is None:
            raise ValueError("execute=True needs a folder")
        if folder is not None:
            folder = Path(folder).absolute()
        self.calls: list[Call] = []
        self._executes = execute
        self._virtual = VirtualStarter(runtime, seed)
        self._queue = JobQueue(folder, wall_clock=execute)
        spooling = Spooling(self._queue, folder if execute else None)
        self._admission = Admission(self._queue, spooling)
        self._faults = Faults()
        starter = PayloadStarter(folder, job_environment) if folder and execute else self._virtual
        machines = Machines()
        negotiator = _negotiator(machines, execute=execute, auto_machines=auto_machines, seed=seed)
        self._dispatcher = Dispatcher(self._queue, self._admission, machines, negotiator, starter)
        self.daemon = Daemon(
            self._queue,
            self._admission,
            self._dispatcher,
            spooling,
            self._faults,
            calls=None if folder else self.calls,
            # A stored simulation replays jobs whose folders and proxies exist on another host.
            checks_files=execute or folder is None,
        )

    @property
    def max_jobs(self) -> int:
        """MAX_JOBS_PER_OWNER."""
        return self._admission.max_jobs

    @max_jobs.setter
    def max_jobs(self, limit: int) -> None:
        self._admission.max_jobs = limit

    @property
    def max_jobs_per_submission(self) -> int:
        return self._admission.max_jobs_per_submission

    @max_jobs_per_submission.setter
    def max_jobs_per_submission(self, limit: int) -> None:
        self._admission.max_jobs_per_submission = limit

    @property
    def preemption(self) -> bool:
        """Whether an idle job evicts running ones of lower JobPrio, once their retirement time is over."""
        return self._dispatcher.preempts

    @preemption.setter
    def preemption(self, allowed: bool) -> None:
        self._dispatcher.allow_preemption(allowed)

    @property
    def materialize_per_advance(self) -> int | None:
        """How many jobs factories add at each `advance`. With None they add all they may, at once."""
        return self._admission.materialize_per_advance

    @materialize_per_advance.setter
    def materialize_per_advance(self, count: int | None) -> None:
        self._admission.materialize_per_advance = count

    def add_site(
        self,
        name: str,
        cores: int = 8,
        *,
        memory: int | None = None,
        disk: int | None = None,
        machines: int = 1,
        arch: str = "X86_64",
        gpus: Sequence[Mapping[str, object]] = (),
        attributes: Mapping[str, object] | None = None,
    ) -> None:
        """Add partitionable slots, each with these cores, MB of memory, KB of disk and GPUs."""
        if memory is None:
            memory = cores * MEMORY_PER_CORE
        if disk is None:
            disk = AMPLE_DISK
        if min(cores, memory, disk) < 1 or machines < 0:
            raise ValueError(f"site {name}: cores, memory and disk must be positive, and machines not negative")
        machine_type = define_machine_type(name, cores, memory, disk, arch, gpus, attributes)
        self._dispatcher.add_machines(machine_type, machines)

    def drain(self, name: str, *, fast: bool = False, then_resume: bool = False) -> str:
        """Empty a site or a machine. Unless `fast`, each job may run until its MaxJobRetirementTime is over."""
        start_draining = functools.partial(Startd.start_draining, fast=fast, then_resume=then_resume)
        startds = self._dispatcher.change_machines(name, start_draining)
        return str(startds[0].drain_request_id)

    def cancel_drain(self, name: str) -> None:
        self._dispatcher.change_machines(name, Startd.cancel_draining)

    def set_offline(self, name: str) -> None:
        """Its jobs are evicted. Its ads stay, and match nothing."""
        self._dispatcher.change_machines(name, Startd.set_offline)

    def set_owner(self, name: str) -> None:
        """As when IS_OWNER becomes true: its jobs go on, and no more start."""
        self._dispatcher.change_machines(name, Startd.set_owner)

    def resume(self, name: str) -> None:
        """Undo `drain`, `set_offline` and `set_owner`."""
        self._dispatcher.change_machines(name, Startd.resume)

    def set_rates(self, site: str, *, failure: float = 0, eviction: float = 0) -> None:
        """The chance that an unscripted run there exits with 1, and that it is evicted part of the way through."""
        if self._executes:
            raise NotSimulatedError("Failure rates for real payloads")
        if not (0 <= failure <= 1 and 0 <= eviction <= 1):
            raise ValueError("a rate is from 0 to 1")
        self._virtual.rates[site] = Rates(failure, eviction)

    def slot_changes(self) -> list[SlotChange]:
        """The latest changes of State or Activity, as (time, slot, state, activity)."""
        self._dispatcher.request_stops()
        return list(self._dispatcher.startds.changes)

    def why_idle(self, job_id: str) -> str | None:
        """What keeps "cluster.proc" from starting; None if it is not idle."""
        cluster, _, proc = job_id.partition(".")
        return self._dispatcher.why_idle((int(cluster), int(proc or 0)))

    def collector(self) -> Collector:
        return Collector(self.daemon)

    def schedd(self) -> Schedd:
        self.daemon.connect()
        return Schedd(self.daemon)

    def now(self) -> float:
        return self._queue.now()

    def advance(self, seconds: float) -> None:
        """Let time pass. Jobs start, end and leave the queue only here, at 0 too."""
        if not 0 <= seconds < math.inf:
            raise ValueError(f"cannot advance by {seconds} seconds")
        if seconds and self._executes:
            raise ValueError("a pool that executes follows the wall clock: use advance(0)")
        self._dispatcher.advance(seconds)
        self.daemon.spooling.tidy()

    def next_event(self) -> float | None:
        """Virtual seconds until a run ends, a retirement is over or a periodic expression is due."""
        return self._dispatcher.next_event()

    def unmatched(self) -> set[str]:
        """The "cluster.proc" of idle jobs that would match no machine even if all were empty."""
        return self._dispatcher.unmatched()

    def close(self) -> None:
        """Payloads keep running."""
        self._queue.close()

    def fail(self, call: str, times: int | None = 1, *, after_commit: bool = False, message: str | None = None) -> None:
        """Make the next calls of that name raise: `times` of them, or with None all until `heal`.

        With `after_commit` a call takes effect, and only its reply is lost.
        """
        self._faults.add(call, times, after_commit, message)

    def time_out(self, call: str, times: int | None = 1, *, seconds: float = 20, after_commit: bool = False) -> None:
        """Like `fail`, but each such call first lets that much of the pool's time pass."""
        message = "Timed out while waiting for the schedd"
        wait = time.sleep if self._executes else self.advance
        self._faults.add(call, times, after_commit, message, delay=lambda: wait(seconds))

    def heal(self) -> None:
        self._faults.clear()

    def script(
        self,
        constraint: str,
        *,
        exit_code: int = 0,
        signal: int | None = None,
        runtime: float | None = None,
        hold: tuple[int, str] | None = None,
        attributes: Mapping[str, object] | None = None,
        times: int | None = None,
    ) -> None:
        """Set how the next `times` runs of matching jobs end. Of several scripts, the earliest applies.

        A job gets the `attributes` as it starts, and its exit code, signal or hold when its runtime is over.
        """
        if self._executes:
            raise NotSimulatedError("Scripting the outcome of a real payload")
        for name in attributes or {}:
            if not ads.is_attribute_name(name):
                raise ValueError(f"{name!r} cannot be the name of a job attribute")
        if hold:
            outcome = Outcome(hold_code=hold[0], hold_reason=hold[1])
        elif signal is not None:
            outcome = Outcome(signal=int(signal))
        else:
            outcome = Outcome(exit_code=exit_code)
        values = ads.from_values(attributes or {})
        self._virtual.scripts.append(Script(_constraint(constraint), outcome, runtime, values, times))

    def evict(self, constraint: str) -> int:
        """Send the matching running jobs back to idle, and count them."""
        with self._queue.writing():
            totals = actions.act(self._queue, actions.Request(JobAction.Vacate), _constraint(constraint))
        self._dispatcher.request_stops()
        return totals["TotalSuccess"]

    def forget_history(self) -> None:
        """As when the history file rotates away."""
        with self._queue.writing():
            self._queue.clear_history()

    def trim_history(self, choose: trimming.Chooser, submitted_before: float) -> None:
        """Delete the records that `choose` picks, and the clusters that are left with none.

        `trimmed_before` then covers their submissions, but moves no further than `submitted_before`.
        """
        trimming.trim(self._queue, choose, submitted_before)

    def trimmed_before(self) -> float:
        """A job that was submitted before this time may have been trimmed from the history."""
        with self._queue.stored(write=False) as database:
            return database.trimmed_before()


def _negotiator(machines: Machines, *, execute: bool, auto_machines: bool, seed: int) -> Negotiator:
    if not auto_machines:
        return Negotiator(machines, None)
    # Real payloads share this host's cores.
    max_running = len(os.sched_getaffinity(0)) if execute else None
    return Negotiator(machines, AutoMachines(machines, max_running, seed))


def _constraint(text: str) -> str:
    parsed = selection.parse_constraint(text)
    if parsed is None:
        raise ValueError(f"not a ClassAd expression: {text!r}")
    return parsed
