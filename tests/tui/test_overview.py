import json
import re
from importlib.resources import files

import pytest
from msgspec.structs import replace
from tui_screen import Screen, healthy_loss, jump_at, log_text


def sample(name):
    return files("spiketail.sample_logs").joinpath(f"{name}.log").read_text()


@pytest.fixture
def screen(tmp_path):
    return Screen(tmp_path)


def test_a_healthy_job_shows_its_step_loss_and_metrics_and_no_banner(screen):
    text = screen.open(run=log_text(range(1, 201)))
    assert "step 200" in text
    assert f"loss {healthy_loss(200):.4g}" in text
    assert "1.04" in screen.line("│ grad_norm")
    assert "● Nothing looks wrong in loss and grad_norm." in text
    assert "✖" not in text
    assert "alerts" not in text


def test_appending_moves_the_chart_and_a_jump_raises_the_banner(screen):
    screen.open(run=log_text(range(1, 201)))
    assert "step 210" in screen.append("run", log_text(range(201, 211)))
    assert "● run.log" in screen.text
    screen.append("run", log_text(range(211, 260), jump_at(220)))
    assert "✖ LOSS" in screen.line("at step 220")
    assert "alarm" in screen.style("at step 220")
    assert "✖ run.log" in screen.text


def test_enter_leads_from_the_banner_to_the_alert_and_L_to_its_line(screen):
    screen.open(run=log_text(range(1, 300), jump_at(220)))
    assert "at step 220 · critical, open" in screen.press("enter")
    assert "220▸step 220 | loss" in screen.text
    assert "line 220 of 299" in screen.press("L")
    assert "enter: details" in screen.press("escape", "escape")


def test_acknowledging_takes_the_banner_down_but_not_the_mark(screen):
    screen.open(run=log_text(range(1, 300), jump_at(220)))
    text = screen.press("enter", "a", "escape")
    assert "✖ LOSS" not in text
    assert "acknowledged" in text
    assert "✖ run.log" in text
    assert "✖ LOSS" in screen.press("n", "a", "escape")


def test_an_alert_is_written_as_text(screen):
    screen.open(run=log_text(range(1, 300), jump_at(220)))
    screen.press("enter", "w")
    assert screen.saved["txt"] == screen.clipboard
    assert "at step 220 (critical, open)" in screen.clipboard
    assert "220  step 220 | loss" in screen.clipboard


def test_one_blow_up_is_one_banner_line_and_one_alert_to_walk_through(screen):
    text = screen.open(run=log_text(range(1, 500), lambda n: float("nan") if n >= 450 else jump_at(220)(n)))
    assert text.splitlines()[1].startswith(" ✖ NON-FINITE LOSS at step 450")
    assert re.match(r" +Began with loss \w+ at step 220", text.splitlines()[2])
    assert "alerts 1 open" in text
    assert re.search(r"at step 450.*1 of 1", screen.press("n").splitlines()[1])
    assert "at step 220" in screen.press("left").splitlines()[1]


def test_n_walks_through_the_incidents(screen):
    screen.open(run=log_text(range(1, 900), lambda n: healthy_loss(n) + 9 * (220 <= n < 230 or n >= 700)))
    assert "at step 700" in screen.press("n").splitlines()[1]
    assert "at step 220" in screen.press("n").splitlines()[1]
    assert "at step 700" in screen.press("N").splitlines()[1]


def test_the_alert_names_the_checkpoint_to_return_to(screen):
    screen.open(run=sample("neox-scale-collapse"))
    step = screen.session.snapshot.jobs[0].diagnosis.rollback.step
    assert f"Roll back to step {step:,}" in screen.text
    screen.press("enter")
    assert f"step {step:,}" in screen.line("Roll back to")


def test_loss_scale_has_a_log2_axis_and_a_drill_down(screen):
    screen.open(run=sample("neox-scale-collapse"))
    assert "skipped" in screen.line("loss scale 2^0")
    text = screen.click("loss scale 2^0")
    assert "loss_scale 1 " in text
    assert "2^0┤" in text
    assert "×" in screen.line("└─")


def test_overflows_with_no_step_are_still_marked(screen):
    line = "[deepspeed] OVERFLOW! Rank 0 Skipping step. Attempted loss scale: {}, reducing to {}\n"
    screen.open(run="".join(line.format(2**n, 2 ** (n - 1)) for n in (20, 19, 18)))
    assert "3 skipped" in screen.line("loss scale 2^17")
    assert screen.line("└").count("×") >= 2


