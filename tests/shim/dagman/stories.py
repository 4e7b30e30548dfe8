"""What is done with DAGs, on a fake pool and a real one. A story yields what it waits for, and returns what it saw."""

import re

from htcondor2 import JobAction

from tests.shim.dagman.bench import SUBMIT_FILE

QUICK, SLOW = {}, {}


def story(group):
    return lambda function: group.setdefault(function.__name__, function)


def jobs(names):
    return "".join(f"JOB {name} job.sub\n" for name in names.split())


@story(QUICK)
def failures_scripts_and_retries(bench):
    after = "$RETURN $PRE_SCRIPT_RETURN $RETRY $MAX_RETRIES $JOB_COUNT $EXIT_CODE_COUNTS"
    bench.start(f"""
        {jobs("fine fails unless forgiven spoilt early futile")}
        JOB noop missing.sub NOOP
        JOB done job.sub DONE
        SCRIPT PRE fine step 0 pre $JOB $node $RETRY $MAX_RETRIES $NODE_COUNT $RETURN x$JOB "a b"
        SCRIPT POST fine step 0 post $JOB {after}
        VARS fails how="3"
        RETRY fails 1
        VARS unless how="7"
        RETRY unless 1 UNLESS-EXIT 7
        RETRY unless 3
        VARS forgiven how="kill"
        SCRIPT POST forgiven step 0 post $JOB {after}
        SCRIPT POST spoilt step 4 post $JOB {after}
        SCRIPT PRE early step 5 pre $JOB $RETRY
        SCRIPT POST early step 0 never
        RETRY early 2
        SCRIPT POST noop step 0 post $JOB $RETURN $CLUSTERID
        PARENT fails CHILD futile
        PARENT early done CHILD futile
    """)
    yield bench.has_ended
    errors = re.findall(r"^\d\d/\d\d/\d\d \d\d:\d\d:\d\d (ERROR:.*)", bench.read("a.dag.dagman.out"), re.MULTILINE)
    return bench.report(), errors, bench.own_ad()["ExitCode"]


@story(QUICK)
def what_a_node_job_gets(bench):
    bench.write("sub dir/job.sub", f"x = file\nmore = $(x) $(y) $(DAG_PARENT_NAMES)\n{SUBMIT_FILE}")
    bench.write("own.sub", f"priority = 9\nbatch_name = mine\nsubmit_event_notes = mine\n{SUBMIT_FILE}")
    bench.start(
        r"""
        VARS ALL_NODES y="all"
        JOB a "job.sub" DIR "sub dir"
        JOB b job.sub DIR "sub dir"
        JOB c own.sub
        VARS a x="lost" +Text="\"a \\\\ b\"" My.Number = "1 + 2"
        VARS b APPEND x="$(JOB)-wins" y="own"
        PRIORITY ALL_NODES 2
        PRIORITY b -4
        PARENT c a CHILD b
        SET_JOB_ATTR Campaign= "spring"
        """,
        *("-priority", "10", "-append", "accounting_group = physics"),
    )
    yield bench.has_ended
    names = ("DAGParentNodeNames", "JobPrio", "JobBatchName", "Iwd", "Text", "AcctGroup", "SubmitEventNotes")
    nodes = bench.node_ads(*names, "DAGManNodesMask", "JobSubmitFile", "JobSubmitMethod", "JobBatchId", "Number")
    assert {ad.pop("JobBatchId") for ad in nodes.values()} == {f"{bench.cluster}.0"}
    nodes["a"]["Number"] = str(nodes["a"]["Number"])
    own = {name: bench.own_ad()[name] for name in ("Campaign", "JobBatchName", "ExitCode")}
    return bench.report(), nodes, own, bench.trace()[-1]


@story(QUICK)
def removing_dagman(bench):
    bench.start(f"""
        {jobs("running later scripted")}
        JOB first job.sub NOOP
        VARS running how="wait"
        RETRY running 2
        SCRIPT POST running step 0 never
        SCRIPT PRE scripted step wait pre $JOB
        PARENT first CHILD running
        PARENT running CHILD later
    """)
    yield bench.has_run("job running 0", "pre scripted")
    bench.act(JobAction.Remove)
    yield lambda: bench.has_ended() and bench.node_ads()
    report = bench.report()
    # The real ad is left as it was at some earlier time.
    report["ad"] = report["ad"]["DAG_Status"]
    return report, bench.node_ads("JobStatus")


