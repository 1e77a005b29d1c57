"""What a file is, going by its name."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from ...series.dump_names import dump_rank
from ...series.patterns import lazy_regex
from ..archive import SUFFIXES
from ..rotation import live_name
from .runs import File, Holds, LogSpec

TRAINER_STATE = "trainer_state.json"
SETTINGS_FILES = frozenset(
    {
        *("hparams.yaml", "hparams.json", "args.yaml", "args.json", "opt.yaml", "params.json"),
        *("config.yaml", "config.yml", "config.json", "meta.yaml"),
    }
)

_TEXT = lazy_regex(
    r""".*\.(?:out|err|log|[oe]\d*|stdout|stderr) | stdout | stderr | workerlog\.\d+ | .*\.(?:log|out)\.\d+
      | (?:.*[-_.])? (?:logs?|metrics|results|progress|history|scalars|stdout|stderr) (?:[-_.\d].*)?
        \.txt (?:\.rank\d+)?
      | (?:c?out(?:put)?|err(?:or)?) (?:[-_.]?\d+)? \.txt
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_TABLE = lazy_regex(
    r"""(?:.*[-_.])? (?:logs?|metrics|results|progress|history|scalars) (?:[-_.\d].*)? \.(?:csv|tsv|jsonl)
      | (?:.*[-_.])? (?:history|scalars) \.json | trainer_state\.json | result\.json
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_METRIC_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".wandb")
# Words that any run's file may be called by. A name with other words in it is one experiment's own.
_COMMON_WORDS = lazy_regex(
    r"(?:logs?|metrics?|results?|progress|history|scalars|train(?:ing|er)?|state|loss(?:es)?|run|job|main|console"
    r"|nohup|(?:std)?out(?:put)?|(?:std)?err(?:or)?|csv|tsv|jsonl?|txt|[-_. ])+",
    re.IGNORECASE,
)
# Only what must be a fraction is read as one: 123.10 is a job and its step.
_NUMBER = lazy_regex(r"((?<![0-9.])(?:[0-9](?:\.[0-9]+)?e-[0-9]{1,2}|0\.[0-9]+)|[0-9]+)")


def plain_name(path: str) -> str:
    """A file's name as it was before it was rotated or packed."""
    name = os.path.basename(path)
    stem, suffix = os.path.splitext(name)
    return live_name(name) or (stem if suffix in SUFFIXES else name)


def is_event_file(path: str) -> bool:
    return "tfevents" in os.path.basename(path)


def is_log(name: str) -> bool:
    """Whether a file that lies in a folder is worth opening."""
    if name.startswith("."):
        return False
    name = plain_name(name)
    if is_event_file(name):
        return not name.endswith(("profile-empty", "sagemaker-uploaded"))  # markers, with no records
    return bool(_TEXT.fullmatch(name) or _TABLE.fullmatch(name) or name.endswith(".wandb"))


def holds(path: str) -> Holds:
    name = plain_name(path).lower()
    if name in SETTINGS_FILES or dump_rank(path) is not None:  # both are read whole, and hold no series
        return "settings"
    is_metrics = is_event_file(name) or name.endswith(_METRIC_SUFFIXES)
    return "metrics" if is_metrics else "text"


def has_common_name(path: str) -> bool:
    """Whether a name, such as metrics.csv or train.log, leaves it to the folder to say which run it is."""
    return bool(_COMMON_WORDS.fullmatch(plain_name(path)))


def single_log(path: str) -> LogSpec:
    return LogSpec(path, (path,), holds(path))


def natural(name: str) -> list[str | float]:
    """A sort key that puts slurm-99.out before slurm-100.out, and lr3e-4 before lr0.001."""
    return [float(part) if index % 2 else part for index, part in enumerate(_NUMBER.split(name))]


def in_order(paths: Mapping[str, str]) -> list[str]:
    """The keys of a chain's files, oldest first. Numbers in the names count before times, which a copy loses."""
    shapes = {re.sub(r"[0-9]+", "0", os.path.splitext(path)[0]) for path in paths.values()}
    if len(shapes) == 1:
        return sorted(paths, key=lambda key: natural(paths[key]))
    job_ids = {key: re.findall(r"[0-9]{3,}", os.path.basename(path)) for key, path in paths.items()}
    if all(job_ids.values()):
        return sorted(paths, key=lambda key: (int(job_ids[key][-1]), File.at(paths[key]).modified))
    return sorted(paths, key=lambda key: File.at(paths[key]).modified)
