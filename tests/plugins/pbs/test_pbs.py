"""The PBS dialect's choices, on the fake commands, and replies that no transcript shows."""

import json

import msgspec
import pytest

from tests.plugins.pbs.fake_pbs.cluster import CORES, QUEUES, started
from wmcore_lite.errors import SchedulerError
from wmcore_lite.parameters.resources import Resources
from wmcore_lite.plugin import Limit, Status
from wmcore_lite_plugins.batch.commands import Commands, Reply
from wmcore_lite_plugins.batch.dialect import ArrayRequest, Change, Why
from wmcore_lite_plugins.batch.options import BatchOptions
from wmcore_lite_plugins.pbs import replies
from wmcore_lite_plugins.pbs.dialect import Pbs

FNAL, CERN, DESY = QUEUES
WHOLE_NODE = Resources(CORES, CORES, CORES, False, 2000, 0, 90, 90)


@pytest.fixture
def pbs(tmp_path):
    """Only DESY starts jobs."""
    with started(tmp_path) as cluster:
        for queue in (FNAL, CERN):
            cluster.run("qmgr", "-c", f"set queue {queue} started = False")
        yield cluster


@pytest.fixture
def dialect(pbs):
    options = BatchOptions(commands=str(pbs.bin))
    return Pbs(Commands(options), options, "our-")


def submit(dialect, *queues, name="our-1", count=1, script="sleep 60\n", **changes):
    resources = msgspec.structs.replace(WHOLE_NODE, **changes)
    request = ArrayRequest(name=name, script=script, count=count, queues=queues, priority=-1023, resources=resources)
    return dialect.submit(request)


def waiting(dialect):
    return [entry for entry in dialect.listing() if entry.status is Status.PENDING]


def test_sites_are_enabled_queues_with_the_default_first_and_doubtful_ones_last(pbs, dialect):
    pbs.set_queue("route", queue_type="Route", route_destinations=FNAL)
    pbs.set_queue("A_private", acl_user_enable="True", acl_users="someone_else")
    pbs.set_queue(CERN, enabled="False")
    assert dialect.queues() == [DESY, "route", "A_private", FNAL]
    pbs.run("qmgr", "-c", "set server default_queue = route")
    assert dialect.queues() == ["route", DESY, "A_private", FNAL]
    (pbs.bin / "qmgr").unlink()
    assert dialect.queues()[0] == "route"


def test_the_identity_is_the_servers_name_or_unknown(pbs, dialect):
    with pbs.outage():
        assert dialect.identity() is None
    assert dialect.identity() == "the PBS server pbs01"


def test_resources_and_priority_reach_qsub(pbs, dialect):
    # The fake has no GPUs, as a stock PBS has none.
    assert submit(dialect, FNAL, gpus=2).why is Why.BAD_JOB
    assert "-p -1023 -l select=1:ncpus=8:mem=2000mb:ngpus=2 -l walltime=01:30:00" in " ".join(*pbs.calls("qsub"))


def test_no_line_of_the_script_is_a_directive(pbs, dialect):
    script = "echo '\n#PBS -h\n'\n"
    pbs.run("qsub", "-N", "our-0", "-q", FNAL, stdin=script)
    submit(dialect, FNAL, script=script)
    assert [entry.status for entry in dialect.listing()] == [Status.HELD, Status.PENDING]


def test_only_jobs_in_a_barred_queue_are_moved(pbs, dialect):
    submit(dialect, FNAL)
    submit(dialect, FNAL, count=2)
    submit(dialect, CERN)
    assert dialect.edit(waiting(dialect), Change(queues=[CERN])) == []
    assert pbs.calls("qmove") == [[CERN, "1.pbs01", "2[].pbs01"]]
    assert {entry.queue for entry in dialect.listing()} == {CERN}


def test_a_begun_array_takes_a_priority_but_no_move(pbs, dialect):
    _, *rest = submit(dialect, DESY, count=3)
    submit(dialect, DESY)
    assert dialect.edit(waiting(dialect), Change(priority=-5)) == []
    assert pbs.get("jobs")["1[].pbs01"]["Priority"] == -5
    assert dialect.edit(waiting(dialect), Change(queues=[FNAL])) == rest


def test_an_edit_reaches_every_waiting_subjob(dialect):
    submit(dialect, FNAL, count=2)
    assert dialect.edit(waiting(dialect), Change(resources=WHOLE_NODE.changed(cores=2))) == []
    assert [entry.cores for entry in dialect.listing()] == [2, 2]


def test_only_queued_single_jobs_are_held(pbs, dialect):
    ids = submit(dialect, DESY) + submit(dialect, FNAL) + submit(dialect, FNAL, count=2)
    dialect.hold(ids)
    assert pbs.calls("qhold") == [["2.pbs01"]]
    dialect.release(ids)
    assert [entry.batch_id for entry in waiting(dialect)] == ids[1:]


