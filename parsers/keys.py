"""What parsing needs to know of a field's name: is it a counter, a canonical series, a timer or a setting?

What a series says about a run's health is decided later, by `series.roles`.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from ..series.patterns import lazy_regex
from ..series.roles import Role, is_loss, is_measure
from ..series.roles.names import sense
from ..series.roles.words import TRAIN, VALIDATION, words

PHASES = TRAIN | VALIDATION

# How well a key fits a canonical name: "loss", "total loss", "running loss", "mlm loss", "loss_mlm".
PLAIN, QUALIFIED, AVERAGED, COMPONENT, TERM = 50, 40, 30, 10, 5
SHARED = 1000  # joins the canonical series, whichever key feeds it

# Where a line has several step counters, the one of the lowest order is its step.
GLOBAL, STEP, ITERATION, BATCH, INDEX = range(5)

_NUMBERED = r"(?: (?:num|number|no|nr|id|idx|index|count|cnt))?"
_STEP_KEYS = {
    GLOBAL: r"(?:(?:trainer )?global|glob|total|tot|optimizer|optim|opt) ?(?:step|iter|iteration|it|batch)"
    r"|global (?:steps|iters)|(?:num|number) (?:of )?updates|current steps?|gstep"
    r"|(?:time |misc )?total (?:num |env )?timesteps|(?:num |n )?timesteps(?: total| so far)?|(?:total )?env steps",
    STEP: rf"(?:n |update |grad |gradient )?step{_NUMBERED}",
    ITERATION: rf"(?:n |i )?(?:iter|iteration|itr|itrs|ite?){_NUMBERED}|niter|steps|iters|iterations|updates?|up",
    BATCH: rf"(?:mini ?|i )?batch{_NUMBERED}|batches|(?:episode|frame){_NUMBERED}|batch i"
    r"|^(?:epoch|batch|inner) (?:step|iter)|(?:step|iter|batch) in epoch",
}
_COUNTER = lazy_regex(
    r"(?:^| )(?:"
    + "|".join(f"(?P<step{order}>{pattern})" for order, pattern in _STEP_KEYS.items())
    + rf"|(?P<epoch>(?:i )?epoch{_NUMBERED}|epochs|ep|^pass(?: id)?)|(?P<rank>(?:local |global )?rank))$"
)
_INDEX = lazy_regex(r"i|idx|index|timestep")
_TOTAL = lazy_regex(r"(?:total|max|num) (?:steps|iters|iterations)")
_DEVICE = lazy_regex(r"(?:gpu|cuda|process|proc|worker)(?: id| index)?")
_PLURAL = ("steps", "iters", "iterations", "epochs", "batches")
# Before a counter's word, these make it a setting or a rate: "warmup step", "time per step".
_NOT_A_COUNTER = {"per", "micro", "every", "accumulation", "warmup", "max", "min", "num", "n", "start", "save", "log"}
_NOT_A_COUNTER |= {"logging", "best", "last", "total", "time", "skipped", "decay", "loss", "local", "lora"}
_BEFORE_A_COUNTER = ([], ["current"], ["cur"], ["curr"])

# Words that leave "loss" the whole loss of one step.
_FILLER = {"value", "current", "cur", "curr", "step", "batch", "iter", "iteration", "the", "metrics", "metric", "set"}
_FILLER |= {"is", "minibatch", "mini", "main", "on", "for", "of", "in", "this", "dataset", "now", "instant", "raw"}
_FILLER |= {"at", "sample", "token", "example", "finetune", "finetuning", "pretrain", "pretraining", "trainer", "stats"}
_WHOLE_LOSS = {"total", "tot", "all", "overall", "lm", "ce", "reduced", "global", "cross", "entropy", "sum", "combined"}
_WHOLE_LOSS |= {"whole", "full", "joint"}
_AVERAGE = {"avg", "average", "averaged", "ave", "aver", "avr", "mean", "running", "smooth", "smoothed", "ema", "epoch"}
_AVERAGE |= {"moving", "over", "last", "per", "steps", "batches", "m", "so", "far", "cumulative", "cum", "recent"}
# Terms that hover round zero or only steer the real objective: as "the loss" they would raise false alarms.
_SIDE_TERMS = {"pg", "policy", "value", "vf", "actor", "critic", "kl", "aux", "moe", "z", "entropy", "d", "g", "disc"}
_SIDE_TERMS |= {"gen", "discriminator", "generator", "reg", "balancing", "final", "initial", "min", "max"}
_SIDE_TERMS |= {"act", "pi", "surrogate"}
_MOST_WORDS_IN_A_TERM = 3
_LOSS_SETTING = lazy_regex(r"\b(?:type|fn|name|mode|interval|every|factor|eps|temperature|smoothing|start)\b|\bw$")
# Names for the loss that also have other meanings, such as a time.
_OTHER_NAME_FOR_LOSS = lazy_regex(
    r"(?:(?:avg|average|mean|total|batch|current) )?(?P<word>cost|objective)(?: value)?|(?:l )?total|l"
)

_STEP = r"(?:step|iter|iteration|batch|it|update)"
_CANONICAL_KEYS = [
    ("lr", PLAIN, r"(?:current |curr? )?(?:lr|learning ?rate)(?: now)?"),
    ("lr", QUALIFIED, r"(?:lr|learning rate) (?:group ?0|0)|(?:last|base) lr|optim0 lr0"),
    ("lr", QUALIFIED, r"lr (?:\w+ )?(?:adam|sgd|lion|lamb|ada|rms|muon)[\w ]*"),
    ("grad_norm", PLAIN, r"(?:total |global )?(?:grad(?:ient)?s? ?(?:l2 |2 )?norm|g ?norm)(?: total| global| l2)?"),
    ("grad_norm", PLAIN, r"l2 norm grad global|grdn"),
    ("grad_norm", QUALIFIED, r"(?:total )?norm|gn|grad(?: l2)?"),
    ("grad_norm", QUALIFIED, r"(?:avg |mean )?grad norm(?: (?:before|pre) ?clip\w*| unclipped| raw)?"),
    ("loss_scale", PLAIN, r"(?:amp |grad |current )?loss ?scaler?|(?:amp|grad|scaler) scale"),
    ("step_time", PLAIN, rf"(?:elapsed )?(?:time|timing) (?:per )?{_STEP}|{_STEP} (?:time|timing|duration|dt)|dt"),
    (
        "step_time",
        QUALIFIED,
        rf"(?:(?:avg|average|mean|current|per) )?(?:{_STEP} (?:time|cost|t)|time (?:per )?{_STEP})",
    ),
    ("step_time", PLAIN, rf"(?:s|sec|secs|seconds|[muµ]s) (?:per )?{_STEP}"),
    ("step_time", QUALIFIED, r"time|total step time"),
]
_CANONICAL = lazy_regex("|".join(f"({pattern})" for _, _, pattern in _CANONICAL_KEYS))
_GROUPING = {"optim", "optimizer", "opt", "actor", "perf", "throughput", "trainer", "stats", "charts", "in"}
_UNITS = {"s": 0, "sec": 0, "secs": 0, "second": 0, "seconds": 0, "ms": -3, "msec": -3, "us": -6, "µs": -6}
_TIMERS = {
    "data": r"data( ?load(ing|er)?)?|load(ing)?|(avg )?(data|reader) cost|data t",
    "forward": r"forward|fwd",
    "backward": r"backward|bwd",
    "optimizer": r"(optimizer|optim|opt)( step)?",
    "comms": r"comms?|communication|all ?reduce",
}
_TIMER = lazy_regex("|".join(f"(?P<{phase}>(time )?({pattern})( time)?)" for phase, pattern in _TIMERS.items()))
# A time of no part of the work. It may be an epoch's or, which measures nothing, the time since the start.
_ANY_TIME = lazy_regex(
    r"(?:(?:time|elapsed|total|tot|used?|spent|taken|passed|cost|wall|clock|run|running|duration|(?:wall|run)time"
    r"|t|s|sec|secs|seconds|ms|m|min|mins|minutes|h|hours)(?: |$))+"
)
_WORDS_FOR_TIME = frozenset({"time", "elapsed", "wall", "walltime", "t", "sec", "secs", "seconds", "minutes", "hours"})
_SURELY_A_CLOCK = lazy_regex(
    r"\b(?:cum(?:ulative)? time|time (?:left|remaining|so far|since \w+)|(?:left|rest|remaining) time|hours left)\b"
)
_RATE = lazy_regex(rf"ups|({_STEP}s?|batches) (per )?(s|sec|second)")

_SETTING = lazy_regex(
    r"(^| )(size|seed|workers|dim|layers|heads|decay|warmup|interval|every|freq|frequency|port|pid|eps|epsilon"
    r"|dropout|momentum|epochs|steps|iters|gpus|nodes|flos|patience|version|num|precision|lineno|id|device"
    r"|beta ?\d|adam beta|(?<!kl )coef|shape|eta|remaining"
    r"|(n|total|trainable) param(eter)?s$|best (epoch|step|iter)$|^progress$)( |$)"
)
# The last word of a name that is surely a metric's. `is_measure` knows the results; these are the rest.
_MEASURE = lazy_regex(
    r"(^| )(loss|acc\d?|accuracy|ppl|perplexity|bpb|bpc|f1|auc|m ?ap|bleu|wer|cer|reward|psnr|ssim|m?iou|dice|mse|mae"
    r"|rmse|elbo|box|obj|cls|lr|rate|norm|gnorm|scale|time|top ?[15]|recall|mfu)( \d+)?$"
)
_MAY_BE_REWARD = lazy_regex(r"rew|ret|score|r$", re.IGNORECASE)  # spares most keys the whole classifier


class Meaning(NamedTuple):
    """What a key says about its number."""

    validation: bool | None = None  # None where the key does not say
    counter: str | None = None  # "step", "total", "epoch", "rank", "device" or "rate"
    order: int = 0  # among step counters
    series: str | None = None  # the canonical series that it could feed
    strength: int = 0  # how well it fits that series
    power: int | None = None  # of ten, to seconds, where the key holds a unit of time
    phase: str | None = None  # of the step-time split
    setting: bool = False  # the sort of name found in a dump of the configuration
    measure: bool = False  # surely a metric
    loss: bool = False  # a loss, or a term of one
    may_be_loss: bool = False  # such as "cost", which is the loss of a line that has no other


def unit_power(unit: str) -> int | None:
    """The power of ten that turns a unit of time into seconds."""
    return _UNITS.get(unit)


def is_reward(key: str) -> bool:
    return bool(_MAY_BE_REWARD.search(key)) and sense(key).role is Role.REWARD


def may_be_a_clock(key: str) -> bool:
    """Whether its values may prove to be the time since the start."""
    named = [word for word in words(key) if word not in PHASES]
    return not _WORDS_FOR_TIME.isdisjoint(named) and bool(_ANY_TIME.fullmatch(" ".join(named)))


def is_familiar(key: str) -> bool:
    """Whether training loops are known to report a quantity of this name."""
    found = sense(key)
    return is_measure(key) or found.role in (Role.SPEED, Role.LAYER) or bool(found.in_rl or found.shows_rl)


@lru_cache(maxsize=1 << 14)
def meaning(key: str) -> Meaning:
    every = words(key.rpartition(" - ")[2])  # W&B's exports put the run's name first
    validation = True if not VALIDATION.isdisjoint(every) else False if not TRAIN.isdisjoint(every) else None
    named = [word for word in every if word not in PHASES]
    if counter := _counter(key, named, validation):
        return Meaning(validation, *counter)
    if is_loss(key) or ("loss" in named and is_loss(" ".join(named))):
        return _loss(key, named, validation)
    return _quantity(key, named, validation)


def meaning_of_decimal(key: str) -> Meaning:
    """A key's meaning where its value is no integer: "loss of this batch" is then a loss, and no counter."""
    found = meaning(key)
    named = [word for word in words(key) if word not in PHASES] if found.counter else []
    if "loss" in named:
        return _loss(key, named, found.validation)
    is_no_counter = named == ["pass"] or any(map(_MEASURE.fullmatch, named))  # "accuracy over epoch"
    return Meaning(found.validation, measure=True) if is_no_counter else found


