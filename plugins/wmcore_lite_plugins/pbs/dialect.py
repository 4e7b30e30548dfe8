"""OpenPBS and PBS Professional. A site is a queue, and a job waits in one queue only.

A job that is sent to a routing queue keeps that as its site, whichever queue then runs it.
"""

import contextlib
import logging
import os
import pwd
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from wmcore_lite.batches import batches
from wmcore_lite.errors import SchedulerError
from wmcore_lite.parameters.resources import Resources
from wmcore_lite_plugins.batch.base import BatchPlugin
from wmcore_lite_plugins.batch.commands import IDS_PER_COMMAND, Commands
from wmcore_lite_plugins.batch.dialect import (
    ArrayRequest,
    Change,
    Dialect,
    Entry,
    JobVariables,
    Record,
    Records,
    Rejection,
)
from wmcore_lite_plugins.batch.options import BatchOptions
from wmcore_lite_plugins.batch.submitting import in_turn
from wmcore_lite_plugins.pbs import replies

log = logging.getLogger(__name__)

# Without -E, each id costs qstat a connection to the server.
IDS_ASKED_ONE_BY_ONE = 100

_AS_JSON = ("-f", "-F", "json")


class Pbs(Dialect):
    """The dialect that runs the commands of PBS."""

    variables = JobVariables(
        job_id="$PBS_JOBID",
        task_id="$PBS_JOBID",
        index="$PBS_ARRAY_INDEX",
        queue="${routing_queue:-$PBS_QUEUE}",
        cores="${NCPUS:-1}",
    )
    priority_levels = 1024
    takes_several_queues = False

    def __init__(self, commands: Commands, options: BatchOptions, prefix: str) -> None:
        super().__init__(commands, options, prefix)
        self._blank_subjobs: set[str] = set()
        self._last_server: replies.Server | None = None

    def _server(self) -> replies.Server:
        """The server and its queues, as they were at the last listing."""
        if self._last_server is None:
            self._last_server = self._ask_server()
        return self._last_server

    def _ask_server(self) -> replies.Server:
        return replies.server(self.commands.run("qstat", "-Q", *_AS_JSON))

    def _routing_queues(self) -> set[str]:
        return {name for name, queue in self._server().queues.items() if queue.routes}

    def identity(self) -> str | None:
        try:
            return f"the PBS server {self._server().name}"
        except SchedulerError:  # There is no listing without this answer either.
            return None

    def queues(self) -> list[str]:
        """The queues that take jobs: the default one, and then those likeliest to run a job that has no site."""
        queues = self._server().queues
        default = self._default_queue()
        names = [name for name, queue in queues.items() if queue.takes_jobs]
        return sorted(names, key=lambda name: (name != default, not queues[name].runs_anyones_jobs, name))

    def _default_queue(self) -> str | None:
        # A site may keep qmgr from its users.
        with contextlib.suppress(SchedulerError):
            return replies.default_queue(self.commands.run("qmgr", "-c", "list server default_queue"))
        return replies.default_queue(self.commands.run("qstat", "-B", "-f"))

    def _script(self, request: ArrayRequest) -> str:
        """The job's script, with a line that tells the wrapper its site where that is not the queue that runs it."""
        queue = request.queues[0]
        routing_queue = queue if queue in self._routing_queues() else ""
        first_line, _, body = request.script.partition("\n")
        return f"{first_line}\nrouting_queue={shlex.quote(routing_queue)}\n{body}"

    def submit(self, request: ArrayRequest) -> list[str] | Rejection:
        arguments = ["-q", request.queues[0], "-p", str(request.priority), *_limits(request.resources)]
        # With an empty prefix no line of the script is a directive. The wrapper keeps the output itself.
        arguments += ["-C", "", "-j", "oe", "-o", "/dev/null", "-m", "n"]
        if request.count > 1:
            arguments += ["-J", f"0-{request.count - 1}"]
        else:  # PBS takes no array that may not be run again.
            arguments += ["-r", "n"]
        arguments += self.options.submit_options
        # Jobs are known by their names, so no option may change that.
        arguments += ["-N", request.full_name]
        reply = self.commands.run("qsub", *arguments, stdin=self._script(request))
        return replies.submitted(reply, request.count)

    def _select(self, *criteria: str) -> list[str]:
        """The ids of unfinished jobs and of whole arrays."""
        return replies.selected(self.commands.run("qselect", *criteria))

    def _qstat(self, *arguments: str) -> replies.Jobs:
        reply = self.commands.run("qstat", *_AS_JSON, *arguments)
        return replies.jobs(reply, self.prefix, self._routing_queues())

    def _status(self, ids: Collection[str], *options: str) -> replies.Jobs:
        """Ask until each id is printed or named in an error, or until qstat has no more to say.

        With -E, qstat prints every job that it knows, but is silent on the others, or names only the last.
        Without -E it names each of the others, but may print only the first job that it knows.
        """
        found = replies.Jobs()
        for batch in batches(ids, IDS_PER_COMMAND):
            found.add(self._qstat("-E", *options, *batch))
            if found.history_is_off:
                return found
        for batch in batches(found.left_out(ids), IDS_ASKED_ONE_BY_ONE):
            while batch:
                found.add(self._qstat(*options, *batch))
                left_out = found.left_out(batch)
                if left_out == batch:
                    break
                batch = left_out
        return found

    def _with_subjobs(self, ids: Collection[str]) -> replies.Jobs:
        found = self._status(ids, "-t")
        left_out = found.left_out(ids)
        if left_out:
            raise SchedulerError(f"qstat says nothing of {left_out[0]}, which is in the queue")
        return found

    def listing(self) -> list[Entry]:
        self._last_server = self._ask_server()
        # qstat cannot pick by user and still print JSON.
        found = self._with_subjobs(self._select("-u", _user()))
        self._blank_subjobs = found.blank
        return found.entries

    def named(self, full_name: str) -> list[Entry]:
        return self._with_subjobs(self._select("-N", full_name)).entries

    def records(self, batch_ids: Collection[str], state: Any) -> Records:
        found = self._status(batch_ids, "-x")
        if found.history_is_off:  # That answer does not say whether the jobs are still there.
            found = self._status(batch_ids)
        self._blank_subjobs |= found.blank
        ended = {entry.batch_id: entry.record for entry in found.entries if entry.record}
        # Such as a job that was moved to another server.
        not_ended = [entry.batch_id for entry in found.entries if not entry.record]
        return Records(ended, unproven={*not_ended, *found.left_out(batch_ids)})

    def never_started(self, batch_id: str, known_ids: Collection[str]) -> Record | None:
        """The record of a blank subjob that never ran: it was deleted. For one that ran, the wrapper knows more."""
        return Record(cancelled=True) if batch_id in self._blank_subjobs else None

    def cancel(self, batch_ids: Sequence[str]) -> None:
        """Delete subjob by subjob, since deleting an array erases the results of those that have ended."""
        for batch in batches(batch_ids, IDS_PER_COMMAND):
            # A job that cannot be deleted now, as on a node that is down, is asked for again in the next cycle.
            complaints = replies.complaints(self.commands.run("qdel", *batch), batch)
            if complaints:
                log.warning("%d batch job(s) are not deleted yet: %s", len(complaints), complaints[0])

    def _run_on_each(self, command: Sequence[str], ids: Iterable[str]) -> set[str]:
        """Run the command on these jobs. Returns the ids for which it was refused."""
        refused: set[str] = set()
        for batch in batches(list(ids), IDS_PER_COMMAND):
            refused |= replies.refused(self.commands.run(*command, *batch), set(batch))
        return refused

    def hold(self, batch_ids: Sequence[str]) -> None:
        """Hold the single jobs that are queued. A subjob cannot be held, and a hold may stop a job that runs."""
        singles = _without_subjobs(batch_ids)
        if not singles:
            return
        queued = set(self._select("-u", _user(), "-s", "Q"))
        self._run_on_each(["qhold"], (batch_id for batch_id in singles if batch_id in queued))

    def release(self, batch_ids: Sequence[str]) -> None:
        self._run_on_each(["qrls"], _without_subjobs(batch_ids))

    def edit(self, entries: Sequence[Entry], change: Change) -> Collection[str]:
        targets = {_edit_target(entry): entry for entry in entries}
        alterations = _qalter_arguments(change)
        misplaced = {}
        if change.queues:
            misplaced = {target: entry for target, entry in targets.items() if entry.queue not in change.queues}
        moves = self._moves(misplaced, change.queues or ())
        refused = misplaced.keys() - moves.keys()
        if alterations:
            to_alter = [target for target in targets if target not in refused]
            refused |= self._run_on_each(["qalter", *alterations], to_alter)
        refused |= self._move({target: queue for target, queue in moves.items() if target not in refused})
        return [entry.batch_id for entry in entries if _edit_target(entry) in refused]

    def _move(self, moves: Mapping[str, str]) -> set[str]:
        """Move each job to its queue. Returns the ids for which that was refused."""
        by_queue = defaultdict(list)
        for target, queue in moves.items():
            by_queue[queue].append(target)
        refused: set[str] = set()
        for queue, targets in by_queue.items():
            refused |= self._run_on_each(["qmove", queue], targets)
        return refused

    def _moves(self, misplaced: Mapping[str, Entry], queues: Sequence[str]) -> dict[str, str]:
        """The new queue of each job that can be moved.

        PBS remembers only where a job was first sent. A job that was moved into or out of a routing queue would show
        the wrong site, so it is sent again instead.
        """
        routing = self._routing_queues()
        direct = [queue for queue in queues if queue not in routing]
        if not direct:
            return {}
        movable = {target: entry for target, entry in misplaced.items() if entry.queue not in routing}
        return {target: in_turn(direct, entry.name)[0] for target, entry in movable.items()}

    def is_lasting(self, reason: str) -> bool:
        return "Can Never Run" in reason


def _user() -> str:
    return pwd.getpwuid(os.getuid()).pw_name


def _edit_target(entry: Entry) -> str:
    """The id to edit. A subjob cannot be edited, but those that wait follow their array."""
    return replies.array_of(entry.batch_id) or entry.batch_id


def _without_subjobs(batch_ids: Iterable[str]) -> list[str]:
    return [batch_id for batch_id in batch_ids if not replies.array_of(batch_id)]


def _qalter_arguments(change: Change) -> list[str]:
    arguments = []
    if change.priority is not None:
        arguments += ["-p", str(change.priority)]
    if change.resources:
        arguments += _limits(change.resources)
    return arguments


def _limits(resources: Resources) -> list[str]:
    gpus = f":ngpus={resources.gpus}" if resources.gpus else ""
    hours, minutes = divmod(resources.wall_minutes, 60)
    select = f"select=1:ncpus={resources.cores}:mem={resources.memory_mb}mb{gpus}"
    return ["-l", select, "-l", f"walltime={hours:02}:{minutes:02}:00"]


class PbsPlugin(BatchPlugin):
    """OpenPBS and PBS Professional, through qsub, qstat, qalter and qmove."""

    dialect_type = Pbs
    release_command = "qrls"
