"""Making the process's standard streams fit for a full-screen app."""

from __future__ import annotations

import codecs
import io
import locale
import os
import sys
from collections.abc import Generator
from contextlib import contextmanager, suppress
from typing import Any

from ..series import InputError

_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"


def take_keyboard() -> None:
    """Textual reads keys from descriptor 0. If a log is piped in there, move it aside, where `sys.stdin` finds it."""
    if os.isatty(0):
        return
    try:
        keyboard = os.open("/dev/tty", os.O_RDONLY)
    except OSError as error:
        raise InputError("there is no terminal to read keys from; use `spiketail report` or `watch`") from error
    if keyboard != 0:  # it is 0 if standard input was closed
        sys.stdin = open(os.dup(0))  # noqa: SIM115 (open for the life of the process)
        os.dup2(keyboard, 0)
        os.close(keyboard)


def speaks_utf8() -> bool:
    """Python takes the C locale for UTF-8, so that one is looked for by name. With none set, UTF-8 is likeliest."""
    chosen = os.environ.get("LC_ALL") or os.environ.get("LC_CTYPE") or os.environ.get("LANG")
    encodings = {codecs.lookup(name).name for name in (sys.stdout.encoding, locale.getpreferredencoding())}
    return chosen not in ("C", "POSIX") and encodings == {"utf-8"}


class _Screen(io.FileIO):
    """If a write to a lost terminal raised, Textual's writer would die and the app would block on its queue."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            return super().write(data)
        return len(data)


@contextmanager
def screen() -> Generator[None]:
    """Textual draws on `sys.__stderr__`. Point that at standard output, so that `2>errors` does not take the screen."""
    output = io.TextIOWrapper(io.BufferedWriter(_Screen(1, "w", closefd=False)), "utf-8")
    errors, sys.__stderr__ = sys.__stderr__, output  # pyright: ignore
    try:
        output.write(_SAVE_TITLE)
        yield
    finally:
        print(_RESTORE_TITLE, end="", file=output, flush=True)
        sys.__stderr__ = errors  # pyright: ignore
