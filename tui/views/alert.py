"""One incident: what happened, the chart around it, what moved first, the raw lines, and the way back."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Future
from typing import ClassVar

from ...detectors.alert import Alert, Explanation, Incident, Movement
from ...series.formatting import printable
from ...series.roles import varies
from ..grid.area import Area, Span, dotted, wrap, wrap_path
from ..grid.keys import HORIZONTAL, SCROLLING, Key, KeyGroup, pair
from ..model.session import Session
from ..model.shorten import file_names
from ..model.status import FINE, onset, outcome_word, severity_mark
from ..model.x_axis import XScale
from ..model.y_axis import Look, look_for_incident
from ..parts.panels import numbered_line
from ..parts.series_chart import draw_series, span_of
from .base import TextView, View
from .series import SeriesView

_LABEL_WIDTH = 14
_POINTS_AROUND = 40  # on each side of the incident: enough to see what was normal

_KEYS = KeyGroup(
    "Alert",
    Key("n N", "next_alert", "Next and previous alert", "next", pair("N", "n")),
    Key("enter", "open", "The full chart, at the alert", "chart"),
    Key("a", "acknowledge", "Take it off the banner, or put it back", "acknowledge"),
    Key("← → h l", "next_member", "The incident's other alerts", presses=HORIZONTAL),
    Key("w", "save_text", "Write it to a file and the clipboard", "write"),
)


class AlertView(TextView):
    """The explanation of one of an incident's alerts, above its charts and its lines of the log."""

    keys: ClassVar = (_KEYS, SCROLLING)

    def __init__(self, session: Session, job_id: int, incident: Incident) -> None:
        super().__init__(session, job_id)
        self._incident, self._alert = incident, incident.gravest
        self._picked: str | None = None  # the id of the alert that the user has moved to
        self._explanation = Explanation(self._alert.message)
        self._excerpt: tuple[tuple[int, str], ...] = ()
        self._lines: list[list[Span]] = []  # of the explanation, wrapped
        self._checked: dict[str, Future[bool | None]] = {}  # whether a checkpoint is still on disk, by path

    def chosen_incident(self) -> Incident:
        """As it stands now; or as it last stood, if it has been withdrawn."""
        return self._incident

    def chosen_checkpoint(self) -> str | None:
        return self._explanation.rollback and self._explanation.rollback.path

    def chosen_line(self) -> tuple[str, int] | None:
        return (self._alert.path, self._alert.line) if self._alert.line else None

    def chosen_metric(self) -> str | None:
        return next(iter(self._charted()), None)

    def _charted(self) -> list[str]:
        others = [*self._explanation.related, *self.session.ranked_names(self.job)[:2]]
        names = [self._alert.metric, *(alert.metric for alert in self._incident.alerts)]
        names += [name for name in others if varies(self.job.series.get(name))]
        return [name for name in dict.fromkeys(names) if name and name in self.job.series]

    def _around(self, name: str) -> XScale:
        alert, run = self._alert, span_of([self.session.trace(self.job, name, 1)])
        start = run.stop if alert.start_step is None else alert.start_step
        # The whole incident is in view, and the point that the alert's words quote.
        steps = [step for member in self._incident.alerts for step in _steps_of(member)]
        start, stop = min([start, *steps]), max([start, *steps])
        margin = max(_POINTS_AROUND * (run.stop - run.start) // self.job.series[name].count, stop - start, 1)
        return XScale(min(max(start - margin, run.start), start), max(min(stop + margin, run.stop), start), zoomed=True)

    def _look(self, name: str) -> Look:
        """The chart of a series in trouble shows how far it went."""
        if not any(alert.metric == name for alert in self._incident.alerts):
            return Look()
        return look_for_incident(name, self.session.trace(self.job, name, 64, self._around(self._charted()[0])))

    def next_member(self, direction: int) -> None:
        alerts = self._incident.alerts
        self._picked = alerts[(alerts.index(self._alert) + direction) % len(alerts)].id

    def open(self) -> View | None:
        if not (names := self._charted()):
            return None
        view, x = SeriesView(self.session, self.job.id, names[0], names[1:]), self._around(names[0])
        view.show(x.stop if self._alert.start_step is None else self._alert.start_step, x.stop - x.start)
        view.look = self._look(names[0])
        return view

    def save_text(self) -> None:
        alert, job = self._alert, self.job
        lines = [f"{job.name}: {alert.title}{onset(alert)} ({self._standing()})", ""]
        lines += [f"{label}: {text}" for label, texts in self._story() for text in texts]
        if excerpt := self._excerpt:
            lines += ["", f"{alert.path}:", *(f"{number:>8}  {text}" for number, text in excerpt)]
        text = "".join(printable(line) + "\n" for line in lines)
        self.session.host.copy_to_clipboard(text)
        self.session.host.save("txt", text)

    def _standing(self) -> str:
        alert = self._alert
        words = [alert.severity, "open" if alert.open else f"{outcome_word(alert)} at {alert.end_step:,}"]
        if self.session.acknowledged(self.job, self._incident):
            words.append("acknowledged")
        return ", ".join(words)

    def _story(self) -> list[tuple[str, tuple[str, ...]]]:
        explanation = self._explanation
        way_back, skip = explanation.rollback, explanation.skip_samples
        rollback = [f"{self.job.facts.axis} {way_back.step:,}"] if way_back else []
        if way_back and way_back.path:  # on a line of its own, so that it can be selected whole
            rollback = [rollback[0] + self._existence(way_back.path), way_back.path]
        others = tuple(alert.message for alert in self._incident.alerts if alert.id != self._alert.id)
        return [
            ("What", (explanation.what,)),
            ("Roll back to", tuple(rollback)),
            ("Moved first", explanation.before),
            ("Coincided", explanation.coincided),
            ("Skip", (f"samples {skip[0]:,} to {skip[1]:,}",) if skip else ()),
            ("Try", explanation.advice),
            ("Also (← →)", others),
        ]

    def _existence(self, path: str) -> str:
        check = self._checked.get(path)
        exists = check.result() if check and check.done() and not check.exception() else None
        return {True: " (still there)", False: " (not found)", None: ""}[exists]

    def update(self, area: Area) -> None:
        self._take_alert()
        self._lines = list(self._wrapped_story(min(area.inside.width, 130)))
        words, charts, _ = self._layout(area)
        self.pager.fit(len(self._lines), words.inside.height)
        for name, part in self._chart_areas(charts).items():
            self.session.refine(self.job, name, 2 * part.inside.width, self._around(self._charted()[0]))

    def _wrapped_story(self, width: int) -> Iterator[list[Span]]:
        for label, texts in self._story():
            style = "good bold" if label == "Roll back to" else ""
            for text in texts:
                # A path that is too long for its column starts at the margin, and is broken only after a slash.
                is_long_path = " " not in text and len(text) > width - _LABEL_WIDTH
                for line in wrap_path(text, width) if is_long_path else wrap(text, width - _LABEL_WIDTH):
                    yield [("" if is_long_path else label.ljust(_LABEL_WIDTH), "accent"), (line, style)]
                    label = ""

    def _take_alert(self) -> None:
        """Take the alert from the latest snapshot, with its explanation and its lines."""
        monitor, job = self.session.monitor, self.job
        # A warning's incident takes another id when a red one absorbs it.
        ids = {alert.id for alert in self._incident.alerts}
        incident = next((one for one in job.diagnosis.incidents if any(alert.id in ids for alert in one.alerts)), None)
        self._incident = incident or self._incident
        members = self._incident.alerts
        self._alert = next((alert for alert in members if alert.id == self._picked), self._incident.gravest)
        current = self._alert if incident else None
        self.session.unseen = [item for item in self.session.unseen if item != (job.id, self._incident.id)]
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
        has_more = len(self._lines) > words.inside.height
        inside = words.box(note=dotted(self.chosen_checkpoint() and "C copies the path", has_more and "↑ ↓ for more"))
        for index, row in self.pager.rows(inside):
            row.write(0, 0, *self._lines[index])
        if names := self._charted():
            self._draw_charts(charts, names)
        if self._excerpt:
            self._draw_excerpt(raw, self._excerpt)

    def _draw_heading(self, row: Area, alert: Alert) -> None:
        incidents, incident = self.job.diagnosis.incidents, self._incident
        place = f"{incidents.index(incident) + 1} of {len(incidents)} " if incident in incidents else "withdrawn "
        # A metric's name keeps its case.
        title = (
            alert.title
            if alert.metric and alert.title.startswith(alert.metric)
            else alert.title[:1].upper() + alert.title[1:]
        )
        mark = severity_mark(alert) if alert.open else FINE
        row.part(width=row.right(0, place) - 1).write(
            1, 0, mark, (f" {title}{onset(alert)}", "bold"), f" · {self._standing()}"
        )
        if alert.open and not self.session.acknowledged(self.job, incident):
            row.tint("alarm" if alert.severity == "critical" else "caution")

    def _draw_charts(self, area: Area, names: list[str]) -> None:
        x = self._around(names[0])
        for name, part in self._chart_areas(area).items():
            lead = name == names[0]
            look = self._look(name)
            note = dotted(look.log and "log y", lead and f"{x.start:,}–{x.stop:,}")
            inside = part.box((name, "accent"), note=note)
            draw_series(
                self.session,
                inside,
                self.job,
                name,
                x,
                look,
                lead=lead,
                x_axis=part.y == area.y,
                aligned=part.width == area.width,
            )
            part.on_click(lambda _: self.open())

    def _draw_excerpt(self, area: Area, excerpt: tuple[tuple[int, str], ...]) -> None:
        alert = self._alert
        inside = area.box(
            (file_names([alert.path, *self.job.paths])[alert.path], "accent"),
            (f" line {alert.line:,}" if alert.line else "", "dim"),
            note="L opens the log here",
        )
        at = next((index for index, (number, _) in enumerate(excerpt) if number == alert.line), len(excerpt))
        first = max(min(at - inside.height // 2, len(excerpt) - inside.height), 0)
        for y, (number, text) in enumerate(excerpt[first : first + inside.height]):
            numbered_line(inside.row(y), number, len(str(excerpt[-1][0])), text, number == alert.line)


def _steps_of(alert: Alert) -> list[int]:
    quoted = alert.finding.after_step if isinstance(alert.finding, Movement) else None
    return [step for step in (alert.start_step, alert.raised_step, alert.end_step, quoted) if step is not None]
