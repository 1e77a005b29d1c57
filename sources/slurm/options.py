"""The options that sbatch and srun were given, as far as the commands in Slurm's accounts show them."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress

from ...series.patterns import lazy_regex
from ..file import read_at

_LONG_NAMES = {"-d": "dependency", "-e": "error", "-o": "output"}
# Options that take no separate value, so that the word after one may be the script or the program.
_FLAG = lazy_regex(
    r"-[hHkKlOQsuvWXZ]+|--(?:contiguous|exact|exclusive|get-user-env|hold|kill-on-bad-exit|label|no-kill|no-requeue"
    r"|overcommit|overlap|oversubscribe|parsable|pty|quiet|requeue|spread-job|unbuffered|verbose|wait|whole)"
)
_SCRIPT_BYTES = 16 << 10  # its directives come first


def split_command(command: str) -> tuple[dict[str, str], list[str]]:
    """The options of sbatch or srun by their long names, and the words of the script or program that it runs."""
    return _split(command.split()[1:])


def submission_options(command: str, folder: str) -> dict[str, str]:
    """The options of an sbatch command, over the #SBATCH lines of its script as that is now."""
    options, rest = split_command(command)
    return _directives(os.path.join(folder, rest[0])) | options if rest and "wrap" not in options else options


def _split(words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    options, rest = {}, list(reversed(words))
    while rest and rest[-1].startswith("-"):
        word = rest.pop()
        name, has_value, value = word.partition("=") if word.startswith("--") else (word[:2], word[2:], word[2:])
        if name == "--wrap":  # the words that follow are a script, whose quotes are lost
            return options | {"wrap": ""}, [*value.split(), *reversed(rest)]
        if not has_value and not _FLAG.fullmatch(word) and rest and not rest[-1].startswith("-"):
            value = rest.pop()
        options[_LONG_NAMES.get(name, name.lstrip("-"))] = value
    return options, rest[::-1]


def _directives(script: str) -> dict[str, str]:
    options: dict[str, str] = {}
    with suppress(OSError, ValueError):  # it is gone, or another user's, or has an open quote
        text = os.fsdecode(read_at(script, 0, _SCRIPT_BYTES)) if os.path.isfile(script) else ""
        for line in text.splitlines():
            if line.strip() and not line.lstrip().startswith("#"):
                break  # sbatch reads no further than the first command
            if line.startswith("#SBATCH"):
                options |= _split(shlex.split(line.removeprefix("#SBATCH"), comments=True))[0]
    return options
