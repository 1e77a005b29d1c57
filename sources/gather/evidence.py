"""What the beginning of a file says about the run that it belongs to."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Hashable
from contextlib import closing, suppress
from decimal import Decimal
from functools import lru_cache

from ...series.errors import InputError
from ...series.patterns import lazy_regex
from ..source import Source
from .runs import File

FirstLosses = tuple[tuple[int, float], ...]  # steps and values
Glance = Callable[[str], FirstLosses]  # at a file, by its path

# Paths are printed at start-up or at the first save.
_TEXT_BYTES = 256 << 10
_EVENT_BYTES = 1 << 10
_OPENING_BYTES = 1 << 14  # two launches differ within these, in a time or a setting
_FILES_REMEMBERED = 4096

# Only places that are written to: a run also names the folders of the models that it starts from.
# Each pattern begins with plain letters and is for lower-case text, which makes the search ten times as fast.
_FOLDER = rb"[-_ ]?(?:dir(?:ectory)?|path|folder)"
_PATH = rb"""["']?[ .:=]*["']?(?:posixpath\(')?([\w./][\w./=+,@-]*)"""
_OUTPUTS = [
    lazy_regex(label + _PATH)
    for label in (
        rb"out(?:put)?" + _FOLDER,
        rb"log(?:(?:s|ging)?" + _FOLDER + rb"|ging to)",
        rb"sav(?:e" + _FOLDER + rb"|(?:e|ed|ing)[\w ]{0,30}? (?:to|in|at))",
        rb"work" + _FOLDER,
        rb"run" + _FOLDER,
        rb"tensorboard" + _FOLDER,
        rb"wandb sync",
    )
]
_VERSION = lazy_regex(rb"v_num[=:] ?([0-9]{1,9})")


def no_glance(_path: str) -> FirstLosses:
    return ()


def are_one_curve(printed: FirstLosses, logged: FirstLosses) -> bool:
    """Whether either's first loss is among the other's, to as many digits as were printed. One may skip steps."""
    pairs = [(printed[0], point) for point in logged] + [(point, logged[0]) for point in printed]
    return any(_rounds_to(exact, rounded) for (_, rounded), (_, exact) in pairs)


def _rounds_to(exact: float, rounded: float) -> bool:
    exponent = Decimal(repr(rounded)).as_tuple().exponent
    last_digit = 10.0 ** min(exponent, -2) if isinstance(exponent, int) else 0.0  # 2.0 was printed as 2.00 at least
    return abs(exact - rounded) <= last_digit / 2 + abs(exact) * 1e-6  # event files hold 32-bit floats


def written_by_trainer(events: File) -> bool:
    """Hugging Face's Trainer begins an event file with its arguments."""
    return b"args/text_summary" in _first_records(events)


def name_after_tag(events: File, subfolder: str) -> str | None:
    """If a subfolder's name begins with its event file's first tag, the rest: "val" for "loss" in loss_val/."""
    records = _first_records(events).replace(b"/", b"_")
    name = os.fsencode(subfolder).replace(b"/", b"_")
    for length in (match.start() for match in re.finditer(b"_", name[:127])):
        if length and bytes([0x0A, length]) + name[:length] in records:  # protobuf's field 1, and its length
            return os.fsdecode(name[length + 1 :])
    return None


def is_deleted(meta: File) -> bool:
    """MLflow keeps the folder of a run that was deleted."""
    return b"lifecycle_stage: deleted" in _first_records(meta)


def output_folders(text: File) -> frozenset[tuple[str, ...]]:
    """The places that a log says its run writes to, each as the names in its path."""
    return _output_folders(text.path, version(text, _TEXT_BYTES))


def beginning(path: str, size: int = _EVENT_BYTES) -> bytes:
    """Up to so many of a file's first bytes, unpacked. Nothing if it cannot be read: reading its run will say why."""
    if not os.path.isfile(path):  # a pipe's bytes would be lost to its reader
        return b""
    with suppress(InputError), closing(Source(path, time.monotonic, follow=False, patience=0)) as source:
        return source.read(size).data
    return b""


def version(file: File, size: int) -> Hashable:
    """A key that changes when a file's first `size` bytes may have. A file that is begun afresh keeps its inode."""
    if file.size <= size:
        return file.size, file.modified
    return file.inode, _opening(file.path, file.size, file.modified)


@lru_cache(_FILES_REMEMBERED)
def _opening(path: str, _size: int, _modified: float) -> int:
    return hash(beginning(path, _OPENING_BYTES))


def _first_records(file: File) -> bytes:
    return _remembered_beginning(file.path, version(file, _EVENT_BYTES))


@lru_cache(_FILES_REMEMBERED)
def _remembered_beginning(path: str, _version: Hashable) -> bytes:
    return beginning(path)


@lru_cache(_FILES_REMEMBERED)
def _output_folders(path: str, _version: Hashable) -> frozenset[tuple[str, ...]]:
    text = beginning(path, _TEXT_BYTES)
    lowered = text.lower()
    matches = (match for pattern in _OUTPUTS for match in pattern.finditer(lowered))
    paths = {os.fsdecode(text[match.start(1) : match.end(1)]).rstrip(".,") for match in matches}
    folders = {tuple(name for name in path.split("/") if name.strip(".")) for path in paths}
    return frozenset(folders | {(f"version_{int(number)}",) for number in _VERSION.findall(text)})
