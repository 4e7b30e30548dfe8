"""The option `-format`: one value in a format like that of printf."""

import math
import re
from typing import NamedTuple

from wmcore_lite.shim.common.errors import NotSimulatedError
from wmcore_lite.shim.tools import values
from wmcore_lite.shim.tools.values import Record

_ESCAPE = re.compile(r"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|.)", re.DOTALL)
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_CONVERSION = re.compile(
    r"(?P<before>(?:[^%]|%%)*+)%(?P<flags>[-+ #0]*)(?P<width>\d*)(?P<precision>\.\d*)?(?P<size>[hlLqjz]*)(?P<letter>.)",
    re.DOTALL,
)
_INTEGERS = "diuoxX"
_REALS = "eEfFgG"
_TEXTS = "svVrR"


class Format(NamedTuple):
    """A format, with the attribute or expression whose value goes into it."""

    expression: str
    text: str
    conversion: re.Match[str] | None

    @classmethod
    def parse(cls, text: str, expression: str) -> "Format":
        # A shell leaves "\n" as two characters.
        text = _ESCAPE.sub(_unescape, text)
        conversion = _CONVERSION.match(text)
        if conversion and conversion["letter"] not in _INTEGERS + _REALS + _TEXTS:
            raise NotSimulatedError(f"The conversion %{conversion['letter']} in -format")
        return cls(expression, text, conversion)

    def apply(self, record: Record) -> str:
        if self.conversion is None:
            return self.text
        converted = self._convert(record, self.conversion)
        if converted is None:
            # With no value that fits, the text around it is left out too.
            return " " * int(self.conversion["width"] or 0)
        before = self.conversion["before"].replace("%%", "%")
        after = self.text[self.conversion.end() :].replace("%%", "%")
        return before + converted + after

    def _convert(self, record: Record, conversion: re.Match[str]) -> str | None:
        layout = "%" + conversion["flags"] + conversion["width"] + (conversion["precision"] or "")
        letter = conversion["letter"]
        if letter in _TEXTS:
            text = self._text(record, letter)
            if text is None:
                return None
            return (layout + "s") % text
        value = record.value(self.expression)
        if not values.is_number(value):
            return None
        if letter in _REALS:
            return str((layout + letter) % value)
        if not math.isfinite(value):
            return None
        return (layout + letter) % _integer(int(value), conversion)

    def _text(self, record: Record, letter: str) -> str | None:
        if letter in "rR":
            return record.raw(self.expression)
        value = record.value(self.expression)
        if letter == "V":
            return values.unparse(value)
        if letter == "v" or isinstance(value, str):
            return values.plain(value)
        if self.expression in record.ad:
            return record.raw(self.expression)
        return None


def _integer(value: int, conversion: re.Match[str]) -> int:
    if conversion["letter"] in "di" or value >= 0:
        return value
    # C shows the bits of a negative number.
    if conversion["size"]:
        return value % 2**64
    return value % 2**32


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    if len(code) > 1:
        return chr(int(code[1:], 16))
    return _CONTROLS.get(code, code)