def _counter(key: str, named: list[str], validation: bool | None) -> tuple[str, int] | None:
    """The kind and the order of a counter."""
    text = " ".join(named)
    if text == "global step max steps":  # ms-swift's "5/10"
        return "step", GLOBAL
    if _TOTAL.fullmatch(text):
        return "total", 0
    if _DEVICE.fullmatch(text):
        return "device", 0
    if _INDEX.fullmatch(text):
        return "step", INDEX
    if not (match := _COUNTER.search(text)) or not match.lastgroup:
        return None
    before = text[: match.start()].split()
    # "resumed at step" is a counter; "micro_step" and "ms/step" are not.
    in_sentence = " " in key and "/" not in key and _NOT_A_COUNTER.isdisjoint(before[-1:])
    if before not in _BEFORE_A_COUNTER and not in_sentence:
        return None
    if text.endswith(_PLURAL) and (validation or before not in _BEFORE_A_COUNTER):
        return None  # "eval_iters" and "number of epochs" are settings
    kind = match.lastgroup
    return ("step", int(kind.removeprefix("step"))) if kind.startswith("step") else (kind, 0)


def _loss(key: str, named: list[str], validation: bool | None) -> Meaning:
    if _LOSS_SETTING.search(" ".join(named)):
        return Meaning(validation, setting=True)
    is_one_batch = validation and "step" in named  # Lightning's val_loss_step
    is_a_critics = "value" in named[:-1] or key.endswith("/value")  # but "lm loss value" is the loss
    strength = 0 if is_one_batch or is_a_critics else _loss_strength(named, glossed=key.endswith((")", "]")))
    return Meaning(validation, series="loss" if strength else None, strength=strength, measure=True, loss=True)


