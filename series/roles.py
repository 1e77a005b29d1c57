"""Series names that mean something to every stage."""

import re
from functools import lru_cache

CANONICAL = ("loss", "val_loss", "grad_norm", "lr", "loss_scale", "step_time")

PHASES = ("forward", "backward", "compute", "comms", "optimizer", "data", "other")
# Each phase's share of the step in percent. All that a log gives have a point at the same steps.
PHASE_SERIES = {phase: f"timing/{phase}" for phase in PHASES}

_LOSS = re.compile(r"loss(?:es)?(?![a-z])|cross.?entropy", re.IGNORECASE)
_ABOUT_A_LOSS = re.compile(
    r"scal(?:e|er|ing)|weight(?!ed)|coef|ratio(?!n)|best|lowest|(?<![a-z])min(?![a-z])|time|ppl|mask$|tokens"
    r"|alpha|gamma|lambda|_beta$|num_classes|thresh",
    re.IGNORECASE,
)


@lru_cache(maxsize=1 << 14)
def is_loss(name: str) -> bool:
    """Whether a series is a loss of any name, such as `lm loss`, `loss_cls` or `eval/CrossEntropyLoss`."""
    return bool(_LOSS.search(name)) and not _ABOUT_A_LOSS.search(name)
