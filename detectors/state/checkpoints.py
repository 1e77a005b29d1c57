"""The checkpoints that a job could return to."""

from __future__ import annotations

import posixpath

from ...series import Batch, Facts
from ..alert import Alert
from .outcome import Rollback

KEPT = 1024  # past this, the older half is thinned, so that an old incident still has one before it


class Checkpoints:
    def __init__(self) -> None:
        self._saved: list[tuple[int, Rollback]] = []  # with their segments, in the order of the log
        self._announced = False  # whether this log prints its saves
        self._path = self._loss_path = ""  # the logs that hold the saves and the loss

    def feed(self, batch: Batch) -> None:
        self._loss_path = batch.path if "loss" in batch.series else self._loss_path
        for event in batch.events:
            # A resume that names no path may only be quoting the latest step.
            if event.step is None or not (event.kind == "checkpoint" or (event.kind == "resume" and event.checkpoint)):
                continue
            self._path = batch.path
            self._announced |= event.kind == "checkpoint"
            path = event.checkpoint
            if self._saved and self._saved[-1][1].step == event.step:
                path = self._saved.pop()[1].path or path
            self._saved.append((batch.segment, Rollback(event.step, path)))
            if len(self._saved) > KEPT:
                del self._saved[1 : KEPT // 2 : 2]

    def before(self, alert: Alert, facts: Facts) -> Rollback | None:
        """The last checkpoint that an incident cannot have touched."""
        if alert.start_step is None:
            return None
        harmless = alert.kind in ("crash", "stall", "deadline", "slowdown")  # to the weights
        return self.latest(alert.start_step - (not harmless), facts, alert.segment)

    def latest(self, step: int, facts: Facts, segment: int) -> Rollback | None:
        """The last checkpoint up to this step of this segment."""
        counted = facts.axis in ("report", "epoch")  # the trainer's own step numbers are then on another axis
        if counted and self._path != self._loss_path:
            return None
        saved = next((save for at, save in reversed(self._saved) if at <= segment and save.step <= step), None)
        if counted or self._announced or not facts.save_every or facts.save_every < 1:
            return saved
        due = step - step % facts.save_every
        if due <= (saved.step if saved else 0):
            return saved
        folder = facts.output_dir if (facts.format or "").startswith("hf") else None
        return Rollback(due, posixpath.join(folder, f"checkpoint-{due}") if folder else None)

    def interval(self, facts: Facts) -> int | None:
        """The steps between saves."""
        if len(self._saved) > 1 and (steps := self._saved[-1][1].step - self._saved[-2][1].step) > 0:
            return steps
        return facts.save_every
