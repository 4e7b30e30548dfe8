"""Commands and replies recorded on a real OpenPBS judge both the parsers and the fake commands."""

import json
import re
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.plugins.pbs import pbs_answers as answers
from tests.plugins.pbs.fake_pbs.cluster import started
from wmcore_lite.errors import SchedulerError
from wmcore_lite.plugin import Usage
from wmcore_lite_plugins.batch.commands import Commands, Reply
from wmcore_lite_plugins.batch.dialect import Rejection, Why
from wmcore_lite_plugins.batch.options import BatchOptions
from wmcore_lite_plugins.pbs import replies
from wmcore_lite_plugins.pbs.dialect import Pbs

TRANSCRIPTS = Path(__file__).parents[4] / "shared" / "data" / "pbs-transcripts.json"

SITE_TRANSCRIPTS = TRANSCRIPTS.with_name("pbs-site-transcripts.json")

pytestmark = [
    pytest.mark.outside_data,
    pytest.mark.skipif(not TRANSCRIPTS.exists(), reason=f"{TRANSCRIPTS} is absent"),
    pytest.mark.skipif(not SITE_TRANSCRIPTS.exists(), reason=f"{SITE_TRANSCRIPTS} is absent"),
]


@pytest.fixture(scope="module")
def cases():
    recorded = json.loads(TRANSCRIPTS.read_text())
    by_name = {case["case"]: case for case in recorded}
    assert len(by_name) == len(recorded)
    return by_name


def reply_of(case):
    return Reply(case["argv"][0], case["exit"], case["stdout"], case["stderr"])


def read_qsub(reply, argv):
    answer = replies.submitted(reply, int(argv[argv.index("-J") + 1][2:]) + 1 if "-J" in argv else 1)
    return answer.why if isinstance(answer, Rejection) else answer


def without_usage(record):
    """That has a test of its own."""
    return record and replace(record, usage=None)


def read_qstat(reply, _):
    said = replies.jobs(reply, "")
    entries, blank = said.entries, said.blank
    found = {
        e.batch_id: without_usage(e.record) or (e.status, e.queue, e.cores, e.reason, e.by_person) for e in entries
    }
    return {key.removesuffix(".pbs01"): value for key, value in (found | dict.fromkeys(blank, answers.BLANK)).items()}


READERS = [
    (answers.QSUB, read_qsub),
    (answers.QSTAT, read_qstat),
    (answers.QUEUES, lambda reply, _: list(replies.server(reply).queues)),
    (answers.QMGR, lambda reply, _: replies.default_queue(reply)),
    (answers.QSELECT, lambda reply, _: replies.selected(reply)),
    (answers.QDEL, lambda reply, argv: replies.complaints(reply, argv[1:])),
    (answers.EDITS, lambda reply, argv: replies.refused(reply, argv[-1:])),
]
PARSED = [pytest.param(name, read, answer, id=name) for table, read in READERS for name, answer in table.items()]


def test_every_case_is_accounted_for_once(cases):
    assert sorted([*(each.id for each in PARSED), *" ".join(answers.NOT_RUN.values()).split()]) == sorted(cases)


@pytest.mark.parametrize(("name", "read", "answer"), PARSED)
def test_a_reply_is_read_rightly(cases, name, read, answer):
    reply, argv = reply_of(cases[name]), cases[name]["argv"]
    if answer is SchedulerError:
        with pytest.raises(SchedulerError, match=f"^{argv[0]} exited with {reply.status}: "):
            read(reply, argv)
    else:
        assert read(reply, argv) == answer


def test_names_positions_and_lasting_reasons(cases):
    def entries(name, prefix=""):
        return replies.jobs(reply_of(cases[name]), prefix).entries

    assert [(e.name, e.position) for e in entries("qstat_t_array_in_progress")] == [("tok_arr", n) for n in range(3)]
    assert [(e.name, e.position) for e in entries("qstat_name_digits")] == [("0012345", None)]
    assert entries("qstat_t_array_in_progress", "other-") == []
    dialect = Pbs(Commands(BatchOptions(commands="/nonexistent")), BatchOptions(), "")
    assert dialect.is_lasting(entries("qstat_cannot_ever_run")[0].reason)
    assert not dialect.is_lasting(entries("qstat_cannot_run_now")[0].reason)


NOT_REPLAYED = {
    "the fake prints only JSON": "version server_down_version empty_qstat_plain qstat_plain_table qstat_queues_table "
    "qstat_plain_finished_subjob",
    "its qstat takes only well-formed job ids": "empty_qstat_json_one_queue qstat_unknown_queue qstat_malformed_id",
    "it has no exiting state": "qsub_exiting qstat_exiting",
    "it does not watch memory, and this takes 40 s": "qsub_over_memory qstat_x_over_memory",
    "it has no -v": """qsub_variable_quotes_backslash qstat_variable_quotes_backslash qsub_variable_unbalanced_quote
        qsub_numeric_looking qstat_numeric_looking qsub_variable_trailing_backslash qstat_variable_trailing_backslash
        qsub_variable_double_quote qstat_x_variable_double_quote job_saw_variable_double_quote
        qsub_variable_single_quote qsub_variable_backslash qstat_x_variable_backslash job_saw_variable_backslash
        qsub_variable_newline_non_ascii qstat_x_variable_newline_non_ascii job_saw_variable_newline_non_ascii""",
}
FIELDS = ("Job_Name", "job_state", "substate", "queue", "Hold_Types", "Exit_status", "array_index", "Priority")


