"""A question in place of the footer. The app lays a text input over the space for its answer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .area import Area

_LEAST_ANSWER_WIDTH = 30


@dataclass(eq=False)
class Prompt:
    """A question, the text typed so far, and what to call with the answer."""

    question: str
    answered: Callable[[str], object]
    text: str = ""
    live: bool = False  # it is answered at every edit, and with "" if it is cancelled
    example: str = ""  # shown while the answer is empty

    def edit(self, text: str) -> None:
        self.text = text
        if self.live:
            self.answered(text)

    def accept(self) -> None:
        if not self.live:
            self.answered(self.text)

    def cancel(self) -> None:
        self.edit("")

    def draw(self, row: Area) -> None:
        answer = row.part(row.write(1, 0, (f"{self.question}: ", "accent bold")))
        hints = ("enter", "accent bold"), (" accept  ", "dim"), ("esc", "accent bold"), (" cancel ", "dim")
        if answer.width - answer.measure(*hints) >= max(_LEAST_ANSWER_WIDTH, len(self.example) + 1):
            answer = answer.part(width=answer.right(0, *hints) - 1)
        answer.write(0, 0, self.text or (self.example, "faint"))
        row.grid.answer = answer
