"""What the beginning of a file says about the run that it belongs to."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache

from ..file import read_at
from .runs import File

FirstLosses = tuple[tuple[int, float], ...]  # steps and values
Glance = Callable[[str], FirstLosses]  # at a file, by its path

# Paths are printed at start-up or at the first save. Each file is read again only while it is shorter than this.
_TEXT_BYTES = 256 << 10
_EVENT_BYTES = 1 << 10
_FILES_REMEMBERED = 4096

# Only places that are written to: a run also names the folders of the models that it starts from.
_OUTPUT = re.compile(
    rb"""(?: (?:output|out|log|logging|save|work|run|tensorboard)[-_ ]?(?:dir|path|folder) | logging\ to | wandb\ sync
           | sav(?:e|ed|ing) [\w ]{0,30}? \ (?:to|in|at) | logs?\ directory )
         ["']? [ .:=]* ["']? (?:PosixPath\(')? ([\w./][\w./=+,@-]*)""",
    re.VERBOSE | re.IGNORECASE,
)
_VERSION = re.compile(rb"v_num[=:] ?([0-9]+)")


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
    return b"args/text_summary" in _first_records(events.path, min(events.size, _EVENT_BYTES), events.inode)


def name_after_tag(events: File, subfolder: str) -> str | None:
    """If a subfolder's name begins with its event file's first tag, the rest: "val" for "loss" in loss_val/."""
    records = _first_records(events.path, min(events.size, _EVENT_BYTES), events.inode).replace(b"/", b"_")
    name = os.fsencode(subfolder).replace(b"/", b"_")
    for length in (match.start() for match in re.finditer(b"_", name[:127])):
        if length and bytes([0x0A, length]) + name[:length] in records:  # protobuf's field 1, and its length
            return os.fsdecode(name[length + 1 :])
    return None


def is_deleted(meta: File) -> bool:
    """MLflow keeps the folder of a run that was deleted."""
    return b"lifecycle_stage: deleted" in _first_records(meta.path, min(meta.size, _EVENT_BYTES), meta.modified)


def output_folders(text: File) -> frozenset[tuple[str, ...]]:
    """The places that a log says its run writes to, each as the names in its path."""
    return _output_folders(text.path, min(text.size, _TEXT_BYTES), text.inode)


@lru_cache(_FILES_REMEMBERED)
def _first_records(path: str, size: int, _version: object) -> bytes:
    return _beginning(path, size)


@lru_cache(_FILES_REMEMBERED)
def _output_folders(path: str, size: int, _inode: object) -> frozenset[tuple[str, ...]]:
    text = _beginning(path, size)
    paths = {os.fsdecode(found).rstrip(".,") for found in _OUTPUT.findall(text)}
    folders = {tuple(name for name in path.split("/") if name.strip(".")) for path in paths}
    return frozenset(folders | {(f"version_{int(number)}",) for number in _VERSION.findall(text)})


def _beginning(path: str, size: int) -> bytes:
    try:
        return read_at(path, 0, size) if size else b""
    except OSError:  # reading the run will say why
        return b""
