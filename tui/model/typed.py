"""Numbers, durations and ranges as people type them at a prompt. Each function gives None for anything else."""

from __future__ import annotations

import re
from collections.abc import Mapping

_SIZES = {"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_LARGEST = 1e300


def parse_number(text: str) -> float | None:
    """41,200, 41.2k or 1e-4."""
    return _scaled(text, _SIZES)


def parse_duration(text: str) -> float | None:
    """90s, 45m or 1.5h, in seconds."""
    return _scaled(text, _SECONDS)


def _scaled(text: str, factors: Mapping[str, float]) -> float | None:
    digits = text.replace(",", "").strip().lower()
    factor = factors.get(digits[-1:])
    try:
        value = float(digits) if factor is None else float(digits[:-1]) * factor
    except ValueError:
        return None
    return value if abs(value) <= _LARGEST else None


def parse_range(text: str) -> tuple[float | None, float | None] | None:
    """2..3.5 or 2 3.5. With the dots, either end may be left open; no text at all leaves both."""
    parts = re.split(r"\s*\.\.\s*|\s+", text.strip() or "..")
    if len(parts) != 2 or any(part and parse_number(part) is None for part in parts):
        return None
    lowest, highest = map(parse_number, parts)
    return None if lowest is not None and highest is not None and lowest >= highest else (lowest, highest)
