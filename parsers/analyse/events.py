"""Events and settings. Unlike metrics, they are rare enough to be read from each line's own text."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace

from ...series import Event, EventKind
from ...series.events import SaveStage
from ...series.formatting import printable
from ...series.patterns import by_layout, lazy_regex
from ..plan import Notice, Reading
from ..signatures import Signature, searched
from .prefixes import Line
from .processes import captured_group, read_labels, read_origin
from .progress_bars import find_bar

_EVENT_TEXT = 500  # enough for PyTorch's out-of-memory message to give its sizes
_MESSAGES_KEPT = 64  # thousands of ranks print the same few, each under its own label
_NOTHING = Notice(None, {})
_SIGINT, _SIGTERM = -2, -15
_ABOUT_CHECKPOINTS = ("checkpoint", "checkpoint_deleted", "resume")
_MAY_BE_CAUGHT = ("traceback", "oom", "cuda_error", "disk_full", "nccl", "error")
_LOW_LEVEL = lazy_regex(r"\b(?:WARNING|WARN|DEBUG)\b|\bW\d{4} \d\d:")  # the last is glog's
_RAY_ACTOR = lazy_regex(r" pid=\d+[^)]{0,80}\)")
_UNCAUGHT_HOOK = lazy_regex(r"\[rank\d+\]: (?:  )?$")  # PyTorch's sys.excepthook labels a traceback and its frames
_PRESENT_TENSE = lazy_regex(r"(?<!finished )(?<!done )\b(?:saving|writing|storing)\b", re.IGNORECASE)
_PATH = lazy_regex(
    r"(?:\b(?:to|at|in|from|under|as|checkpoint|saved|saving)|:) +['\"`\[]?"
    r"((?=[^\s'\"`]{0,400}?(?:/|\.(?:pt|pth|ckpt|bin|safetensors|h\d|keras|tar)\b))[^\s'\"`,()\[\]]{1,400})"
    r"|\b(?:to|from) ['\"`]?([\w.-]{1,200})['\"`]?\s*$",
    re.IGNORECASE,
)
_STEP = lazy_regex(
    r"(?:\b|_)(?:global[ _]?step|step|iter(?:ation)?|ba)[ =:_-]{0,12}(\d{1,15})(?![\d.]\d)"
    r"|checkpoint-(\d{1,15})\b|@ (\d{1,15}) updates|\bmodel_(\d{7,15})\.",
    re.IGNORECASE,
)


class _Gist(NamedTuple):
    """What a message announces, whoever prints it."""

    notice: Notice
    captured: Collection[str] = ()  # the details of its process that its signature gives, and no label overrules
    may_be_caught: bool = False


class _LineForm(NamedTuple):
    """What the lines of one layout have in common."""

    message: slice | None  # None if the line must be cleaned first
    host: slice | None
    is_handled: bool
    is_hooked: bool


def read_notice(reading: Reading, raw: str) -> Notice:
    """What one line announces, given the signatures that lines of its shape have."""
    form = _form(raw)
    if form.message:
        prefix, text, host = raw[: form.message.start], raw[form.message], form.host and raw[form.host]
    else:
        prefix, text, host = _split(raw)
    notice, captured, may_be_caught = _read_message(reading.signatures, text)
    if not (event := notice.event):
        return notice
    if form.is_hooked and event.kind == "frame":
        return _NOTHING  # the label has already shown that nothing caught the exception
    changes = read_labels(prefix + text[:3], event.process, captured)  # what follows a label tells whose it is
    if host and not event.host:
        changes.setdefault("host", host.removeprefix("slurmstepd-"))
    if form.is_hooked and event.kind == "traceback" and not event.caught:
        changes["fatal"] = True
    if form.is_handled and may_be_caught:
        changes["caught"] = True
    if event.stage == "part_written" and "%|" in raw and "100%|" not in raw:
        changes["stage"] = "begun"  # its progress bar is not yet full
    return Notice(replace(event, **changes), notice.settings) if changes else notice


@by_layout
def _form(layout: str) -> _LineForm:
    prefix, text, host = _split(layout)
    # An error that is logged as a warning was caught. One that ends a Ray job is printed again by its driver.
    is_handled = bool(_LOW_LEVEL.search(prefix) or _RAY_ACTOR.search(prefix))
    is_clean = layout.startswith(prefix + text) and ".#" not in layout and (not host or prefix.count(host) == 1)
    message = slice(len(prefix), len(prefix) + len(text)) if is_clean else None
    place = slice(start := prefix.find(host), start + len(host)) if host else None
    return _LineForm(message, place, is_handled, bool(_UNCAUGHT_HOOK.search(prefix)))


@lru_cache(_MESSAGES_KEPT)
def _read_message(signatures: tuple[Signature, ...], text: str) -> _Gist:
    event, captured, may_be_caught, settings = None, {}, False, {}
    for signature in signatures:
        if signature.setting:
            if match := signature.search(text):
                is_text = signature.setting == "output_dir"
                settings[signature.setting] = match[1] if is_text else int(match[1].replace(",", ""))
        elif match := signature.search(searched(text)):
            captured = {name: value for name, value in match.groupdict().items() if value}
            event = _event(signature, match.string, captured)
            may_be_caught = event is not None and event.kind in _MAY_BE_CAUGHT and not signature.fatal
    # Slurm's line may land on one that a dying rank left unfinished, and is then not that rank's.
    is_slurms = "srun: error" in text or "slurmstepd" in text
    return _Gist(Notice(event, settings), (*captured, "rank") if is_slurms else captured, may_be_caught)


def _split(raw: str) -> tuple[str, str, str | None]:
    """The labels of launchers and loggers, the message, and the host that the labels name."""
    whole = Line(raw)
    after_bar, start, end = _place_of_message(raw)
    labels = whole.plain[: whole.start] if after_bar else ""
    line = Line(whole.plain[after_bar:]) if after_bar else whole
    text = line.text[start:end].lstrip()
    return labels + line.plain[: end - len(text)], text.rstrip(), whole.host


@by_layout
def _place_of_message(layout: str) -> tuple[int, int, int]:
    """Where a bar ends that the message is glued to, or 0. Then the message's start and end, counted from there."""
    line, after_bar = Line(layout), 0
    bar = find_bar(line)
    if bar and line.text[bar.message :].strip():
        line, after_bar, bar = Line(line.plain[bar.message :]), bar.message, None  # it has labels of its own
    end = bar.start if bar else len(line.text)  # a bare bar can say something only in its description
    return after_bar, line.body(line.start, end), end


