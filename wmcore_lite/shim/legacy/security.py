"""The old `SecMan`."""

from typing import Any, Self

import classad2
import htcondor2

from wmcore_lite.shim.legacy.errors import (
    HTCondorEnumError,
    HTCondorIOError,
    HTCondorValueError,
    missing_attribute,
    raised_as,
)
from wmcore_lite.shim.legacy.expressions import ClassAd

_FIRST_LEVEL = 60020
_LEVELS = (
    *("READ", "WRITE", "NEGOTIATOR", "ADMINISTRATOR", "OWNER", "CONFIG", "DAEMON"),
    *("ADVERTISE_STARTD", "ADVERTISE_SCHEDD", "ADVERTISE_MASTER"),
)
# The commands that do nothing but test a level of access.
_COMMANDS = {60011: "DC_NOP"} | {number: f"DC_NOP_{level}" for number, level in enumerate(_LEVELS, _FIRST_LEVEL)}


class SecMan:
    """The security settings of a client. A simulated pool lets everybody do everything, so they have no effect."""

    def __getattr__(self, name: str) -> Any:
        raise missing_attribute("SecMan", name, "setToken")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        pass

    def ping(self, ad: Any, command: str | int = "DC_NOP") -> Any:
        """A daemon that answers a query is taken to allow the command."""
        number = _number_of(command)
        address = ad
        if not isinstance(ad, str):
            address = ad.get("MyAddress")
        if not address:
            raise HTCondorValueError("Daemon address not specified.")
        with raised_as(HTCondorIOError):
            _query(address, is_schedd=_is_schedd(ad))
        return ClassAd({"AuthCommand": number, "AuthorizationSucceeded": True, "ConnectSinful": address})

    def getCommandString(self, command_int: int) -> str:
        return _COMMANDS[_number_of(command_int)]

    def invalidateAllSessions(self) -> None:
        pass

    def setConfig(self, key: str, value: str) -> None:
        pass

    def setGSICredential(self, filename: str) -> None:
        pass

    def setPoolPassword(self, new_pass: str) -> None:
        pass

    def setTag(self, tag: str) -> None:
        pass


def _number_of(command: str | int) -> int:
    for number, name in _COMMANDS.items():
        if command in (number, name, name.removeprefix("DC_NOP_")):
            return number
    raise HTCondorEnumError("Unable to determine DaemonCore command value")


def _is_schedd(location: Any) -> bool:
    if isinstance(location, str):
        return bool(location == htcondor2.Collector().locate(htcondor2.DaemonType.Schedd)["MyAddress"])
    return bool(location.get("MyType") == "Scheduler")


def _query(address: str, *, is_schedd: bool) -> None:
    if is_schedd:
        location = classad2.ClassAd({"MyAddress": address, "CondorVersion": htcondor2.version()})
        htcondor2.Schedd(location).query("false", ["ProcId"])
    else:
        htcondor2.Collector(address).query(htcondor2.AdType.Schedd, "false", ["Name"])