@story(SLOW)
def holding_dagman(bench):
    bench.start(f"""
        {jobs("first running later scripted after")}
        VARS first how="1"
        RETRY first 1
        VARS running how="wait"
        SCRIPT PRE scripted step wait pre $JOB
        SCRIPT POST after step wait post $JOB $RETURN
        PARENT running CHILD later
    """)
    yield bench.has_run("job first 1", "job running 0", "pre scripted", "post after 0")
    bench.act(JobAction.Hold)
    yield bench.has_exited
    held = (bench.folder / "a.dag.lock").exists(), bench.status()["DagStatus"]["DagStatus"], bench.rescue_files()
    bench.write("go", "")
    yield lambda: "running" in bench.node_ads()
    bench.act(JobAction.Release)
    yield bench.has_ended
    return held, bench.report()


@story(SLOW)
def order_under_a_limit(bench):
    text = f"""
        {jobs("z b a c d e f")}
        PRIORITY c 5
        PRIORITY e 2
        PRIORITY d 1
        PARENT c CHILD d
        PARENT z CHILD f
        VARS b how="1"
        RETRY b 1
    """
    bench.start(text, "-maxjobs", "1")
    yield bench.has_ended
    return bench.trace(), bench.report()


@story(SLOW)
def a_full_category_holds_up_no_other(bench):
    bench.start(f"""
        {jobs("a b c d free")}
        CATEGORY ALL_NODES few
        CATEGORY free other
        MAXJOBS few 2
        VARS ALL_NODES how="wait"
    """)
    yield bench.has_run("job a 0", "job b 0", "job free 0")
    yield lambda: [ad.get("StatusDetails") for ad in bench.status().values()].count("not_idle") == 3
    meanwhile = bench.status()
    bench.write("go", "")
    yield bench.has_ended
    return meanwhile, bench.report()


@story(SLOW)
def a_limit_on_idle_jobs(bench):
    bench.start(jobs("a b c") + 'VARS a hold="true"\nVARS b hold="true"', "-maxidle", "2")
    yield lambda: bench.status().get("DagStatus", {}).get("JobProcsIdle", 0) >= 2
    meanwhile = bench.status()
    bench.act(JobAction.Release, "a")
    yield bench.has_run("job c 0")
    bench.act(JobAction.Release, "b")
    yield bench.has_ended
    return meanwhile, bench.report()


@story(SLOW)
def groups_are_joined(bench):
    bench.start(jobs("a b c d") + 'PARENT a b CHILD c d\nVARS d how="once"')
    yield bench.has_ended
    first = sorted(bench.trace()[:2]), bench.report(), bench.node_ads("DAGParentNodeNames")
    bench.write("go", "")
    bench.start()
    yield bench.has_ended
    return first, bench.trace()[4:], bench.own_ad()["ExitCode"]


@story(SLOW)
def resuming_from_rescue_files(bench):
    bench.start(jobs("a b c") + 'PARENT a CHILD b\nPARENT b CHILD c\nVARS b how="once"\nVARS c how="1"')
    yield bench.has_ended
    bench.write("go", "")
    bench.start()
    yield bench.has_ended
    second = bench.report()
    bench.start(None, "-dorescuefrom", "1")
    yield bench.has_ended
    return second, bench.trace(), bench.report()


@story(SLOW)
def a_node_of_several_procs(bench):
    bench.write("mixed.sub", SUBMIT_FILE.replace("$(procs:1)", "how in (wait, 3)"))
    bench.start("""
        JOB three job.sub
        VARS three procs="3" more="$(Process)"
        SCRIPT POST three step 0 post $RETURN $JOB_COUNT $EXIT_CODES $SUCCESS $JOBID
        JOB mixed mixed.sub
        SCRIPT POST mixed step 1 post $RETURN $JOB_COUNT $JOB_ABORT_COUNT $EXIT_CODE_COUNTS $SUCCESS
    """)
    yield bench.has_ended
    report = bench.report()
    # The proc that is removed may not have started.
    report["runs"] = sorted({re.sub(r"\d+\.2$", "ID.2", line) for line in report["runs"]})
    return report


@story(SLOW)
def held_and_removed_nodes(bench):
    bench.start(f"""
        {jobs("held removed judged")}
        VARS ALL_NODES how="wait"
        RETRY removed 1
        SCRIPT POST judged step 1 post $RETURN
    """)
    yield bench.has_run("job held 0", "job removed 0", "job judged 0")
    bench.act(JobAction.Hold, "held")
    bench.act(JobAction.Remove, "removed")
    bench.act(JobAction.Remove, "judged")
    yield bench.has_run("job removed 1", "post -1002")
    bench.act(JobAction.Remove, "removed")
    yield lambda: bench.status()["DagStatus"]["NodesFailed"] == 2 and bench.status()["held"]["JobProcsHeld"]
    meanwhile = bench.status()
    bench.write("go", "")
    bench.act(JobAction.Release, "held")
    yield bench.has_ended
    return meanwhile, bench.report()


