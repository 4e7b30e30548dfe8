"""The names under which the simulated pool and its one user appear."""

import functools
import os
import pwd
from typing import Any

import classad2
import htcondor2

# `.invalid` never resolves, so real code that is handed these reaches nothing.
DOMAIN = "shim.invalid"
SCHEDD_NAME = f"schedd.{DOMAIN}"
_COLLECTOR_NAME = f"collector.{DOMAIN}"
SCHEDD_ADDRESS = f"<{SCHEDD_NAME}:9618>"


@functools.cache
def owner() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return "nobody"


def user() -> str:
    return f"{owner()}@{DOMAIN}"


def versions() -> dict[str, str]:
    return {"CondorVersion": htcondor2.version(), "CondorPlatform": htcondor2.platform()}


def schedd_location(name: str | None = None) -> Any:
    names = {"Name": name or SCHEDD_NAME, "Machine": SCHEDD_NAME, "MyAddress": SCHEDD_ADDRESS}
    return classad2.ClassAd({"MyType": "Scheduler", **names, **versions()})


def collector_location() -> Any:
    names = {"Name": _COLLECTOR_NAME, "Machine": _COLLECTOR_NAME, "MyAddress": f"<{_COLLECTOR_NAME}:9618>"}
    return classad2.ClassAd({"MyType": "Collector", **names, **versions()})