def test_the_split_of_the_step_and_its_history(screen):
    screen.open(run=sample("neox-comms-slowdown"))
    timing = screen.session.snapshot.jobs[0].timing
    assert f"{timing['comms']:.0f}%" in screen.line("▒ comms")
    assert f"comms {timing['comms']:.0f}%" in screen.press("t")
    assert "comms 8%" in screen.press("home")
    rows = [line for line in screen.text.splitlines() if "▒" in line[12:] and "%" not in line]
    assert sum(row[-8] == "▒" for row in rows) > 2 * sum(row[20] == "▒" for row in rows)


def test_arrows_and_tab_move_the_focus(screen):
    screen.size = (80, 12)
    screen.open(run=log_text(range(1, 50), extra=lambda n: f" | lr {n}e-5"))
    assert "▸ loss" in screen.text
    assert "▸grad_norm" in screen.press("right")
    assert "▸ lr 0.00049 " in screen.press("down", "enter")
    assert "▸ loss" in screen.press("escape", "shift+tab")


def test_a_log_with_no_metrics_says_so_and_shows_its_tail(screen):
    text = screen.open(run="compiling\nlinking [/usr/lib]\n")
    assert "No metrics found" in text
    assert "linking [/usr/lib]" in text
    assert "line 2 of 2" in screen.press("enter")


def test_a_binary_file_spoils_only_its_own_tab(screen, tmp_path):
    (tmp_path / "weights.bin").write_bytes(bytes(range(256)) * 20)
    screen.monitor.open(str(tmp_path / "weights.bin"))
    screen.open(run=log_text(range(1, 50)))
    assert "binary" in screen.press("1")
    assert "step 49" in screen.press("2")
    assert "binary" not in screen.text


def test_a_job_is_never_green_while_its_history_is_checked(screen):
    screen.open(run=log_text(range(1, 50)))
    snapshot = screen.monitor.snapshot
    assert "good" in screen.style("●")
    screen.paint(replace(snapshot, jobs=(replace(snapshot.jobs[0], loading=0.25),)))
    assert "25%" in screen.line("checking history")
    assert not any("good" in style for row in screen.grid.styles for style in row)


def test_a_narrow_chart_still_says_what_its_axis_counts(tmp_path):
    rows = (f"{{'loss': {0.9 - n / 777}, 'rewards/accuracies': 0.{n}, 'epoch': 0.{n}}}\n" for n in range(1, 10))
    assert "by report" in Screen(tmp_path, size=(80, 24)).open(run="".join(rows))


def titles(screen):
    return re.findall(r"╭. (?!alerts)([\w/]+) ", screen.text)


def json_lines(**series):
    return "".join(json.dumps({"step": n} | {k: f(n) for k, f in series.items()}) + "\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("names", "panels"),
    [
        ("loss kl completions/mean_length entropy reward", "reward metrics loss entropy kl mean_length"),
        ("lr loss val_accuracy", "loss val_accuracy metrics"),
        ("lr box_loss cls_loss", "box_loss cls_loss metrics"),
    ],
)
def test_each_kind_of_run_leads_with_what_matters_to_it(tmp_path, names, panels):
    screen = Screen(tmp_path, size=(80, 24))
    screen.open(run=json_lines(**dict.fromkeys(names.split(), lambda n: 0.5 + n % 5 / 100)))
    assert " ".join(titles(screen)) == panels


def test_a_run_that_could_not_be_checked_is_not_green_and_says_why(screen):
    screen.open(run=log_text(range(1, 4)))
    assert " 1 ? run.log" in screen.text
    assert screen.session.snapshot.jobs[0].verdict.sentence[:60] in screen.text
    assert not any("good" in style for row in screen.grid.styles for style in row)


def test_a_half_written_number_is_marked_and_is_no_minimum(screen):
    text = screen.open(run=log_text(range(1, 50), lambda _: 3.25) + "step 50 | loss 3")
    assert ("loss 3…" in text, "min 3.25" in text) == (True, True)


def test_a_long_note_is_shown_whole(tmp_path):
    screen = Screen(tmp_path, size=(80, 24))
    screen.open(run=log_text(range(1, 50)))
    assert "version_0/metrics.csv" in screen.suppose(notes=("these words go on " * 5 + "to version_0/metrics.csv",))


def test_a_checkpoints_path_is_broken_only_at_a_slash_and_can_be_copied(tmp_path):
    screen, path = Screen(tmp_path, size=(80, 40)), "/scratch/" + "an-experiment-folder/" * 4 + "checkpoint-200"
    screen.open(
        run=log_text(range(1, 201)) + f"Saving checkpoint to {path}\n" + log_text(range(201, 300), jump_at(250))
    )
    screen.press("enter", "C")
    assert screen.clipboard == path
    assert "an-experiment-folder/checkpoint-200" in screen.rows()
