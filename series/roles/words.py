"""A name as a list of plain words, however it is spelt: `valLoss`, `val/loss` and `Val Loss` are the same."""

from __future__ import annotations

from ..patterns import lazy_regex

TRAIN = frozenset({"train", "training", "trained", "trn", "tr"})
VALIDATION = frozenset({"val", "valid", "vali", "validation", "validate", "validating", "dev"})
VALIDATION |= {"eval", "evaluation", "evaluate", "evaluating", "evaluated", "validated"}
VALIDATION |= {"test", "testing", "tested", "sanity", "inference", "cv", "va", "vld", "tst", "holdout"}

_WORD = lazy_regex(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+|[^\x00-\x7f↑↓]+")
# Other ways of writing the words that matter most. Chinese has no spaces, so its words are found anywhere.
_SPELLINGS = {
    "loss": r"(?<=[a-z])loss$|(?<=[A-Z]{3})LOSS$|^loss(?=train|val|test)"
    r"|损失(?:函数)?值?|損失|손실|(?i:p[ée]rdida|\bperda\b|\bperte\b|s?verlust|потер[ия]"
    r"|\bkay(?:ıp|bı)|\bperdita\b|\bstrata\b)",
    "ce loss": r"(?:binary_|multi_|m)?logloss|(?<![a-z])(?i:xent)$",
    "nll loss": r"(?<![a-z])(?i:nll|neg(?:ative)?[ _]log[ _-]?likelihood)$",
    "epoch": r"轮次|轮数?|周期|エポック|에포크|에폭"
    r"|\b(?i:[ée]po(?:ca|que|che)|epoka|эпоха|epch|epc|epcoh|eopch|epoach|epochid)\b",
    "step": r"\b(?i:stp|setp)\b|步数|步骤|训练次数|迭代次数",
    "iteration": r"\b(?i:interation|iteraion|iteraton)\b",
    "batch": r"\b(?i:bacth|bathc|batchid)\b",
    "train": r"(?i:trainset)|训练集?上?的?|訓練|학습|훈련|(?i:\btra(?:ning|inig|ing)\b|entrenamiento|treino|treinamento"
    r"|(?:d')?entra[îi]nement|обучени[яе]|eğitim)",
    "val": r"(?i:(?:val|valid|dev)set|crossval\b)|验证集?上?的?|评估|検証|驗證|검증"
    r"|(?i:\bval(?:idaton|dation|idaion)\b|\bvl(?=[ _]?loss)|validaci[óo]n|valida[çc][ãa]o"
    r"|validierung|validazione|валидаци[ия]|doğrulama)",
    "holdout": r"(?i:held|hold)[ _-]?out",
    "test": r"(?i:testset)|测试集?上?的?|測試|테스트|テスト|\b(?i:t[es](?= ?loss))|(?<=loss_)te\b",
    "mean": r"平均",
    "best": r"最[优佳好低]",
    "final": r"最终",
    "initial": r"初始",
    "total": r"总|整体",
    "lr": r"学习率",
    "accuracy": r"[准正]确率",
    "": r"'s|的|当前| (?:de|di) ",
}
_SPELLING = lazy_regex("|".join(f"({pattern})" for pattern in _SPELLINGS.values()))
_PLAIN_SPELLINGS = ["", *_SPELLINGS]  # by the number of the group


def words(key: str) -> list[str]:
    """The words of a name, in lower case."""
    spelt = _SPELLING.sub(lambda match: f" {_PLAIN_SPELLINGS[match.lastindex or 0]} ", key)
    return [word.lower() for word in _WORD.findall(spelt)]
