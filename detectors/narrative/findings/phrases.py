"""Pieces that many sentences share."""

from __future__ import annotations

from collections.abc import Sequence

from ....series.formatting import number
from ...alert import Movement, When


def times(ratio: float) -> str:
    """A ratio above one: 3%, 45%, 2.4x, 128x."""
    if ratio < 1.995:
        return f"{ratio - 1:.0%}"
    return f"{ratio:.1f}x" if ratio < 9.95 else f"{number(round(ratio, 0))}x"


def rough(level: float) -> str:
    """A level, such as a median, with no more digits than it deserves."""
    return number(float(f"{level:.3g}"))


def growth(before: float, after: float) -> str:
    """A rise, with its ratio where that means something: 3.0x (2.31 to 6.87)."""
    values = f"{number(before)} to {number(after)}"
    return f"{times(after / before)} ({values})" if 0 < before < after else f"from {values}"


def dates(movement: Movement, start_step: int | None, when: When) -> str:
    """When a movement happened, with a leading space. Only a value that was logged at a step is said to be "at" it."""
    if movement.after_step is None:
        return when.start("from")
    if movement.after_step == start_step:
        return when.start("at")
    if when.start_step is None:
        return f" by {when.step(movement.after_step)}"
    return f"{when.start('from')} to {when.step(movement.after_step)}"


def counted(count: int, noun: str) -> str:
    """1 step, 1,200 steps, 3 batches."""
    plural = "es" if noun == "batch" else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def as_sentence(clause: str, metric: str | None = None) -> str:
    """A clause with a capital and a full stop. A metric's name keeps its spelling."""
    opens_with_name = metric not in (None, "loss") and clause.startswith(f"{metric} ")
    return (clause if opens_with_name else clause[:1].upper() + clause[1:]).removesuffix(".") + "."


def listed(names: Sequence[str], most: int) -> str:
    """a, b and c; or, past `most` of them: a, b and 7 more."""
    shown = [*names[: most - 1], f"{len(names) - most + 1:,} more"] if len(names) > most else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
