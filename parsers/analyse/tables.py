"""Rows under a header: CSV and TSV files, and tables printed into a log."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterator

from ...series.patterns import lazy_regex
from .. import keys
from ..plan import BLANK, Header
from .fields import NUMBER, Field, field_at, may_be_blank
from .prefixes import Line

_DELIMITERS = ";\t,| "
_CELL = {d: lazy_regex(rf'(?: *"((?:[^"]|"")*)" *|([^{d}]*))(?:[{d}]|$)') for d in _DELIMITERS[:-1]}
_FOR_THE_EYE = "\t| "  # delimiters of tables that are printed to be looked at, whose rows may be parted otherwise
_UNIT = r"%|m?s|secs?|min|[KMG]i?B"
_MARK = r"[*✓✔★←]+"
_ALIGNED_CELL = lazy_regex(
    rf"(?!{_MARK}(?:\s|$))[^\s|]+(?:(?<=\d) ?/ *\d+|(?<=\d) +(?:{_UNIT})(?![^\s|])| +\( *[\d.]+\))?"
)
_DECORATED_NUMBER = lazy_regex(
    r"(?:(?:tf\.Tensor|tensor|array|np\.float\d\d)\()?\[?(?P<number>[-\d.eE+]+|nan|inf)\]?"
    rf" *(?:(?P<unit>{_UNIT})|{_MARK}|(?:, \w+=.*)?\))?"
)
_ANY_CELL, _NUMBER = lazy_regex(r"[^\s;]+"), lazy_regex(NUMBER)
_WORDS = lazy_regex(r"[^\s|]+")
_PHRASES = lazy_regex(r"[^\s|]+(?: [^\s|]+)*")
_COLUMN = lazy_regex(r"\d?[^\W\d][\w/@%.#()\[\] +↓↑-]{0,200}")
_DECIMAL_COMMA = lazy_regex(r"[-+]?\d[\d.]*,\d+(?:[eE][-+]?\d+)?")
_GROUPED = lazy_regex(r"-?[1-9]\d{0,2},\d{3}")
_ADJECTIVES = keys.PHASES | {"learning", "grad", "avg", "mean", "best"}
_EMPTY = ("", "null", "None", "NA", "N/A", "n/a", "-")
_CALL = lazy_regex(r"\w\.\w+\(")  # "loss.backward()", in a traceback
_REMARK = lazy_regex(r"notes?|status|best|saved?|improved|remarks?|comments?", re.IGNORECASE)
_MONITOR_HEADER = "r,l,t"  # of Stable-Baselines' monitor.csv
_NAMES = ("name", "tag", "key", "metric")
_HINT = lazy_regex(r"loss|step|epoch|iter|episode|reward|损失", re.IGNORECASE)

_Span = tuple[int, int]


def _cells(text: str, start: int, delimiter: str) -> Iterator[_Span]:
    """Where each cell's content is. The csv module gives the text but not its position, which slots need."""
    for match in _CELL[delimiter].finditer(text, start):
        first, last = match.span(1 if match[1] is not None else 2)
        cell = text[first:last]
        yield first + len(cell) - len(cell.lstrip()), first + len(cell.rstrip()) if cell.strip() else last
        if match.end() == len(text) and not text.endswith(delimiter, match.start()):
            return


def find_header(text: str, start: int, logged: bool) -> Header | None:
    """The header that a line is, if its cells are names and enough of them are those of metrics and counters."""
    if text[start:] == _MONITOR_HEADER:
        return Header(("episode_reward", "episode_length", "elapsed"), ",")
    if "=" in text or _CALL.search(text) or not _HINT.search(text, start):
        return None
    start += 2 * text.startswith("# ", start)  # numpy.savetxt makes its header a comment
    delimiter = next((d for d in _DELIMITERS if d in text[start:].strip()), ",")
    aligned = _groupings(text[start:]) if delimiter in _FOR_THE_EYE else ()
    if delimiter == " ":
        columns = min(aligned, key=len)
    else:
        columns = tuple(text[first:last].lstrip("#_ ") for first, last in _cells(text, start, delimiter))
    names = [column for column in columns if column]
    odd = sum(not _COLUMN.fullmatch(name) or name.count(" ") > 3 for name in names)
    if odd > len(names) // 4 or not _is_telling(names, delimiter):
        return None
    return Header(columns, delimiter, logged, aligned=aligned)


