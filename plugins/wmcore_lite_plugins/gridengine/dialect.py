"""Grid Engine. A site is a cluster queue, and an edit reaches a whole array."""

import logging
import math
import os
import pwd
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from wmcore_lite.batches import batches
from wmcore_lite.errors import SchedulerError
from wmcore_lite.parameters.resources import JudgedAt, Resources
from wmcore_lite_plugins.batch.base import BatchPlugin
from wmcore_lite_plugins.batch.commands import IDS_PER_COMMAND
from wmcore_lite_plugins.batch.dialect import (
    ArrayRequest,
    Change,
    Dialect,
    Entry,
    JobVariables,
    Record,
    Records,
    Rejection,
    job_list,
)
from wmcore_lite_plugins.batch.options import BatchOptions
from wmcore_lite_plugins.gridengine import replies, reporting

log = logging.getLogger(__name__)

# Each costs the qmaster a trial scheduling run.
MOST_JOBS_VERIFIED = 20

_Name = Annotated[str, msgspec.Meta(pattern=r"^[^\s,=]+$")]


class GridEngineOptions(BatchOptions, frozen=True):
    """The options of a Grid Engine backend: the cluster's own names for things."""

    parallel_environment: _Name = "smp"
    memory_resource: _Name = "h_vmem"
    gpu_resource: _Name = "gpu"
    reporting_file: str | None = None


def _core_counts(resources: Resources) -> range:
    if resources.resizable:
        return range(min(resources.min_cores, resources.cores), resources.max_cores + 1)
    return range(resources.cores, resources.cores + 1)


def _slots(resources: Resources) -> str:
    """The slots to ask of a parallel environment: a number, or a range such as 2-8."""
    core_counts = _core_counts(resources)
    if len(core_counts) > 1:
        return f"{core_counts[0]}-{core_counts[-1]}"
    return str(core_counts[0])


def _job_number(batch_id: str) -> str:
    return batch_id.partition(".")[0]


