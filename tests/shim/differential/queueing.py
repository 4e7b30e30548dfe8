"""Conversations about jobs that never run: query, edit, act and history."""

import classad2
from htcondor2 import JobAction, QueryOpt

from tests.shim.differential.talk import attempt, conversation, pick

ACTIONS = [
    *(JobAction.Release, JobAction.Vacate, JobAction.VacateFast, JobAction.Suspend, JobAction.Continue),
    *(JobAction.RemoveX, JobAction.Hold, JobAction.Remove),
]
STAYS = {"leave_in_queue": "true"}


def procs(talk, *constraints):
    return [sorted(ad["ProcId"] for ad in talk.schedd.query(each, ["ProcId"])) for each in constraints]


@conversation
def a_projection_brings_what_it_refers_to_and_the_server_time(talk):
    talk.submit({"My.A": "B + 1", "My.B": "2", "My.C": "3"})
    (ad,) = talk.schedd.query(projection=["A", "Absent"])
    return type(ad).__name__, sorted(ad), ad["A"], ad.eval("A"), talk.is_recent(ad["ServerTime"])


@conversation
def only_the_identity_operator_minds_case(talk):
    talk.submit({"My.Name": '"$(item)"'}, ["a", "A", r"b\c"])
    return procs(talk, 'Name == "A"', 'Name =?= "A"', 'name =!= "A"', r'Name == "b\c"')


@conversation
def constraints_that_are_not_boolean(talk):
    talk.submit({"My.Twice": "ProcId * 2"}, count=3)
    return procs(talk, "Twice > 2", "Absent > 1", "", "Twice", '"text"', "1 / 0", classad2.ExprTree("ProcId != 1"))


@conversation
def time_in_a_constraint_is_the_schedds(talk):
    talk.submit()
    return procs(talk, "time() - QDate < 600", "time() < QDate", "time() - EnteredCurrentStatus > 600")


@conversation
def bad_constraints_raise(talk):
    return [attempt(call, "1 +") for call in (talk.schedd.query, talk.schedd.history)]


@conversation
def bad_job_specs_raise(talk):
    specs = ("1 +", ["one"], [1], 1.5, None)
    return [(attempt(talk.act, JobAction.Hold, each), attempt(talk.schedd.edit, each, "A", "1")) for each in specs]


@conversation
def a_query_with_a_limit(talk):
    talk.submit(count=3)
    return [len(talk.schedd.query(limit=limit)) for limit in (-1, 0, 2, 5)]


@conversation
def a_query_with_a_callback(talk):
    talk.submit(count=3)
    return sorted(talk.schedd.query(callback=lambda ad: ad["ProcId"] or None))


@conversation
def a_summary(talk):
    cluster = talk.submit(STAYS, count=4)
    talk.act(JobAction.Hold, [f"{cluster}.0"])
    talk.act(JobAction.Remove, [f"{cluster}.1"])
    (summary,) = talk.schedd.query("ProcId < 3", opts=QueryOpt.SummaryOnly)
    return pick(summary, "MyType", "Jobs", "Idle", "Held", "Running", "Removed", "Completed", "AllusersJobs")


@conversation
def an_edit_by_ids_returns_the_count(talk):
    cluster = talk.submit(count=3)
    replies = [talk.schedd.edit(ids, "A", r'"x\y"') for ids in ([f"{cluster}.0", f"{cluster}.2"], [])]
    return replies, talk.queued(cluster, "A")


@conversation
def an_edit_by_constraint_or_cluster(talk):
    cluster = talk.submit(count=3)
    replies = [talk.schedd.edit("ProcId > 0", "A", classad2.ExprTree("ProcId + 1")), talk.schedd.edit(cluster, "B", 2)]
    return replies, talk.queued(cluster, "A", "B")


@conversation
def an_edit_by_a_constraint_that_misses_raises(talk):
    talk.submit()
    return attempt(talk.schedd.edit, "false", "A", "1")


@conversation
def an_edit_of_a_job_that_has_left_changes_none(talk):
    cluster = talk.submit(count=2)
    talk.act(JobAction.Remove, [f"{cluster}.1"])
    talk.reach(cluster, "true")
    return attempt(talk.schedd.edit, [f"{cluster}.0", f"{cluster}.1"], "A", "1"), talk.queued(cluster, "A")