def continued(first: Header, second: Header) -> Header:
    """The header after two lines of names. In a boxed table, as MATLAB's, the second may go on with the first's."""
    is_boxed_alike = first.delimiter == second.delimiter == "|" and len(first.columns) == len(second.columns)
    if not is_boxed_alike or all(second.columns[1:-1]) or not all(first.columns[1:-1]):
        return second
    names = (" ".join(filter(None, words)) for words in zip(first.columns, second.columns, strict=True))
    return first._replace(columns=tuple(names))


def _groupings(text: str) -> tuple[tuple[str, ...], ...]:
    """The ways in which the words of an aligned header may make columns. A row's number of cells decides."""
    words = _WORDS.findall(text)
    by_sense: list[str] = []
    for word in words:
        goes_on = by_sense and (by_sense[-1].split()[-1].lower().rstrip(".") in _ADJECTIVES or word[0] in "([%")
        by_sense[-1:] = [f"{by_sense[-1]} {word}"] if goes_on else [*by_sense[-1:], word]
    by_gaps = _PHRASES.findall(text)
    is_spaced_out = len(by_gaps) > 1 and all(phrase.count(" ") <= 3 for phrase in by_gaps)
    return tuple(dict.fromkeys(map(tuple, ([by_gaps] if is_spaced_out else []) + [by_sense, words])))


def _is_telling(names: list[str], delimiter: str) -> bool:
    meanings = [keys.meaning_of_decimal(name) for name in names]
    measures = sum(meaning.measure for meaning in meanings)
    counters = sum(meaning.counter in ("step", "epoch") for meaning in meanings)
    if not measures and any(name.count(" ") > 2 for name in names):  # "nothing to do here, skipping step"
        return False
    if delimiter != " ":
        return any(meaning.series == "loss" for meaning in meanings) or (len(names) > 1 and counters + measures > 0)
    # Any sentence has spaces, so ask for more. "return loss" is echoed source code.
    measures += any(meaning.may_be_loss for meaning in meanings)
    is_dense = counters + measures >= max(2, len(names) / 3)
    return is_dense and measures > 0 and not keyword.iskeyword(names[0])


def row_fields(line: Line, start: int, end: int, header: Header) -> list[Field]:
    """The fields of a row, or none if the line is no row of this table."""
    text = line.text[:end].rstrip(": ")
    cells = _parted_otherwise(text, start, header) or _delimited(text, start, header) or _aligned(text, start, header)
    fields: list[Field] = []
    words: list[str] = []
    for column, span in cells:
        if text[slice(*span)] in _EMPTY:
            fields += [Field(column, BLANK)] if may_be_blank(column) else []
        elif field := _cell_field(line, column, span, header.delimiter):
            fields += [field] if column else []
        elif _shows_another_line(text[slice(*span)], column, header):
            return []
        else:
            words.append(text[slice(*span)])
    is_mostly_words = len(words) > len(fields) and header.delimiter in " |"
    is_a_message = len(words) >= len(fields) and any(map(_names_its_value, words))  # and no row with a remark
    if all(field.slot == BLANK for field in fields) or is_mostly_words or is_a_message:
        return []
    # A table in long form has one metric to a row, named in a cell.
    name = next((text[slice(*span)] for column, span in cells if column in _NAMES), "")
    fields = [field._replace(key=name) if name and field.key == "value" else field for field in fields]
    phase = " ".join(word for word in words if word.lower() in keys.PHASES)
    return [fields[0]._replace(before=phase), *fields[1:]]


