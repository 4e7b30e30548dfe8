"""Changes to a job's submit attributes, in the terms and the order of HTCondor's JobRouter."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from wmcore_lite.parameters import quoting

# (verb, attribute, operand)
Step = tuple[str, str, str]

VERBS = ("copy", "delete", "set", "eval_set")
KEY = re.compile(rf"({'|'.join(VERBS)})_([A-Za-z_]\w*)", re.ASCII | re.IGNORECASE)

# The attributes that a description gives by a command whose value is an expression.
_COMMANDS = {
    **{f"request{name}": f"request_{name}" for name in ("cpus", "memory", "disk", "gpus")},
    **{"requirements": "requirements", "rank": "rank", "jobprio": "priority"},
}
_ATTRIBUTES = {command: attribute for attribute, command in _COMMANDS.items()}


def steps_of(table: Mapping[str, Any]) -> tuple[Step, ...]:
    """The table must have been checked."""
    steps = [
        (found[1].lower(), found[2], value if isinstance(value, str) else quoting.literal(value))
        for key, value in table.items()
        if (found := KEY.fullmatch(key))
    ]
    return tuple(sorted(steps, key=lambda step: VERBS.index(step[0])))


def transformed(description: dict[str, str], steps: tuple[Step, ...]) -> dict[str, str]:
    description = dict(description)
    for verb, name, operand in steps:
        key = _key(description, name)
        if verb == "copy":
            description[_key(description, operand)] = description.get(key, quoting.UNDEFINED)
        elif verb == "delete":
            description.pop(key, None)
        else:
            description[key] = quoting.plain(operand) if verb == "set" else _evaluated(operand, description)
    return description


def _key(description: Mapping[str, str], attribute: str) -> str:
    spelled = (key for key in description if key.lower() == f"my.{attribute.lower()}")
    return _COMMANDS.get(attribute.lower()) or next(spelled, f"My.{attribute}")


def _evaluated(expression: str, description: Mapping[str, str]) -> str:
    import classad2  # Slow to load, and few configs evaluate anything.

    job = classad2.ClassAd()
    for key, text in description.items():
        if name := key[3:] if key.startswith("My.") else _ATTRIBUTES.get(key):
            job[name] = _parsed(text)
    value = _parsed(expression).eval(job)
    if type(value) is str:
        return quoting.string(" ".join(value.splitlines()))
    return quoting.literal(value if type(value) in (bool, int, float) else None)


@functools.lru_cache(maxsize=1024)
def _parsed(text: str) -> Any:
    import classad2

    # A description is in the old syntax, where a backslash escapes only a quote that does not end the text.
    return classad2.ExprTree(re.sub(r'\\(?!"(?!$))', r"\\\\", text).replace("$(DOLLAR)", "$"))
