"""The raw text of a log of any size. Only the lines around those in view are ever read."""

from __future__ import annotations

import re
from concurrent.futures import Future
from typing import ClassVar

from rich.cells import cell_len, chop_cells

from ...monitor.snapshot import JobSnapshot
from ..grid.area import Area, dotted
from ..grid.keys import HORIZONTAL, SCROLLING, TAB, Key, KeyGroup, pair
from ..grid.prompt import Prompt
from ..model.session import Session
from ..model.shorten import file_name
from ..parts.panels import numbered_line
from .base import View

_MARGIN = 150  # lines read on each side of the selected one: more than any window is tall
_SIDEWAYS = 20

_KEYS = KeyGroup(
    "Log",
    Key("/", "search", "Search", "search"),
    Key("n N", "next_match", "Next and previous match", "match", pair("N", "n")),
    Key("f", "toggle_follow", "Follow the end", "follow"),
    Key("w", "toggle_wrap", "Wrap long lines", "wrap"),
    Key("← → h l", "move_across", "Scroll sideways", presses=HORIZONTAL),
    Key("tab", "next_file", "The job's other file", presses=TAB),
    Key(":", "go_to", "Go to a line"),
)


class LogView(View):
    """One of a job's text files, with a selected line."""

    keys: ClassVar = (_KEYS, SCROLLING)
    opener: ClassVar = Key("L", "open_from", "The log, at the cursor or the alert", "log")

    @classmethod
    def open_from(cls, over: View) -> View:
        job = over.chosen_job()
        assert job
        return cls(over.session, job.id, over.chosen_line())

    def __init__(self, session: Session, job_id: int, place: tuple[str, int] | None = None) -> None:
        """Opens at a path and line, or else follows the end of the job's first file."""
        super().__init__(session, job_id)
        self._path, self._line = place or (next(iter(self.job.paths), ""), 1)
        self._follow = place is None
        self._wrap = False
        self._left = 0
        self._top: int | None = None  # None centres the selected line
        self._height = 1
        self._query = self._missing = ""
        self._lines: dict[int, str] = {}
        self._trouble = ""
        self._asked: tuple[JobSnapshot, int, int] | None = None  # when, around which line, and of how many
        self._reading: tuple[int, Future[tuple[str, ...]]] | None = None
        self._searching: Future[int | None] | None = None

    @property
    def _count(self) -> int:
        return self.job.line_counts.get(self._path, 0)

    def move(self, direction: int) -> None:
        self._follow = False
        self._line = max(min(self._line + direction, self._count), 1)

    def wheel(self, direction: int) -> None:
        self._scroll(3 * direction)

    def page(self, direction: int) -> None:
        self._scroll(direction * self._height)

    def _scroll(self, lines: int) -> None:
        self._top = self._top and self._top + lines
        self.move(lines)

    def jump(self, direction: int) -> None:
        self._line, self._follow = 1, direction > 0

    def _show(self, line: int) -> None:
        self._line, self._top = line, None
        self.move(0)

    def move_across(self, direction: int) -> None:
        longest = max(map(len, self._lines.values()), default=0)
        self._left = max(min(self._left + direction * _SIDEWAYS, longest - _SIDEWAYS), 0)

    def toggle_follow(self) -> None:
        self._follow = not self._follow

    def toggle_wrap(self) -> None:
        self._wrap = not self._wrap

    def next_file(self, direction: int) -> None:
        paths = list(dict.fromkeys([*self.job.line_counts, self._path]))
        if len(paths) > 1:
            self._path = paths[(paths.index(self._path) + direction) % len(paths)]
            self._lines, self._follow = {}, True
            self._asked = self._reading = self._searching = None

    def go_to(self) -> None:
        def answered(text: str) -> None:
            try:
                self._show(int(text.replace(",", "")))
            except ValueError:
                self.session.host.tell(f"{text!r} is not a line number.")

        self.session.prompt = Prompt("go to line", answered)

    def search(self) -> None:
        def answered(text: str) -> None:
            self._query = text
            # From the end there is nothing ahead.
            self._find(self._line, backwards=self._line >= self._count)

        self.session.prompt = Prompt("search", answered)

    def next_match(self, direction: int) -> None:
        if self._query:
            self._find(self._line + direction, backwards=direction < 0)
        else:
            self.search()

    def _find(self, start: int, backwards: bool) -> None:
        self._searching = search = self.session.monitor.search(self.job.id, self._path, self._query, start, backwards)
        search.add_done_callback(lambda _: self.session.host.redraw())
        self._missing = f"{self._query!r} is not {'above' if backwards else 'below'} this line."

    def _collect(self) -> None:
        """Take in whatever has been read, and ask for what is now needed. One read is in flight at a time."""
        if self._searching and self._searching.done():
            search, self._searching = self._searching, None
            if line := None if search.exception() else search.result():
                self._show(line)
            else:
                self.session.host.tell(str(search.exception() or self._missing))
        if self._follow:
            self._line = max(self._count, 1)
        if self._reading and self._reading[1].done():
            (first, reading), self._reading = self._reading, None
            self._trouble = str(reading.exception() or "")
            self._lines = {} if self._trouble else dict(enumerate(reading.result(), first))
        if self._reading or not self._count:
            return
        if self._asked:
            job, line, count = self._asked
            changed = job is not self.job and (line + _MARGIN >= count or self._count < count or not self._lines)
            if not changed and abs(line - self._line) + self._height <= max(_MARGIN, self._height):
                return
        first = max(self._line - _MARGIN, 1)
        self._asked = self.job, self._line, self._count
        self._reading = first, self.session.monitor.lines(self.job.id, self._path, first, 2 * _MARGIN + 1)
        self._reading[1].add_done_callback(lambda _: self.session.host.redraw())

    def update(self, area: Area) -> None:
        self._height = max(area.inside.height, 1)
        self._collect()
        self._top = self._place_top(max(area.inside.width - len(str(self._count)) - 1, 2))

    def draw(self, area: Area) -> None:
        note = dotted(
            self._query and f"/{self._query}",
            self._searching and "searching…",
            self._follow and "following",
            self._wrap and "wrap",
            f"line {min(self._line, self._count):,} of {self._count:,}",
        )
        inside = area.box((file_name(self._path), "accent"), note=note, focused=True)
        digits = len(str(self._count))
        width = max(inside.width - digits - 1, 2)

        y, top = 0, self._top or 1
        for number in range(top, min(top + inside.height, self._count + 1)):
            for index, piece in enumerate(self._pieces(number, width)):
                row = inside.row(y + index)
                numbered_line(row, "" if index else number, digits, piece, number == self._line and not self._follow)
                row.on_click(lambda _, by=number - self._line: self.move(by))
                for match in re.finditer(re.escape(self._query), piece, re.IGNORECASE) if self._query else ():
                    row.part(digits + 1 + cell_len(piece[: match.start()]), width=cell_len(match[0])).tint("match")
            y += len(self._pieces(number, width))
        inside.scrollbar(top - 1, self._count)
        if self._trouble or not self._count:
            inside.centre((self._trouble or "There is no text to show.", "dim"))

    def _pieces(self, number: int, width: int) -> list[str]:
        """The rows that a line takes."""
        text = self._lines.get(number, "")
        if self._wrap:
            return chop_cells(text[: width * self._height], width) or [""]
        return [text[self._left : self._left + width + 1]]

    def _place_top(self, width: int) -> int:
        """The first line in view: as it was, unless that hides the selected line or leaves the bottom empty."""

        def furthest_above(line: int, rows: int) -> int:
            rows -= len(self._pieces(line, width))
            while line > 1 and (rows := rows - len(self._pieces(line - 1, width))) >= 0:
                line -= 1
            return line

        top = furthest_above(self._line, self._height // 2 + 1) if self._top is None else self._top
        top = min(top, self._line, furthest_above(max(self._count, 1), self._height))
        return max(top, furthest_above(self._line, self._height))
