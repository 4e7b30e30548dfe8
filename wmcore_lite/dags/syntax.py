"""The form of each command. These functions read one line, and know nothing of the others."""

import re

from wmcore_lite.dags.errors import DagError, shown
from wmcore_lite.dags.keywords import ALL_NODES, unsupported
from wmcore_lite.dags.lines import Line
from wmcore_lite.dags.records import Dependency, JobAttribute, Node, Script, StatusFile

_FORMS = {
    "JOB": "JOB name submit-file [DIR folder] [NOOP] [DONE]",
    "NODE": "NODE name submit-file [DIR folder] [NOOP] [DONE]",
    "PARENT": "PARENT node ... CHILD node ...",
    "VARS": 'VARS node [PREPEND|APPEND] name="value" ...',
    "RETRY": "RETRY node times [UNLESS-EXIT code]",
    "SCRIPT": "SCRIPT PRE|POST node executable [argument ...]",
    "CATEGORY": "CATEGORY node name",
    "MAXJOBS": "MAXJOBS category limit",
    "PRIORITY": "PRIORITY node number",
    "DONE": "DONE node",
    "NODE_STATUS_FILE": "NODE_STATUS_FILE file [seconds] [ALWAYS-UPDATE]",
    "SET_JOB_ATTR": "SET_JOB_ATTR name = value",
    "CONFIG": "CONFIG file",
    "DOT": "DOT file [option ...]",
}
_RESERVED = ("PARENT", "CHILD", ALL_NODES)
# Only the paths of a JOB line can be quoted.
_PATH_OR_WORD = re.compile(r'"[^"]++"(?!\S)|\S++')
_INTEGER = re.compile(r"[+-]?[0-9]{1,10}")
_LARGEST = 2**31 - 1
_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*+)\s*+=\s*+(.+)")


def malformed(line: Line) -> DagError:
    problem = f"expected {_FORMS[line.keyword.upper()]}"
    if re.search(r"\s#", line.rest):
        problem += "; a comment needs a line of its own"
    return line.error(problem)


def job(line: Line) -> Node:
    words = _PATH_OR_WORD.findall(line.rest)
    if len(words) < 2:
        raise malformed(line)
    name, submit_file, *options = words
    if submit_file.startswith(("{", "@=")):
        raise unsupported(line, "An inline submit description")
    _check_name(line, name)
    directory = None
    flags = set()
    remaining = iter(options)
    for option in map(str.upper, remaining):
        if option == "DIR" and directory is None:
            directory = _path(line, next(remaining, ""))
        elif option in ("NOOP", "DONE"):
            flags.add(option)
        else:
            raise malformed(line)
    return Node(name, _path(line, submit_file), directory, "NOOP" in flags, "DONE" in flags, line=line.number)


def _check_name(line: Line, name: str) -> None:
    if name.upper() in _RESERVED:
        raise line.error(f"{shown(name)} is a reserved word, and cannot name a node")
    if "+" in name or len(name.split()) > 1:
        raise line.error(f"the node name {shown(name)} cannot contain '+' or a space")


def _path(line: Line, word: str) -> str:
    if word.startswith('"') != word.endswith('"') or not word.strip('"'):
        raise malformed(line)
    return word.strip('"')


def dependency(line: Line) -> Dependency:
    words = line.rest.split()
    dividers = [index for index, word in enumerate(words) if word.upper() == "CHILD"]
    if len(dividers) != 1 or dividers[0] in (0, len(words) - 1):
        raise malformed(line)
    parents = dict.fromkeys(words[: dividers[0]])
    children = dict.fromkeys(words[dividers[0] + 1 :])
    return Dependency(tuple(parents), tuple(children), line.number)


def retry(line: Line) -> tuple[str, int, int | None]:
    """The node, its retries, and the code of UNLESS-EXIT."""
    match line.rest.split():
        case [node, times]:
            return node, _count(line, times), None
        case [node, times, option, code] if option.upper() == "UNLESS-EXIT":
            return node, _count(line, times), _integer(line, code)
    raise malformed(line)


def script(line: Line) -> tuple[str, str, Script]:
    """The node, "pre" or "post", and the script."""
    match line.rest.split():
        case [kind, *_] if kind.upper() in ("DEFER", "DEBUG", "HOLD"):
            raise unsupported(line, f"SCRIPT {kind.upper()}")
        case [kind, node, executable, *arguments] if kind.upper() in ("PRE", "POST"):
            return node, kind.lower(), Script(executable, tuple(arguments), line.number)
    raise malformed(line)


def category(line: Line) -> tuple[str, str]:
    node, name = _words(line, 2)
    return node, name


def category_limit(line: Line) -> tuple[str, int]:
    name, limit = _words(line, 2)
    return name, _count(line, limit)


def priority(line: Line) -> tuple[str, int]:
    node, number = _words(line, 2)
    return node, _integer(line, number)


def done(line: Line) -> str:
    return _words(line, 1)[0]


def status_file(line: Line) -> StatusFile:
    words = line.rest.split()
    always_update = len(words) > 1 and words[-1].upper() == "ALWAYS-UPDATE"
    if always_update:
        words.pop()
    match words:
        case [path]:
            return StatusFile(path, None, always_update, line.number)
        case [path, seconds]:
            return StatusFile(path, _count(line, seconds), always_update, line.number)
    raise malformed(line)


def job_attribute(line: Line) -> JobAttribute:
    assignment = _ASSIGNMENT.fullmatch(line.rest)
    if not assignment:
        raise malformed(line)
    return JobAttribute(assignment[1], assignment[2], line.number)


def _words(line: Line, count: int) -> list[str]:
    words = line.rest.split()
    if len(words) != count:
        raise malformed(line)
    return words


def _integer(line: Line, word: str) -> int:
    if not _INTEGER.fullmatch(word) or abs(int(word)) > _LARGEST:
        raise line.error(f"{shown(word)} is not a whole number of 32 bits")
    return int(word)


def _count(line: Line, word: str) -> int:
    number = _integer(line, word)
    if number < 0:
        raise line.error(f"{number} cannot be negative here")
    return number
