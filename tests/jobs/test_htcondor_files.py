"""Submit files, job sets and DAGs become the jobs that HTCondor would have made of them."""

import json
import os
import shutil

import pytest

from tests.real_pool import wait_until
from wmcore_lite.jobs.htcondor_files import dag_files, text

SUBMIT = """# Counts words.
executable = /bin/echo
base = out
arguments = "$(word) '$(size) x' $(Process)"
request_memory = 2 GB
request_cpus = 1 + 1
output = $(base)/$(word).txt
+Project = "higgs"
queue word, size from (
  ant, 1
  bee, 2
)
"""
JOB_SET = """name = words  # Its workflow.
iterator = table word, size {
  ant, 1
  bee, 2
}
job {
  executable = /bin/echo
  arguments = $(word) $(size)
}
job w=word other.sub
"""
OTHER = "executable = /bin/echo\narguments = $(w) $(JOB)\nqueue\n"
DAG = """JOB a other.sub
JOB b other.sub
VARS b w="two words"
PARENT a CHILD b
RETRY b 2
CATEGORY b late
MAXJOBS late 1
"""
SET_JOBS = ("job1.ant,1", "job1.bee,2", "other.ant,1", "other.bee,2")
FILES = {"count.sub": SUBMIT, "all.set": JOB_SET, "flow.dag": DAG}
SAVINGS = {
    "bom": lambda content: "\ufeff" + content,
    "crlf": lambda content: content.replace("\n", "\r\n"),
    "tabs": lambda content: content.replace(" = ", "\t=\t").replace("\n  ", "\n\t").replace("JOB ", "JOB\t"),
    "blank lines": lambda content: "\n \n" + content.replace("\n", "\n\n"),
    "no last line feed": str.rstrip,
    "letter case": lambda content: (
        content.replace("executable", "Executable")
        .replace("queue", "QUEUE")
        .replace("job ", "JOB ")
        .replace("iterator = table", "Iterator = TABLE")
        .replace("PARENT a CHILD", "parent a child")
    ),
}


@pytest.fixture(autouse=True)
def in_folder(wmlite, monkeypatch):
    monkeypatch.chdir(wmlite.folder)
    wmlite.write(OTHER, "other.sub")


def add(wmlite, name, content=None, *options):
    if content is not None:
        wmlite.write(content, name)
    result = wmlite("add", "--backend", "sim", "--json", *options, name)
    return json.loads(result.stdout) | {"stderr": result.stderr}


def render(wmlite, name, content):
    wmlite.write(content, name)
    result = wmlite("render", "--json", name)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def names(wmlite):
    return [(job["workflow"], job["task"], job["name"]) for job in wmlite.stored()]


def only_refusal(added):
    (refusal,) = added["refusals"]
    return refusal["file"], refusal["line"], refusal["field"], refusal["problem"]


def test_a_submit_files_commands_become_job_keys(wmlite):
    _, second = render(wmlite, "count.sub", SUBMIT)
    assert second["arguments"] == "\"'bee' '2 x' '1'\""
    assert (second["My.OriginalMemory"], second["My.OriginalCpus"], second["My.Project"]) == ("2048", "2", '"higgs"')
    assert (second["initialdir"], second["output"], second["error"]) == (str(wmlite.folder), "out/bee.txt", os.devnull)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("request_memory = MemoryUsage * 2", {"request_memory": "MemoryUsage * 2"}),
        ("periodic_remove = time() > 5", {"periodic_remove": "time() > 5"}),
        ("arguments = $$(OpSys)", {"arguments": "$$(OpSys)"}),
        ("args = a  b", {"arguments": "\"'a' 'b'\""}),
        ('+DESIRED_Sites = "B,A"', {"My.DESIRED_Sites": '"A,B"'}),
        ("+MaxRuntime = 7200", {"My.OriginalMaxWallTimeMins": "120", "My.MaxRuntime": "7200"}),
        (
            "universe = docker\ndocker_image = debian",
            {"container_image": "docker://debian", "transfer_executable": "false"},
        ),
        ("request_gpus = 2\npriority = -3", {"request_gpus": "2", "priority": "-3"}),
        ("initialdir = /a\ntransfer_input_files = x, /y", {"transfer_input_files": "/a/x,/y"}),
        ("if defined nothing\nrequest_cpus = 2\nelse\nrequest_cpus = 3\nendif", {"My.OriginalCpus": "3"}),
    ],
)
def test_what_a_command_becomes(wmlite, lines, expected):
    (description,) = render(wmlite, "a.sub", f"executable = /bin/true\n{lines}\nqueue\n")
    assert {key: description[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("count.sub", [("count", "count", "count.ant,1"), ("count", "count", "count.bee,2")]),
        ("all.set", [("words", name.partition(".")[0], name) for name in SET_JOBS]),
        ("flow.dag", [("flow", "other", "a"), ("flow", "late", "b")]),
    ],
)
def test_the_names_of_workflow_task_and_job(wmlite, name, expected):
    add(wmlite, name, FILES[name])
    assert names(wmlite) == expected
    assert add(wmlite, name, None, "--workflow", "again")["added"] == len(expected)


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_the_same_jobs_however_it_is_saved(wmlite, name, saving):
    first = add(wmlite, name, FILES[name])
    wmlite.write(SAVINGS[saving](OTHER), "other.sub")
    again = add(wmlite, name, SAVINGS[saving](FILES[name]))
    assert (again["added"], again["refusals"], again["ids"]) == (0, [], first["ids"])


