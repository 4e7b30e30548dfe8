"""What `import classad` gives."""

from typing import Any

from classad2 import lastError, unquote, version

from wmcore_lite.shim.legacy.enums import Parser, Value
from wmcore_lite.shim.legacy.errors import (
    ClassAdEnumError,
    ClassAdEvaluationError,
    ClassAdException,
    ClassAdInternalError,
    ClassAdOSError,
    ClassAdParseError,
    ClassAdTypeError,
    ClassAdValueError,
    missing_attribute,
)
from wmcore_lite.shim.legacy.expressions import Attribute, ClassAd, ExprTree, Function, Literal, quote
from wmcore_lite.shim.legacy.parsing import parse, parseAds, parseNext, parseOld, parseOldAds, parseOne

__all__ = [
    "Attribute",
    "ClassAd",
    "ClassAdEnumError",
    "ClassAdEvaluationError",
    "ClassAdException",
    "ClassAdInternalError",
    "ClassAdOSError",
    "ClassAdParseError",
    "ClassAdTypeError",
    "ClassAdValueError",
    "ExprTree",
    "Function",
    "Literal",
    "Parser",
    "Value",
    "lastError",
    "parse",
    "parseAds",
    "parseNext",
    "parseOld",
    "parseOldAds",
    "parseOne",
    "quote",
    "unquote",
    "version",
]

__version__ = version()

_UNSIMULATED = "ClassAdFileIterator ClassAdStringIterator OldClassAdIterator register registerLibrary"


def __getattr__(name: str) -> Any:
    raise missing_attribute("classad", name, _UNSIMULATED)
