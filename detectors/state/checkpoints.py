"""The checkpoints that a job could return to: those whose save finished, at their true steps."""

from __future__ import annotations

import math
import posixpath
import sys
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import get_args

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ...series import Batch, Event, Facts, Ints, Points
from ...series.events import SaveStage
from ...series.patterns import lazy_regex
from ..alert import Alert
from ..window import NO_POINTS
from .outcome import Rollback

KEPT = 1024  # of each file; past this, the older half is thinned, so that an old incident still has one before it
_AT_ONCE_SECONDS = 0.05  # a step takes longer wherever reports are several steps apart
_STAGES = get_args(SaveStage)
_HARMLESS = ("crash", "stall", "stuck", "deadline", "slowdown")  # to the weights
_SINGLE_FILE = lazy_regex(r"\.(pt|pth|ckpt|bin|safetensors|h5|hdf5|keras|tar|pdparams|pkl)$")


class _Save(Struct, frozen=True):
    """All the lines of one save."""

    segment: int
    step: int  # the one that the lines name, else that of the last report before them
    is_named: bool
    path: str | None
    stage: SaveStage
    line: int
    next_step: int | None = None  # of the first report after it; training has gone on, so the save has returned
    is_just_before_report: bool = False  # by their timestamps


class _Reports:
    """The steps at which a batch has points. Nothing is worked out until a save asks."""

    def __init__(self, batch: Batch) -> None:
        self.segment = batch.segment
        self._batch = batch

    def first_after(self, step: int) -> tuple[int, int] | None:
        """The next step with a point, and the first line that has it."""
        steps, lines = self._in_order
        at = steps.searchsorted(step, "right")
        return (steps.item(at), lines.item(at)) if at < len(steps) else None

    @cached_property
    def times(self) -> dict[int, float]:
        """In seconds, by line."""
        return {stamp.line: stamp.time.timestamp() for stamp in self._batch.times if stamp.time}

    @cached_property
    def _in_order(self) -> tuple[Ints, Ints]:
        points = Points.join([NO_POINTS, *self._batch.series.values()])
        order = np.lexsort((points.lines, points.steps))
        return points.steps[order], points.lines[order]


