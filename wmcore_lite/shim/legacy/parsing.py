"""The old functions that read ClassAds from text and files."""

import io
import itertools
from collections.abc import Iterator
from typing import IO, Any

import classad2

from wmcore_lite.shim.legacy.arguments import as_text
from wmcore_lite.shim.legacy.enums import Parser
from wmcore_lite.shim.legacy.errors import ClassAdParseError
from wmcore_lite.shim.legacy.expressions import ClassAd, as_legacy

_UNPARSABLE = "Unable to parse input stream into a ClassAd."


def parseAds(input: Any, parser: Any = Parser.Auto) -> Iterator[Any]:
    file = _as_file(input)
    # By name, since the real package's members have other numbers.
    syntax = getattr(parser, "name", None) or Parser(parser).name
    is_bracketed = _starts_with_bracket(file)
    if syntax == "Old" or (syntax == "Auto" and not is_bracketed):
        yield from _old_ads(file)
        return
    try:
        yield from map(as_legacy, classad2.parseAds(file, classad2.Parser[syntax]))
    except (classad2.ClassAdException, ValueError) as error:
        # A file of bracketed ads may still be being written, so it simply ends at one that is not whole.
        if not is_bracketed:
            raise ClassAdParseError(str(error)) from error


def parseNext(input: Any, parser: Any = Parser.Auto) -> Any:
    for ad in parseAds(input, parser):
        return ad
    raise StopIteration("All ads processed")


def parseOne(input: Any, parser: Any = Parser.Auto) -> Any:
    merged = ClassAd()
    for ad in parseAds(input, parser):
        merged.update(ad)
    return merged


def parse(input: Any) -> Any:
    for ad in parseAds(input, Parser.New):
        return ad
    raise ClassAdParseError(_UNPARSABLE)


def parseOld(input: Any) -> Any:
    return parseOne(input, Parser.Old)


def parseOldAds(input: Any) -> Iterator[Any]:
    return parseAds(input, Parser.Old)


def _old_ads(file: IO[str]) -> Iterator[Any]:
    """Each ad goes to `classad2` alone, since that of HTCondor 24 stumbles over two blank lines."""
    lines: list[str] = []
    for line in itertools.chain(iter(file.readline, ""), [""]):
        if line.lstrip().startswith("#"):
            continue
        if line.strip():
            lines.append(line)
        elif lines:
            yield _old_ad("".join(lines))
            lines = []


def _old_ad(text: str) -> Any:
    try:
        ad = classad2.parseOne(text, classad2.Parser.Old)
    except (classad2.ClassAdException, ValueError) as error:
        raise ClassAdParseError(str(error)) from error
    if not ad:
        raise ClassAdParseError(_UNPARSABLE)
    return as_legacy(ad)


def _as_file(given: Any) -> Any:
    """A text file in which one can seek."""
    if isinstance(given, str | bytes):
        text = as_text(given)
    elif hasattr(given, "seekable") and given.seekable():
        return given
    else:
        text = "".join(given)
    # `classad2` seeks by bytes.
    return io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")


def _starts_with_bracket(file: IO[str]) -> bool:
    """A comment of the bracketed syntax counts too."""
    start = file.tell()
    first_line = next(filter(str.strip, iter(file.readline, "")), "")
    file.seek(start)
    return first_line.lstrip().startswith(("[", "{", "<", "/"))
