"""One log file of a job: its source, its parser, and the marks from which it can be read again."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ...parsers import Parser
from ...series import Batch, InputError, Store
from ...series.errors import describe_error
from ...sources.chunk import CHUNK_BYTES, Chunk
from ...sources.source import Source
from .offsets import SparseIndex
from .raw_text import RawText
from .rewrites import Rewrites, last_line

# A parser's state can be large, so there are few: at worst 6% of a file is read to reach a place in it.
_RESUMPTIONS = 32
_RESUMPTION_SPACING = 8 << 20
_LAST_FEED = 8192
# Other jobs wait while a chunk is parsed, and a log whose every line is of a new kind is a thousand times slower
# than most. So a log that is followed is read in pieces that take about this long.
_SLICE_SECONDS = 0.1
_SMALLEST_READ, _FIRST_READ = 1 << 14, 1 << 16


class LogFile:
    def __init__(self, source: Source, new_parser: Callable[[], Parser], store: Store, *, follow: bool) -> None:
        self.source = source
        self.rewrites = Rewrites(store)
        self.wanted = True  # False once the job no longer names it
        self.exists = False
        self.changed = False  # in any way that a snapshot shows
        self.finished = False
        self.problem: InputError | None = None  # from the latest read
        self.failure: str | None = None  # of the parser, which stands until the log is rewritten
        self.share = 0.0
        self.read_size = _FIRST_READ if follow else CHUNK_BYTES
        self._new_parser = new_parser
        self._follow = follow
        self._begin()

    def _begin(self) -> None:
        self._parser = self._new_parser()
        self._provisional: list[Batch] | None = []
        self._saving = False  # the parser may hold points for a fuller batch
        self.failure = None
        self.transcript = RawText(self.path, viewed=self._follow)
        # The last line of which points had come out, and the offset and parser with which to go on from there.
        self.resumptions = SparseIndex[tuple[int, int, Parser]](
            (0, 0, self._parser.fork()), _RESUMPTIONS, _RESUMPTION_SPACING
        )

    @property
    def path(self) -> str:
        return self.source.path

    def move(self, path: str) -> None:
        self.source.path = self.transcript.path = path
        self.wanted = True

    def feed(self, chunk: Chunk) -> list[Batch]:
        """Parse a chunk. The batches have yet to pass through `rewrites`."""
        self.changed |= bool(chunk.data or chunk.rewound or self._saving or self.problem or not self.exists)
        self.exists, self.problem, self.share = True, None, chunk.share or 0.0
        if chunk.rewound:
            self.rewrites.rewind(self.provisional())
            self._begin()
        if chunk.data:
            self.transcript.add(chunk)
        if self.failure or not (chunk.data or self._saving):
            return []
        self._provisional, self._saving = None, chunk.more
        if not (self._follow and chunk.offset and self.resumptions.due(chunk.offset)):
            return self._parse(chunk.data, more=chunk.more)
        # A parser holds on to the arrays of its latest feed, and so would its fork: let that feed be small.
        batches = self._parse(chunk.data[:-_LAST_FEED], more=False) + self._parse(chunk.data[-_LAST_FEED:], more=False)
        if line := max(map(last_line, batches), default=0):
            self.resumptions.add(chunk.offset, (line, chunk.offset, self._parser.fork()))
        return batches

    def _parse(self, data: bytes, *, more: bool) -> list[Batch]:
        started = time.thread_time()
        batches = self._guarded(lambda: self._parser.feed(data, more))
        if self._follow and len(data) > self.read_size // 2:
            affordable = len(data) * _SLICE_SECONDS / max(time.thread_time() - started, 1e-6)
            self.read_size = max(int(min(affordable, 2 * self.read_size, CHUNK_BYTES)), _SMALLEST_READ)
        return batches

    def fail(self, error: InputError) -> list[Batch]:
        """Note a read that failed. Returns the points that the parser was saving up."""
        self.changed |= str(error) != str(self.problem)
        batches = self.feed(Chunk(share=self.share)) if self._saving else []
        self.problem = error.with_traceback(None)
        return batches

    def finish(self) -> list[Batch]:
        self.finished, self.changed, self._provisional = True, True, []
        return self._guarded(self._parser.finish)

    def provisional(self) -> Sequence[Batch]:
        """What the log would add if it ended here."""
        if self._provisional is None:
            self._provisional = self._guarded(lambda: self._parser.fork().finish())
        return self.rewrites.tentative(self._provisional)

    def _guarded(self, parse: Callable[[], list[Batch]]) -> list[Batch]:
        if not self.failure:
            try:
                return list(self._stamped(parse()))
            except Exception as error:
                self.failure = describe_error(error, "reading it")
        return []

    def _stamped(self, batches: list[Batch]) -> Iterator[Batch]:
        path = self.path
        for batch in batches:
            yield replace(batch, path=path, events=[replace(event, path=path) for event in batch.events])
