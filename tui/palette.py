"""Themes, and the roles that views use in place of colours."""

from __future__ import annotations

from rich.style import Style
from textual.color import Color
from textual.theme import BUILTIN_THEMES, Theme

# The backgrounds are near grey, so that they survive being rounded to 256 colours.
DARK = Theme(
    "dark",
    primary="#5fb3ff",
    secondary="#c39bff",
    success="#5fd787",
    warning="#ffc14d",
    error="#ff5f6b",
    foreground="#dcdfe4",
    background="#15161a",
)
LIGHT = Theme(
    "light",
    primary="#0b62c4",
    secondary="#7b3fc4",
    success="#14793a",
    warning="#a86400",
    error="#cf1f32",
    foreground="#22252a",
    background="#fafafa",
    dark=False,
)
# "ansi" keeps the terminal's own sixteen colours and background.
OWN_THEMES = {"dark": DARK, "light": LIGHT, "ansi": BUILTIN_THEMES["ansi-dark"]}
THEMES = BUILTIN_THEMES | OWN_THEMES

# For telling curves apart. None is red, which is kept for trouble.
HUES = tuple(f"hue{index}" for index in range(8))
_HUES_ON_DARK = "#5fb3ff #c39bff #ffa45c #5fd7a7 #e6db74 #ff8fd0 #6fe3f0 #b0b8c8"
_HUES_ON_LIGHT = "#0b62c4 #7b3fc4 #c25a00 #0c8560 #857500 #c22a8a #00839a #5a6270"
_HUES_ANSI = "blue magenta yellow green cyan bright_magenta bright_blue bright_green"

_PLAIN = {
    "bold": "bold",
    "dim": "dim",
    "border": "dim",
    "faint": "dim",
    "selected": "reverse",
    "tab": "bold reverse",
    "alarm": "bold reverse",
    "caution": "bold reverse",
    "match": "underline bold",
    **{f"{hue}_faint": "dim" for hue in HUES},
}
_ANSI = _PLAIN | {
    "accent": "cyan",
    "curve": "cyan",
    "spark": "cyan",
    "good": "green",
    "warning": "yellow",
    "critical": "red",
    "selected": "default not dim reverse",
    "alarm": "bold bright_white on red",
    "caution": "black on yellow",
    **dict(zip(HUES, _HUES_ANSI.split(), strict=True)),
}


def _painted(theme: Theme) -> dict[str, str]:
    colors = theme.to_color_system().generate()
    background, text = Color.parse(colors["background"]), Color.parse(colors["foreground"])
    hues = dict(zip(HUES, (_HUES_ON_DARK if theme.dark else _HUES_ON_LIGHT).split(), strict=True))

    def mix(color: Color, share: float) -> str:
        return background.blend(color, share).hex6

    return {
        "": f"{text.hex6} on {background.hex6}",
        "bold": "bold",
        "dim": mix(text, 0.62),
        "faint": mix(text, 0.38),
        "border": mix(text, 0.25),
        "accent": colors["primary"][:7],
        "curve": colors["primary"][:7],
        "spark": mix(Color.parse(colors["primary"]), 0.7),
        "good": colors["success"][:7],
        "warning": colors["warning"][:7],
        "critical": colors["error"][:7],
        "bar": f"on {mix(text, 0.07)}",
        "selected": f"on {mix(text, 0.17)}",
        "tab": f"bold on {mix(text, 0.24)}",
        "alarm": "bold #ffffff on #c0202f",
        "caution": "#15161a on #ffc14d",
        "match": "#15161a on #ffc14d",
        **hues,
        **{f"{hue}_faint": mix(Color.parse(color), 0.45) for hue, color in hues.items()},
    }


class Palette(dict[str, Style]):
    """Maps a cell's roles, such as "critical bold", to a style. Later roles win."""

    def __init__(self, theme: Theme, no_color: bool = False) -> None:
        self._roles = _PLAIN if no_color else _ANSI if theme.ansi else _painted(theme)

    def __missing__(self, roles: str) -> Style:
        self[roles] = Style.combine(Style.parse(self._roles.get(role, "")) for role in ("", *roles.split()))
        return self[roles]