def _event(signature: Signature, message: str, captured: Mapping[str, str]) -> Event | None:
    origin = read_origin(message, captured)
    status = origin.process.status
    if not (kind := _kind(signature, status)):
        return None
    details: dict[str, Any] = {}
    if kind in _ABOUT_CHECKPOINTS:
        path = captured_group(_PATH, message)
        details = {"checkpoint": path and path.rstrip(".:"), "stage": _save_stage(signature, message)}
    step = captured_group(_STEP, message) if details else None
    # Only SIGTERM asks a process to stop. Any other signal that a launcher passes on has killed the run.
    polite = signature.polite and status in (None, _SIGTERM)
    return Event(
        kind,
        0,
        int(step) if step else None,
        printable(message[:_EVENT_TEXT]),
        rank=origin.rank,
        host=origin.host,
        fatal=signature.fatal or signature.polite,
        process=origin.process,
        caught=signature.caught,
        polite=polite,
        victim=signature.victim or kind == "nccl",
        **details,
    )


def _kind(signature: Signature, status: int | None) -> EventKind | None:
    """An exit is what its status makes it."""
    if status is None or signature.event == "process":
        return signature.event
    if status == 0:
        return "finished" if signature.reports_success else None
    if status == _SIGINT:
        return "cancelled"
    return "signal" if status < 0 else signature.event


def _save_stage(signature: Signature, message: str) -> SaveStage:
    """How far a save has got: "saving" is not yet "saved"."""
    return "begun" if signature.stage == "done" and _PRESENT_TENSE.search(message) else signature.stage
