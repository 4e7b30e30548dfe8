"""Random DAGs, and very large ones."""

import contextlib
import graphlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from wmcore_lite.dags.errors import DagError, DagTooLargeError
from wmcore_lite.dags.keywords import SUPPORTED

NAMES = ["a", "A", "b.0", "c:1", "job", "done"]
GROUPS = st.lists(st.sampled_from(NAMES), min_size=1, max_size=2)
VALUES = st.text("ab \t\"\\'#=$é", max_size=6)
WORDS = [*SUPPORTED, "a", "CHILD", "ALL_NODES", "DIR", "PRE", "1", "-1", '"', "\\", "=", 'x="1"', "\n", "\nJOB a s\n"]
# Each example writes the file anew.
some_examples = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


def escaped(value):
    return value.replace("\\", "\\\\").replace('"', '\\"')


def saved(commands, chance):
    lines = []
    for keyword, *words in chance.sample(commands, len(commands)):
        spelling = chance.choice([keyword, keyword.lower(), keyword.title()])
        lines.append(chance.choice([" ", "\t", "  ", " \\\n  "]).join([spelling, *words]))
        lines += chance.choice([[], [""], [" # JOB z z.sub"]])
    return chance.choice(["", "\ufeff"]) + "\n".join(lines).replace("\n", chance.choice(["\n", "\r\n"]))


def has_cycle(parents):
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError:
        return True
    return False


@some_examples
@given(st.lists(st.tuples(GROUPS, GROUPS), max_size=3), VALUES, st.randoms(use_true_random=True))
def test_a_dag_is_read_as_it_was_meant_unless_it_has_a_cycle(read, groups, value, chance):
    commands = [["JOB", name, "a.sub"] for name in NAMES]
    commands.append(["VARS", "job", f'x="{escaped(value)}"'])
    commands += [["PARENT", *above, "CHILD", *below] for above, below in groups]
    parents = {name: {parent for above, below in groups if name in below for parent in above} for name in NAMES}
    text = saved(commands, chance)
    if has_cycle(parents):
        with pytest.raises(DagError, match="a cycle exists"):
            read(text)
        return
    dag = read(text)
    assert {name: set(node.parents()) for name, node in dag.nodes.items()} == parents
    assert [(each.name, each.value) for each in dag.nodes["job"].variables()] == [("x", value)]


@some_examples
@given(st.sampled_from(SUPPORTED), st.lists(st.sampled_from(WORDS), max_size=5))
def test_nonsense_raises_no_other_error(read, keyword, words):
    with contextlib.suppress(DagError):
        read(" ".join([keyword, *words]))


def jobs(count):
    return "".join(f"JOB n{number} a.sub\n" for number in range(count))


def names(numbers):
    return " ".join(f"n{number}" for number in numbers)


@pytest.mark.long
def test_what_many_nodes_share_is_stored_once(read):
    """As products, each of the last three parts would take billions of steps."""
    parts = [
        jobs(100_000),
        f"PARENT {names(range(50_000))} CHILD {names(range(50_000, 100_000))}\n",
        "".join(f'VARS ALL_NODES x{number}="1"\n' for number in range(20_000)),
        "RETRY ALL_NODES 1\n" * 20_000,
    ]
    last = read("".join(parts)).nodes["n99999"]
    assert (len(last.parents()), len(last.variables()), last.retries) == (50_000, 20_000, 1)


def test_a_long_cycle_needs_no_recursion_and_is_told_in_short(read):
    edges = "".join(f"PARENT n{number} CHILD n{(number + 1) % 2000}\n" for number in range(2000))
    with pytest.raises(DagError, match=r"line 4000\): a cycle .* 'n9' -> 1,990 more -> 'n0'$"):
        read(jobs(2000) + edges)


@pytest.mark.long
def test_the_stated_limit_of_nodes(read):
    with pytest.raises(DagTooLargeError, match=r"line 1000001\): a DAG may have at most 1,000,000 nodes"):
        read(jobs(1_000_001))
