"""Is the job healthy, and if not, since when and why."""

from __future__ import annotations

import math
from functools import partial
from typing import ClassVar

from ...detectors.alert import Incident
from ...monitor.snapshot import JobSnapshot
from ...series.formatting import duration, number
from ..grid.area import Area, Place, Span, dotted
from ..grid.focus import neighbour, next_panel
from ..grid.keys import HORIZONTAL, TAB, VERTICAL, Key, KeyGroup
from ..grid.scrolling import highlight
from ..model.session import Session
from ..model.shorten import labels
from ..model.status import incident_mark, latest_span, outcome_word, pending_words, worst_first
from ..parts.arrangement import arrange
from ..parts.header import draw_banner, draw_status
from ..parts.panels import draw_split, metric_row
from ..parts.series_chart import BASELINE_STYLE, COMPANION_STYLE, companion, draw_series
from .alert import AlertView
from .base import View
from .log import LogView
from .series import SeriesView
from .timing import TimingView

_BORDER_CELLS = 8  # of a top border that holds a title and a note
_MOST_INCIDENT_ROWS = 6
_KEYS = KeyGroup(
    "Overview",
    Key("enter", "open", "Drill down into what has the focus", "drill down"),
    Key("tab", "next_panel", "Focus the next panel", "focus", TAB),
    Key("↑ ↓ k j", "move", "Move the focus up and down", presses=VERTICAL),
    Key("← → h l", "move_across", "Move the focus sideways", presses=HORIZONTAL),
)
_CHART = "chart "  # and a series' name, for the panel that charts it
_NOWHERE: Place = ("", "")


