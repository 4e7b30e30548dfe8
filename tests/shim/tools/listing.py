"""Conversations with condor_q, condor_history and condor_status."""

from htcondor2 import JobAction

from tests.shim.differential.talk import SLEEP
from tests.shim.tools.shell import conversation

VALUES = {
    "Text": r'"a \"q\" <b>&/\\ x"',
    "Accent": '"é"',
    "Real": "2.5",
    "Whole": "3.0",
    "Big": "1e20",
    "Third": "1.0/3",
    "List": '{1,"a",2.0,x+1}',
    "NoList": "{}",
    "Nested": '[a=1;b="x"]',
    "Formula": "ProcId+1<3",
    "Joined": 'strcat("<", Owner)',
    "Unknown": "undefined",
    "Wrong": "error",
    "Yes": "true",
    "Empty": '""',
    "Minus": "-4",
}
NAMES = [*VALUES, "Absent"]
MONDAY = 1767600000


def job(cluster, proc=0, **attributes):
    usual = {"MyType": "Job", "Owner": "me", "QDate": MONDAY, "ServerTime": MONDAY + 200_000, "JobStatus": 1}
    usual |= {"Cmd": "/a/b", "JobPrio": 0, "ImageSize": 2048, "JobUniverse": 5, "TotalSubmitProcs": 1}
    return usual | {"RemoteUserCpu": 0.0, "ClusterId": cluster, "ProcId": proc} | attributes


def slot(name, state="Unclaimed", activity="Idle", **attributes):
    usual = {"MyType": "Machine", "OpSys": "LINUX", "Arch": "X86_64", "Cpus": 1, "Memory": 12, "CondorLoadAvg": 0.25}
    usual |= {"EnteredCurrentActivity": MONDAY, "MyCurrentTime": MONDAY + 1000, "LastHeardFrom": MONDAY + 1000}
    return usual | {"Name": name, "Machine": name.split("@")[1], "State": state, "Activity": activity} | attributes


def with_values(shell):
    return shell.submit({f"My.{name}": text for name, text in VALUES.items()}, count=2)


@conversation
def q_of_an_empty_queue(shell):
    shell.wait_for_count()
    shell("""
        condor_q
        condor_q -nobatch
        condor_q -totals
        condor_q -hold
        condor_q -run
        condor_q -idle
        condor_q -json
        condor_q -xml
        condor_q -long
        condor_q -long:new
        condor_q -af ProcId
        condor_q -af:jh ProcId Owner
        condor_q -global
        condor_q -global -xml
    """)


@conversation
def q_tables(shell):
    plain = shell.submit(count=3)
    held = shell.submit({"batch_name": "my batch", "hold": "true", "arguments": "\"'a b' c\""}, count=2)
    named = shell.submit({"batch_name": "my batch", "priority": "-1000", "description": "told"})
    shell.act(JobAction.Remove, [f"{plain}.1"])
    shell.ended(plain)
    shell.wait_for_count()
    shell(f"""
        condor_q
        condor_q -all
        condor_q -global
        condor_q -wide
        condor_q -nobatch
        condor_q -nobatch -wide:60
        condor_q -nobatch -dag
        condor_q -hold
        condor_q -held -batch
        condor_q -idle
        condor_q -idle -batch
        condor_q -totals
        condor_q -totals {held}
        condor_q -totals -af Jobs Idle AllusersHeld
        condor_q {plain}
        condor_q {plain}.2
        condor_q {plain}.2 {named}
        condor_q nobody
        condor_q -constraint ProcId==0
        condor_q 99
    """)


@conversation
def q_of_running_jobs(shell):
    running = shell.run(SLEEP, count=2)
    shell.submit()
    shell.reach(running, "JobStatus == 2 && RemoteHost =!= undefined", count=2)
    shell("""
        condor_q
        condor_q -run
        condor_q -run -af:j JobStatus
    """)
    shell(f"condor_vacate_job {running}.0\ncondor_vacate_job -fast {running}.1")


