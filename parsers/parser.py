"""The one parser that the rest of the program sees. It tells the kind of file by its first bytes."""

from __future__ import annotations

import copy
from collections.abc import Sequence

from ..series import Batch
from .assemble.canonical import Owners
from .binary import tensorboard, wandb
from .binary.parser import BinaryParser
from .formats.loader import Format
from .text_parser import TextParser

_HEAD = 13  # as much as the binary formats need to be recognised


class Parser:
    """Gives the same points and events however its input is cut."""

    def __init__(self, formats: Sequence[Format] = (), path: str = "") -> None:
        self._path = path
        self._inner: TextParser | BinaryParser = TextParser(formats)
        self._head = b""

    @property
    def is_text(self) -> bool:
        return isinstance(self._inner, TextParser)

    @property
    def owners(self) -> Owners:
        return self._inner.assembler.owners

    def feed(self, data: bytes, more: bool = False) -> list[Batch]:
        """The batches that are now certain. With `more`, further bytes are ready, and points may be saved up."""
        if len(self._head) < _HEAD:
            before, self._head = self._head, self._head + data[:_HEAD]
            if len(self._head) >= _HEAD and tensorboard.recognises(self._head):
                self._inner, data = BinaryParser(tensorboard.TensorBoardDecoder(), "tensorboard"), before + data
            elif len(self._head) >= _HEAD and wandb.recognises(self._head):
                self._inner, data = BinaryParser(wandb.WandbDecoder(), "wandb"), before + data
        return self._inner.feed(data, more)

    def next_file(self) -> None:
        """The bytes that follow are those of the run's next file of the same kind."""

    def finish(self) -> list[Batch]:
        """End the input, committing what was provisional."""
        return self._inner.finish()

    def fork(self) -> Parser:
        """A cheap copy that goes on independently. `fork().finish()` gives the provisional values."""
        twin = copy.copy(self)
        twin._inner = self._inner.fork()
        return twin
