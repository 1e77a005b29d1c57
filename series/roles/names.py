"""What one series' name says by itself. `run.py` settles what depends on the run's other names."""

from __future__ import annotations

import re
from functools import lru_cache

from ..patterns import lazy_regex
from .vocabulary import DOWN, FIRST, LAST, LAYER, PHASE_SERIES, SECOND, THIRD, UNWATCHED, UP, NameSense, Role
from .words import TRAIN, VALIDATION, words

_LOSS = lazy_regex(r"loss(?:es)?(?![a-z])|cross.?entropy", re.IGNORECASE)
_ABOUT_A_LOSS = lazy_regex(
    r"scal(?:e|er|ing)|weight(?!ed)|coef|ratio(?!n)|best|lowest|(?<![a-z])min(?![a-z])|time|ppl|mask$|tokens"
    r"|alpha|gamma|lambda|_beta$|num_classes|thresh",
    re.IGNORECASE,
)
_ECHO = lazy_regex(r" \((?:no step|steps?|epoch so far|bar|epoch|batch of)\)$")
_PER_SECOND = lazy_regex(r"per.?sec|/s(?:ec)?\b|flops?(?![a-z])", re.IGNORECASE)
_TOKEN_RATE = lazy_regex(r"per|/s\b|sec|rate|throughput|acc|loss|mean|avg|batch|len", re.IGNORECASE)


def _any(pattern: str) -> re.Pattern[str]:
    """Matches whole words, anywhere in a name's words."""
    return lazy_regex(rf"(?:^| )(?:{pattern})(?: |$)")


_SPEED = _any(r"throughput|speed|mfu|[twuisf]ps|tgs")
_MEMORY = _any(r"mem(?:ory)?|[kmg]i? ?b|allocated|reserved|vram")
_TIMER = _any(
    r"(?:run|wall|gpu)?time|timing|elapsed|duration|seconds|eta|latency|forward|backward|fwd|bwd|comms"
    r"|batch (?:input|generator|cost)|reader cost|all ?(?:reduce|gather)|^optimizer|^data$"
)
_COUNTER = _any(r"(?:(?:time)?steps?|iters?|iterations?|batch(?:es)?|samples?|tokens?|epochs?|idx|size|seen|updates)$")
# Such a series describes a metric, or steers it, and is not the metric.
_ABOUT_A_METRIC = _any(
    r"std|stdev|stddev|var|variance|min|max|best|highest|lowest|final|num|count|weight|scale"
    r"|(?<!dice )(?<!corr )coef(?:f|ficient)?|code|beta|alpha|lambda|target|thresh(?:old)?|limit|hparam|baseline"
)
# Fillers, which leave a name the whole quantity and not one part of it.
_PLAIN_WORDS = TRAIN | VALIDATION | {"mean", "avg", "average", "averaged", "running", "moving", "smoothed", "ema"}
_PLAIN_WORDS |= {"total", "overall", "sum", "metrics", "metric", "epoch", "step", "last", "per", "losses", "current"}
_PLAIN_REWARD_WORDS = _PLAIN_WORDS | {"episode", "episodes", "episodic", "ep", "rollout", "charts", "critic", "env"}
_PLAIN_REWARD_WORDS |= {"objective", "cumulative", "environment", "runners", "ppo", "batch", "r", "raw"}

