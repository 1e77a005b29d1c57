"""Lay incidents of known shape and size on generated healthy curves, and count how many go red.

    python -m benchmarks.recall

It prints a Markdown table, with a column for each level of noise. The curves are seeded, so the figures repeat.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from spiketail.detectors import AlertSettings
from spiketail.detectors.kinds.loss_rise import LossRise
from spiketail.series import Batch, Floats, Points

POINTS = 1000
CURVES = 50  # to a cell of the table
NOISES = (0.005, 0.03, 0.1, 0.3)  # the standard deviation of a point, as a log ratio

# Given the points since an incident began, each says how much of its full size it has.
Shape = Callable[[Floats], Floats]
SHAPES: dict[str, Shape] = {
    "one point": lambda age: 1.0 * (age == 0),
    "spike with a tail of 10": lambda age: np.exp(-age / 10),
    "hump of 50": lambda age: np.sin(np.pi * np.minimum(age / 50, 1)) ** 2,
    "lasting step": np.ones_like,
    "climb over 400": lambda age: np.minimum(age / 400, 1),
}
INCIDENTS = [
    ("one point", 3),
    ("one point", 20),
    ("spike with a tail of 10", 1.7),
    ("spike with a tail of 10", 5),
    ("hump of 50", 1.5),
    ("hump of 50", 3),
    ("lasting step", 1.1),
    ("lasting step", 1.3),
    ("lasting step", 2),
    ("climb over 400", 1.3),
    ("climb over 400", 3),
]


def healthy(noise: float, rng: np.random.Generator) -> Floats:
    """A steep fall and a long slow one, with noise that has heavier tails than a Gaussian."""
    trend = 2 + 9 / (1 + np.arange(POINTS) / rng.uniform(3, 30))
    return trend * np.exp(noise * rng.standard_t(8, POINTS) / np.sqrt(8 / 6))


def red_steps(loss: Floats) -> list[int]:
    steps = np.arange(len(loss))
    detector = LossRise(AlertSettings(), "loss", -1)
    detector.feed(Batch({"loss": Points(steps, loss, steps + 1)}))
    return sorted(alert.raised_step or 0 for alert in detector.kept() if alert.severity == "critical")


def recall(shape: Shape, ratio: float, noise: float) -> str:
    """The share of such incidents that go red, and the median number of points that it takes."""
    rng, delays = np.random.default_rng(0), []
    for _ in range(CURVES):
        loss, start = healthy(noise, rng), int(rng.integers(200, 550))
        without = set(red_steps(loss))  # an alert that the healthy curve raises too has found nothing
        loss[start:] *= ratio ** shape(np.arange(float(POINTS - start)))
        delays += [step - start for step in red_steps(loss) if step not in without][:1]
    return f"{len(delays) / CURVES:.0%} ({np.median(delays):.0f})" if delays else "0%"


def false_alarms(noise: float) -> str:
    rng = np.random.default_rng(1)
    return f"{np.mean([bool(red_steps(healthy(noise, rng))) for _ in range(4 * CURVES)]):.1%}"


def main() -> None:
    rows = [["Incident", *(f"Noise {noise:.1%}" for noise in NOISES)], ["---"] * (1 + len(NOISES))]
    for name, ratio in INCIDENTS:
        rows.append([f"{name}, {ratio}x", *(recall(SHAPES[name], ratio, noise) for noise in NOISES)])
    rows.append(["none", *map(false_alarms, NOISES)])
    for row in rows:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
