"""A state folder of each released format opens whole, and its jobs go on."""

import contextlib
import csv
import json
import sqlite3
import tarfile
from pathlib import Path

import classad2
import htcondor2
import pytest

from tests.desk import CERN, DESY, FNAL, Desk
from tests.formats.make import MADE_IN
from tests.plugins.slurm.scripted_slurm import HEADER, Scripted
from wmcore_lite.locks import file_lock
from wmcore_lite.shim import installed
from wmcore_lite.store import migrations

FORMATS = sorted(folder.name for folder in Path(__file__).parent.glob("v*"))
BACKENDS = ("sim", "local", "htcondor", "slurm")
AFTERWARDS = {4: "succeeded", 5: "succeeded", 6: "succeeded", 7: "succeeded", 8: "waiting", 9: "waiting", 10: "killed"}


@pytest.fixture(params=FORMATS)
def version(request):
    return request.param


def unpack(version, backend, desk):
    """Returns what the release reported, and what its scheduler held."""
    with tarfile.open(Path(__file__).parent / version / f"{backend}.tar.xz") as archive:
        archive.extractall(desk.folder, filter="data")
    return json.loads((desk.folder / "expected.json").read_text())


def holds(now, then):
    """Whether a report still has all that it had. Later releases may add keys."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def schema(folder):
    with contextlib.closing(sqlite3.connect(folder / "state.db")) as database:
        return sorted(database.execute("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL"))


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_report_is_as_the_release_gave_it(version, backend, tmp_path):
    desk = Desk(tmp_path)
    for command, then in unpack(version, backend, desk)["reports"].items():
        now = desk.json(*command.split())
        assert holds(now, then), (command, now, then)
    assert desk.json("status")["edits"] == [{"workflow": "skim", "task": None, "overrides": {"memory_mb": 2048}}]


def test_a_migrated_database_has_the_schema_of_a_new_one(version, tmp_path):
    old, new = Desk(tmp_path / "old"), Desk(tmp_path / "new")
    unpack(version, "sim", old)
    old.wmlite("status")
    new.wmlite("init")
    assert schema(old.state) == schema(new.state)


def test_a_database_is_not_migrated_under_its_running_poller(version, tmp_path):
    desk = Desk(tmp_path)
    unpack(version, "sim", desk)
    before = schema(desk.state)
    with file_lock(desk.state / "poller.lock", 0):
        assert "poller of an older release" in desk.wmlite("status", status=2).stderr
    assert schema(desk.state) == before


def test_a_step_added_to_the_migrations_is_all_that_a_new_format_needs(version, tmp_path, monkeypatch):
    def add_a_table(database):
        database.execute("CREATE TABLE trial (id INTEGER)")

    desk = Desk(tmp_path)
    unpack(version, "sim", desk)
    monkeypatch.setattr(migrations, "STEPS", (*migrations.STEPS, add_a_table))
    for _ in range(2):
        assert len(desk.jobs()) == 10
    assert "trial" in dict(schema(desk.state))


@pytest.mark.parametrize("backend", ["sim", "local"])
def test_the_built_in_schedd_goes_on(version, backend, tmp_path):
    desk = Desk(tmp_path)
    unpack(version, backend, desk)
    # Queued jobs name their folders in full, and the fixture was made elsewhere.
    with contextlib.closing(sqlite3.connect(desk.state / f"backends/main/{backend}/schedd.sqlite")) as queue, queue:
        for table, column in (("clusters", "shared"), ("jobs", "own")):
            queue.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (str(MADE_IN), str(tmp_path)))
    desk.run(status=1)
    assert desk.jobs("state").items() >= AFTERWARDS.items()
    desk.wmlite("site", "unset", CERN, DESY)
    desk.wmlite("edit", "--workflow", "reco", "--sites", FNAL)
    desk.run(status=1)
    assert [desk.jobs("state", "attempts")[number] for number in range(4, 10)] == [("succeeded", 1)] * 6
    desk.wmlite("check")


def queue_again(ads):
    """Puts the recorded batch jobs in the shim under their old ids."""
    schedd = htcondor2.Schedd()
    for cluster in range(1, max(ad["ClusterId"] for ad in ads) + 1):
        members = sorted((ad for ad in ads if ad["ClusterId"] == cluster), key=lambda ad: ad["ProcId"])
        if not members:
            schedd.submit(htcondor2.Submit({"executable": "/bin/true", "hold": "true"}))
            continue
        names = [name for name in members[0] if name not in ("ClusterId", "ProcId")]
        description = {"executable": "/bin/true"} | {f"My.{name}": f"$({name}_)" for name in names}
        rows = [{f"{name}_": repr(classad2.ClassAd(ad).lookup(name)) for name in names} for ad in members]
        schedd.submit(htcondor2.Submit(description), itemdata=iter(rows))


def test_htcondor_goes_on(version, tmp_path):
    with installed(runtime="30") as pool:
        desk = Desk(tmp_path, pool)
        queue_again(unpack(version, "htcondor", desk)["scheduler"])
        desk.wmlite("site", "normal", DESY)
        assert desk.jobs("state")[5] == "pending"
        ads = htcondor2.Schedd().query("WMAgent_JobID == 5", ["DESIRED_Sites"])
        assert [ad["DESIRED_Sites"] for ad in ads] == [f"{FNAL},{DESY}"]
        pool.add_site(FNAL, 8)
        pool.add_site(DESY, 8)
        desk.until_states(AFTERWARDS | {8: "succeeded"})
        assert [desk.jobs("attempts")[number] for number in range(4, 9)] == [1] * 5


def test_queued_jobs_keep_their_resources_with_no_edit(version, tmp_path):
    with installed(runtime="30") as pool:
        desk = Desk(tmp_path, pool)
        queue_again(unpack(version, "htcondor", desk)["scheduler"])
        desk.cycle()
        assert desk.calls("edit") == 0
        desk.wmlite("edit", "--workflow", "skim", "--clear")
        ads = htcondor2.Schedd().query("WMAgent_JobID == 5", ["OriginalMemory", "OriginalCpus"])
        assert [(ad["OriginalMemory"], ad.get("OriginalCpus")) for ad in ads] == [(1000, None)]


def as_squeue_prints(recorded):
    """The recorded queue, in the columns that the plugin asks for."""
    not_recorded = {"NODELIST": "", "TIME": "0:00", "TIME_LIMIT": "UNLIMITED"}
    jobs = [not_recorded | job for job in csv.DictReader(recorded.splitlines(), delimiter="|")]
    rows = ["|".join(job[column] for column in HEADER.split("|")) for job in jobs]
    return "\n".join([HEADER, *rows, ""])


@pytest.mark.parametrize("only_the_database", [False, True])
def test_slurm_goes_on(version, tmp_path, monkeypatch, only_the_database):
    desk = Scripted(tmp_path)
    desk.answer("sinfo", f"echo {FNAL}* {CERN} {DESY}")
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    listing = as_squeue_prints(unpack(version, "slurm", desk)["scheduler"])
    if only_the_database:
        (desk.state / "backends").rename(tmp_path / "elsewhere")
    (tmp_path / "listing").write_text(listing)
    desk.answer("squeue", f"cat {tmp_path}/listing")
    before = desk.jobs("state", "batch_id")
    desk.cycle()
    desk.wmlite("check")
    assert desk.jobs("state", "batch_id") == before
    (tmp_path / "listing").write_text(listing.replace("PENDING", "COMPLETED").replace("RUNNING", "COMPLETED"))
    desk.cycle()
    assert desk.jobs("state").items() >= AFTERWARDS.items()
    assert not (tmp_path / "script").exists()
