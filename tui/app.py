"""The Textual app: it carries keys, clicks and snapshots to the workspace, and its frames to the terminal."""

from __future__ import annotations

import asyncio
import time
from contextlib import ExitStack, suppress
from importlib import import_module
from itertools import count
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

from textual import events
from textual.app import App, ComposeResult
from textual.message import Message

from ..monitor.notify.news import ChangeTracker
from ..monitor.snapshot import JobSnapshot
from ..series.errors import describe_error, record_internal_error
from ..series.formatting import printable
from .grid.area import Grid, to_ascii
from .grid.canvas import Canvas
from .grid.palette import Palette
from .grid.toasts import MOST_TOASTS, Toast
from .model.session import Session
from .model.status import CRITICAL, onset
from .terminal.driver import QuietDriver
from .terminal.frame_rate import FrameRate
from .terminal.streams import ENDING_SIGNALS
from .workspace import Workspace

if TYPE_CHECKING:
    from .terminal.prompt_input import PromptInput

_TOAST_SECONDS = 8


def _troubles(job: JobSnapshot) -> object:
    alerts = [(alert.id, alert.severity, alert.open) for alert in job.diagnosis.alerts]
    return job.diagnosis.state, job.verdict.level, job.problem, job.loading is None, alerts


def _window_title(session: Session) -> str:
    """Names the jobs with a critical incident that nobody has acknowledged."""
    jobs = [job for job in session.snapshot.jobs if any(i.severity == "critical" for i in session.unacknowledged(job))]
    if not jobs:
        return "spiketail"
    return f"{CRITICAL.glyph} {jobs[0].name}{f' and {len(jobs) - 1} more' if jobs[1:] else ''} - spiketail"


class Published(Message):
    """The monitor has a new snapshot."""


class Stale(Message):
    """Something that a view was waiting for has arrived."""


