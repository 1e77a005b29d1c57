"""Rows under a header: CSV and TSV files, and tables printed into a log."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator

from .. import keys
from ..plan import BLANK, Header
from .fields import Field, field_at, may_be_blank
from .prefixes import Line

_DELIMITERS = ";\t,| "
_CELL = {d: re.compile(rf'(?: *"((?:[^"]|"")*)" *|([^{d}]*))(?:[{d}]|$)') for d in _DELIMITERS[:-1]}
_WORDS = re.compile(r"\S+")
_PHRASES = re.compile(r"\S+(?: \S+)*")
_COLUMN = re.compile(r"[^\W\d][\w/@%.#()\[\] +-]{0,200}")
_DECIMAL_COMMA = re.compile(r"[-+]?\d[\d.]*,\d+(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_ADJECTIVES = keys.PHASES | {"learning", "grad"}
_EMPTY = ("", "null", "None", "NA", "N/A", "n/a", "-")
_CALL = re.compile(r"\w\.\w+\(")  # "loss.backward()", in a traceback
_NAMES = ("name", "tag", "key", "metric")
_HINT = re.compile(r"loss|step|epoch|iter|损失", re.IGNORECASE)


def _cells(text: str, start: int, delimiter: str) -> Iterator[tuple[int, int]]:
    """Where each cell's content is. The csv module gives the text but not its position, which slots need."""
    if delimiter == " ":
        yield from (match.span() for match in _WORDS.finditer(text, start))
        return
    for match in _CELL[delimiter].finditer(text, start):
        first, last = match.span(1 if match[1] is not None else 2)
        cell = text[first:last]
        yield first + len(cell) - len(cell.lstrip()), first + len(cell.rstrip()) if cell.strip() else last
        if match.end() == len(text) and not text.endswith(delimiter, match.start()):
            return


def find_header(text: str, start: int, logged: bool) -> Header | None:
    if "=" in text or _CALL.search(text) or not _HINT.search(text, start):
        return None
    start += 2 * text.startswith("# ", start)  # numpy.savetxt makes its header a comment
    delimiter = next((d for d in _DELIMITERS if d in text[start:].strip()), ",")
    columns = [text[first:last] for first, last in _cells(text, start, delimiter)]
    if delimiter == " ":
        phrases = _PHRASES.findall(text, start)
        columns = phrases if len(phrases) > 1 and _ADJECTIVES.intersection(map(str.lower, columns)) else columns
    columns = [column.lstrip("#_ ") for column in columns]
    names = [column for column in columns if column]
    odd = sum(not _COLUMN.fullmatch(name) or name.count(" ") > 3 for name in names)
    if odd > (len(names) // 4 if delimiter in ",;\t" else 0):
        return None
    meanings = [keys.meaning(name) for name in names]
    measures = sum(meaning.measure for meaning in meanings)
    counters = sum(meaning.counter in ("step", "epoch") for meaning in meanings)
    if delimiter == " " and keyword.iskeyword(names[0]):  # "return loss", in echoed source code
        return None
    if delimiter == " ":  # any sentence has spaces, so ask for more
        measures += any(meaning.may_be_loss for meaning in meanings)
        telling = measures and (counters or measures > 1) and (measures + counters) * 3 >= len(names)
    else:
        telling = any(meaning.series == "loss" for meaning in meanings) or (len(names) > 1 and counters + measures)
    return Header(tuple(columns), delimiter, logged) if telling else None


def row_fields(line: Line, start: int, end: int, header: Header) -> list[Field]:
    """The fields of a row, or none if the line is no row of this table."""
    text = line.text[:end].rstrip(": ")
    cells = list(_cells(text, start, header.delimiter))
    width = len(header.columns)
    # Writers may leave out the empty cells at the end of a row, or add one.
    missing = 0 if header.delimiter in " |" else width // 2
    if not width - missing <= len(cells) or any(last > first for first, last in cells[width:]):
        return []
    fields: list[Field] = []
    words: list[str] = []
    for column, (first, last) in zip(header.columns, cells, strict=False):
        if not column:
            continue
        if text[first:last] in _EMPTY:
            fields += [Field(column, BLANK)] if may_be_blank(column) else []
        elif _DECIMAL_COMMA.fullmatch(text, first, last):
            # "1,234" is a thousand tokens, but a loss of about one.
            grouped = _GROUPED.fullmatch(text, first, last) and not keys.meaning(column).measure
            is_count = grouped and (header.delimiter != ";" or keys.meaning(column).counter == "step")
            fields.append(Field(column, line.slot(first, last)._replace(decimal_comma=not is_count), written="0.1"))
        elif field := field_at(line, column, first, last):
            fields.append(field)
        elif header.delimiter == " " and (keys.meaning(column).counter or keys.meaning(column).loss):
            return []
        else:
            words.append(text[first:last])
    if (
        all(field.slot == BLANK for field in fields)
        or (len(words) > len(fields) and header.delimiter in " |")
        or any(map(_HINT.search, _phrases(words)))
    ):
        return []
    # A table in long form has one metric to a row, named in a cell.
    name = next((text[a:b] for column, (a, b) in zip(header.columns, cells, strict=False) if column in _NAMES), "")
    fields = [field._replace(key=name) if name and field.key == "value" else field for field in fields]
    phase = " ".join(word for word in words if word.lower() in keys.PHASES)
    return [fields[0]._replace(before=phase), *fields[1:]]


def _phrases(cells: list[str]) -> Iterator[str]:
    """Cells such as "loss: 0.5" belong to a line that names its own values."""
    return (cell for cell in cells if ": " in cell or "=" in cell or " " in cell)