@conversation
def an_unparsable_edit_reports_success(talk):
    cluster = talk.submit({"My.A": "1"})
    return talk.schedd.edit([f"{cluster}.0"], "A", "1 +"), talk.queued(cluster, "A")


@conversation
def an_immutable_attribute_stays(talk):
    replies = {}
    for name in ("ProcId", "ClusterId", "MyType", "TargetType", "Owner", "User", "no name"):
        cluster = talk.submit()
        before = talk.queued(cluster, name)
        edits = [attempt(talk.schedd.edit, jobs, name, "7") for jobs in ([f"{cluster}.0"], [f"{cluster}.0"], cluster)]
        replies[name] = edits, talk.queued(cluster, name) == before
    return replies


@conversation
def only_the_first_failed_edit_after_a_submission_raises(talk):
    cluster = talk.submit()
    ids = [f"{cluster}.9", f"{cluster}.0"]
    replies = [(attempt(talk.schedd.edit, ids, "A", value), talk.queued(cluster, "A")) for value in "12"]
    talk.submit()
    return replies, attempt(talk.schedd.edit, ids, "A", "3"), talk.queued(cluster, "A")


@conversation
def edited_values_keep_their_types(talk):
    cluster = talk.submit()
    values = (1, 2.5, True, "word", '"text"', "{1, 2}", "[x = 1]", "undefined")
    return [(talk.schedd.edit(cluster, "A", value), talk.queued(cluster, "A")) for value in values]


@conversation
def acting_on_unknown_jobs_never_raises(talk):
    cluster = talk.submit()
    return [talk.act(action, jobs) for action in ACTIONS for jobs in ([f"{cluster}.9"], "false", cluster + 100)]


def every_action(talk, prepare):
    """Each action, by id and by constraint, on a job of its own that `prepare` has dealt with."""
    cluster = talk.submit(STAYS, count=2 * len(ACTIONS))
    prepare(cluster)
    replies = {}
    for proc, action in enumerate(ACTIONS):
        by_constraint = f"ProcId == {proc + len(ACTIONS)}"
        replies[action.name] = talk.act(action, [f"{cluster}.{proc}"]), talk.act(action, by_constraint)
    return replies, talk.queued(cluster)


@conversation
def every_action_on_an_idle_job(talk):
    return every_action(talk, lambda cluster: None)


@conversation
def every_action_on_a_held_job(talk):
    return every_action(talk, lambda cluster: talk.act(JobAction.Hold, cluster))


@conversation
def every_action_on_a_removed_job(talk):
    return every_action(talk, lambda cluster: talk.act(JobAction.Remove, cluster))


@conversation
def a_hold_by_the_user_replaces_any_other(talk):
    cluster = talk.submit({"hold": "true", "log": "events"})
    replies = [talk.act(JobAction.Hold, cluster, (reason, 1)) for reason in ("first", "second")]
    return replies, talk.queued(cluster), talk.events(2)


@conversation
def one_action_with_mixed_results(talk):
    cluster = talk.submit(count=2)
    talk.act(JobAction.Hold, [f"{cluster}.0"])
    return talk.act(JobAction.Hold, [f"{cluster}.{proc}" for proc in (0, 1, 9)])


@conversation
def only_a_reason_with_a_code_reaches_the_ad(talk):
    cluster = talk.submit({"log": "events"}, count=3)
    for proc, reason in enumerate(("lost", ("kept", 7), None)):
        talk.act(JobAction.Hold, [f"{cluster}.{proc}"], reason)
        talk.events(4 + proc)
    return talk.queued(cluster), talk.events(6)


@conversation
def holding_and_releasing_twice(talk):
    cluster = talk.submit({"log": "events"})
    replies = []
    for turn, action in enumerate([JobAction.Hold, JobAction.Release] * 2):
        replies += [talk.act(action, cluster, (f"turn {turn}", turn)), talk.events(turn + 2)[-1], talk.queued(cluster)]
    return replies


@conversation
def a_removed_job_goes_to_the_history(talk):
    cluster = talk.submit({"log": "events"})
    talk.act(JobAction.Remove, cluster, ("enough", 0))
    (times,) = talk.ended(cluster, "JobFinishedHookDone", "EnteredCurrentStatus")
    return talk.ended(cluster), talk.events(2), {name: talk.is_recent(time) for name, time in times.items()}


