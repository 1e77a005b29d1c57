"""The roles of all of one run's series, which depend on one another: `loss` beside `reward` is a policy loss."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct, field

from .names import is_accuracy, is_adversarial, is_margin
from .overrides import CHOSEN, NO_OVERRIDES, Overrides, matches
from .vocabulary import UNWATCHED, NameSense, Role

RunKind = Literal["rl", "classifier", "supervised", "unknown"]

# The roles that are watched, and how many series of each at most: every one more is a chance of a false alarm.
# Training and validation series are counted apart.
_MOST_WATCHED = {
    Role.LOSS: 6,
    Role.REWARD: 2,
    Role.VAL_LOSS: 3,
    Role.RESULT: 2,
    Role.ENTROPY: 1,
    Role.KL: 1,
    Role.LENGTH: 1,
    Role.TIED_SHARE: 1,
    Role.REWARD_SPREAD: 1,
    Role.CUT_OFF_SHARE: 1,
    Role.GRAD_NORM: 4,
    Role.TERM: 8,
    Role.POLICY_LOSS: 2,
}
_ONLY_TRAINING = (Role.ENTROPY, Role.KL, Role.LENGTH, Role.TIED_SHARE, Role.REWARD_SPREAD, Role.CUT_OFF_SHARE)
_ANY_TIER = (Role.TERM, Role.POLICY_LOSS, Role.GRAD_NORM)
# Each is a role, and whether it is measured on validation data. The first that a run has is taken.
_RESULTS = ((Role.RESULT, True), (Role.RESULT, False))
_HEADLINES = ((Role.LOSS, False), (Role.TERM, False), (Role.VAL_LOSS, True), *_RESULTS, (Role.LOSS, True))
_RL_HEADLINES = ((Role.REWARD, False), (Role.REWARD, True), *_RESULTS, (Role.POLICY_LOSS, False), *_HEADLINES)
_BESTS = ((Role.RESULT, True), (Role.VAL_LOSS, True), (Role.REWARD, False), (Role.REWARD, True))


class _Context(NamedTuple):
    """What a series' role may depend on. More names can only turn each of these true."""

    is_rl: bool
    has_total: bool

    @classmethod
    def of(cls, senses: Collection[NameSense]) -> _Context:
        hints = {sense.hints_at_rl for sense in senses} - {""}
        is_rl = len(hints) > 1 or any(sense.shows_rl for sense in senses)
        return cls(is_rl, any(sense.role is Role.LOSS for sense in senses))

    def role(self, sense: NameSense) -> Role:
        if self.is_rl:
            return sense.in_rl or sense.role
        return sense.role if self.has_total else sense.without_total or sense.role

    def futures(self) -> set[_Context]:
        """This, and all that it may still become."""
        return {_Context(is_rl, has_total) for is_rl in (self.is_rl, True) for has_total in (self.has_total, True)}


class Roles(Struct, frozen=True):
    """One run's series, classified. Nothing here depends on the order in which their names were met."""

    kind: RunKind = "unknown"
    headline: str | None = None  # the series to lead with
    best_metric: str | None = None  # the series by which to choose a checkpoint, or to rank runs
    watched: tuple[str, ...] = ()  # the headline, then the rest by role
    roles: Mapping[str, Role] = field(default_factory=dict)
    senses: Mapping[str, NameSense] = field(default_factory=dict)
    # Each series with each role in which it is watched, or may yet be when more names have come.
    candidates: frozenset[tuple[str, Role]] = frozenset()
    unmatched: str | None = None  # the headline that the user asked for, if no series fits it

    def of(self, name: str | None) -> Role:
        """A series' role."""
        return self.roles.get(name or "", Role.OTHER)

    def good(self, name: str) -> int:
        """1 if higher is better, -1 if lower is, and 0 if neither is, or it is not known."""
        if name not in self.senses or self.of(name) in (Role.POLICY_LOSS, Role.KL, Role.ENTROPY):
            return 0
        return self.senses[name].good

    def watched_as(self, *roles: Role) -> list[str]:
        """The watched series that have one of these roles."""
        return [name for name in self.watched if self.roles[name] in roles]


def classify(names: Iterable[str], overrides: Overrides = NO_OVERRIDES) -> Roles:
    """The roles of a run with these series. It is cheap to ask again with the same names."""
    return _classify(frozenset(names), overrides)


