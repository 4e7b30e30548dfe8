"""Conversations with condor_submit and condor_transfer_data."""

import contextlib

from tests.shim.tools.shell import conversation

IDLE = "executable = /bin/true\nrequirements = false\n"
JOBS = "condor_q -af:j Cmd Args Colour JobBatchName JobSubmitMethod TotalSubmitProcs JobSubmitFile"


def submit(shell, text, arguments="job.sub", **how):
    (shell.folder / "job.sub").write_text(text, newline="")
    with contextlib.chdir(shell.folder):
        shell.submitting(f"condor_submit {arguments}", **how)


@conversation
def submitting_a_file(shell):
    submit(shell, IDLE + "queue 2")
    submit(shell, IDLE + "+Colour = 3\nQUEUE\n", "-terse job.sub")
    submit(shell, IDLE + "arguments = $(x) $(SUBMIT_FILE)\nx = file\nqueue", "x=word job.sub -batch-name 'a b'")
    submit(shell, IDLE + "arguments = $(x)\nx = file\nqueue", "-a x=appended -file job.sub")
    submit(shell, IDLE + "arguments = $(x)\n", "job.sub -queue x in ant bee")
    submit(shell, (IDLE + "arguments = a \\\n b\nqueue\n").replace("\n", "\r\n"))
    shell(JOBS)


@conversation
def queue_statements(shell):
    (shell.folder / "rows").write_text("x, 1\ny, 2 3\n")
    (shell.folder / "a.dat").touch()
    submit(shell, IDLE + "n = 2\nqueue $(n) * 2")
    submit(shell, IDLE + "arguments = $(x) $(Row) $(Step)\nqueue 2 x in [1::2] (a b c d)")
    submit(shell, IDLE + "arguments = $(p)-$(q)\nqueue p, q from rows")
    submit(shell, IDLE + "output = o$(post)\nqueue post, arguments from (\n  _0, a b\n  # no\n  _1, c[1]\n)\n")
    submit(shell, IDLE + "arguments = $Fn(f)\nqueue f matching files *.dat")
    submit(shell, IDLE + "if defined absent\nqueue 5\nelse\narguments = else\nendif\nqueue")
    shell(JOBS)


@conversation
def several_queue_statements_share_a_cluster_until_the_executable_changes(shell):
    text = IDLE + "arguments = a\nqueue\narguments = $(Process)\nqueue 2\nexecutable = /bin/false\nqueue\n"
    submit(shell, text, stderr=False)
    submit(shell, text, "-terse job.sub", stderr=False)
    shell(JOBS)


@conversation
def what_condor_submit_refuses(shell):
    (shell.folder / "empty").touch()
    submit(shell, IDLE, "absent.sub")
    submit(shell, IDLE)
    submit(shell, IDLE + "queue", "-nonsense job.sub")
    for commands in ("executable = absent", "executable = empty", "arguments = a", IDLE + "initialdir = absent"):
        submit(shell, f"{commands}\nqueue")
    for rest in ("nonsense line\nqueue", "queue nonsense x", "queue x from absent", "queue x from (\na\n"):
        submit(shell, IDLE + rest, stderr=False)
    submit(shell, IDLE + "queue", "job.sub -queue 2", stderr=False)
    shell(JOBS)


@conversation
def a_fault_in_a_later_job_queues_none(shell):
    submit(shell, IDLE + "queue\nexecutable = /bin/false\n+Colour = 1 +\nqueue", "-terse job.sub", stderr=False)
    submit(shell, IDLE + "queue 3", "-terse -maxjobs 2 job.sub")
    shell(JOBS)


@conversation
def unused_lines_draw_a_warning(shell):
    submit(shell, IDLE + "reqest_memory = 3\nused = 1\narguments = $(used)\nqueue")
    submit(shell, IDLE + "reqest_memory = 3\nqueue", "-unused job.sub")


@conversation
def a_dry_run_queues_nothing(shell):
    submit(shell, IDLE + "queue 2", "-dry-run ads job.sub")
    shell.transcript.append(str((shell.folder / "ads").read_text().count("ProcId")))
    shell(JOBS)


@conversation
def spooling_and_fetching(shell):
    submit(shell, "executable = /bin/true\nqueue", "-spool job.sub")
    cluster = shell.schedd.query(projection=["ClusterId"])[0]["ClusterId"]
    shell.reach(cluster, "JobStatus == 4")
    shell(f"""
        condor_q -af Cmd LastHoldReasonCode ReleaseReason
        condor_transfer_data {cluster}
    """)