_REWARD = _any(r"rewards?|rew|returns?|ep ?ret|eprew(?:mean)?|ep r|critic score|objective scores")
# Of a preference pair (one should fall), of a critic's targets, or a bonus that fades by design.
_NOT_THE_REWARD = _any(
    r"chosen|reject(?:ed)?|margins?|accuracies|critic returns|ppo returns|intrinsic|int|penalty|non score|kl|pred\w*"
    r"|model|shaping|norm(?:alized)?|diff|gap|rewards? acc(?:uracy)?$|annual\w*|daily|portfolio"
)
_SCORE = _any(r"scores?")
_TIED_SHARE = _any(r"reward zero std|zero (?:std|advantage) (?:frac|ratio)")
_REWARD_SPREAD = lazy_regex(r"(?:train )?(?:group )?reward std")
_CUT_OFF_SHARE = _any(r"completions clipped ratio|response (?:length )?clip ratio|^truncated$|truncation rate")
_KL = _any(r"kl|kld|approxkl|policykl")
_KL_TO_OLD_POLICY = _any(r"approx kl|approxkl|ppo kl|policykl")
_ENTROPY = _any(r"(?<!cross )entropy|ent")
_LENGTH = _any(r"(?:responses?|completions?|generation|gen|output)(?: mean)? (?:lengths?|len)")
_EPISODE_LENGTH = _any(r"(?:ep|episode|episodic) (?:lengths?|len)|eplenmean")
_POLICY_LOSS = _any(r"pg|policy|pi|actor|surrogate|ppo|grpo")
_CRITIC_LOSS = _any(r"value|vf|v|critic|cri|c loss|q|qf?\d|qf|td")
_OTHER_RL = _any(r"^rl \w+ \w+|advantages|exploration rate")
# Each of these has another meaning outside reinforcement learning, such as a privacy budget or gradient clipping.
_RL_HINT = lazy_regex(r"(?:train |losses )?(eps|epsilon|clip ?frac|clip fraction|explained variance)")
_GRAD_NORM = _any(r"grad(?:ient)?s? (?:l2 )?norm$|g ?norm$|grdn|^grad(?:ient)? norm (?!is)\w+$")
# Losses that do not say so: DCGAN's errD, pix2pix's G_GAN and D_real, BasicSR's l_pix, and a cross-entropy.
_UNNAMED_LOSS = lazy_regex(r"err [dg]|[dg] (?:gan|l1|real|fake)|l (?:[dg] )?[a-z]{3,}|(?:train |val )?b?ce")
_LIKE_A_LOSS = _any(r"ppl|perplexity|bpb|bpc|bpd")
_YOLO_TERMS = frozenset({"box", "obj", "cls", "dfl"})  # its columns, which newer versions print with no total
# These only steer the real objective, or pull against one another, so they may rise in a healthy run.
_SIDE_TERM = _any(
    r"kl|kld|aux|moe|z|reg|regulari[sz]ation|balancing|balance|router|penalty|commit\w*|vq|codebook|sparsity"
    r"|consistency|unsup\w*|(?<!cross )entropy"
)
_ADVERSARIAL = _any(r"[dg]|disc?|discriminator|gen|generator|adv|adversarial|gan|fake|real")

_ACCURACY = _any(r"acc(?:uracy|uracies)?\d?|top ?1|prec ?1")
# Results, with the way that is good and their tiers. The first that matches decides.
_RESULTS = (
    (_any(r"[wcu]er|eer|fid|(?:error|err) rate|(?:top ?1|class\w*) (?:error|err)"), DOWN, FIRST),
    (_any(r"r?mse|mae|mape|lpips|epe|(?:absolute|squared|relative|rel|l[12]|top ?5) (?:error|err)"), DOWN, THIRD),
    (_any(r"(?:top ?|acc ?|prec ?)(?:5|10|k)|m? ?ap ?(?:75|s|m|l)|hits (?:3|10)"), UP, THIRD),
    (_ACCURACY, UP, FIRST),
    (_any(r"success(?: rate)?|win ?rate|pass ?\d+|exact|em"), UP, FIRST),
    (_any(r"m ?ap\d*|ap\d*|m? ?io ?u|dice|dsc|(?:sacre)?bleu\d?|rouge\w?|psnr|cider"), UP, FIRST),
    (_any(r"f1|auc|auroc|auprc|ssim|mrr|ndcg|hits|r2|mcc|matthews|pearsonr?|spearmanr?"), UP, SECOND),
    (_any(r"meteor|kappa|jaccard|elo|si ?s[dn]r"), UP, SECOND),
    (_any(r"precision|recall|prec|sensitivity|specificity"), UP, LAST),
)
# These take a pass over a whole data set, so they are of validation even where the name does not say so.
_WHOLE_SET_RESULT = _any(r"m? ?ap\d*|(?:sacre)?bleu\d?|rouge\w?|cider|fid")
# These look like results, but may be meant to fall. A GIoU is a loss in detection and a score in segmentation.
_NO_GOOD_WAY = _any(r"[gcdse] io ?u|^d|disc?|discriminator|domain|forget\w*|attack\w*|backdoor|poison\w*|adv|fake")
_PER_CLASS = _any(r"(?:class|cls) ?\d+|val aux|bg|fg")