class _FileSaves:
    """The saves that one file tells of, in its order."""

    def __init__(self) -> None:
        self.saves: list[_Save] = []
        self.announces = False  # it prints its saves, and not only what it resumed from
        self._saved_at: float | None = None  # the time of the latest save's last line

    def feed(self, batch: Batch) -> None:
        reports = _Reports(batch)
        for event in batch.events:
            if event.kind == "checkpoint_deleted":
                self.saves = [save for save in self.saves if not _is_within(save, event)]
            # A resume that names no path may only be quoting the latest step.
            elif event.kind == "checkpoint" or (event.kind == "resume" and event.checkpoint):
                self._follow(reports, event.line)
                self._add(event, batch.segment)
            elif event.kind in ("checkpoint_failed", "disk_full"):
                self._follow(reports, event.line)
                self._drop_unfinished()
            elif event.kind in ("finished", "early_stop") or event.polite:
                self._confirm_last()
        self._follow(reports, None)

    def _add(self, event: Event, segment: int) -> None:
        if event.step is None:
            return
        self.announces |= event.kind == "checkpoint"
        is_named = event.names_its_step
        if event.kind == "resume" and not is_named:
            return
        stage = "done" if event.kind == "resume" else event.stage
        save = _Save(segment, event.step, is_named, event.checkpoint, stage, event.line)
        # A save in the background is confirmed many steps later, but before the next but one begins.
        for index in range(len(self.saves) - 1, max(-1, len(self.saves) - 3), -1):
            if self.saves[index].step == save.step and self.saves[index].segment == segment:
                self.saves[index] = _merged(self.saves[index], save)
                break
        else:
            self.saves.append(save)
        self._saved_at = event.time and event.time.timestamp()
        if len(self.saves) > KEPT:
            del self.saves[1 : KEPT // 2 : 2]

    def _drop_unfinished(self) -> None:
        """The save that is under way has failed, though training may go on."""
        if self.saves and self.saves[-1].stage != "done" and self.saves[-1].next_step is None:
            self.saves.pop()

    def _confirm_last(self) -> None:
        """A run that goes on to its closing message has come back from its save."""
        if self.saves and self.saves[-1].stage != "background":
            self.saves[-1] = replace(self.saves[-1], stage="done")

    def _follow(self, reports: _Reports, before_line: int | None) -> None:
        """Find the first report after the latest save."""
        save = self.saves[-1] if self.saves else None
        if save is None or save.next_step is not None or save.segment != reports.segment:
            return
        step, line = reports.first_after(save.step) or (None, 0)
        if step is not None and (before_line is None or line <= before_line):
            pause = reports.times.get(line, math.inf) - self._saved_at if self._saved_at else math.inf
            at_once = step - save.step > 1 and pause < _AT_ONCE_SECONDS
            self.saves[-1] = replace(save, next_step=step, is_just_before_report=at_once)


def _merged(save: _Save, again: _Save) -> _Save:
    stage = max(save.stage, again.stage, key=_STAGES.index)
    return replace(save, is_named=save.is_named or again.is_named, path=save.path or again.path, stage=stage)


def _is_within(save: _Save, deleted: Event) -> bool:
    return save.path is not None and f"{save.path}/".startswith(f"{deleted.checkpoint}/")


class _WholeSaves(Struct, frozen=True):
    """The saves that finished, with their segments, oldest first."""

    made: list[tuple[int, Rollback]]
    on_disk: list[tuple[int, Rollback]]  # less those that a later one wrote over


class Checkpoints:
    """The saves in all a job's files."""

    def __init__(self) -> None:
        self._files: dict[str, _FileSaves] = {}
        self._with_points: set[str] = set()
        self._whole: tuple[object, _WholeSaves] = (None, _WholeSaves([], []))  # the last answer, and to what
        self._revision = 0

    def feed(self, batch: Batch) -> None:
        if batch.series:
            self._with_points.add(batch.path)
        if batch.events or batch.path in self._files:
            self._files.setdefault(batch.path, _FileSaves()).feed(batch)
            self._revision += 1

    def before(self, alert: Alert, facts: Facts) -> Rollback | None:
        """The last checkpoint that an incident cannot have touched."""
        if alert.start_step is None:
            return None
        return self.latest(alert.start_step - (alert.kind not in _HARMLESS), facts, alert.segment)

    def latest(self, step: int, facts: Facts, segment: int) -> Rollback | None:
        """The last whole checkpoint up to this step of this segment, unless a later save has replaced it."""
        whole = self._whole_saves(facts).on_disk
        saved = next((save for at, save in reversed(whole) if at <= segment and save.step <= step), None)
        if _counts_reports(facts) or not facts.save_every or any(file.announces for file in self._files.values()):
            return saved
        # The log prints no saves, so they follow from its settings. Only a later step shows that one has finished.
        passed = min(step, (facts.step or 0) - (facts.progress != 1))
        due = passed - passed % facts.save_every
        if due <= (saved.step if saved else 0):
            return saved
        return Rollback(due, _trainer_path(due, facts))

    def has_any(self, facts: Facts) -> bool:
        """Whether the log shows any whole checkpoint, however late."""
        return self.latest(facts.step or 0, facts, sys.maxsize) is not None

    def interval(self, facts: Facts) -> int | None:
        """The steps between saves."""
        steps = sorted({save.step for _, save in self._whole_saves(facts).made[-8:]})[-2:]
        return steps[1] - steps[0] if len(steps) == 2 else facts.save_every

    def _whole_saves(self, facts: Facts) -> _WholeSaves:
        if self._whole[0] != (self._revision, facts):
            # Where reports are only counted, another file's steps are on another axis.
            paths = [path for path in sorted(self._files) if path in self._with_points or not _counts_reports(facts)]
            whole = [entry for path in paths for entry in _whole(self._files[path].saves, facts)]
            whole.sort(key=lambda entry: (entry[0], entry[1].step))
            self._whole = (self._revision, facts), _WholeSaves(whole, _not_overwritten(whole))
        return self._whole[1]


def _counts_reports(facts: Facts) -> bool:
    return facts.axis in ("report", "epoch")


def _whole(saves: list[_Save], facts: Facts) -> Iterator[tuple[int, Rollback]]:
    gaps = {later.step - save.step for save, later in pairwise(saves) if later.step > save.step}
    every = None if _counts_reports(facts) else facts.save_every or (min(gaps) if gaps else None)
    for save in saves:
        # A progress bar moves on with no report.
        went_on = save.next_step is not None or (save is not saves[-1] or (facts.step or 0) > save.step)
        if save.stage == "done" or (save.stage != "background" and went_on):
            step = _true_step(save, every)
            yield save.segment, Rollback(step, save.path or _trainer_path(step, facts))


def _true_step(save: _Save, every: int | None) -> int:
    """A save that names no step was made between two reports, or just before its own step's line was printed."""
    if save.is_named or save.next_step is None:
        return save.step
    if every and save.step % every:
        due = save.step + every - save.step % every
        if due <= save.next_step:
            return due
    return save.next_step if save.is_just_before_report else save.step


def _not_overwritten(whole: list[tuple[int, Rollback]]) -> list[tuple[int, Rollback]]:
    """A file such as `last.pt` holds only its latest save. A folder may hold many."""
    last = {save.path: save.step for _, save in whole if save.path and _SINGLE_FILE.search(save.path)}
    return [(segment, save) for segment, save in whole if last.get(save.path or "", save.step) == save.step]


def _trainer_path(step: int, facts: Facts) -> str | None:
    is_trainer = (facts.format or "").startswith("hf") and not _counts_reports(facts)
    return posixpath.join(facts.output_dir, f"checkpoint-{step}") if is_trainer and facts.output_dir else None