def test_a_file_of_items_may_have_a_bom_and_crlf(wmlite):
    wmlite.write("\ufeffant\r\n\r\nbee\r\n", "items.txt")
    descriptions = render(wmlite, "A.SUB", "executable = /bin/echo\narguments = $(Item)\nqueue from items.txt\n")
    assert [each["arguments"] for each in descriptions] == ["\"'ant'\"", "\"'bee'\""]


def test_cluster_and_getenv_do_not_make_a_file_new(wmlite, monkeypatch):
    content = "executable = /bin/true\ngetenv = true\noutput = $(Cluster).$(Process)\nbatch_name = mine\nqueue 2\n"
    monkeypatch.setenv("COLOUR", "red")
    assert "COLOUR='red'" in render(wmlite, "a.sub", content)[0]["environment"]
    add(wmlite, "a.sub")
    monkeypatch.setenv("COLOUR", "blue")
    assert add(wmlite, "a.sub")["known"] == 2
    assert names(wmlite)[0] == ("mine", "a", "a.0")


@pytest.mark.parametrize(
    ("name", "content", "line", "problem"),
    [
        ("a.sub", "executable = x\nqueue\n\nthis is wrong\nqueue\n", 4, "not a submit command"),
        ("a.sub", "executable = x\ninclude : gone.inc\nqueue\n", 2, "what it includes"),
        ("a.sub", "executable = x\n", 1, "no queue statement"),
        ("a.sub", "executable = x\nqueue 2000000\n", 2, "at most 1,000,000 jobs"),
        ("a.sub", "executable = x\nqueue from nowhere.txt\n", 2, "nowhere.txt"),
        ("a.sub", b"# caf\xe9\nexecutable = caf\xe9\nqueue\n", 2, "not UTF-8"),
        ("a.sub", "\nqueue\n", 2, "is missing"),
        ("a.sub", "executable = x\nrequest_memory = 2 gigs\n\nqueue\n", 2, "2 gigs"),
        ("a.sub", "executable = x\nrequest_cpus = 0\n\nqueue\n", 2, "from 1 to"),
        ("a.sub", 'executable = x\narguments = "it\'s"\n\nqueue\n', 2, "Unbalanced quote"),
        ("a.sub", "executable = x\n+JobStatus = 5\n\nqueue\n", 2, "sets this attribute itself"),
        ("a.sub", "executable = x\nsuccess_exit_code = 3\n\nqueue\n", 2, "only 0 is a success"),
        ("a.set", JOB_SET.replace("bee, 2", "bee"), 4, "expected 2 value(s)"),
        ("a.set", JOB_SET.replace("arguments = $", "arguments $"), 8, "not a submit command"),
        ("a.set", JOB_SET.replace("w=word", "w=wort"), 10, "no column 'wort'"),
        ("a.set", JOB_SET.replace("other.sub", "gone.sub"), 10, "No such file"),
        ("a.set", JOB_SET.replace("name =", "nmae ="), 1, "expected `name = NAME`"),
        ("a.set", "iterator = table a {\n1\n", 1, "never closed"),
        ("a.dag", DAG + "PARENT b CHILD a\n", 8, "cycle"),
        ("a.dag", DAG + "PARENT b CHILD c\n", 8, "no JOB is named 'c'"),
        ("a.dag", DAG + "SUBDAG EXTERNAL c c.dag\n", 8, "SUBDAG is not supported"),
    ],
)
def test_a_bad_line_is_refused_with_its_number(wmlite, name, content, line, problem):
    file, its_line, _, its_problem = only_refusal(add(wmlite, name, content))
    assert (file, its_line) == (name, line)
    assert problem in its_problem
    assert wmlite.stored() == []


