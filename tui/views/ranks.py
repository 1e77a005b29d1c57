"""Which rank failed first and what became of the others; and, for a job that still runs, where each is now."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from ...detectors.narrative.findings.phrases import counted
from ...series.errors import describe_error
from ...series.formatting import duration, number
from ..grid.area import Area, dotted, wrap
from ..grid.keys import SCROLLING, Key, KeyGroup
from ..grid.table import Cells, Table, TableColumn
from ..model.log_lines import LogLines
from ..model.rank_groups import LISTING_WIDTH, RankFate, RankGroup, fates, fold, interest, timers_to_show, worst_by_host
from ..model.session import Session
from ..parts.node_map import NodeMap
from ..parts.panels import numbered_line
from .base import ListView, TextView, View
from .log import LogView

if TYPE_CHECKING:
    from ...monitor.probe import Probe

_FEW = 8  # so many ranks get a row each
_WORDS_HEIGHT = 5
_KEYS = KeyGroup(
    "Ranks",
    Key("enter", "open", "Its lines in the log", "its lines"),
    Key("space", "unfold", "List a row's ranks, or fold them", "unfold"),
    Key("/", "filter", "Filter by rank, host or error", "filter"),
)
_PROBE_KEYS = KeyGroup("Probe", Key("enter", "probe", "Ask the nodes again", "again"))


class _RankRow(NamedTuple):
    """A group of ranks, or one rank of a group that has been unfolded."""

    group: RankGroup
    rank: RankFate | None = None


class RanksView(ListView[_RankRow]):
    """A row for each group of ranks that fared alike, over a map of the nodes and the selected one's lines."""

    keys: ClassVar = (_KEYS, SCROLLING)
    opener: ClassVar = Key("R", "open_from", "The ranks, and which failed first", "ranks")

    @classmethod
    def refusal(cls, over: View) -> str | None:
        job = over.chosen_job()
        return (
            f"{job.name} does not tell its ranks apart." if job and not job.diagnosis.ranks else super().refusal(over)
        )

    def __init__(self, session: Session, job_id: int) -> None:
        super().__init__(session, job_id)
        self._unfolded: set[int] = set()  # by the first rank of the group
        self._listed: tuple[object, ...] = ()  # what the rows were made from; thousands are not folded for each frame
        self._nodes: list[RankFate] = []
        self._summary = ""
        self._timers: list[str] = []
        self._group_cells: dict[RankGroup, Cells] = {}  # a large group's take too long to make for each frame
        self._measured: list[Cells] = []  # enough rows to find the widths of the columns
        self._lines = LogLines(session, "")

    def identity(self, row: _RankRow) -> tuple[int, int | None]:
        return row.group.first.rank, row.rank and row.rank.rank

    def _rank(self) -> RankFate | None:
        return self.selected and (self.selected.rank or self.selected.group.first)

    def chosen_line(self) -> tuple[str, int] | None:
        rank = self._rank()
        return rank and (rank.path, rank.line)

    def open(self) -> View | None:
        return self.selected and LogView(self.session, self.job.id, self.chosen_line())

    def unfold(self) -> None:
        if self.selected:
            self._unfolded ^= {self.selected.group.first.rank}

    def _passes(self, rank: RankFate) -> bool:
        if self.query.strip().isdecimal():
            return str(rank.rank) == self.query.strip()
        return self.matches(f"{rank.host or ''} {rank.role} {rank.words}")

    def _list(self, ranks: list[RankFate]) -> list[_RankRow]:
        self._nodes, self._summary = worst_by_host(ranks), _summary(ranks)
        passing = list(filter(self._passes, ranks)) if self.query else ranks
        groups = [RankGroup([rank]) for rank in sorted(passing, key=interest)] if len(ranks) <= _FEW else fold(passing)
        rows = []
        for group in groups:
            rows.append(_RankRow(group))
            if len(group.ranks) > 1 and group.first.rank in self._unfolded:
                rows += [_RankRow(group, rank) for rank in group.ranks]
        self._timers = timers_to_show(ranks)
        self._group_cells = {group: _cells(_RankRow(group), self._timers) for group in groups}
        self._measured = [self._cells(row) for row in rows if row.rank is None or row.rank is row.group.ranks[-1]]
        return rows

    def _cells(self, row: _RankRow) -> Cells:
        return _cells(row, self._timers) if row.rank else self._group_cells[row.group]

    def update(self, area: Area) -> None:
        diagnosis = self.job.diagnosis
        source = diagnosis.ranks, diagnosis.alerts, self.query, set(self._unfolded)
        rows = self.rows if source == self._listed else self._list(fates(diagnosis))
        self._listed = source
        listed, _, words = self._layout(area, len(rows))
        self.set_rows(rows, listed.inside.height - 1)
        if rank := self._rank():
            if rank.path != self._lines.path:
                self._lines = LogLines(self.session, rank.path)
            self._lines.collect()
            numbers = self._lines_around(rank, words.inside.height)
            self._lines.want(self.job, numbers, numbers)

    def _lines_around(self, rank: RankFate, count: int) -> range:
        last = min(rank.line + count // 3, self.job.line_counts.get(rank.path, 0))
        return range(max(last - count + 1, 1), last + 1)

    def _layout(self, area: Area, rows: int) -> tuple[Area, Area, Area]:
        """The table, the map of nodes if there is room for it, and the selected rank's words."""
        words = _WORDS_HEIGHT if area.height >= 16 else 0
        table, rest = area.cut_top(min(max(rows, 3) + 3, area.height - words))
        room = rest.part(height=min(rest.height - words, area.height // 3)).inside
        height = NodeMap(self._nodes, room.width, room.height).height if len(self._nodes) > 1 and room.height else 0
        return (table, *rest.cut_top(height and height + 2))

    def draw(self, area: Area) -> None:
        listed, nodes, words = self._layout(area, len(self.rows))
        box = listed.box((self._summary, "accent"), note=self.query and f"/{self.query}", focused=True)
        heading, inside = box.cut_top(1)
        table = Table(_columns(self._timers), self._measured, inside.width)
        table.draw_heading(heading)
        for row, line in self.visible_rows(inside):
            table.draw_row(line, self._cells(row))
        if words.height >= 3 and (rank := self._rank()):
            self._draw_words(words, rank)
        if nodes.height:
            NodeMap(self._nodes, nodes.inside.width, nodes.inside.height).draw(nodes)

    def _draw_words(self, area: Area, rank: RankFate) -> None:
        diagnosis = self.job.diagnosis
        title = f"rank {rank.rank}" + (f" on {rank.host}" if rank.host else "")
        nobody = diagnosis.state == "failed" and not diagnosis.culprit and "the log does not show who failed first"
        inside = area.box((title, "accent"), note=dotted(nobody or f"line {rank.line:,}"))
        most = min(inside.height, _WORDS_HEIGHT - 2)
        lines = wrap(rank.words or "It reported no error.", inside.width, most=most)
        for y, line in enumerate(lines):
            inside.write(0, y, (line, "" if rank.mark.style == "dim" else rank.mark.style))
        log = inside.part(y=len(lines) + 1)
        numbers = self._lines_around(rank, log.height)
        for y, line in enumerate(numbers):
            numbered_line(log.row(y), line, len(str(numbers[-1])), self._lines.texts.get(line, ""), line == rank.line)


def _columns(timers: Sequence[str]) -> list[TableColumn]:
    """Where room is short, the mark stands for the role, and a phase's timer says more than the whole step's."""
    return [
        TableColumn("mark", "", 0),
        TableColumn("rank", "rank", 0, least=LISTING_WIDTH),
        TableColumn("count", "", 7, right=True),
        TableColumn("host", "host", 1, least=12),
        TableColumn("step", "step", 2, right=True),
        TableColumn("seen", "last seen", 3),
        TableColumn("loss", "loss", 6, right=True),
        *(
            TableColumn(name, "step time", 8, right=True)
            if name == "step_time"
            else TableColumn(name, name.removesuffix("_time"), 4, right=True)
            for name in timers
        ),
        TableColumn("role", "role", 9),
        TableColumn("fate", "what happened", 1, least=24),
    ]


def _cells(row: _RankRow, timers: Sequence[str]) -> Cells:
    group = RankGroup([row.rank]) if row.rank else row.group
    rank = group.first
    values = {name: value for name in ("loss", *timers) if (value := group.typical(name)) is not None}
    return {
        **{name: (number(value) if name == "loss" else duration(value), "") for name, value in values.items()},
        "seen": (group.last_seen, ""),
        "mark": (" ", "") if row.rank else rank.mark,
        "rank": (f"  {group.numbers}", "") if row.rank else (group.numbers, "bold"),
        "count": (f"{len(group.ranks):,} ranks" if len(group.ranks) > 1 else "", "dim"),
        "host": (group.hosts, ""),
        "step": (group.steps, ""),
        "role": (rank.role, rank.mark.style),
        "fate": (rank.words, rank.mark.style),
    }


def _summary(ranks: list[RankFate]) -> str:
    hosts, roles = {rank.host for rank in ranks} - {None}, Counter(rank.role for rank in ranks)
    return dotted(
        counted(len(ranks), "rank") + (f" on {counted(len(hosts), 'node')}" if hosts else ""),
        roles["culprit"] and counted(roles["culprit"], "culprit"),
        roles["straggler"] and counted(roles["straggler"], "straggler"),
        roles["failed"] and f"{roles['failed']:,} failed",
        roles["victim"] and counted(roles["victim"], "victim"),
    )


class ProbeView(TextView):
    """The stacks of a running Slurm job's processes. Asking for them adds a step to the job, so only a key does it."""

    keys: ClassVar = (_PROBE_KEYS, SCROLLING)
    opener: ClassVar = Key("P", "open_from", "Where a Slurm job's ranks are now", "probe")

    @classmethod
    def refusal(cls, over: View) -> str | None:
        job = over.chosen_job()
        return (
            None if job and job.slurm_id and job.scheduler == "RUNNING" else "Only a running Slurm job can be probed."
        )

    def __init__(self, session: Session, job_id: int) -> None:
        super().__init__(session, job_id)
        self._asking: Future[Probe] | None = None
        self._answer: list[tuple[str, str]] = []  # lines, and their styles
        self._wrapped: list[tuple[str, str]] = []
        self.probe()

    def for_job(self, overview: View) -> None:
        """Moving to the next job must not probe it."""

    def probe(self) -> None:
        from ...monitor.probe import probe_in_background  # most sessions never need it

        if not self._asking and self.job.slurm_id:
            self._asking = probe_in_background(self.job.slurm_id)
            self._asking.add_done_callback(lambda _: self.session.host.redraw())

    def update(self, area: Area) -> None:
        from ...monitor.probe_text import describe

        if self._asking and self._asking.done():
            asking, self._asking = self._asking, None
            if error := asking.exception():
                self._answer = [(describe_error(error, "probing the job"), "warning")]
            else:
                self._answer = [(line, "" if line.startswith(" ") else "bold") for line in describe(asking.result())]
        width = area.inside.width
        self._wrapped = [(row, style) for line, style in self._answer for row in wrap(line, width, " " * 6) or [""]]
        self.pager.fit(len(self._wrapped), area.inside.height)

    def draw(self, area: Area) -> None:
        inside = area.box(("where each rank is", "accent"), note="asking…" if self._asking else "", focused=True)
        for index, row in self.pager.rows(inside):
            row.write(0, 0, self._wrapped[index])
        if not self._answer:
            inside.centre(("Asking the nodes. This can take up to a minute.", "dim"))
