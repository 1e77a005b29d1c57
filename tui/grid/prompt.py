"""A line of input, over the footer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .area import Area


@dataclass
class Prompt:
    question: str
    answered: Callable[[str], object]
    text: str = ""
    live: bool = False  # it is answered at every key, and with "" on escape

    def press(self, key: str, character: str | None) -> bool:
        """Returns whether the prompt is still open."""
        if key == "backspace":
            self.text = self.text[:-1]
        elif key == "ctrl+w":
            self.text = self.text[: max(map(self.text.rstrip(" /").rfind, " /")) + 1]
        elif key in ("ctrl+u", "escape"):
            self.text = ""
        elif character and character.isprintable():
            self.text += character
        if self.live or (key == "enter" and self.text.strip()):
            self.answered(self.text)
        return key not in ("enter", "escape")

    def draw(self, row: Area) -> None:
        x = row.write(1, 0, (f"{self.question}: ", "accent bold"))
        x = row.write(x, 0, self.text[-max(row.width - x - 2, 1) :], ("█", "accent"))
        if row.width - x > 32:
            row.right(0, ("enter", "accent bold"), (" accept  ", "dim"), ("esc", "accent bold"), (" cancel ", "dim"))
