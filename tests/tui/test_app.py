"""The Textual app itself, headless."""

import asyncio
from xml.etree import ElementTree

import pytest
from spiketail.monitor.engine.monitor import Monitor
from spiketail.series import InputError
from spiketail.tui.app import SpiketailApp
from spiketail.tui.grid.palette import THEMES, Palette
from spiketail.tui.model.session import Session
from spiketail.tui.terminal.frame_rate import FrameRate
from spiketail.tui.views.metrics import MetricsView
from spiketail.tui.workspace import Workspace
from textual import events
from tui_screen import Screen, jump_at, log_text


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Screen(tmp_path)


def drive(monitor: Monitor, script, no_color=False, ascii_only=False):
    async def main():
        app = SpiketailApp(Workspace(Session(monitor)), Palette(no_color=no_color), ascii_only)
        async with app.run_test(size=(100, 30)) as pilot:
            await pilot.pause()
            await script(app, pilot)

    asyncio.run(main())


def shown(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


def test_a_new_alert_elsewhere_rings_once_and_history_does_not(logs):
    logs.open(old=log_text(range(1, 300), jump_at(220)), **{"[b]new": log_text(range(1, 200))})

    async def script(app, pilot):
        bells = []
        app.bell = lambda: bells.append(1)
        await pilot.press("1", "a")
        assert app._window_title == "spiketail"
        assert "(tab" not in shown(app)

        for steps in (range(200, 250), range(250, 300)):
            logs.append("[b]new", log_text(steps, jump_at(210)))
            await pilot.pause()
        await pilot.pause()
        assert "[b]new.log (tab 2): loss" in shown(app)
        assert app._window_title == "✖ [b]new.log - spiketail"

        logs.append("[b]new", log_text(range(300, 320), lambda _: float("nan")))
        await pilot.pause()
        await pilot.pause()
        assert "[b]new.log (tab 2): non-finite loss" in shown(app)
        assert bells == [1]
        await pilot.press("n")
        assert "Non-finite loss at step 300" in shown(app)

    drive(logs.monitor, script)


def test_keys_mouse_and_resize_reach_the_views(logs):
    logs.open(a=log_text(range(1, 100)), b=log_text(range(1, 50)))

    async def script(app, pilot):
        await pilot.press("]", "tab")
        assert "▸grad_norm" in shown(app)
        await pilot.press("shift+tab", "enter", "+", "left")
        assert "50–99" in shown(app)
        await pilot.resize_terminal(20, 5)
        await pilot.pause()
        assert "Too small" in shown(app)
        await pilot.resize_terminal(80, 24)
        await pilot.pause()
        await pilot.click(offset=(shown(app).index("b.log"), 0))
        assert "step 49" in shown(app)

    drive(logs.monitor, script)


def test_the_screen_is_saved_as_svg_without_overwriting(logs, tmp_path):
    logs.open(**{"<run>&": log_text(range(1, 100))})
    (tmp_path / "spiketail-1.svg").write_text("mine")

    async def script(app, pilot):
        await pilot.press("T", "S")
        assert app.canvas.palette.name == "light"

    drive(logs.monitor, script)
    assert (tmp_path / "spiketail-1.svg").read_text() == "mine"
    words = [text.text for text in ElementTree.parse(tmp_path / "spiketail-2.svg").findall("{*}text")]
    assert {"<run>&.log", "grad_norm"} <= set(words)


def test_without_colour_the_banner_is_still_loud(logs):
    logs.open(run=log_text(range(1, 300), jump_at(220)))

    async def script(app, pilot):
        segments = [segment for strip in app.screen._compositor.render_strips() for segment in strip]
        assert not any(segment.style.color or segment.style.bgcolor for segment in segments)
        assert next(segment for segment in segments if "X LOSS" in segment.text).style.reverse

    drive(logs.monitor, script, no_color=True, ascii_only=True)


def test_a_fault_in_one_view_leaves_the_app_running(logs, monkeypatch, tmp_path):
    monkeypatch.setenv("SPIKETAIL_DEBUG", str(tmp_path / "debug.txt"))
    monkeypatch.setattr(MetricsView, "draw", lambda *_: 1 / 0)
    logs.open(run=log_text(range(1, 100)))

    async def script(app, pilot):
        await pilot.press("m")
        assert "ZeroDivisionError" in shown(app)
        await pilot.press("escape")
        assert "step 99" in shown(app)

    drive(logs.monitor, script)
    assert "in render\n" in (tmp_path / "debug.txt").read_text()


def test_a_prompt_has_a_cursor_and_takes_a_paste_as_plain_text(logs):
    logs.open(run=log_text(range(1, 100)))

    async def script(app, pilot):
        await pilot.press("m", "/", *"grd", "left", "a")
        assert "filter: grad " in shown(app).splitlines()[-1]
        assert "/grad · 1 match" in shown(app)
        await pilot.press("ctrl+e", "ctrl+u")
        app.post_message(events.Paste("[b]\x1b[2Jq"))
        await pilot.pause()
        await pilot.pause()
        assert "filter: [b]q " in shown(app)
        await pilot.press("escape")
        await pilot.pause()
        assert "q quit" in shown(app)
        assert "grad_norm" in shown(app)

    drive(logs.monitor, script)


def test_every_theme_tells_trouble_from_health():
    for theme in [*THEMES, "nord", "solarized-light"]:
        palette = Palette(theme)
        assert palette["critical"].color != palette["good"].color
        assert palette["alarm"].bgcolor != palette[""].bgcolor
    with pytest.raises(InputError, match="choose from dark, light, ansi, "):
        Palette("mauve")


def test_a_stream_of_updates_is_paced_but_a_lone_one_is_not():
    pace, now, sent = FrameRate(), 100.0, 0
    pace.spent(now, False, cpu=0.01, sent=5000)
    assert pace.wait(now, urgent=False) == 0
    while now < 160:
        now += pace.wait(now, urgent=False)
        pace.spent(now, False, cpu=0.01, sent=20_000)
        sent += 20_000
    assert 5000 < sent / 60 < 10_000
    assert pace.wait(now, urgent=True) == 0
