"""A batch job's name: a label for people, a dot, and then what the agent knows it by."""

import re

LONGEST_LABEL = 30
# Every scheduler takes these in a name. Grid Engine wants a letter first.
_NOT_IN_A_LABEL = re.compile(r"[^A-Za-z0-9_-]+")


def label_for(workflow: str | None) -> str:
    label = _NOT_IN_A_LABEL.sub("_", workflow or "")[:LONGEST_LABEL]
    if label and not label[0].isalpha():
        return f"w{label}"
    return label


def labelled(label: str, name: str) -> str:
    return f"{label}.{name}" if label else name


def without_label(full_name: str) -> str:
    return full_name.rpartition(".")[2]
