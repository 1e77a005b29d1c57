"""A JSON document that holds each metric as a list, as Keras's History does, rewritten as a record for each epoch."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from ...series.patterns import lazy_regex
from .. import keys

LARGEST_DOCUMENT = 16 << 20  # a list of half a million losses
_SNIFFED = 64 << 10  # the first list may come after the settings
_OPENING = lazy_regex(rb"(?:\xef?\xbb?\xbf?)\s*(?:\{|\Z)")
_LIST_OF_NUMBERS = lazy_regex(rb"""["']: *\[\s*(?:-?\d[\d.eE+-]*|NaN|nan)\s*[,\]]""")


class HistoryFinder(Struct):
    """Keeps the start of a file for as long as it may be such a document."""

    _text: bytes | None = b""  # None once that is settled

    def feed(self, data: bytes) -> tuple[int, bytes] | None:
        """If the document ends within `data`: where, and its records."""
        if self._text is None:
            return None
        earlier, text = len(self._text), (self._text + data)[:LARGEST_DOCUMENT]
        has_list = bool(_LIST_OF_NUMBERS.search(text, 0, _SNIFFED))
        if not _OPENING.match(text):
            self._text = None
            return None
        found = _first_document(text) if has_list and b"}" in data else None
        is_settled = found or len(text) >= (LARGEST_DOCUMENT if has_list else _SNIFFED)
        self._text = None if is_settled else text
        if not found or found[1] <= earlier:  # if it ended before any list was seen, it holds none
            return None
        lines = [json.dumps(record, ensure_ascii=False) + "\r" for record in _records(found[0])]
        return (found[1] - earlier, "".join(lines).encode("latin-1", "replace")) if lines else None


def _first_document(text: bytes) -> tuple[Mapping[str, Any], int] | None:
    """The object that opens `text`, and where it ends. As Latin-1, its characters stand where its bytes do."""
    start = text.index(b"{")
    if text[start + 1 :].lstrip().startswith(b"'"):  # str() of a dict
        text = text.replace(b"'", b'"').replace(b" nan", b" NaN").replace(b"[nan", b"[NaN")
    try:
        return json.JSONDecoder().raw_decode(text.decode("latin-1"), start)
    except (ValueError, RecursionError):
        return None


def _lists(document: Mapping[str, Any], prefix: str = "", depth: int = 2) -> Iterator[tuple[str, list[Any]]]:
    """Its lists of numbers, by name: {"train": {"loss": [...]}} gives "train/loss"."""
    for key, value in document.items():
        if isinstance(value, dict) and depth:
            named = keys.PHASES.issuperset(keys.words(key)) or keys.meaning(key).loss
            yield from _lists(value, f"{prefix}{key}/" if named else prefix, depth - 1)
        elif isinstance(value, list) and all(type(item) in (int, float, type(None)) for item in value):
            yield prefix + key, value


def _records(document: Mapping[str, Any]) -> list[dict[str, Any]]:
    lists = {name: values for name, values in _lists(document) if values}
    losses = sorted((name for name in lists if keys.meaning(name).loss), key=lambda name: -keys.meaning(name).strength)
    if not losses or any(keys.meaning(key).counter == "step" and key not in lists for key in document):
        return []  # with a step of its own it is one line of a log
    length = len(lists[next((name for name in losses if not keys.meaning(name).validation), losses[0])])
    whole = [name for name in lists if len(lists[name]) == length]
    has_counter = any(keys.meaning(name).counter in ("step", "epoch") for name in whole)
    is_per_epoch = set(losses) <= set(whole)
    counter = "epoch" if is_per_epoch else "step"
    records: list[dict[str, Any]] = [{} if has_counter else {counter: number} for number in range(1, length + 1)]
    for name, values in lists.items():
        # A shorter list of validation values was measured at even intervals. Of any other, the steps are unknown.
        is_periodic = keys.meaning(name).validation and len(values) < length
        if len(values) == length or is_periodic:
            for number, value in enumerate(values, 1):
                records[number * length // len(values) - 1][name] = value
    return records
