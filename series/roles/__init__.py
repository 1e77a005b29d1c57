"""The one classifier of series names: what each series is, which way is good, and which matter most."""

from .names import counts_tokens, is_accuracy, is_adversarial, is_critic, is_loss, is_measure, sense
from .order import ranked, varies, worth_a_chart
from .overrides import NO_OVERRIDES, Overrides, load_overrides, matches
from .run import Roles, classify
from .vocabulary import CANONICAL, LAYER, PHASE_SERIES, PHASES, Role

__all__ = [
    "CANONICAL",
    "LAYER",
    "NO_OVERRIDES",
    "PHASES",
    "PHASE_SERIES",
    "Overrides",
    "Role",
    "Roles",
    "classify",
    "counts_tokens",
    "is_accuracy",
    "is_adversarial",
    "is_critic",
    "is_loss",
    "is_measure",
    "load_overrides",
    "matches",
    "ranked",
    "sense",
    "varies",
    "worth_a_chart",
]
