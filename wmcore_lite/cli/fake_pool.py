"""The command that runs another program against a fake HTCondor pool. It uses no state folder, and so no `Client`."""

import errno

import click

from wmcore_lite.cli.app import exit_with, wmlite
from wmcore_lite.cli.output import say
from wmcore_lite.errors import UsageError

_MAX_CORES = 1_000_000
# As a shell exits.
_NOT_RUNNABLE = 126
_NOT_FOUND = 127


@wmlite.command("fake-pool", context_settings={"allow_interspersed_args": False})
@click.option(
    "--site",
    "sites",
    metavar="NAME[:CORES]",
    multiple=True,
    help="Add a machine at that site, of 8 cores unless given.  [default: local:8]",
)
@click.argument("command", nargs=-1, required=True)
def fake_pool(sites: tuple[str, ...], command: tuple[str, ...]) -> None:
    """Run a command and its children against a private, fake HTCondor pool that really runs the jobs."""
    from wmcore_lite.shim.master.command import CannotRunError, run
    from wmcore_lite.shim.master.launching import DEFAULT_CORES

    machines = [_machine(site, DEFAULT_CORES) for site in sites]
    try:
        status = run(command, machines or None)
    except CannotRunError as error:
        say(f"wmlite: cannot run {command[0]}: {error.strerror}")
        status = _NOT_FOUND if error.errno == errno.ENOENT else _NOT_RUNNABLE
    except OSError as error:
        raise UsageError(f"the fake pool did not start: {error}") from None
    exit_with(status)


def _machine(site: str, default_cores: int) -> tuple[str, int]:
    name, has_cores, cores = site.partition(":")
    if name.replace(",", " ").split() != [name]:
        raise UsageError(f"--site {site}: a site needs a name, without spaces or commas")
    if not has_cores:
        return name, default_cores
    if not cores.isdecimal() or len(cores) > len(str(_MAX_CORES)) or not 1 <= int(cores) <= _MAX_CORES:
        raise UsageError(f"--site {site}: the cores must be a whole number from 1 to {_MAX_CORES:,}")
    return name, int(cores)
