"""The output options that `condor_q`, `condor_history` and `condor_status` share."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from wmcore_lite.shim.common import ads
from wmcore_lite.shim.tools import restrictions, values, whole_ads
from wmcore_lite.shim.tools.errors import ToolError
from wmcore_lite.shim.tools.fields import Fields
from wmcore_lite.shim.tools.options import CommandLine
from wmcore_lite.shim.tools.values import Record

_AUTOMATIC = ("af", "autoformat")
_FORMS = ("long", "json", "jsonl", "xml")


class Habits(NamedTuple):
    """The small ways in which one tool's output differs from another's."""

    # The complaint about an expression of `-af` that does not parse, which "{}" stands for.
    bad_expression: str
    of_jobs: bool = True
    # The attributes that whole ads have besides those that `-af` or `-format` name.
    always_shown: tuple[str, ...] = ()
    # It prints each ad as it reads it: it has opened a JSON list before it knows of any, and cannot fit its columns.
    streams: bool = False
    # Whether `-attributes name` shows "Name", as the ad spells it.
    spells_as_the_ad: bool = False
    before_xml_ads: str = ""
    after_xml_ad: str = ""
    after_xml: str = ""


class Output:
    """What a command line asks to see of each ad, if not the tool's own table."""

    def __init__(self, line: CommandLine, habits: Habits) -> None:
        self._habits = habits
        self._form = _form(line)
        self._attributes = ads.string_list(",".join(line.values("attributes")))
        self._fields = Fields()
        invalid = restrictions.first_invalid(line.values(*_AUTOMATIC))
        if invalid is not None:
            raise ToolError(habits.bad_expression.replace("{}", invalid))
        for given in line.named("format", *_AUTOMATIC):
            if given.name == "format":
                self._fields.add_format(given)
            else:
                self._fields.add_automatic(given, of_jobs=habits.of_jobs)

    @property
    def is_chosen(self) -> bool:
        return bool(self._form or self._fields.fields)

    @property
    def has_whole_ads(self) -> bool:
        return self._form is not None

    def projection(self, *needed: str) -> list[str]:
        """The attributes to fetch, given those that the tool needs for itself. No names stand for all."""
        shown = self._shown()
        if self._form and not shown:
            return []
        return [*needed, *shown]

    def print(self, records: list[Record]) -> None:
        if self._form:
            texts = self._whole(self._reduced(record.ad) for record in records)
        else:
            texts = self._fields.rows(records, streamed=self._habits.streams)
        sys.stdout.writelines(texts)

    def _shown(self) -> list[str]:
        names = [name for expression in self._fields.expressions for name in values.mentioned(expression)]
        if self._fields.fields:
            names += self._habits.always_shown
        return self._attributes + names

    def _reduced(self, ad: Any) -> Any:
        names = self._shown()
        if not names:
            return ad
        if self._habits.spells_as_the_ad:
            wanted = {name.lower() for name in names}
            names = [name for name in ad if name.lower() in wanted]
        return whole_ads.only(ad, names)

    def _whole(self, found: Iterable[Any]) -> Iterator[str]:
        if self._form == "xml":
            yield whole_ads.XML_START + self._habits.before_xml_ads
            yield from (whole_ads.xml(ad) + self._habits.after_xml_ad for ad in found)
            yield whole_ads.XML_END + self._habits.after_xml
        elif self._form == "json":
            yield self._listed("[", list(map(whole_ads.json, found)), "]")
        elif self._form == "new":
            yield self._listed("{", list(map(whole_ads.new, found)), "}")
        elif self._form == "jsonl":
            yield from map(whole_ads.json_line, found)
        else:
            yield from (whole_ads.long(ad) + "\n" for ad in found if ad or self._habits.streams)

    def _listed(self, opening: str, texts: list[str], closing: str) -> str:
        if not texts and not self._habits.streams:
            return ""
        body = ",\n".join(texts)
        return f"{opening}\n{body}{closing}\n"


def _form(line: CommandLine) -> str | None:
    form = None
    for given in line.named(*_FORMS):
        if given.name != "long":
            form = given.name
        elif given.suffix in ("json", "xml", "new"):
            form = given.suffix
        else:
            # Scripts write `-json -long` as well as `-long -json`.
            form = form or "long"
    return form
