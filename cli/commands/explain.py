"""`spiketail explain`: how each kind of line was read, and which lines with numbers were not."""

from __future__ import annotations

import argparse
import shutil
import textwrap
import time
from collections.abc import Iterator, Sequence

from ...monitor.once import only_job
from ...monitor.settings import Settings
from ...parsers.line_report import Explainer, LineKind
from ...series import InputError
from ...series.formatting import printable
from ...sources.source import Source

_MOST_LISTED = 25
_MARGIN = " " * 20
_AXES = {"step": "steps", "batch": "batches, summed over epochs", "epoch": "epochs", "report": "reports, counted"}
_AXES |= {"sample": "samples"}


def run(args: argparse.Namespace, settings: Settings) -> int:
    if not args.targets:
        raise InputError("name the log to explain, as in: spiketail explain job.out")
    width = max(shutil.get_terminal_size((120, 0)).columns, 60)
    for path in only_job(args.targets, join=False).paths:
        explainer = Explainer(settings.formats, path)
        try:
            kinds = _read(path, explainer)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        for line in _account(path, explainer, kinds, width):
            print(printable(line))
    return 0


def _read(path: str, explainer: Explainer) -> list[LineKind]:
    source = Source(path, time.monotonic, follow=False, patience=1)
    try:
        while True:
            chunk = source.read()
            explainer.feed(chunk.data)
            if chunk.ended:
                return explainer.finish()
    finally:
        source.close()


def _account(path: str, explainer: Explainer, kinds: Sequence[LineKind], width: int) -> Iterator[str]:
    facts = explainer.last.facts
    if explainer.series:
        yield f"{path}: {facts.format} format; the x axis is {_AXES[facts.axis]}"
        counts = ", ".join(f"{name} {count:,}" for name, count in explainer.series.items())
        yield from textwrap.wrap(printable(f"Points: {counts}"), width, subsequent_indent="  ", max_lines=8)
    else:
        yield f"{path}: no metrics were found"
    if explainer.settings:
        names = printable(f"Settings: {', '.join(sorted(explainer.settings))}")
        yield from textwrap.wrap(names, width, subsequent_indent="  ", max_lines=3)
    yield from facts.notes
    if facts.unread:
        yield from ("", f"Line {facts.unread.line:,} and others like it seem to hold a loss, but were not read:")
        yield from (f"  {facts.unread.text}", "A rule such as this one, in your settings, would read them:", "")
        yield from facts.unread.rule.splitlines()
    for title, listed in (
        ("Read", [kind for kind in kinds if kind.meaning]),
        ("Not read, though they hold numbers", [kind for kind in kinds if not kind.meaning]),
    ):
        if listed:
            yield from ("", f"{title}:", f"{'lines':>9} {'first':>9}")
        for kind in sorted(sorted(listed, key=_importance)[:_MOST_LISTED], key=lambda kind: kind.line):
            example = " ".join(printable(kind.example[: 20 * width]).split())
            room = width - len(_MARGIN)
            yield f"{kind.count:>9,} {kind.line:>9,} {example if len(example) <= room else example[: room - 3] + '...'}"
            yield from textwrap.wrap(
                printable(kind.meaning),
                width,
                initial_indent=f"{_MARGIN}-> ",
                subsequent_indent=f"{_MARGIN}   ",
                max_lines=4,
            )
        if len(listed) > _MOST_LISTED:
            yield f"{_MARGIN}and {len(listed) - _MOST_LISTED:,} rarer kinds"
    yield ""


def _importance(kind: LineKind) -> tuple[bool, int]:
    return not ("event " in kind.meaning or "loss" in kind.meaning), -kind.count
