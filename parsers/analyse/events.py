"""Events and settings. Unlike metrics, they are rare enough to be read from each line's own text."""

from __future__ import annotations

from ...series import Event
from ...series.formatting import printable
from .. import signatures
from ..plan import Notice, Reading
from .prefixes import Line
from .progress_bars import find_bar

_EVENT_TEXT = 500  # enough for PyTorch's out-of-memory message to give its sizes


def read_notice(reading: Reading, raw: str) -> Notice:
    line = Line(raw)
    bar = find_bar(line)
    text = line.text[line.body(bar.message if bar else line.start, len(line.text)) :].strip()
    event, settings = None, {}
    for signature in reading.signatures:
        if signature.setting and (match := signature.pattern.search(text)):
            value = match[1] if signature.setting == "output_dir" else int(match[1].replace(",", ""))
            settings[signature.setting] = value
        elif signature.event and signature.fits(message := signatures.searched(text)):
            stored = signature.event in ("checkpoint", "resume")
            event = Event(
                signature.event,
                0,
                signatures.named_step(message) if stored else None,
                printable(message[:_EVENT_TEXT]),
                rank=int(line.plain[slice(*line.rank)]) if line.rank else signatures.named_rank(message),
                host=line.host or signatures.named_host(message),
                fatal=signature.fatal,
                checkpoint=signatures.named_path(message) if stored else None,
            )
    return Notice(event, settings)
