"""Themes, and the roles that views use in place of colours."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

from rich.color import Color, blend_rgb
from rich.segment import Segment
from rich.style import Style

from ...series import InputError


class Theme(NamedTuple):
    """The few colours from which a whole palette is mixed."""

    background: str
    foreground: str
    primary: str
    success: str
    warning: str
    error: str
    dark: bool


# The backgrounds are near grey, so that they survive being rounded to 256 colours.
THEMES = {
    "dark": Theme("#15161a", "#dcdfe4", "#5fb3ff", "#5fd787", "#ffc14d", "#ff5f6b", dark=True),
    "light": Theme("#fafafa", "#22252a", "#0b62c4", "#14793a", "#a86400", "#cf1f32", dark=False),
    "ansi": None,  # the terminal's own sixteen colours and background
}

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
    "selected": "not dim reverse",
    "tab": "not dim bold reverse",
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
    "tab": "default not dim bold reverse",
    "alarm": "bold bright_white on red",
    "caution": "black on yellow",
    **dict(zip(HUES, _HUES_ANSI.split(), strict=True)),
}


def _painted(theme: Theme) -> dict[str, str]:
    def mix(color: str, share: float) -> str:
        return blend_rgb(Color.parse(theme.background).get_truecolor(), Color.parse(color).get_truecolor(), share).hex

    text = theme.foreground
    hues = dict(zip(HUES, (_HUES_ON_DARK if theme.dark else _HUES_ON_LIGHT).split(), strict=True))
    return {
        "": f"{text} on {theme.background}",
        "bold": "bold",
        "dim": mix(text, 0.62),
        "faint": mix(text, 0.38),
        "border": mix(text, 0.25),
        "accent": theme.primary,
        "curve": theme.primary,
        "spark": mix(theme.primary, 0.7),
        "good": theme.success,
        "warning": theme.warning,
        "critical": theme.error,
        "bar": f"on {mix(text, 0.07)}",
        "selected": f"on {mix(text, 0.17)}",
        "tab": f"bold on {mix(text, 0.24)}",
        "alarm": "bold #ffffff on #c0202f",
        "caution": "#15161a on #ffc14d",
        "match": "#15161a on #ffc14d",
        **hues,
        **{f"{hue}_faint": mix(color, 0.45) for hue, color in hues.items()},
    }


def _find(name: str) -> Theme | None:
    if name in THEMES:
        return THEMES[name]
    from textual.theme import BUILTIN_THEMES

    others = {name: theme for name, theme in BUILTIN_THEMES.items() if not theme.ansi}
    if name not in others:
        raise InputError(f"there is no theme {name!r}; choose from {', '.join([*THEMES, *sorted(others)])}")
    colors = others[name].to_color_system().generate()
    return Theme(**{field: colors[field][:7] for field in Theme._fields[:-1]}, dark=others[name].dark)


class Palette(dict[str, Style]):
    """Maps a cell's roles, such as "critical bold", to a style. Later roles win."""

    def __init__(self, name: str = "dark", no_color: bool = False) -> None:
        self.name, self._no_color = name, no_color
        theme = _find(name)
        self._roles = _PLAIN if no_color else _painted(theme) if theme else _ANSI

    def __missing__(self, roles: str) -> Style:
        self[roles] = Style.combine(Style.parse(self._roles.get(role, "")) for role in ("", *roles.split()))
        return self[roles]

    def next(self) -> Palette:
        names = list(THEMES)
        return Palette(names[(names.index(self.name) + 1) % len(names) if self.name in names else 0], self._no_color)

    def segments(self, chars: list[str], styles: list[str]) -> list[Segment]:
        """A row of a grid, in as few changes of style as will do."""
        segments: list[Segment] = []
        x = 0
        for roles, run in groupby(styles):
            start, x = x, x + len(list(run))
            text, style = "".join(chars[start:x]), self[roles]
            before = segments[-1].style if segments else None
            # A change of style costs up to 40 bytes, and blanks need none unless the background changes.
            blank = before and text.isspace() and (before.bgcolor, before.reverse) == (style.bgcolor, style.reverse)
            if blank or before == style:
                segments[-1] = Segment(segments[-1].text + text, before)
            else:
                segments.append(Segment(text, style))
        return segments
