"""Conversations about submission."""

import classad2
import htcondor2
from htcondor2 import JobAction, QueryOpt

from tests.shim.differential.talk import MAX_JOBS_PER_SUBMISSION, STATE, attempt, conversation, pick

GPU_LIMITS = {
    "request_gpus": "1",
    "gpus_minimum_capability": "7.5",
    "gpus_maximum_capability": "9.0",
    "gpus_minimum_memory": "8GB",
    "gpus_minimum_runtime": "12.4",
}
FACTORY = ("JobMaterializeNextProcId", "JobMaterializePaused", "JobMaterializeLimit", "TotalSubmitProcs", "A")


def each(talk, names, *descriptions):
    """The named attributes of a job of each description, or its refusal."""

    def submit(commands):
        return talk.queued(talk.submit(commands), *names.split())

    return [attempt(submit, commands) for commands in descriptions]


@conversation
def the_bindings_lack_the_first_generation_calls(talk):
    return [hasattr(talk.schedd, "xquery"), hasattr(talk.schedd, "transaction"), hasattr(classad2, "Literal")]


@conversation
def a_description_expands_but_lists_no_jobs(talk):
    description = talk.description({"x": "1", "arguments": "$(x)"})
    return description.expand("arguments"), attempt(description.jobs)


@conversation
def a_schedd_needs_a_location_ad(talk):
    return attempt(htcondor2.Schedd, "somewhere")


@conversation
def the_defaults_of_a_job(talk):
    names = """MyType TargetType JobStatus JobUniverse JobPrio JobNotification JobLeaseDuration Cmd Iwd In Out Err
        Arguments Environment RequestCpus RequestMemory RequestDisk Requirements Rank MinHosts MaxHosts CurrentHosts
        LeaveJobInQueue OnExitRemove OnExitHold PeriodicHold PeriodicRelease PeriodicRemove UserLog NumJobStarts
        NumJobCompletions NumRestarts NumSystemHolds NumHolds ExitBySignal ExitStatus ExitCode CompletionDate
        RemoteWallClockTime RemoteUserCpu RemoteSysCpu CommittedTime TotalSuspensions LastSuspensionTime
        CumulativeSuspensionTime CommittedSuspensionTime CommittedSlotTime CumulativeSlotTime TotalSubmitProcs
        ShouldTransferFiles WhenToTransferOutput TransferIn StreamOut StreamErr NumCkpts JobSubmitMethod"""
    return each(talk, names, {})


@conversation
def the_result_of_a_submission(talk):
    first, second = (talk.schedd.submit(talk.description(), count=count) for count in (3, 0))
    replies = [(type(one).__name__, one.first_proc(), one.num_procs()) for one in (first, second)]
    return replies, second.cluster() - first.cluster(), pick(first.clusterad(), "Cmd", "ProcId", "RequestCpus")


@conversation
def a_refused_submission_uses_up_a_cluster_id(talk):
    first = talk.submit()
    return attempt(talk.submit, {"My.A": "1 +"}), talk.submit() - first


@conversation
def units_of_memory_and_disk(talk):
    sizes = ("2GB", "1.5M", "100", "1 k", "1T", "0", "Base * 2")
    return each(talk, "RequestMemory RequestDisk", *({"request_memory": size, "request_disk": size} for size in sizes))


@conversation
def expressions_in_commands(talk):
    computed = {"request_cpus": "Base * 2", "My.Base": "3", "priority": "1+1", "rank": "Memory"}
    overridden = {"request_cpus": "2", "My.RequestCpus": "3"}
    return each(talk, "RequestCpus JobPrio Rank", computed, overridden, {"+JobPrio": "4"}, {"priority": "high"})


@conversation
def submitting_on_hold(talk):
    cluster = talk.submit({"hold": "$(item)"}, ["true", "false", "true"])
    return talk.queued(cluster), talk.act(JobAction.Release, cluster), talk.queued(cluster)


@conversation
def spellings_of_a_boolean(talk):
    return each(talk, "JobStatus", *({"hold": text} for text in ("TRUE", "1", "0", "2 > 1", "0.5", "t", "yes", "no")))


@conversation
def a_missing_executable_is_accepted(talk):
    absent = {"executable": "/no/such/program"}, {"executable": "absent", "transfer_executable": "false"}
    return each(talk, "Cmd TransferExecutable", *absent, {"executable": ""})


@conversation
def a_missing_folder_or_proxy_is_refused(talk):
    return each(talk, "Iwd", {"initialdir": "/no/such/folder"}, {"x509userproxy": "/no/such/proxy"})


