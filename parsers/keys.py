"""What the names of fields mean."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from ..series.roles import is_loss

TRAIN = frozenset({"train", "training", "trn", "tr"})
VALIDATION = frozenset({"val", "valid", "vali", "validation", "validate", "validating", "dev"})
VALIDATION |= {"eval", "evaluation", "evaluate", "evaluating", "test", "testing", "sanity", "inference", "cv", "va"}
PHASES = TRAIN | VALIDATION

# How strongly a key claims a canonical name.
PLAIN, QUALIFIED, AVERAGED, COMPONENT = 50, 40, 30, 10
SHARED = 1000  # joins the canonical series whoever owns it

GLOBAL, BATCH = 0, 3  # the first and last orders of step counter

_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+|[^\x00-\x7f]+")
_SPELLINGS = {
    "损失": "loss",
    "训练": "train",
    "验证": "val",
    "测试": "test",
    "平均": "mean",
    "学习率": "lr",
    "轮次": "epoch",
}
_SPELLINGS |= {"步数": "step", "'s": "", "loss": "loss", "xent": "ce loss", "nll": "nll loss"}
_SPELLINGS |= dict.fromkeys(("binary_logloss", "multi_logloss", "mlogloss", "logloss"), "ce loss")
_SPELLING = re.compile(
    "|".join(word for word in _SPELLINGS if word not in ("loss", "nll", "xent"))
    + r"|(?<=[a-z])loss$|(?<![a-z])(?i:nll|xent)$"  # "valloss", "train_NLL"
)
_FILLER = frozenset({"value", "current", "cur", "curr", "step", "batch", "iter", "the", "metrics", "metric", "set"})
_FILLER |= {"is", "minibatch", "mini", "main"}
_WHOLE_LOSS = frozenset({"total", "tot", "all", "overall", "lm", "ce", "reduced", "global", "cross", "entropy", "sum"})
_AVERAGE = frozenset(
    {"avg", "average", "averaged", "ave", "avr", "mean", "running", "smooth", "smoothed", "ema", "epoch"}
)
_AVERAGE |= {"moving", "over", "last", "per", "steps", "batches", "m"}
# Terms that hover round zero or only steer the real objective: as "the loss" they would raise false alarms.
_SIDE_TERMS = frozenset({"pg", "policy", "value", "vf", "actor", "critic", "kl", "aux", "moe", "z", "entropy", "d"})
_SIDE_TERMS |= {"g", "disc", "gen", "discriminator", "generator", "reg", "balancing", "final", "initial", "min", "max"}
_GROUPING = frozenset({"optim", "optimizer", "opt", "actor", "perf", "throughput", "trainer", "stats", "charts"})
_UNITS = {"s": 0, "sec": 0, "secs": 0, "second": 0, "seconds": 0, "ms": -3, "msec": -3, "us": -6, "µs": -6}

_STEP = r"(step|iter|iteration|batch|it|update)"
_ROLES = [
    ("lr", PLAIN, r"(current |curr? )?(lr|learning ?rate)( now)?"),
    (
        "lr",
        QUALIFIED,
        r"(lr|learning rate) (group ?0|0)|lr (\w+ )?(adam|sgd|lion|lamb|ada|rms|muon)[\w ]*|(last|base) lr"
        r"|optim0 lr0",
    ),
    ("grad_norm", PLAIN, r"(total |global )?(grad(ient)?s? ?(l2 |2 )?norm|g ?norm)( total| global| l2)?"),
    ("grad_norm", PLAIN, r"l2 norm grad global"),
    (
        "grad_norm",
        QUALIFIED,
        r"(total )?norm|gn|grad( l2)?|(avg |mean )?grad norm( (before|pre) ?clip\w*| unclipped| raw)?",
    ),
    ("loss_scale", PLAIN, r"(amp |grad |current )?(loss ?scal(e|er))|(amp|grad|scaler) scale"),
    ("step_time", PLAIN, rf"(elapsed )?(time|timing) (per )?{_STEP}|{_STEP} (time|timing|duration|dt)|dt"),
    ("step_time", QUALIFIED, rf"(avg |average |mean |current |per )?({_STEP} (time|cost|t)|time (per )?{_STEP})"),
    ("step_time", PLAIN, rf"(s|sec|secs|seconds|ms) (per )?{_STEP}"),
    ("step_time", QUALIFIED, r"time"),
]
_TIMERS = {
    "data": r"data( ?load(ing|er)?)?|load(ing)?|(avg )?(data|reader) cost|data t",
    "forward": r"forward|fwd",
    "backward": r"backward|bwd",
    "optimizer": r"(optimizer|optim|opt)( step)?",
    "comms": r"comms?|communication|all ?reduce",
}
_ROLE = re.compile("|".join(f"(?P<r{index}>{pattern})" for index, (_, _, pattern) in enumerate(_ROLES)))
_TIMER = re.compile("|".join(f"(?P<{phase}>(time )?({pattern})( time)?)" for phase, pattern in _TIMERS.items()))
_RATE = re.compile(rf"ups|({_STEP}s?|batches) (per )?(s|sec|second)")

# Where a line has several counters, the first of these is its step.
_STEP_KEYS = (
    r"(global|total|optimizer) ?(step|iter|iteration|batch)|num updates|current steps?|gstep",
    r"step|step num(ber)?",
    r"iter|iteration|itr|it|steps|iters|iterations|updates?|total timesteps",
    r"(mini ?)?batch( idx| id| index| num)?|batches|episode",
)
_COUNTER = re.compile(
    r"(?:^| )(?:"
    + "|".join(f"(?P<step{order}>{pattern})" for order, pattern in enumerate(_STEP_KEYS))
    + r"|(?P<epoch>epochs?|ep)|(?P<rank>rank))$"
)
_TOTALS = re.compile(r"(total|max|num) (steps|iters|iterations)")
_NOT_A_COUNTER = frozenset({"per", "micro", "of", "every", "accumulation", "warmup", "max", "min", "num", "n", "start"})
_NOT_A_COUNTER |= {"save", "log", "logging", "best", "last", "total", "time", "skipped", "decay", "loss", "local"}
_NOT_A_COUNTER |= {"for"}
_SETTING = re.compile(
    r"(^| )(size|seed|workers|dim|layers|heads|decay|warmup|interval|every|freq|frequency|port|pid|beta\d?|eps|epsilon"
    r"|dropout|momentum|epochs|steps|iters|gpus|nodes|flos|patience|version|num|precision|coef|lineno|id|device)( |$)"
    r"|^eta$"
)
_MEASURE = re.compile(
    r"(^| )(loss|acc\d?|accuracy|ppl|perplexity|bpb|bpc|f1|auc|m ?ap|bleu|wer|cer|reward|psnr|ssim|m?iou|dice|mse|mae"
    r"|rmse|box|obj|cls|lr|rate|norm|gnorm|scale|time|top ?[15]|recall|mfu)( \d+)?$"
)


class Meaning(NamedTuple):
    validation: bool | None = None  # None where the key does not say
    counter: str | None = None  # "step", "total", "epoch", "rank" or "rate"
    order: int = 0  # among step counters; 0 is one that calls itself global
    role: str | None = None
    strength: int = 0
    power: int | None = None  # to seconds, where the key holds a unit of time
    phase: str | None = None  # of the step-time split
    setting: bool = False  # the sort of name found in a dump of the configuration
    measure: bool = False  # surely a metric


def words(key: str) -> list[str]:
    spelt = _SPELLING.sub(lambda match: f" {_SPELLINGS[match[0].lower()]} ", key)
    return [word.lower() for word in _WORD.findall(spelt)]


def unit_power(unit: str) -> int | None:
    return _UNITS.get(unit)


@lru_cache(maxsize=1 << 14)
def meaning(key: str) -> Meaning:
    every = words(key.rpartition(" - ")[2])  # W&B's exports put the run's name first
    validation = True if not VALIDATION.isdisjoint(every) else False if not TRAIN.isdisjoint(every) else None
    named = [word for word in every if word not in PHASES]
    text = " ".join(named)
    if counter := _counter(key, named):
        return Meaning(validation, *counter)
    if is_loss(key) or ("loss" in named and is_loss(text)):
        strength = _loss_strength(named, bool(validation), key.endswith(")"))
        return Meaning(validation, role="loss" if strength > 0 else None, strength=strength, measure=True)

    return _quantity(key, named, validation)


def _quantity(key: str, named: list[str], validation: bool | None) -> Meaning:
    """The meaning of a key that is neither a counter nor a loss."""
    text = " ".join(named)
    powers = [_UNITS[word] for word in named if word in _UNITS]
    core = [word for word in named if word not in _GROUPING and word != "in"]
    bare = [word for word in core if word not in _UNITS]
    known = Meaning(validation, power=powers[0] if powers else None, measure=bool(_MEASURE.search(text)))
    if _RATE.fullmatch(text):
        return known._replace(counter="rate")
    timer = _TIMER.fullmatch(" ".join(word for word in named if word not in _UNITS))
    if timer and (powers or "time" in named or text.endswith(("data", "cost", " t"))):
        return known._replace(phase=timer.lastgroup)
    # "steps/s" and "time/step" hold the words of a step time, but are a rate and a counter.
    role = _ROLE.fullmatch(" ".join(core)) or (core[:1] == bare[:1] and _ROLE.fullmatch(" ".join(bare)))
    is_total = core == ["time"] and validation is not None  # "train_time"
    is_count = key.startswith(("time/batch", "time/it", "time/train", "time/val"))
    if role and role.lastgroup and not (is_total or is_count):
        name, strength, _ = _ROLES[int(role.lastgroup[1:])]
        return known._replace(role=name, strength=strength)
    return known._replace(setting=bool(_SETTING.search(text)) and "/" not in key)


def _counter(key: str, named: list[str]) -> tuple[str, int] | None:
    text = " ".join(named)
    if text == "global step max steps":  # ms-swift's "5/10"
        return "step", GLOBAL
    if _TOTALS.fullmatch(text):
        return "total", 0
    if not (match := _COUNTER.search(text)) or not match.lastgroup:
        return None
    before = text[: match.start()].split()
    # "resumed at step" is a counter, "micro_step" and "ms/step" are not.
    in_sentence = " " in key and "/" not in key and not _NOT_A_COUNTER.intersection(before[-1:])
    if before and not in_sentence and before not in (["current"], ["cur"]) and text != "trainer global step":
        return None
    is_plural = match[0].endswith(("steps", "iters", "iterations", "epochs", "batches"))
    if is_plural and (len(words(key)) > len(named) or before):
        return None  # "train_steps" and "eval_iters" are settings
    return ("step", int(match.lastgroup[4:])) if match.lastgroup.startswith("step") else (match.lastgroup, 0)


def _loss_strength(named: list[str], validation: bool, glossed: bool) -> int:
    """`glossed` is for "loss (mse)", which unlike "loss_mse" is not the name of one term among others."""
    if validation and "step" in named:
        return 0  # one batch of the validation set
    rest = {word for word in named if word not in ("loss", "losses") and not word.isdigit()}
    if "value" in named[:1] or (any(word.isdigit() for word in named) and not rest):
        return 0
    rest -= _FILLER
    if not rest:
        return PLAIN
    if rest <= _WHOLE_LOSS and rest != {"entropy"}:
        return QUALIFIED + ("total" in rest)
    if rest <= _WHOLE_LOSS | _AVERAGE and rest != {"entropy"}:
        return AVERAGED
    rest -= _AVERAGE
    return COMPONENT if len(rest) == 1 and rest.isdisjoint(_SIDE_TERMS) and (glossed or named[-1] == "loss") else 0
