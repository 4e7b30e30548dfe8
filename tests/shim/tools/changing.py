"""Conversations with the programs that change jobs, with condor_wait, and with the small ones."""

from tests.shim.tools.shell import conversation

ACTING = ("condor_rm", "condor_hold", "condor_release", "condor_vacate_job")


@conversation
def holding_and_releasing(shell):
    first = shell.submit(count=3)
    second = shell.submit()
    shell.wait_for_count()
    reasons = "condor_q -af:j JobStatus HoldReason HoldReasonCode HoldReasonSubCode ReleaseReason"
    shell(f"""
        condor_hold {first}.0
        condor_hold {first}.0
        condor_hold {first}.1 -reason 'for a while' -subcode 7
        condor_hold {first}
        condor_hold {first}
        {reasons}
        condor_release {first}.0 99.0 {first}.1 -reason enough
        condor_release {first}.0 99.0
        condor_release {first} {second} 99
        condor_release {second}
        {reasons}
        condor_hold -constraint ProcId==0 -constraint ClusterId=={first}
        condor_hold {second} -constraint ProcId==1
        condor_release -constraint ProcId==0 {second}.0
        condor_hold {second}.0 99
        condor_hold 99.0 {first} -totals
        condor_release {first}.0 -totals
        condor_release nobody
        condor_release nobody
        condor_hold --all
        condor_hold -a
        condor_release bob {second}
        condor_release -all -constraint ProcId==2
        condor_q -af:j JobStatus
    """)


@conversation
def removing(shell):
    kept = shell.submit({"leave_in_queue": "true"}, count=4)
    shell.submit()
    shell.wait_for_count()
    shell(f"""
        condor_rm -forcex {kept}.0
        condor_rm -forcex {kept}
        condor_rm -forcex -all
        condor_rm {kept}.0
        condor_rm {kept}.0
        condor_hold {kept}.0
        condor_release {kept}.0
        condor_rm {kept} -reason bye
        condor_rm {kept}
        condor_q {kept} -af:j JobStatus RemoveReason
        condor_q {kept} -nobatch
        condor_rm -forcex {kept}.0
        condor_rm -forcex -constraint ProcId==1
        condor_rm -fo {kept}
    """)
    shell.ended(kept, count=4)
    shell(f"condor_history {kept} -af RemoveReason\ncondor_rm -all")


@conversation
def acting_on_jobs_that_are_not_there(shell):
    shell.wait_for_count()
    for jobs in ("-all", "99", "99.0", "nobody", "-constraint true"):
        shell(f"condor_rm {jobs}")
    idle = shell.submit()
    shell.wait_for_count()
    for program in ACTING:
        for jobs in ("99", "99.0", "98.0 99.0", "98 99", "bob", "1.x", "-constraint false", "-constraint 99.5<0"):
            shell(f"{program} {jobs}")
    for speed in ("", "-fast"):
        shell(f"condor_vacate_job {speed} {idle}.0\ncondor_vacate_job {speed} {idle}")


@conversation
def acting_mistakes(shell):
    for program in ACTING:
        for arguments in ("", "-bogus", "-help", "-constraint", "-all 99"):
            shell(f"{program} {arguments}")
    shell("""
        condor_rm 0
        condor_rm -version
        condor_rm -constraint 'a b'
        condor_rm -constraint 'Cmd=="a'
        condor_rm -fast 99
        condor_rm -name
        condor_hold -forcex 99
        condor_hold -reason
        condor_hold -subcode x 99
    """)


