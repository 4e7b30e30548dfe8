"""Each test also runs on a real schedd, which is the judge of what it asserts."""

import classad2
import htcondor2
import pytest

GPU_LIMITS = {
    "request_gpus": "1",
    "gpus_minimum_capability": "7.5",
    "gpus_maximum_capability": "9.0",
    "gpus_minimum_memory": "8GB",
    "gpus_minimum_runtime": "12.4",
}


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        ({}, {"JobStatus": 1, "RequestCpus": 1, "RequestMemory": 128, "JobPrio": 0, "Out": "/dev/null"}),
        ({"request_memory": "2GB", "request_disk": "1.5M"}, {"RequestMemory": 2048, "RequestDisk": 1536}),
        ({"request_cpus": "Base * 2", "My.Base": "3", "priority": "1+1"}, {"RequestCpus": 6, "JobPrio": 2}),
        ({"request_cpus": "2", "My.RequestCpus": "3"}, {"RequestCpus": 3}),
        ({"hold": "true"}, {"JobStatus": 5, "HoldReasonCode": 15}),
        ({"executable": "absent", "transfer_executable": "false"}, {"Cmd": "absent"}),
        ({"accounting_group": "g", "accounting_group_user": "u"}, {"AccountingGroup": "g.u", "AcctGroup": "g"}),
        ({"use_oauth_services": "cms"}, {"OAuthServicesNeeded": "cms"}),
        ({"arguments": '''"a ""b"" 'c''d' '' 'e f'"'''}, {"Arguments": """a "b" c''''d '' e' 'f"""}),
        ({"arguments": r"a  b\""}, {"Args": 'a b"'}),
        ({"environment": "A=1;B=2 3"}, {"Environment": "A=1 B=2' '3"}),
        ({"transfer_output_files": "a, b c"}, {"TransferOutput": "a,b c"}),
        ({"transfer_output_files": '""'}, {"TransferOutput": ""}),
        (GPU_LIMITS, {"GPUsMinCapability": 7.5, "GPUsMinMemory": 8192, "GPUsMinRuntime": 12040}),
        ({"My.A": r'"a\\b"', "My.B": r'"a\nb"'}, {"A": r"a\\b", "B": r"a\nb"}),
        ({"My.A": r'"a\"b"', "My.B": r'"a\"', "My.C": r'"a\\"b"'}, {"A": 'a"b', "B": "a\\", "C": r"a\"b"}),
        ({"My.A": '"$(DOLLAR)(x) $(x) $$(z) é"', "x": "1"}, {"A": "$(x) 1 $$(z) é"}),
        ({"My.A": ""}, {"A": classad2.Value.Undefined}),
    ],
)
def test_commands_become_attributes(idle, commands, expected):
    (ad,) = idle.queued(idle.submit(commands))
    assert {name: ad.eval(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("commands", "present", "absent"),
    [
        ({}, ["TARGET.Arch ==", "TARGET.OpSys ==", "TARGET.Disk >=", "TARGET.HasFileTransfer"], ["Cpus", "GPUs"]),
        ({"requirements": 'Arch == "x" && TARGET.OpSysAndVer == "y"'}, [], ["TARGET.Arch", "TARGET.OpSys =="]),
        ({"requirements": "Memory > 1 && Cpus > 1", "request_cpus": "2"}, ["TARGET.Memory >="], ["RequestCpus"]),
        ({"requirements": "MY.Arch == 1"}, [], ["TARGET.Arch =="]),
        ({"requirements": "Extra", "My.Extra": 'TARGET.Arch == "x"'}, ["TARGET.Arch =="], []),
        ({"request_cpus": "2"}, ["TARGET.Cpus >= RequestCpus"], []),
        ({"request_gpus": "1"}, ["TARGET.GPUs >= RequestGPUs"], []),
        (GPU_LIMITS, ["countMatches(MY.RequireGPUs,TARGET.AvailableGPUs) >= RequestGPUs"], ["TARGET.GPUs"]),
        ({"My.RequestFoo": "1", "My.RequestBar": "0"}, ["TARGET.Foo >= RequestFoo"], ["Bar"]),
        ({"My.RequestFoo": "1", "requirements": "TARGET.Foo is undefined"}, [], ["RequestFoo"]),
        ({"My.RequestFoo": "1", "requirements": "Foo is undefined"}, [], ["RequestFoo"]),
        ({"My.RequestFoo": "undefined", "My.RequestBar": "false"}, ["RequestFoo"], ["RequestBar"]),
        ({"My.Requirements": "true"}, ["true"], ["TARGET"]),
    ],
)
def test_requirements_are_completed(idle, commands, present, absent):
    (ad,) = idle.queued(idle.submit(commands))
    text = str(ad.lookup("Requirements"))
    assert [clause for clause in present + absent if clause in text] == present


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ({"My.A": "1 +"}, "Parse error in expression"),
        ({"My.A": "1; B = 2"}, "Parse error in expression"),
        ({"My.A": r'strcat("a\\", "b")'}, "Parse error in expression"),
        ({"requirements": "1 +"}, "Parse error in expression"),
        ({"executable": ""}, "No 'executable' parameter"),
        ({"initialdir": "/no/such/folder"}, "No such directory: /no/such/folder"),
        ({"x509userproxy": "/no/such/proxy"}, "unable to read proxy file"),
        ({"arguments": '''"a 'b"'''}, "Unbalanced quote starting here: 'b"),
        ({"arguments": '"a " b"'}, "Unexpected characters following double-quote"),
        ({"priority": "high"}, "must eval to an integer"),
        ({"universe": "parallax"}, "I don't know about the 'parallax' universe"),
    ],
)
def test_a_bad_description_is_refused(idle, commands, message):
    with pytest.raises(htcondor2.HTCondorException, match=message):
        idle.submit(commands)
    assert idle.schedd.query() == []


