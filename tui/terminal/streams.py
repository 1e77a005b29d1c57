"""Making the process's standard streams fit for a full-screen app."""

from __future__ import annotations

import codecs
import io
import locale
import os
import signal
import sys
import termios
import threading
import tty
from collections.abc import Generator
from contextlib import contextmanager, suppress
from typing import Any

from rich.color import ColorSystem

from ...series import InputError

ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)

_FULL_SCREEN, _NORMAL_SCREEN = "\x1b[?1049h", "\x1b[?1049l"
_HIDE_CURSOR, _SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"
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


def check_threads() -> None:
    """Textual needs two threads, and would fail for want of them with a traceback."""
    done = threading.Event()
    threads = [threading.Thread(target=done.wait) for _ in range(2)]
    try:
        for thread in threads:
            thread.start()
    except RuntimeError:
        raise InputError("cannot start the app's threads; check `ulimit -u`, or use `spiketail report`") from None
    finally:
        done.set()
    for thread in threads:
        thread.join()


def color_system() -> ColorSystem:
    """As Rich's Console will find it, which takes a twentieth of the time to the first frame to import."""
    if os.environ.get("COLORTERM", "").strip().lower() in ("truecolor", "24bit"):
        return ColorSystem.TRUECOLOR
    has_256 = os.environ.get("TERM", "").strip().lower().rpartition("-")[2] in ("256color", "kitty")
    return ColorSystem.EIGHT_BIT if has_256 else ColorSystem.STANDARD


def speaks_utf8() -> bool:
    """Python takes the C locale for UTF-8, so that one is looked for by name. With none set, UTF-8 is likeliest."""
    chosen = os.environ.get("LC_ALL") or os.environ.get("LC_CTYPE") or os.environ.get("LANG")
    encodings = {codecs.lookup(name).name for name in (sys.stdout.encoding, locale.getpreferredencoding())}
    return chosen not in ("C", "POSIX") and encodings == {"utf-8"}


@contextmanager
def caught_signals() -> Generator[list[int]]:
    """List the signals that ask the process to end, so that the terminal can be restored first."""
    caught: list[int] = []
    before = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in ENDING_SIGNALS}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Forgiving(io.FileIO):
    """If a write to a lost terminal raised, Textual's writer would die and the app would block on its queue."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            return super().write(data)
        return len(data)


class Screen(io.TextIOWrapper):
    """Standard output, which knows whether the full screen is up: entering it twice would clear it."""

    full = False
    _modes: list[Any] | None = None

    def write(self, text: str) -> int:
        if text in (_FULL_SCREEN, _NORMAL_SCREEN):
            was_full, self.full = self.full, text == _FULL_SCREEN
            if was_full == self.full:
                return len(text)
        return super().write(text)

    def take(self) -> None:
        """Take the full screen before Textual does. Keys typed meanwhile wait for it, unechoed and unchanged."""
        self.writelines([_FULL_SCREEN, _HIDE_CURSOR])
        with suppress(termios.error):  # the terminal has been lost
            self._modes, quiet = termios.tcgetattr(0), termios.tcgetattr(0)
            quiet[tty.IFLAG] &= ~termios.ICRNL
            quiet[tty.LFLAG] &= ~(termios.ECHO | termios.ICANON)
            termios.tcsetattr(0, termios.TCSANOW, quiet)

    def release_keyboard(self) -> None:
        modes, self._modes = self._modes, None
        if modes:
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSANOW, modes)


@contextmanager
def screen() -> Generator[Screen]:
    """Textual draws on `sys.__stderr__`. Point that at standard output, so that `2>errors` does not take the screen."""
    output = Screen(io.BufferedWriter(_Forgiving(1, "w", closefd=False)), "utf-8")
    errors, sys.__stderr__ = sys.__stderr__, output  # pyright: ignore
    try:
        output.write(_SAVE_TITLE)
        yield output
    finally:
        output.release_keyboard()
        output.writelines([_NORMAL_SCREEN, _SHOW_CURSOR, _RESTORE_TITLE])
        output.flush()
        sys.__stderr__ = errors  # pyright: ignore
