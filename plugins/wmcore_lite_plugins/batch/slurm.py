"""Slurm. A site is a partition, and our priority becomes `Nice`."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from wmcore_lite.batches import batches
from wmcore_lite_plugins.batch import slurm_replies as replies
from wmcore_lite_plugins.batch.base import BatchPlugin
from wmcore_lite_plugins.batch.commands import IDS_PER_COMMAND, Reply
from wmcore_lite_plugins.batch.dialect import (
    Change,
    Dialect,
    Entry,
    JobVariables,
    Record,
    Records,
    Rejection,
    Request,
    job_list,
)
from wmcore_lite_plugins.batch.following import Follower
from wmcore_lite_plugins.batch.options import BatchOptions

# Ended jobs that were read from the log before they were asked about.
MOST_RECORDS_KEPT = 50_000


class SlurmOptions(BatchOptions, frozen=True):
    nice_step: Annotated[int, msgspec.Meta(ge=0, le=1_000_000)] = 100


class Slurm(Dialect):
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
    ignored_variables = ("SQUEUE_", "SINFO_", "SCANCEL_", "SACCT_", "SBATCH_")

    def queues(self) -> list[str]:
        names = self.commands.run("sinfo", "--noheader", "--all", "--format=%P").checked().stdout.split()
        return [name.rstrip("*") for name in sorted(set(names), key=lambda name: (not name.endswith("*"), name))]

    def _nice(self, priority: int) -> int:
        return -priority * self.options.nice_step

    def submit(self, request: Request) -> list[str] | Rejection:
        resources = request.resources
        reply = self.commands.run(
            "sbatch",
            *("--parsable", "--no-requeue", "--nodes=1", "--ntasks=1", "--chdir=/", "--output=/dev/null"),
            f"--job-name={request.name}",
            f"--partition={','.join(request.queues)}",
            f"--cpus-per-task={resources.cores}",
            f"--mem={resources.memory_mb}",
            f"--time={resources.wall_minutes}",
            f"--nice={self._nice(request.priority)}",
            *([f"--gres=gpu:{resources.gpus}"] if resources.gpus else []),
            *([f"--array=0-{request.count - 1}"] if request.count > 1 else []),
            *self.options.submit_options,
            stdin=request.script,
        )
        if reply.status:
            return replies.rejection(reply)
        if not (found := re.search(r"^(\d+)(;.*)?$", reply.stdout, re.MULTILINE)):
            raise reply.garbled()
        return [found[1]] if request.count == 1 else [f"{found[1]}_{index}" for index in range(request.count)]

    def listing(self) -> list[Entry]:
        reply = self.commands.run("squeue", "--me", "--all", "--array", "--states=all", f"--Format={replies.COLUMNS}")
        return replies.listing(reply.checked(), self.prefix)

    def records(self, batch_ids: Collection[str], state: Any) -> Records:
        config = replies.settings(self.commands.run("scontrol", "show", "config").checked())
        if config.get("AccountingStorageType", "").endswith("slurmdbd"):
            found: dict[str, Record] = {}
            for batch in batches(batch_ids, IDS_PER_COMMAND):
                arguments = ("--noheader", "--parsable2", "--allocations", f"--format={replies.ACCOUNTING_COLUMNS}")
                reply = self.commands.run("sacct", *arguments, f"--jobs={','.join(batch)}")
                found |= replies.accounting(reply.checked(), self.prefix)
            return Records(found)
        log = Path(config.get("JobCompLoc", ""))
        if config.get("JobCompType", "").endswith("filetxt") and log.is_file():
            return self._from_log(log, batch_ids, state or {})
        return Records({})

    def _from_log(self, log: Path, batch_ids: Collection[str], state: dict[str, Any]) -> Records:
        follower = Follower(log, state.get("position"))
        ended = msgspec.convert(state.get("ended", {}), dict[str, Record])
        ended.update(filter(None, map(replies.completion, follower.lines(f" Name={self.prefix}"))))
        found = {batch_id: ended.pop(batch_id) for batch_id in batch_ids if batch_id in ended}
        return Records(found, {"position": follower.position, "ended": dict(list(ended.items())[-MOST_RECORDS_KEPT:])})

    def never_started(self, batch_id: str, known_ids: Collection[str]) -> Record | None:
        """Pending tasks that are cancelled leave no trace, while the rest of their array goes on."""
        array, is_task, _ = batch_id.partition("_")
        if is_task and any(other.partition("_")[0] == array for other in known_ids):
            return Record(cancelled=True)
        return None

    def _on_each(self, command: Sequence[str], batch_ids: Sequence[str], *settings: str) -> list[Reply]:
        answers = []
        for batch in batches(job_list(batch_ids, "_", "[{}-{}]"), IDS_PER_COMMAND):
            ids = ",".join(batch)
            answers.append(
                self.commands.run("scontrol", *command, *([f"JobId={ids}", *settings] if settings else [ids]))
            )
            if answers[-1].status and not replies.is_about_jobs(answers[-1]):
                raise answers[-1].failure()
        return answers

    def cancel(self, batch_ids: Sequence[str]) -> None:
        for batch in batches(job_list(batch_ids, "_", "[{}-{}]"), IDS_PER_COMMAND):
            self.commands.run("scancel", "--quiet", *batch).checked()

    def hold(self, batch_ids: Sequence[str]) -> None:
        self._on_each(["uhold"], batch_ids)

    def release(self, batch_ids: Sequence[str]) -> None:
        self._on_each(["release"], batch_ids)

    def edit(self, entries: Sequence[Entry], change: Change) -> Collection[str]:
        settings = [f"Partition={','.join(change.queues)}"] if change.queues else []
        if change.priority is not None:
            settings.append(f"Nice={self._nice(change.priority)}")
        if resources := change.resources:
            settings += [f"{key}={resources.cores}" for key in ("CPUsPerTask", "MinCPUsNode", "NumCPUs")]
            settings += [f"MinMemoryNode={resources.memory_mb}", f"TimeLimit={resources.wall_minutes}"]
        ids = [entry.batch_id for entry in entries]
        # Slurm does not say reliably which it refused. Those that have started are spared by the withdrawal.
        return ids if any(reply.status for reply in self._on_each(["update"], ids, *settings)) else ()

    def is_lasting(self, reason: str) -> bool:
        return bool(re.search(r"Partition(Config|TimeLimit|NodeLimit)|BadConstraints|Invalid|Max\w+PerJob", reason))


class SlurmPlugin(BatchPlugin):
    """Slurm, through sbatch, squeue and scontrol."""

    options_type = SlurmOptions
    release_command = "scontrol release"
    dialect_type = Slurm
