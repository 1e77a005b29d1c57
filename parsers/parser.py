"""The one parser that the rest of the program sees. It tells the kind of file by its name or its first bytes."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from ..series import Batch, Event
from ..series.dump_names import dump_rank
from ..series.secrets import mask_text
from .assemble.canonical import Choice
from .binary import tensorboard, wandb
from .binary.mlflow import MlflowDecoder
from .binary.parser import BinaryParser
from .file_names import is_settings_file, mlflow_key
from .flight_recorder import DumpParser
from .formats.loader import Format
from .log_parser import LogParser
from .settings.files import SettingsFileParser
from .times.point_times import PointTimes

_HEAD = 13  # as much as the binary formats need to be recognised


class Parser:
    """Gives the same points, events and settings however its input is cut, with their clock times and no secrets."""

    def __init__(
        self, formats: Sequence[Format] = (), path: str = "", report_steps: tuple[int, int] | None = None
    ) -> None:
        """`report_steps` numbers the reports of a text log that has no steps of its own; see `TextParser`."""
        key = mlflow_key(path, "metrics") if path else None
        self._document = _document_parser(path) if path and not key else None
        self._inner = BinaryParser(MlflowDecoder(key), "mlflow") if key else LogParser(formats, report_steps)
        self._head = b""
        self._times = PointTimes()
        self._latest = Batch()  # only its facts and its segment

    @property
    def is_text(self) -> bool:
        """Whether the file is read as lines of a log."""
        return isinstance(self._inner, LogParser) and not self._document

    @property
    def owners(self) -> Choice:
        return self._inner.assembler.choice

    def feed(self, data: bytes, more: bool = False) -> list[Batch]:
        """The batches that are now certain. With `more`, further bytes are ready, and points may be saved up."""
        if self._document:
            self._document.add(data)
            return []
        if len(self._head) < _HEAD:
            before, self._head = self._head, self._head + data[:_HEAD]
            if tensorboard.recognises(self._head):
                self._inner, data = BinaryParser(tensorboard.TensorBoardDecoder(), "tensorboard"), before + data
            elif wandb.recognises(self._head):
                self._inner, data = BinaryParser(wandb.WandbDecoder(), "wandb"), before + data
        return self._complete(self._inner.feed(data, more))

    def next_file(self) -> None:
        """The bytes that follow are those of the run's next file of the same kind. Lines are numbered on."""
        self._inner.next_file()

    def finish(self) -> list[Batch]:
        """End the input, committing what was provisional."""
        return self._document.finish() if self._document else self._complete(self._inner.finish())

    def fork(self) -> Parser:
        """A cheap copy that goes on independently. `fork().finish()` gives the provisional values."""
        twin = copy.copy(self)
        twin._inner, twin._document, twin._times = self._inner.fork(), copy.copy(self._document), copy.copy(self._times)
        return twin

    def _complete(self, batches: list[Batch]) -> list[Batch]:
        """Add clock times and settings, and mask secrets."""
        if batches:
            last_line = max(map(_last_line, batches))
            batches = [_masked(self._times.stamp(batch, self._inner.clock_at)) for batch in batches]
            self._inner.forget_before(last_line)
            self._latest = Batch(segment=batches[-1].segment, facts=batches[-1].facts)
        if news := self._inner.take_news():
            first, *rest = batches or [self._latest]
            batches = [replace(first, **news), *rest]
        return batches


def _document_parser(path: str) -> DumpParser | SettingsFileParser | None:
    if (rank := dump_rank(path)) is not None:
        return DumpParser(rank)
    return SettingsFileParser(path) if is_settings_file(path) else None


def _last_line(batch: Batch) -> int:
    """Or a little before it: looking at every series would be slow where there are thousands."""
    points = batch.series.get("loss") or next(iter(batch.series.values()), None)
    return max(int(points.lines[-1]) if points else 0, batch.events[-1].line if batch.events else 0)


_mask = lru_cache(maxsize=256)(mask_text)  # every rank prints the same message


def _masked(batch: Batch) -> Batch:
    if (unread := batch.facts.unread) and _mask(unread.text) != unread.text:
        batch = replace(batch, facts=replace(batch.facts, unread=unread._replace(text=_mask(unread.text))))
    return replace(batch, events=list(map(_masked_event, batch.events))) if batch.events else batch


def _masked_event(event: Event) -> Event:
    text, checkpoint = _mask(event.text), event.checkpoint and _mask(event.checkpoint)
    return (
        event
        if (text, checkpoint) == (event.text, event.checkpoint)
        else replace(event, text=text, checkpoint=checkpoint)
    )