def _loss_strength(named: list[str], glossed: bool) -> int:
    """`glossed` is for "loss (mse)", which is less likely than "loss_mse" to be one term among others."""
    rest = {word for word in named if word not in ("loss", "losses") and not word.isdigit()}
    is_numbered_term = not rest and any(map(str.isdigit, named))
    if is_numbered_term:
        return 0
    rest -= _FILLER
    if not rest:
        return PLAIN
    if rest <= _WHOLE_LOSS | _AVERAGE and rest != {"entropy"}:
        return QUALIFIED + ("total" in rest) if rest <= _WHOLE_LOSS else AVERAGED
    rest -= _AVERAGE
    if not rest.isdisjoint(_SIDE_TERMS) or len(rest) > _MOST_WORDS_IN_A_TERM:
        return 0
    return COMPONENT if len(rest) == 1 and (glossed or "loss" in named[-1:] or named[-2:] == ["loss", "step"]) else TERM


def _quantity(key: str, named: list[str], validation: bool | None) -> Meaning:
    """The meaning of a key that is neither a counter nor a loss."""
    text = " ".join(named)
    power = next((_UNITS[word] for word in named if word in _UNITS), None)
    known = Meaning(validation, power=power, measure=bool(_MEASURE.search(text)) or is_reward(key))
    if _SURELY_A_CLOCK.search(text):
        return Meaning(validation, setting=True)
    if _RATE.fullmatch(text):
        return known._replace(counter="rate")
    timer = _TIMER.fullmatch(" ".join(word for word in named if word not in _UNITS))
    if timer and (power is not None or "time" in named or text.endswith(("data", "cost", " t"))):
        return known._replace(phase=timer.lastgroup)
    if canonical := _canonical(key, named, validation):
        return known._replace(series=canonical[0], strength=canonical[1])
    if other_name := _OTHER_NAME_FOR_LOSS.fullmatch(text):
        return known._replace(may_be_loss=True, measure=bool(other_name["word"]))
    return known._replace(setting=bool(_SETTING.search(text)) and "/" not in key and not known.measure)


def _canonical(key: str, named: list[str], validation: bool | None) -> tuple[str, int] | None:
    """The canonical series that a key could feed, and how well it fits."""
    core = [word for word in named if word not in _GROUPING]
    is_whole_pass = core == ["time"] and validation is not None  # "train_time"
    is_count = key.startswith(("time/batch", "time/it", "time/train", "time/val"))
    if is_whole_pass or is_count:
        return None
    less_units = core[:1] + [word for word in core[1:] if word not in _UNITS]  # "ms/step" needs its unit
    match = _CANONICAL.fullmatch(" ".join(core)) or _CANONICAL.fullmatch(" ".join(less_units))
    return _CANONICAL_KEYS[(match.lastindex or 0) - 1][:2] if match else None
