"""Choose which kind of line each canonical series comes from. Mixing two kinds makes false spikes.

The first line with a loss is often an evaluation or a second logger's. So when a new key turns up, the rows wait, and
are shown as provisional, until enough lines have followed to judge it.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from ...series.roles import is_loss
from .. import keys
from ..plan import BARE_COUNTER, EPOCH_COUNTER, NO_COUNTER, Candidate, Counter, Metric, Reading, StepCounter
from ..rows import Rows
from ..scan.columns import first_of_each
from .announcements import first_turn
from .doubtful_keys import TIMES_TO_JUDGE, is_a_clock, is_borne_out, may_be_a_clock, may_be_the_loss
from .forking import Forkable
from .relaunches import Relaunches, launch_lines
from .survey import KeyHistories, KeyHistory, candidates_of, survey

# How many points settle the choice of a loss.
_POINTS, _POINTS_AMONG_RIVALS = 2, 3
_POINTS_WITH_NO_COUNTER = 4  # a preamble may hold a line or two that look like a loss
_POINTS_IF_ODD = 16  # "loss global 17.5", with no counter, may be for debugging, and a term one of several
_POINTS_IF_WEAK = 32  # leaves time for the trainer's own line, printed less often than its engine's
_POINTS_FOR_A_NEW_STAGE = 32
_EPOCHS_OF_A_STAGE = 3  # a preamble or an evaluation does not go on through so many
_REPORTS_WITH_NO_TIME = 4
# Limits on the wait, in reports: for a loss that never changes, and for an evaluation that prints each batch.
_LONGEST_WAIT, _LONGEST_EVALUATION = 256, 2000
_WAIT_WITH_NO_LOSS = 16  # reports; an RL run may have none, and take minutes over each


class RunState(NamedTuple):
    """How the run stands at a new kind of line."""

    progress: float | None  # the share of its steps that is done, if the total is known
    is_interrupted: bool  # by a launch, a failure or a closing message since its latest step
    passes: int  # how often its counter has started, over all launches


class Choice(Struct, frozen=True):
    """The key that feeds each canonical series, and how the lines with the loss are numbered."""

    candidates: Mapping[str, Candidate] = field(default_factory=dict)
    counter: StepCounter = NO_COUNTER
    is_global: bool = False  # that counter does not start again with each epoch
    format: str | None = None
    stand_in: str = ""  # in a log with no loss, the metric whose lines are taken as its reports
    only_validation: bool = False  # that metric is from validation, as the log has nothing better
    stage: int = 0  # rises when another kind of line takes the loss over
    beside_loss: frozenset[str] = frozenset()  # the metrics on the first line with the loss
    clocks: frozenset[Candidate] = frozenset()  # times since the start

    @property
    def has_loss_on_bar(self) -> bool:
        return "loss" in self.candidates and self.candidates["loss"].bar

    def is_blank_report(self, reading: Reading) -> bool:
        """Whether this is the line with the loss, with that cell left empty. Rows for other metrics leave it so too."""
        lacks_loss = any(self.series_name(metric) == "loss" for metric in reading.blanks)
        return lacks_loss and self.beside_loss.issuperset(metric.name for metric in reading.metrics)

    def series_name(self, metric: Metric) -> str:
        """Empty for a metric that gives no series."""
        candidate = metric.candidate
        if candidate in self.clocks:
            return ""
        if candidate and (candidate.strength == keys.SHARED or self.candidates.get(candidate.series) == candidate):
            return candidate.series
        return metric.name

    def extends(self, before: Choice) -> bool:
        """Whether it only adds series to the choice before it, so that earlier rows are read the same by both."""
        has_same_step_time = self.candidates.get("step_time") == before.candidates.get("step_time")
        return (
            has_same_step_time
            and self.counter == before.counter
            and before.candidates.items() <= self.candidates.items()
        )

    def with_candidate(self, candidate: Candidate) -> Choice:
        return replace(self, candidates={**self.candidates, candidate.series: candidate})

    def with_loss(self, history: KeyHistory) -> Choice:
        reading = history.reading
        beside_loss = frozenset(metric.name for metric in reading.metrics)
        choice = replace(self.numbered_by(reading), counter=history.counter, beside_loss=beside_loss)
        return choice.with_candidate(history.candidate)

    def numbered_by(self, reading: Reading) -> Choice:
        numbering = reading.counter, reading.is_global, reading.format
        return Choice(self.candidates, *numbering, stage=self.stage, clocks=self.clocks)


_NO_CHOICE = Choice()


class Chooser(Forkable):
    """Revises the choice as new kinds of line appear."""

    choice: Choice = _NO_CHOICE
    _seen: frozenset[int] = frozenset()  # readings
    _judged: frozenset[Candidate] = frozenset()
    _relaunches: Relaunches = field(default_factory=Relaunches)

    def advance(self, placed: Rows) -> None:
        self._relaunches.advance(placed)

    def settle(self, rows: Rows, final: bool, run: RunState) -> int:
        """Judge what is new at the head of `rows`. Returns how many rows the choice then holds for; 0 means wait."""
        for row in self._relaunches.first_losses(rows).tolist():
            if others := self._other_losses(rows.catalogue.readings[rows.readings[row]]):
                if row:
                    return self._settle_new(rows, row, final, run)
                self._judged, self._seen = self._judged - others, self._seen - {int(rows.readings[0])}
        return self._settle_new(rows, len(rows), final, run)

    def _other_losses(self, reading: Reading) -> set[Candidate]:
        """Those of a line that lacks the chosen one. When a launch opens with them, they are judged afresh."""
        losses = {candidate for _, candidate in candidates_of(reading) if candidate.series == "loss"}
        return set() if self.choice.candidates.get("loss") in losses else losses

    def _settle_new(self, rows: Rows, end: int, final: bool, run: RunState) -> int:
        """Judge the kinds of line that are seen for the first time. Those from `end` on are only looked at."""
        unseen = rows.catalogue.tables.reading["metrics"].copy()
        unseen[list(self._seen)] = False
        fresh = unseen.take(rows.readings[:end]).nonzero()[0]
        firsts = np.sort(fresh[first_of_each(rows.readings[fresh])]) if len(fresh) else fresh
        seen: set[int] = set()
        stage = self.choice.stage
        for row, number in zip(firsts.tolist(), rows.readings[firsts].tolist(), strict=True):
            reading = rows.catalogue.readings[number]
            if self._new_candidates(reading) or self._with_stand_in(reading) != self.choice:
                if row:
                    end = row
                    break
                if not self._judge(reading, rows, final, run):
                    return 0
                if self.choice.stage != stage:  # kinds of line from the stage before count as new again
                    self._seen = frozenset()
                    return 1
            seen.add(number)
        self._seen |= seen
        return end

    def _new_candidates(self, reading: Reading) -> list[Candidate]:
        """Those that could change the choice, the loss first."""
        new = []
        for _, candidate in candidates_of(reading):
            chosen = self.choice.candidates.get(candidate.series)
            is_rival = chosen and candidate.series == "loss" and _are_rivals(candidate, chosen)
            if candidate not in self._judged and (not chosen or candidate.tier > chosen.tier or is_rival):
                new.append(candidate)
        return sorted(new, key=lambda candidate: (candidate.series != "loss", -candidate.strength))

    def _judge(self, reading: Reading, rows: Rows, final: bool, run: RunState) -> bool:
        """False if some candidate cannot be judged yet. Then nothing has changed."""
        before = self.choice, self._judged
        while new := self._new_candidates(reading):
            if not self._judge_one(KeyHistory(new[0], reading), rows, final, run):
                self.choice, self._judged = before
                return False
        self.choice = self._with_stand_in(reading)
        return True

    def _judge_one(self, new: KeyHistory, rows: Rows, final: bool, run: RunState) -> bool:
        candidate, loss = new.candidate, self.choice.candidates.get("loss")
        if candidate.series != "loss":
            # The log's first key waits for the loss, as a key that is numbered like the loss is the better one.
            is_loss_settled = bool(self._judged) or self._choose_loss(rows, final, _WAIT_WITH_NO_LOSS)
            return is_loss_settled and self._choose_other(candidate.series, rows, final)
        if not loss:
            return self._choose_loss(rows, final, _LONGEST_WAIT)
        stage = self.choice.stage
        if _are_rivals(candidate, loss) and not self._judge_rival(candidate, rows, final, run):
            return False
        if candidate.tier > loss.tier and self.choice.stage == stage:
            self.choice, self._judged = self.choice.with_loss(new), self._judged | {candidate}
        return True

    def _with_stand_in(self, reading: Reading) -> Choice:
        """Until there is a loss, the reports are the first lines that have a counter, or else a term of a loss."""
        choice = replace(self.choice, format=self.choice.format or reading.format)
        if "loss" in choice.candidates or (choice.counter and not choice.only_validation):
            return choice
        term = next((metric.name for metric in reading.metrics if is_loss(metric.name)), "")
        if reading.validation:
            fits = not choice.stand_in and bool(reading.counter) and not (reading.bar or reading.last_only)
        else:
            fits = bool(reading.counter) or (bool(term) and not choice.stand_in)
        if not fits:
            return choice
        name = term or reading.metrics[0].name
        return replace(choice.numbered_by(reading), stand_in=name, only_validation=reading.validation)

    def _choose_loss(self, rows: Rows, final: bool, patience: int) -> bool:
        """`patience` is how many reports to wait for a first sight of a loss."""
        histories, is_done = survey(rows, patience, _loss_is_clear)
        if _of_series(histories, "loss") and patience < _LONGEST_WAIT:
            return self._choose_loss(rows, final, _LONGEST_WAIT)
        if not (is_done or final):
            return False
        found = _of_series(histories, "loss")
        self._judged |= {history.candidate for history in found if history.candidate.doubtful}
        if losses := [history for history in found if may_be_the_loss(history)]:
            if losses[0].epochs_alone >= _EPOCHS_OF_A_STAGE:  # the others may be a later stage's, and are judged there
                losses = losses[:1]
            if not _are_terms(losses):
                self.choice = self.choice.with_loss(max(losses, key=_standing_as_loss))
            self._judged |= {history.candidate for history in losses}
        return True

    def _judge_rival(self, rival: Candidate, rows: Rows, final: bool, run: RunState) -> bool:
        """A new kind of line with a loss is a summary or the like if the chosen one comes back, else a new stage."""
        chosen = self.choice.candidates["loss"]
        is_alike = (rival.key, rival.counter.name) == (chosen.key, chosen.counter.name)
        may_go_on = _may_go_on(run, chosen, rival)

        def may_be_evaluation(history: KeyHistory) -> bool:
            return may_go_on and len(history.epochs) < _EPOCHS_OF_A_STAGE

        def is_enough(histories: KeyHistories) -> bool:
            is_in_doubt = may_be_evaluation(histories[rival]) and not is_alike
            return chosen in histories or (histories[rival].points >= _POINTS_FOR_A_NEW_STAGE and not is_in_doubt)

        turn = first_turn(rows)
        is_held_back = chosen.bar and _were_held_back(rival, rows[:turn] if turn else rows, final or bool(turn), run)
        if is_held_back or is_held_back is None:
            self._judged |= {rival} if is_held_back else set()
            return bool(is_held_back)
        if 0 in self._relaunches.first_losses(rows[:1]):  # the launch after this one may bring the chosen line back
            turn = next(iter(launch_lines(rows[:turn]).tolist()), turn)
        histories, is_done = survey(rows[:turn] if turn else rows, _LONGEST_EVALUATION, is_enough)
        if not (is_done or final or turn):
            return False
        losses = _of_series(histories, "loss")
        self._judged |= {rival}
        new = histories[rival]
        is_long_enough = max(new.points, len(new.epochs)) >= _POINTS_AMONG_RIVALS
        if chosen not in histories and is_long_enough and (is_done or not may_be_evaluation(new)):
            self.choice = Choice(stage=self.choice.stage + 1).with_loss(max(losses, key=_standing_as_loss))
            self._judged = frozenset(history.candidate for history in losses)
        return True

    def _choose_other(self, series: str, rows: Rows, final: bool) -> bool:
        """Take the best of the keys that are printed up to the next loss."""
        loss = self.choice.candidates.get("loss")
        limit = _WAIT_WITH_NO_LOSS if not loss else _LONGEST_EVALUATION if series == "val_loss" else _LONGEST_WAIT
        histories, is_done = survey(rows, limit, lambda histories: _has_seen_enough(histories, series, loss))
        if not (is_done or final):
            return False
        found = [history for history in _of_series(histories, series) if history.candidate not in self._judged]
        self._judged |= {history.candidate for history in found}
        clocks = {history.candidate for history in found if is_a_clock(history)}
        self.choice = replace(self.choice, clocks=self.choice.clocks | clocks)
        of_loss = histories.get(loss) if loss else None
        if fit := [history for history in found if is_borne_out(history, of_loss, histories)]:
            best = max(fit, key=lambda history: _standing(history, self.choice))
            self.choice = self.choice.with_candidate(best.candidate)
        return True


def _are_rivals(new: Candidate, chosen: Candidate) -> bool:
    """Whether each could be the loss of a stage of its own. An engine's line is not, beside a trainer's."""
    if new.doubtful:
        return False
    return new.tier == chosen.tier or min(new.tier, chosen.tier) >= -1


def _were_held_back(rival: Candidate, rows: Rows, final: bool, run: RunState) -> bool | None:
    """Whether these are the summaries of a bar's epochs, which a buffer let go after it. None if it is too early.

    They come with no frame between them, and are no more than the epochs. A logger, which dates lines, has no buffer.
    """
    is_dated = Counter.HOUR in dict(rows.catalogue.readings[rows.readings[0]].counters)
    if rival.bar or rival.counter not in (NO_COUNTER, EPOCH_COUNTER) or is_dated:
        return False
    frames = rows.of("bar").nonzero()[0]
    burst = rows[: frames[0]] if len(frames) else rows
    count = int(burst.holds(rows.catalogue.tables.candidates[rival]).sum())
    if count > run.passes:
        return False
    return count >= _POINTS_AMONG_RIVALS if len(frames) or final else None


def _may_go_on(run: RunState, chosen: Candidate, rival: Candidate) -> bool:
    """Whether the chosen line is to be expected back, even after many of its rival's."""
    if rival.tier < chosen.tier:  # a trainer's line gives way to a plainer one only on firm evidence
        return not (run.is_interrupted and rival.counter)
    if run.progress is None:  # a trainer's lines may come in a burst from a buffer, beside a plainer logger's
        return rival.tier > chosen.tier and not run.is_interrupted
    return run.progress != 1 and not run.is_interrupted


