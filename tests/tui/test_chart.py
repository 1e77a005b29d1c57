import re

import pytest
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