@conversation
def q_restrictions(shell):
    first = shell.submit(count=3)
    second = shell.submit({"hold": "true"}, count=2)
    restrictions = [
        *(f"{second}.1 {first}.0", f"{second} {first}", f"{first}.", f"{first} {first}.1", "99.0"),
        *("nobody", "bob", f"bob {second}", "1.x", "-allusers", "-hold", "-idle", f"{first}.1 -limit 1"),
        *("-constraint ProcId==1", f"-constraint ProcId==1 -constraint ClusterId=={first}"),
        *(f"{second} -constraint 'ProcId==1 || ProcId==2'", "-c 1", "--constraint ProcId==2", "-const false"),
    ]
    for restriction in restrictions:
        shell(f"condor_q {restriction} -af:j JobStatus")
    shell(f"condor_q {first} -limit 2 -af ClusterId")


@conversation
def q_autoformat(shell):
    with_values(shell)
    for letters in ("", ":V", ":r"):
        shell(f"condor_q -af{letters} {' '.join(NAMES)}")
    shell(f"condor_q -af:h {' '.join(name for name in NAMES if name != 'Accent')}")
    single = ("j", "l", "h", ",", "t", "n", "g", "x")
    pairs = ("jh", "jl", "th", ",h", "jr", "tl", ",n", "n,", "jn", "jt", "hV", "hr", "g,", "hl", "tg", "gt", "hn")
    for letters in (*single, *pairs, "lng", "lrng", "jlng"):
        shell(f"condor_q -af:{letters} ProcId Owner Real")
    shell("""
        condor_q -autoformat:l procid MY.ProcId ProcId+1 'strcat(Owner,"x")' 'time()-QDate<600' 'eval("Real")'
        condor_q -af:r ProcId+1 Absent+1 MY.ProcId
        condor_q -af ProcId -af:l Real
        condor_q --af Owner -attributes Cmd
    """)


@conversation
def q_format(shell):
    cluster = with_values(shell)
    numbers = ("%d", "%05d", "%ld", "%x", "%f", "%5.1f", "%g", "%e")
    for conversion in (*numbers, "%s", "%-6s", "%.2s", "%v", "%6v", "%V", "%r"):
        formats = [f"-format '{name}={conversion}\\n' {name}" for name in NAMES if name not in ("Big", "Accent")]
        shell(f"condor_q {cluster}.0 {' '.join(formats)}")
    shell(r"""
        condor_q -format '%d.' ClusterId -format '%d\n' ProcId
        condor_q -format 'x\n' ProcId -format 'y\n' Absent -format '100%% %d%%\t\\\n' ProcId
        condor_q -format '%s\n' ProcId+1 -format '%d\n' ProcId+1 -format '%s\n' 'strcat(Owner,"x")'
        condor_q -format '%d ' ProcId -af Real -format '%s\n' Owner
    """)


@conversation
def q_whole_ads(shell):
    with_values(shell)
    for form in ("-long", "-json", "-xml", "-long:new"):
        shell(f"""
            condor_q {form} -attributes {",".join(NAMES)}
            condor_q {form} -attributes formula -attributes Yes
            condor_q {form} -af Formula Real+1
        """)
    shell("""
        condor_q -long -attributes Absent
        condor_q -json -attributes Absent
        condor_q -l:json -at 'Real Yes'
        condor_q -json -long -attributes Real
        condor_q -long -json -attributes Real
        condor_q -xml -format %v Real
    """)


@conversation
def q_columns(shell):
    running = {"JobStatus": 2, "ShadowBday": MONDAY + 100, "RemoteHost": "slot@far"}
    jobs = [
        job(1, JobStatus=7, ShadowBday=MONDAY, RemoteHost="slot@near"),
        job(6, 2, TotalSubmitProcs=9, Args="x y", RequestCpus=16, RequestMemory=123456, NumShadowStarts=2),
        job(6, 4, TotalSubmitProcs=9, LastRemoteHost="slot@last"),
        job(7, JobBatchName="a batch with a long name", TotalSubmitProcs=3),
        job(8, JobBatchName="a batch with a long name", TotalSubmitProcs=2, QDate=MONDAY + 30_000_000),
        job(9, JobStatus=5, HoldReason="x " * 60 + "y", EnteredCurrentStatus=MONDAY + 60),
        job(10, JobStatus=4, MemoryUsage=55),
        job(11, JobStatus=3),
        job(12, 3, TotalSubmitProcs=9, JobMaterializeNextProcId=4),
        job(123456, 100, Owner="a_very_long_name_of_an_owner", **running),
    ]
    shell.on_ads(jobs, "condor_q\ncondor_q -nobatch\ncondor_q -run\ncondor_q -hold\ncondor_q -idle")


