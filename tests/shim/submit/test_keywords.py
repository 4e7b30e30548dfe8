"""No submit command of HTCondor's is ignored in silence. The list of them is the one in the bindings' own library."""

import ctypes
import itertools
from pathlib import Path

import htcondor2
import pytest
from htcondor2 import JobAction

from wmcore_lite.shim import NotSimulatedError, installed
from wmcore_lite.submit_language.keywords import is_command

# Commands that HTCondor reads in code of their own, and leaves out of its table.
OUTSIDE_THE_TABLE = """universe initialdir initial_dir iwd job_iwd requirements hold shell require_gpus RequireGPUs
    max_materialize JobMaterializeLimit disk_usage DiskUsage use_oauth_services UseOAuthServices public_input_files
    copy_to_spool skip_filechecks retry_request_disk request_cpu request_gpu request_widgets JobUniverse
    arc_resources arc_application cloud_label_names"""
# Attributes that follow from the moment or from the size of real files, and those that only the schedd adds.
VARYING = (
    *("ClusterId", "QDate", "EnteredCurrentStatus", "TransferInputSizeMB"),
    *("JobSetId", "JobStatus", "NumHolds", "JobMaterializeLimit"),
)
# Any other command is tried with 7.
VALUES = {"getenv": "PATH", "get_env": "PATH", "concurrency_limits": "a", "log": "events", "UserLog": "events"}
VALUES |= {"dagman_log": "events", "DAGManNodesLog": "events"}


class Keyword(ctypes.Structure):
    _fields_ = (("command", ctypes.c_char_p), ("attribute", ctypes.c_char_p), ("options", ctypes.c_int))


def table():
    (library,) = (Path(htcondor2.__file__).parents[1] / "htcondor.libs").glob("libcondor_utils*")
    get_submit_keywords = ctypes.CDLL(library)._Z19get_submit_keywordsv
    get_submit_keywords.restype = ctypes.POINTER(Keyword)
    return list(itertools.takewhile(lambda row: row.command, get_submit_keywords()))


def test_every_command_in_htcondors_table_is_known():
    commands = [row.command.decode() for row in table()]
    assert len(commands) > 200
    assert [name for name in (*commands, *OUTSIDE_THE_TABLE.split()) if not is_command(name)] == []
    assert not is_command("my_own_macro")


def ad_with(commands):
    schedd = htcondor2.Schedd()
    description = {"executable": "/bin/true", "My.DESIRED_Sites": '"T3_Nowhere"'} | commands
    result = schedd.submit(htcondor2.Submit(description))
    schedd.act(JobAction.Remove, result.cluster())
    schedd.act(JobAction.RemoveX, result.cluster())
    ad = result.clusterad()
    return {name.lower(): repr(ad.lookup(name)) for name in ad if name not in VARYING}


def effects(spellings):
    """For each spelling, the names of the attributes that it changes."""
    plain = ad_with({})
    found = {}
    for spelling in spellings:
        try:
            ad = ad_with({spelling: VALUES.get(spelling, "7")})
        except htcondor2.HTCondorException:
            found[spelling] = "refused"
        except NotSimulatedError:
            continue
        else:
            changed = {name for name in ad if ad[name] != plain.get(name)}
            found[spelling] = sorted(changed)
    return found


@pytest.mark.real
def test_each_command_has_its_real_effect_or_says_that_it_is_not_simulated(idle_condor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spellings = {name.decode() for row in table() for name in (row.command, row.attribute) if name}
    # The shim runs an image where it lies, and so lacks the attributes of its transfer.
    left_out = {"executable", "shell", "container_image", "ContainerImage"}
    spellings = sorted(spellings.union(OUTSIDE_THE_TABLE.split()) - left_out)
    with installed():
        simulated = effects(spellings)
    assert len(simulated) > 250
    real = effects(simulated)
    assert {name: (effect, real[name]) for name, effect in simulated.items() if effect != real[name]} == {}
