"""A name as a list of plain words, however it is spelt: `valLoss`, `val/loss` and `Val Loss` are the same."""

from __future__ import annotations

import re

TRAIN = frozenset({"train", "training", "trn", "tr"})
VALIDATION = frozenset({"val", "valid", "vali", "validation", "validate", "validating", "dev"})
VALIDATION |= {"eval", "evaluation", "evaluate", "evaluating", "test", "testing", "sanity", "inference", "cv", "va"}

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


def words(key: str) -> list[str]:
    spelt = _SPELLING.sub(lambda match: f" {_SPELLINGS[match[0].lower()]} ", key)
    return [word.lower() for word in _WORD.findall(spelt)]
