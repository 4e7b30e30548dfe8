"""The values of submit commands: expressions, numbers, flags, sizes and paths."""

from collections.abc import Iterator
from pathlib import Path

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.common.errors import bad_description
from wmcore_lite.submit_language import values

# Lower-case command -> its expanded value. An empty value counts as absent, and is left out.
Commands = dict[str, str]
# Job attributes, as (name, expression).
Translation = Iterator[tuple[str, str]]

NO_FILE = "/dev/null"


def expression(name: str, text: str, error_suffix: str = "") -> str:
    parsed = ads.parse(text)
    if parsed is None:
        raise bad_description(f"Parse error in expression: \n\t{name} = {text}\n\t", error_suffix)
    return parsed


def integer(commands: Commands, key: str, default: int) -> int:
    if key not in commands:
        return default
    return int(_number(key, commands[key], "an integer"))


def flag(commands: Commands, key: str, default: bool) -> bool:
    if key not in commands:
        return default
    return bool(_number(key, commands[key], "a boolean"))


def _number(key: str, text: str, expected: str) -> float:
    result = ads.evaluate(ads.parse(text) or "error", {}, 0)
    if not isinstance(result, int | float):
        raise bad_description(f"{key}={text} is invalid, must eval to {expected}.")
    return result


def initial_folder(commands: Commands, cwd: Path) -> str:
    return absolute(commands.get("initialdir", ""), str(cwd))


def absolute(path: str, base: str) -> str:
    if not path:
        return base
    if path.startswith("/"):
        return path
    return f"{base}/{path}"


def size(name: str, text: str, unit: int) -> str:
    amount = values.size(text, unit)
    if amount is None:
        return expression(name, text)
    return str(amount)
