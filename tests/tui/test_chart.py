import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from spiketail.tui.model.typed import parse_range
from tui_screen import Screen, healthy_loss, log_text, read_number


@pytest.fixture
def screen(tmp_path):
    return Screen(tmp_path)


def chart(screen, text):
    screen.open(run=text)
    return screen.press("m", "enter")


def go_to(screen, step):
    return screen.press("g", *str(step), "enter")


def y_labels(screen):
    """Of the main chart."""
    return re.findall(r"(\S+)┤", screen.text.partition("└")[0])


def test_the_cursor_reads_exact_values_of_related_metrics(screen):
    assert "step 40" in chart(screen, log_text(range(1, 41)))
    text = screen.press("left", "h", "h")
    assert "step 37" in text
    assert f"loss {healthy_loss(37):.6g} " in text
    assert "grad_norm 1.02 " in text
    assert "step 38" in screen.press("l")
    assert "step 1 " in screen.press("home", "left").splitlines()[1] + " "


def test_zooming_reaches_single_steps_that_are_no_longer_in_memory(screen):
    chart(screen, log_text(range(1, 60_001)))
    assert f"loss {healthy_loss(1234):.6g} ─" in go_to(screen, 1234)
    text = screen.press(*"+" * 13, "right")
    assert "1,230–1,238" in text
    assert "step 1,235" in text
    assert f"loss {healthy_loss(1235):.6g} " in text
    assert "1235▸step 1235 |" in screen.press("L")
    assert "–" not in screen.press("escape", "r")


def test_the_cursor_pans_a_zoomed_chart(screen):
    chart(screen, log_text(range(1, 101)))
    go_to(screen, 50)
    assert "46–54" in screen.press(*"++++")
    assert "step 60" in screen.press(*["right"] * 10)
    assert "46–54" not in screen.text
    assert "step 56" in screen.press("<")


def test_one_spike_and_one_nan_stay_marked_at_every_zoom(screen):
    odd = {7001: 1e15, 7003: float("nan")}
    chart(screen, log_text(range(1, 30_001), extra=lambda n: f" | entropy: {odd.get(n, 1 + n % 7)}"))
    screen.press("up")
    go_to(screen, 7002)
    for _ in range(13):
        marks, top = screen.text.splitlines()[3:5]
        assert "↑ 1e15" in marks or read_number(y_labels(screen)[0]) >= 8e14
        assert "×" in top
        screen.press("+")


def test_a_blow_up_does_not_flatten_the_jumps_before_it(screen):
    chart(screen, log_text(range(1, 301), lambda n: 8 if n < 40 else 80 if n < 60 else 120 if n < 100 else 1e15))
    assert y_labels(screen)[0] in ("100", "120")
    assert "1e15" in screen.line("↑↑↑")
    screen.press("o")
    assert y_labels(screen)[0] == "1e15"
    assert "↑↑" not in screen.text


def test_the_start_of_a_loss_that_falls_far_is_in_view(screen):
    chart(screen, log_text(range(300), lambda n: 4 * 0.5**n + 1e-6))
    assert y_labels(screen)[0] == "4"


def test_the_log_axis_survives_zero_and_marks_it(screen):
    chart(screen, log_text(range(40), lambda n: 0 if n == 20 else 10 ** (-n / 10)))
    assert "log y" in screen.press("y")
    assert y_labels(screen) == ["1", "0.1", "0.01", "0.001", "1e-4"]
    assert "↓" in screen.text.partition("└")[0]


def test_smoothing_is_drawn_over_the_raw_curve(screen):
    chart(screen, log_text(range(200), lambda n: 3 + n % 2))

    def rows_of(role):
        cells = zip(screen.grid.chars[:16], screen.grid.styles, strict=False)
        return sum(any("⠀" < c <= "⣿" and s == role for c, s in zip(*row, strict=True)) for row in cells)

    raw = rows_of("curve")
    assert "heavy smoothing" in screen.press("s", "s")
    assert rows_of("curve") <= 2 < raw
    assert rows_of("faint") >= raw - 2


def test_x_as_training_time_adds_up_step_times_and_as_tokens_uses_the_count(screen):
    chart(screen, log_text(range(1, 101), extra=lambda n: f" | step_time {2 if n <= 50 else 4}s | tokens {n * 5000}"))
    assert "step 100 · training time 5m" in screen.press("x")
    assert "step 50 · training time 1m 40s" in go_to(screen, 50)
    assert "step 50 · tokens 250k" in screen.press("x")
    assert "x: " not in screen.press("x")


def test_x_says_when_the_log_has_neither(screen):
    chart(screen, log_text(range(1, 20)))
    screen.press("x")
    assert "needs timestamps, step times" in screen.told[-1]


