"""The submit commands about a job's files: its logs, its streams, what is transferred, and its credentials."""

import os
from pathlib import Path

from wmcore_lite.shim.common import ads, identity
from wmcore_lite.shim.common.ads import literal
from wmcore_lite.shim.common.errors import NotSimulatedError, bad_description
from wmcore_lite.shim.submit.values import NO_FILE, Commands, Translation, absolute, flag, initial_folder
from wmcore_lite.submit_language import quoting

_STREAMS = {"input": "In", "output": "Out", "error": "Err"}
_FILE_LISTS = {"transfer_input_files": "TransferInput", "transfer_output_files": "TransferOutput"}
_SHOULD_TRANSFER = {"YES": "YES", "TRUE": "YES", "NO": "NO", "FALSE": "NO", "IF_NEEDED": "IF_NEEDED"}
_WHEN_TO_TRANSFER = ("ON_EXIT", "ON_EXIT_OR_EVICT", "ON_SUCCESS")
STREAM_COMMANDS = tuple(prefix + key for key in _STREAMS for prefix in ("", "transfer_", "stream_"))
TRANSFER_COMMANDS = ("should_transfer_files", "when_to_transfer_output", *_FILE_LISTS)


def logs(commands: Commands, cwd: Path) -> Translation:
    for key, name in (("log", "UserLog"), ("dagman_log", "DAGManNodesLog")):
        if key in commands:
            yield name, literal(absolute(commands[key], initial_folder(commands, cwd)))


def streams(commands: Commands, _cwd: Path) -> Translation:
    for key, name in _STREAMS.items():
        path = commands.get(key, NO_FILE)
        if key in commands:
            yield name, literal(path)
        if path != NO_FILE and flag(commands, f"transfer_{key}", True):
            yield f"Stream{name}", literal(flag(commands, f"stream_{key}", False))
        else:
            yield f"Transfer{name}", "false"


def transfer(commands: Commands, _cwd: Path) -> Translation:
    should = _should_transfer(commands)
    yield "ShouldTransferFiles", literal(should)
    if should != "NO":
        yield "WhenToTransferOutput", literal(_when_to_transfer(commands))
    for key, name in _FILE_LISTS.items():
        if key not in commands:
            continue
        if "://" in commands[key]:
            raise NotSimulatedError(f"A URL in {key}")
        files = quoting.file_list(commands[key].strip('"'))
        if files and should == "NO":
            raise bad_description(
                f'you specified files you want Condor to transfer via "{key}", but you disabled should_transfer_files.'
            )
        yield name, literal(",".join(files))


def _when_to_transfer(commands: Commands) -> str:
    given = commands.get("when_to_transfer_output", "ON_EXIT")
    when = given.upper().replace("NEVER", "ON_EXIT")
    if when not in _WHEN_TO_TRANSFER:
        raise bad_description(f"invalid value ({given}) for WhenToTransferOutput.")
    return when


def _should_transfer(commands: Commands) -> str:
    also_at_eviction = _when_to_transfer(commands) == "ON_EXIT_OR_EVICT"
    given = commands.get("should_transfer_files", "YES" if also_at_eviction else "IF_NEEDED")
    should = _SHOULD_TRANSFER.get(given.upper())
    if should is None:
        raise bad_description(f"invalid value ({given}) for ShouldTransferFiles.")
    when = commands.get("when_to_transfer_output", "NEVER").upper()
    if (should == "NO" and when != "NEVER") or (should == "IF_NEEDED" and also_at_eviction):
        raise bad_description(
            f'"when_to_transfer_output = {when}" and "should_transfer_files = {should}" are incompatible.'
        )
    return should


def credentials(commands: Commands, cwd: Path) -> Translation:
    proxy = commands.get("x509userproxy")
    if not proxy and flag(commands, "use_x509userproxy", False):
        proxy = os.environ.get("X509_USER_PROXY", f"/tmp/x509up_u{os.getuid()}")
    if proxy:
        yield "x509userproxy", literal(absolute(proxy, initial_folder(commands, cwd)))
    if "use_oauth_services" in commands:
        services = sorted(ads.string_list(commands["use_oauth_services"]))
        yield "OAuthServicesNeeded", literal(",".join(services))
    if "accounting_group" in commands:
        yield "AcctGroup", literal(commands["accounting_group"])
    if "accounting_group" in commands or "accounting_group_user" in commands:
        user = commands.get("accounting_group_user", identity.owner())
        yield "AcctGroupUser", literal(user)
        yield "AccountingGroup", literal(".".join(filter(None, (commands.get("accounting_group"), user))))