_CANONICAL_SENSES = {
    "loss": NameSense(Role.LOSS, DOWN, in_rl=Role.POLICY_LOSS),
    "val_loss": NameSense(Role.VAL_LOSS, DOWN, validation=True, in_rl=Role.POLICY_LOSS),
    "grad_norm": NameSense(Role.GRAD_NORM),
    "lr": NameSense(Role.OTHER),
    "loss_scale": NameSense(Role.OTHER),
    "step_time": NameSense(Role.TIMER, DOWN),
} | dict.fromkeys(PHASE_SERIES.values(), NameSense(Role.PHASE))


@lru_cache(maxsize=1 << 14)
def is_loss(name: str) -> bool:
    """Whether a series is a loss of any name, such as `lm loss`, `loss_cls` or `eval/CrossEntropyLoss`."""
    return bool(_LOSS.search(name)) and not _ABOUT_A_LOSS.search(name)


def is_measure(name: str) -> bool:
    """Whether a name is surely that of a measure of training: a loss, a reward, a result or a gradient norm."""
    return sense(name).role in (Role.LOSS, Role.TERM, Role.VAL_LOSS, Role.REWARD, Role.RESULT, Role.GRAD_NORM)


def counts_tokens(name: str) -> bool:
    """Whether a series may be a running count of tokens, and not a rate or a mean."""
    return "token" in name.lower() and not _TOKEN_RATE.search(name)


def is_accuracy(name: str) -> bool:
    """Whether a result is the share of answers that are right."""
    return bool(_ACCURACY.search(" ".join(words(name))))


def is_margin(name: str) -> bool:
    """Whether a series is the lead of a preferred answer over a rejected one, as a reward model logs it."""
    return set(words(name)) - _PLAIN_WORDS - {"reward"} == {"margin"}


def is_adversarial(name: str) -> bool:
    """Whether a loss is a generator's or a discriminator's."""
    return bool(_ADVERSARIAL.search(" ".join(words(name))))


def is_critic(name: str) -> bool:
    """Whether a loss is that of a value function."""
    return bool(_CRITIC_LOSS.search(" ".join(words(name)).removesuffix(" value")))  # not Megatron's "lm loss value"


@lru_cache(maxsize=1 << 14)
def sense(name: str) -> NameSense:
    """What a series' name tells, without a look at the run's other series."""
    if name in _CANONICAL_SENSES:
        return _CANONICAL_SENSES[name]
    if LAYER.search(name):
        return NameSense(Role.LAYER)
    parts = words(_ECHO.sub("", name).rpartition(" - ")[2])  # W&B's exports put the run's name first
    text = " ".join(parts)
    if is_loss(name) or is_loss(text) or _UNNAMED_LOSS.fullmatch(text):
        found = _loss(parts, text)
    else:
        found = _cost(name, text) or _measure(parts, text) or _rest(text)
    is_evaluation = found.role is Role.RESULT and TRAIN.isdisjoint(parts) and bool(_WHOLE_SET_RESULT.search(text))
    found = found._replace(validation=is_evaluation or not VALIDATION.isdisjoint(parts))
    if found.validation and found.role is Role.TERM:
        found = found._replace(role=Role.VAL_LOSS, tier=min(found.tier + 1, LAST), without_total=None)
    if "test" in parts or "testing" in parts:  # choices are made on the validation set, where there is one
        found = found._replace(tier=max(found.tier, SECOND))
    return NameSense(Role.ECHO, found.good) if _ECHO.search(name) and found.role is not Role.REWARD else found


def _loss(parts: list[str], text: str) -> NameSense:
    if _ABOUT_A_METRIC.search(text) or _RL_HINT.fullmatch(text):  # CleanRL keeps its `clipfrac` under `losses/`
        return NameSense(Role.OTHER)
    if _KL.search(text):
        return NameSense(Role.TERM, DOWN, THIRD, in_rl=Role.KL)
    if _ENTROPY.search(text):
        return NameSense(Role.TERM, DOWN, THIRD, in_rl=Role.ENTROPY)
    hint = text if text in ("p loss", "v loss") else ""  # together, they are a policy's and its critic's
    if is_critic(text):
        return NameSense(Role.TERM, DOWN, SECOND, without_total=Role.LOSS, hints_at_rl=hint)
    if _POLICY_LOSS.search(text):
        return NameSense(Role.POLICY_LOSS, shows_rl=True)
    if _SIDE_TERM.search(text):
        return NameSense(Role.TERM, DOWN, THIRD)
    if _ADVERSARIAL.search(text):
        return NameSense(Role.TERM, DOWN, SECOND)
    tier = FIRST if set(parts) <= _PLAIN_WORDS | {"loss"} else SECOND
    return NameSense(Role.TERM, DOWN, tier, in_rl=Role.POLICY_LOSS, without_total=Role.LOSS, hints_at_rl=hint)