def test_steps_that_were_run_again_are_dimmed(screen):
    chart(screen, log_text(range(1, 101)) + log_text(range(51, 121), lambda n: healthy_loss(n) - 0.5))
    assert "↻" in screen.line("└")
    assert f"loss {healthy_loss(70) - 0.5:.6g} " in go_to(screen, 70)
    dots = {
        s
        for cs, ss in zip(screen.grid.chars, screen.grid.styles, strict=True)
        for c, s in zip(cs, ss, strict=True)
        if "⠀" < c <= "⣿"
    }
    assert dots == {"curve", "faint"}


def test_a_click_places_the_cursor(screen):
    chart(screen, log_text(range(0, 41)))
    x, y = screen.find("└")
    screen.workspace.click(x + 1, y - 2)
    assert screen.draw().splitlines()[1].strip() == "step 0"


def test_a_step_that_is_no_number_is_refused(screen):
    chart(screen, log_text(range(1, 20)))
    assert "step 19" in go_to(screen, "nan")
    assert "is not a place" in screen.told[-1]


def test_the_first_frame_of_a_chart_tells_only_of_the_cursors_column(screen):
    screen.open(run=log_text(range(1, 61), lambda n: 30 if n == 40 else healthy_loss(n)))
    screen.press("m")
    screen.workspace.press("enter")
    screen.paint(screen.monitor.snapshot)
    assert screen.line("step 60").strip() == "step 60"
    assert "points here" not in screen.text


def dotted_columns(screen):
    rows = screen.grid.chars[: screen.find("└")[1]]
    return sorted({x for row in rows for x, char in enumerate(row) if "⠀" < char <= "⣿"})


def test_clock_time_shows_a_pause_as_a_gap(screen):
    def moment(step):
        return datetime(2026, 1, 2) + timedelta(seconds=36 * (step - 1) + 7200 * (step > 100))

    chart(screen, "".join(f"{moment(n)} {log_text([n])}" for n in range(1, 202)))
    assert "step 201 · time 4h" in screen.press("x")
    assert "step 101 · time 3h" in go_to(screen, 101)
    columns = dotted_columns(screen)
    assert max(np.diff(columns)) == pytest.approx((columns[-1] - columns[0]) / 2, abs=2)


def test_the_y_range_is_set_by_hand_and_what_is_beyond_it_is_marked(screen):
    chart(screen, log_text(range(1, 301)))
    assert "y 2.5..3" in screen.answer("Y", "2.5..3")
    labels = list(map(read_number, y_labels(screen)))
    assert (min(labels), max(labels)) == pytest.approx((2.5, 3), abs=0.1)
    assert ("↑↑" in screen.text, "↓↓" in screen.text) == (True, True)
    assert len(dotted_columns(screen)) < 45, "the curve does not run along the edges"
    screen.press("s")
    assert len(dotted_columns(screen)) < 45, "nor does its moving average"
    screen.answer("Y", "3..2")
    assert "is not a range" in screen.told[-1]
    assert "↑" not in screen.answer("Y", "")


@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("2 3.5", (2, 3.5)),
        (" ..1k", (None, 1000)),
        ("-1e-3 .. ", (-1e-3, None)),
        ("2", None),
        ("a..3", None),
        ("..inf", None),
    ],
)
def test_ranges_as_people_type_them(text, limits):
    assert parse_range(text) == limits


def test_z_leaves_out_the_opening_fall(screen):
    chart(screen, log_text(range(1, 301)))
    assert read_number(y_labels(screen)[0]) > 6
    assert "start skipped" in screen.press("z")
    assert 3 < read_number(y_labels(screen)[0]) < 4


def test_the_validation_loss_is_on_the_chart_of_the_loss_unless_it_is_of_another_size(screen):
    def with_validation(factor):
        return "".join(log_text([n]) + f"step {n} | val_loss {factor * 9}\n" * (n % 20 == 0) for n in range(1, 111))

    assert "val_loss 9 at 100" in chart(screen, with_validation(1)).splitlines()[2]
    assert any(row.count("hue1") > 50 for row in screen.grid.styles)
    screen.press("X")
    screen.open(summed=with_validation(500))
    assert "val_loss" not in screen.press("enter").splitlines()[2]


def test_a_constant_is_drawn_on_the_row_of_its_own_value(screen):
    chart(screen, log_text(range(40), lambda _: 3e-4))
    assert re.search("3e-4┤[⠁-⣿]{20}", screen.text)


def test_an_alerts_chart_shows_its_peak(screen):
    screen.open(run=log_text(range(1, 400), lambda n: 21 if 300 <= n < 304 else healthy_loss(n)))
    text = screen.press("n")
    assert "↑ 21" not in text
    assert max(map(read_number, re.findall(r"(\S+)┤", text))) >= 15


def test_brackets_show_the_same_chart_of_the_next_job(screen):
    screen.open(a=log_text(range(1, 50)), b=log_text(range(1, 80)))
    text = screen.press("1", "enter", "down", "y", "]")
    assert "tab" in screen.style("b.log")
    assert ("step 79" in text, "▸ grad_norm" in text, "log y" in text) == (True, True, True)
    assert "2 metrics" in screen.press("m", "]")
    assert "step 49" in screen.press("escape")
