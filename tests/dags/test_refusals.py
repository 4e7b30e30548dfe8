"""A file that cannot be used is refused with its name, a line and a reason."""

import pytest

from wmcore_lite.dags import lines
from wmcore_lite.dags.errors import DagError, DagTooLargeError, UnknownKeywordError, UnsupportedKeywordError
from wmcore_lite.dags.reading import read_dag

TWO_JOBS = "JOB a a.sub\nJOB b b.sub\n"


def refusal(read, content, **options):
    with pytest.raises(DagError) as caught:
        read(content, **options)
    return caught.value


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("JOB c", "expected JOB name submit-file"),
        ("JOB c c.sub DIR", "expected JOB"),
        ('JOB c "c.sub', "expected JOB"),
        ("JOB c c.sub # why", "a comment needs a line of its own"),
        ("JOB a other.sub", "the node 'a' is already defined, on line 1"),
        ("JOB Child c.sub", "reserved word"),
        ("JOB c+d c.sub", "cannot contain '+'"),
        ("PARENT a CHILD", "expected PARENT"),
        ("PARENT CHILD b", "expected PARENT"),
        ("PARENT a b", "expected PARENT"),
        ("PARENT a CHILD b # why", "a comment needs a line of its own"),
        ("PARENT a CHILD B", "no JOB is named 'B'"),
        ("PARENT ALL_NODES CHILD b", "no JOB is named 'ALL_NODES'"),
        ("PARENT a CHILD a", "a cycle exists in the DAG: 'a' -> 'a'"),
        ("VARS a", "expected VARS"),
        ("VARS a APPEND", 'expects name="value"'),
        ("VARS a x=1", "double quote"),
        (r'VARS a x="1\"', "double quote"),
        ('VARS a x-y="1"', 'expects name="value"'),
        (r'VARS a x="C:\new"', r"unknown escape sequence \n"),
        ('VARS a Queue_x="1"', 'cannot begin with "queue"'),
        ('VARS z x="1"', "no JOB is named 'z'"),
        ("RETRY a", "expected RETRY"),
        ("RETRY a -1", "cannot be negative"),
        ("RETRY a 1.5", "not a whole number"),
        ("RETRY a 1 UNLESS 2", "expected RETRY"),
        pytest.param("PRIORITY a " + "9" * 5000, "not a whole number", id="long number"),
        ("PRIORITY a 2147483648", "not a whole number"),
        ("SCRIPT PRE a", "expected SCRIPT"),
        ("SCRIPT BEFORE a x.sh", "expected SCRIPT"),
        ("CATEGORY a", "expected CATEGORY"),
        ("MAXJOBS big -1", "cannot be negative"),
        ("DONE z", "no JOB is named 'z'"),
        ("NODE_STATUS_FILE status often", "not a whole number"),
        ("SET_JOB_ATTR campaign", "expected SET_JOB_ATTR"),
        ("CONFIG", "expected CONFIG"),
    ],
)
def test_a_bad_line(read, line, reason):
    error = refusal(read, f"{TWO_JOBS}{line}\nRETRY a 1\n")
    assert (type(error), error.file, error.line) == (DagError, "a.dag", 3)
    assert reason in error.problem
    assert str(error) == f"a.dag (line 3): {error.problem}"
    assert len(error.problem) < 200


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("SUBDAG EXTERNAL c c.dag", "SUBDAG"),
        ("splice c c.dag", "SPLICE"),
        ("FINAL c c.sub", "FINAL"),
        ("SERVICE c c.sub", "SERVICE"),
        ("ABORT-DAG-ON a 3", "ABORT-DAG-ON"),
        ("Abort_Dag_On a 3", "ABORT-DAG-ON"),
        ("PRE_SKIP a 3", "PRE_SKIP"),
        ("SUBMIT-DESCRIPTION d {\nexecutable = x\n}", "SUBMIT-DESCRIPTION"),
        ("JOB c {\nexecutable = x\n}", "An inline submit description"),
        ("JOB c @=end\nexecutable = x\n@end", "An inline submit description"),
        ("SCRIPT DEFER 4 30 PRE a x.sh", "SCRIPT DEFER"),
        ("SCRIPT hold a x.sh", "SCRIPT HOLD"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(read, line, name):
    error = refusal(read, f"{TWO_JOBS}{line}")
    assert (type(error), error.line, error.problem) == (UnsupportedKeywordError, 3, f"{name} is not supported")


def test_a_node_of_an_unsupported_kind_is_not_called_unknown(read):
    assert refusal(read, f"{TWO_JOBS}PARENT a CHILD c\nSUBDAG EXTERNAL c c.dag").problem == "SUBDAG is not supported"


def test_a_word_that_is_no_keyword(read):
    error = refusal(read, f"{TWO_JOBS}Parnet a CHILD b")
    assert type(error) is UnknownKeywordError
    assert str(error) == "a.dag (line 3): 'Parnet' is not a DAG keyword; did you mean PARENT?"


def test_a_cycle_is_named_at_the_line_that_closes_it(read):
    text = f"{TWO_JOBS}JOB c s\nJOB d s\nPARENT b CHILD c d\nPARENT c CHILD a\nPARENT a CHILD b\nPARENT a CHILD d"
    assert str(refusal(read, text)) == "a.dag (line 7): a cycle exists in the DAG: 'b' -> 'c' -> 'a' -> 'b'"


@pytest.mark.parametrize("content", [TWO_JOBS.encode("utf-16"), b"JOB caf\xe9 a.sub", b"JOB a\0 a.sub"])
def test_other_encodings(read, content):
    assert str(refusal(read, content)) == "a.dag (line 1): this is not UTF-8 text"


@pytest.mark.parametrize("line", ["DONE z", "JOB c c.sub"])
def test_an_error_in_a_rescue_file_names_that_file(read, line):
    error = refusal(read, TWO_JOBS, rescue=f"DONE a\n{line}\n")
    assert (error.file, error.line) == ("a.dag.rescue001", 2)


def test_a_file_that_cannot_be_read(tmp_path):
    with pytest.raises(DagError, match=r"a\.dag: cannot be read: No such file"):
        read_dag(tmp_path / "a.dag")


@pytest.mark.parametrize(
    ("limit", "allowed", "line"), [("MAX_NODES", 2, 3), ("MAX_LINES", 2, 3), ("MAX_BYTES", 24, None)]
)
def test_limits_are_checked_before_any_line_is_parsed(read, monkeypatch, limit, allowed, line):
    monkeypatch.setattr(lines, limit, allowed)
    assert len(read(TWO_JOBS).nodes) == 2
    error = refusal(read, f"{TWO_JOBS}  node\n")
    assert (type(error), error.line) == (DagTooLargeError, line)
