"""Checks the ClassAd attributes and the transforms that a config gives jobs."""

import math
from typing import Any

from wmcore_lite.config.tables import checked_text
from wmcore_lite.errors import ConfigError
from wmcore_lite.jobs.attributes import check_name
from wmcore_lite.jobs.expressions import expression
from wmcore_lite.parameters import transforms


def checked_attribute(where: str, name: str, value: str | float) -> Any:
    """The value for the attribute `name`. Text is a ClassAd expression."""
    _check_name(where, name)
    if isinstance(value, str):
        return checked_text(where, value, expression)
    if isinstance(value, float) and not math.isfinite(value):
        raise ConfigError(f"{where}: expected a finite number, got {value}")
    return value


def _check_name(where: str, name: str) -> None:
    try:
        check_name(name)
    except ValueError as error:
        raise ConfigError(f"{where}: {error}") from None


def checked_transform(where: str, table: object) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ConfigError(f"{where}: expected a table")
    checked: dict[str, Any] = {}
    for key, value in table.items():
        path = f"{where}.{key}"
        found = transforms.KEY.fullmatch(key)
        if not found:
            raise ConfigError(f"{path}: expected copy_, delete_, set_ or eval_set_, and an attribute's name")
        verb, attribute = found[1].lower(), found[2]
        if verb == "delete" and value is False:
            continue
        if not isinstance(value, str | int | float):
            raise ConfigError(f"{path}: expected text, a number, or true or false")
        if verb == "copy":
            destination = str(value).strip()
            _check_name(path, destination)
            checked[key] = destination
        elif verb == "delete":
            _check_name(path, attribute)
            checked[key] = True
        else:
            checked[key] = checked_attribute(path, attribute, value)
    return checked