@conversation
def the_history_is_newest_first(talk):
    cluster = talk.submit(count=3)
    for proc in range(3):
        talk.act(JobAction.Remove, [f"{cluster}.{proc}"])
        talk.ended(cluster, count=proc + 1)
    options = ({}, {"match": 1}, {"match": 0}, {"since": f"{cluster}.0"}, {"since": "ProcId == 1"}, {"since": cluster})
    return [talk.schedd.history(f"ClusterId == {cluster}", ["ProcId"], **each) for each in options]


@conversation
def rescheduling_returns_nothing(talk):
    return [talk.schedd.reschedule()]


@conversation
def a_log_is_relative_to_the_initial_folder(talk):
    cluster = talk.submit({"log": "events", "hold": "true"}, count=2)
    return talk.queued(cluster, "UserLog"), talk.events(2)


@conversation
def asking_for_xml_without_a_log_is_harmless(talk):
    return talk.queued(talk.submit({"log_xml": "true"}), "UserLog", "UserLogUseXML")


def informative_log(talk, xml):
    cluster = talk.submit({"log": "events", "log_xml": xml, "My.JobAdInformationAttrs": '"A,B"', "My.A": "1 + 1"})
    talk.act(JobAction.Hold, cluster, ("a < b", 2))
    return talk.events(4, "EventTypeNumber", "TriggerEventTypeNumber", "A", "B")


@conversation
def a_log_with_job_attributes(talk):
    return informative_log(talk, "false")


@conversation
def a_log_in_xml(talk):
    return informative_log(talk, "true")


@conversation
def a_log_that_cannot_be_written_is_accepted(talk):
    return talk.queued(talk.submit({"log": "no/such/folder"}), "UserLog")


@conversation
def a_refused_submission_logs_nothing(talk):
    attempt(talk.submit, {"log": "events", "My.A": "$(item)"}, ["1", "2", "1 +"])
    talk.submit({"log": "events"})
    return talk.events(1)


@conversation
def a_periodic_hold(talk):
    cluster = talk.submit({"periodic_hold": "$(item)"}, ["Absent", "false", "ProcId =?= 2", "1"])
    talk.reach(cluster, "JobStatus == 5", count=2)
    return talk.queued(cluster)


@conversation
def a_periodic_hold_with_a_reason_and_a_subcode(talk):
    reason = {"periodic_hold_reason": 'strcat("job ", ProcId)', "periodic_hold_subcode": "ProcId + 4"}
    cluster = talk.submit({"periodic_hold": "time() - QDate >= 1", "log": "events"} | reason)
    return talk.events(2), talk.queued(cluster)


@conversation
def a_periodic_release_spares_a_hold_by_the_user(talk):
    cluster = talk.submit({"hold": "$(item)", "periodic_release": "Go"}, ["false", "true"])
    talk.act(JobAction.Hold, [f"{cluster}.0"])
    talk.schedd.edit(cluster, "Go", "true")
    talk.reach(cluster, "JobStatus == 1")
    return talk.queued(cluster)


@conversation
def a_periodic_remove(talk):
    reason = {"My.PeriodicRemoveReason": 'ProcId == 0 ? "stale" : undefined', "hold": "$(item)"}
    return talk.ended(talk.submit({"periodic_remove": "true"} | reason, ["false", "true"]), count=2)


@conversation
def a_periodic_hold_comes_before_a_periodic_remove(talk):
    cluster = talk.submit({"periodic_hold": "true", "periodic_remove": "true", "log": "events"})
    return talk.ended(cluster), talk.events(3)


@conversation
def a_policy_can_be_edited_in(talk):
    cluster = talk.submit()
    talk.schedd.edit(cluster, "PeriodicRemove", "JobStatus == 1")
    return talk.ended(cluster)


@conversation
def forcing_out_a_job_that_would_stay(talk):
    cluster = talk.submit(STAYS | {"log": "events"})
    talk.act(JobAction.Remove, cluster, ("first", 0))
    talk.events(2)
    return talk.act(JobAction.RemoveX, cluster, ("second", 0)), talk.ended(cluster), talk.events(3)
