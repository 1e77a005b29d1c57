"""The one table of keys. It drives dispatch, the footer and the help screen, and a test holds docs/keys.md to it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Key:
    """A row of the help screen. `action` names a method of the view or, failing that, of `Workspace`."""

    label: str
    action: str
    help: str
    hint: str = ""  # its word in the footer, if it has a place there
    presses: Mapping[str, int | None] | None = None  # Textual's key names and the action's argument for each

    @property
    def arguments(self) -> Mapping[str, int | None]:
        return self.presses or {self.label: None}


def _pair(back: str, forward: str) -> dict[str, int]:
    return dict.fromkeys(back.split(), -1) | dict.fromkeys(forward.split(), 1)


_VERTICAL = _pair("up k", "down j")
_HORIZONTAL = _pair("left h", "right l")
_TAB = _pair("shift+tab", "tab")

EVERYWHERE = "Everywhere"
KEYS: Mapping[str, tuple[Key, ...]] = {
    EVERYWHERE: (
        Key("esc", "back", "Go back", "back", {"escape": None, "backspace": None}),
        Key("0-9", "show_tab", "Show a job, or with 0 the table of jobs", "job", {str(n): n for n in range(10)}),
        Key("[ ]", "next_job", "Previous and next job", presses=_pair("[", "]")),
        Key("n N", "next_alert", "Next and previous alert", "alert", _pair("N", "n")),
        Key("a", "acknowledge", "Acknowledge the alert, or undo that"),
        Key("m", "show_metrics", "Every metric", "metrics"),
        Key("L", "show_log", "The log, at the cursor or the alert", "log"),
        Key("c", "compare", "Compare the marked jobs, or all", "compare"),
        Key("t", "show_timing", "The step-time split over time"),
        Key("O", "open_job", "Open a file, folder, glob or Slurm job"),
        Key("X", "close_job", "Close this tab; the job runs on"),
        Key("S", "save_screen", "Save the screen as SVG"),
        Key("T", "next_theme", "Dark, light or terminal colours"),
        Key("?", "show_help", "This help", "help"),
        Key("q", "quit", "Quit", "quit"),
    ),
    "Jobs": (
        Key("enter", "open", "Open the job", "open"),
        Key("space", "mark", "Mark it for comparing", "mark"),
        Key("/", "filter", "Filter by name or state", "filter"),
    ),
    "Overview": (
        Key("enter", "open", "Drill down into what has the focus", "drill down"),
        Key("tab", "next_panel", "Focus the next panel", "focus", _TAB),
        Key("↑ ↓ k j", "move", "Move the focus up and down", presses=_VERTICAL),
        Key("← → h l", "move_across", "Move the focus sideways", presses=_HORIZONTAL),
    ),
    "Charts": (
        Key("← → h l", "move_cursor", "Move the cursor", "cursor", _HORIZONTAL),
        Key("+ -", "zoom", "Zoom in and out around the cursor", "zoom", _pair("- _", "+ =")),
        Key("r", "reset", "Show the whole run, and follow it", "reset"),
        Key("y", "toggle_log", "Log axis", "log y"),
        Key("s", "next_smoothing", "Smoothing: light, heavy, none", "smooth"),
        Key("o", "toggle_outliers", "Fit the outliers in, or clip them", "outliers"),
        Key("x", "next_measure", "x as step, time or tokens", "x axis"),
        Key("↑ ↓ k j", "move", "Another metric; in Compare, another job", presses=_VERTICAL),
        Key("< >", "pan", "Pan; also pgup and pgdn", presses=_pair("< pageup shift+left", "> pagedown shift+right")),
        Key("home end", "jump", "First and last step", presses=_pair("home", "end")),
        Key("g", "go_to", "Go to a step"),
    ),
    "Compare": (
        Key("tab", "next_metric", "Another metric", "metric", _TAB),
        Key("enter", "open", "Open the selected job"),
    ),
    "Alert": (
        Key("n N", "next_alert", "Next and previous alert", "next", _pair("N", "n")),
        Key("enter", "open", "The full chart, at the alert", "chart"),
        Key("a", "acknowledge", "Take it off the banner, or put it back", "acknowledge"),
        Key("w", "save_text", "Write it to a text file and the clipboard", "write"),
    ),
    "Metrics": (
        Key("enter", "open", "Chart the metric, or fold the group", "open"),
        Key("/", "filter", "Filter by name", "filter"),
        Key("p", "pin", "Pin it to the overview, or unpin it", "pin"),
    ),
    "Log": (
        Key("/", "search", "Search", "search"),
        Key("n N", "next_match", "Next and previous match", "match", _pair("N", "n")),
        Key("f", "toggle_follow", "Follow the end", "follow"),
        Key("w", "toggle_wrap", "Wrap long lines", "wrap"),
        Key("← → h l", "move_across", "Scroll sideways", presses=_HORIZONTAL),
        Key("tab", "next_file", "The job's other file", presses=_TAB),
        Key(":", "go_to", "Go to a line"),
    ),
    "Lists and text": (
        Key("↑ ↓ k j", "move", "Up and down", presses=_VERTICAL),
        Key("pgup pgdn", "page", "A page up and down", presses=_pair("pageup ctrl+b", "pagedown ctrl+f")),
        Key("home end g G", "jump", "Top and bottom", presses=_pair("home g", "end G")),
    ),
}


def keys_of(sections: Iterable[str]) -> list[Key]:
    """The keys that work in a view, its own first."""
    return [key for section in (*sections, EVERYWHERE) for key in KEYS[section]]