def _shows_another_line(word: str, column: str, header: Header) -> bool:
    """Whether a cell with no number shows that its line is no row. One that repeats its column's name is a key."""
    meaning = keys.meaning(column)
    return word == column or (header.delimiter == " " and bool(meaning.counter or meaning.loss))


def _delimited(text: str, start: int, header: Header) -> list[tuple[str, _Span]]:
    """Each column and where its cell is, if the row has the header's delimiters."""
    if header.delimiter == " ":
        return []
    cells, width = list(_cells(text, start, header.delimiter)), len(header.columns)
    # Writers may leave out the empty cells at the end of a row, or add one. But tabs may be doubled to align.
    is_exact = header.delimiter == "|" or (header.delimiter == "\t" and "" in header.columns[1:-1])
    if len(cells) < (width if is_exact else width - width // 2) or any(last > first for first, last in cells[width:]):
        return []
    return list(zip(header.columns, cells, strict=False))


def _aligned(text: str, start: int, header: Header) -> list[tuple[str, _Span]]:
    """The same for a row that is only aligned with its header. It may open with its phase, under no name."""
    cells = [match.span() for match in _ALIGNED_CELL.finditer(text, start)] if header.aligned else []
    label = [""] if cells and text[slice(*cells[0])].lower() in keys.PHASES else []
    for columns in (*header.aligned, *((*label, *columns) for columns in header.aligned)):
        if len(columns) == len(cells):
            return list(zip(columns, cells, strict=True))
    # A remark such as "new best" may close the row, with a column of its own or none.
    while cells and not any(map(str.isdigit, text[slice(*cells[-1])])):
        cells.pop()
    for columns in header.aligned:
        if len(columns) - bool(_REMARK.fullmatch(columns[-1])) == len(cells):
            return list(zip(columns, cells, strict=False))
    return []


def _parted_otherwise(text: str, start: int, header: Header) -> list[tuple[str, _Span]]:
    """The same for a row that has a number for each column, but was written with another delimiter."""
    if header.delimiter == " " or header.delimiter in text[start:]:
        return []
    cells = [match.span() for match in _ANY_CELL.finditer(text, start)]
    fits = len(cells) == len(header.columns) > 1 and all(_NUMBER.fullmatch(text, *cell) for cell in cells)
    return list(zip(header.columns, cells, strict=True)) if fits else []


def _cell_field(line: Line, column: str, span: _Span, delimiter: str) -> Field | None:
    written = line.text[slice(*span)]
    if delimiter in ",;" and re.fullmatch(r"(?i:epoch) \d+(?:/\d+)?", written) and column.lower() == "epoch":
        return field_at(line, column, span[0] + len("epoch "), span[1])
    if not _DECIMAL_COMMA.fullmatch(written):
        return field_at(line, column, *span) or _decorated(line, column, span)
    # "1,234" is a thousand tokens, but a loss of about one.
    meaning = keys.meaning(column)
    may_be_grouped = _GROUPED.fullmatch(written) and not meaning.measure
    is_count = may_be_grouped and (delimiter != ";" or meaning.counter == "step")
    return Field(column, line.slot(*span)._replace(decimal_comma=not is_count), written=written.replace(",", "."))


def _decorated(line: Line, column: str, span: _Span) -> Field | None:
    """As in "0.44    s", "tensor(0.52)", "[0.52]", or "0.52*" for the best so far."""
    number = _DECORATED_NUMBER.fullmatch(line.text, *span)
    field = field_at(line, column, *number.span("number")) if number else None
    return field._replace(unit=number["unit"] or "") if field and number else None


def _names_its_value(cell: str) -> bool:
    """A cell such as "loss: 0.5" belongs to a line that names its own values."""
    return bool(_HINT.search(cell)) and (" " in cell or "=" in cell)
