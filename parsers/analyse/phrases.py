"""Wordings in which a value does not simply follow its name: "Epoch3", "0.5 loss", "loss at step 10: 0.5"."""

from __future__ import annotations

import re
from itertools import pairwise

from ...series.patterns import lazy_regex
from .. import keys
from .fields import Field

_COUNT = r"\d+(?:/\d+)?"
_ALONE = r"(?<![\w/.=:-])"
_ENDS = r"(?=[\s,:;|\])]|$)"
# Numbers that are glued to their names or to one another. Their groups are read like those of a format's rule.
_GLUED = [
    lazy_regex(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_ALONE}epoch[ :\[]{{0,3}}(?P<epoch>\d+)[-:](?P<batch>{_COUNT}){_ENDS}",  # Epoch 3-100
        rf"{_ALONE}ep?[:= ]?(?P<epoch>{_COUNT})[ |,:_-]{{0,3}}(?:[bsi]|bt|mb)[:= ]?(?P<batch>{_COUNT}){_ENDS}",  # E3 B9
        r"epoch ?[/,] ?(?:step|iter|iteration|batch)[\]): =\[(]{1,5}(?P<epoch>\d+) ?[/,] *(?P<batch>\d+)\b",
        r"epoch(?: and|,| &) (?:step|iter|iteration|batch):? +(?P<epoch>\d+),? +(?P<batch>\d+)(?![\d.])",
        rf"^\s*[\[(] *(?P<epoch>\d+) *[-:,] *(?P<batch>{_COUNT})[\])](?! ?\[)",  # [3-100]
        rf"{_ALONE}(?P<key>batch|step|iter)[ :\[]{{1,3}}\d+-(?P<value>\d+){_ENDS}",  # Batch [80-100]
        rf"(?<![\w/.=-])(?:epoch|ep)(?:[_.-]?| no\.)(?P<epoch>{_COUNT})(?:{_ENDS}|_(?=\w*loss))",  # Epoch3
        rf"{_ALONE}(?P<key>step|iter|iteration|it|batch)[_-]?(?P<value>{_COUNT}){_ENDS}(?! ?[:=] ?-?\d)",  # step_100
        r"(?<![\w.])(?P<epoch>\d+)(?:-?(?:st|nd|rd|th)[ -]|-)epoch\b|第 ?(?P<nth_epoch>\d+) ?(?:轮|个? ?epoch)",
        r"(?<![\w.])(?P<step>\d+) ?(?:st|nd|rd|th) (?:step|iteration|iter|batch)\b(?!\W{0,3}\d)",  # 100th step
        rf"{_ALONE}(?P<key>(?:(?:train|val|test)\w* )?\w*loss)-?(?P<value>\d+\.\d+){_ENDS}",  # Loss-0.5
        rf"^\W*e(?: +(?=\d+/))?(?P<epoch>{_COUNT})(?=[\s,|\]]|: [a-z])",  # E3, E 3/500
        r"^\W*(?P<key>gpu|rank)(?P<value>\d+)[\]:]",  # [GPU0]
    )
]
# A counter between a name and its value: "val loss (step 100): 0.5".
ASIDE = lazy_regex(
    rf"(?<=[a-z] )[(\[](?P<key>step|iter|iteration|epoch|batch) (?P<value>{_COUNT})[)\]](?= ?[:=])", re.I
)
# Several names, and then as many values: "(loss, acc) = (0.5, 0.9)", "loss (train | val): 0.5 | 0.7".
_LISTS = lazy_regex(
    r"(?P<names>[A-Za-z_]+(?: ?[,|&] ?[A-Za-z_]+){1,4})[)\]]?(?: loss)? ?[:=] ?[(\[]?"
    r"(?P<values>-?\d+\.[\de-]+(?: ?[,|] ?-?\d+\.[\de-]+){1,4})"
)
_SEVERAL_VALUES = lazy_regex(r"\d ?[,|] ?-?\d+\.")  # a quick look
_PARTS_A_LIST = lazy_regex("[,|&]")
_REPORTS = lazy_regex(r"loss|acc|reward|损失|\b(?:total|cost) ?[:=] ?\d+\.|^\W*epoch[_-]?[\d/]+\W*$", re.IGNORECASE)

