import re

import pytest
from following import TIME_LIMIT, steps
from tui_screen import Screen, healthy_loss, jump_at, log_text


@pytest.fixture
def screen(tmp_path):
    return Screen(tmp_path)


def sweep(screen, count):
    return screen.open(
        **{f"run{n:03}": log_text(range(1, 31), lambda step, n=n: 100 - n / 4 - step / 10) for n in range(count)}
    )


def listed(screen):
    return re.findall(r"^│.{1,8}[○●✖▲✔?] +(\S+)\.log", screen.text, re.MULTILINE)


def test_the_table_puts_the_worst_first_and_enter_opens_it(screen):
    screen.open(good=log_text(range(1, 300)), bad=log_text(range(1, 300), jump_at(220)))
    assert listed(screen) == ["bad", "good"]
    assert "at 220" in screen.line("bad.log   running")
    assert "2 jobs" not in screen.press("enter")
    assert "tab" in screen.style("bad.log")
    assert "2 jobs" in screen.press("escape")


def test_digits_brackets_and_clicks_change_tab(screen):
    sweep(screen, 3)
    for keys, name in [
        ("2", "run001"),
        ("]", "run002"),
        ("]", "Jobs"),
        ("[[", "run001"),
        ("9", "run001"),
        ("0", "Jobs"),
    ]:
        screen.press(*keys)
        assert "tab" in screen.style(name)
    screen.click("run002")
    assert "tab" in screen.style("run002")


def test_two_hundred_jobs_scroll_and_filter(screen):
    assert "200 jobs" in sweep(screen, 200)
    screen.press("end")
    assert listed(screen)[-1] == "run199"
    screen.press("/", *"n12")
    assert listed(screen) == [f"run12{n}" for n in range(10)]
    screen.press("enter", "down", "enter")
    assert "122 ● run121.log" in screen.text.splitlines()[0]
    screen.press("0", "escape")
    assert "/n12" not in screen.text


def test_trouble_in_a_tab_out_of_view_shows_in_the_bar(screen):
    sweep(screen, 30)
    screen.press("1")
    screen.append("run029", "step 31 | loss nan | grad_norm nan\n")
    assert re.search(r"✖ \d+›$", screen.text.splitlines()[0])


def test_the_selection_stays_on_its_job_when_the_order_changes(screen):
    sweep(screen, 3)
    screen.press("down")
    screen.append("run002", "step 31 | loss nan | grad_norm nan\n")
    assert listed(screen)[0] == "run002"
    assert "run001" in screen.line("│▸")


def test_jobs_are_opened_and_closed_without_restarting(screen, tmp_path):
    screen.open(first=log_text(range(1, 20)))
    (tmp_path / "second.log").write_text(log_text(range(1, 77)))
    assert "step 76" in screen.answer("O", str(tmp_path / "second.log"))
    assert "second.log" not in screen.press("m", "X")
    assert "step 19" in screen.text
    assert "No jobs yet" in screen.press("X")


def test_compare_shows_the_marked_jobs_at_the_cursor(screen):
    sweep(screen, 3)
    text = screen.press("space", "down", "space", "c")
    assert "loss across 2 jobs" in text
    assert re.findall(r"━ +(\S+)\.log +● +(\S+)", text) == [("run002", "96.5"), ("run000", "97")]
    assert re.findall(r"━ +(\S+)\.log +● +(\S+)", screen.press("home")) == [("run002", "99.4"), ("run000", "99.9")]
    assert "grad_norm across" in screen.press("tab")


def test_compare_holds_a_sweep_of_27(tmp_path):
    screen = Screen(tmp_path, size=(80, 24))
    sweep(screen, 27)
    assert "across 27 jobs" in screen.press("c")
    assert re.search(r"▸ 1 +━ +run026.log +● +90.5 ", screen.text)
    screen.press(*["down"] * 26)
    assert re.search(r"▸27 +━ +run000.log +● +97 ", screen.text)
    assert "run026" in screen.text, "the leader stays in view"
    screen.press("enter")
    assert "tab" in screen.style("run000")


def test_long_names_are_cut_down_to_what_tells_them_apart(screen):
    screen.size = (70, 24)
    screen.open(**{f"pretrain-llama-lr{rate}-cosine-warmup2000": log_text(range(9)) for rate in ("1e-4", "3e-4")})
    assert re.findall(r"[●?] +(\S+) +running", screen.text) == ["lr1e-4", "lr3e-4"]


def test_compare_by_tokens_matches_jobs_with_different_batches(screen):
    screen.open(
        small=log_text(range(1, 41), extra=lambda n: f" | tokens {n * 1000}"),
        large=log_text(range(1, 41), extra=lambda n: f" | tokens {n * 4000}"),
    )
    assert "tokens 20k" in screen.press("c", "x", "g", *"20k", "enter")
    assert f"{healthy_loss(20):.4g}" in screen.line("━  small")
    assert f"{healthy_loss(5):.4g}" in screen.line("━  large")


def test_a_long_value_is_not_cut_in_the_table(tmp_path):
    screen = Screen(tmp_path, size=(80, 24))
    screen.open(a=log_text(range(1, 9)), b=log_text(range(1, 9), lambda _: -3.51e-10))
    assert "-3.51e-10" in screen.rows()[1] + screen.rows()[2]


def test_the_notice_of_a_mistyped_target_can_be_hidden(tmp_path):
    screen = Screen(tmp_path, size=(250, 24))
    screen.open(a=log_text(range(1, 9)))
    screen.monitor.open(str(tmp_path / "nope*"))
    assert "nothing matches" in screen.draw()
    assert "nothing matches" not in screen.press("escape")


def test_a_job_is_reached_by_its_number_or_name(screen):
    sweep(screen, 13)
    screen.answer("J", "12")
    assert "tab" in screen.style("run011")
    screen.answer("J", "n004")
    assert "tab" in screen.style("run004")


def test_n_goes_on_to_the_open_alerts_of_other_jobs(screen):
    steps = range(1, 300)
    screen.open(a=log_text(steps, jump_at(220)), b=log_text(steps), c=log_text(steps, jump_at(240)))
    assert "at step 240" in screen.press("2", "n").splitlines()[1]
    assert "tab" in screen.style("c.log")
    assert "at step 220" in screen.press("n").splitlines()[1]


def test_at_80_columns_the_cause_of_a_failure_is_whole_and_compare_is_offered(tmp_path):
    screen = Screen(tmp_path, size=(80, 24))
    name = "a-long-name-for-a-pretraining-run"
    screen.open(**{name: steps(1, 11_000) + TIME_LIMIT, "other": steps(1, 50)})
    assert "time limit at 11,000" in screen.rows()[1]
    assert "c compare" in screen.text.splitlines()[-1]
    assert "c compare" in screen.press("2").splitlines()[-1]