class Overview(View):
    """A job's banner, status line, charts, sparklines and alerts. One panel or row has the focus."""

    keys: ClassVar = (_KEYS,)

    def __init__(self, session: Session, job_id: int, preview: bool = False) -> None:
        """A `preview`, below the table of jobs, shows no focus."""
        super().__init__(session, job_id)
        self._preview = preview
        self._focus = _NOWHERE
        self._moved = False  # the user has moved the focus from where it starts
        self._top_incident: str | None = None

    def chosen_incident(self) -> Incident | None:
        return self._incident_at(self._focus)

    def chosen_metric(self) -> str | None:
        return _metric_at(self._focus)

    def _incident_at(self, place: Place) -> Incident | None:
        return next((incident for incident in self.job.diagnosis.incidents if place == ("alerts", incident.id)), None)

    def open(self) -> View | None:
        return self._view_of(self._focus)

    def _view_of(self, place: Place) -> View | None:
        if incident := self._incident_at(place):
            return AlertView(self.session, self.job.id, incident)
        if name := _metric_at(place):
            return SeriesView(self.session, self.job.id, name)
        kind = {"timing": TimingView, "tail": LogView}.get(place[0])
        return kind and kind(self.session, self.job.id)

    def next_panel(self, direction: int) -> None:
        if self._focus in (places := self.session.frame.places):
            self._focus, self._moved = next_panel(places, self._focus, direction), True

    def move(self, direction: int) -> None:
        self._move_by(0, direction)

    def move_across(self, direction: int) -> None:
        self._move_by(direction, 0)

    def _move_by(self, dx: int, dy: int) -> None:
        if self._focus in (places := self.session.frame.places):
            self._focus, self._moved = neighbour(places, self._focus, dx, dy), True

    def update(self, area: Area) -> None:
        top = next((incident.id for incident in self.session.unacknowledged(self.job)), None)
        places = self.session.frame.places  # empty if the last frame was of another view
        # Enter must always lead to a banner that has just appeared.
        if top != self._top_incident or (places and self._focus not in places):
            self._top_incident, self._moved = top, False
        if not self._preview:
            self.session.unseen = [item for item in self.session.unseen if item[0] != self.job_id]
        if not self._moved and not self._preview:
            self._focus = self._first_place(self.session.ranked_names(self.job))

    def _focusable(self, place: Place, area: Area) -> bool:
        """Let an area be clicked and focused. Returns whether it has the focus."""
        area.grid.places[place] = area
        area.on_click(lambda _: self._view_of(place))
        return place == self._focus

    def draw(self, area: Area) -> None:
        job = self.job
        names = self.session.ranked_names(job)
        open_incident = partial(AlertView, self.session, job.id)
        area = draw_banner(self.session, area, job, open_incident, hint=not (self._preview or self._moved))
        area = draw_status(area, job)
        incidents = [] if self._preview and area.height < 16 else worst_first(job.diagnosis.incidents)
        rows = min(len(incidents), max(area.height // 6, 1), _MOST_INCIDENT_ROWS)
        area, below = area.cut_bottom(rows + 2 if rows else 0)
        if not names:
            self._draw_tail(area)
        for panel, part in arrange(area, job, names, self.session.pinned) if names else ():
            if panel.kind == "chart":
                self._draw_chart(panel.name, part, lead=panel.name == names[0])
            elif panel.kind == "metrics":
                self._draw_metrics(part, names[1:])
            else:
                self._draw_timing(part)
        if incidents:
            self._draw_incidents(below, incidents)

    def _first_place(self, names: list[str]) -> Place:
        if self._top_incident:
            return "alerts", self._top_incident
        return (_CHART + names[0] if names else "tail"), ""

    def _draw_chart(self, name: str, area: Area, lead: bool) -> None:
        job = self.job
        value = latest_span(job, name, "bold")
        label = labels([name], area.width - _BORDER_CELLS - len(value[0]))[0]
        title: list[Span] = [(label, "accent"), " ", value]
        if name == "loss_scale" and name in job.series:
            title = self._scale_title(job.series[name].last[1])
        if lead and (second := companion(job, name)):
            title += [(f"  {second} ", COMPANION_STYLE), latest_span(job, second, "bold")]
        if lead and self.session.baseline_for(job, name):
            title.append(("  baseline", BASELINE_STYLE))
        note = dotted(
            lead and job.loading is not None and "the end only, for now",
            lead and job.facts.axis != "step" and f"by {job.facts.axis}",
        )
        fuller = dotted(note, self._extreme(name))
        if area.measure(*title, fuller) < area.width - _BORDER_CELLS:  # or neither would be shown
            note = fuller
        focused = self._focusable((_CHART + name, ""), area)
        draw_series(
            self.session, area.box(*title, note=note, focused=focused), job, name, lead=lead, with_companion=lead
        )

    def _extreme(self, name: str) -> str:
        """The best that a series has been, if it has a good direction and has been read in full."""
        summary, good = self.job.series.get(name), self.job.roles.good(name)
        if not summary or not good or self.job.loading is not None:
            return ""
        word, value = ("max", summary.max) if good > 0 else ("min", summary.min)
        return "" if value is None else f"{word} {number(value)}"

    def _scale_title(self, scale: float) -> list[Span]:
        power = f"2^{math.log2(scale):.0f}" if 0 < scale < math.inf and math.log2(scale).is_integer() else number(scale)
        skipped = sum(event.count for event in self.job.diagnosis.events if event.kind == "overflow")
        return [("loss scale ", "accent"), (power, "bold"), (f" · {skipped:,} skipped" if skipped else "", "warning")]

    def _draw_timing(self, area: Area) -> None:
        job = self.job
        focused = self._focusable(("timing", ""), area)
        pace = f" {duration(job.step_time)}" if job.step_time else ""
        rest = draw_split(area.box(("step time", "accent"), (pace, "bold"), focused=focused), job.timing or {})
        if rest.height >= 4 and "step_time" in job.series:
            draw_series(self.session, rest.part(y=1), job, "step_time", lead=False, x_axis=False)

    def _draw_metrics(self, area: Area, names: list[str]) -> None:
        shown = names[: max(area.height - 2, 0)]
        note = f"m: {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
        inside = area.box(("metrics", "accent"), note=note, focused=self._focus[0] == "metrics")
        longest = max((len(name) + 2 * (name in self.session.pinned) for name in shown), default=0)
        name_width = min(longest, max(min(inside.width - 18, inside.width // 2), 10))
        for y, (name, label) in enumerate(zip(shown, labels(shown, name_width), strict=True)):
            row = inside.row(y)
            metric_row(self.session, self.job, name, row, name_width, label, 7 if inside.width < 40 else 9)
            if self._focusable(("metrics", name), row):
                highlight(row)

    def _draw_incidents(self, area: Area, incidents: list[Incident]) -> None:
        # The banner's incident has the focus, so it must be in view even if others were acknowledged before it.
        shown = sorted(incidents, key=lambda incident: incident.id != self._top_incident)[: max(area.height - 2, 0)]
        opened = sum(incident.open for incident in incidents)
        counts = {"open": opened, "over": len(incidents) - opened}
        title = ("alerts ", "accent"), (", ".join(f"{count} {word}" for word, count in counts.items() if count), "dim")
        note = f"n: {len(incidents) - len(shown):,} more" if len(incidents) > len(shown) else ""
        inside = area.box(*title, note=note, focused=self._focus[0] == "alerts")

        alerts = [incident.gravest for incident in shown]
        steps = ["" if alert.start_step is None else f"{alert.start_step:,}" for alert in alerts]
        title_width = max((len(alert.title) for alert in alerts), default=0)
        for y, incident in enumerate(shown):
            row, mark, others = inside.row(y), incident_mark(incident), len(incident.alerts) - 1
            quiet = not incident.open or self.session.acknowledged(self.job, incident)
            standing = "" if not quiet else "acknowledged" if incident.open else outcome_word(alerts[y])
            row.write(
                0,
                0,
                mark,
                (f" {steps[y]:>{max(map(len, steps))}}  ", "bold"),
                (f"{alerts[y].title:<{title_width}}  ", "" if quiet else mark.style),
                (dotted(standing, alerts[y].gist), "dim" if quiet else ""),
                (f" · and {others} more" if others else "", "dim"),
            )
            if self._focusable(("alerts", incident.id), row):
                highlight(row)

    def _draw_tail(self, area: Area) -> None:
        job = self.job
        if job.tail:
            focused = self._focusable(("tail", ""), area)
            title = "No metrics found in this log" if job.loading is None else "No metrics yet"
            inside = area.box((title, "warning"), note="spiketail explain shows how it was read", focused=focused)
            for y, line in enumerate(job.tail[-max(inside.height, 1) :]):
                inside.write(0, y, line)
        elif job.diagnosis.state == "waiting":
            area.centre((_waiting_words(job), "bold"), *((path, "dim") for path in job.paths))
        elif not job.problem and job.loading is None:
            area.centre(("No metrics yet", "bold"))


def _metric_at(place: Place) -> str | None:
    panel, row = place
    if panel.startswith(_CHART):
        return panel.removeprefix(_CHART)
    return row if panel == "metrics" else None


def _waiting_words(job: JobSnapshot) -> str:
    if not job.reason and not job.expected_start:
        return "Waiting for the log to appear"
    return f"Pending: {pending_words(job)}"