@conversation
def editing(shell):
    first = shell.submit(count=2)
    second = shell.submit()
    edits = [
        f"{first} Foo 1",
        f"{first}.1 Foo -5 Bar '\"x y\"'",
        f"{first}.0 {second} Foo=2 'Bar = \"a=b\"' Baz a==b",
        f"{first}.0 {first}.1 {first}.1 Foo 3",
        "-constraint Foo==3 Foo 4 Goo 5",
        "-constraint Foo==4 -const ProcId==0 Foo 6",
        f"{first} Foo 7 -constraint ProcId==1",
        "nobody Foo Foo2+1",
        f"-owner nobody -jobids {first}.0,{second} Foo 8",
        f"-dry-run {first} Foo 9",
        f"{second} 99 Foo 10",
    ]
    for edit in edits:
        shell(f"condor_qedit {edit}\ncondor_q -af:jr Foo Bar Baz Goo")


@conversation
def editing_mistakes(shell):
    cluster = shell.submit()
    for edits in ("", "Foo", "Foo 1 Bar", "Foo 'a b'", "Foo=", "'a b' 1", "+Foo 1", "Foo 1 ProcId 3", "Owner x"):
        shell(f"condor_qedit {cluster} {edits}")
    for jobs in ("99", "99.0", f"{cluster}.0 99.0", "98 99.0 97", "bob", "-constraint false", "-constraint 'a b'"):
        shell(f"condor_qedit {jobs} Foo 1")
    shell("""
        condor_qedit -owner bob -jobids 99 -constraint true Foo 1
        condor_qedit
        condor_qedit -bogus 1 Foo 1
        condor_qedit -constraint
        condor_qedit -help
        condor_q -af Foo
    """)


@conversation
def changing_priorities(shell):
    first = shell.submit(count=2)
    second = shell.submit()
    for change in (f"-p 5 {first}", f"+2 {first}.1 {second}", "-3 nobody", "-p -5 -a", "-p 1 99 99.0 bob", "-p 1", "4"):
        shell(f"condor_prio {change}\ncondor_q -af:j JobPrio")


@conversation
def waiting_for_a_job_that_ran(shell):
    cluster = shell.run()
    shell.ended(cluster)
    shell(f"condor_wait -status {shell.folder}/events")


@conversation
def waiting(shell):
    submitted = [(0, "001.000"), (9, "001.000"), (0, "002.000"), (0, "002.001")]
    log = shell.write_log("log", *submitted, (1, "002.000"), (12, "002.000"), (9, "002.001"))
    empty = shell.write_log("empty")
    # With `-wait 0` the log is read once, and nothing is printed if the wait is not over.
    for arguments in ("", "1", "2", "2.1", "2.0.0", "99", "-num 1", "-num 2", "-num 3", "1 -num 2", "1 -allevents"):
        shell(f"condor_wait -wait 0 {log} {arguments}")
    shell(f"""
        condor_wait -wait -1 {log} 1
        condor_wait -wait 1 -status {log}
        condor_wait -echo {log} 1
        condor_wait -echo:ISO_DATE -status {log} 2.1
        condor_wait {empty}
        condor_wait {shell.folder}/absent
        condor_wait {log} x
        condor_wait {log} 1 2
        condor_wait -num 0 {log}
        condor_wait -allevents -num 1 {log}
        condor_wait -bogus {log}
        condor_wait -wait
        condor_wait -version
        condor_wait
    """)


@conversation
def the_small_programs(shell):
    shell("""
        condor_version
        condor_version -bogus
        condor_version --help
        condor_version word
        condor_reschedule
        condor_reschedule -bogus
        condor_config_val MAX_JOBS_PER_SUBMISSION nothing_like_it ENABLE_USERLOG_LOCKING DEFAULT_PRIO_FACTOR
        condor_config_val
        condor_config_val -bogus
        condor_transfer_data
        condor_transfer_data -bogus
        condor_transfer_data -all 1
        condor_transfer_data -name
    """)


@conversation
def a_schedd_that_is_down(shell):
    with shell.schedd_down():
        shell("""
            condor_q
            condor_q -json
            condor_rm 1.0
            condor_hold -all
            condor_release 1
            condor_qedit 1 Foo 1
            condor_prio -p 1 1
            condor_reschedule
            condor_transfer_data 1
            condor_status -constraint PartitionableSlot -af GLIDEIN_CMSSite
        """)
