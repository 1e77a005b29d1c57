"""Lines that gave no metric but seem to hold a loss, and the rule that would read them."""

from __future__ import annotations

import re

from ...series.patterns import lazy_regex

_DECIMAL = r"-?\d+\.\d+(?:[eE][-+]?\d+)?"
_ANY_NUMBER = r"[-+.\deE]+|nan"
_BARE_NUMBERS = lazy_regex(rf"[\s\[\](),;:|/]*(?:(?:{_DECIMAL}|\d+)(?:[\s\[\](),;:|/]+|$)){{1,12}}")
_ARRAY = lazy_regex(rf"\s*\[+ *{_DECIMAL} |(?:\s+{_DECIMAL}){{4}}")  # a row of one, as numpy prints it
_NUMBER = lazy_regex(rf"(?P<decimal>{_DECIMAL})|\d+")
_BETWEEN_NUMBERS = r"[^\d-]+"
_LOSS_THEN_NUMBER = lazy_regex(rf"(?P<words>(?P<loss>(?i:loss))[^\d'\"\\]{{1,40}}?){_DECIMAL}")
_COUNTER_THEN_NUMBER = lazy_regex(rf"\W*((?i:epoch|step|iter(?:ation)?))\W*[\d/]+[^\w.-]+{_DECIMAL}(?!\d| ?[a-z%])")
_GARBLED_NAME = lazy_regex(rf"\ufffd\W{{0,3}}(?P<loss>{_DECIMAL}|nan)")  # in another encoding than UTF-8
_RECAP = lazy_regex(r"(?i)\b(?:best|saved|saving)\b")  # such a line repeats a value, and is no curve
_LEAST_DECIMALS = lazy_regex(r"\.\d{3}")  # with fewer it is more likely a setting, or a model's arithmetic


def suggested_rule(text: str) -> str:
    """A rule in TOML that takes a loss from this message; empty if it seems to hold none."""
    if len(text) > 400 or not _LEAST_DECIMALS.search(text):
        return ""
    if _BARE_NUMBERS.fullmatch(text) and not _ARRAY.match(text):
        return _rule("", _bare_pattern(text))
    if counted := _COUNTER_THEN_NUMBER.match(text):
        return _rule(counted[1], rf"{counted[1]}\W*[\d/]+[^\w-]+(?P<loss>{_DECIMAL}|nan)", only=False)
    if _GARBLED_NAME.search(text):
        return _rule("", _GARBLED_NAME.pattern, only=False)
    if (named := _LOSS_THEN_NUMBER.search(text)) and not _RECAP.search(text, 0, named.start()):
        words = r"\s+".join(map(re.escape, named["words"].split()))
        return _rule(named["loss"], rf"{words}\s*(?P<loss>{_ANY_NUMBER})") if named["words"].isprintable() else ""
    return ""


def _bare_pattern(text: str) -> str:
    """Guess that the first decimal number is the loss, and the integer just before it the step."""
    integers = next(index for index, number in enumerate(_NUMBER.finditer(text)) if number["decimal"])
    leading = [r"\d+"] * (integers - 1) + [r"(?P<step>\d+)"] if integers else []
    return r"^\W*?" + _BETWEEN_NUMBERS.join([*leading, rf"(?P<loss>{_DECIMAL}|nan)"])


def _rule(has: str, pattern: str, only: bool = True) -> str:
    return f"[[formats.mine.lines]]\nhas = \"{has}\"\nmatch = '{pattern}'" + ("\nonly = true" if only else "")