@conversation
def an_unknown_universe_is_refused(talk):
    return each(talk, "JobUniverse", {"universe": "parallax"}, {"universe": "Vanilla"})


@conversation
def accounting_and_credentials(talk):
    commands = {"accounting_group": "g", "accounting_group_user": "u", "use_oauth_services": "cms", "batch_name": "b"}
    return each(talk, "AccountingGroup AcctGroup AcctGroupUser OAuthServicesNeeded JobBatchName", commands)


@conversation
def arguments_in_both_syntaxes(talk):
    texts = ('''"a ""b"" 'c''d' '' 'e f'"''', r"a  b\"", '''"a 'b"''', '"a " b"')
    return each(talk, "Args Arguments", *({"arguments": text} for text in texts))


@conversation
def environments_in_both_syntaxes(talk):
    return each(talk, "Environment", {"environment": "A=1;B=2 3"}, {"environment": '''"B='x y' A=1"'''})


@conversation
def lists_of_files(talk):
    return each(talk, "TransferOutput", *({"transfer_output_files": text} for text in ("a, b c", '""')))


@conversation
def backslashes_in_strings(talk):
    texts = (r'"a\\b"', r'"a\nb"', r'"a\"b"', r'"a\"', r'"a\\"b"', "")
    return each(talk, "A", *({"My.A": text} for text in texts))


@conversation
def macros_expand_even_inside_quotes(talk):
    texts = (classad2.quote("$(x)"), '"$(DOLLAR)(x) $$(z) é"', '"$(absent:fallback)"', "$INT(y)", '"$Fn(z)"')
    return each(talk, "A", *({"My.A": text, "x": "1", "y": "2 * 3", "z": "a/b.c"} for text in texts))


@conversation
def bad_expressions_are_refused(talk):
    bad = [{"My.A": text} for text in ("1 +", "1; B = 2", r'strcat("a\\", "b")')]
    return each(talk, "A", *bad, {"requirements": "1 +"}, {"periodic_hold": "1 +"}), talk.schedd.query()


@conversation
def requirements_are_completed(talk):
    given = ('Arch == "x" && TARGET.OpSysAndVer == "y"', "Memory > 1 && Cpus > 1", "MY.Arch == 1", "Extra")
    commands = [{"requirements": text, "request_cpus": "2", "My.Extra": 'TARGET.Arch == "x"'} for text in given]
    return each(talk, "Requirements", *commands, {"My.Requirements": "true"})


@conversation
def requests_for_gpus(talk):
    names = "Requirements RequireGPUs RequestGPUs GPUsMinCapability GPUsMaxCapability GPUsMinMemory GPUsMinRuntime"
    return each(talk, names, {"request_gpus": "1"}, GPU_LIMITS)


@conversation
def any_request_attribute_becomes_a_requirement(talk):
    return each(
        talk,
        "Requirements",
        {"My.RequestFoo": "1", "My.RequestBar": "0"},
        {"My.RequestResizedCpus": "Cpus", "My.Requestioslots": "1"},
        {"My.RequestFoo": "1", "requirements": "TARGET.Foo is undefined"},
        {"My.RequestFoo": "1", "requirements": "Foo is undefined"},
        {"My.RequestFoo": "undefined", "My.RequestBar": "false"},
    )


@conversation
def custom_requirements_can_be_turned_off(talk):
    knob = "SUBMIT_GENERATE_CUSTOM_RESOURCE_REQUIREMENTS"
    htcondor2.param[knob] = "false"
    try:
        return each(talk, "Requirements", {"My.RequestFoo": "1"})
    finally:
        htcondor2.param[knob] = "true"


@conversation
def retries_become_an_exit_expression(talk):
    return each(
        talk,
        "OnExitRemove OnExitHold JobMaxRetries JobSuccessExitCode",
        {"max_retries": "3"},
        {"max_retries": "1", "success_exit_code": "3", "retry_until": "5", "on_exit_remove": "A || B"},
        {"retry_until": "A ? B : C", "on_exit_hold": "D"},
        {"success_exit_code": "3"},
    )


@conversation
def the_first_item_defines_the_columns(talk):
    rows = [{"x": " a, b ", "y": "1"}, {"x": "c", "z": "dropped"}, {"x": "# a comment", "y": "3"}]
    return talk.queued(talk.submit({"My.A": '"$(x)|$(y)|$(z)|$(Process)"'}, rows), "A")


