"""Slurm. A site is a partition, and our priority becomes `Nice`."""

import os
import re
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from wmcore_lite.batches import batches
from wmcore_lite.errors import ConfigError, SchedulerError
from wmcore_lite.parameters.resources import Resources, divide_rounding_up
from wmcore_lite_plugins.batch.base import BatchPlugin
from wmcore_lite_plugins.batch.commands import IDS_PER_COMMAND, Commands, Reply
from wmcore_lite_plugins.batch.dialect import (
    ArrayRequest,
    Change,
    Dialect,
    Entry,
    JobVariables,
    Record,
    Records,
    Rejection,
    Why,
    job_list,
)
from wmcore_lite_plugins.batch.following import Follower
from wmcore_lite_plugins.batch.names import without_label
from wmcore_lite_plugins.batch.options import BatchOptions
from wmcore_lite_plugins.slurm import replies

# Ended jobs that were read from the log before they were asked about.
MOST_RECORDS_KEPT = 50_000
SETTINGS_FRESH_SECONDS = 300
LEAST_MEMORY_MB = 100


class SlurmOptions(BatchOptions, frozen=True):
    """The config keys of a Slurm backend."""

    nice_step: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)] = 100
    export_environment: bool = True
    memory_option: Literal["mem", "mem-per-cpu", "none"] = "mem"


