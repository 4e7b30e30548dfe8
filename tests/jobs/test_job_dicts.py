import pytest

from tests.command import lines


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ({"requestName": "w", "taskName": "t"}, {"request_name": "w", "task_name": "t"}),
        ({"taskType": "merge"}, {"task_type": "Merge"}),
        ({"NUMBER_OF_CORES": 4}, {"numberOfCores": 4}),
        ({"numberOfCores": " 4 ", "wf_priority": "-5"}, {"numberOfCores": 4, "wf_priority": -5}),
        ({"numberOfCores": 4.0, "number_of_cores": "4"}, {"numberOfCores": 4}),
        ({"estimatedMemoryUsage": "2.5e3"}, {"estimatedMemoryUsage": 2500}),
        ({"resizeJob": "True", "allowOpportunistic": 1}, {"resizeJob": True, "allowOpportunistic": True}),
        ({"possibleSites": "T2_B, T1_A,T2_B,"}, {"possibleSites": ["T1_A", "T2_B"]}),
        ({"arguments": "a 'b c' \"\""}, {"arguments": ["a", "b c", ""]}),
        ({"arguments": [1], "environment": {"N": 2}}, {"arguments": ["1"], "environment": {"N": "2"}}),
        ({"gpuRequirements": '{"GPUMemoryMB": "8000"}'}, {"gpuRequirements": {"GPUMemoryMB": 8000}}),
        ({"scramArch": "el8_amd64_gcc12"}, {"scramArch": ["el8_amd64_gcc12"]}),
        ({"possibleSites": None, "numberOfCores": None, "executable": None, "mask": None}, {}),
        ({"request_name": "", "numberOfCores": ""}, {}),
        ({"estimatedJobTime": 0, "estimatedMemoryUsage": 0, "estimatedDiskUsage": 0, "scramArch": []}, {}),
        ({"requiresGPU": "forbidden", "task_type": "Processing", "numberOfCores": 1, "resizeJob": False}, {}),
        ({"userDN": "/CN=a", "Status": "Idle"}, {"userdn": "/CN=a"}),
    ],
    ids=lambda job: "+".join(job) or "absent",
)
def test_another_spelling_is_the_same_job(wmlite, typed, meant):
    assert wmlite.render(**typed) == wmlite.render(**meant)
    report = wmlite.add(lines({"id": 1} | meant, {"ID": "1"} | typed))
    assert (report["added"], report["known"], report["stderr"]) == (1, 1, "")


@pytest.mark.parametrize(
    ("field", "bad", "problem"),
    [
        *(("id", bad, "whole number") for bad in (0, -1, 1.5, 2**63)),
        *(("id", bad, "plain number") for bad in (True, "one", [1])),
        ("possibleSites", [], "empty"),
        ("possibleSites", " ", "empty"),
        ("possibleSites", "T1_A T2_B", "site name"),
        ("possibleSites", "T1_A;T2_B", "site name"),
        ("possibleSites", [["T1_A"]], "site name"),
        ("numberOfCores", 0, "from 1 to 10,000"),
        ("numberOfCores", 10_001, "from 1 to 10,000"),
        ("minCores", 2, "more than numberOfCores"),
        ("estimatedMemoryUsage", "2GB", "no unit"),
        ("estimatedMemoryUsage", "2,000", "separator"),
        ("estimatedJobTime", -1, "seconds"),
        ("resizeJob", "maybe", "true or false"),
        ("requiresGPU", True, "required, optional or forbidden"),
        ("gpuRequirements", {"CUDACapabilities": ["sm_80"]}, "CUDA version"),
        ("scramArch", "el8_sparc_gcc12", "amd64"),
        ("request_name", "a\x00b", "cannot carry"),
        ("request_name", "$$(Cpus)", "would expand"),
        ("arguments", ["$(DOLLAR)"], "would expand"),
        ("arguments", "it's", "quotation"),
        ("environment", {"A B": "c"}, "variable name"),
        ("environment", {"WMLITE_SITE": "x"}, "set by the agent"),
        ("input_files", ["a,b"], "comma"),
        ("output_files", ["../x"], "outside"),
        ("executable", "run\\", "backslash"),
        ("jobExtraMatchRequirements", "true) || (true", "one ClassAd expression"),
        ("jobExtraMatchRequirements", "(" * 51 + "1" + ")" * 51, "nested more than 50"),
        ("jobExtraMatchRequirements", "1+" * 2000 + "1", "longer than 4,000"),
        ("name", "x" * 100_001, "longer than 100,000"),
        ("arguments", ["x"] * 10_001, "more than 10,000"),
    ],
    ids=lambda part: ascii(part)[:30],
)
def test_a_bad_value_is_refused_with_its_place_and_field(wmlite, field, bad, problem):
    result = wmlite("render", "--json", wmlite.write(lines({"id": 1}, {"id": 2, field: bad})))
    job = "" if field == "id" else " job 2:"
    assert (result.exit_code, result.stdout.count("WMAgent_JobID")) == (1, 1)
    assert f"jobs.jsonl:2:{job} {field}: " in result.stderr
    assert problem in result.stderr