def _of_series(histories: KeyHistories, series: str) -> list[KeyHistory]:
    return [history for candidate, history in histories.items() if candidate.series == series]


def _loss_is_clear(histories: KeyHistories) -> bool:
    losses = _of_series(histories, "loss")
    if not losses:
        return any(history.points >= _POINTS for history in histories.values())
    for history in losses:
        is_weak = history.candidate.tier < -1 or history.candidate.doubtful
        if is_weak or history.reading.counter == BARE_COUNTER == history.counter:
            needed = _POINTS_IF_WEAK
        elif history.candidate.tier < 0:
            needed = _POINTS_IF_ODD
        elif not history.reading.counter:
            needed = _POINTS_WITH_NO_COUNTER if history.candidate.strength >= keys.PLAIN else _POINTS_IF_ODD
        else:
            needed = _POINTS_AMONG_RIVALS if len(losses) > 1 else _POINTS
        if history.points >= needed:
            return True
    return False


def _are_terms(losses: list[KeyHistory]) -> bool:
    """Whether these are terms of one loss, each on a line of its own, with no total."""
    if any(history.candidate.strength > keys.COMPONENT for history in losses):
        return False
    kinds = {history.candidate for history in losses if history.points > 1}
    return len({kind.counter for kind in kinds}) < len(kinds)


