"""What the commands that print have in common."""

from __future__ import annotations

import sys
from contextlib import suppress

from ..series.formatting import printable


def complain(message: str) -> None:
    if sys.stderr is not None:
        with suppress(OSError):
            print(f"spiketail: {printable(message)}", file=sys.stderr)
