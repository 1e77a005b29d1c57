import gc
import random
import weakref
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from rich.cells import cell_len
from spiketail.tui.grid.area import Grid
from spiketail.tui.workspace import KEY_GROUPS
from tui_screen import Screen, jump_at, log_text

AWKWARD = {
    "empty": "",
    "one": log_text([1]),
    "nan": log_text(range(40), lambda n: float("nan")),
    "huge": log_text(range(60), lambda n: [3, 1e15, -1.7e308, 1.7e308, float("inf"), 5e-324][n // 10]),
    "constant": log_text(range(40), lambda n: 1e15, lambda n: " | step_time 0s | tokens 5 | loss_scale 0"),
    "far": log_text(range(2**62, 2**62 + 30)),
    "restarts": "".join(
        log_text(range(n, 150), jump_at(100), lambda n: f" | step_time 2s | tokens {n}") for n in (1, 60, 20)
    ),
    "[bold]\x1b[2J\x1b]0;x\x07日本語[": "[/path] [@click=app.quit]\x1b[2J\x07 日本語 e\u0301 👩\u200d🔬\u202e\n" * 3
    + "".join(f'{{"step": {n}, "loss": {3 + 50 * (n > 30)}, "[/x]\\u001b[2J日本語": {n}}}\n' for n in range(40))
    + "Traceback (most recent call last):\nValueError: [/red]\x1b[31m\x9b2J\n",
    "cluster": "Namespace(lr=0.1, name='[b]\\x1b[2J', clip=nan)\n"
    + "".join(f"2026-01-02 03:{n:02}:00 step {n % 35} | loss {3 - n / 50} | epoch {n / 9}\n" for n in range(60))
    + "srun: error: gpu1: task 1: Killed\nsrun: error: gpu0: task 0: Exited with exit code 1\n",
    "validated": "Namespace(lr=1e-300, name='', clip=inf)\n"
    + "".join(f"epoch {n} | loss {n % 3} | val_loss {n % 4} | val_acc {n / 20}\n" for n in range(20)),
    "timers": "".join(
        f"iteration {n}/ 50 | lm loss: 2.0 |\ntime (ms) | forward: {n % 3} | backward: {n % 2} | optimizer: 0\n"
        for n in range(20)
    ),
}
NAMES = sorted({name for group in KEY_GROUPS for key in group.keys for name in key.arguments} - {"O", "X"})
ANSWERS = [
    "",
    "3",
    "1e300",
    "-1e300..1e300",
    "0..1e-320",
    "..-5",
    "lr<1",
    "loss",
    "/(.*)?/",
    "!e",
    "[\x1b[2J",
    "9" * 400,
]
SIZES = [(0, 0), (1, 1), (30, 8), (31, 9), (45, 12), (80, 24), (80, 24), (33, 60), (200, 9), (160, 45)]


@pytest.mark.parametrize("seed", range(4))
def test_no_keys_clicks_or_sizes_crash_it_or_let_a_control_code_through(tmp_path, seed):
    walk(tmp_path, seed, steps=150)


def test_writing_over_half_of_a_wide_character_keeps_the_row_aligned():
    grid = Grid(8, 1)
    grid.area.write(0, 0, "日本語語語")
    grid.area.write(1, 0, "ab")
    assert grid.text() == " ab 語 …"


def state_of(value):
    """A copy of the screen's own mutable objects, down to whatever is frozen or belongs to the monitor."""
    if isinstance(value, list | set):
        return [state_of(item) for item in value]
    if isinstance(value, dict):
        return {key: state_of(item) for key, item in value.items()}
    if type(value).__module__.startswith(("spiketail.tui.views", "spiketail.tui.grid.scrolling")):
        return state_of(getattr(value, "__dict__", {}))
    return id(value)


def check_that_drawing_only_draws(screen):
    def from_memory(*query, refine):
        assert not refine
        return trace(*query, refine=False)

    trace, before, grid = screen.monitor.trace, state_of(vars(screen.workspace)), Grid(*screen.size, screen.ascii_only)
    # The monitor is swapped for one that has no way to start a read.
    with patch.object(screen.session, "monitor", SimpleNamespace(trace=from_memory, clock=screen.monitor.clock)):
        screen.workspace.draw(grid.area)
    assert state_of(vars(screen.workspace)) == before
    assert grid.text() == screen.text


def walk(folder, seed, steps):
    dice = random.Random(seed)
    screen = Screen(folder, ascii_only=seed % 4 == 3)
    screen.open(**AWKWARD)
    for _ in range(steps):
        roll = dice.random()
        if screen.session.prompt:
            screen.session.prompt.edit(dice.choice(ANSWERS))
            screen.press(dice.choice(["enter", "enter", "escape"]))
        elif roll < 0.06:
            screen.size = dice.choice(SIZES)
        elif roll < 0.12:
            screen.workspace.click(*(dice.randrange(side + 1) for side in screen.size))
        elif roll < 0.14:
            screen.append(dice.choice(list(AWKWARD)), dice.choice([log_text([dice.randrange(99)]), "step 99 | loss 3"]))
        elif roll < 0.143:
            screen.press("X")
        elif roll < 0.3:
            screen.press("enter")
        else:
            screen.press(dice.choice(NAMES))
        text = screen.draw()
        assert text.replace("\n", "").isprintable()
        assert text.isascii() or not screen.ascii_only
        assert all(cell_len("".join(row)) == screen.size[0] for row in screen.grid.chars)
        if "Too small" not in text and min(screen.size) > 1:
            check_that_drawing_only_draws(screen)


def test_an_old_frame_is_freed_without_a_collection(tmp_path):
    screen = Screen(tmp_path)
    screen.open(run=log_text(range(1, 200)))
    old = weakref.ref(screen.grid)
    gc.disable()
    try:
        screen.append("run", log_text([200]))
        assert old() is None
    finally:
        gc.enable()