def _standing_as_loss(history: KeyHistory) -> tuple[int, bool, bool, bool, int]:
    """A training loss beside a validation loss is usually an estimate, or the mean of an epoch."""
    alone = all(candidate.series != "val_loss" for _, candidate in candidates_of(history.reading))
    has_steps = history.candidate.counter not in (NO_COUNTER, EPOCH_COUNTER)
    return history.candidate.tier, history.points > 1, has_steps, alone and has_steps, history.candidate.strength


def _standing(history: KeyHistory, choice: Choice) -> tuple[int, bool, bool, bool, int]:
    """A validation loss that is printed many times in one evaluation is that of a batch, or a running mean."""
    is_result = history.candidate.series == "val_loss" and history.points == 1 and "loss" in choice.candidates
    is_numbered_alike = history.counter == choice.counter and bool(choice.counter)
    return history.candidate.tier, is_result, is_numbered_alike, bool(history.counter), history.candidate.strength


def _has_seen_enough(histories: KeyHistories, series: str, loss: Candidate | None) -> bool:
    found = _of_series(histories, series)
    reports = histories[loss].points if loss and loss in histories else 0
    for history in found:
        is_open = may_be_a_clock(history) and not is_a_clock(history)
        if is_open and reports - _REPORTS_WITH_NO_TIME < len(history.values) < TIMES_TO_JUDGE:
            return False
    return reports > 0 if loss else any(len(history.values) >= _POINTS_AMONG_RIVALS for history in found)
