"""Tell a restart from a line that is merely late, or printed twice.

A line is dropped as late only on evidence: it carries another rank's label or an older timestamp, ranks are seen to
flush in blocks, or the run goes on at once from where it was.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from msgspec import field

from ....series import Event, Floats
from ...catalogue import Flags
from ...rows import carry, shifted
from ..forking import Forkable
from ..placed import DAY
from . import flushes
from .epochs import Interruptions, differ_in_length
from .loss_trend import LossTrend
from .step_lines import StepLines

# Ranks and second writers trail by a report or two, and then the newest step comes again.
_STEPS_TO_STAY_BACK, _STEPS_TO_STAY_BACK_ALONE = 3, 2
_LONGEST_LAG = 900  # seconds by which a node's output may arrive late; a relaunch rarely falls in so short a window
_MOST_FALSE_STARTS = 64  # more lines than this at the first step are ranks, or reports within an epoch
_YOUNG = 3  # step lines; until then, a slow rank may still be telling of the resume that opened the segment


class Boundary(NamedTuple):
    """A row that opens a new segment, or may yet prove to."""

    row: int
    is_certain: bool


class _Suspect(NamedTuple):
    """A step line that a rule takes for a restart. The earliest sorts first, and then a certain one."""

    line: int
    is_open: bool = False  # later lines must decide


class _StepHistory(NamedTuple):
    """For each of some step lines, how things stood before it."""

    lines: StepLines
    steps: Floats
    highest: Floats
    is_shared: Flags  # several writers have shown themselves
    counts_epochs: bool  # the steps are epochs
    final: bool


class Restarts(Forkable):
    """Follows the steps of one segment, and finds the line at which the next begins."""

    launched: bool = False  # since the latest step line
    trend: LossTrend = field(default_factory=LossTrend)
    _crashed: bool = False  # since the step last advanced
    _resumed: bool = False
    _count: int = 0
    _first: float = math.nan
    _last: float = -math.inf
    _total: float = math.nan
    _last_counter: float = math.nan
    _last_epoch: float = math.nan
    _highest: float = -math.inf
    _leader: float = math.nan  # the rank that reached the highest step; others may trail by a whole buffer
    _leader_time: float = math.nan
    _leader_reading: float = math.nan
    _cutoff: float = math.nan  # a time of day between the attempt before and this one
    _is_shared: bool = False
    _openings: float = math.inf  # Printed.after_opening of the latest step line
    _headers: float = math.inf  # and its Printed.after_header
    _tracebacks: float = math.inf  # and its Printed.after_traceback
    _was_reopened: bool = False
    _first_time: float = math.nan
    _last_time: float = math.nan
    _may_be_blocks: bool = True  # it is asked once in a log, as the answer may take many lines
    _block_reach: float = 0  # steps by which ranks that flush in blocks may trail

    @property
    def is_interrupted(self) -> bool:
        """Whether a launch, a failure or a closing message has come since the latest step."""
        return self.launched or self._crashed

    def note(self, event: Event) -> None:
        """Take note of a launch, a resume, a failure or a closing message."""
        if event.kind == "resume":
            # A best checkpoint may be loaded for an evaluation. Only the word, or a new process, makes it a resume.
            is_old_news = self._count < _YOUNG or (event.step is not None and event.step <= self._first)
            self._resumed |= not is_old_news and ("resum" in event.text.lower() or self._crashed)
            self._crashed |= self._resumed
        elif event.kind == "launch":
            self._resumed |= self._count >= _YOUNG and (self._crashed or event.fatal)
            self.launched = True
        else:
            self._crashed = True

    def following(self, lines: StepLines) -> Restarts:
        """For the segment that the first of these lines opens."""
        pause = (lines.times.item(0) - self._leader_time) % DAY if len(lines) else math.nan
        cutoff = self._leader_time + pause / 2 if 0 < pause < DAY / 4 else math.nan
        return Restarts(_cutoff=cutoff, _may_be_blocks=self._may_be_blocks)

    def is_another_loop(self, lines: StepLines) -> bool:
        """Whether the segment that these lines open is the first epoch of a loop with another length."""
        if not len(lines) or self._resumed:
            return False
        return bool(lines.epochs[0] <= 1 and differ_in_length(lines.totals[0], self._total))

    def without_stale(self, lines: StepLines, steps: Floats) -> Floats:
        """These steps, with -1 for the lines of the attempt before that a node's buffer let go after the restart."""
        if math.isnan(self._cutoff):
            return steps
        since = (lines.times - self._cutoff) % DAY
        return np.where((since > DAY - _LONGEST_LAG) & ~self._is_past_cutoff(since), -1, steps)

    def interruptions(self, lines: StepLines) -> Interruptions:
        """What has come between each of these lines and the one before."""
        openings = lines.printed.after_opening[lines.at]
        return Interruptions(
            self.launched or self._resumed, openings > shifted(openings, self._openings), self._crashed
        )

    def _is_past_cutoff(self, since: Floats) -> Flags:
        """No more such lines can come, and the same times of day will come round again."""
        return np.maximum.accumulate((since > DAY / 4) & (since < DAY - _LONGEST_LAG))

    def find(self, lines: StepLines, steps: Floats, counts_epochs: bool, final: bool) -> Boundary | None:
        """The first of these lines that is a restart or may be one. `counts_epochs` says that the steps are epochs."""
        if not len(lines):
            return None
        highest = np.maximum.accumulate(shifted(steps, self._highest).clip(self._highest))
        is_shared = shifted(self._sharing(lines, steps), self._is_shared) > 0
        history = _StepHistory(lines, steps, highest, is_shared, counts_epochs, final)
        rules = self._after_event, self._after_traceback, self._after_opening
        rules += self._epoch_again, self._false_start, self._going_back
        suspect = min(filter(None, (rule(history) for rule in rules)), default=None)
        if suspect and self._may_open_a_block(history, suspect.line):
            if suspect.line or (is_block := self._is_a_block(history)) is None:
                return Boundary(int(lines.at[suspect.line]), is_certain=False)
            if is_block:
                self._block_reach = 2 * (self._highest - self._first)
                return self.find(lines, steps, counts_epochs, final)
            self._may_be_blocks = False
        return suspect and Boundary(int(lines.at[suspect.line]), not suspect.is_open)

    def _may_open_a_block(self, history: _StepHistory, line: int) -> bool:
        """Whether an unlabelled line goes back to the first step, a buffer's worth after it."""
        lines, first = history.lines, self._first if self._count else history.steps[0]
        if self._block_reach or not self._may_be_blocks or history.counts_epochs or self.is_interrupted:
            return False
        is_plain = not lines.on_bar[line] and math.isnan(lines.ranks[line])
        fills_one = flushes.FEWEST_IN_A_BLOCK <= self._count + line <= flushes.MOST_IN_A_BLOCK
        return is_plain and fills_one and history.steps[line] == first < history.highest[line]

    def _is_a_block(self, history: _StepHistory) -> bool | None:
        """Whether the first of these lines opens another rank's block. None if it is too early to tell."""
        lines = history.lines
        if lines.printed.after_traceback[lines.at[0]] > self._tracebacks:
            return False
        by_time = flushes.is_same_moment(lines.times.item(0), self._first_time, self._last_time)
        if by_time is not None or self._highest >= self._total:
            return bool(by_time)
        return flushes.is_taken_up(history.steps, self._highest, self._count, history.final)

    def advance(self, lines: StepLines, steps: Floats) -> Floats:
        """Move past these lines. Returns the highest step so far at each."""
        if not len(lines):
            return steps
        highest = np.maximum.accumulate(steps.clip(self._highest))
        self._is_shared = bool(self._sharing(lines, steps)[-1])
        if highest[-1] > self._highest:
            top = int(steps.argmax())
            self._leader, self._leader_reading = lines.ranks.item(top), lines.readings.item(top)
            self._leader_time = math.nan if math.isnan(self._leader) else lines.times.item(top)
            self._crashed = False
        if not math.isnan(self._cutoff) and self._is_past_cutoff((lines.times - self._cutoff) % DAY)[-1]:
            self._cutoff = math.nan
        self._total, self._headers = lines.totals.item(-1), lines.printed.after_header.item(lines.at[-1])
        self._tracebacks = lines.printed.after_traceback.item(lines.at[-1])
        self._was_reopened = self.interruptions(lines).reopened.item(-1)
        self._last_counter = lines.counters.item(-1)
        self._first = self._first if self._count else steps.item(0)
        if self._may_be_blocks and self._count <= flushes.MOST_IN_A_BLOCK:
            self._first_time = self._first_time if self._count else lines.times.item(0)
            self._last_time = lines.times.item(-1)
        self._highest, self._last, self._last_epoch = highest.item(-1), steps.item(-1), lines.epochs.item(-1)
        self._count, self._openings = self._count + len(lines), lines.printed.after_opening.item(lines.at[-1])
        self.trend, self.launched, self._resumed = self.trend.after(lines.losses), False, False
        return highest

    def _sharing(self, lines: StepLines, steps: Floats) -> Flags:
        """Whether, by each line, a step has been printed twice in a row."""
        return np.maximum.accumulate(steps == shifted(steps, self._last)) | self._is_shared

    def _is_late(self, history: _StepHistory, by_label: bool = True) -> Flags:
        """The lines that another rank printed, or that were printed before the newest one."""
        lines, advances = history.lines, history.steps > history.highest
        if self._block_reach and not (self.launched or self._resumed):
            return ~advances & (history.highest - history.steps <= self._block_reach)
        labelled = ~np.isnan(lines.ranks)
        if not labelled.any():
            return labelled
        lag = (carry(advances, lines.times, self._leader_time) - lines.times) % DAY
        is_of_another = (np.abs(lines.ranks - carry(advances, lines.ranks, self._leader)) > 0) & by_label
        return labelled & (is_of_another | ((lag > 0) & (lag < _LONGEST_LAG)))

    def _after_event(self, history: _StepHistory) -> _Suspect | None:
        """After a launch or a crash one step back is enough, and after a resume the step need not go back at all."""
        if not (self.launched or self._crashed or self._resumed):
            return None
        # A new process may print under another label.
        steps, is_late = history.steps, self._is_late(history, by_label=not self._resumed)
        is_redrawn = steps[0] == self._highest and history.lines.on_bar[0]
        is_again = steps[0] <= self._highest and (self.launched or self._names_epoch_again(history))
        if not (is_late[0] or is_redrawn) and (self._resumed or is_again):
            return _Suspect(0)
        moves = ((steps != self._highest) & ~self._is_late(history)).nonzero()[0]
        return _Suspect(moves.item(0)) if self._crashed and len(moves) and steps[moves[0]] < self._highest else None

    def _names_epoch_again(self, history: _StepHistory) -> bool:
        """Whether the first line's epoch is printed anew, and only one report has come before it."""
        printed, row = history.lines.printed, history.lines.at[0]
        is_named = printed.after_header[row] > self._headers or printed.rows.of("whole_epochs")[row]
        return bool(history.counts_epochs and is_named and self._count == 1)

    def _after_traceback(self, history: _StepHistory) -> _Suspect | None:
        """The error may have been handled. It was not if the steps, which had risen at each line, then fail to."""
        lines = history.lines
        if not lines.numbered or lines.printed.after_traceback[-1] in (0, self._tracebacks):
            return None
        tracebacks = lines.printed.after_traceback[lines.at]
        is_again = (tracebacks > shifted(tracebacks, self._tracebacks)) & (history.steps <= history.highest)
        is_again &= ~(history.is_shared | lines.on_bar | self._is_late(history))
        return _Suspect(int(is_again.argmax())) if is_again.any() else None

    def _after_opening(self, history: _StepHistory) -> _Suspect | None:
        """The log's opening lines again, a fold's title, or an epoch that goes back while the step runs on.

        Each of those also happens within a run, so the loss must jump too, the step go back, or the only step so far
        come again.
        """
        lines, steps = history.lines, history.steps
        reopened = self.interruptions(lines).reopened
        is_routine = shifted(reopened, self._was_reopened) > 0  # such a line comes before every report
        rewound = (lines.epochs < shifted(lines.epochs, self._last_epoch)) & (steps > history.highest)
        reopened &= ~self._is_late(history) if self._block_reach else True  # each rank's first block has those lines
        trend, read = self.trend, 0
        for line in ((reopened & ~is_routine) | rewound | self._may_follow_a_crash(lines)).nonzero()[0].tolist():
            trend, read, loss = trend.after(lines.losses[read:line]), line, lines.losses.item(line)
            if rewound[line]:
                is_restart = trend.is_back_at_start(loss)
            elif self._count + line == 1 and lines.numbered and not lines.on_bar[line]:
                is_restart = steps[line] <= history.highest[line] and not self._is_late(history)[line]
            else:
                # Each node's first block has the opening lines, and its losses are those of the start.
                is_late = self._is_late(history)[line]
                is_restart = not is_late and (steps[line] < history.highest[line] or trend.is_a_jump(loss))
            if is_restart:
                return _Suspect(line)
        return None

    def _may_follow_a_crash(self, lines: StepLines) -> Flags:
        """The lines after a traceback whose steps cannot show a relaunch: they have none, or open a bar's next pass."""
        tracebacks = lines.printed.after_traceback
        if tracebacks[-1] == self._tracebacks:
            return np.zeros(len(lines), bool)
        is_next = tracebacks[lines.at] > shifted(tracebacks[lines.at], self._tracebacks)
        starts_again = lines.on_bar & (lines.counters < shifted(lines.counters, self._last_counter))
        has_no_epoch = np.isnan(lines.epochs) & np.isnan(lines.printed.own_epochs[lines.at])
        return is_next & has_no_epoch & (starts_again | (not lines.numbered))

    def _epoch_again(self, history: _StepHistory) -> _Suspect | None:
        """A full bar is drawn again under a new header, as by a second `fit()` in a capture that keeps no redraws."""
        lines = history.lines
        if not lines.on_bar.any():
            return None
        headers = lines.printed.after_header[lines.at]
        is_again = (history.steps == history.highest) & (headers > shifted(headers, self._headers))
        is_again &= lines.on_bar & (lines.counters == lines.totals) & np.isnan(lines.ranks) & ~np.isnan(lines.losses)
        return _Suspect(int(is_again.argmax())) if is_again.any() else None

    def _false_start(self, history: _StepHistory) -> _Suspect | None:
        """The first step is printed again with another loss, but the steps after it only once."""
        lines, steps, second = history.lines, history.steps, 1 - self._count
        if not (0 <= second < len(lines) and lines.numbered and steps[second] == history.highest[second]):
            return None
        first_loss = self.trend.after(lines.losses[:second]).first
        first_reading = lines.readings[0] if second else self._leader_reading
        is_alike = lines.readings[second] == first_reading and not lines.on_bar[second]
        if not (is_alike and abs(lines.losses[second] - first_loss) > 0) or self._is_late(history)[second]:
            return None
        ahead = steps[second : second + _MOST_FALSE_STARTS]
        moves = (ahead[:-1] != ahead[0]).nonzero()[0]
        if len(moves):
            return _Suspect(second) if ahead[moves[0] + 1] != ahead[moves[0]] else None
        return None if history.final or len(ahead) == _MOST_FALSE_STARTS else _Suspect(second, is_open=True)

    def _going_back(self, history: _StepHistory) -> _Suspect | None:
        lines, steps, highest = history.lines, history.steps, history.highest
        if not (steps <= highest).any():
            return None
        is_resized = differ_in_length(lines.totals, shifted(lines.totals, self._total))
        falls = steps < shifted(steps, self._last)
        suspects = ((steps < highest) & (falls | ~np.isnan(lines.ranks))) | ((steps == highest) & is_resized)
        suspects &= ~self._is_late(history)
        first = self._first if self._count else steps[0]
        # A summary such as "best: step 1, loss 0.2" is worded differently from the run's reports.
        is_usual = lines.readings == carry(steps > highest, lines.readings, self._leader_reading)
        for line in suspects.nonzero()[0].tolist():
            from_the_top = steps[line] == first and (history.counts_epochs or not history.is_shared[line])
            stays_back = is_resized[line] or (is_usual[line] and from_the_top) or _stays_back(history, line)
            if stays_back is None or stays_back:
                return _Suspect(line, is_open=stays_back is None)
        return None


def _stays_back(history: _StepHistory, line: int) -> bool | None:
    """Whether the writer of this line goes on from it, and not from the highest step. None if it is too early."""
    steps, ranks, highest = history.steps, history.lines.ranks, history.highest[line]
    is_shared = history.is_shared[line] and not history.counts_epochs  # many reports to an epoch are not many writers
    seen = {steps.item(line)}
    for later in range(line + 1, len(steps)):
        if steps[later] > highest:
            return False
        if abs(ranks[later] - ranks[line]) > 0:
            continue
        # Where several write, the highest step may come again from the one that was ahead.
        if steps[later] < steps[line] or (is_shared and steps[later] == highest):
            return False
        seen.add(steps.item(later))
        if len(seen) == (_STEPS_TO_STAY_BACK if is_shared else _STEPS_TO_STAY_BACK_ALONE):
            return True
    return len(seen) > 1 if history.final else None
