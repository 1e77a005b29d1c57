"""Where a run stands, by what its log has said."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct


class UnreadLines(NamedTuple):
    """Lines that seem to hold a loss, but gave none."""

    line: int  # the first of them
    text: str  # that line; untrusted
    rule: str  # a TOML rule that would read them


class Facts(Struct, frozen=True):
    """What a log has said about its run so far."""

    format: str | None = None  # None until a metric has been read
    axis: str = "step"  # what the steps count: "step", "batch" (summed over epochs), "epoch", "sample" or "report"
    step: int | None = None  # the latest; a progress bar moves it between points
    total_steps: int | None = None
    epoch: float | None = None
    total_epochs: int | None = None
    progress: float | None = None  # 0 to 1; exactly 1 on the last step or epoch, however they are numbered
    save_every: int | None = None  # steps between checkpoints
    warmup_steps: int | None = None
    output_dir: str | None = None
    loss_on_bar: bool = False  # the loss is read off a progress bar, which shows a value until it is given the next
    notes: tuple[str, ...] = ()  # limits that the log went past, to be shown to the user
    # In a log with only a bar: the first step at which it was cleared for a message, and the interval between those.
    report_steps: tuple[int, int] | None = None
    unread: UnreadLines | None = None
