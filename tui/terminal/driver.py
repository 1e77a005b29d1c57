"""Textual's terminal driver, with a reader that sleeps until there is a key.

The stock reader wakes ten times a second, which is a third of an idle app's CPU; takes a tenth of a second to report
the escape key; spins once the terminal has gone; and ends the app on a byte that is not UTF-8.
"""

from __future__ import annotations

import codecs
import os
import select
import signal
import sys
from contextlib import suppress
from functools import cached_property

from textual import constants
from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

from .streams import Screen


class QuietDriver(LinuxDriver):
    """Replaces the input thread, and leaves the rest of the driver as it is."""

    @cached_property
    def _wake_pipe(self) -> tuple[int, int]:
        """A pipe that wakes the reader."""
        return os.pipe()

    def start_application_mode(self) -> None:
        os.set_blocking(self._wake_pipe[0], False)
        with suppress(BlockingIOError):
            os.read(self._wake_pipe[0], 64)  # left from before a suspension
        if isinstance(sys.__stderr__, Screen):
            sys.__stderr__.release_keyboard()  # the modes that Textual finds now are those that it will restore
        super().start_application_mode()

    def disable_input(self) -> None:
        os.write(self._wake_pipe[1], b".")
        super().disable_input()

    def run_input_thread(self) -> None:
        parser = XTermParser()
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        timeout = None
        while self._wake_pipe[0] not in (ready := select.select([self.fileno, self._wake_pipe[0]], [], [], timeout)[0]):
            if not ready:
                messages, timeout = parser.tick(), None
            elif data := self._read():
                # An escape that nothing follows in time is the escape key.
                messages, timeout = parser.feed(text) if (text := decode(data)) else (), constants.ESCAPE_DELAY + 0.001
            else:
                # The terminal has gone, and a disowned process is not told.
                return os.kill(os.getpid(), signal.SIGHUP)
            for message in messages:
                self.process_message(message)

    def _read(self) -> bytes:
        with suppress(OSError):
            return os.read(self.fileno, 4096)
        return b""
