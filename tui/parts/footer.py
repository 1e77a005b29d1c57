"""The bottom row, which names the keys that matter most on this screen."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..grid.area import Area
from ..grid.keys import Key

_ALWAYS_WIDTH = 17  # of "? help  q quit"


def draw_footer(row: Area, keys: Sequence[Key], always: Sequence[Key], press: Callable[[str], object]) -> None:
    """As many of the keys as fit, in order, and on the right those that are always shown."""
    left, right = row.cut_right(_ALWAYS_WIDTH)
    _draw_hints(left.part(width=left.width - 1), keys, press)
    _draw_hints(right, always, press)


def _draw_hints(row: Area, keys: Sequence[Key], press: Callable[[str], object]) -> None:
    x = 1
    for key in keys:
        label = "".join(key.label.split()[:2]) if key.label[0] in "←↑" else key.label.replace(" ", "/")
        end = x + len(label) + 1 + len(key.hint)
        if end <= row.width:
            row.write(x, 0, (label, "accent bold"), (f" {key.hint}", "dim"))
            forwards = next(name for name, argument in key.arguments.items() if argument != -1)
            row.part(x, width=end - x).on_click(lambda _, name=forwards: press(name))
            x = end + 2
