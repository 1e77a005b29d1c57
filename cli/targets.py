"""The command line's targets and Slurm options, as something to poll for jobs."""

from __future__ import annotations

import argparse
import pwd
import time
from datetime import datetime

from ..monitor.targets import Targets, default_targets
from ..series import InputError
from ..series.patterns import lazy_regex
from ..sources.slurm.answer import ME, USER, Filters, is_owner

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_UNIT_NAMES = "s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?"
_AMOUNT = lazy_regex(rf"([0-9]{{1,9}}(?:\.[0-9]+)?) *({_UNIT_NAMES})(?![a-z]) *")
_LONGEST = 366 * 86400  # sacct reads every job of the period, from a database that the cluster shares


def targets_from(args: argparse.Namespace, *, follow: bool) -> Targets:
    """With every target added. `follow` is false for a command that reads its jobs only once."""
    names = list(args.targets)
    if args.user is not None:
        names.append(USER + _known_user(args.user))
    filters = Filters(args.name, None if args.since is None else parse_since(args.since, time.time()))
    if filters != Filters() and not any(map(is_owner, names)):
        if names:
            raise InputError("--since and --name choose among a user's Slurm jobs; add --me or --user NAME")
        names = [ME]
    targets = Targets(join=args.join, separate=args.separate, follow=follow, filters=filters)
    for name in names or default_targets():
        targets.add(name)
    return targets


def parse_since(text: str, now: float) -> float:
    """A time in seconds since 1970, from a duration such as 12h or 1d6h, or from a date."""
    plain = text.strip().lower()
    if plain and not _AMOUNT.sub("", plain):
        since = now - sum(float(amount) * _UNITS[unit[0]] for amount, unit in _AMOUNT.findall(plain))
    else:
        try:
            since = datetime.fromisoformat(text).timestamp()
        except ValueError:
            nearest = f"{plain}m, {plain}h or {plain}d" if plain.isdecimal() else "30m, 12h, 2d, 1w or 2026-01-31T18:00"
            raise InputError(f"--since: {text!r} is no duration or date; try {nearest}") from None
    if not now - _LONGEST <= since <= now:
        raise InputError(f"--since: {text!r} is {'in the future' if since > now else 'more than a year ago'}")
    return since


def _known_user(name: str) -> str:
    """squeue answers for an unknown user as for one with no jobs."""
    try:
        return (pwd.getpwuid(int(name)) if name.isdecimal() else pwd.getpwnam(name)).pw_name
    except (KeyError, ValueError, OverflowError):
        raise InputError(f"--user: there is no user {name!r} on this machine") from None