class SpiketailApp(App[None], inherit_bindings=False):
    """Owns the terminal. It is also the session's host, which does for views what needs an event loop."""

    TITLE = "spiketail"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, workspace: Workspace, palette: Palette, ascii_only: bool = False) -> None:
        super().__init__(QuietDriver, ansi_color=True)
        self.workspace, self.session, self.canvas = workspace, workspace.session, Canvas(palette)
        self.session.host = self
        self._ascii_only = ascii_only
        self._plotting_asked = self.session.can_plot
        self._pause = ExitStack()
        self._changes = ChangeTracker(old_news=False)
        self._rung: set[tuple[int, str | None]] = set()  # by job and incident
        self._frame_rate = FrameRate()
        self._next_frame: asyncio.TimerHandle | None = None
        self._unread = False
        self._window_title = ""
        self._input: PromptInput | None = None  # there while a prompt is open

    def run_until(self, signals: list[int]) -> None:
        """Run until the user quits or a signal asks for the end. The signal is added to the list."""

        def stop(number: int) -> None:
            signals.append(number)
            self.exit()

        async def take_signals(_: object) -> None:
            for number in ENDING_SIGNALS:
                asyncio.get_running_loop().add_signal_handler(number, stop, number)
            if signals:  # one came while the app was starting
                self.exit()

        self.run(auto_pilot=take_signals)

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        self.session.monitor.subscribe(lambda _: self._on_snapshot())
        self.app_resume_signal.subscribe(self, lambda _: self.canvas.refresh())
        self._ring()
        self.paint()

    def _on_snapshot(self) -> None:
        """Runs on the engine's thread. Routine news need not wake the app if it has a frame planned."""
        if self._next_frame is None or self._urgent():
            self._publish()

    def _publish(self) -> None:
        """Snapshots that come faster than they are read collapse into one message."""
        if not self._unread:
            self._unread = True
            self.post_message(Published())

    def on_published(self) -> None:
        """Draw now if the frame rate allows, and otherwise come back when it does."""
        self._unread = False
        if self._next_frame:
            self._next_frame.cancel()
            self._next_frame = None
        started, urgent = time.monotonic(), self._urgent()
        if wait := self._frame_rate.wait(started, urgent):
            self._next_frame = asyncio.get_running_loop().call_later(wait, self._publish)
        else:
            cpu = time.thread_time()
            sent = self.paint()
            self._frame_rate.spent(started, urgent, time.thread_time() - cpu, sent)

    def _urgent(self) -> bool:
        """Whether the job on screen has changed since the last frame, or any job's health."""
        jobs, shown = self.session.monitor.snapshot.jobs, self.session.jobs
        changed = (job for job in jobs if job is not shown.get(job.id))
        return [job.id for job in jobs] != list(shown) or any(
            job.id == self.workspace.view.job_id or _troubles(job) != _troubles(shown[job.id]) for job in changed
        )

    def on_stale(self) -> None:
        self.paint()

    def on_resize(self) -> None:
        self.redraw()

    async def on_event(self, event: events.Event) -> None:
        """Input goes straight to the workspace: there is no tree of widgets to route it through."""
        if not isinstance(event, events.InputEvent | events.Paste):
            return await super().on_event(event)
        try:
            if not await self._handle(event):
                return
        except Exception as error:
            self.tell(describe_error(error, "acting on that key"))
        await self._open_input()
        self.paint()

    async def _handle(self, event: events.Event) -> bool:
        """Returns whether the screen may have changed."""
        prompt = self.session.prompt
        match event:
            case events.Key(key="ctrl+c"):
                self.exit()
            case events.Key(key="ctrl+z"):
                self.action_suspend_process()
            case events.Key(key="ctrl+l"):
                self.canvas.refresh()
            case events.Key(key="enter" | "ctrl+j"):  # ctrl+j is enter, typed before the terminal was ours
                self.workspace.press("enter")
            case events.Key(key="escape"):
                self.workspace.press("escape")
            case events.Key() | events.Paste() if prompt and self._input:
                await self._input.edit(event)
                prompt.edit(self._input.value)
            case events.Key():
                self.workspace.press(event.key, event.character)
            case events.MouseScrollUp() | events.MouseScrollDown():
                self.workspace.wheel(1 if isinstance(event, events.MouseScrollDown) else -1)
            case events.MouseDown(button=1):
                self.workspace.click(*event.screen_offset)
            case _:
                return False
        return True

    async def _open_input(self) -> None:
        """Give a prompt that has just been opened its text input."""
        if (prompt := self.session.prompt) and not self._input:
            from .terminal.prompt_input import PromptInput  # most sessions never need it

            palette = self.canvas.palette
            self._input = PromptInput(prompt.text, prompt.example, palette["bar"], palette["bar faint"])
            await self.mount(self._input)
            self.set_focus(self._input, scroll_visible=False)

    def _place_input(self, grid: Grid) -> None:
        if self._input and not self.session.prompt:
            self._input.remove()
            self._input = None
        elif self._input and grid.answer:
            self._input.place(grid.answer.x, grid.answer.y, grid.answer.width)

    def paint(self) -> int:
        """Draw the latest snapshot. Returns about how many bytes that sends."""
        session, snapshot = self.session, self.session.monitor.snapshot
        self._pause.enter_context(session.monitor.paused())  # until the frame is out
        if snapshot is not session.snapshot:
            self.workspace.update(snapshot)
            self._ring()
        session.monitor.focus(self.workspace.view.job_id)
        self._set_title(_window_title(session))
        grid = Grid(*self.size, self._ascii_only)
        self.workspace.render_safely(grid)
        self._place_input(grid)
        sent = self.canvas.show(grid)
        self.call_after_refresh(self._shown)
        return sent

    def _shown(self) -> None:
        self._pause.close()
        if not self._plotting_asked:
            self._plotting_asked = True
            try:
                Thread(target=self._import_plotting, name="spiketail-import", daemon=True).start()
            except RuntimeError:  # the process limit
                self._import_plotting()

    def _import_plotting(self) -> None:
        """plotext takes a tenth of a second to import, so the first numbers are shown without their curves."""
        try:
            import_module(".parts.plot", __package__)
        except Exception as error:  # the first chart will try again, and say what went wrong
            record_internal_error(error)
        self.session.can_plot = True
        self.redraw()

    def _ring(self) -> None:
        """A toast for each red incident that opens or gets graver, but a bell only when it opens."""
        changes = self._changes.update(self.session.snapshot)
        news = [(change.job, change.alert) for change in changes if change.news == "critical" and change.alert]
        incidents = [(job.id, alert.incident) for job, alert in news]
        if not self._rung.issuperset(incidents):
            self._rung.update(incidents)
            self.bell()
        if changes:  # a new launch that overwrites a file may use the id of an incident that is gone
            listed = {(job.id, each.id) for job in self.session.snapshot.jobs for each in job.diagnosis.incidents}
            self._rung &= listed
            self.session.unseen = [key for key in dict.fromkeys([*self.session.unseen, *incidents]) if key in listed]
        for job, alert in news[-MOST_TOASTS:]:
            self.session.toasts = [toast for toast in self.session.toasts if toast.job_id != job.id]
            tab = self.session.tab_of(job)
            self._toast(Toast(f"{CRITICAL.glyph} {job.name} (tab {tab}): {alert.title}{onset(alert)}", job.id))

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

    def picture(self) -> str:
        from .grid.svg import to_svg

        return to_svg(self.canvas.grid, self.canvas.palette)

    def next_theme(self) -> None:
        self.canvas.recolor(self.canvas.palette.next())
