"""One incident: what happened, the chart around it, what moved first, the raw lines, and the way back."""

from __future__ import annotations

from concurrent.futures import Future
from typing import ClassVar

from ...detectors.alert import Alert, Explanation
from ...series.formatting import printable
from ..grid.area import Area, Span, wrap
from ..model.axes import XScale
from ..model.session import Session
from ..model.shorten import file_name
from ..model.status import CRITICAL, alert_health, headline
from ..parts.chart import draw_series, span_of
from ..parts.panels import numbered_line
from .base import TextView
from .series import SeriesView

_LABEL_WIDTH = 14
_POINTS_AROUND = 40  # on each side of the incident: enough to see what was normal


class AlertView(TextView):
    sections: ClassVar = ("Alert", "Lists and text")

    def __init__(self, session: Session, job_id: int, alert: Alert) -> None:
        super().__init__(session, job_id)
        self._alert = alert
        self._checked: dict[str, Future[bool | None]] = {}

    def chosen_alert(self) -> Alert:
        """As it stands now; or as it last stood, if it has been withdrawn."""
        self._alert = next((alert for alert in self.job.diagnosis.alerts if alert.id == self._alert.id), self._alert)
        return self._alert

    def _explanation(self) -> Explanation:
        alert = self.chosen_alert()
        current = alert in self.job.diagnosis.alerts
        return self.session.monitor.explain(self.job.id, alert.id) if current else Explanation(alert.message)

    def chosen_metric(self) -> str | None:
        return next(iter(self._charted(Explanation(""))), None)

    def _charted(self, explanation: Explanation) -> list[str]:
        names = [self._alert.metric, *explanation.related, *self.session.ranked_names(self.job)[:2]]
        return [name for name in dict.fromkeys(names) if name and name in self.job.series]

    def _around(self, name: str) -> XScale:
        alert, run = self._alert, span_of([self.session.trace(self.job, name, 1)])
        start = run.stop if alert.start_step is None else alert.start_step
        stop = max(start, alert.end_step or alert.raised_step or start)
        margin = max(_POINTS_AROUND * (run.stop - run.start) // self.job.series[name].count, stop - start, 1)
        return XScale(min(max(start - margin, run.start), start), max(min(stop + margin, run.stop), start), zoomed=True)

    def open(self) -> None:
        explanation = self._explanation()
        if names := self._charted(explanation):
            view, x = SeriesView(self.session, self.job.id, names[0], names[1:]), self._around(names[0])
            view.show(x.stop if self._alert.start_step is None else self._alert.start_step, x.stop - x.start)
            self.push(view)

    def save_text(self) -> None:
        alert, job = self.chosen_alert(), self.job
        lines = [f"{job.name}: {headline(job, alert)} ({self._standing()})", ""]
        lines += [f"{label}: {text}" for label, texts in self._story(self._explanation()) for text in texts]
        if excerpt := self._excerpt():
            lines += ["", f"{alert.path}:", *(f"{number:>8}  {text}" for number, text in excerpt)]
        text = "".join(printable(line) + "\n" for line in lines)
        self.session.host.copy_to_clipboard(text)
        self.session.host.save("txt", text)

    def _excerpt(self) -> tuple[tuple[int, str], ...]:
        current = self._alert in self.job.diagnosis.alerts
        return self.session.monitor.excerpt(self.job.id, self._alert.id) if current else ()

    def _standing(self) -> str:
        alert = self._alert
        words = [alert.severity, "open" if alert.open else f"recovered at {alert.end_step:,}"]
        return ", ".join(words + ["acknowledged"] * self.session.acknowledged(self.job, alert))

    def _story(self, explanation: Explanation) -> list[tuple[str, tuple[str, ...]]]:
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
        if path not in self._checked:
            self._checked[path] = self.session.monitor.checkpoint_exists(self.job.id, path)
            self._checked[path].add_done_callback(lambda _: self.session.host.redraw())
        check = self._checked[path]
        exists = check.result() if check.done() and not check.exception() else None
        return {True: " (still there)", False: " (not found)", None: ""}[exists]

    def draw(self, area: Area) -> None:
        alert, explanation = self.chosen_alert(), self._explanation()
        heading, area = area.cut_top(1)
        self._draw_heading(heading, alert)
        excerpt, names = self._excerpt(), self._charted(explanation)
        area, raw = area.cut_bottom(min(len(excerpt) + 2, max(area.height // 3 - 2, 5)) if excerpt else 0)

        story: list[list[Span]] = []
        for label, texts in self._story(explanation):
            lines = [line for text in texts for line in wrap(text, min(area.width - 4, 130) - _LABEL_WIDTH)]
            style = "good bold" if label == "Roll back to" else ""
            for y, line in enumerate(lines):
                story.append([(f"{label * (y == 0):<{_LABEL_WIDTH}}", "accent"), (line, style)])
        words, charts = area.cut_top(min(len(story) + 2, max(area.height - 6, 3)) if names else area.height)
        inside = words.box(note="↑ ↓ for more" if len(story) > words.height - 2 else "")
        for y, line in enumerate(story[self.scroll(inside, len(story))]):
            inside.write(0, y, *line)
        if names:
            self._draw_charts(charts, names)
        if excerpt:
            self._draw_excerpt(raw, excerpt)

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
        """Stacked where there is height, so that what moved first is plain to see; otherwise side by side."""
        x = self._around(names[0])
        if area.height >= 18:
            names = names[: area.height // 7]
            main, rest = area.cut_bottom(area.height // (len(names) + 1) * (len(names) - 1))
            parts = [main, *rest.rows(len(names) - 1)]
        else:
            names = names[: max(area.width // 40, 1)]
            parts = area.columns(len(names))
        for name, part in zip(names, parts, strict=True):
            lead = name == names[0]
            inside = part.box((name, "accent"), note=f"{x.start:,}–{x.stop:,}" * lead)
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