_COUNTED_THING = lazy_regex(
    r"\s*(?:training |train )?(step|iteration|iter|update|epoch|batch)(?:e?s|\(s\))?(?!\w)[\s,:]*"
)
_BEFORE_A_COUNT = ("after", "trained for", "completed", "finished", "the")
_NAME_AFTER = lazy_regex(r" ((?:[A-Za-z]+ ){0,2}[A-Za-z]+) *(?:[,;|)]|$)")
_AT = lazy_regex(r"(.*\S) (?:at|after|on|for|in|of|@) (?:the )?(\w+)", re.IGNORECASE)
_TITLED_COUNTER = lazy_regex(r"((?:\w+ )?loss) (epoch|step|iter|iteration|batch)", re.IGNORECASE)
_SLASHED = lazy_regex(r"[\w@]+(?: ?/ ?[\w@]+)+")
_HEADING = lazy_regex(r"\b(loss(?:es)?|acc(?:uracy)?)['\"]?[:\s][\s{('\"\[|>-]*$", re.IGNORECASE)
_DICT_OF_LOSSES = lazy_regex(r"""[lL]osses['"]?[:= ]*\{['"]$|[lL]oss(?:es)?: \[$""")
_BEFORE_A_COMMA = lazy_regex(r"((?:[A-Za-z]+[ _-])?loss), *$", re.IGNORECASE)
_OVER_THE_LAST = lazy_regex(r"(.*loss)(?: (?:per|over|of|for|in|on|every|the|last|past))*", re.IGNORECASE)
_SAMPLES = lazy_regex(r"(?P<phase>[a-z]+ |)(?:samples|images|examples)")
_PHASE_AFTER = lazy_regex(r" ?[(\[]([A-Za-z]+)[)\]](?= *(?:[,;|/]|$))")
_LABEL = lazy_regex(r"([A-Za-z]+)[\]:] *$")
_PARTS = keys.PHASES | {"total", "overall", "cur", "current"}
_NAMED_BEFORE = lazy_regex(r"""["'](?:name|tag|key|metric)["']: ["']([^"']+)["']""")
_INITIALS = lazy_regex(
    r"(?P<phase>[tv])[_ .-]?(?P<name>loss|acc|l)|(?P<name_first>loss|acc)_(?P<phase_last>[tv])", re.I
)


def glued_patterns(text: str) -> list[re.Pattern[str]]:
    """The patterns worth trying on this text. Elsewhere "step_100" is more often the name of a file."""
    return _GLUED if _REPORTS.search(text) else []


def with_lists_slashed(text: str) -> str:
    """Write "loss, acc: 0.5, 0.9" as "loss/ acc: 0.5/ 0.9", which is of the same length and is read as two fields."""

    def slashed(match: re.Match[str]) -> str:
        is_paired = len(_PARTS_A_LIST.findall(match["names"])) == len(_PARTS_A_LIST.findall(match["values"]))
        return _PARTS_A_LIST.sub("/", match[0]) if is_paired else match[0]

    return _LISTS.sub(slashed, text) if _SEVERAL_VALUES.search(text) else text


def rephrase(fields: list[Field], rest: str) -> list[Field]:
    """The same fields, each under the name that the sentence means. `rest` is the text after the last."""
    fields = _numbered_losses(_after_titled_counter(fields))
    fields = _under_losses([part for field in fields for part in _split(field, rest)])
    for index in range(len(fields)):
        after = fields[index + 1].before + fields[index + 1].key if index + 1 < len(fields) else rest
        _tag_with_phase(fields, index, after)
        _name_by_what_follows(fields, index, after)
        if index:
            fields[index] = _name_by_what_precedes(fields[index], fields[index - 1])
            if fields[index].key.endswith(" (mean)") and fields[index - 1].integer:
                fields[index - 1] = fields[index - 1]._replace(key="")
    return _spell_out_initials(_tell_twins_apart(fields))