def test_a_file_over_the_limit_is_refused(wmlite, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 100)
    assert "larger than 100 bytes" in only_refusal(add(wmlite, "count.sub", SUBMIT))[3]


def test_a_list_that_grows_adds_only_its_new_items(wmlite):
    content = "executable = /bin/echo\narguments = $(f)\nqueue 2 f matching files *.dat\n"
    long_name = "x" * 100
    for name in ("b", f"{long_name}1"):
        wmlite.write("", f"{name}.dat")
    add(wmlite, "m.sub", content)
    for name in ("a", f"{long_name}0"):
        wmlite.write("", f"{name}.dat")
    added = add(wmlite, "m.sub")
    assert (added["added"], added["known"], added["refused"]) == (4, 4, 0)
    assert [name for *_, name in names(wmlite)][4:6] == ["m.a.dat", "m.a.dat#2"]


def test_a_node_may_have_the_name_of_its_task_and_no_retry(wmlite):
    wmlite.configure('[backends.main]\nplugin = "sim"\nrates.A.failure = 1\nmachines = [{ site = "A" }]\n')
    content = "JOB other other.sub\nJOB b other.sub\nPARENT other CHILD b\nRETRY other 0\n"
    assert add(wmlite, "a.dag", content, "--dry-run")["added"] == 2
    wmlite("run", "a.dag")
    assert [job["attempts"] for job in wmlite.stored()] == [1, 0]


@pytest.mark.parametrize(
    ("lines", "warning"),
    [
        ("executable = gone.sh", "gone.sh does not exist"),
        ("executable = other.sub", "is not executable"),
        ("executable = /bin/true\nrequest_memroy = 4", "did you mean request_memory?"),
    ],
)
def test_what_would_keep_a_job_from_running_draws_a_warning(wmlite, lines, warning):
    assert warning in add(wmlite, "a.sub", f"{lines}\nqueue\n")["stderr"]


