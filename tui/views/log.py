"""The raw text of a job's logs, of any size, with a search and a filter."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from typing import ClassVar

from rich.cells import cell_len, chop_cells

from ...detectors.narrative.findings.phrases import counted
from ...series import InputError
from ..grid.area import Area, dotted
from ..grid.keys import HORIZONTAL, SCROLLING, TAB, Key, KeyGroup, pair
from ..grid.prompt import Prompt
from ..model.log_lines import LogLines
from ..model.log_search import LogSearch
from ..model.session import Session
from ..model.shorten import file_names, shorten
from ..parts.panels import numbered_line
from .base import View
from .picker import PickerRow, PickerView

_SIDEWAYS = 20
_EXAMPLE = "text, /regex/ or !text"
_KEYS = KeyGroup(
    "Log",
    Key("/", "search", "Search for text or a /regex/", "search"),
    Key("&", "filter", "Only the lines that match; ! inverts", "filter"),
    Key("n N", "next_match", "Next and previous match", "match", pair("N", "n")),
    Key("f", "toggle_follow", "Follow the end", "follow"),
    Key("w", "toggle_wrap", "Wrap long lines", "wrap"),
    Key("← → h l", "move_across", "Scroll sideways", presses=HORIZONTAL),
    Key("tab", "next_file", "The job's next file", presses=TAB),
    Key("F", "pick_file", "Choose one of its files from a list"),
    Key(":", "go_to", "Go to a line"),
)


class LogView(View):
    """One of a job's text files, with a selected line. Its rows are all the lines, or those that match."""

    keys: ClassVar = (_KEYS, SCROLLING)
    opener: ClassVar = Key("L", "open_from", "The log, at the cursor or the alert", "log")

    @classmethod
    def open_from(cls, over: View) -> View:
        job = over.chosen_job()
        assert job
        return cls(over.session, job.id, over.chosen_line())

    def __init__(self, session: Session, job_id: int, place: tuple[str, int] | None = None) -> None:
        """Opens at a path and line, or else follows the end of the job's first file that has any text."""
        super().__init__(session, job_id)
        self._wrap = self._filtering = False
        self._reveal = False  # scroll sideways to the match, once the selected line has been read
        self._left = 0
        self._height = 1
        self._search: LogSearch | None = None
        counts = self.job.line_counts
        if place and place[0] in counts:
            self._open_file(place[0])
            self._line, self._follow = place[1], False
        else:
            self._open_file(next(filter(counts.get, counts), None) or next(iter(self.job.paths), ""))

    def _open_file(self, path: str) -> None:
        self._path, self._lines = path, LogLines(self.session, path)
        self._line, self._follow = max(self._count, 1), True
        self._top: int | None = None  # the first line in view; None centres the selected one
        if self._search:
            self._search = LogSearch(self.session, self.job.id, path, self._search.query, self._line)

    @property
    def _count(self) -> int:
        return self.job.line_counts.get(self._path, 0)

    @property
    def _rows(self) -> Sequence[int]:
        return self._search.found if self._search and self._filtering else range(1, self._count + 1)

    def _row_of(self, line: int) -> int:
        """The index of a line among the rows, or of the nearest that is there."""
        return max(min(bisect_left(self._rows, line), len(self._rows) - 1), 0)

    def _line_after(self, line: int, rows: int) -> int:
        numbers = self._rows
        return numbers[max(min(self._row_of(line) + rows, len(numbers) - 1), 0)] if numbers else line

    # Moving

    def move(self, direction: int) -> None:
        self._line, self._follow = self._line_after(self._line, direction), False
        if self._search:
            self._search.cancel_jump()

    def wheel(self, direction: int) -> None:
        self._scroll(3 * direction)

    def page(self, direction: int) -> None:
        self._scroll(direction * self._height)

    def _scroll(self, rows: int) -> None:
        self._top = self._top and self._line_after(self._top, rows)
        self.move(rows)

    def jump(self, direction: int) -> None:
        self._line, self._follow = 1 if direction < 0 else max(self._count, 1), direction > 0

    def _show(self, line: int) -> None:
        self._line, self._top, self._follow = max(min(line, self._count), 1), None, False

    def move_across(self, direction: int) -> None:
        longest = max(map(len, self._lines.texts.values()), default=0)
        self._left = max(min(self._left + direction * _SIDEWAYS, longest - _SIDEWAYS), 0)

    def toggle_follow(self) -> None:
        self._follow = not self._follow

    def toggle_wrap(self) -> None:
        self._wrap = not self._wrap

    def _paths(self) -> list[str]:
        return list(dict.fromkeys([*self.job.line_counts, self._path]))

    def next_file(self, direction: int) -> None:
        if len(paths := self._paths()) > 1:
            self._open_file(paths[(paths.index(self._path) + direction) % len(paths)])

    def pick_file(self) -> View:
        counts, names = self.job.line_counts, file_names(self._paths())
        choices = [PickerRow(path, name, counted(counts.get(path, 0), "line")) for path, name in names.items()]
        return PickerView(self, "Show which file?", choices, self._open_file)

    def go_to(self) -> None:
        def answered(text: str) -> None:
            if text.replace(",", "").strip().isdecimal():
                self._filtering = False
                self._show(int(text.replace(",", "")[:30]))
            elif text.strip():
                self.session.host.tell(f"{text!r} is not a line number.")

        self.session.prompt = Prompt("go to line", answered)

    # Searching

    def search(self) -> None:
        self.session.prompt = Prompt("search", lambda text: self._set_query(text, filtering=False), example=_EXAMPLE)

    def filter(self) -> None:
        query = self._search.query if self._search else ""
        self.session.prompt = Prompt("filter", lambda text: self._set_query(text, True), query, example=_EXAMPLE)

    def _set_query(self, query: str, filtering: bool) -> None:
        try:
            self._search = LogSearch(self.session, self.job.id, self._path, query, self._line) if query else None
        except InputError as error:
            return self.session.host.tell(str(error))
        self._filtering, self._top = filtering and bool(query), None
        if self._search and not filtering:
            self._search.jump_from(self._line, -1 if self._line >= self._count else 1)  # at the end, nothing is ahead

    def next_match(self, direction: int) -> None:
        if self._search:
            self._search.jump_from(self._line_after(self._line, 0) + direction, direction)
        else:
            self.search()

    def clear(self) -> bool:
        """Leave the filter with the selected line in the middle, so that its context shows."""
        was_filtering, self._filtering, self._top = self._filtering, False, None
        return was_filtering

    # Frames

    def _text_width(self, inside: Area) -> int:
        return max(inside.width - len(str(self._count)) - 1, 2)

    def update(self, area: Area) -> None:
        self._height, width = max(area.inside.height, 1), self._text_width(area.inside)
        self._line = max(self._count, 1) if self._follow else min(self._line, max(self._count, 1))
        wanted = self._height if self._filtering else 0
        if self._search and (found := self._search.update(self._count, self._line, wanted)):
            self._show(found)
            self._reveal = True
        self._lines.collect()
        rows, row = self._rows, self._row_of(self._line)
        # Scattered lines cost a read each, so fewer are read ahead.
        needed, ahead = self._height, self._height * (2 if self._filtering else 4)
        self._lines.want(self.job, rows[max(row - needed, 0) : row + needed], rows[max(row - ahead, 0) : row + ahead])
        if self._reveal and self._line in self._lines.texts:
            self._reveal = False
            self._scroll_to_match(width)
        self._top = self._place_top(width) if rows else None

    def _scroll_to_match(self, width: int) -> None:
        match = self._search and self._search.pattern.search(self._lines.texts[self._line])
        if match and not self._left <= match.start() <= match.end() < self._left + width:
            self._left = 0 if match.end() < width else max(match.start() - width // 3, 0)

    def _pieces(self, number: int, width: int) -> list[str]:
        """The rows of the screen that a line takes."""
        text = self._lines.texts.get(number, "")
        if self._wrap:
            return chop_cells(text[: width * self._height], width) or [""]
        return [text[self._left : self._left + width + 1]]

    def _place_top(self, width: int) -> int:
        """The first line in view: as it was, unless that hides the selected line or leaves the bottom empty."""
        rows, selected = self._rows, self._row_of(self._line)

        def furthest_above(row: int, room: int) -> int:
            room -= len(self._pieces(rows[row], width))
            while row > 0 and (room := room - len(self._pieces(rows[row - 1], width))) >= 0:
                row -= 1
            return row

        top = furthest_above(selected, self._height // 2 + 1) if self._top is None else self._row_of(self._top)
        top = min(top, selected, furthest_above(len(rows) - 1, self._height))
        return rows[max(top, furthest_above(selected, self._height))]

    def draw(self, area: Area) -> None:
        paths = self._paths()
        which = f" {paths.index(self._path) + 1}/{len(paths)} (tab)" if len(paths) > 1 else ""
        line = min(self._line_after(self._line, 0), self._count)
        note = dotted(
            self._search and f"{'&' if self._filtering else '/'}{self._search.query}: {self._search.summary(line)}",
            self._follow and "following",
            self._wrap and "wrap",
            f"line {line:,} of {self._count:,}",
        )
        name = shorten(file_names(paths)[self._path], max(area.width - len(note) - len(which) - 10, 8))
        inside = area.box((name, "accent"), (which, "dim"), note=note, focused=True)
        y, top = 0, self._row_of(self._top or 1)
        for row, number in enumerate(self._rows[top : top + inside.height], top):
            y += self._draw_line(inside.part(y=y), number, row - self._row_of(self._line), self._text_width(inside))
        inside.scrollbar(top, len(self._rows))
        if self._lines.failure or not self._count:
            inside.centre((self._lines.failure or "There is no text to show.", "dim"))

    def _draw_line(self, area: Area, number: int, offset: int, width: int) -> int:
        """`offset` is in rows from the selected line. Returns how many rows of the screen the line took."""
        text, digits = self._lines.texts.get(number, ""), len(str(self._count))
        matches = [match.span() for match in self._search.pattern.finditer(text)] if self._search else []
        pieces, start = self._pieces(number, width), 0 if self._wrap else self._left
        for y, piece in enumerate(pieces):
            row = area.row(y)
            numbered_line(row, "" if y else number, digits, piece, offset == 0 and not self._follow)
            row.on_click(lambda _: self.move(offset))
            for first, last in matches:
                before, within = piece[: max(first - start, 0)], piece[max(first - start, 0) : max(last - start, 0)]
                if within:
                    row.part(digits + 1 + cell_len(before), width=cell_len(within)).tint("match")
            start += len(piece)
        return len(pieces)
