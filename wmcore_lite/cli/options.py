"""The options and the types of argument that several commands share."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click

from wmcore_lite.moments import SECONDS_IN
from wmcore_lite.units import LEAST_BARE_MEGABYTES, LEAST_BARE_SECONDS, WithUnit

LARGEST_AMOUNT = 10**9


@dataclass
class _Amount(click.ParamType):  # type: ignore[type-arg]
    """A number with a unit, such as 8G or 48h."""

    name: str
    metavar: str
    units: dict[str, int]
    example: str
    # A smaller number with no unit was surely meant in a larger one.
    least_without_unit: float
    least: int = 1

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.metavar

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        found = re.fullmatch(r"(\d{1,12}(?:\.\d{1,2})?) ?([a-z]*)", str(value).strip().lower(), re.ASCII)
        if not found or found[2] not in self.units:
            self.fail(f"expected {self.example}, got {value!r}", param, ctx)
        number, unit = float(found[1]), found[2]
        if not unit and 0 < number < self.least_without_unit:
            self.fail(f"{value} needs a unit: {self.example}", param, ctx)
        amount = round(number * self.units[unit])
        if not self.least <= amount <= LARGEST_AMOUNT:
            self.fail(f"{value} is out of range", param, ctx)
        return WithUnit(amount)


_SECONDS = {"": 1, **SECONDS_IN}
_MEGABYTES = {"": 1, "m": 1, "mb": 1, "g": 1024, "gb": 1024}

DURATION = _Amount(
    "time", "N[s|m|h|d]", _SECONDS, "such as 90m or 48h, or seconds", least_without_unit=LEAST_BARE_SECONDS
)
AGE = _Amount("time", "N[s|m|h|d]", _SECONDS, "such as 12h or 30d", least_without_unit=math.inf, least=0)
MEMORY = _Amount("size", "N[M|G]", _MEGABYTES, "such as 8G, or MB", least_without_unit=LEAST_BARE_MEGABYTES)
JOB_ID = click.IntRange(1, 2**63 - 1)
CORES = click.IntRange(1, 10_000)
SLOTS = click.IntRange(0, LARGEST_AMOUNT)
PRIORITY = click.IntRange(1 - 2**31, 2**31 - 1)
TASK_PRIORITY = click.IntRange(-200, 200)
TAKES_NEGATIVE_NUMBERS = {"ignore_unknown_options": True}

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
new_option = click.option("--new", is_flag=True, help="Accept a name that nothing here uses yet.")
all_rows_option = click.option("--all", "all_rows", is_flag=True, help="Fold no row away, however long the tables are.")
backend_option = click.option(
    "--backend", metavar="PLUGIN", help="The plugin for a new state folder.  [default: local]"
)
_reason_option = click.option("--reason", metavar="TEXT", help="Why; stored with your name and the time.")


def single_option(name: str, **settings: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """An option that is refused if it is given twice. Otherwise the last would count, and the first be dropped."""
    return click.option(name, multiple=True, callback=_at_most_one, **settings)


def _at_most_one(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> str | None:
    if len(set(values)) > 1:
        raise click.BadParameter("it takes one value; give the command once for each", ctx, param)
    return values[0] if values else None


def change_options(command: Callable[..., None]) -> Callable[..., None]:
    """`--reason`, `--dry-run` and `--json`, which every command that changes jobs has."""
    return _reason_option(dry_run_option(json_option(command)))