def test_a_script_with_windows_line_ends_fails_at_once(local):
    (local.folder / "a.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    assert "Windows line ends" in local.run({"executable": "a.sh"}, status=1).stdout


def test_one_bad_item_costs_one_job(wmlite):
    added = add(wmlite, "a.sub", "executable = x\nrequest_cpus = $(n)\nqueue n in (1, 0, 2)\n")
    assert (added["added"], only_refusal(added)[1:3]) == (2, (2, "request_cpus"))


def test_a_mistyped_command_draws_a_warning(wmlite):
    added = add(wmlite, "a.sub", "executable = x\nreqest_memory = 1\nqueue\n")
    assert (
        "a.sub:2: reqest_memory is no submit command, and has no effect; did you mean request_memory?"
        in added["stderr"]
    )
    assert "no submit command" not in add(wmlite, "count.sub", SUBMIT)["stderr"]


def test_a_batch_backend_refuses_a_command_by_name_or_warns(wmlite):
    wmlite.configure('[backends.main]\nplugin = "slurm"\ncommands = "/nowhere"\n')
    wmlite.write("executable = x\nlog = a.log\nqueue\nperiodic_remove = time() > 5\nqueue\n", "a.sub")
    result = wmlite("add", "a.sub")
    assert "a.sub:4: periodic_remove: is not supported by the backend main" in result.stderr
    assert "log has no effect on the backend main" in result.stderr
    assert result.stdout == "Added 1 job, 1 refused.\n"


def test_a_bad_node_is_refused_with_those_after_it_and_can_be_added_later(wmlite):
    content = DAG.replace("JOB a other.sub", "JOB a gone.sub") + "JOB c other.sub\n"
    added = add(wmlite, "a.dag", content)
    assert [(each["line"], each["field"]) for each in added["refusals"]] == [(1, "node 'a'"), (2, "after")]
    wmlite.write(OTHER, "gone.sub")
    again = add(wmlite, "a.dag")
    assert (again["added"], again["known"]) == (2, 1)


def test_maxjobs_is_a_limit_that_an_operator_can_change(wmlite):
    add(wmlite, "flow.dag", DAG)
    assert "Edited workflow flow task late: max_active 1" in wmlite("status").stdout
    wmlite("edit", "--workflow", "flow", "--task", "late", "--max-active", 5)
    add(wmlite, "flow.dag")
    assert "max_active 5" in wmlite("status").stdout


def test_done_nodes_and_those_of_a_rescue_file_are_left_out(wmlite):
    wmlite.write("DONE a\n", "flow.dag.rescue001")
    added = add(wmlite, "flow.dag", DAG + "JOB c other.sub DONE\n")
    assert "flow.dag.rescue001" in added["stderr"]
    assert names(wmlite) == [("flow", "late", "b")]


def test_many_parents_of_many_children_are_stored_as_their_task(wmlite, monkeypatch):
    monkeypatch.setattr(dag_files, "MAX_PARENT_NAMES", 100)
    parents, children = ([f"{letter}{n}" for n in range(30)] for letter in "pc")
    lines = [f"JOB {name} other.sub" for name in parents + children]
    lines.append(f"PARENT {' '.join(parents)} CHILD {' '.join(children)}")
    assert "give large groups of parents a CATEGORY" in only_refusal(add(wmlite, "a.dag", "\n".join(lines)))[3]
    lines += [f"CATEGORY {name} early" for name in parents]
    last = add(wmlite, "a.dag", "\n".join(lines))["ids"][-1]
    assert "It waits for task early" in wmlite("why", last).stdout


def test_a_dag_runs_with_its_folders_variables_scripts_and_retries(local):
    folder = local.folder / "sub"
    folder.mkdir()
    (folder / "step.sub").write_text("shell = echo $(JOB) $(word) >>../trace; exit $(code)\nqueue $(count:1)\n")
    (folder / "note.sh").write_text('#!/bin/sh\necho "$@" >>../trace\n[ "$3" = 1 ]\n')
    (folder / "note.sh").chmod(0o755)
    (local.folder / "a.dag").write_text(
        """JOB a step.sub DIR sub
        JOB idle none.sub NOOP
        JOB b step.sub DIR sub
        VARS a word="one" code="4"
        VARS b word="two" code="0" count="2"
        RETRY a 1
        SCRIPT POST a note.sh post $JOB $RETRY $RETURN
        PARENT a CHILD idle
        PARENT idle CHILD b"""
    )
    local.wmlite("run", "a.dag")
    trace = ["a one", "post a 0 4", "a one", "post a 1 4", "b two", "b two"]
    assert (local.folder / "trace").read_text().splitlines() == trace
    assert list(local.named("state")) == ["a", "idle", "b.0", "b.1"]


PLACES = """executable = work.sh
initialdir = run$(Process)
arguments = $(Process)
input = ../stdin.txt
output = logs/out.txt
error = $ENV(PWD)/err.$(Process)
should_transfer_files = YES
transfer_input_files = ../data/a.txt
transfer_output_files = kept.txt, deep/moved.txt
transfer_output_remaps = "moved.txt = ../results/$(Process).txt"
environment = "GREETING='hello there'"
queue 2
"""
WORK = '#!/bin/sh\ncat; echo "$GREETING" >&2; mkdir deep; cp a.txt kept.txt; echo $1 >deep/moved.txt; echo x >stray\n'
LEFT = {"stdin.txt": "in\n", "data/a.txt": "a\n"} | {
    name: content
    for n in "01"
    for name, content in (
        (f"run{n}/logs/out.txt", "in\n"),
        (f"err.{n}", "hello there\n"),
        (f"run{n}/kept.txt", "a\n"),
        (f"results/{n}.txt", f"{n}\n"),
    )
}


def lay_out(folder, monkeypatch):
    for name in ("run0/logs", "run1/logs", "data", "results"):
        (folder / name).mkdir(parents=True)
    for name, content in (("stdin.txt", "in\n"), ("data/a.txt", "a\n"), ("work.sh", WORK), ("a.sub", PLACES)):
        (folder / name).write_text(content)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PWD", str(folder))


def left_in(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.suffix not in (".sh", ".sub")]
    return {str(path.relative_to(folder)): path.read_text() for path in files}


@pytest.mark.real
def test_where_condor_submit_puts_the_output(condor, tmp_path, monkeypatch):
    lay_out(tmp_path / "work", monkeypatch)
    assert condor.tool("condor_submit", "a.sub").returncode == 0
    wait_until(lambda: not condor.tool("condor_q", "-af", "ProcId").stdout)
    assert left_in(tmp_path / "work") == LEFT


@pytest.mark.parametrize(
    "backend", ["local", *(pytest.param(name, marks=pytest.mark.real) for name in ("real", "spooled", "on_slurm"))]
)
def test_output_lands_there_on_every_backend(request, monkeypatch, backend):
    desk = request.getfixturevalue(backend)
    lay_out(desk.folder / "work", monkeypatch)
    shutil.rmtree("results")
    desk.wmlite("run", "a.sub")
    assert left_in(desk.folder / "work") == LEFT
