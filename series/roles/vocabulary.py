"""The roles that a series can have, and the names that mean something to every stage."""

from __future__ import annotations

import re
from enum import Enum
from typing import NamedTuple

from ..patterns import lazy_regex

CANONICAL = ("loss", "val_loss", "grad_norm", "lr", "loss_scale", "step_time")

PHASES = ("forward", "backward", "compute", "comms", "optimizer", "data", "other")
# Each phase's share of the step in percent. All that a log gives have a point at the same steps.
PHASE_SERIES = {phase: f"timing/{phase}" for phase in PHASES}

LAYER = lazy_regex(r"(?:layers?|blocks?|\bh)[._/]?\d+|\.\d+(?=\.)", re.IGNORECASE)

UP, DOWN = 1, -1


class Role(Enum):
    """What a series is, in order of interest. The values are the names that users write in their settings."""

    LOSS = "loss"  # the training loss; where there is no total, each of its main terms
    REWARD = "reward"
    VAL_LOSS = "val_loss"
    RESULT = "result"  # an accuracy, an error rate or another score
    ENTROPY = "entropy"  # this and the next five exist only in reinforcement learning
    KL = "kl"
    LENGTH = "length"
    TIED_SHARE = "tied_share"  # of the groups of samples whose rewards are all equal, and so teach nothing
    REWARD_SPREAD = "reward_spread"  # the standard deviation within such groups
    CUT_OFF_SHARE = "cut_off_share"  # of the completions that reached the limit on length
    GRAD_NORM = "grad_norm"
    TERM = "loss_term"
    POLICY_LOSS = "policy_loss"
    OTHER = "other"
    SPEED = "speed"
    MEMORY = "memory"
    ECHO = "echo"  # another series again, from a line that counts differently: `lr (step)`
    TIMER = "timer"
    COUNTER = "counter"
    LAYER = "layer"
    PHASE = "phase"


# How well a name stands for its role. Only the series of the best tier that a run has are watched.
FIRST, SECOND, THIRD, LAST = range(4)
UNWATCHED = LAST + 1


class NameSense(NamedTuple):
    """All that a name tells."""

    role: Role
    good: int = 0  # UP, DOWN, or 0 where neither is better
    tier: int = FIRST
    validation: bool = False
    in_rl: Role | None = None  # its role instead, if the run is reinforcement learning
    without_total: Role | None = None  # its role instead, if the run is not, and has no total loss
    shows_rl: bool = False  # only reinforcement learning logs such a series
    hints_at_rl: str = ""  # two different hints show it as well: a score beside a rate of exploration
