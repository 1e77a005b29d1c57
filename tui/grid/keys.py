"""Keys as data. One declaration drives the dispatch, the footer and the help screen."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct


class Key(Struct, frozen=True, eq=False):
    """A row of the help screen, and the method that its keys call."""

    label: str
    action: str
    help: str
    hint: str = ""  # its word in the footer, if it has a place there
    presses: Mapping[str, int | None] | None = None  # Textual's key names, and the action's argument for each

    @property
    def arguments(self) -> Mapping[str, int | None]:
        return self.presses or {self.label: None}


class KeyGroup:
    """Keys that are listed under one heading."""

    def __init__(self, title: str, *keys: Key) -> None:
        self.title = title
        self.keys = keys


def pair(back: str, forward: str) -> dict[str, int]:
    """The presses of an action that takes a direction. Each argument holds key names, separated by spaces."""
    return dict.fromkeys(back.split(), -1) | dict.fromkeys(forward.split(), 1)


VERTICAL = pair("up k", "down j")
HORIZONTAL = pair("left h", "right l")
TAB = pair("shift+tab", "tab")

SCROLLING = KeyGroup(
    "Lists and text",
    Key("↑ ↓ k j", "move", "Up and down", presses=VERTICAL),
    Key("pgup pgdn", "page", "A page up and down", presses=pair("pageup ctrl+b", "pagedown ctrl+f")),
    Key("home end g G", "jump", "Top and bottom", presses=pair("home g", "end G")),
)
