"""Ads in the forms of `-long`, `-json`, `-jsonl`, `-xml` and `-long:new`. Attributes go in the order of their names."""

import re
from collections.abc import Iterable
from typing import Any

import classad2

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.tools import values

XML_START = '<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n'
XML_END = "</classads>\n"

_INDENT = "    "
_XML_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# The members of nested ads and lists are indented further.
_BETWEEN_JSON_MEMBERS = re.compile(r',\n(?=  ")')


def only(ad: Any, names: Iterable[str]) -> Any:
    """An ad with just those attributes, in that spelling."""
    return classad2.ClassAd({name: ad.lookup(name) for name in names if name in ad})


def _names(ad: Any) -> list[str]:
    return sorted(ad, key=str.lower)


def long(ad: Any) -> str:
    lines = ad.printOld().split("\n")[:-1]
    if len(lines) != len(ad):
        # A string has a line break in it. This way is slower.
        lines = [f"{name} = {values.unparse(ad.lookup(name))}" for name in ad]
    lines.sort(key=lambda line: ads.name_of(line).lower())
    return "".join(f"{line}\n" for line in lines)


def new(ad: Any) -> str:
    return "[ " + "; ".join(f"{name} = {ad.lookup(name)!r}" for name in _names(ad)) + " ]\n"


def json(ad: Any) -> str:
    if not ad:
        return "{\n}\n"
    body = ad.printJson().removeprefix("{\n").removesuffix("\n}")
    members = _BETWEEN_JSON_MEMBERS.split(body)
    members.sort(key=lambda member: member.split('"')[1].lower())
    return "{\n" + ",\n".join(members) + "\n}\n"


def json_line(ad: Any) -> str:
    return re.sub(r"\n *", "", json(ad)) + "\n"


def xml(ad: Any) -> str:
    return _xml_ad(ad, "") + "\n"


def _xml_ad(ad: Any, indent: str) -> str:
    inner = indent + _INDENT
    members = [f'{inner}<a n="{name}">{_xml_value(ad[name], inner)}</a>\n' for name in _names(ad)]
    return f"<c>\n{''.join(members)}{indent}</c>"


def _xml_value(value: Any, indent: str) -> str:
    match value:
        case classad2.Value.Undefined if isinstance(value, classad2.Value):
            return "<un/>"
        case classad2.Value():
            return "<er/>"
        case bool():
            return f'<b v="{"ft"[value]}"/>'
        case int():
            return f"<i>{value}</i>"
        case float():
            return f"<r>{value:.15E}</r>"
        case str():
            # The string keeps the escapes of the ClassAd language, but for that of a quote.
            text = classad2.quote(value)[1:-1].replace('\\"', '"')
            return f"<s>{text.translate(_XML_ENTITIES)}</s>"
        case list():
            return f"<l>{''.join(_xml_value(each, indent) for each in value)}</l>"
        case classad2.ClassAd():
            return _xml_ad(value, indent)
    return f"<e>{ads.literal(value).translate(_XML_ENTITIES)}</e>"
