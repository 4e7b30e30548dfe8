"""What a DAG file means, however it was saved."""

import re

import pytest

from wmcore_lite.dags.records import Dependency, IgnoredCommand, JobAttribute, Node, Script, StatusFile, Variable

SAMPLE = """\
JOB a a.sub
NODE b "b b.sub" DIR "the folder" NOOP DONE
JOB c c.sub DIR sub
VARS a x="1" y="two"
RETRY a 3 UNLESS-EXIT -9
SCRIPT PRE a before.sh $JOB "x y"
SCRIPT POST a after.sh
CATEGORY a big
MAXJOBS big 2
PRIORITY a -5
PARENT a b CHILD c
DONE c
NODE_STATUS_FILE status 30 ALWAYS-UPDATE
SET_JOB_ATTR campaign= "x"
CONFIG dagman.conf
DOT a.dot UPDATE
"""


def values(node):
    return {each.name: each.value for each in node.variables()}


def test_every_keyword(read):
    dag = read(SAMPLE)
    edge = Dependency(("a", "b"), ("c",))
    assert list(dag.nodes.values()) == [
        Node(
            "a",
            "a.sub",
            retries=3,
            unless_exit=-9,
            pre=Script("before.sh", ("$JOB", '"x', 'y"')),
            post=Script("after.sh"),
            category="big",
            priority=-5,
            own_variables=(Variable("x", "1"), Variable("y", "two")),
        ),
        Node("b", "b b.sub", "the folder", noop=True, done=True),
        Node("c", "c.sub", "sub", done=True, waits_for=(edge,)),
    ]
    assert dag.dependencies == (edge,)
    assert dag.category_limits == {"big": 2}
    assert dag.status_file == StatusFile("status", 30, always_update=True)
    assert dag.job_attributes == (JobAttribute("campaign", '"x"'),)
    assert dag.ignored == (IgnoredCommand("CONFIG"), IgnoredCommand("DOT"))


def test_records_have_the_number_of_their_first_line(read):
    dag = read("# one\r\n\r\nJOB a \\\r\n a.sub\r\nJOB b b.sub\r\nSCRIPT PRE a x\r\nPARENT a CHILD b")
    lines = dag.nodes["a"].line, dag.nodes["b"].line, dag.nodes["a"].pre.line, dag.dependencies[0].line
    assert lines == (3, 5, 6, 7)


def _jobs_last(text):
    lines = text.splitlines(keepends=True)
    return "".join(lines[3:] + lines[:3])


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda text: "\ufeff" + text, id="BOM"),
        pytest.param(lambda text: text.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(lambda text: text.replace("\n", "\r"), id="CR"),
        pytest.param(lambda text: re.sub(r"([A-Z]) ", "\\1\t ", text), id="tabs"),
        pytest.param(lambda text: re.sub(r"(?<![$A-Z])[A-Z]+", lambda word: word[0].title(), text), id="case"),
        pytest.param(lambda text: text.replace("\n", " \n\n  # JOB z z.sub \\\n\t"), id="comments"),
        pytest.param(lambda text: b"# caf\xe9\n" + text.encode(), id="Latin-1 in a comment"),
        pytest.param(str.rstrip, id="no final newline"),
        pytest.param(lambda text: re.sub(r"([A-Z]) ", "\\1 \\\\ \r\n  # so\n    ", text), id="continuation"),
        pytest.param(lambda text: text.replace("two", "t\\\n  wo"), id="continuation in a value"),
        pytest.param(_jobs_last, id="commands before their JOB"),
    ],
)
def test_the_way_of_saving_changes_nothing(read, saved):
    assert saved(SAMPLE) != SAMPLE
    assert read(saved(SAMPLE)) == read(SAMPLE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r'x="a \"b\" \\ c\\"', {"x": 'a "b" \\ c\\'}),
        ('x = "1"y=""  z.z\t="it\'s # $(JOB)"', {"x": "1", "y": "", "z.z": "it's # $(JOB)"}),
        ('+A="1" my.B="2"', {"My.A": "1", "My.B": "2"}),
        ('+A="1" MY.a="2"', {"My.a": "2"}),
        ('append = "1"', {"append": "1"}),
    ],
)
def test_variables(read, text, expected):
    assert values(read(f"JOB a a.sub\nVARS a {text}").nodes["a"]) == expected


def test_a_variable_that_is_set_again_keeps_its_place(read):
    dag = read('JOB a a.sub\nVARS a APPEND x="1"\nVARS a PREPEND x="2" y="3"\nVARS a append y="4" z="5"')
    assert dag.nodes["a"].variables() == [Variable("x", "2", True), Variable("y", "4"), Variable("z", "5", True)]


def test_the_later_of_all_nodes_and_a_name_wins(read):
    dag = read("""
        JOB a a.sub
        VARS a x="a" y="a"
        RETRY a 1
        VARS all_nodes x="all"
        RETRY ALL_NODES 2
        SCRIPT POST ALL_NODES all.sh
        VARS b x="b"
        RETRY b 3
        JOB b b.sub
    """)
    a, b = dag.nodes.values()
    assert (values(a), a.retries, a.post) == ({"x": "all", "y": "a"}, 2, Script("all.sh"))
    assert (values(b), b.retries, b.post) == ({"x": "b"}, 3, Script("all.sh"))


def test_names_have_letter_case_and_parents_count_once(read):
    dag = read("JOB a s\nJOB A s\nJOB x.y:0 s\nPARENT a a CHILD x.y:0\nPARENT A a CHILD x.y:0 x.y:0")
    assert dag.nodes["x.y:0"].parents() == ["a", "A"]
    assert dag.dependencies == (Dependency(("a",), ("x.y:0",)), Dependency(("A", "a"), ("x.y:0",)))


def test_only_the_first_status_file_counts(read):
    dag = read("NODE_STATUS_FILE one ALWAYS-UPDATE\nNODE_STATUS_FILE two")
    assert (dag.status_file, dag.ignored) == (StatusFile("one", None, True), (IgnoredCommand("NODE_STATUS_FILE"),))


def test_a_rescue_file_is_read_after_the_dag(read):
    dag = read("JOB a s\nJOB b s\nRETRY b 5", rescue="# Rescue\n\nDONE a\nRETRY b 2\nDONE _condor_join_node1\n")
    assert [(node.done, node.retries) for node in dag.nodes.values()] == [(True, 0), (False, 2)]