class GridEngine(Dialect):
    """The dialect that runs Grid Engine's commands."""

    options: GridEngineOptions
    judged_at = JudgedAt.FEWEST_CORES
    variables = JobVariables(
        job_id="$JOB_ID",
        task_id="$JOB_ID.$SGE_TASK_ID",
        index="$SGE_TASK_ID",
        queue="$QUEUE",
        cores="${NSLOTS:-1}",
        first_index=1,
    )
    priority_levels = 1024
    any_site_is_every_queue = True

    def _cell(self) -> Path | None:
        """The cluster's own folder, if the environment names it."""
        environment = self.commands.environment()
        if not environment.get("SGE_ROOT"):
            return None
        return Path(os.path.realpath(environment["SGE_ROOT"]), environment.get("SGE_CELL") or "default")

    def identity(self) -> str | None:
        """The cluster's name: its cell where that is known, since a shadow host may take over from the qmaster."""
        cell = self._cell()
        if cell:
            return f"the Grid Engine cell {cell}"
        try:
            host = self.commands.run("qconf", "-sss").checked().stdout.strip()
        except SchedulerError:
            return None
        return f"the Grid Engine of {host}" if host else None

    def queues(self) -> list[str]:
        return self.commands.run("qconf", "-sql").checked().stdout.split()

    def _limits(self, resources: Resources, present: Sequence[str] = ()) -> str:
        """The value for `-l`, enough for every size that the job may get. Other `present` limits are kept."""
        core_counts = _core_counts(resources)
        wall_minutes = max(map(resources.wall_minutes_on, core_counts))
        memory_per_slot = max(math.ceil(resources.memory_on(cores) / cores) for cores in core_counts)
        ours = {
            "h_rt": wall_minutes * 60,
            self.options.memory_resource: f"{memory_per_slot}M",
            self.options.gpu_resource: resources.gpus,
        }
        limits = [limit for limit in present if limit.partition("=")[0] not in ours]
        limits += [f"{name}={value}" for name, value in ours.items() if value]
        return ",".join(limits)

    def submit(self, request: ArrayRequest) -> list[str] | Rejection:
        reply = self.commands.run("qsub", *self._qsub_arguments(request), stdin=request.script)
        if reply.status:
            return replies.rejection(reply, self.options.gpu_resource)
        found = replies.SUBMITTED.search(reply.stdout)
        if not found:
            raise reply.garbled()
        job = found[1]
        if request.count == 1:
            return [job]
        return [f"{job}.{task}" for task in range(1, request.count + 1)]

    def _qsub_arguments(self, request: ArrayRequest) -> list[str]:
        arguments = ["-C", ""]  # With no prefix, no line of the script is a directive.
        arguments += ["-terse", "-b", "n", "-S", "/bin/sh", "-r", "n", "-wd", "/", "-o", "/dev/null", "-j", "y"]
        arguments += ["-p", str(request.priority)]
        arguments += ["-hard", "-q", ",".join(request.queues), "-l", self._limits(request.resources)]
        slots = _slots(request.resources)
        if slots != "1":
            arguments += ["-pe", self.options.parallel_environment, slots]
        if request.count > 1:
            arguments += ["-t", f"1-{request.count}"]
        arguments += self.options.submit_options
        # Jobs are known by their names, so no option may change that.
        arguments += ["-N", request.full_name]
        return arguments

    def listing(self) -> list[Entry]:
        user = pwd.getpwuid(os.getuid()).pw_name
        # The user and the states are named, since a site's sge_qstat file can change their defaults.
        reply = self.commands.run("qstat", "-xml", "-g", "d", "-s", "prs", "-u", user)
        entries = replies.listing(reply.checked(), self.prefix)
        details = self._details([entry.batch_id for entry in entries if entry.reason == replies.IN_ERROR])
        return [replies.with_error_reason(entry, details.get(_job_number(entry.batch_id), {})) for entry in entries]

    def _details(self, batch_ids: Sequence[str]) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        for batch in batches(dict.fromkeys(map(_job_number, batch_ids)), IDS_PER_COMMAND):
            found |= replies.details(self.commands.run("qstat", "-j", ",".join(batch)))
        return found

    def _reporting_file(self) -> Path | None:
        if self.options.reporting_file:
            return Path(self.options.reporting_file)
        cell = self._cell()
        return cell / "common" / "reporting" if cell else None

    def records(self, batch_ids: Collection[str], state: Any) -> Records:
        switches = replies.switches(self.commands.run("qconf", "-sconf"))
        file = self._live_reporting_file(switches)
        found: dict[str, Record] = {}
        if file:
            found, state, gap = reporting.follow(file, self.prefix, batch_ids, state)
            if not gap and not reporting.is_silent(file):
                return Records(found, state, may_follow=True)
        if not switches.get("accounting", True):
            return Records(found, state, may_follow=file is not None)
        missed = set(batch_ids) - found.keys()
        if missed:
            found |= self._accounted(missed)
        return Records(found, state, may_follow=True)

    def _live_reporting_file(self, switches: Mapping[str, bool]) -> Path | None:
        """The classic reporting file, if the qmaster writes one and we may read it."""
        file = self._reporting_file()
        # The file stays when reporting is turned off. Where we may not read the settings, it is taken to be on.
        if file is None or not switches.get("reporting", True):
            return None
        if reporting.is_replaced_by_json(file) and not switches.get("old_reporting"):
            return None
        return file if reporting.can_be_followed(file) else None

    def _accounted(self, batch_ids: Collection[str]) -> dict[str, Record]:
        """The records that qacct has. It is called once for all, since each call reads the whole accounting file."""
        jobs = set(map(_job_number, batch_ids))
        pattern = jobs.pop() if len(jobs) == 1 else f"*{self.prefix}*"
        reply = self.commands.run("qacct", "-j", pattern)
        found = replies.accounting(reply, self.prefix)
        return {batch_id: found[batch_id] for batch_id in batch_ids if batch_id in found}

    def _on_each(self, command: str, batch_ids: Sequence[str]) -> None:
        for batch in batches(job_list(batch_ids, ".", "{}-{}"), IDS_PER_COMMAND):
            reply = self.commands.run(command, *batch)
            complaints = replies.complaints(reply, set(map(_job_number, batch)))
            if complaints:
                log.warning("%s left %d batch job(s) as they were: %s", command, len(complaints), complaints[0])

    def cancel(self, batch_ids: Sequence[str]) -> None:
        self._on_each("qdel", batch_ids)

    def hold(self, batch_ids: Sequence[str]) -> None:
        self._on_each("qhold", batch_ids)

    def release(self, batch_ids: Sequence[str]) -> None:
        self._on_each("qrls", batch_ids)

    def edit(self, entries: Sequence[Entry], change: Change) -> Collection[str]:
        ids = [entry.batch_id for entry in entries]
        details = self._details(ids) if change.resources else {}
        jobs_by_arguments: dict[tuple[str, ...], list[str]] = {}
        for job in dict.fromkeys(map(_job_number, ids)):
            arguments = self._qalter_arguments(change, details.get(job, {}))
            jobs_by_arguments.setdefault(arguments, []).append(job)
        refused: set[str] = set()
        for arguments, jobs in jobs_by_arguments.items():
            for batch in batches(jobs, IDS_PER_COMMAND):
                # A refusal does not name its job. Those that have started are spared by the withdrawal.
                if replies.is_refusal(self.commands.run("qalter", *arguments, *batch)):
                    refused.update(batch)
        return [batch_id for batch_id in ids if _job_number(batch_id) in refused]

    def _qalter_arguments(self, change: Change, details: dict[str, str]) -> tuple[str, ...]:
        arguments = []
        if change.queues:
            arguments += ["-q", ",".join(change.queues)]
        if change.priority is not None:
            arguments += ["-p", str(change.priority)]
        if change.resources:
            # This replaces the whole list, with what the site's defaults and `submit_options` put there.
            listed = details.get("hard_resource_list")
            present_limits = re.split(r",[\s\\]*", listed) if listed else []
            arguments += ["-l", self._limits(change.resources, present_limits)]
            slots = _slots(change.resources)
            present_slots = details.get("parallel_environment", "1").split()[-1]
            if slots != present_slots:
                arguments += ["-pe", self.options.parallel_environment, slots]
        return tuple(arguments)

    def reasons(self, batch_ids: Sequence[str]) -> dict[str, tuple[str, bool]]:
        found: dict[str, tuple[str, bool]] = {}
        for count, (job, details) in enumerate(self._details(batch_ids).items()):
            why_never = ""
            if count < MOST_JOBS_VERIFIED:
                why_never = replies.why_never(self.commands.run("qalter", "-w", "v", job))
            reason = why_never or replies.why_waiting(details)
            if reason:
                found[job] = f"Grid Engine says {reason}", bool(why_never)
        return {batch_id: found[_job_number(batch_id)] for batch_id in batch_ids if _job_number(batch_id) in found}


class GridEnginePlugin(BatchPlugin):
    """Grid Engine, through qsub, qstat and its reporting file."""

    options_type = GridEngineOptions
    dialect_type = GridEngine
    release_command = "qrls"