def test_an_array_is_never_deleted_whole(pbs, dialect):
    dialect.cancel(submit(dialect, FNAL, count=2))
    assert pbs.calls("qdel") == [["1[0].pbs01", "1[1].pbs01"]]


def test_a_job_that_cannot_be_deleted_spares_no_other(pbs, dialect, caplog):
    ids = submit(dialect, FNAL) + submit(dialect, FNAL)
    pbs.set(undeletable=ids[:1])
    dialect.cancel(ids)
    assert [entry.batch_id for entry in dialect.listing()] == ids[:1]
    assert "could not connect to MOM" in caplog.text
    with pytest.raises(SchedulerError):
        replies.complaints(Reply("qdel", 1, "", "qdel: authentication failed"), ids)


@pytest.mark.parametrize("history", ["True", "False"])
def test_every_id_is_accounted_for(pbs, dialect, history):
    pbs.run("qmgr", "-c", f"set server job_history_enable = {history}")
    live, silent, *deleted = (submit(dialect, FNAL)[0] for _ in range(4))
    dialect.cancel([silent, *deleted])
    pbs.set(passed_over=[silent])
    records = dialect.records(["98.pbs01", live, silent, *deleted, "99.pbs01"], None)
    assert list(records.found) == (deleted if history == "True" else [])
    assert records.unproven == {live, silent}


def test_a_listing_that_leaves_a_job_out_raises(pbs, dialect):
    submit(dialect, FNAL)
    pbs.set(passed_over=submit(dialect, FNAL))
    with pytest.raises(SchedulerError, match=r"says nothing of 2\.pbs01"):
        dialect.listing()


def test_no_other_users_job_is_asked_for(pbs, dialect):
    ours = submit(dialect, FNAL) + submit(dialect, FNAL, count=2)
    pbs.set(submitter="someone_else")
    submit(dialect, FNAL, count=500)
    assert [entry.batch_id for entry in dialect.listing()] == ours
    assert [call for call in pbs.calls("qstat") if "-Q" not in call] == [
        ["-f", "-F", "json", "-E", "-t", "1.pbs01", "2[].pbs01"]
    ]


def listed(**fields):
    jobs = {"1.s": {"Job_Name": "our-1", "job_state": "F", "queue": "q"} | fields, "2.s": {"Job_Name": 7}}
    (entry,) = replies.jobs(Reply("qstat", 0, json.dumps({"pbs_version": "23", "Jobs": jobs}), ""), "our-").entries
    return entry


def test_states_and_endings_from_the_manual():
    assert (listed(job_state="Z").status, listed(job_state="Z").record) == (Status.UNKNOWN, None)
    assert listed(job_state="S").status is Status.SUSPENDED
    assert not listed(job_state="H", Hold_Types="s").by_person
    assert listed(Exit_status=-27).record.limit is Limit.MEMORY
    assert listed(Exit_status=265).record.signal == 9
    assert all(listed(Exit_status=code).record.site_fault for code in (-1, -3, -10, -14, -17, -20, -30))
    assert not any(listed(Exit_status=code).record.site_fault for code in (-19, -24, -28, -29, 1, 271))


def test_an_odd_field_leaves_the_listing_readable():
    entry = listed(Exit_status="3", comment=True, Hold_Types=0, Resource_List={"ncpus": "all"}, Variable_List="A=1")
    assert (entry.record.exit_code, entry.cores) == (3, None)


@pytest.mark.parametrize(
    "text",
    ["", "{}", "[]", '{"pbs_version": "23", "Jobs": {', '{"pbs_version": 1, "Jobs": {"1": {"Job_Name": "our-"}}}'],
)
def test_a_garbled_listing_raises(text):
    with pytest.raises(SchedulerError, match="cannot be read"):
        replies.jobs(Reply("qstat", 0, text, ""), "our-")


@pytest.mark.parametrize(
    ("status", "stdout", "stderr"),
    [
        (0, "", ""),
        (0, "1[].s\n", ""),
        (1, "", ""),
        (1, "", "qsub: End of File"),
        (183, "", "qsub: Protocol error"),
        (-9, "", ""),
        (1, "1.s\n", "qsub: Unknown queue"),
    ],
)
def test_a_submit_that_may_have_queued_is_no_rejection(status, stdout, stderr):
    with pytest.raises(SchedulerError):
        replies.submitted(Reply("qsub", status, stdout, stderr), 1)


def test_a_hook_that_speaks_of_a_connection_is_no_outage():
    reply = Reply("qsub", 32, "Welcome to the cluster\n", "qsub: cannot connect to server of licences")
    assert replies.submitted(reply, 1).why is Why.UNKNOWN
