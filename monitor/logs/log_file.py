"""One log of a run: its reader, its parser, and the places from which it can be read again."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime

from msgspec.structs import replace

from ...parsers import Parser, time_of_line
from ...series import Batch, Event, Facts, InputError, Setting
from ...series.errors import describe_error
from ...series.store import MAX_SERIES
from ...sources.chunk import CHUNK_BYTES, Chunk
from ...sources.gather.runs import LogSpec
from ...sources.log_reader import FileChange, LogReader, Piece
from ..logs.labels import labelled
from .offsets import SparseIndex
from .parts import Parts

# A parser's state can be large, so there are few: at worst 6% of a file is read to reach a place in it.
_RESUMPTIONS = 32
_RESUMPTION_SPACING = 8 << 20
_LAST_FEED = 8192
_TAIL_BYTES, _TAIL_LINES = 2048, 4  # enough for a heartbeat
# Other jobs wait while a chunk is parsed, and a log whose every line is of a new kind is a thousand times slower
# than most. So a log that is followed is read in pieces that take about this long.
_SLICE_SECONDS = 0.1
_SMALLEST_READ, _FIRST_READ = 1 << 14, 1 << 16


class LogFile:
    """Turns what its reader gives into batches. Their path is its `key`, and their lines run on through its parts."""

    def __init__(self, reader: LogReader, new_parser: Callable[[], Parser], *, follow: bool) -> None:
        self.reader = reader
        self.key = reader.spec.key
        self.wanted = True  # False once the job no longer names it
        self.exists = False
        self.changed = False  # in any way that a snapshot shows
        self.finished = False
        self.outdated = False  # it was saved anew, so what was read of it no longer counts
        self.overwritten = False  # some of what was read is no longer on disk
        self.problem: InputError | None = None  # from the latest read
        self.damaged: dict[str, str] = {}  # earlier parts that the parser refused, and why
        self.share = 0.0
        self.read_size = _FIRST_READ if follow else CHUNK_BYTES
        self.first_segment = self.last_segment = 0  # of its present contents
        self.last_line = 0  # that gave a point or an event
        self._new_parser = new_parser
        self._follow = follow
        self._emptied = False
        self._begin_contents()

    def _begin_contents(self) -> None:
        self.facts = Facts()
        self.counts: Counter[str] = Counter()  # of the points of each series
        self.settings: dict[str, Setting] = {}
        self.notes: dict[str, str] = {}  # the parser's, each with the path of the file that it was reading
        self.run_name: str | None = None
        self._tail = b""
        self.parts = Parts(self.reader.source.path, viewed=self._follow)
        self._begin_parser()

    def _begin_parser(self) -> None:
        self._parser = self._new_parser()
        self._provisional: list[Batch] | None = []
        self._saving = False  # the parser may hold points for a fuller batch
        self.failure: str | None = None  # of the parser, which stands until another file or launch begins
        self._begin_resumptions(0)

    def _begin_resumptions(self, line: int) -> None:
        # The last line of which points had come out, and the offset and parser with which to go on from there.
        self.resumptions = SparseIndex[tuple[int, int, Parser]](
            (line, 0, self._parser.fork()), _RESUMPTIONS, _RESUMPTION_SPACING
        )

    @property
    def spec(self) -> LogSpec:
        return self.reader.spec

    @property
    def path(self) -> str:
        """Of the file that is being read."""
        return self.reader.source.path

    @property
    def is_text(self) -> bool:
        return self.reader.source.text

    @property
    def holds_text(self) -> bool:
        """Whether it is a program's output, and not a table, an event file or settings."""
        return self.is_text and self.spec.holds == "text"

    @property
    def last_time(self) -> datetime | None:
        """That of the latest of its last few lines to have a timestamp."""
        lines = self._tail.decode(errors="replace").split("\n")[1:-1][-_TAIL_LINES:]
        return next(filter(None, map(time_of_line, reversed(lines))), None)

    @property
    def is_over(self) -> bool:
        """Whether reading it once, to its present end, is done."""
        return bool(self.finished or self.problem or self.failure or self.outdated)

    def open_segment(self, segment: int) -> None:
        """Number the parser's segments on from this one."""
        self.first_segment = self.last_segment = segment

    def launch(self, why: str) -> Batch:
        """The news that whatever wrote to this log is gone, and another process has taken its place."""
        event = Event("launch", len(self.parts) if self.is_text else self.last_line, self.facts.step, why, fatal=True)
        return labelled(Batch(events=[event], segment=self.last_segment, facts=self.facts), self.spec, self.key)

    def feed(self, piece: Piece) -> list[Batch]:
        chunk = piece.chunk
        self.changed |= bool(chunk.data or piece.change or self._saving or self.problem or not self.exists)
        self.exists, self.problem, self.share = True, None, chunk.share or 0.0
        batches = self._follow_change(piece.change) if piece.change else []
        if self.outdated:
            return []
        if (piece.change or self.path != self.parts.text.path) and not self.reader.is_between_files:
            self.parts.rename(self.reader.earlier, self.path)
        if chunk.data:
            self.parts.add(chunk, seen=piece.seen)
            self._tail = (self._tail + chunk.data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        if self.failure or piece.seen or not (chunk.data or self._saving):
            return batches
        return batches + self._counted(self._parse_chunk(chunk))

    def fail(self, error: InputError) -> list[Batch]:
        """Note a read that failed. Returns the points that the parser was saving up."""
        self.changed |= str(error) != str(self.problem)
        batches = self.feed(Piece(Chunk(share=self.share))) if self._saving else []
        self.problem = error.with_traceback(None)
        return batches

    def finish(self) -> list[Batch]:
        self.finished, self.changed, self._provisional = True, True, []
        return self._counted(self._guarded(self._parser.finish))

    def provisional(self) -> Sequence[Batch]:
        """What the log would add if it ended here."""
        if self._provisional is None:
            self._provisional = self._guarded(lambda: self._parser.fork().finish())
        return self._provisional

    def latest_facts(self) -> Facts:
        """With what is provisional."""
        return next((batch.facts for batch in reversed(self.provisional())), self.facts)

    def as_stored(self, batch: Batch) -> Batch:
        """A batch from this log's parser, under the names and segment numbers that it has in the run."""
        return labelled(replace(batch, segment=self.first_segment + batch.segment), self.spec, self.key)

    # Changes to the file

    def _follow_change(self, change: FileChange) -> list[Batch]:
        was_emptied, self._emptied = self._emptied, change is FileChange.EMPTIED
        self.overwritten |= change is not FileChange.NEXT_PART or not self.reader.earlier
        if change is FileChange.NEW_VERSION:
            self.outdated = True
            return []
        if change is FileChange.NEXT_PART:
            saved = self._counted(self._parse(b"", more=False))
            self._begin_part()
            return saved
        # An emptied file keeps its parser, as the rows that follow may have no header.
        last_points = [] if was_emptied else self._counted(self._whole(self.provisional()))
        launch = [] if was_emptied else [self.launch("the log was begun afresh")]
        self.facts, self._provisional = Facts(), []
        if change is FileChange.NEW_LAUNCH:
            self.open_segment(self.last_segment + bool(self.counts))
            self._begin_contents()
        return [*last_points, *launch]

    def _begin_part(self) -> None:
        if self._parser.is_text and self.spec.holds == "metrics" and not self.is_text:
            self.failure = "it is not a file of the same kind as the others in its folder"
        if self.failure:  # the file before was damaged or foreign, which must not cost this one
            self.damaged[self.parts.text.path] = self.failure
            self.open_segment(self.last_segment + bool(self.counts))
            self.parts = Parts(self.path, viewed=self._follow)
            self._begin_parser()
            return
        self._parser.next_file()
        self.parts.begin(self.path, self.parts.newlines if self._parser.is_text else self.last_line)
        self._begin_resumptions(self.parts.lines_before)

    @staticmethod
    def _whole(batches: Sequence[Batch]) -> list[Batch]:
        return [batch for batch in batches if not batch.cut_off]

    # Parsing

    def _parse_chunk(self, chunk: Chunk) -> list[Batch]:
        self._provisional, self._saving = None, chunk.more
        if not (self._follow and chunk.offset and self.resumptions.due(chunk.offset)):
            return self._parse(chunk.data, more=chunk.more)
        # A parser holds on to the arrays of its latest feed, and so would its fork: let that feed be small.
        batches = self._parse(chunk.data[:-_LAST_FEED], more=False) + self._parse(chunk.data[-_LAST_FEED:], more=False)
        if line := max(map(_last_line, batches), default=0):
            self.resumptions.add(chunk.offset, (line, chunk.offset, self._parser.fork()))
        return batches

    def _parse(self, data: bytes, *, more: bool) -> list[Batch]:
        started = time.thread_time()
        batches = self._guarded(lambda: self._parser.feed(data, more))
        if self._follow and len(data) > self.read_size // 2:
            affordable = len(data) * _SLICE_SECONDS / max(time.thread_time() - started, 1e-6)
            self.read_size = max(int(min(affordable, 2 * self.read_size, CHUNK_BYTES)), _SMALLEST_READ)
        return batches

    def _guarded(self, parse: Callable[[], list[Batch]]) -> list[Batch]:
        if not self.failure:
            try:
                return [self.as_stored(batch) for batch in parse()]
            except Exception as error:
                self.failure = describe_error(error, "reading it")
        return []

    def _counted(self, batches: list[Batch]) -> list[Batch]:
        """Take note of batches that are final."""
        for batch in batches:
            self.facts, self.last_segment = batch.facts, max(self.last_segment, batch.segment)
            self.last_line = max(self.last_line, _last_line(batch), *(event.line for event in batch.events))
            for note in batch.facts.notes:
                self.notes.setdefault(note, self.parts.text.path)
            self.settings.update(batch.settings)
            self.run_name = batch.run_name or self.run_name
            for name, points in batch.series.items():
                if name in self.counts or len(self.counts) < 2 * MAX_SERIES:
                    self.counts[name] += len(points)
        return batches


def _last_line(batch: Batch) -> int:
    """Of its points, or 0."""
    return max((int(points.lines[-1]) for points in batch.series.values()), default=0)
