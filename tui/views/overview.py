"""Is the job healthy, and if not, since when and why."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from ...detectors.alert import Alert
from ...series.text import duration, number
from ..area import Area, Span
from ..chart import draw_series
from ..header import draw_banner, draw_status
from ..health import alert_health, alert_title, latest, pressing_first, value_span
from ..panels import draw_split, metric_row
from ..session import Session
from .alert import AlertView
from .log import LogView
from .series import SeriesView
from .timing import TimingView
from .view import View, highlight

Focus = tuple[str, str]  # a panel, and the row within it


@dataclass(frozen=True)
class Spot:
    """Something that can take the focus: a panel, or a row of one."""

    area: Area
    view: Callable[[], View]
    metric: str | None = None
    alert: Alert | None = None


class Overview(View):
    sections: ClassVar = ("Overview",)

    def __init__(self, session: Session, job_id: int, preview: bool = False) -> None:
        """A `preview`, below the table of jobs, shows no focus."""
        super().__init__(session, job_id)
        self._preview = preview
        self._spots: dict[Focus, Spot] = {}
        self._chosen: Focus | None = None
        self._focus: Focus | None = None
        self._top_alert: str | None = None

    def _spot(self) -> Spot | None:
        return self._spots.get(self._focus) if self._focus else None

    def chosen_alert(self) -> Alert | None:
        spot = self._spot()
        return spot and spot.alert

    def chosen_metric(self) -> str | None:
        spot = self._spot()
        return spot and spot.metric

    def open(self) -> None:
        if spot := self._spot():
            self.push(spot.view())

    def next_panel(self, direction: int) -> None:
        firsts = list({panel: (panel, row) for panel, row in reversed(self._spots)}.values())
        firsts.sort(key=list(self._spots).index)
        if self._focus in self._spots:
            index = [panel for panel, _ in firsts].index(self._focus[0])
            self._chosen = firsts[(index + direction) % len(firsts)]

    def move(self, direction: int) -> None:
        self._move_towards(0, direction)

    def move_across(self, direction: int) -> None:
        self._move_towards(direction, 0)

    def _move_towards(self, dx: int, dy: int) -> None:
        """To the nearest spot that lies wholly on that side."""
        if not (spot := self._spot()):
            return
        here, distances = spot.area, {}
        for focus, other in self._spots.items():
            there = other.area
            right, left = there.x - here.x - here.width, here.x - there.x - there.width
            below, above = there.y - here.y - here.height, here.y - there.y - there.height
            ahead = {(1, 0): right, (-1, 0): left, (0, 1): below, (0, -1): above}[dx, dy]
            aside = max(below, above, -1) if dx else max(right, left, -1)
            if ahead >= 0:
                distances[focus] = ahead + 10 * aside
        self._chosen = min(distances, key=distances.__getitem__, default=self._chosen)

    def draw(self, area: Area) -> None:
        job = self.job
        area = draw_banner(self.session, area, job, lambda alert: self.push(AlertView(self.session, job.id, alert)))
        area = draw_status(area, job)
        names = self.session.ranked_names(job)
        self._place_focus(names)
        self._spots = {}

        alerts = pressing_first(job.diagnosis.alerts)
        alert_rows = min(len(alerts), max(area.height // 7, 1))
        area, alerts_area = area.cut_bottom(alert_rows and alert_rows + 2)
        if names or job.timing:
            self._draw_panels(area, names)
        else:
            self._draw_tail(area)
        if alerts:
            self._draw_alerts(alerts_area, alerts)

    def _place_focus(self, names: list[str]) -> None:
        """Until the user moves it, the focus is on the banner's alert, or else the main chart."""
        top = next((alert.id for alert in self.session.demands(self.job)), None)
        if top != self._top_alert or self._chosen not in self._spots:
            self._top_alert, self._chosen = top, None
        default = (
            ("alerts", top)
            if top
            else (f"chart {names[0]}", "")
            if names
            else ("timing" if self.job.timing else "tail", "")
        )
        self._focus = None if self._preview else self._chosen or default

    def _add(self, focus: Focus, spot: Spot) -> bool:
        """Register a spot. Returns whether it has the focus."""
        self._spots[focus] = spot
        spot.area.on_click(lambda _: self.push(spot.view()))
        return focus == self._focus

    def _draw_panels(self, area: Area, names: list[str]) -> None:
        """The main chart beside the sparklines; below, whatever else there is and fits."""
        job = self.job
        lead, others = names[:1], names[1:]
        lower: list[Callable[[Area], None]] = []
        scale = job.series.get("loss_scale")
        # A scale that is always 1 is bf16, and says nothing.
        if scale and "loss_scale" in others and (scale.min, scale.max) != (1, 1):
            lower.append(lambda area: self._draw_chart(area, "loss_scale"))
        if job.timing:
            lower.append(self._draw_timing)
        tall = area.height >= 24
        if tall:
            extra = [
                name for name in others if name != "loss_scale" and name in job.series and job.series[name].count > 1
            ]
            spare = max(area.width // 50 - len(lower), 0)
            lower[:0] = [lambda area, name=name: self._draw_chart(area, name) for name in extra[:spare]]
        if not lead:
            return self._draw_timing(area)

        upper, below = area.cut_bottom(
            (area.height * 2 // 5 if tall else 6 if area.height >= 16 else 5) if lower and area.height >= 12 else 0
        )
        main, side = upper.cut_right(min(area.width * 2 // 5 + 4, 64) if others and area.width >= 60 else 0)
        self._draw_chart(main, lead[0], lead=True)
        if side.width:
            self._draw_metrics(side, others)
        if below.height:
            # The last panel lines up with the sparklines above it.
            rest, last = below.cut_right(side.width if len(lower) > 1 and side.width else below.width // len(lower))
            for draw, part in zip(lower, [*rest.columns(len(lower) - 1), last], strict=True):
                draw(part)

    def _draw_chart(self, area: Area, name: str, lead: bool = False) -> None:
        job = self.job
        title: list[Span] = [(name, "accent")]
        note = ""
        if point := latest(job, name):
            title += [" ", value_span(name, point[1], "bold")]
            if name == "loss_scale":
                title = [("loss scale ", "accent"), *self._scale_words(point[1])]
        if (summary := job.series.get(name)) and summary.min is not None and name != "loss_scale":
            note = f"min {value_span(name, summary.min)[0]}"
        spot = Spot(area, lambda: SeriesView(self.session, job.id, name), name)
        inside = area.box(*title, note=note, focused=self._add((f"chart {name}", ""), spot))
        draw_series(self.session, inside, job, name, lead=lead)

    def _scale_words(self, scale: float) -> list[Span]:
        power = f"2^{math.log2(scale):.0f}" if 0 < scale < math.inf and math.log2(scale).is_integer() else number(scale)
        skipped = sum(event.count for event in self.job.diagnosis.events if event.kind == "overflow")
        return [(power, "bold"), (f" · {skipped:,} skipped" if skipped else "", "warning")]

    def _draw_timing(self, area: Area) -> None:
        job = self.job
        focused = self._add(("timing", ""), Spot(area, lambda: TimingView(self.session, job.id), "step_time"))
        pace = f" {duration(job.step_time)}" if job.step_time else ""
        draw_split(area.box(("step time", "accent"), (pace, "bold"), focused=focused), job.timing or {})

    def _draw_metrics(self, area: Area, names: list[str]) -> None:
        job = self.job
        room = max(area.height - 2, 0)
        pitch = 2 if 2 * len(names) - 1 <= room else 1
        note = f"{len(names) - room:,} more: m" if len(names) > room else ""
        inside = area.box(("metrics", "accent"), note=note, focused=self._in("metrics"))
        shown = names[:room]
        width = min(
            max((len(name) + 2 * (name in self.session.pinned) for name in shown), default=0), inside.width * 3 // 8
        )
        for index, name in enumerate(shown):
            row = inside.row(index * pitch)
            metric_row(self.session, job, name, row, width)
            if self._add(("metrics", name), Spot(row, lambda name=name: SeriesView(self.session, job.id, name), name)):
                highlight(row)

    def _draw_alerts(self, area: Area, alerts: list[Alert]) -> None:
        job = self.job
        room = max(area.height - 2, 0)
        # The banner's alert has the focus, so it must be in view even if others were acknowledged before it.
        shown = sorted(alerts, key=lambda alert: alert.id != self._top_alert)[:room]
        opened = sum(alert.open for alert in alerts)
        note = f"{len(alerts) - room:,} more: n" if len(alerts) > room else ""
        count = f" {opened} open" * (opened > 0) + f" {len(alerts) - opened} recovered" * (opened < len(alerts))
        inside = area.box(("alerts", "accent"), (count, "dim"), note=note, focused=self._in("alerts"))
        steps = ["" if alert.start_step is None else f"{alert.start_step:,}" for alert in shown]
        titles = [alert_title(alert) for alert in shown]
        for y, alert in enumerate(shown):
            row = inside.row(y)
            quiet = not alert.open or self.session.acknowledged(job, alert)
            row.write(
                0,
                0,
                alert_health(alert).span,
                (f" {steps[y]:>{max(map(len, steps))}}  ", "bold"),
                (f"{titles[y]:<{max(map(len, titles))}}  ", "" if quiet else alert_health(alert).style),
                ("acknowledged · " if alert.open and quiet else "", "dim"),
                (alert.message, "dim" if quiet else ""),
            )
            spot = Spot(row, lambda alert=alert: AlertView(self.session, job.id, alert), alert.metric, alert)
            if self._add(("alerts", alert.id), spot):
                highlight(row)

    def _in(self, panel: str) -> bool:
        return self._focus is not None and self._focus[0] == panel

    def _draw_tail(self, area: Area) -> None:
        job = self.job
        if not job.tail:
            if not job.problem:
                waiting = job.diagnosis.state == "waiting"
                area.centre(
                    ("Waiting for the log to appear" if waiting else "The log is empty so far", "bold"),
                    *((path, "dim") for path in job.paths),
                )
            return
        focused = self._add(("tail", ""), Spot(area, lambda: LogView(self.session, job.id)))
        title = "No metrics found in this log" if job.loading is None else "No metrics yet"
        inside = area.box((title, "warning"), note="spiketail explain shows how it was read", focused=focused)
        for y, line in enumerate(job.tail[-max(inside.height, 1) :]):
            inside.write(0, y, line)