def essence(status, stdout, stderr):
    """Without dates, nodes, usage texts and the fields that the dialect neither sets nor reads."""
    if stdout.startswith("{"):
        said = json.loads(stdout)
        stdout = {"keys": sorted(said)}
        for name, queue in said.get("Queue", {}).items():
            stdout[name] = [queue[key] for key in ("queue_type", "enabled", "started")]
        for job_id, job in said.get("Jobs", {}).items():
            stdout[job_id] = {key: job.get(key) for key in FIELDS}
            stdout[job_id] |= {key: job["Resource_List"].get(key) for key in ("ncpus", "mem", "select", "walltime")}
            stdout[job_id]["comment"] = re.sub(r"\d\d:\d\d(:\d\d)?|\(pbs01[^)]*\)", "", job.get("comment", ""))
    return status, stdout, stderr.partition("usage:")[0]


def replay(pbs, case, expected):
    """A query is repeated for a while, since the recording also waited for its jobs."""
    if case["argv"][0] == "qsub" and case["exit"] == 0:
        # Real refusals use up numbers.
        pbs.set(next=int(re.match(r"\d+", case["stdout"])[0]))
    script = case.get("stdin", "").replace("sleep 8;", "sleep 0.2;")
    deadline = time.monotonic() + (10 if case["argv"][0] in ("qstat", "qselect") else 0)
    while True:
        done = pbs.run(*case["argv"], stdin=script, check=False)
        seen = essence(done.returncode, done.stdout, done.stderr)
        if seen == expected or time.monotonic() > deadline:
            return seen


def test_the_fakes_answer_as_the_real_commands_did(cases, tmp_path):
    left_out = set(" ".join(NOT_REPLAYED.values()).split())
    assert left_out < cases.keys()
    with started(tmp_path, history=False) as pbs:
        # Slow enough that only the job with a limit of 5 s meets it.
        pbs.set(speed=10, submitter="prod", prints_only_first=False)
        for name, case in cases.items():
            if name.startswith("server_back") or name == "admin_server_stop":
                pbs.set(down=name == "admin_server_stop")
            if name not in left_out and name != "admin_server_stop":
                expected = essence(case["exit"], case["stdout"], case["stderr"])
                assert replay(pbs, case, expected) == expected, name


@pytest.fixture(scope="module")
def site_calls():
    """Those recorded at a site with routing queues, ACLs and a hook: each command line, and its reply."""
    calls = [call for case in json.loads(SITE_TRANSCRIPTS.read_text())["cases"] for call in case["calls"]]
    return [(call["argv"], Reply(call["argv"][0], call["status"], call["stdout"], call["stderr"])) for call in calls]


def test_a_sites_qstat_is_read_rightly(site_calls):
    first_of_six, first_of_two, both, no_history = (reply for argv, reply in site_calls if "-x" in argv)
    assert replies.jobs(first_of_six, "").accounted_for == {"1[0]"}
    assert replies.jobs(first_of_two, "").left_out(["87.pbs", "88.pbs"]) == ["88.pbs"]
    assert [entry.record.queue for entry in replies.jobs(both, "", {"ROUTE"}).entries] == ["A", "ROUTE"]
    assert replies.jobs(no_history, "") == replies.Jobs(history_is_off=True)


def test_a_sites_refusals_are_read_rightly(site_calls):
    refusals = [reply for argv, reply in site_calls if argv[0] == "qsub" and reply.status]
    whys = [replies.submitted(reply, 1).why for reply in refusals]
    assert whys == [Why.UNKNOWN, Why.UNKNOWN, Why.AT_LIMIT, Why.UNKNOWN]


def test_the_fakes_answer_as_the_site_did(site_calls, tmp_path):
    (queues,) = (json.loads(reply.stdout)["Queue"] for argv, reply in site_calls if "-Q" in argv)
    with started(tmp_path) as pbs:
        pbs.set(queues=queues, hook={"7": "Jobs must ask for an even number of cores"}, next=87)
        pbs.run("qmgr", "-c", "set server default_queue = ROUTE")
        options = BatchOptions(commands=str(pbs.bin))
        assert Pbs(Commands(options), options, "").queues()[:2] == ["ROUTE", "A"]

        def answer(argv):
            done = pbs.run(*(re.sub(r"\.pbs$", ".pbs01", word) for word in argv), check=False)
            stdout, stderr = (text.replace("pbs01", "pbs") for text in (done.stdout, done.stderr))
            return Reply(argv[0], done.returncode, stdout, stderr)

        def places(reply):
            return [(entry.batch_id, entry.queue) for entry in replies.jobs(reply, "").entries]

        for argv, reply in site_calls:
            if argv[0] in ("qsub", "qmgr"):
                assert answer(argv) == reply
        pbs.run("qsub")
        for argv, reply in site_calls:
            if "88.pbs" in argv:
                assert places(answer(argv)) == places(reply)
        pbs.run("qmgr", "-c", "set server job_history_enable = False")
        argv, reply = site_calls[-1]
        assert answer(argv)._replace(stdout="") == reply._replace(stdout="")


@pytest.mark.parametrize(
    ("name", "usage"),
    [
        ("qstat_x_over_memory", Usage(wall_seconds=40, cpu_seconds=1, peak_memory_mb=299)),
        ("qstat_x_deleted_while_running", Usage(wall_seconds=31, cpu_seconds=0, peak_memory_mb=6)),
        ("qstat_x_walltime_kill", Usage(wall_seconds=10, cpu_seconds=0, peak_memory_mb=6)),
        ("server_back_qstat_x_job_ended_meanwhile", Usage(wall_seconds=8, cpu_seconds=0, peak_memory_mb=None)),
    ],
)
def test_usage_is_what_pbs_recorded(cases, name, usage):
    (entry,) = replies.jobs(reply_of(cases[name]), "").entries
    assert entry.record.usage == usage
