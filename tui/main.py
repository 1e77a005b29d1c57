"""Running the app in a real terminal."""

from __future__ import annotations

import gc
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import ExitStack
from threading import Event
from typing import TYPE_CHECKING

from rich.color import ColorSystem

from .grid.area import Grid
from .grid.palette import Palette
from .model.session import Session
from .terminal import streams
from .workspace import Workspace

if TYPE_CHECKING:
    from ..monitor.engine.monitor import Monitor
    from ..monitor.snapshot import Snapshot

# The longest wait for something to show. A slow file system must not hold up the app, but an empty first frame is
# costly too: no numbers can follow until Textual has been imported, which takes about as long as this.
_FIRST_FRAME_SECONDS = 0.3
# A key passes through three threads, and at Python's default each would wait 5 ms for the busy engine.
_SWITCH_SECONDS = 0.001


def run(make_monitor: Callable[[], Monitor], *, ascii_only: bool, theme: str | None) -> int:
    """Show the monitor's jobs until the user quits. Returns 0, or 128 plus the signal that ended it."""
    os.environ.setdefault("ESCDELAY", "25")  # milliseconds to wait for the rest of an escape sequence
    no_color = bool(os.environ.get("NO_COLOR"))
    palette = Palette(theme or ("ansi" if streams.color_system() is ColorSystem.STANDARD else "dark"), no_color)
    ascii_only = ascii_only or not streams.speaks_utf8()
    streams.take_keyboard()
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Importing makes many objects and no garbage. Left unfrozen, they would be walked during key presses.
    gc.disable()
    monitor = make_monitor()
    workspace = Workspace(Session(monitor, can_plot=False))
    with streams.caught_signals() as signals, streams.screen() as screen, ExitStack() as stack:
        stack.callback(monitor.stop)
        _start(monitor)
        with monitor.paused():
            screen.take()
            _show_first_frame(screen, workspace, palette, ascii_only)
            from .app import SpiketailApp

            app = SpiketailApp(workspace, palette, ascii_only)
            gc.freeze()
            gc.enable()
        streams.check_threads()
        app.run_until(signals)
    return 128 + signals[0] if signals else app.return_code or 0


def _start(monitor: Monitor) -> None:
    """Start it, and wait briefly until it has read something."""
    ready = Event()

    def check(snapshot: Snapshot) -> None:
        if any(job.series or job.loading is None for job in snapshot.jobs):
            ready.set()

    monitor.subscribe(check)
    monitor.start()
    ready.wait(_FIRST_FRAME_SECONDS)


def _show_first_frame(screen: streams.Screen, workspace: Workspace, palette: Palette, ascii_only: bool) -> None:
    """Importing and starting Textual takes as long again as everything before it, so this frame is drawn without."""
    workspace.update(workspace.session.monitor.snapshot)
    grid, colors = Grid(*shutil.get_terminal_size(), ascii_only), streams.color_system()
    workspace.render_safely(grid)
    for y, (chars, styles) in enumerate(zip(grid.chars, grid.styles, strict=True)):
        segments = palette.segments(chars, styles)
        row = "".join(style.render(text, color_system=colors) if style else text for text, style, _ in segments)
        screen.write(f"\x1b[{y + 1}H{row}")
    screen.flush()
