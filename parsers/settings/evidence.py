"""Whether some names and values in a log are settings. Metrics, environment and hardware are printed alike."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ...series import Setting
from ...series.patterns import lazy_regex
from .values import flatten

# Under these titles anything is a setting. Under the looser ones, so is a library's build or a cluster's layout.
_SURE_TITLE = lazy_regex(r"namespace\(|arguments\W*$|h(?:yper[ _-]?)?param", re.IGNORECASE)
TITLE = lazy_regex(
    rf"{_SURE_TITLE.pattern}|config|\bcfg|(?<!kw)args\b|\bparam(?:eter)?s\W*$|setting|\bopt(?:ion)?s\b"
    r"|running training",
    re.IGNORECASE,
)
# Names that a report of metrics does not have, or only one of: the learning rate.
_TYPICAL = lazy_regex(
    r"(?:^|[^a-z])(?:lr|learning.?rate|batch(?:.?size)?|bs|(?:n|num|max|total|train).?(?:epoch|step|iter)s?|epochs|seed"
    r"|weight.?decay|wd|dropout|momentum|optim(?:izer)?|scheduler|warm.?up\w*|\w*workers|\w*layers?|hidden.?\w+"
    r"|(?:out(?:put)?|save|log|data).?(?:dir|path|root)|model(?:.?name\w*)?|dataset|device)$",
    re.IGNORECASE,
)
_SCORE = lazy_regex(r"(?:^|[^a-z])(?:loss|acc|accuracy|reward|ppl|grad.?norm)$", re.IGNORECASE)
_FEWEST_TYPICAL = 2


def if_settings(tree: Mapping[str, object], title: str) -> dict[str, Setting]:
    """The settings, or none. `title` is the text that introduces them."""
    settings = flatten(tree)
    typical = sum(bool(_TYPICAL.search(name)) for name in settings)
    scores = sum(_is_score(name, value) for name, value in settings.items())
    # A large config has weights such as `aux_loss`, and a report may have the learning rate and the batch size.
    if scores and "Namespace(" not in title and typical <= 2 * scores + _FEWEST_TYPICAL:
        return {}
    needed = 0 if _SURE_TITLE.search(title) else 1 if TITLE.search(title) else _FEWEST_TYPICAL
    return settings if typical >= needed else {}


def _is_score(name: str, value: Setting) -> bool:
    return (isinstance(value, float) or value in ("nan", "inf")) and bool(_SCORE.search(name))