@conversation
def a_job_inherits_what_only_the_first_job_sets(talk):
    rows = [{"n": "0", "memory": "500", "files": "a"}, {"n": "1", "memory": "", "files": ""}]
    cluster = talk.submit({"request_memory": "$(memory)", "transfer_output_files": "$(files)"}, rows)
    return talk.queued(cluster, "RequestMemory", "TransferOutput")


@conversation
def count_multiplies_items(talk):
    return talk.queued(talk.submit({"My.A": '"$(item) $(Step) $(Row) $(ProcId)"'}, ["a", "b"], count=2), "A")


@conversation
def queue_statements(talk):
    def submit(statement):
        text = f'executable = /bin/true\nrequirements = false\nMy.A = "$(x)|$(y)|$(Item)"\nqueue {statement}'
        return talk.queued(talk.schedd.submit(htcondor2.Submit(text)).cluster(), "A")

    (talk.folder / "items").write_text("e 5\nf 6\n")
    statements = ("", "3", "2 x in (a, b)", "in (c d)", "x, y from (\na 1\nb 2 3\n)", f"x, y from {talk.folder}/items")
    return [submit(statement) for statement in statements]


@conversation
def one_bad_item_fails_the_batch(talk):
    batches = ([{"x": "1"}, {"x": "b\nc"}], ["a\nb"], [{"x": "1"}, {"x": "1 +"}], [1])
    return [attempt(talk.submit, {"My.A": "$(x)"}, rows) for rows in batches], talk.schedd.query()


@conversation
def empty_item_data_stops_the_iteration(talk):
    return attempt(talk.submit, rows=[]), talk.schedd.query()


@conversation
def only_a_description_can_be_submitted(talk):
    return attempt(talk.schedd.submit, {"executable": "/bin/true"})


@conversation
def the_limit_of_a_submission(talk):
    talk.fill_to(23)
    refusal = attempt(talk.submit, count=MAX_JOBS_PER_SUBMISSION + 1)
    talk.fill_to(24)
    return refusal, len(talk.queued(talk.submit(count=MAX_JOBS_PER_SUBMISSION)))


@conversation
def the_limit_of_an_owner(talk):
    talk.fill_to(25)
    talk.fill_to(MAX_JOBS_PER_SUBMISSION)
    return attempt(talk.submit, count=MAX_JOBS_PER_SUBMISSION + 1), len(talk.schedd.query(projection=["ProcId"]))


def factory(talk, cluster, *names):
    found = talk.schedd.query(f"ClusterId == {cluster} && ProcId is undefined", opts=QueryOpt.IncludeClusterAd)
    return [pick(ad, *FACTORY, *names) for ad in found]


def four_items(talk, commands):
    cluster = talk.submit(commands | {"My.A": "$(item)"}, ["10", "11", "12", "13"])
    talk.reach(cluster, "true", count=2)
    return cluster


@conversation
def edits_miss_the_jobs_that_a_factory_has_yet_to_make(talk):
    cluster = four_items(talk, {"max_materialize": "2"})
    replies = [factory(talk, cluster), talk.schedd.edit(f"ClusterId == {cluster}", "A", "0")]
    talk.act(JobAction.Remove, [f"{cluster}.0"])
    talk.reach(cluster, "ProcId == 2")
    return replies, talk.queued(cluster, "A", *STATE)


@conversation
def a_factory_keeps_to_its_idle_limit(talk):
    cluster = four_items(talk, {"max_idle": "2"})
    return factory(talk, cluster, "JobMaterializeMaxIdle"), talk.queued(cluster, "A")


@conversation
def a_factory_keeps_to_the_limit_of_a_submission(talk):
    talk.fill_to(26)
    cluster = talk.submit({"max_materialize": "1000"}, count=MAX_JOBS_PER_SUBMISSION + 5)
    talk.until(lambda: len(talk.queued(cluster)) >= MAX_JOBS_PER_SUBMISSION)
    talk.fill_to(250)
    return factory(talk, cluster)


@conversation
def removing_by_a_constraint_that_fits_the_cluster_ends_its_factory(talk):
    cluster = four_items(talk, {"max_materialize": "2"})
    replies = [talk.act(JobAction.Remove, "A == 10")]
    talk.reach(cluster, "true")
    replies += [talk.queued(cluster, "A"), factory(talk, cluster, "JobFactoryPaused")]
    talk.act(JobAction.Remove, [f"{cluster}.1"])
    talk.until(lambda: not factory(talk, cluster))
    return replies


@conversation
def holding_a_cluster_pauses_its_factory(talk):
    cluster = four_items(talk, {"max_materialize": "2"})
    return [(talk.act(action, cluster), factory(talk, cluster)) for action in (JobAction.Hold, JobAction.Release)]