def _after_titled_counter(fields: list[Field]) -> list[Field]:
    """In "Loss epoch 3: 0.5" and "Loss epoch 3 | train 0.5 | test 0.7", the first word names the later values."""
    if len(fields) < 2 or not (title := _TITLED_COUNTER.fullmatch(fields[0].key)):
        return fields
    counter, value, *others = fields
    if not counter.integer or value.integer or (value.key and value.key.lower() not in keys.PHASES):
        return fields
    return [counter._replace(key=title[2]), value._replace(key=f"{title[1]} {value.key}".strip()), *others]


def _numbered_losses(fields: list[Field]) -> list[Field]:
    """In "loss 100: 0.5" the integer is the step. Beside a counter or another such loss, it is a part of the name."""
    pairs = [index for index, pair in enumerate(pairwise(fields)) if _is_a_numbered_loss(*pair)]
    is_step = len(pairs) == 1 and not any(keys.meaning(field.key).counter for field in fields)
    fields = list(fields)
    for index in reversed(pairs):
        number, value = fields[index : index + 2]
        value = value._replace(key=number.key, before=number.before, separator=":")
        term = value._replace(key=f"{number.key} {number.written}", name_tokens=(number.slot.first,))
        fields[index : index + 2] = [number._replace(key="step"), value] if is_step else [term]
    return fields


def _is_a_numbered_loss(number: Field, value: Field) -> bool:
    if value.key or value.integer or value.before.strip(" :=") or not number.key.lower().endswith("loss"):
        return False
    return number.integer and number.separator == " " and not number.unit


def _under_losses(fields: list[Field]) -> list[Field]:
    """Each value of "Losses {'ner': 0.5, 'tagger': 0.7}" or of "loss: [box: 0.5]" is a loss."""
    named, is_inside = [], False
    for field in fields:
        is_inside = not {*"}]"} & {*field.before} if is_inside else bool(_DICT_OF_LOSSES.search(field.before[-20:]))
        is_term = is_inside and keys.meaning(field.key) == keys.Meaning()
        named.append(field._replace(key=f"{field.key} loss") if is_term else field)
    return named


def _split(field: Field, rest: str) -> list[Field]:
    """Read "train/val loss: 0.5/0.7" as two fields; also {"name": "loss", "value": 0.5} and "loss: train=0.5"."""
    if names := _chain_names(field, rest):
        single = field._replace(total=None, fraction=False, chain=())
        slots = [field.slot, *field.chain]
        return [
            single._replace(key=name, slot=slot, before=field.before if slot is field.slot else "")
            for name, slot in zip(names, slots, strict=True)
        ]
    if field.key == "value" and (name := _NAMED_BEFORE.search(field.before)):
        return [field._replace(key=name[1], before="")]
    if field.key.lower() in _PARTS and (heading := _HEADING.search(field.before[-40:])):
        return [field._replace(key=f"{heading[1]} {field.key}", before="")]
    if field.key.lower() in _PARTS - keys.PHASES and (heading := _BEFORE_A_COMMA.search(field.before[-40:])):
        return [field._replace(key=f"{heading[1]} {field.key}", before="")]  # "test loss, total: 0.5"
    return [field]


def _chain_names(field: Field, rest: str) -> list[str]:
    """A name for each number of "loss/acc: 0.5/0.9", "loss (train/val): 0.5/0.7" or "loss: 0.5/0.7 (train/val)"."""
    for text in (field.key, field.key + rest[:30]) if field.chain else ():
        parts = _SLASHED.search(text)
        if parts and parts[0].count("/") == len(field.chain):
            shared = field.key.replace(parts[0], "").replace("()", "").split()
            return [" ".join([*shared, part.strip()]) for part in parts[0].split("/")]
    return []


def _tag_with_phase(fields: list[Field], index: int, after: str) -> None:
    """As in "loss 0.5 (train), 0.7 (dev)". A value with only such a tag has the name of the one before it."""
    tag, field = _PHASE_AFTER.match(after), fields[index]
    if not tag or tag[1].lower() not in keys.PHASES or field.integer:
        return
    words = (field.key or (fields[index - 1].key if index else "")).split()
    if subject := [word for word in words if word.lower() not in keys.PHASES]:
        fields[index] = field._replace(key=" ".join([tag[1], *subject]), separator=":")
        if index + 1 < len(fields):  # the tag is used up, and may have been taken for the next key
            following = fields[index + 1]
            key = "" if following.key.strip("() /") == tag[1] else following.key
            fields[index + 1] = following._replace(key=key, before=following.before[tag.end() :])


