"""Is the job healthy, and if not, since when and why."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from ...detectors.alert import Alert
from ...series.formatting import duration, number
from ...series.roles import is_loss
from ..grid.area import Area, Place, Span, dotted
from ..grid.focus import neighbour, next_panel
from ..grid.keys import HORIZONTAL, TAB, VERTICAL, Key, KeyGroup
from ..grid.scrolling import highlight
from ..model.ranking import worth_a_chart
from ..model.session import Session
from ..model.shorten import labels
from ..model.status import alert_health, alert_title, axis_of, gist, latest, pressing_first, value_span
from ..parts.chart import draw_series
from ..parts.header import draw_banner, draw_status
from ..parts.panels import draw_split, metric_row
from .alert import AlertView
from .base import View
from .log import LogView
from .series import SeriesView
from .timing import TimingView

# The least that is worth giving to a chart that is only there to use spare room.
_SPARE_CHART_WIDTH, _SPARE_CHART_HEIGHT = 50, 7
_BORDER_CELLS = 8  # of a top border that holds a title and a note
_SHORT_NAME = 14  # what fits beside a sparkline at 80 columns, without taking room from the chart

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
        self._top_alert: str | None = None

    def chosen_alert(self) -> Alert | None:
        return self._alert_at(self._focus)

    def chosen_metric(self) -> str | None:
        return _metric_at(self._focus)

    def _alert_at(self, place: Place) -> Alert | None:
        return next((alert for alert in self.job.diagnosis.alerts if place == ("alerts", alert.id)), None)

    def open(self) -> View | None:
        return self._view_of(self._focus)

    def _view_of(self, place: Place) -> View | None:
        if alert := self._alert_at(place):
            return AlertView(self.session, self.job.id, alert)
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
        top = next((alert.id for alert in self.session.demands(self.job)), None)
        places = self.session.frame.places  # empty if the last frame was of another view
        # Enter must always lead to a banner that has just appeared.
        if top != self._top_alert or (places and self._focus not in places):
            self._top_alert, self._moved = top, False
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
        open_alert = partial(AlertView, self.session, job.id)
        area = draw_banner(self.session, area, job, open_alert, hint=not (self._preview or self._moved))
        area = draw_status(area, job)
        alerts = [] if self._preview and area.height < 16 else pressing_first(job.diagnosis.alerts)
        alert_rows = min(len(alerts), max((area.height - 4) // 8, 1))
        area, below = area.cut_bottom(alert_rows and alert_rows + 2)
        if names:
            self._draw_panels(area, names[0], names[1:])
        else:
            self._draw_tail(area)
        if alerts:
            self._draw_alerts(below, alerts)

    def _first_place(self, names: list[str]) -> Place:
        if self._top_alert:
            return "alerts", self._top_alert
        return (_CHART + names[0] if names else "tail"), ""

    def _draw_panels(self, area: Area, lead: str, others: list[str]) -> None:
        """The main chart beside the sparklines, over the loss scale and the split. Spare room goes to more charts."""
        job = self.job
        lower: list[Callable[[Area], None]] = []
        # A scale that is always 1 is bf16, and says nothing.
        if "loss_scale" in others and (scale := job.series.get("loss_scale")) and (scale.min, scale.max) != (1, 1):
            lower.append(partial(self._draw_chart, "loss_scale"))
        if job.timing:
            lower.append(self._draw_timing)
        covered = ("loss_scale", "step_time") if job.timing else ("loss_scale",)
        spare = [
            partial(self._draw_chart, name)
            for name in others[:12]
            if name not in covered and (name in self.session.pinned or worth_a_chart(job, name))
        ]
        tall = area.height >= 24
        if tall and (lower or len(spare) > 2):
            count = max(area.width // _SPARE_CHART_WIDTH - len(lower), 0)
            lower, spare = [*spare[:count], *lower], spare[count:]

        lower_height = area.height * 2 // 5 if tall else 6 if area.height >= 12 else 0
        upper, below = area.cut_bottom(lower_height if lower else 0)
        wordy = any(len(name) > _SHORT_NAME for name in others[: max(upper.height - 2, 0)])
        side_width = min(area.width * 2 // 5 + (8 if wordy else 4), 64)
        main, side = upper.cut_right(side_width if others and area.width >= 60 else 0)
        self._draw_chart(lead, main, lead=True)
        if side.width:
            spare = spare[: max(side.height - len(others) - 2, 0) // _SPARE_CHART_HEIGHT]
            listed, rest = side.cut_top(len(others) + 2 if spare else side.height)
            self._draw_metrics(listed, others)
            for draw, part in zip(spare, rest.rows(len(spare)), strict=True):
                draw(part)
        if below.height:
            # The last panel lines up with the sparklines above it.
            rest, last = below.cut_right(side.width if len(lower) > 1 and side.width else below.width // len(lower))
            for draw, part in zip(lower, [*rest.columns(len(lower) - 1), last], strict=True):
                draw(part)

    def _draw_chart(self, name: str, area: Area, lead: bool = False) -> None:
        job = self.job
        title: list[Span] = [(name, "accent")]
        if point := latest(job, name):
            title += [" ", value_span(name, point[1], "bold")]
        if point and name == "loss_scale":
            title = self._scale_title(point[1])
        least = job.series[name].min if name in job.series and is_loss(name) else None
        note = dotted(
            lead and job.loading is not None and "the end only, for now",
            lead and axis_of(job) != "step" and f"by {axis_of(job)}",
        )
        lowest = job.loading is None and least is not None and f"min {number(least)}"
        if area.measure(*title, dotted(note, lowest)) < area.width - _BORDER_CELLS:  # or neither would be shown
            note = dotted(note, lowest)
        focused = self._focusable((_CHART + name, ""), area)
        draw_series(self.session, area.box(*title, note=note, focused=focused), job, name, lead=lead)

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

    def _draw_alerts(self, area: Area, alerts: list[Alert]) -> None:
        # The banner's alert has the focus, so it must be in view even if others were acknowledged before it.
        shown = sorted(alerts, key=lambda alert: alert.id != self._top_alert)[: max(area.height - 2, 0)]
        opened = sum(alert.open for alert in alerts)
        counts = [f"{count} {word}" for count, word in ((opened, "open"), (len(alerts) - opened, "recovered")) if count]
        note = f"n: {len(alerts) - len(shown):,} more" if len(alerts) > len(shown) else ""
        title = ("alerts ", "accent"), (", ".join(counts), "dim")
        inside = area.box(*title, note=note, focused=self._focus[0] == "alerts")

        steps = ["" if alert.start_step is None else f"{alert.start_step:,}" for alert in shown]
        titles = [alert_title(alert) for alert in shown]
        for y, alert in enumerate(shown):
            row, state = inside.row(y), alert_health(alert)
            quiet = not alert.open or self.session.acknowledged(self.job, alert)
            x = row.write(0, 0, state.span, (f" {steps[y]:>{max(map(len, steps))}}  ", "bold"))
            x = row.write(x, 0, (f"{titles[y]:<{max(map(len, titles))}}  ", "" if quiet else state.style))
            standing = "" if not quiet else "acknowledged · " if alert.open else "recovered · "
            row.write(x, 0, (standing + gist(alert), "dim" if quiet else ""))
            if self._focusable(("alerts", alert.id), row):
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
            area.centre(("Waiting for the log to appear", "bold"), *((path, "dim") for path in job.paths))
        elif not job.problem and job.loading is None:
            area.centre(("No metrics yet", "bold"))


def _metric_at(place: Place) -> str | None:
    panel, row = place
    if panel.startswith(_CHART):
        return panel.removeprefix(_CHART)
    return row if panel == "metrics" else None
