"""The `name="value"` pairs of a VARS line."""

import re

from wmcore_lite.dags.errors import shown
from wmcore_lite.dags.lines import Line
from wmcore_lite.dags.records import Variable

# With `=` after it, either word is the name of a macro.
_PLACE = re.compile(r"(PREPEND|APPEND)(?:\s++(?!=)|$)", re.IGNORECASE)
_NAME = re.compile(r"(\+?[A-Za-z0-9_.]++)\s*+=\s*+")
_VALUE = re.compile(r'"((?:[^"\\]++|\\.)*+)"\s*+')
_ESCAPE = re.compile(r"\\(.)")


def parse_variables(line: Line, text: str) -> list[Variable]:
    """`text` is what follows the node's name."""
    position = 0
    appended = False
    place = _PLACE.match(text)
    if place:
        position = place.end()
        appended = place[1].upper() == "APPEND"
    variables: list[Variable] = []
    while position < len(text) or not variables:
        name = _NAME.match(text, position)
        if not name:
            raise line.error(f'VARS expects name="value", not {shown(text[position:])}')
        value = _VALUE.match(text, name.end())
        if not value:
            raise line.error(f"the value of {shown(name[1])} must start and end with a double quote")
        variables.append(Variable(_macro_name(line, name[1]), _unescaped(line, value[1]), appended, line.number))
        position = value.end()
    return variables


def _macro_name(line: Line, name: str) -> str:
    if name.lower().startswith("queue"):
        raise line.error(f'the name {shown(name)} cannot begin with "queue"')
    if name.startswith("+"):
        return f"My.{name[1:]}"
    if name.lower().startswith("my."):
        return f"My.{name[3:]}"
    return name


def _unescaped(line: Line, value: str) -> str:
    if "\\" not in value:
        return value
    for escape in _ESCAPE.finditer(value):
        if escape[1] not in '\\"':
            raise line.error(f"unknown escape sequence {escape[0]}; write a backslash as \\\\")
    return _ESCAPE.sub(r"\1", value)
