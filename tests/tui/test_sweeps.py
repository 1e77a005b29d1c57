"""The leaderboard, the settings side by side, and Compare."""

import re

import pytest
from spiketail.monitor.once import read_baseline
from spiketail.monitor.settings import Settings
from spiketail.tui.grid.palette import HUES
from tui_screen import Screen, log_text

RATES = {"a": 0.1, "b": 0.001, "c": 0.01, "d": 0.0001}
PEAKS = {"a": 0.61, "b": 0.83, "c": 0.92, "d": 0.74}


def trial(name):
    lines = [f"Namespace(learning_rate={RATES[name]}, batch_size=32, epochs=3, seed=1, output_dir='out/{name}')\n"]
    for step in range(10, 130, 10):
        lines.append(f"step {step} | loss {3 - PEAKS[name] - step / 100:.4f}\n")
        lines.append(f"step {step} | val_acc {PEAKS[name] - abs(step - 100) / 1000:.4f}\n")
        lines.append(f"Saving checkpoint to out/{name}/checkpoint-{step}\n")
    return "".join(lines)


@pytest.fixture
def screen(tmp_path):
    return Screen(tmp_path, size=(80, 24))


@pytest.fixture
def sweep(screen):
    screen.open(**{name: trial(name) for name in RATES})
    return screen


def order(screen):
    return "".join(re.findall(r"^│.* (\w)\.log ", screen.text, re.MULTILINE))


def test_one_key_shows_the_winner_how_it_differs_and_its_checkpoint(sweep):
    sweep.press("b")
    assert order(sweep) == "cbda"
    assert " lr best val_acc↓" in sweep.rows()[0]
    assert " 0.01 0.92 " in sweep.rows()[1]
    assert "best val_acc 0.92 at step 100 · out/c/checkpoint-100" in sweep.text
    sweep.press("C")
    assert sweep.clipboard == "out/c/checkpoint-100"
    sweep.press("b")
    assert order(sweep) == "abcd"


def test_any_column_or_name_sorts_the_table(sweep):
    sweep.click("lr")
    assert order(sweep) == "dbca"
    sweep.press("r")
    assert order(sweep) == "acbd"
    sweep.press("right")
    assert order(sweep) == "cbda"
    assert "best loss↑" in sweep.answer("s", "loss")
    sweep.answer("s", "vall_acc")
    assert "the nearest are val_acc" in sweep.told[-1]


def test_a_filter_takes_conditions_and_limits_what_is_compared(sweep):
    sweep.answer("/", "lr<0.01")
    assert order(sweep) == "bd"
    assert "across 2 jobs" in sweep.press("c")
    sweep.press("escape")
    assert "the nearest are batch_size" in sweep.answer("/", "batchsize>1")


def test_two_runs_settings_stand_side_by_side_with_those_that_differ_first(sweep):
    assert "2 of 5 settings differ" in sweep.press("b", "end", "d")
    assert sweep.rows()[:4] == ["c.log a.log", "▸learning_rate 0.01 0.1", "output_dir out/c out/a", "batch_size 32 32"]
    assert "─ 5 settings" in sweep.press("escape", "2", "d").replace("▸", "─")


def test_a_long_setting_is_given_in_full_when_it_is_selected(screen):
    screen.open(
        **{name: f"Namespace(data='/first/{'x' * 25}/{name}', lr=1, bs=2, wd=0)\n{log_text([1, 2])}" for name in "abc"}
    )
    assert "in full: /first/xxx" in screen.press("space", "space", "space", "d")
    assert "in full" not in screen.press("down")


def legend(screen):
    """Its rows, whatever the health of each run."""
    return [re.sub("[✖▲?]", "●", row.lstrip("▸")) for row in screen.rows() if re.search(r"\w\.log", row)]


def test_compare_puts_the_highest_accuracy_first_and_says_how_the_runs_differ(sweep):
    sweep.size = (100, 30)
    sweep.press("c", "m")
    assert "val_acc across 4 jobs" in sweep.answer("/", "acc") + sweep.press("enter")
    assert legend(sweep) == [
        "1 ━ c.log ● 0.9 0.01",
        "2 ━ b.log ● 0.81 0.001",
        "3 ━ d.log ● 0.72 1e-4",
        "4 ━ a.log ● 0.59 0.1",
    ]


def test_escape_comes_back_to_compare_from_a_job_that_was_opened_there(sweep):
    assert "across" not in sweep.press("1", "c", "enter")
    assert "across 4 jobs" in sweep.press("escape")