def test_the_first_item_defines_the_columns(idle):
    rows = [{"x": " a, b ", "y": "1"}, {"x": "c", "z": "dropped"}, {"x": "# a comment", "y": "3"}]
    cluster = idle.submit({"My.A": '"$(x)|$(y)|$(z)|$(Process)"'}, rows=rows)
    assert idle.values(cluster, "A") == ["a, b|1||0", "c|||1"]


def test_a_job_inherits_what_only_the_first_job_sets(idle):
    rows = [{"n": "0", "memory": "500", "files": "a"}, {"n": "1", "memory": "", "files": ""}]
    cluster = idle.submit({"request_memory": "$(memory)", "transfer_output_files": "$(files)"}, rows=rows)
    assert idle.values(cluster, "RequestMemory") == [500, 500]
    assert idle.values(cluster, "TransferOutput") == ["a", "a"]


def test_count_multiplies_items(idle):
    cluster = idle.submit({"My.A": '"$(item)$(Step)"'}, rows=["a", "b"], count=2)
    assert idle.values(cluster, "A") == ["a0", "a1", "b0", "b1"]


def test_a_queue_statement_is_followed(idle):
    result = idle.schedd.submit(htcondor2.Submit('executable = /bin/true\nMy.A = "$(x)"\nqueue 2 x in (a, b)'))
    assert (result.first_proc(), result.num_procs(), result.clusterad()["Cmd"]) == (0, 4, "/bin/true")
    assert idle.values(result.cluster(), "A") == ["a", "a", "b", "b"]


def test_one_bad_item_fails_the_batch(idle):
    with pytest.raises(ValueError, match="must not contain newlines"):
        idle.submit(rows=[{"x": "a"}, {"x": "b\nc"}])
    with pytest.raises(htcondor2.HTCondorException):
        idle.submit({"My.A": "$(x)"}, rows=[{"x": "1"}, {"x": "1 +"}])
    with pytest.raises(StopIteration):
        idle.submit(rows=[])
    assert idle.schedd.query() == []
