"""Patterns in `output_files`, such as `*.root`. A shell on the worker matches them."""

import re
import shlex
from collections.abc import Sequence

_WILDCARD = re.compile(r"[*?]|\[.+\]")
_SPECIAL_TO_THE_SHELL = re.compile(r"[^\w*?\[\]!.-]")
_NOT_IN_A_NAME = re.compile(r"[^\w.-]", re.ASCII)
_GIVEN = ".wmlite-given"


def is_pattern(output: str) -> bool:
    """Only the last part of a path can be one."""
    return bool(_WILDCARD.search(output.rpartition("/")[2]))


def for_the_shell(pattern: str) -> str:
    """One word, of which the shell expands the wildcards and nothing else."""
    folder, slash, name = pattern.rpartition("/")
    return shlex.quote(f"./{folder}{slash}") + _SPECIAL_TO_THE_SHELL.sub(r"\\\g<0>", name)


def folder_of_matches(number: int, pattern: str) -> str:
    """HTCondor names this folder if it is missing, so it tells which pattern had no match."""
    return f"match{number}-for-{_NOT_IN_A_NAME.sub('_', pattern[-100:])}"


def gathering_line(patterns: Sequence[str], executable: str, *, is_transferred: bool) -> str:
    """A line for `sh -c` that runs the payload with "$@", and then links each pattern's matches into its folder.

    HTCondor knows no patterns, but it can return what a folder holds. An input that is unchanged is no match.
    """
    program = shlex.quote(executable)
    every_match = " ".join(map(for_the_shell, patterns))
    given = f'"{_GIVEN}/${{f##*/}}"'
    steps = [f"mkdir {_GIVEN}", f'for f in {every_match}; do [ ! -e "$f" ] || touch -r "$f" {given}; done']
    if is_transferred:
        steps.append(f"chmod +x {program}")
    steps += [f'{program} "$@"', "code=$?"]
    is_new = f'[ -e "$f" ] && {{ [ ! -e {given} ] || [ "$f" -nt {given} ]; }}'
    # The starter's own files, and ours.
    spared = "case ${f##*/} in _condor_std* | condor_exec.exe | match*-for-*) continue ;; esac"
    for number, pattern in enumerate(patterns, 1):
        folder = folder_of_matches(number, pattern)
        link = f'{{ ln "$f" {folder}/ 2>/dev/null || cp -R "$f" {folder}/; }}'
        steps.append(f"for f in {for_the_shell(pattern)}; do {spared}; {is_new} && mkdir -p {folder} && {link}; done")
    return "; ".join([*steps, "exit $code"])
