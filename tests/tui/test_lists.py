"""The metrics, log and help views."""

import json
import re
from pathlib import Path

import pytest
from spiketail.tui.model import log_search
from spiketail.tui.workspace import KEY_GROUPS
from tui_screen import Screen, log_text


@pytest.fixture
def screen(tmp_path):
    return Screen(tmp_path)


def layered(layers):
    def norm(layer, step):
        return {17: step, 5: 1 / step**0.5}.get(layer, 1) / step

    rows = (
        {"step": n, "loss": 3 - n / 50} | {f"l2_norm/grad/blocks.{k}.w": norm(k, n) for k in range(layers)}
        for n in range(1, 17)
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_layers_are_ranked_by_how_far_they_moved_from_the_rest(screen):
    screen.open(run=layered(1500))
    text = screen.press("m")
    assert "1,501 metrics" in text
    assert "5 of 1,500" in screen.line("l2_norm/grad")
    assert re.findall(r"blocks\.(\d+)\.w.*([↑↓] \S+)", text) == [("17", "↑ 16x"), ("5", "↓ 4x")]
    assert "blocks.1499.w" in screen.press("down", "enter", "end")


def test_a_filtered_metric_is_pinned_to_the_overview(screen):
    assert "1234" not in screen.open(run=layered(1500))
    assert "1 match" in screen.press("m", "/", *"grad 1234", "enter")
    screen.press("p", "escape", "escape")
    assert "1234" in screen.line("★")
    assert "Nothing matches" in screen.press("m", "/", *"zzz")


def test_the_log_follows_until_it_is_scrolled(screen):
    screen.open(run=log_text(range(1, 1001)))
    assert "following · line 1,000 of 1,000" in screen.press("L")
    assert "1001 step 1001 |" in screen.append("run", log_text([1001]))
    screen.press("up")
    assert "step 1002" not in screen.append("run", log_text([1002]))
    assert "step 1002" in screen.press("f")
    assert "1▸step 1 |" in screen.press("home")
    assert "500▸step 500 |" in screen.press(":", *"500", "enter")


def test_search_goes_both_ways_and_round_the_ends(screen):
    screen.open(run="".join("a Needle [b]\n" if n in (100, 2000) else "hay\n" for n in range(1, 3001)))
    assert "2000▸a Needle [b]" in screen.press("L", "/", *"needle [", "enter")
    assert "match" in screen.style("Needle")
    assert "100▸a Needle" in screen.press("N")
    assert "/needle [: 1 of 2" in screen.text
    assert "2000▸a Needle" in screen.press("N")
    assert screen.told == ["Went on from the bottom."]
    assert "100▸" in screen.press("n")
    assert "100▸" in screen.answer("/", "thread")
    assert screen.told[-1] == "'thread' is not in this file."


def test_the_log_is_filtered_as_it_grows_and_escape_shows_the_context(screen):
    screen.open(run="".join(f"warning {n}\n" if n % 9000 == 0 else "hay\n" for n in range(1, 50_001)))
    screen.press("L")
    assert "&/warn.*[87]000/: " in screen.answer("&", "/warn.*[87]000/")
    assert [row for row in screen.rows() if row] == ["18000 warning 18000", "27000 warning 27000"]
    assert "50002 warning 7000" in screen.append("run", "hay\nwarning 7000\n")
    assert "2 of 3 · line 27,000 of 50,002" in screen.press("up")
    assert "26999 hay" in screen.press("escape")
    assert "hay" not in screen.answer("&", "!HAY").partition("\n│")[2]
    screen.answer("/", "/(/")
    assert "is not a regular expression" in screen.told[-1]


def test_a_log_too_long_to_count_is_searched_as_far_as_is_needed(screen, monkeypatch):
    monkeypatch.setattr(log_search, "_SLICE", 100)
    monkeypatch.setattr(log_search, "_COUNTED_LINES", 300)
    screen.open(run="".join("needle\n" if n in (5, 1000, 1950) else "hay\n" for n in range(1, 2001)))
    screen.press("L")
    assert "1+ found · line 1,950" in screen.answer("/", "needle")
    assert "5▸needle" in screen.press("n")
    assert "1000▸needle" in screen.press("n")
    screen.answer("&", "needle")
    assert [row for row in screen.rows() if row] == ["5 needle", "1000▸needle", "1950 needle"]


def test_a_match_beyond_the_edge_is_brought_into_view(screen):
    screen.open(run="x" * 300 + " needle " + "y" * 300 + "\nshort needle\nend\n")
    screen.press("L", "home")
    screen.answer("/", "needle")
    assert "match" in screen.style("needle y")
    assert "2▸short needle" in screen.press("n")


def test_long_lines_wrap_or_scroll_and_redraws_collapse(screen):
    screen.open(run="first\rsecond\rthird\n" + "x" * 110 + "END\n")
    text = screen.press("L")
    assert "1 third" in text
    assert "second" not in text
    assert "END" not in text
    assert "END" in screen.press("w")
    assert "END" in screen.press("w", "right")


def test_the_log_opens_in_the_file_that_holds_the_point(screen, tmp_path):
    (tmp_path / "job.out").write_text("starting\n")
    (tmp_path / "job.err").write_text(log_text(range(1, 30)))
    screen.monitor.open(str(tmp_path / "job.out"))
    screen.draw()
    assert "28▸step 28 |" in screen.press("enter", "left", "L")
    assert "1 starting" in screen.press("tab")
    screen.press("F")
    assert screen.rows()[:2] == ["▸job.out 1 line", "job.err 29 lines"]
    assert "job.err 2/2" in screen.press("down", "enter")


def test_help_lists_every_key_and_the_footer_the_views_own(tmp_path):
    screen = Screen(tmp_path, size=(170, 60))
    screen.open(run=log_text(range(1, 20)))
    assert "+/- zoom" in screen.press("enter").splitlines()[-1]
    text = screen.press("?")
    assert all(f"{key.label}  {key.help}" in text for group in KEY_GROUPS for key in group.keys)
    assert "+/- zoom" in screen.press("escape")


def test_the_manual_lists_every_key():
    manual = (Path(__file__).parents[2] / "docs" / "keys.md").read_text()
    rows = [
        f"| {' '.join(f'`{name}`' for name in key.label.split())} | {key.help} |"
        for group in KEY_GROUPS
        for key in group.keys
    ]
    assert [row for row in rows if row not in manual] == []
