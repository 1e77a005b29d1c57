"""One incident: what happened, the chart around it, what moved first, the raw lines, and the way back."""

from __future__ import annotations

from concurrent.futures import Future
from typing import ClassVar

from ...detectors.alert import Alert, Explanation
from ...series.formatting import printable
from ..grid.area import Area, Span, wrap
from ..grid.keys import SCROLLING, Key, KeyGroup, pair
from ..model.axes import XScale
from ..model.session import Session
from ..model.shorten import file_name
from ..model.status import CRITICAL, alert_health, headline
from ..parts.chart import draw_series, span_of
from ..parts.panels import numbered_line
from .base import TextView, View
from .series import SeriesView

_LABEL_WIDTH = 14
_POINTS_AROUND = 40  # on each side of the incident: enough to see what was normal

_KEYS = KeyGroup(
    "Alert",
    Key("n N", "next_alert", "Next and previous alert", "next", pair("N", "n")),
    Key("enter", "open", "The full chart, at the alert", "chart"),
    Key("a", "acknowledge", "Take it off the banner, or put it back", "acknowledge"),
    Key("w", "save_text", "Write it to a text file and the clipboard", "write"),
)


class AlertView(TextView):
    """The explanation of an alert, above its charts and its lines of the log."""

    keys: ClassVar = (_KEYS, SCROLLING)

    def __init__(self, session: Session, job_id: int, alert: Alert) -> None:
        super().__init__(session, job_id)
        self._alert = alert
        self._explanation = Explanation(alert.message)
        self._excerpt: tuple[tuple[int, str], ...] = ()
        self._lines: list[list[Span]] = []  # of the explanation, wrapped
        self._checked: dict[str, Future[bool | None]] = {}  # whether a checkpoint is still on disk, by path

    def chosen_alert(self) -> Alert:
        """As it stands now; or as it last stood, if it has been withdrawn."""
        return self._alert

    def chosen_metric(self) -> str | None:
        return next(iter(self._charted()), None)

    def _charted(self) -> list[str]:
        names = [self._alert.metric, *self._explanation.related, *self.session.ranked_names(self.job)[:2]]
        return [name for name in dict.fromkeys(names) if name and name in self.job.series]

    def _around(self, name: str) -> XScale:
        alert, run = self._alert, span_of([self.session.trace(self.job, name, 1)])
        start = run.stop if alert.start_step is None else alert.start_step
        stop = max(start, alert.end_step or alert.raised_step or start)
        margin = max(_POINTS_AROUND * (run.stop - run.start) // self.job.series[name].count, stop - start, 1)
        return XScale(min(max(start - margin, run.start), start), max(min(stop + margin, run.stop), start), zoomed=True)

    def open(self) -> View | None:
        if not (names := self._charted()):
            return None
        view, x = SeriesView(self.session, self.job.id, names[0], names[1:]), self._around(names[0])
        view.show(x.stop if self._alert.start_step is None else self._alert.start_step, x.stop - x.start)
        return view

    def save_text(self) -> None:
        alert, job = self.chosen_alert(), self.job
        lines = [f"{job.name}: {headline(job, alert)} ({self._standing()})", ""]
        lines += [f"{label}: {text}" for label, texts in self._story() for text in texts]
        if excerpt := self._excerpt:
            lines += ["", f"{alert.path}:", *(f"{number:>8}  {text}" for number, text in excerpt)]
        text = "".join(printable(line) + "\n" for line in lines)
        self.session.host.copy_to_clipboard(text)
        self.session.host.save("txt", text)

    def _standing(self) -> str:
        alert = self._alert
        words = [alert.severity, "open" if alert.open else f"recovered at {alert.end_step:,}"]
        if self.session.acknowledged(self.job, alert):
            words.append("acknowledged")
        return ", ".join(words)

    def _story(self) -> list[tuple[str, tuple[str, ...]]]:
        explanation = self._explanation
        way_back, skip = explanation.rollback, explanation.skip_samples
        place = f": {way_back.path}{self._existence(way_back.path)}" if way_back and way_back.path else ""
        return [
            ("What", (explanation.what,)),
            ("Roll back to", (f"{self.job.facts.axis} {way_back.step:,}{place}",) if way_back else ()),
            ("Moved first", explanation.before),
            ("Coincided", explanation.coincided),
            ("Skip", (f"samples {skip[0]:,} to {skip[1]:,}",) if skip else ()),
            ("Try", explanation.advice),
        ]

    def _existence(self, path: str) -> str:
        check = self._checked.get(path)
        exists = check.result() if check and check.done() and not check.exception() else None
        return {True: " (still there)", False: " (not found)", None: ""}[exists]

    def update(self, area: Area) -> None:
        self._take_alert()
        self._lines = []
        for label, texts in self._story():
            lines = [line for text in texts for line in wrap(text, min(area.width - 4, 130) - _LABEL_WIDTH)]
            style = "good bold" if label == "Roll back to" else ""
            for y, line in enumerate(lines):
                self._lines.append([(("" if y else label).ljust(_LABEL_WIDTH), "accent"), (line, style)])
        words, charts, _ = self._layout(area)
        self.pager.fit(len(self._lines), words.inside.height)
        for name, part in self._chart_areas(charts).items():
            self.session.refine(self.job, name, 2 * part.inside.width, self._around(self._charted()[0]))

    def _take_alert(self) -> None:
        """Take the alert from the latest snapshot, with its explanation and its lines."""
        monitor, job = self.session.monitor, self.job
        current = next((alert for alert in job.diagnosis.alerts if alert.id == self._alert.id), None)
        self._alert = current or self._alert
        self._explanation = monitor.explain(job.id, current.id) if current else Explanation(self._alert.message)
        self._excerpt = monitor.excerpt(job.id, current.id) if current else ()
        way_back = self._explanation.rollback
        if way_back and way_back.path and way_back.path not in self._checked:
            self._checked[way_back.path] = monitor.checkpoint_exists(job.id, way_back.path)
            self._checked[way_back.path].add_done_callback(lambda _: self.session.host.redraw())

    def _layout(self, area: Area) -> tuple[Area, Area, Area]:
        """Below the heading: the explanation, the charts and the raw lines."""
        area = area.part(y=1)
        area, raw = area.cut_bottom(min(len(self._excerpt) + 2, max(area.height // 3 - 2, 5)) if self._excerpt else 0)
        height = min(len(self._lines) + 2, max(area.height - 6, 3)) if self._charted() else area.height
        return (*area.cut_top(height), raw)

    def _chart_areas(self, area: Area) -> dict[str, Area]:
        """Stacked where there is height, so that what moved first is plain to see; otherwise side by side."""
        names = self._charted()
        if names and area.height >= 18:
            names = names[: area.height // 7]
            main, rest = area.cut_bottom(area.height // (len(names) + 1) * (len(names) - 1))
            return dict(zip(names, [main, *rest.rows(len(names) - 1)], strict=True))
        names = names[: max(area.width // 40, 1)]
        return dict(zip(names, area.columns(len(names)), strict=True))

    def draw(self, area: Area) -> None:
        self._draw_heading(area.row(0), self._alert)
        words, charts, raw = self._layout(area)
        inside = words.box(note="↑ ↓ for more" if len(self._lines) > words.inside.height else "")
        for index, row in self.pager.rows(inside):
            row.write(0, 0, *self._lines[index])
        if names := self._charted():
            self._draw_charts(charts, names)
        if self._excerpt:
            self._draw_excerpt(raw, self._excerpt)

    def _draw_heading(self, row: Area, alert: Alert) -> None:
        alerts, state = self.job.diagnosis.alerts, alert_health(alert)
        start = row.right(0, f"{alerts.index(alert) + 1} of {len(alerts)} " if alert in alerts else "withdrawn ")
        title = headline(self.job, alert)
        row.part(width=start - 1).write(
            1, 0, state.span, (f" {title[:1].upper()}{title[1:]}", "bold"), f" · {self._standing()}"
        )
        if alert.open and not self.session.acknowledged(self.job, alert):
            row.tint("alarm" if state == CRITICAL else "caution")

    def _draw_charts(self, area: Area, names: list[str]) -> None:
        x = self._around(names[0])
        for name, part in self._chart_areas(area).items():
            lead = name == names[0]
            inside = part.box((name, "accent"), note=f"{x.start:,}–{x.stop:,}" if lead else "")
            draw_series(
                self.session,
                inside,
                self.job,
                name,
                x,
                lead=lead,
                x_axis=part.y == area.y,
                aligned=part.width == area.width,
            )
            part.on_click(lambda _: self.open())

    def _draw_excerpt(self, area: Area, excerpt: tuple[tuple[int, str], ...]) -> None:
        alert = self._alert
        inside = area.box(
            (file_name(alert.path), "accent"),
            (f" line {alert.line:,}" if alert.line else "", "dim"),
            note="L opens the log here",
        )
        at = next((index for index, (number, _) in enumerate(excerpt) if number == alert.line), len(excerpt))
        first = max(min(at - inside.height // 2, len(excerpt) - inside.height), 0)
        for y, (number, text) in enumerate(excerpt[first : first + inside.height]):
            numbered_line(inside.row(y), number, len(str(excerpt[-1][0])), text, number == alert.line)