@conversation
def q_of_dags(shell):
    def dagman(cluster, **attributes):
        return job(cluster, JobUniverse=7, JobStatus=2, ShadowBday=MONDAY, Cmd="/bin/condor_dagman", **attributes)

    def node(cluster, manager, name, **attributes):
        return job(cluster, DAGManJobId=manager, DAGNodeName=name, **attributes)

    name = {"JobBatchName": "my.dag+1"}
    jobs = [
        dagman(1, DAG_NodesTotal=5, DAG_NodesDone=2, **name),
        job(2),
        node(3, 1, "A", JobStatus=2, ShadowBday=MONDAY, **name),
        dagman(4, DAG_NodesTotal=3, DAG_NodesDone=0),
        node(5, 1, "a_node_with_a_long_name", **name),
        node(6, 4, "B", JobStatus=5),
        dagman(7, JobBatchName="new.dag+7"),
        node(9, 8, "stray"),
    ]
    shell.on_ads(jobs, "condor_q\ncondor_q -nobatch\ncondor_q -dag -nobatch")
    nested = [
        dagman(1, DAG_NodesTotal=5, DAG_NodesDone=2, **name),
        dagman(2, DAG_NodesTotal=3, DAG_NodesDone=1, DAGManJobId=1, DAGNodeName="inner", **name),
        node(3, 1, "A", **name),
        node(4, 2, "B", **name),
    ]
    shell.on_ads(nested, "condor_q\ncondor_q -dag -nobatch")


@conversation
def q_selects_the_nodes_of_a_dag(shell):
    manager = shell.submit()
    shell.submit({"My.DAGManJobId": str(manager), "My.DAGNodeName": '"A"'})
    shell.submit()
    shell(f"""
        condor_q {manager} -dag -nobatch
        condor_q {manager} -nobatch
        condor_q {manager} -totals
        condor_q {manager} -dag -af ClusterId
        condor_q {manager} -af ClusterId
    """)


@conversation
def q_mistakes(shell):
    for arguments in ("-bogus", "-match 1", "-jsonl", "-hold -run", "-constraint", "-constraint 'a b'", "-name"):
        shell(f"condor_q {arguments}")
    for arguments in ("-limit", "-limit x", "-limit 0", "-af", "-af -long", "-format %d", "-attributes", "-xm"):
        shell(f"condor_q {arguments}")
    shell("condor_q -help\ncondor_q -version")


@conversation
def history(shell):
    first = shell.run({"arguments": "x y"})
    shell.ended(first)
    second = shell.submit({"executable": "/bin/sleep", "arguments": "1000"}, count=3)
    for proc in range(3):
        shell.act(JobAction.Remove, [f"{second}.{proc}"])
        shell.ended(second, count=proc + 1)
    both = f"{first} {second}"
    selections = [
        *(both, f"{second}.1 {first}", f"bob {first}", f"nobody -constraint ClusterId=={first}", "99"),
        *(f"{second} -constraint ProcId!=1 -constraint ProcId!=2", f"{both} -forwards", f"{both} -backwards"),
        *("-limit 2", "-match 1", f"{both} -limit 0", f"{both} -limit -1", f"{both} -forwards -limit 2"),
        *(f"-since {first}", f"-since {second}.1", "-since ProcId==0", "-completedsince 99999999999"),
        f"{both} -completedsince 1",
    ]
    for selection in selections:
        shell(f"condor_history {selection} -af:j JobStatus")
    shell(f"condor_history {second}\ncondor_history 99\ncondor_history {both} -af:jh Owner Cmd ExitCode")
    shell(f"condor_history {first} -af:lng ClusterId ExitCode HoldReason 'time()-QDate<600'")
    shell(f"condor_history {both} -format '%d\\n' ExitCode")
    for form in ("-long", "-json", "-jsonl", "-xml"):
        shell(f"""
            condor_history {both} {form} -attributes procid,ExitCode -match 4
            condor_history {first} {form} -attributes Absent
            condor_history {first} {form} -af ExitCode
            condor_history 99 {form}
        """)


