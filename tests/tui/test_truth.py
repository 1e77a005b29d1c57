"""Every number and dot on screen agrees with `spiketail export`, on random logs with restarts."""

import csv
import io
import math
import random
import re
from collections import defaultdict

import numpy as np
import pytest
from spiketail.cli.main import main
from spiketail.series.formatting import number
from tui_screen import Screen, read_number

SEEDS = range(6)
NUMBER = r"(NaN|-?\d[\d,.]*(?:e[-+]?\d+)?)"


def random_log(seed, nans=True):
    """Attempts that go back to a checkpoint, with spikes and NaNs. Seed 0 is too long to be held point by point."""
    dice = random.Random(seed)
    every = 1 if seed == 0 else dice.choice([1, 1, 5, 20])
    size, lines, start = 10 ** dice.uniform(-2, 1), [], 1
    for _ in range(dice.randint(2, 4)):
        count = 12_000 if seed == 0 else dice.choice([12, 40, 300])
        for step in range(start * every, (start + count) * every, every):
            loss = size * (1 + 3 / (1 + step / 30 / every) + dice.gauss(0, 0.05)) * dice.choices([1, 4], [99, 1])[0]
            loss = math.nan if nans and dice.random() < 2 / count / 4 else loss
            lines.append(f"step {step} | loss {loss:.6g} | grad_norm {dice.lognormvariate(0, 0.3):.5g}\n")
            if step // every % max(count // 6, 5) == 0:
                lines.append(f"step {step} | val_loss {size * dice.uniform(1.2, 3):.5g}\n")
        start += count - dice.randint(3, count // 2)
    return "".join(lines)


class Exported:
    """The points of one log, as (segment, step, value) by metric."""

    def __init__(self, path, capsys):
        capsys.readouterr()
        assert main(["export", str(path)]) == 0
        self.points = defaultdict(list)
        for row in csv.DictReader(io.StringIO(capsys.readouterr().out)):
            self.points[row["metric"]].append((int(row["segment"]), int(row["step"]), float(row["value"])))

    def finite(self, name):
        return [value for _, _, value in self.points[name] if math.isfinite(value)]

    def surviving(self, name):
        """The value of each step, in the last attempt that ran it."""
        values = {}
        for _, step, value in self.points[name]:
            while values and next(reversed(values)) >= step:
                values.popitem()
            values[step] = value
        return values


@pytest.fixture(params=SEEDS)
def run(request, tmp_path, capsys):
    screen = Screen(tmp_path, size=[(80, 24), (160, 45), (120, 32)][request.param % 3])
    text = random_log(request.param)
    cut = random.Random(request.param).randrange(len(text))
    screen.open(run=text[:cut])
    screen.append("run", text[cut:])
    exported = Exported(tmp_path / "run.log", capsys)
    assert exported.points["loss"][-1][0] > 0, "the log has a restart"
    return screen, exported, random.Random(request.param)


def same(text, value):
    return math.isnan(value) if text == "NaN" else read_number(text) == pytest.approx(value, rel=1e-7)


def test_latest_values_minima_and_maxima(run):
    screen, exported, _ = run
    screen.size = (160, 45)
    screen.draw()
    latest, validation = (number(exported.points[name][-1][2]) for name in ("loss", "val_loss"))
    assert f" min {number(min(exported.finite('loss')))} " in screen.line(f" loss {latest}  val_loss {validation} ")
    screen.press("m")
    for name, points in exported.points.items():
        row = re.search(rf"^│.{name} .*? {NUMBER} .? +{NUMBER} +{NUMBER} │", screen.text, re.MULTILINE)
        values = exported.finite(name)
        assert row.groups() == (number(points[-1][2]), number(min(values)), number(max(values)))


def test_the_cursor_reads_logged_points_wherever_it_goes(run):
    screen, exported, dice = run
    screen.press("m", "enter")
    for _ in range(25):
        text = screen.press(dice.choice(["left", "left", "right", "+", "+", "-", "<", ">", "home", "end", "s", "y"]))
        cursor = int(read_number(re.match(r" step ([\d,]+)", text.splitlines()[1])[1]))
        readings = re.findall(rf" (loss|val_loss|grad_norm) {NUMBER}(?: at ([\d,]+))? ", text)
        assert readings
        for name, value, at in readings:
            step = int(read_number(at)) if at else cursor
            assert step <= cursor
            assert same(value, [logged for _, where, logged in exported.points[name] if where == step][-1]), text


def test_a_named_step_shows_its_value_in_the_last_attempt(run):
    screen, exported, dice = run
    screen.press("m", "enter")
    for step, value in dice.sample(list(exported.surviving("loss").items()), 6):
        assert same(re.search(rf"▸ loss {NUMBER} (?!at)", screen.answer("g", str(step)))[1], value), screen.text


def drawn_dots(screen):
    """The main chart's dots, as places from 0 to 1 across and values by its own labels; and one dot's size in each."""
    left, bottom = screen.find("└")
    lines = screen.text.splitlines()
    labels = [(y, read_number(found[1])) for y in range(bottom) if (found := re.search(r"(\S+)┤", lines[y]))]
    per_row = (labels[0][1] - labels[-1][1]) / (labels[-1][0] - labels[0][0])
    width, dots = screen.size[0] - 3 - left, []
    for y in range(bottom):
        for x, char in enumerate(screen.grid.chars[y][left + 1 :]):
            for bit, (dx, dy) in enumerate([(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]):
                if "⠀" < char <= "⣿" and (ord(char) - 0x2800) >> bit & 1:
                    value = labels[0][1] - (y - labels[0][0] + (dy - 1.5) / 4) * per_row
                    dots.append(((2 * x + dx) / (2 * width - 1), value))
    return dots, 1 / (2 * width - 1), per_row / 4


def test_the_dots_reach_the_logged_extremes_and_go_nowhere_else(run):
    screen, exported, _ = run
    screen.press("m", "down", "down", "enter", "o")
    assert "▸ grad_norm" in screen.text
    segments, steps, values = np.array(exported.points["grad_norm"]).T
    places = (steps - steps.min()) / np.ptp(steps)
    dots, dot_width, dot_height = drawn_dots(screen)
    heights = [value for _, value in dots]
    assert (min(heights), max(heights)) == pytest.approx((values.min(), values.max()), abs=1.01 * dot_height)

    # Each dot is on or beside a line between two points that one attempt logged in turn.
    joined = segments[1:] == segments[:-1]
    lows, highs = np.minimum(values[1:], values[:-1]), np.maximum(values[1:], values[:-1])
    for place, value in dots:
        near = joined & (places[:-1] <= place + 4 * dot_width) & (places[1:] >= place - 4 * dot_width)
        assert lows[near].min() - 1.6 * dot_height <= value <= highs[near].max() + 1.6 * dot_height


def test_no_line_joins_the_steps_that_two_attempts_lost(tmp_path):
    attempts = [range(1, 248), range(201, 448), range(401, 500)]
    screen = Screen(tmp_path)
    screen.open(
        run="".join(f"step {n} | loss {9 - 3 * k + n / 500}\n" for k, steps in enumerate(attempts) for n in steps)
    )
    screen.press("m", "enter", "o")
    dots, _, dot_height = drawn_dots(screen)
    assert all(min(abs(value - place - level) for level in (9, 6, 3)) < 2 * dot_height for place, value in dots)


@pytest.mark.parametrize("seed", range(1, 4))
def test_compare_ranks_the_runs_that_reach_the_cursor_by_their_values_there(tmp_path, capsys, seed):
    screen, dice = Screen(tmp_path, size=(160, 45)), random.Random(seed)
    screen.open(**{f"run{n}": random_log(10 * seed + n, nans=False) for n in range(4)})
    runs = {f"run{n}": Exported(tmp_path / f"run{n}.log", capsys).surviving("loss") for n in range(4)}
    screen.press("c")
    for step in [dice.choice(list(values)) for values in runs.values()]:
        text = screen.answer("g", str(step))
        rows = re.findall(rf"^│. *(\d*) +━ +(run\d)\.log +\S +(≈?){NUMBER}(?: +at ([\d,]+))?", text, re.MULTILINE)
        assert len(rows) == 4
        for rank, name, rough, value, at in rows:
            steps, values = list(runs[name]), list(runs[name].values())
            assert bool(rank) == (not at) == (steps[0] <= step <= steps[-1])
            if at:
                assert value == number(runs[name][read_number(at)])
            elif rough:
                around = values[max(np.searchsorted(steps, step) - 8, 0) :][:16]
                assert step not in steps
                assert 0.999 * min(around) <= read_number(value) <= 1.001 * max(around)
            else:
                assert value == number(runs[name][step])
        ranked = [read_number(value) for rank, _, _, value, _ in rows if rank]
        assert ranked == sorted(ranked)