def _cost(name: str, text: str) -> NameSense | None:
    """Speeds, memory and times come first, as they borrow other words: `timing_s/reward`."""
    if _PER_SECOND.search(name) or _SPEED.search(text):
        return NameSense(Role.SPEED, UP)
    if _MEMORY.search(text):
        return NameSense(Role.MEMORY, DOWN)
    if _TIMER.search(text) or name.startswith("%"):
        return (
            NameSense(Role.COUNTER)
            if name.startswith("time/") and _COUNTER.search(text)
            else NameSense(Role.TIMER, DOWN)
        )
    return None


def _measure(parts: list[str], text: str) -> NameSense | None:
    if _TIED_SHARE.search(text):
        return NameSense(Role.TIED_SHARE, DOWN, shows_rl=True)
    if _REWARD_SPREAD.fullmatch(text):
        return NameSense(Role.REWARD_SPREAD)
    if _CUT_OFF_SHARE.search(text):
        return NameSense(Role.OTHER, DOWN, in_rl=Role.CUT_OFF_SHARE)
    if _ABOUT_A_METRIC.search(text):
        return None
    if _GRAD_NORM.search(text):
        return NameSense(Role.GRAD_NORM)
    if _REWARD.search(text) and not _NOT_THE_REWARD.search(text):
        return _reward(parts)
    if _LIKE_A_LOSS.search(text):
        if VALIDATION.isdisjoint(parts):
            return NameSense(Role.OTHER, DOWN, THIRD, without_total=Role.LOSS)
        return NameSense(Role.VAL_LOSS, DOWN, LAST)
    return _policy_statistic(text) or _result(parts, text)


def _reward(parts: list[str]) -> NameSense:
    """The total is named by fillers alone. Any other word names one part of it, as in `rewards/format/mean`."""
    rest = {word for word in parts if not word.isdigit()} - _PLAIN_REWARD_WORDS
    if len(rest) > 1:
        return NameSense(Role.REWARD, UP, THIRD, shows_rl=True)
    # verl's reward and OpenRLHF's return have the KL penalty taken off, and each has the task's own beside it.
    is_penalised = parts[:2] == ["critic", "rewards"] or parts == ["return"]
    return NameSense(Role.REWARD, UP, SECOND if is_penalised else FIRST, shows_rl=True)


def _policy_statistic(text: str) -> NameSense | None:
    if _KL_TO_OLD_POLICY.search(text):
        return NameSense(Role.KL, tier=LAST, shows_rl=True)
    if _KL.search(text):
        return NameSense(Role.OTHER, in_rl=Role.KL)
    if _ENTROPY.search(text):
        return NameSense(Role.OTHER, in_rl=Role.ENTROPY)
    if _LENGTH.search(text):
        return NameSense(Role.OTHER, in_rl=Role.LENGTH)
    if _EPISODE_LENGTH.search(text):  # longer is better in one task and worse in the next, and the reward tells
        return NameSense(Role.LENGTH, tier=UNWATCHED, shows_rl=True)
    return None


def _result(parts: list[str], text: str) -> NameSense | None:
    if _NO_GOOD_WAY.search(text):
        return None
    for pattern, good, tier in _RESULTS:
        if pattern.search(text):
            return NameSense(Role.RESULT, good, LAST if _PER_CLASS.search(text) else tier)
    if _SCORE.search(text) and set(parts) <= _PLAIN_REWARD_WORDS | {"score", "scores"}:
        return NameSense(Role.RESULT, UP, THIRD, in_rl=Role.REWARD, shows_rl="episode" in parts, hints_at_rl="score")
    if set(parts) - _PLAIN_WORDS in ({"error"}, {"err"}):
        return NameSense(Role.RESULT, DOWN, SECOND, in_rl=Role.OTHER)
    return None


def _rest(text: str) -> NameSense:
    if text in _YOLO_TERMS:
        return NameSense(Role.OTHER, DOWN, SECOND, without_total=Role.LOSS)
    if _COUNTER.search(text):
        return NameSense(Role.COUNTER)
    if hint := _RL_HINT.fullmatch(text):
        return NameSense(Role.OTHER, hints_at_rl="exploration" if hint[1].startswith("eps") else hint[1])
    return NameSense(Role.OTHER, shows_rl=bool(_OTHER_RL.search(text)))
