"""Conversations about jobs that run."""

from htcondor2 import JobAction

from tests.shim.differential.queueing import ACTIONS
from tests.shim.differential.talk import SLEEP, STATE, conversation

FAILS = {"executable": "/bin/false"}
RUNS = (*STATE, "NumJobStarts", "TotalSuspensions")
# A real pool counts the periodic hold of a running job once or twice, by chance.
POLICY_HOLD = [name for name in RUNS if name != "NumHolds"]


def sleeping(talk, commands=None):
    cluster = talk.run(SLEEP | (commands or {}))
    talk.events(2)
    talk.reach(cluster, "JobStatus == 2 && NumJobStarts == 1")
    return cluster


@conversation
def a_finished_job_leaves_for_the_history(talk):
    site = {"My.DESIRED_Sites": '"T2_DE_DESY"', "job_machine_attrs": "GLIDEIN_CMSSite", "request_cpus": "2"}
    cluster = talk.run(FAILS | site)
    ended = talk.ended(cluster, *RUNS, "CpusProvisioned", "MachineAttrGLIDEIN_CMSSite0")
    return ended, talk.queued(cluster), talk.events(3)


@conversation
def the_end_of_a_job_in_xml(talk):
    talk.run(FAILS | {"log_xml": "true"})
    return talk.events(3)


@conversation
def a_job_killed_by_a_signal(talk):
    script = talk.folder / "killed"
    script.write_text("#!/bin/sh\nkill -9 $$\n")
    return talk.ended(talk.run({"executable": str(script)}), *RUNS), talk.events(3)


@conversation
def holding_a_running_job(talk):
    cluster = sleeping(talk)
    reply = talk.act(JobAction.Hold, cluster, ("wait", 2))
    talk.reach(cluster, "ExitBySignal")
    return reply, talk.events(4), talk.queued(cluster, *RUNS)


@conversation
def removing_a_running_job(talk):
    cluster = sleeping(talk)
    return talk.act(JobAction.Remove, cluster, ("enough", 0)), talk.events(4), talk.ended(cluster, *RUNS)


@conversation
def vacating_a_running_job(talk):
    cluster = sleeping(talk)
    # Or the job would start again, sooner or later.
    talk.schedd.edit(cluster, "Requirements", "false")
    replies = talk.act(JobAction.Vacate, cluster), talk.events(3)
    talk.reach(cluster, "JobStatus == 1 && ExitBySignal")
    return replies, talk.queued(cluster, *RUNS)


@conversation
def suspending_and_continuing(talk):
    cluster = sleeping(talk)
    job = [f"{cluster}.0"]
    replies = [talk.act(action, job) for action in (JobAction.Continue, JobAction.Release, JobAction.Suspend)]
    talk.reach(cluster, "JobStatus == 7 && TotalSuspensions == 1 && LastSuspensionTime > 0")
    replies.append(talk.queued(cluster, *RUNS))
    replies += [talk.act(action, job) for action in (JobAction.Suspend, JobAction.Vacate, JobAction.Continue)]
    talk.reach(cluster, "JobStatus == 2 && LastSuspensionTime == 0")
    return replies, talk.queued(cluster, *RUNS), talk.events(4)


@conversation
def a_periodic_remove_stops_a_running_job(talk):
    cluster = talk.run(SLEEP | {"periodic_remove": "time() - JobCurrentStartExecutingDate > 1"})
    return talk.ended(cluster, *RUNS), talk.events(3)


@conversation
def a_periodic_hold_stops_a_running_job(talk):
    cluster = talk.run(SLEEP | {"periodic_hold": "time() - JobCurrentStartExecutingDate > 1"})
    talk.reach(cluster, "JobStatus == 5")
    return talk.queued(cluster, *POLICY_HOLD), talk.events(3)


@conversation
def holds_at_exit(talk):
    reason = {"on_exit_hold_reason": 'ProcId == 0 ? "failed" : undefined', "on_exit_hold_subcode": "ExitCode + 2"}
    cluster = talk.run(FAILS | reason | {"on_exit_hold": "ExitCode != 0"}, count=2)
    talk.reach(cluster, "JobStatus == 5", count=2)
    return talk.queued(cluster, *RUNS), sorted(talk.events(6), key=lambda event: event["Proc"])


@conversation
def periodic_expressions_also_apply_at_exit(talk):
    cluster = talk.run(FAILS | {"periodic_hold": "ExitCode =?= 1"})
    talk.reach(cluster, "JobStatus == 5")
    return talk.queued(cluster, *POLICY_HOLD), talk.events(3)


@conversation
def undefined_exit_expressions_let_a_job_complete(talk):
    return talk.ended(talk.run({"on_exit_hold": "Absent", "on_exit_remove": "Absent"}), *RUNS), talk.events(3)


@conversation
def a_job_that_may_not_leave_at_exit_is_requeued(talk):
    cluster = talk.run({"on_exit_remove": "false", "requirements": "NumJobCompletions == 0"})
    talk.reach(cluster, "JobStatus == 1 && NumJobCompletions == 1")
    return talk.queued(cluster, *RUNS), talk.events(3)


@conversation
def a_failing_job_is_retried(talk):
    return talk.ended(talk.run(FAILS | {"max_retries": "1"}), *RUNS), talk.events(5)


@conversation
def a_completed_job_stays_while_it_is_told_to(talk):
    cluster = talk.run({"leave_in_queue": "Keep", "My.Keep": "true"})
    talk.reach(cluster, "JobStatus == 4")
    replies = [talk.act(action, [f"{cluster}.0"]) for action in ACTIONS if action != JobAction.Remove]
    replies.append(talk.queued(cluster, *RUNS))
    talk.schedd.edit(cluster, "Keep", "false")
    return replies, talk.ended(cluster, *RUNS), talk.events(3)


@conversation
def removing_completed_jobs_that_stay(talk):
    cluster = talk.run({"leave_in_queue": "JobStatus == 4", "periodic_remove": "Stop"}, count=2)
    talk.reach(cluster, "JobStatus == 4", count=2)
    reply = talk.act(JobAction.Remove, [f"{cluster}.0"])
    talk.schedd.edit([f"{cluster}.1"], "Stop", "true")
    return reply, talk.ended(cluster, *RUNS, count=2)
