"""The old `Credd`."""

import os
import time
from typing import Any

import htcondor2

from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.legacy.errors import HTCondorIOError, missing_attribute, raised_as
from wmcore_lite.shim.legacy.expressions import as_current

_UNSIMULATED = """
    add_password add_user_service_cred check_user_service_creds delete_password delete_user_service_cred location
    query_password query_user_service_cred
"""

# When each credential was stored, by config file, type and user. Each simulated pool has its own config file.
_stored_at: dict[tuple[str | None, int, str | None], int] = {}


class Credd:
    """A handle on the daemon that keeps users' credentials."""

    def __init__(self, ad: Any = None) -> None:
        self._location = as_current(ad)

    def __getattr__(self, name: str) -> Any:
        raise missing_attribute("Credd", name, _UNSIMULATED)

    def add_user_cred(self, credtype: int, credential: bytes | None, user: str = "") -> None:
        with raised_as(HTCondorIOError):
            self._daemon().add_user_cred(htcondor2.CredType(int(credtype)), credential, user or None)

    def query_user_cred(self, credtype: int, user: str = "") -> Any:
        with raised_as(HTCondorIOError):
            return self._daemon().query_user_cred(htcondor2.CredType(int(credtype)), user or None)

    def delete_user_cred(self, credtype: int, user: str = "") -> None:
        with raised_as(HTCondorIOError):
            self._daemon().delete_user_cred(htcondor2.CredType(int(credtype)), user or None)

    def _daemon(self) -> Any:
        try:
            return htcondor2.Credd(self._location)
        except NotSimulatedError:
            return _SimulatedCredd()


class _SimulatedCredd:
    """The credd of a simulated pool. Its jobs need no credentials, so it keeps only the time of each."""

    def add_user_cred(self, credtype: int, credential: bytes | None, user: str | None) -> None:
        _stored_at[_key(credtype, user)] = int(time.time())

    def query_user_cred(self, credtype: int, user: str | None) -> int | None:
        return _stored_at.get(_key(credtype, user))

    def delete_user_cred(self, credtype: int, user: str | None) -> None:
        _stored_at.pop(_key(credtype, user), None)


def _key(credtype: int, user: str | None) -> tuple[str | None, int, str | None]:
    return os.environ.get("CONDOR_CONFIG"), credtype, user
