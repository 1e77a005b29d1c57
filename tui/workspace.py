"""The whole screen: the stack of open views, and the keys that work on all of them."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

from ..monitor.snapshot import Snapshot
from ..series.errors import describe_error
from ..series.formatting import printable
from .grid.area import Area, Grid, wrap
from .grid.keys import Key, KeyGroup, pair
from .grid.prompt import Prompt
from .grid.toasts import draw_toasts
from .model.alert_order import next_incident
from .model.session import Session
from .parts.footer import draw_footer
from .parts.tabs import draw_tabs
from .views.alert import AlertView
from .views.base import View
from .views.catalogue import VIEWS
from .views.help import HelpView
from .views.jobs import JobsView
from .views.overview import Overview

_SMALLEST = (30, 8)
_MOST_NOTICES = 3
_OPENED_BY = {view.opener.label: view for view in VIEWS if view.opener}

_BACK = Key("esc", "back", "Go back", "back", {"escape": None, "backspace": None})
_SHOW_TAB = Key("0-9", "show_tab", "Show a job, or with 0 the table of jobs", "job", {str(n): n for n in range(10)})
_NEXT_ALERT = Key("n N", "next_alert", "Next and previous alert, in any job", "alert", pair("N", "n"))
_HELP = Key("?", "show_help", "This help", "help")
_QUIT = Key("q", "quit", "Quit", "quit")
EVERYWHERE = KeyGroup(
    "Everywhere",
    _BACK,
    _SHOW_TAB,
    Key("[ ]", "next_job", "This view of the previous or next job", presses=pair("[", "]")),
    Key("J", "go_to_job", "Go to a job by its number or name"),
    _NEXT_ALERT,
    Key("a", "acknowledge", "Acknowledge the alert, or undo that"),
    *(view.opener for view in VIEWS if view.opener),
    Key("C", "copy_checkpoint", "Copy the rollback or best checkpoint"),
    Key("O", "open_job", "Open a file, folder, glob or Slurm job"),
    Key("X", "close_job", "Close this tab; the job runs on"),
    Key("S", "save_screen", "Save the screen as SVG"),
    Key("T", "next_theme", "Dark, light or terminal colours"),
    _HELP,
    _QUIT,
)
KEY_GROUPS = tuple(dict.fromkeys([EVERYWHERE, *(group for view in VIEWS for group in view.keys)]))


class Workspace:
    """Turns snapshots, keys and clicks into frames. It needs no event loop, so tests drive it directly."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._table = JobsView(session)
        self.views: list[View] = [self._table]  # a tab's own view, then each drill-down
        self._untouched = True  # until the user acts, a second job brings up the table
        self._jobs_before_open: set[int] | None = None  # set while a job that the user asked for is awaited
        self._hidden_notices: set[str] = set()

    @property
    def view(self) -> View:
        return self.views[-1]

    def update(self, snapshot: Snapshot) -> None:
        """Take a new snapshot, and leave any view whose job has gone."""
        session = self.session
        session.update(snapshot)
        self._hidden_notices &= set(snapshot.notices)  # a trouble that comes back is shown again
        jobs = session.jobs
        if self.view.job_id not in (None, *jobs):
            session.prompt = None
        self.views = [view for view in self.views if view.job_id in (None, *jobs)] or [self._table]
        if self._jobs_before_open is not None and (new := jobs.keys() - self._jobs_before_open):
            self._jobs_before_open = None
            self._show_job(min(new))
        elif len(jobs) == 1 and self.views == [self._table]:
            self.show_tab(1)
        elif len(jobs) > 1 and self._untouched:
            self.show_tab(0)

    # Input

    def press(self, name: str, character: str | None = None) -> None:
        """Takes Textual's name for a key. While a prompt is open, the app edits its text with all but two keys."""
        self._untouched, self._jobs_before_open = False, None
        self.session.toasts = [toast for toast in self.session.toasts if toast.job_id is not None]
        if prompt := self.session.prompt:
            self.session.prompt = None
            return prompt.accept() if name == "enter" else prompt.cancel()
        for key in self._keys():
            for pressed in key.arguments.keys() & {name, character}:
                action, argument = self._action(key), key.arguments[pressed]
                return self._open(action() if argument is None else action(argument))

    def _keys(self) -> list[Key]:
        """The keys that work now. The view's own come first, and hide others with the same label."""
        keys: dict[str, Key] = {}
        for group in (*self.view.keys, EVERYWHERE):
            for key in group.keys:
                keys.setdefault(key.label, key)
        return list(keys.values())

    def _action(self, key: Key) -> Callable[..., object]:
        if key.action == "open_from":
            return partial(self._open_kind, _OPENED_BY[key.label])
        return getattr(self.view, key.action, None) or getattr(self, key.action)

    def _open_kind(self, kind: type[View]) -> View | None:
        if refusal := kind.refusal(self.view):
            return self.session.host.tell(refusal)
        return None if type(self.view) is kind else kind.open_from(self.view)

    def _open(self, result: object) -> None:
        """Show the view that an action returned, if it returned one."""
        if isinstance(result, Overview) and self.view is self._table:
            self.views = [result]  # a change of tab
        elif isinstance(result, View):
            # Coming round to a kind of view again unwinds to it, so that escape never has far to go.
            kinds = [type(view) for view in self.views]
            depth = kinds.index(type(result), 1) if type(result) in kinds[1:] else len(kinds)
            self.views[depth:] = [result]

    def wheel(self, direction: int) -> None:
        self._untouched = False
        self.view.wheel(direction)

    def click(self, x: int, y: int) -> None:
        self._untouched, self.session.prompt = False, None
        self._open(self.session.frame.click(x, y))

    # Frames

    def render_safely(self, grid: Grid) -> None:
        """A fault in one view must not end the watch over every job."""
        try:
            self.render(grid)
        except Exception as error:
            lines = wrap(describe_error(error, "drawing this view"), grid.area.width - 4)
            grid.area.part(y=1).fill()
            grid.area.centre(
                *((line, "warning") for line in lines), ("Alerts still ring. esc goes back; q quits.", "dim")
            )

    def render(self, grid: Grid) -> None:
        """Bring the current view up to date, and then draw the screen on an empty grid."""
        if grid.area.width < _SMALLEST[0] or grid.area.height < _SMALLEST[1]:
            grid.area.centre("Too small", ("needs {}x{}".format(*_SMALLEST), "dim"))
        else:
            self._drop_needless_toasts()
            self.view.update(self._body(grid.area))
            self.draw(grid.area)
        self.session.frame.retire()
        self.session.frame = grid

    def _drop_needless_toasts(self) -> None:
        """A job's overview has its banner, and a job that has been closed needs no alarm."""
        wanted = {None, *self.session.jobs}
        if isinstance(self.view, Overview):
            wanted.remove(self.view.job_id)
        self.session.toasts = [toast for toast in self.session.toasts if toast.job_id in wanted]

    def _body(self, area: Area) -> Area:
        """What is left for the view, between the tabs and the notices."""
        return area.part(y=1, height=area.height - 2 - len(self._notices()))

    def draw(self, area: Area) -> None:
        tabs, body, footer = area.row(0), self._body(area), area.row(area.height - 1)
        draw_tabs(self.session, tabs, self.view.job_id, self.show_tab)
        self._draw_notices(area.part(y=1 + body.height, height=len(self._notices())))
        self.view.draw(body)
        draw_toasts(body, self.session.toasts, self._show_job)
        if self.session.prompt:
            self.session.prompt.draw(footer)
        else:
            draw_footer(footer, self._hinted_keys(), [_HELP, _QUIT], self.press)
        for bar in (tabs, footer):
            bar.restyle(lambda style: f"bar {style}")

    def _notices(self) -> list[str]:
        notices = [notice for notice in self.session.snapshot.notices if notice not in self._hidden_notices]
        return notices[:_MOST_NOTICES]

    def _draw_notices(self, area: Area) -> None:
        if len(self.views) == 1:
            area, hint = area.cut_right(11)
            hint.write(1, 0, ("esc hides", "dim"))
        for y, notice in enumerate(self._notices()):
            area.write(1, y, (f"▲ {notice}", "warning"))

    def _hinted_keys(self) -> list[Key]:
        """For the footer: the way back, the view's own keys, the views that can be opened, and then the rest."""
        keys, nested = self._keys(), len(self.views) > 1
        hinted = [_BACK] if nested else []
        hinted += [key for key in keys if key not in EVERYWHERE.keys]
        for view in _OPENED_BY.values():
            if view.opener in keys and type(self.view) is not view and not view.refusal(self.view):
                hinted.append(view.opener)
        if _NEXT_ALERT in keys:
            hinted.append(_NEXT_ALERT)
        if len(self.session.jobs) > 1 and not nested:
            hinted.append(_SHOW_TAB)
        return [key for key in hinted if key.hint]

    # The actions of the keys that work everywhere

    def back(self) -> None:
        if self.view.clear():
            return
        if len(self.views) > 1:
            self.views.pop()
        elif notices := self._notices():  # or a mistyped target would take up a row for good
            self._hidden_notices.update(notices)
        else:
            self.show_tab(0)

    def _show_job(self, job_id: int) -> None:
        self.views = [Overview(self.session, job_id)]

    def show_tab(self, number: int) -> None:
        jobs = self.session.snapshot.jobs
        if number == 0 and len(jobs) != 1:
            self.views = [self._table]
        elif number <= len(jobs):
            self._show_job(jobs[max(number - 1, 0)].id)

    def next_job(self, direction: int) -> None:
        if self.view.job_id is None or len(self.views) == 1:
            tabs = [None, *self.session.jobs]
            return self.show_tab((tabs.index(self.view.job_id) + direction) % len(tabs))
        jobs, view = list(self.session.jobs), self.view
        self._show_job(jobs[(jobs.index(view.job.id) + direction) % len(jobs)])
        self._open(view.for_job(self.view))

    def go_to_job(self) -> None:
        def answered(text: str) -> None:
            wanted = text.strip().lower()
            jobs = self.session.snapshot.jobs
            found = [job for tab, job in enumerate(jobs, 1) if wanted in (str(tab), job.name.lower())]
            found += [job for job in jobs if wanted in job.name.lower()]
            if not found:
                self.session.host.tell(f"No job has the number or name {text!r}.")
            elif wanted:
                self._show_job(found[0].id)

        self.session.prompt = Prompt("go to job", answered, example="its number, or a part of its name")

    def next_alert(self, direction: int) -> View | None:
        current = self.view.chosen_incident() if isinstance(self.view, AlertView) else None
        found = next_incident(self.session, self.view.chosen_job(), current, direction)
        if not found:
            return self.session.host.tell("There are no alerts.")
        job, incident = found
        if self.view.job_id not in (None, job.id):
            self._show_job(job.id)
        return AlertView(self.session, job.id, incident)

    def acknowledge(self) -> None:
        job = self.view.chosen_job()
        if job and (incident := self.view.chosen_incident() or next(iter(self.session.unacknowledged(job)), None)):
            self.session.toggle_acknowledged(job, incident)

    def copy_checkpoint(self) -> None:
        if path := self.view.chosen_checkpoint():
            self.session.host.copy_to_clipboard(printable(path))
            self.session.host.tell(f"Copied {path}")  # the terminal may ignore the clipboard, so it is shown too
        else:
            self.session.host.tell("The log names no checkpoint to go back to.")

    def open_job(self) -> None:
        def answered(target: str) -> None:
            if target.strip():
                self._jobs_before_open = set(self.session.jobs)
                self.session.monitor.open(os.path.expanduser(target.strip()))

        self.session.prompt = Prompt("open", answered, example="a file, folder, glob or Slurm id")

    def close_job(self) -> None:
        if job := self.view.chosen_job():
            self.session.monitor.close(job.id)
            self.session.host.tell(f"Closed {job.name}. O opens it again.")

    def save_screen(self) -> None:
        self.session.host.save("svg", self.session.host.picture())

    def next_theme(self) -> None:
        self.session.host.next_theme()

    def show_help(self) -> View | None:
        if isinstance(self.view, HelpView):
            return self.back()
        # The keys of the view below come first.
        groups = dict.fromkeys([*self.view.keys[:1], EVERYWHERE, *self.view.keys, *KEY_GROUPS])
        return HelpView(self.session, self.view.job_id, list(groups))

    def quit(self) -> None:
        self.session.host.exit()