@lru_cache(maxsize=32)
def _classify(names: frozenset[str], overrides: Overrides) -> Roles:
    senses = {name: overrides.sense(name) for name in names}
    _set_aside_discriminator(senses)
    _set_aside_reward_model(senses)
    chosen = _choose_headline(senses, overrides.headline)
    context = _Context.of(senses.values())
    groups = _watched_groups(senses, context)
    headline = chosen or _first(groups, _RL_HEADLINES if context.is_rl else _HEADLINES)
    in_order = (name for role in Role for validation in (True, False) for name in groups.get((role, validation), ()))
    watched = tuple(dict.fromkeys(filter(None, [headline, *in_order])))
    roles = {name: context.role(sense) for name, sense in senses.items()}
    # A later name may show the rewards to be a reward model's, and the run not to be RL after all.
    certain = _Context.of([sense for sense in senses.values() if sense.role is not Role.REWARD])
    candidates = frozenset(
        (name, role)
        for future in certain.futures()
        for (role, _), members in _watched_groups(senses, future).items()
        for name in members
    )
    kind = _kind(context, {roles[name] for name in watched})
    return Roles(
        kind,
        headline,
        _first(groups, _BESTS),
        watched,
        roles,
        senses,
        candidates,
        None if chosen else overrides.headline,
    )


def _set_aside_discriminator(senses: dict[str, NameSense]) -> None:
    """Beside the two losses of a GAN, a training accuracy is the discriminator's, which ought to fall to chance."""
    if sum(sense.role is Role.TERM and is_adversarial(name) for name, sense in senses.items()) < 2:
        return
    for name, sense in senses.items():
        if "acc" in name.lower() and sense.role is Role.RESULT and not sense.validation and sense.tier != CHOSEN:
            senses[name] = NameSense(Role.OTHER)


def _set_aside_reward_model(senses: dict[str, NameSense]) -> None:
    """Beside an accuracy and a margin, rewards are the outputs of a reward model, whose level may drift either way."""
    rewards = [name for name, sense in senses.items() if sense.role is Role.REWARD and sense.tier != CHOSEN]
    if rewards and any(map(is_margin, senses)) and any(map(is_accuracy, senses)):
        senses.update(dict.fromkeys(rewards, NameSense(Role.OTHER)))


def _choose_headline(senses: dict[str, NameSense], pattern: str | None) -> str | None:
    """The series that the user wants to lead with. Its entry in `senses` is changed so that it is watched."""
    fitting = [name for name in senses if pattern and matches(name, pattern)]
    if not fitting:
        return None
    name = min(fitting, key=lambda name: (senses[name].role not in _MOST_WATCHED, *_preference(name, senses[name])))
    sense = senses[name]
    if sense.role not in _MOST_WATCHED:
        sense = sense._replace(role=Role.RESULT)
    senses[name] = sense._replace(tier=CHOSEN)
    return name


def _preference(name: str, sense: NameSense) -> tuple[int, int, str]:
    """A sort key. Of equals, the shortest name is likeliest to be the whole: `mAP` before `mAP_small`."""
    return sense.tier, len(name) if sense.role is not Role.TERM else 0, name


def _watched_groups(senses: Mapping[str, NameSense], context: _Context) -> dict[tuple[Role, bool], list[str]]:
    """The series to watch, best first, by role and by whether they are of validation."""
    groups: dict[tuple[Role, bool], list[str]] = defaultdict(list)
    for name, sense in senses.items():
        role = context.role(sense)
        is_aside = sense.tier >= UNWATCHED or (sense.validation and role in _ONLY_TRAINING)
        if role in _MOST_WATCHED and not is_aside:
            groups[role, sense.validation].append(name)
    for (role, _), members in groups.items():
        members.sort(key=lambda name: _preference(name, senses[name]))
        best_tier = max(senses[members[0]].tier, 0)  # the user's choice leaves the usual ones watched too
        fitting = [name for name in members if role in _ANY_TIER or senses[name].tier <= best_tier]
        members[:] = fitting[: _MOST_WATCHED[role]]
    return groups


def _first(groups: Mapping[tuple[Role, bool], list[str]], wanted: Iterable[tuple[Role, bool]]) -> str | None:
    return next((groups[key][0] for key in wanted if key in groups), None)


def _kind(context: _Context, watched: set[Role]) -> RunKind:
    if context.is_rl:
        return "rl"
    if Role.RESULT in watched:
        return "classifier"
    return "supervised" if watched & {Role.LOSS, Role.TERM, Role.VAL_LOSS} else "unknown"
