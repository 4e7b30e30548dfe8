"""HTCondor's syntaxes for arguments, environments, lists of files and remaps.

In the new syntax, white space separates words, single quotes protect it, and a quote is doubled to
be itself. A submit file wraps all that in double quotes; a job ad holds it bare.
"""

import re
from collections.abc import Iterable

_WORD = re.compile(r"(?:[^\s']++|'(?:[^']++|'')*+')++", re.ASCII)
_BALANCED = re.compile(r"(?:[^']++|'[^']*+')*+")
_QUOTED = re.compile(r"'((?:[^']++|'')*+)'")
_WRAPPED = re.compile(r'"((?:[^"]++|"")*+)"')
_REMAP = re.compile(r"((?:\\.|[^;=])*)=((?:\\.|[^;])*)")
_NEEDS_QUOTES = re.compile(r"[\s']+", re.ASCII)


def split(text: str) -> list[str]:
    unbalanced = _BALANCED.sub("", text, count=1)
    if unbalanced:
        raise ValueError(f"Unbalanced quote starting here: {unbalanced}")
    return [_QUOTED.sub(_unquote, word) for word in _WORD.findall(text)]


def _unquote(quoted: re.Match[str]) -> str:
    return quoted[1].replace("''", "'")


def join(words: Iterable[str]) -> str:
    return " ".join(_NEEDS_QUOTES.sub(_quote, word) or "''" for word in words)


def _quote(special: re.Match[str]) -> str:
    return "'" + special[0].replace("'", "''") + "'"


def is_new_syntax(text: str) -> bool:
    return text.startswith('"')


def unwrap(text: str) -> str:
    wrapped = _WRAPPED.match(text)
    if not wrapped:
        raise ValueError("Unterminated double-quote.")
    if wrapped.end() < len(text):
        raise ValueError(
            "Unexpected characters following double-quote.  Did you forget to escape the double-quote by "
            f"repeating it?  Here is the quote and trailing characters: {text[wrapped.end() - 1 :]}\n"
        )
    return wrapped[1].replace('""', '"')


def split_old_arguments(text: str) -> list[str]:
    unescaped = re.search(r'(?<!\\)".*', text)
    if unescaped:
        raise ValueError(f"Found illegal unescaped double-quote: {unescaped[0]}")
    return text.replace('\\"', '"').split()


def variables(words: Iterable[str]) -> dict[str, str]:
    found = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not name or not equals:
            raise ValueError(f"ERROR: Missing '=' after environment variable '{word}'.")
        found[name] = value
    return found


def file_list(text: str) -> list[str]:
    names = [part.strip() for part in text.split(",")]
    return [name for name in names if name]


def remaps(text: str) -> dict[str, str]:
    """From "name = new name; ...", where a backslash protects `;` and `=`."""
    return {_unescaped(name): _unescaped(new_name) for name, new_name in _REMAP.findall(text)}


def _unescaped(text: str) -> str:
    return re.sub(r"\\([;=])", r"\1", text.strip())
