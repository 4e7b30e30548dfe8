"""The options `-af` and `-format`: a row of chosen values for each ad."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from wmcore_lite.shim.tools import tables, values
from wmcore_lite.shim.tools.options import Given
from wmcore_lite.shim.tools.printf import Format
from wmcore_lite.shim.tools.values import Record

# A real number is given the room of "2.500000000000000E+00", however short its text.
_REAL_WIDTH = 21


class Cell(NamedTuple):
    """A value's text, and the width that it asks for in a column with a heading."""

    text: str
    width: int = 0


class Field(NamedTuple):
    """One attribute or expression of `-af`, with the letters that follow that option."""

    expression: str
    letters: str

    @property
    def heading(self) -> str:
        if "h" in self.letters:
            return self.expression
        return ""

    def cell(self, record: Record) -> Cell:
        if "r" in self.letters:
            value = text = record.raw(self.expression)
        elif "V" in self.letters:
            value = record.value(self.expression)
            text = values.unparse(value)
        else:
            value = record.value(self.expression)
            text = values.plain(value)
        if self.heading:
            return Cell(text, _width(value))
        if "l" in self.letters:
            return Cell(f"{self.expression} = {text}")
        return Cell(text)


def _width(value: object) -> int:
    if type(value) is float:
        return _REAL_WIDTH
    if type(value) in (int, str):
        return len(str(value))
    return 0


class IdField(NamedTuple):
    """The job's id, which the letter `j` puts first."""

    letters: str

    @property
    def heading(self) -> str:
        if "h" in self.letters:
            return " ID     "
        return ""

    def cell(self, record: Record) -> Cell:
        cluster, proc = record.job_id
        if self.heading:
            text = f"{cluster:4}.{proc:<3}"
            return Cell(text, len(text))
        if "l" in self.letters:
            return Cell(f"ID = {cluster}.{proc}")
        return Cell(f"{cluster}.{proc}")


class FormatField(NamedTuple):
    """One `-format`."""

    format: Format
    heading: str = ""

    def cell(self, record: Record) -> Cell:
        return Cell(self.format.apply(record))


@dataclasses.dataclass
class Fields:
    """All the fields of a command line, and what stands between them."""

    fields: list[Field | IdField | FormatField] = dataclasses.field(default_factory=list)
    expressions: list[str] = dataclasses.field(default_factory=list)
    row_start: str = ""
    separator: str = ""
    row_end: str = ""

    def add_format(self, given: Given) -> None:
        text, expression = given.values
        self.fields.append(FormatField(Format.parse(text, expression)))
        self.expressions.append(expression)

    def add_automatic(self, given: Given, *, of_jobs: bool) -> None:
        letters = given.suffix
        if of_jobs and "j" in letters:
            self.fields.append(IdField(letters))
        self.fields += [Field(expression, letters) for expression in given.values]
        self.expressions += given.values
        after_field = ""
        before_field = " "
        for letter in letters:
            after_field = {",": ",", "n": "\n"}.get(letter, after_field)
            before_field = {"t": "\t", "g": ""}.get(letter, before_field)
        self.separator = after_field + before_field
        self.row_start = "\n" * ("g" in letters)
        self.row_end = "\n"

    def rows(self, records: list[Record], *, streamed: bool) -> Iterator[str]:
        """If they are `streamed`, a column widens only from the row that needs it."""
        rows = [[field.cell(record) for field in self.fields] for record in records]
        headings = [Cell(field.heading, len(field.heading)) for field in self.fields]
        has_headings = any(heading.text for heading in headings)
        if has_headings:
            rows.insert(0, headings)
        needs = [[cell.width for cell in row] for row in rows]
        if streamed and has_headings:
            # Then a value of any type widens its column.
            needs = [[max(cell.width, len(cell.text)) for cell in row] for row in rows]
        for row, widths in zip(rows, tables.fitted_widths(needs, streamed=streamed), strict=True):
            texts = [cell.text.ljust(width) for cell, width in zip(row, widths, strict=True)]
            yield self.row_start + self.separator.join(texts) + self.row_end
