"""Conversations about the submit features that workflow tools use."""

import time

import htcondor2
from htcondor2 import JobAction, QueryOpt

from tests.shim.differential.submitting import each
from tests.shim.differential.talk import attempt, conversation, pick


def refused(replies):
    """The real bindings print some of their reasons, and leave them out of the exception."""
    return [reply["raises"] if isinstance(reply, dict) else reply for reply in replies]


@conversation
def when_files_are_transferred(talk):
    default = {"should_transfer_files": ""}
    replies = each(
        talk,
        "ShouldTransferFiles WhenToTransferOutput",
        *({"should_transfer_files": word} for word in ("True", "false", "if_needed", "maybe")),
        *(default | {"when_to_transfer_output": when} for when in ("on_exit_or_evict", "ON_SUCCESS", "later")),
        {"should_transfer_files": "IF_NEEDED", "when_to_transfer_output": "ON_EXIT_OR_EVICT"},
        {"should_transfer_files": "NO", "when_to_transfer_output": "ON_EXIT"},
        {"should_transfer_files": "NO", "transfer_input_files": "a"},
    )
    return refused(replies)


@conversation
def streams_and_signals(talk):
    return each(
        talk,
        "Out TransferOut StreamOut TransferErr StreamErr TransferIn StreamIn KillSig RemoveKillSig",
        {"output": "o", "stream_output": "true", "error": "e", "stream_input": "true"},
        {"output": "o", "transfer_output": "false", "input": "i"},
        {"kill_sig": "sigusr1", "remove_kill_sig": "2"},
        {"kill_sig": "USR1"},
    )


@conversation
def a_command_wins_over_its_attribute_spelling(talk):
    names = "JobPrio JobBatchName TransferOutputRemaps"
    return each(talk, names, {"priority": "1", "JobPrio": "2"}, {"JobPrio": "2", "JobBatchName": '"a b"'})


@conversation
def macros_of_the_submission(talk):
    cluster = talk.submit({"My.At": "$(SUBMIT_TIME)", "My.Id": '"$(JobId)"', "My.Year": "$(YEAR)"}, count=2)
    ad = talk.queued(cluster, "At", "Id", "Year")[1]
    return talk.is_recent(ad["At"]), ad["Id"] == f"{cluster}.1", ad["Year"] == time.localtime(ad["At"]).tm_year


@conversation
def the_submit_method(talk):
    description = talk.description()
    description.setSubmitMethod(101)
    return talk.queued(talk.schedd.submit(description).cluster(), "JobSubmitMethod")


@conversation
def slices_and_computed_counts(talk):
    def arguments(statement):
        description = talk.description({"arguments": "$(x:none)-$(Step)", "n": "1"})
        description.setQArgs(statement)
        return talk.queued(talk.schedd.submit(description).cluster(), "Args")

    return [attempt(arguments, each) for each in ("x in [1:] (a b c)", "1 + 1", "x in ()")]


@conversation
def a_job_set_lasts_while_one_of_its_clusters_does(talk):
    def sets():
        found = talk.schedd.query('MyType == "JobSet"', opts=QueryOpt.IncludeJobsetAds)
        return [pick(ad, "JobSetName", "NumJobs", "NumIdle", "NumRemoved") for ad in found]

    first, second = (talk.submit({"My.JobSetName": '"mine"'}, count=2) for _ in range(2))
    ids = [ad["JobSetId"] - first for cluster in (first, second) for ad in talk.queued(cluster, "JobSetId")]
    talk.act(JobAction.Remove, first)
    talk.ended(first, count=2)
    halfway = sets()
    talk.act(JobAction.Remove, second)
    talk.until(lambda: not sets())
    return ids, halfway


@conversation
def the_ad_of_a_spooled_job(talk):
    names = """JobStatus HoldReason HoldReasonCode Cmd SUBMIT_Cmd SUBMIT_Iwd Out Err UserLog SUBMIT_UserLog
        TransferInput SUBMIT_TransferInput SUBMIT_TransferOutputRemaps"""
    commands = {"output": "d/out", "error": "err", "log": "events", "transfer_input_files": "d/in"}
    plain = talk.schedd.submit(talk.description())
    return [
        talk.queued(talk.submit(commands, spool=True), *names.split()),
        attempt(talk.submit, {"hold": "true"}, spool=True),
        attempt(talk.schedd.spool, plain),
        attempt(htcondor2.Schedd().retrieve, "ClusterId == -1"),
    ]
