"""Checks the types of the arguments that a method passes on as they are. `arguments` reads the others."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, ParamSpec, TypeVar

from wmcore_lite.client.arguments import wrong
from wmcore_lite.config.schema import Config

P = ParamSpec("P")
R = TypeVar("R")


class _Kind(NamedTuple):
    """What an argument may be, in words and as types."""

    words: str
    types: tuple[type, ...]


_NAME = _Kind("one name", (str,))
_TEXT = _Kind("text", (str,))
_PATH = _Kind("a path", (str, os.PathLike))
_FLAG = _Kind("True or False", (bool,))  # The text "no" would count as true.
_FUNCTION = _Kind("a function", (Callable,))  # type: ignore[arg-type]

_FLAGS = (
    *("accept_scheduler", "again", "all_types", "dry_run", "fail_stranded", "files", "force", "isolate", "new"),
    *("follow", "repair", "replace", "stderr", "whole_agent"),
)
# By name, since an argument means the same in every method that has it.
_KINDS = {
    **dict.fromkeys(_FLAGS, _FLAG),
    **dict.fromkeys(("backend", "site", "task", "workflow"), _NAME),
    **dict.fromkeys(("after", "by", "label", "reason"), _TEXT),
    **dict.fromkeys(("on_refusal", "on_remark", "progress", "stop"), _FUNCTION),
    **dict.fromkeys(("address", "metrics"), _Kind("PORT or HOST:PORT", (str, int))),
    "config": _Kind("a path, or the result of load_config", (str, os.PathLike, Config)),
    "document": _Kind("a dict or a path", (Mapping, str, os.PathLike)),
    "file": _PATH,
    "priorities": _Kind("a dict of priorities by workflow", (Mapping,)),
    "jobs": _Kind("a job dict or a path, or several", (Iterable, os.PathLike)),
}


def checked(method: Callable[P, R]) -> Callable[P, R]:
    """Makes a wrong type a UsageError, before anything changes. None passes where it is the default."""
    signature = inspect.signature(method)

    @functools.wraps(method)
    def checking(*positional: P.args, **keywords: P.kwargs) -> R:
        for name, value in signature.bind(*positional, **keywords).arguments.items():
            if name in _KINDS and value is not signature.parameters[name].default:
                _check(name, value, _KINDS[name])
        return method(*positional, **keywords)

    return checking


def check_path(name: str, value: object) -> None:
    _check(name, value, _PATH)


def _check(name: str, value: object, kind: _Kind) -> None:
    if isinstance(value, bytes | bytearray) or not isinstance(value, kind.types):
        raise wrong(name, kind.words, value)
