"""Events and settings. Unlike metrics, they are rare enough to be read from each line's own text."""

from __future__ import annotations

import re
from typing import Any

from msgspec.structs import replace

from ...series import Event, EventKind
from ...series.events import SaveStage
from ...series.formatting import printable
from ...series.patterns import by_layout
from ..plan import Notice, Reading
from ..signatures import Signature, searched
from .prefixes import Line
from .processes import captured_group, read_origin
from .progress_bars import find_bar

_EVENT_TEXT = 500  # enough for PyTorch's out-of-memory message to give its sizes
_SIGINT, _SIGTERM = -2, -15
_ABOUT_CHECKPOINTS = ("checkpoint", "checkpoint_deleted", "resume")
_MAY_BE_CAUGHT = ("traceback", "oom", "cuda_error", "disk_full", "nccl", "error")
_LOW_LEVEL = re.compile(r"\b(?:WARNING|WARN|DEBUG)\b|\bW\d{4} \d\d:")  # the last is glog's
_RAY_ACTOR = re.compile(r" pid=\d+[^)]{0,80}\)")
_UNCAUGHT_HOOK = re.compile(r"\[rank\d+\]: $")  # PyTorch's sys.excepthook labels what it prints like this
_PRESENT_TENSE = re.compile(r"(?<!finished )(?<!done )\b(?:saving|writing|storing)\b", re.IGNORECASE)
_PATH = re.compile(
    r"(?:\b(?:to|at|in|from|under|as|checkpoint|saved|saving)|:) +['\"`\[]?"
    r"((?=[^\s'\"`]{0,400}?(?:/|\.(?:pt|pth|ckpt|bin|safetensors|h\d|keras|tar)\b))[^\s'\"`,()\[\]]{1,400})"
    r"|\b(?:to|from) ['\"`]?([\w.-]{1,200})['\"`]?\s*$",
    re.IGNORECASE,
)
_STEP = re.compile(
    r"(?:\b|_)(?:global[ _]?step|step|iter(?:ation)?|ba)[ =:_-]{0,12}(\d{1,15})(?![\d.]\d)"
    r"|checkpoint-(\d{1,15})\b|@ (\d{1,15}) updates|\bmodel_(\d{7,15})\.",
    re.IGNORECASE,
)


def read_notice(reading: Reading, raw: str) -> Notice:
    """What one line announces, given the signatures that lines of its shape have."""
    line = Line(raw)
    prefix, text = _split(line)
    event, settings = None, {}
    for signature in reading.signatures:
        if signature.setting:
            if match := signature.search(text):
                is_text = signature.setting == "output_dir"
                settings[signature.setting] = match[1] if is_text else int(match[1].replace(",", ""))
        elif match := signature.search(searched(text)):
            event = _event(signature, match, prefix, line.host)
            if event and event.stage == "part_written" and "%|" in raw and "100%|" not in raw:
                event = replace(event, stage="begun")  # its progress bar is not yet full
    return Notice(event, settings)


def _split(line: Line) -> tuple[str, str]:
    """The labels of launchers and loggers, and the message."""
    after_bar, start, end = _place_of_message(line.raw)
    labels = line.plain[: line.start] if after_bar else ""
    line = Line(line.plain[after_bar:]) if after_bar else line
    text = line.text[start:end].lstrip()
    return labels + line.plain[: end - len(text)], text.rstrip()


@by_layout
def _place_of_message(layout: str) -> tuple[int, int, int]:
    """Where a bar ends that the message is glued to, or 0. Then the message's start and end, counted from there."""
    line, after_bar = Line(layout), 0
    bar = find_bar(line)
    if bar and line.text[bar.message :].strip():
        line, after_bar, bar = Line(line.plain[bar.message :]), bar.message, None  # it has labels of its own
    end = bar.start if bar else len(line.text)  # a bare bar can say something only in its description
    return after_bar, line.body(line.start, end), end


def _event(signature: Signature, match: re.Match[str], prefix: str, host: str | None) -> Event | None:
    message = match.string
    origin = read_origin(prefix, message, match.groupdict())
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
    fatal = signature.fatal or signature.polite or (kind == "traceback" and bool(_UNCAUGHT_HOOK.search(prefix)))
    return Event(
        kind,
        0,
        int(step) if step else None,
        printable(message[:_EVENT_TEXT]),
        rank=origin.rank,
        host=origin.host or (host and host.removeprefix("slurmstepd-")),
        fatal=fatal and not signature.caught,
        process=origin.process,
        caught=signature.caught or (kind in _MAY_BE_CAUGHT and not signature.fatal and _is_handled(prefix)),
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


def _is_handled(prefix: str) -> bool:
    """An error that is logged as a warning was caught. One that ends a Ray job is printed again by its driver."""
    return bool(_LOW_LEVEL.search(prefix) or _RAY_ACTOR.search(prefix))


def _save_stage(signature: Signature, message: str) -> SaveStage:
    """How far a save has got: "saving" is not yet "saved"."""
    return "begun" if signature.stage == "done" and _PRESENT_TENSE.search(message) else signature.stage
