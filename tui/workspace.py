"""The whole screen, and the keys that work on every view."""

from __future__ import annotations

import os

from ..monitor.snapshot import Snapshot
from ..series.formatting import printable
from .bindings import EVERYWHERE, KEYS, Key, keys_of
from .grid.area import Area, Grid
from .grid.prompt import Prompt
from .grid.toasts import draw_toasts
from .model.ranking import lead_name
from .model.session import Session
from .parts.tabs import draw_tabs
from .views.alert import AlertView
from .views.base import View
from .views.compare import MOST_JOBS, CompareView
from .views.help import HelpView
from .views.jobs import JobsView
from .views.log import LogView
from .views.metrics import MetricsView
from .views.overview import Overview
from .views.timing import TimingView

_SMALLEST = (30, 8)


def describe_bug(error: Exception) -> str:
    return f"A bug in spiketail stopped this view: {type(error).__name__}: {error}"


class Workspace:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._table = JobsView(session)
        self._untouched = True  # until the user acts, a second job brings up the table
        self._known: set[int] | None = None  # the jobs there were when the user asked to open another
        self._hidden_notices: set[str] = set()
        session.views = [self._table]

    @property
    def view(self) -> View:
        return self.session.views[-1]

    def update(self, snapshot: Snapshot) -> None:
        """Take a new snapshot, and leave any view whose job has gone."""
        session = self.session
        session.update(snapshot)
        self._hidden_notices &= set(snapshot.notices)  # a trouble that comes back is shown again
        jobs = session.jobs
        if self.view.job_id not in (None, *jobs):
            session.prompt = None
        session.views[:] = [view for view in session.views if view.job_id in (None, *jobs)] or [self._table]
        if self._known is not None and (new := jobs.keys() - self._known):
            self._known = None
            self._show(Overview(session, min(new)))
        elif len(jobs) == 1 and session.views == [self._table]:
            self.show_tab(1)
        elif len(jobs) > 1 and self._untouched:
            self.show_tab(0)

    def press(self, name: str, character: str | None = None) -> None:
        self._untouched, self._known = False, None
        self.session.toasts = [toast for toast in self.session.toasts if toast.job_id is not None]
        if prompt := self.session.prompt:
            if not prompt.press(name, character):
                self.session.prompt = None
            return
        for key in keys_of(self.view.sections):
            for pressed in key.arguments.keys() & {name, character}:
                action = getattr(self.view, key.action, None) or getattr(self, key.action)
                return action() if key.arguments[pressed] is None else action(key.arguments[pressed])

    def paste(self, text: str) -> None:
        if self.session.prompt:
            self.press("paste", printable(text))

    def wheel(self, direction: int) -> None:
        self._untouched = False
        self.view.wheel(direction)

    def click(self, grid: Grid, x: int, y: int) -> None:
        self._untouched, self.session.prompt = False, None
        grid.click(x, y)

    def draw_safely(self, area: Area) -> None:
        """A fault in one view must not end the watch over every job."""
        try:
            self.draw(area)
        except Exception as error:
            area.part(y=1).fill()
            area.centre((describe_bug(error), "warning"), ("Alerts still ring. esc goes back; q quits.", "dim"))

    def draw(self, area: Area) -> None:
        if area.width < _SMALLEST[0] or area.height < _SMALLEST[1]:
            return area.centre("Too small", ("needs {}x{}".format(*_SMALLEST), "dim"))
        tabs, area = area.cut_top(1)
        draw_tabs(self.session, tabs, self.view.job_id, self.show_tab)
        area, footer = area.cut_bottom(1)
        notices = self._notices()
        area, below = area.cut_bottom(len(notices))
        if len(self.session.views) == 1:
            below, hint = below.cut_right(11)
            hint.write(1, 0, ("esc hides", "dim"))
        for y, notice in enumerate(notices):
            below.write(1, y, (f"▲ {notice}", "warning"))
        self.view.draw(area)
        # A job's overview has its banner, and a job that has been closed needs no alarm.
        heard = self.view.job_id if isinstance(self.view, Overview) else 0
        toasts = self.session.toasts
        toasts[:] = [toast for toast in toasts if toast.job_id != heard and toast.job_id in (None, *self.session.jobs)]
        draw_toasts(area, toasts, lambda job_id: self._show(Overview(self.session, job_id)))
        (self.session.prompt.draw if self.session.prompt else self._draw_footer)(footer)
        for bar in (tabs, footer):
            bar.restyle(lambda style: f"bar {style}")

    def _notices(self) -> list[str]:
        return [notice for notice in self.session.snapshot.notices if notice not in self._hidden_notices][:3]

    def _draw_footer(self, row: Area) -> None:
        """As many hints as fit, the view's own first. Help and quit are always there."""
        several, nested = len(self.session.jobs) > 1, len(self.session.views) > 1
        idle = {"back": not nested, "show_tab": not several or nested, "compare": not several}
        idle["show_log"] = isinstance(self.view, LogView)
        *hinted, help_key, quit_key = [
            key for key in keys_of(self.view.sections) if key.hint and not idle.get(key.action)
        ]
        hinted.sort(key=lambda key: (key.action != "back", key in KEYS[EVERYWHERE] and key.action != "show_log"))
        left, right = row.cut_right(17)
        self._draw_hints(left, hinted)
        self._draw_hints(right, [help_key, quit_key])

    def _draw_hints(self, row: Area, keys: list[Key]) -> None:
        x, taken = 1, set()
        for key in keys:
            label = "".join(key.label.split()[:2]) if key.label[0] in "←↑" else key.label.replace(" ", "/")
            end = x + len(label) + 1 + len(key.hint)
            if label not in taken and end < row.width:
                taken.add(label)
                row.write(x, 0, (label, "accent bold"), (f" {key.hint}", "dim"))
                forwards = next(name for name, argument in key.arguments.items() if argument != -1)
                row.part(x, width=end - x).on_click(lambda _, name=forwards: self.press(name))
                x = end + 2

    def _show(self, view: View) -> None:
        self.session.views[:] = [view]

    def _push(self, view: View) -> None:
        """Drill down. Coming round to a kind of view again unwinds to it, so that escape never has far to go."""
        views = self.session.views
        kinds = [type(other) for other in views]
        views[kinds.index(type(view)) if type(view) in kinds else len(views) :] = [view]

    def back(self) -> None:
        if self.view.clear():
            return
        if len(self.session.views) > 1:
            self.session.views.pop()
        elif notices := self._notices():  # or a mistyped target would take up a row for good
            self._hidden_notices.update(notices)
        else:
            self.show_tab(0)

    def show_tab(self, number: int) -> None:
        jobs = self.session.snapshot.jobs
        if number == 0 and len(jobs) != 1:
            self._show(self._table)
        elif number <= len(jobs):
            self._show(Overview(self.session, jobs[max(number - 1, 0)].id))

    def next_job(self, direction: int) -> None:
        tabs = [None, *self.session.jobs]
        self.show_tab((tabs.index(self.view.job_id) + direction) % len(tabs))

    def next_alert(self, direction: int) -> None:
        if not (job := self.view.chosen_job()):
            return
        if not (alerts := job.diagnosis.alerts):
            return self.session.host.tell(f"{job.name} has no alerts.")
        current = self.view.chosen_alert() if isinstance(self.view, AlertView) else None
        if current in alerts:
            alert = alerts[(alerts.index(current) + direction) % len(alerts)]
        else:
            alert = next(iter(self.session.demands(job)), alerts[0]) if direction > 0 else alerts[-1]
        self._push(AlertView(self.session, job.id, alert))

    def acknowledge(self) -> None:
        job = self.view.chosen_job()
        if job and (alert := self.view.chosen_alert() or next(iter(self.session.demands(job)), None)):
            self.session.toggle_acknowledged(job, alert)

    def show_metrics(self) -> None:
        if job := self.view.chosen_job():
            self._push(MetricsView(self.session, job.id))

    def show_log(self) -> None:
        if (job := self.view.chosen_job()) and not isinstance(self.view, LogView):
            self._push(LogView(self.session, job.id, self.view.chosen_line()))

    def show_timing(self) -> None:
        if job := self.view.chosen_job():
            if job.timing or "step_time" in job.series:
                self._push(TimingView(self.session, job.id))
            else:
                self.session.host.tell(f"{job.name} gives no step times.")

    def compare(self) -> None:
        session = self.session
        listed = {job.id for job in self._table.listed()}
        jobs = [job for job in session.snapshot.jobs if job.id in (session.marked or listed)]
        leads = [name for job in jobs if (name := lead_name(job))]
        if len(jobs) < 2 or not leads:
            return session.host.tell("Comparing needs two jobs with metrics. O opens another; space marks one.")
        if len(jobs) > MOST_JOBS:
            return session.host.tell(
                f"At most {MOST_JOBS} jobs can be compared. Mark some with space, or filter with /."
            )
        name = self.view.chosen_metric() or max(leads, key=leads.count)
        self._push(CompareView(session, [job.id for job in jobs], name))

    def open_job(self) -> None:
        def answered(target: str) -> None:
            self._known = set(self.session.jobs)
            self.session.monitor.open(os.path.expanduser(target.strip()))

        self.session.prompt = Prompt("open", answered)

    def close_job(self) -> None:
        if job := self.view.chosen_job():
            self.session.monitor.close(job.id)
            self.session.host.tell(f"Closed {job.name}. O opens it again.")

    def save_screen(self) -> None:
        self.session.host.save("svg", self.session.host.picture())

    def next_theme(self) -> None:
        self.session.host.next_theme()

    def show_help(self) -> None:
        if isinstance(self.view, HelpView):
            self.back()
        else:
            self._push(HelpView(self.session, self.view))

    def quit(self) -> None:
        self.session.host.exit()
