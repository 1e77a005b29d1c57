"""Running the app in a real terminal."""

from __future__ import annotations

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..series import InputError
from . import terminal

if TYPE_CHECKING:
    from ..monitor.engine import Monitor
    from .app import SpiketailApp

_HANGUP_CHECK_SECONDS = 1
# A key passes through three threads, and at Python's default each would wait 5 ms for the busy engine.
_SWITCH_SECONDS = 0.001


def run(make_monitor: Callable[[], Monitor], *, ascii_only: bool, theme: str | None) -> int:
    """Show the monitor's jobs until the user quits. Returns 0, or 128 plus the signal that ended it."""
    # Importing Textual makes many objects and no garbage. Left unfrozen, they would be walked during key presses.
    gc.disable()
    from .app import SpiketailApp
    from .palette import THEMES

    if theme is not None and theme not in THEMES:
        raise InputError(f"there is no theme {theme!r}; choose from {', '.join(sorted(THEMES))}")
    terminal.take_keyboard()
    monitor = make_monitor()
    with terminal.screen():
        app = SpiketailApp(monitor, ascii_only=ascii_only or not terminal.speaks_utf8(), theme=theme, eager=True)
        gc.freeze()
        gc.enable()
        sys.setswitchinterval(_SWITCH_SECONDS)
        monitor.start()
        try:
            asyncio.run(_serve(app))
        finally:
            monitor.stop()
    return app.return_code or 0


async def _serve(app: SpiketailApp) -> None:
    loop = asyncio.get_running_loop()

    def stop(number: int) -> None:
        app.exit(return_code=128 + number)

    def check_terminal() -> None:
        """A disowned process gets no SIGHUP, and Textual's reader spins on a terminal that has gone."""
        if os.isatty(0):
            loop.call_later(_HANGUP_CHECK_SECONDS, check_terminal)
        else:
            stop(signal.SIGHUP)

    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop, number)
    check_terminal()
    await app.run_async()