@pytest.mark.parametrize(
    ("job", "field"),
    [
        ({"requestName": "a", "request_name": "b"}, "request_name"),
        ({"sandbox": "s.tar.bz2", "arguments": ["x"]}, "arguments"),
    ],
)
def test_keys_that_contradict_each_other_are_refused(wmlite, job, field):
    assert [refusal["field"] for refusal in wmlite.add(lines({"id": 1} | job))["refusals"]] == [field]


def test_values_at_the_limits_go_in(wmlite):
    job = {"id": 2**63 - 1, "numberOfCores": 10_000, "name": "x" * 100_000, "arguments": ["x"] * 10_000}
    assert wmlite.add(lines(job))["status"] == 0
    assert wmlite.stored_ids() == [2**63 - 1]


def test_an_unknown_key_draws_one_warning_with_the_nearest_key(wmlite):
    report = wmlite.add(lines(*({"id": number, "numberOfCore": 4, "userdn": "/CN=a"} for number in (1, 2, 3))))
    (warning,) = report["stderr"].splitlines()
    assert (report["status"], report["added"]) == (0, 3)
    assert "'numberOfCore'" in warning
    assert "did you mean numberOfCores?" in warning


@pytest.mark.parametrize(
    ("key", "hint"),
    [
        ("request_cpus", "; did you mean numberOfCores?"),
        ("cores", "; did you mean numberOfCores?"),
        ("memory", "; did you mean estimatedMemoryUsage? It is in MB."),
        ("RequestMemroy", "; did you mean estimatedMemoryUsage? It is in MB."),
        ("time", "; did you mean estimatedJobTime? It is in seconds."),
        ("command", "; did you mean executable? It is a path, and the rest of a command goes in arguments."),
        ("siteWhitelist", "; did you mean possibleSites? It lists the sites where the job may run."),
        ("request_id", ""),
        ("colour", ""),
    ],
)
def test_another_systems_word_draws_the_key_that_means_the_same(wmlite, key, hint):
    assert (
        wmlite.add(lines({"id": 1, key: 4}))["stderr"] == f"wmlite: warning: unknown key {key!r} has no effect{hint}\n"
    )


def test_a_job_without_sites_may_run_at_every_configured_site_and_names_match_in_any_case(wmlite):
    wmlite.configure('[backends.main]\nplugin = "sim"\n[sites.T2_B]\n[sites.T1_A]\n')
    wmlite.add(lines({"id": 1}, {"id": 2, "possibleSites": ["t1_a", "T3_C"]}))
    assert [job["sites"] for job in wmlite.stored()] == [["T1_A", "T2_B"], ["T1_A", "T3_C"]]


def test_relative_paths_start_at_the_job_file(wmlite):
    job = wmlite.render(executable="bin/../run.sh", cache_dir="out", input_files=["data/", "/a", "root://host//b"])
    assert (job["executable"], job["initialdir"]) == (f"{wmlite.folder}/run.sh", f"{wmlite.folder}/out")
    assert job["transfer_input_files"] == f"{wmlite.folder}/data/,/a,root://host//b"


def test_paths_on_standard_input_start_at_the_current_folder(wmlite, monkeypatch):
    monkeypatch.chdir(wmlite.folder)
    result = wmlite("render", "-", stdin=lines({"id": 1, "executable": "run.sh"}))
    assert f"executable = {wmlite.folder}/run.sh" in result.stdout.splitlines()
