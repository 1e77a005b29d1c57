"""Textual's `Input`, laid over the part of the grid where a prompt's answer goes."""

from __future__ import annotations

from rich.style import Style
from textual import events
from textual.binding import Binding
from textual.color import Color
from textual.widgets import Input

from ...series.formatting import printable

_EDITING_ACTIONS = {binding.key: binding.action for binding in Binding.make_bindings(Input.BINDINGS)}


class PromptInput(Input):
    """An input that applies each key before the app takes the next.

    Textual inserts a character in the input's own queue, but runs an editing key in the app's. Keys that arrive in
    one burst, as they do over ssh, would then be applied out of order.
    """

    DEFAULT_CSS = """
    PromptInput, PromptInput:focus {
        position: absolute;
        background-tint: transparent;
    }
    """

    def __init__(self, text: str, example: str, style: Style, example_style: Style) -> None:
        self._example_style = example_style
        super().__init__(text, example, select_on_focus=False, compact=True)
        self.cursor_blink = False  # blinking would wake the app twice a second
        self.styles.color = Color.from_rich_color(style.color) if style.color else "ansi_default"
        self.styles.background = Color.from_rich_color(style.bgcolor) if style.bgcolor else "ansi_default"

    def get_component_rich_style(self, *names: str, partial: bool = False, default: Style | None = None) -> Style:
        """Textual's theme is not ours, so the cursor and the selection are in reverse video, which suits any."""
        return self._example_style if "input--placeholder" in names else Style(reverse=True)

    def place(self, x: int, y: int, width: int) -> None:
        self.styles.offset = x, y
        self.styles.width = width

    async def edit(self, event: events.Key | events.Paste) -> None:
        if isinstance(event, events.Paste):
            self.replace(printable(event.text), *self.selection)
        elif event.is_printable:
            self.replace(printable(event.character or ""), *self.selection)
        elif event.key in _EDITING_ACTIONS:
            await self.run_action(_EDITING_ACTIONS[event.key])