def _name_by_what_follows(fields: list[Field], index: int, after: str) -> None:
    """As in "after 10 steps" and "0.52 loss,". The words that are used up are taken from the next field's key."""
    field = fields[index]
    following = fields[index + 1] if index + 1 < len(fields) else None
    if field.integer and field.key.lower().endswith(_BEFORE_A_COUNT) and (thing := _COUNTED_THING.match(after)):
        fields[index] = field._replace(
            key=f"{field.key} at {thing[1]}" if " for" in field.key else f"{field.key} {thing[1]}"
        )
        if following and _COUNTED_THING.fullmatch(following.key):
            fields[index + 1] = following._replace(key="")
    elif not (field.key or field.integer or field.unit) and (name := _NAME_AFTER.match(after)):
        is_a_key = following and name.end(1) > len(following.before)
        if keys.meaning(name[1]).measure and not is_a_key:
            fields[index] = field._replace(key=name[1], separator=":")


def _name_by_what_precedes(field: Field, previous: Field) -> Field:
    """As in "loss at step 10: 0.5", "loss over 100 steps: 0.5", "loss train 0.5 valid 0.7" and "acc 9/10 (90%)"."""
    if not field.key and field.unit == "%" and previous.fraction and field.before.strip() == "(":
        return field._replace(key=previous.key, separator=":") if keys.meaning(previous.key).measure else field
    if not field.key and keys.meaning(previous.key).counter:
        phrase = _AT.fullmatch(previous.key)
        subject = phrase[1].partition(" (")[0] if phrase else ""
        return field._replace(key=subject) if keys.meaning(subject).measure else field
    if previous.integer and not field.integer and (window := _OVER_THE_LAST.fullmatch(previous.key)):
        samples = _SAMPLES.fullmatch(field.key)
        if samples or _COUNTED_THING.fullmatch(field.key):  # the count says how many the value is the mean of
            return field._replace(key=f"{samples['phase'] if samples else ''}{window[1]} (mean)")
    subject = [word for word in previous.key.split() if word.lower() not in keys.PHASES]
    is_its_twin = len(subject) < len(previous.key.split()) or field.before.strip() == "("  # "loss 0.5 (val 0.7)"
    if is_its_twin and field.key.lower() in keys.VALIDATION and field.unit == previous.unit:
        return field._replace(key=" ".join([*subject, field.key]))
    return field


def _tell_twins_apart(fields: list[Field]) -> list[Field]:
    """In "[G] loss: 0.5 [D] loss: 0.7", neither is the loss: each takes the label before it into its name."""
    twins = [index for index, field in enumerate(fields) if field.key.lower() == "loss"]
    labels = [label[1] for index in twins if (label := _LABEL.search(fields[index].before[-30:]))]
    if len(twins) < 2 or len(labels) < len(twins) or not keys.PHASES.isdisjoint(keys.words(" ".join(labels))):
        return fields
    names = {index: f"{label} {fields[index].key}" for index, label in zip(twins, labels, strict=True)}
    return [field._replace(key=names.get(index, field.key)) for index, field in enumerate(fields)]


def _spell_out_initials(fields: list[Field]) -> list[Field]:
    """Beside t_loss or v_acc, v_loss is of validation. Alone, it may be a critic's, and t_loss a total."""
    initials = [_INITIALS.fullmatch(field.key) for field in fields]
    names = [match and _spelt_out(match) for match in initials]
    if sum(map(bool, names)) < 2 or not any(name.startswith("val_") for name in names if name):
        return fields
    return [field._replace(key=name or field.key) for field, name in zip(fields, names, strict=True)]


def _spelt_out(initials: re.Match[str]) -> str:
    phase = "val_" if (initials["phase"] or initials["phase_last"]) in "vV" else "train_"
    return phase + (initials["name"] or initials["name_first"])