@conversation
def history_columns(shell):
    done = {"JobStatus": 4, "CompletionDate": MONDAY + 100, "RemoteWallClockTime": 3.0}
    jobs = [
        job(4, JobStatus=3, RemoteWallClockTime=0.0),
        job(123456, Owner="a_very_long_name_of_an_owner", Arguments="x y", **done | {"RemoteWallClockTime": 1e5}),
        job(1, Cmd="/a/long/path/to/the/executable", Args="a b " * 20 + "c", **done),
    ]
    shell.on_ads(jobs, "condor_history\ncondor_history -wide:50\ncondor_history -af:h Owner RemoteWallClockTime")


@conversation
def history_mistakes(shell):
    for arguments in ("-bogus", "-all", "-long:json", "-sin 5", "-constraint", "-constraint 'a b'", "-limit", "-help"):
        shell(f"condor_history {arguments}")
    for arguments in ("-since", "-since 'a b'", "-since 5 -forwards", "-completedsince", "-attributes", "-af"):
        shell(f"condor_history {arguments}")
    shell("condor_history -af 'a b'\ncondor_history -format x\ncondor_history -name")


@conversation
def status(shell):
    whole = "-constraint PartitionableSlot"
    smallest = f"{whole} -constraint TotalCpus==2"
    shell(f"""
        condor_status {whole} -af GLIDEIN_CMSSite TotalSlotCpus State
        condor_status {whole} -sort TotalSlotCpus -af:h GLIDEIN_CMSSite TotalSlotCpus
        condor_status {smallest} -avail -af:j GLIDEIN_CMSSite
        condor_status {smallest} -claimed -af GLIDEIN_CMSSite
        condor_status {smallest} -format '%s\\n' GLIDEIN_CMSSite
        condor_status {smallest} -json -attributes state,Cpus
        condor_status {smallest} -long -attributes state,Cpus
        condor_status {smallest} -xml -attributes state,Cpus
        condor_status -slot -limit 2 -af MyType
        condor_status -schedd -af MyType
        condor_status slot1@nowhere
    """)
    for form in ("", "-total", "-json", "-xml", "-long", "-af:h Name", "-schedd"):
        shell(f"condor_status -constraint false {form}")


@conversation
def status_columns(shell):
    slots = [
        slot("slot1_10@b.org", "Claimed", "Busy"),
        slot("slot1_2@b.org", "Claimed", "Retiring"),
        slot("slot1@b.org", "Drained", "Retiring"),
        slot("slot1@a10.org", "Owner", Arch="aarch64"),
        slot("slot2@a9.org", "Preempting", "Vacating", Memory=1280000),
        slot("slot1@c.org", "Matched", "Suspended"),
        slot("slot1@a.long.name.of.a.machine.at.some.site.org"),
        slot("slot2@c.org", Cpus=0),
    ]
    for arguments in ("", "-wide", "-wide:60", "-total", "-avail", "b.org slot2@c.org", "-sort State -af State"):
        shell.on_ads(slots, f"condor_status {arguments}")
    shell.on_ads(slots[:1], "condor_status\ncondor_status -wide")
    counts = {"TotalRunningJobs": 12, "TotalIdleJobs": 3456, "TotalHeldJobs": 7}
    for name in ("s", "a.long.name.of.a.schedd.org"):
        schedd = {"MyType": "Scheduler", "Name": name, "Machine": name} | counts
        shell.on_ads([schedd], "condor_status -schedd\ncondor_status -schedd -total\ncondor_status -schedd -wide")


@conversation
def status_mistakes(shell):
    for arguments in ("-bogus", "-name x", "-constraint", "-constraint 'a b'", "-limit", "-af", "-af 'a b'"):
        shell(f"condor_status {arguments}")
    for arguments in ("-format x", "-attributes", "-sort", "-schedd -avail", "-help", "-version"):
        shell(f"condor_status {arguments}")