class Slurm(Dialect):
    """Slurm's commands."""

    options: SlurmOptions
    variables = JobVariables(
        job_id="$SLURM_JOB_ID",
        task_id="${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID",
        index="$SLURM_ARRAY_TASK_ID",
        queue="$SLURM_JOB_PARTITION",
        cores="${SLURM_CPUS_PER_TASK:-1}",
    )
    priority_levels = 1000
    edits_tasks = True
    # The last three would make sbatch wait for the job, turn one job into several, or have no place to write.
    ignored_variables = ("SQUEUE_", "SINFO_", "SCANCEL_", "SACCT_", "SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_ERROR")

    def __init__(self, commands: Commands, options: BatchOptions, prefix: str) -> None:
        super().__init__(commands, options, prefix)
        self._settings: tuple[float, dict[str, str]] | None = None

    def _stated(self, long_name: str, variables: Sequence[str], short_name: str = "") -> str | None:
        """An option of sbatch that `submit_options` or the environment gives."""
        flags = rf"--{long_name}[= ]"
        if short_name:
            flags += rf"|-{short_name} ?"
        given: list[str] = re.findall(rf"(?:^| )(?:{flags})(\S+)", " ".join(self.options.submit_options))
        if given:
            return given[-1]
        environment = self.commands.environment()
        return next((environment[name] for name in variables if environment.get(name)), None)

    def _cluster(self) -> str | None:
        """The one that sbatch is told to submit to, where every other command must then look."""
        name = self._stated("clusters?", ("SBATCH_CLUSTERS", "SLURM_CLUSTERS"), "M")
        if name and ("," in name or name == "all"):
            raise ConfigError(f"sbatch is given the clusters {name}; configure a backend for each")
        return name

    def _cluster_option(self) -> list[str]:
        cluster = self._cluster()
        return [f"--clusters={cluster}"] if cluster else []

    def _run(self, command: str, *arguments: str) -> Reply:
        # Without this, sacct cuts a list of array tasks at 64 characters.
        variables = self.commands.environment() | {"SLURM_BITSTR_LEN": "0"}
        reply = self.commands.run(command, *self._cluster_option(), *arguments, variables=variables)
        return reply._replace(stdout=re.sub(r"\ACLUSTER: .*\n", "", reply.stdout))

    def _config(self) -> dict[str, str]:
        if self._settings is None or time.monotonic() - self._settings[0] > SETTINGS_FRESH_SECONDS:
            reply = self._run("scontrol", "show", "config").checked()
            self._settings = time.monotonic(), replies.settings(reply)
        return self._settings[1]

    def identity(self) -> str | None:
        try:
            config = self._config()
        except SchedulerError:  # No job is taken to be absent without these settings either.
            return None
        return f"the Slurm cluster {config.get('ClusterName')} of {config.get('StateSaveLocation')}"

    def queues(self) -> list[str]:
        names = self._run("sinfo", "--noheader", "--all", "--format=%P").checked().stdout.split()
        preferred = self.commands.environment().get("SBATCH_PARTITION")
        by_default = sorted(set(names), key=lambda name: (name.rstrip("*") != preferred, not name.endswith("*"), name))
        return [name.rstrip("*") for name in by_default]

    def _nice(self, priority: int) -> int:
        return -priority * self.options.nice_step

    def _memory(self, resources: Resources) -> dict[str, int]:
        """By sbatch's option. Slurm refuses two kinds at once, so ours gives way to one that the user states."""
        stated = self._stated("mem-per-(?:cpu|gpu)", ("SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU"))
        if stated or self.options.memory_option == "none":
            return {}
        if self.options.memory_option == "mem-per-cpu":
            return {"mem-per-cpu": divide_rounding_up(resources.memory_mb, resources.cores)}
        return {"mem": resources.memory_mb}

    def _size_options(self, request: ArrayRequest) -> list[str]:
        resources = request.resources
        options = [f"--cpus-per-task={resources.cores}", f"--time={resources.wall_minutes}"]
        options += [f"--{option}={megabytes}" for option, megabytes in self._memory(resources).items()]
        if resources.gpus:
            options.append(f"--gres=gpu:{resources.gpus}")
        if request.count > 1:
            options.append(f"--array=0-{request.count - 1}")
        return options

    def _sbatch(self, request: ArrayRequest, *options: str) -> Reply:
        return self.commands.run(
            "sbatch",
            *options,
            *("--parsable", "--no-requeue", "--nodes=1", "--ntasks=1", "--chdir=/", "--output=/dev/null"),
            *self._cluster_option(),
            f"--partition={','.join(request.queues)}",
            f"--nice={self._nice(request.priority)}",
            *self._size_options(request),
            *self.options.submit_options,
            # Jobs are known by their names, so no option may change that.
            f"--job-name={request.full_name}",
            stdin=request.script,
            variables=self.commands.environment(bare=not self.options.export_environment),
            give_up_at=replies.SLEEPS_AND_RETRIES,
        )

    def submit(self, request: ArrayRequest) -> list[str] | Rejection:
        reply = self._sbatch(request)
        if reply.status:
            return self._rejection(request, reply)
        job = re.search(r"^(\d+)(;.*)?$", reply.stdout, re.MULTILINE)
        if not job:
            raise reply.garbled()
        if request.count == 1:
            return [job[1]]
        return [f"{job[1]}_{index}" for index in range(request.count)]

    def _rejection(self, request: ArrayRequest, reply: Reply) -> Rejection:
        """Slurm has the same words for too large a job as for a partition with no nodes, or a wrong option."""
        rejection = replies.rejection(reply)
        if rejection.why is not Why.BAD_JOB:
            return rejection
        memory_mb = min(request.resources.memory_mb, LEAST_MEMORY_MB)
        least = replace(request.resources, cores=1, memory_mb=memory_mb, wall_minutes=1, gpus=0)
        if self.would_take(replace(request, resources=least, count=1, script="#!/bin/sh\n")):
            return rejection
        return Rejection(Why.BAD_QUEUE, rejection.message)

    def would_take(self, request: ArrayRequest) -> bool:
        return self._sbatch(request, "--test-only").status == 0

    def listing(self, *filters: str) -> list[Entry]:
        reply = self._run("squeue", "--me", "--all", "--array", "--states=all", *filters, f"--Format={replies.COLUMNS}")
        return replies.listing(reply.checked(), self.prefix)

    def named(self, full_name: str) -> list[Entry]:
        return [entry for entry in self.listing(f"--name={full_name}") if entry.name == without_label(full_name)]

    def renamed(self, batch_ids: Collection[str]) -> Collection[str]:
        queued = self._run("squeue", "--me", "--all", "--array", "--noheader", "--format=%i").checked()
        return set(batch_ids).intersection(queued.stdout.split())

    def records(self, batch_ids: Collection[str], state: Any) -> Records:
        self._settings = None  # Accounting may just have been set up.
        config = self._config()
        if config.get("AccountingStorageType", "").endswith("slurmdbd"):
            return Records(self._accounted(batch_ids), state, may_follow=True)
        log = Path(config.get("JobCompLoc", ""))
        if config.get("JobCompType", "").endswith("filetxt") and os.access(log, os.R_OK) and log.is_file():
            return self._from_log(log, batch_ids, state or {})
        return Records({})

    def _accounted(self, batch_ids: Collection[str]) -> dict[str, Record]:
        """By whole arrays, since sacct knows nothing of a single task that never started."""
        arguments = ("--noheader", "--parsable2", "--allocations", f"--format={replies.ACCOUNTING_COLUMNS}")
        found: dict[str, Record] = {}
        for jobs in batches(dict.fromkeys(batch_id.partition("_")[0] for batch_id in batch_ids), IDS_PER_COMMAND):
            reply = self._run("sacct", *arguments, f"--jobs={','.join(jobs)}")
            found |= replies.accounting(reply.checked(), self.prefix)
        return found

    def _from_log(self, log: Path, batch_ids: Collection[str], state: dict[str, Any]) -> Records:
        follower = Follower(log, state.get("position"))
        ended = msgspec.convert(state.get("ended", {}), dict[str, Record])
        ended.update(filter(None, map(replies.completion, follower.lines(self.prefix))))
        found = {batch_id: ended.pop(batch_id) for batch_id in batch_ids if batch_id in ended}
        kept = dict(list(ended.items())[-MOST_RECORDS_KEPT:])
        return Records(found, {"position": follower.position, "ended": kept})

    def never_started(self, batch_id: str, known_ids: Collection[str]) -> Record | None:
        """Pending tasks that are cancelled leave no trace, while the rest of their array goes on."""
        array, is_task, _ = batch_id.partition("_")
        if is_task and any(other.startswith(f"{array}_") for other in known_ids):
            return Record(cancelled=True)
        return None

    def _on_each(self, action: str, batch_ids: Sequence[str], *settings: str) -> bool:
        """Run an action of scontrol, and say whether it took for all of them."""
        took = True
        for batch in batches(job_list(batch_ids, "_", "[{}-{}]"), IDS_PER_COMMAND):
            jobs = ",".join(batch)
            if settings:
                jobs = f"JobId={jobs}"
            reply = self._run("scontrol", action, jobs, *settings)
            if reply.status and not self._answered(reply):
                raise reply.failure()
            took = took and not reply.status
        return took

    def _answered(self, reply: Reply) -> bool:
        """Whether a command failed for some of its jobs, and not for want of a controller."""
        if replies.is_about_jobs(reply):
            return True
        return not replies.got_no_answer(reply) and self._run("scontrol", "ping").status == 0

    def cancel(self, batch_ids: Sequence[str]) -> None:
        for batch in batches(job_list(batch_ids, "_", "[{}-{}]"), IDS_PER_COMMAND):
            self._run("scancel", "--quiet", *batch).checked()

    def hold(self, batch_ids: Sequence[str]) -> None:
        self._on_each("uhold", batch_ids)

    def release(self, batch_ids: Sequence[str]) -> None:
        self._on_each("release", batch_ids)

    def edit(self, entries: Sequence[Entry], change: Change) -> Collection[str]:
        settings = []
        if change.queues:
            settings.append(f"Partition={','.join(change.queues)}")
        if change.priority is not None:
            settings.append(f"Nice={self._nice(change.priority)}")
        resources = change.resources
        if resources:
            settings += [f"{key}={resources.cores}" for key in ("CPUsPerTask", "MinCPUsNode", "NumCPUs")]
            keys = {"mem": "MinMemoryNode", "mem-per-cpu": "MinMemoryCPU"}
            settings += [f"{keys[option]}={megabytes}" for option, megabytes in self._memory(resources).items()]
            settings.append(f"TimeLimit={resources.wall_minutes}")
        ids = [entry.batch_id for entry in entries]
        if self._on_each("update", ids, *settings):
            return ()
        # Slurm does not say reliably which it refused. Those that have started are spared by the withdrawal.
        return ids

    def is_lasting(self, reason: str) -> bool:
        return bool(re.search(r"Partition(Config|TimeLimit|NodeLimit)|BadConstraints|Invalid|Max\w+PerJob", reason))


class SlurmPlugin(BatchPlugin):
    """Slurm, through sbatch, squeue and scontrol."""

    options_type = SlurmOptions
    release_command = "scontrol release"
    dialect_type = Slurm