@story(SLOW)
def bad_submit_files_and_scripts(bench):
    # The real DAGMan would otherwise try each node for half a minute.
    bench.write("config", "DAGMAN_MAX_SUBMIT_ATTEMPTS = 1\n")
    bench.write("bad.sub", "nonsense\nqueue\n")
    bench.write("unqueued.sub", "executable = /bin/true\n")
    bench.write("twice.sub", f"{SUBMIT_FILE}more = second\nqueue\n")
    bench.start(f"""
        CONFIG config
        {jobs("unscripted unsearched killed")}
        JOB missing missing.sub
        JOB bad bad.sub
        JOB unqueued unqueued.sub
        JOB forgiven missing.sub
        JOB twice twice.sub
        RETRY missing 2
        SCRIPT PRE missing step 0 pre $JOB $RETRY
        SCRIPT POST forgiven step 0 post $RETURN $JOBID
        SCRIPT POST unscripted no-such-script
        SCRIPT PRE unsearched true
        SCRIPT PRE killed step kill pre $JOB
    """)
    yield bench.has_ended
    return bench.report()


@story(SLOW)
def always_running_post_in_the_folder_of_the_dag(bench):
    bench.dag = "inner/b.dag"
    bench.write("inner/inner.sub", SUBMIT_FILE)
    text = f"""
        JOB a inner.sub
        {jobs("forgiven spoilt")}
        SCRIPT PRE forgiven ../step 3 pre $JOB
        SCRIPT POST forgiven ../step 0 post $RETURN $PRE_SCRIPT_RETURN $JOBID
        SCRIPT PRE spoilt ../step 3 pre $JOB
        SCRIPT POST spoilt ../step 2 post $JOB
    """
    bench.start(text, "-usedagdir", "-AlwaysRunPost", "-batch-name", "two words")
    yield bench.has_ended
    return bench.report(), bench.node_ads("Iwd", "JobBatchName")


@story(SLOW)
def done_nodes_do_not_wait(bench):
    bench.start(jobs("a c") + 'JOB b job.sub DONE\nPARENT a CHILD b\nPARENT b CHILD c\nVARS a how="wait"')
    yield bench.has_run("job c 0")
    bench.write("go", "")
    yield bench.has_ended
    return bench.report()


@story(SLOW)
def an_empty_dag(bench):
    bench.start("")
    yield bench.has_ended
    return bench.own_ad()["ExitCode"], bench.rescue_files()


_COMMAND_LINES = """
    -no_submit a.dag
    -no_submit a.dag
    -no_s -update_submit a.dag
    -bogus a.dag
    --force a.dag
    -maxjobs
    -maxjobs x a.dag
    a.dag -force
    -force
    -help
    -f -no_submit -dorescuefrom 2 a.dag
    -f -no_submit -verbose -maxj 2 -maxi 3 -maxpre 1 -maxpost 2 -batch-name x -append a=1 -append b=2 a.dag
    -f -no_submit -notification never -include_env FOO,BAR -insert_env A=x;B=it's -insert_sub_file extra a.dag
    -f -no_submit -priority 2 -debug 4 -outfile_dir out -usedagdir -autorescue 0 -suppress_notification a.dag
    -f -no_submit -insert_env |A=x;y|B=z -dont_suppress_notification -DontAlwaysRunPost -dagman /bin/true a.dag
    RESCUES
    -no_submit a.dag
    -no_submit -autorescue 0 a.dag
    -no_submit -force a.dag
    -force -dagman /bin/true a.dag
"""


@story(QUICK)
def what_condor_submit_dag_says(bench):
    bench.write("a.dag", "JOB a job.sub\nSET_JOB_ATTR Campaign = 1\n")
    bench.write("extra", "+Extra = true\n")
    said = []
    for line in _COMMAND_LINES.strip().splitlines():
        if line.split() == ["RESCUES"]:
            for ending in ("rescue001", "rescue002", "lib.out", "dagman.log"):
                bench.write(f"a.dag.{ending}", "")
            continue
        files = sorted(path.name for path in bench.folder.iterdir())
        status, out, err = bench.submit_dag(*line.split())
        # The lists of options differ.
        before_usage = out.partition("Usage: ")[:2]
        said.append([line.strip(), files, status, before_usage, err, not status and _submit_file(bench)])
    yield lambda: True
    return said


def _submit_file(bench):
    text = re.sub(r"\$CondorVersion.*?'\$", "VERSION", bench.read("a.dag.condor.sub"))
    text = re.sub(r"\S*/condor_dagman| _CONDOR_SCHEDD_[^ \"]*", "", text)
    return [line for line in text.splitlines() if not line.startswith("#")]
