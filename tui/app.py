"""The Textual app: it carries keys, clicks and snapshots to the workspace, and its frames to the terminal."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.message import Message

from ..series.text import printable
from .alarm import Alarm, window_title
from .area import Grid, to_ascii
from .canvas import Canvas
from .health import CRITICAL, headline, health
from .pace import Pace
from .palette import OWN_THEMES, THEMES, Palette
from .session import Session
from .toasts import MOST_TOASTS, Toast
from .workspace import Workspace

if TYPE_CHECKING:
    from ..monitor.engine import Monitor

_TOAST_SECONDS = 8


class Published(Message):
    """The monitor has a new snapshot."""


class Stale(Message):
    """Something that a view was waiting for has arrived."""


class SpiketailApp(App[None], inherit_bindings=False):
    TITLE = "spiketail"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar = [
        Binding("ctrl+c,ctrl+q", "quit", priority=True),
        Binding("ctrl+z", "suspend_process", priority=True),
    ]

    def __init__(self, monitor: Monitor, *, ascii_only: bool = False, theme: str | None = None) -> None:
        super().__init__(ansi_color=True)
        self.session = Session(monitor, self)
        self.workspace = Workspace(self.session)
        self._ascii_only = ascii_only
        self._alarm = Alarm()
        self._pace = Pace()
        self._next_frame: asyncio.TimerHandle | None = None
        self._unread = False
        self._window_title = ""
        self.palette_name = theme or ("ansi" if self.no_color or self.console.color_system == "standard" else "dark")
        self.canvas = Canvas(Palette(THEMES[self.palette_name], self.no_color))

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        self.session.monitor.subscribe(lambda _: self._publish())
        self.paint()

    def _publish(self) -> None:
        """Runs on the engine's thread. Snapshots that come faster than they are read collapse into one message."""
        if not self._unread:
            self._unread = True
            self.post_message(Published())

    def on_published(self) -> None:
        """Draw at once if something has gone wrong or right, and otherwise when the pace allows."""
        self._unread = False
        if self._next_frame:
            self._next_frame.cancel()
        snapshot, shown, viewed = self.session.monitor.snapshot, self.session.jobs, self.workspace.view.job_id
        changed = [job for job in snapshot.jobs if job is not shown.get(job.id)]
        urgent = len(snapshot.jobs) != len(shown) or any(
            job.id not in shown or health(job) != health(shown[job.id]) for job in changed
        )
        started = time.monotonic()
        if not urgent and (wait := self._pace.wait(started, own_job=any(job.id == viewed for job in changed))):
            self._next_frame = asyncio.get_running_loop().call_later(wait, self._publish)
            return
        cpu = time.thread_time()
        sent = self.paint()
        self._pace.spent(started, time.thread_time() - cpu, sent)

    def on_stale(self) -> None:
        self.paint()

    def on_resize(self) -> None:
        self.redraw()

    async def on_event(self, event: events.Event) -> None:
        """Input goes straight to the workspace: there is no tree of widgets to route it through."""
        if isinstance(event, events.Key) and event.key not in self.active_bindings:
            self.workspace.press(event.key, event.character)
        elif isinstance(event, events.Paste):
            self.workspace.paste(event.text)
        elif isinstance(event, events.MouseScrollDown | events.MouseScrollUp):
            self.workspace.wheel(1 if isinstance(event, events.MouseScrollDown) else -1)
        elif isinstance(event, events.MouseDown) and event.button == 1:
            self.workspace.click(self.canvas.grid, *event.screen_offset)
        else:
            return await super().on_event(event)
        self.paint()

    def paint(self) -> int:
        """Draw the latest snapshot. Returns about how many bytes that sends."""
        session = self.session
        if session.monitor.snapshot is not session.snapshot:
            self.workspace.update(session.monitor.snapshot)
            self._ring()
        self._set_title(window_title(session))
        grid = Grid(*self.size, self._ascii_only)
        with session.monitor.paused():
            self.workspace.draw(grid.area)
        if not session.can_plot and any(job.series or job.provisional for job in session.snapshot.jobs):
            self.call_after_refresh(self._start_plotting)
        return self.canvas.show(grid)

    def _start_plotting(self) -> None:
        if not self.session.can_plot:
            self.session.can_plot = True
            self.paint()

    def _ring(self) -> None:
        news = self._alarm.news(self.session.snapshot)
        if news:
            self.bell()
        for job, alert in news[-MOST_TOASTS:]:
            tab = list(self.session.jobs).index(job.id) + 1
            self._toast(Toast(f"{CRITICAL.glyph} {job.name} (tab {tab}): {headline(job, alert)}", job.id))

    def _toast(self, toast: Toast) -> None:
        def expire() -> None:
            if toast in self.session.toasts:
                self.session.toasts.remove(toast)
                self.paint()

        self.session.toasts.append(toast)
        self.set_timer(_TOAST_SECONDS, expire)
        self.redraw()

    def _set_title(self, title: str) -> None:
        if title != self._window_title and self._driver:
            self._window_title = title
            plain = to_ascii(printable(title)) if self._ascii_only else printable(title)
            self._driver.write(f"\x1b]2;{plain}\x07")

    # What views may ask for.

    def redraw(self) -> None:
        self.post_message(Stale())

    def tell(self, message: str) -> None:
        self._toast(Toast(message))

    def save(self, suffix: str, content: str) -> None:
        """Write a new file in the current folder."""
        try:
            for number in count(1):
                path = Path(f"spiketail-{number}.{suffix}").absolute()
                with suppress(FileExistsError), path.open("x", encoding="utf-8") as file:
                    file.write(content)
                    return self.tell(f"Saved {path}")
        except OSError as error:
            self.tell(f"Cannot save in the current folder: {error.strerror}")

    def next_theme(self) -> None:
        names = list(OWN_THEMES)
        current = self.palette_name
        self.palette_name = names[(names.index(current) + 1) % len(names) if current in names else 0]
        self.canvas.recolor(Palette(THEMES[self.palette_name], self.no_color))