def test_runs_are_hidden_shown_alone_and_filtered(sweep):
    assert "across 3 of 4 jobs" in sweep.press("c", "space")
    assert "c.log ● hidden" in legend(sweep)[-1]
    assert "across 4 jobs" in sweep.press("space")
    assert "across 1 of 4 jobs" in sweep.press("i")
    assert "across 4 jobs" in sweep.press("i")
    assert "across 2 of 4 jobs" in sweep.answer("/", "lr>0.001")


def test_runs_are_ranked_only_where_they_have_both_been(screen):
    screen.open(
        live=log_text(range(1, 152), lambda n: 4 - n / 100), done=log_text(range(1, 501), lambda n: 5 - n / 100)
    )
    assert "step 151" in screen.press("c")
    assert legend(screen) == ["1 ━ live.log ● 2.49", "2 ━ done.log ● 3.49"]
    assert "step 500" in screen.press("end")
    assert legend(screen) == ["1 ━ done.log ● 0", "━ live.log ● 2.49 at 151"]


def test_smoothing_changes_the_values_and_the_order(screen):
    steps = range(1, 202)
    screen.open(noisy=log_text(steps, lambda n: 3 - n % 2 + 0.5), calm=log_text(steps, lambda _: 2.8))
    screen.press("c")
    assert legend(screen) == ["1 ━ noisy.log ● 2.5", "2 ━ calm.log ● 2.8"]
    screen.press("s", "s")
    assert legend(screen)[0] == "1 ━ calm.log ● ≈2.8"
    assert float(legend(screen)[1].partition("≈")[2]) == pytest.approx(3, abs=0.05)


def test_epochs_are_not_mixed_with_steps_but_can_be_the_common_axis(screen):
    def stepped(level):
        return log_text(range(10, 1001, 10), lambda n: level - n / 1000, lambda n: f" | epoch {n / 100}")

    screen.open(a=stepped(4), b=stepped(5), e="".join(f"epoch {n} | loss {4.5 - n / 10}\n" for n in range(1, 11)))
    assert " step 1,000" in screen.press("c")
    assert legend(screen)[2] == "e.log ● by epoch"
    assert " epoch 10 " in screen.press("x")
    screen.answer("g", "5")
    assert legend(screen) == ["1 ━ a.log ● 3.5", "2 ━ e.log ● 4", "3 ━ b.log ● 4.5"]


def test_a_run_with_no_step_time_does_not_take_the_time_axis_from_the_others(screen):
    def timed(seconds):
        return log_text(range(1, 101), lambda n: 5 - n / 100, lambda _: f" | step_time {seconds}s")

    screen.open(slow=timed(6), fast=timed(3), untimed=log_text(range(1, 101)))
    assert "training time 5m" in screen.press("c", "x")
    assert legend(screen) == ["1 ━ fast.log ● 4", "2 ━ slow.log ● 4.5", "untimed.log ● no training time"]
    screen.answer("g", "2m")
    assert legend(screen)[0] == "1 ━ fast.log ● 4.6"


def test_no_two_runs_share_a_colour_and_the_opening_fall_is_left_out(screen):
    screen.open(**{f"r{n:02}": log_text(range(1, 60), lambda step, n=n: 2 + n / 100 + 9 / step**2) for n in range(12)})
    assert "start skipped" in screen.press("c")
    rows = zip(screen.grid.chars, screen.grid.styles, strict=True)
    colours = [styles[chars.index("━")].split()[0] for chars, styles in rows if "━" in chars]
    assert colours == [*HUES, *["border"] * 4]


def test_a_baseline_is_drawn_behind_the_run_and_is_ranked_with_the_runs(tmp_path):
    (old := tmp_path / "old.txt").write_text(log_text(range(1, 201), lambda n: 4 - n / 100))
    screen = Screen(tmp_path, settings=Settings().with_baseline(read_baseline(str(old), Settings())))
    screen.open(a=log_text(range(1, 101), lambda n: 5 - n / 100), b=log_text(range(1, 101), lambda n: 3 - n / 100))
    assert "loss 4  baseline 3 " in screen.press("1", "right", "m", "enter")
    assert any("hue2_faint" in row for row in screen.grid.styles)
    assert "step 100" in screen.press("c")
    assert [row for row in screen.rows() if "━" in row][1].split()[:3] == ["2", "━", "baseline"]
