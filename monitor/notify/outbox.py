"""What waits to be sent to one service: how lines become messages, and when each is tried."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from ...series.formatting import printable
from ...series.patterns import lazy_regex

LONGEST_LINE = 300
_MOST_QUEUED = 1_000  # lines
_MOST_PARTS = 3  # messages for the lines that have waited; when a whole sweep ends, the rest are counted
# What Slack, Discord, Teams, Markdown or HTML would act on: mentions, links, emphasis, entities and :emoji:.
_MARKUP = lazy_regex(r"[@<>&#*~`|\[\]\\]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[A-Za-z+][\w+-]{0,40}:)")


class SendFailure(Enum):
    """Why a message was not seen to arrive. The values are for the user."""

    UNREACHABLE = "this machine cannot reach the service"
    REFUSED = "the service refused the message; check the URL"
    UNANSWERED = "the service did not answer, so the message may or may not have arrived"


class NewsLine(NamedTuple):
    """One piece of news."""

    text: str
    is_urgent: bool = False


class SizeLimits(NamedTuple):
    """What a service takes in one message."""

    size: int  # in bytes of UTF-8, which is safe also where the service counts characters
    lines: int


@dataclass(eq=False)
class Notification:
    """Some lines that go together, and how sending them has gone so far."""

    lines: list[NewsLine]
    delivered: set[str] = field(default_factory=set)  # the URL's targets that have it, such as topics or numbers
    unanswered: int = 0
    first_failed_at: float | None = None

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    @property
    def is_urgent(self) -> bool:
        return any(line.is_urgent for line in self.lines)


@dataclass(slots=True)
class SendRate:
    """When a channel may next send: a few times at once, then every two minutes. Failures back off."""

    burst: int = 5
    interval: float = 120.0
    first_retry: float = 5.0
    last_retry: float = 600.0
    give_up_after: float = 3600.0  # a message that is refused for so long never will be taken


def plain(text: str) -> str:
    """Text with its markup characters in their full-width forms, since no one way of escaping suits every service."""
    return _MARKUP.sub(lambda match: chr(ord(match[0]) + 0xFEE0), printable(text))


class Outbox:
    """Sends in rounds. Each takes the messages that failed before and then all new lines, so none blocks another."""

    def __init__(self, rate: SendRate) -> None:
        self._rate = rate
        self._lines: list[NewsLine] = []
        self._failed: list[Notification] = []
        self._rested_at = -math.inf  # when a whole burst will be allowed again
        self._retry_at, self._retry_wait = math.inf, 0.0

    def __bool__(self) -> bool:
        return bool(self._lines or self._failed)

    @property
    def ready_at(self) -> float:
        """When the next round is due."""
        allowed_at = self._rested_at - (self._rate.burst - 1) * self._rate.interval
        return min(allowed_at if self._lines else math.inf, self._retry_at if self._failed else math.inf)

    def add(self, lines: list[NewsLine]) -> None:
        self._lines += lines
        del self._lines[_MOST_QUEUED // 2 : -_MOST_QUEUED // 2]

    def take(self, limits: SizeLimits, now: float) -> list[Notification]:
        """Begin a round."""
        if self._lines:
            self._rested_at = max(self._rested_at, now) + self._rate.interval
        # What has reached nobody can be merged with what has come since, so that an outage ends in few messages.
        unsent = [line for message in self._failed if message.first_failed_at is None for line in message.lines]
        messages = [message for message in self._failed if message.first_failed_at is not None]
        messages += _pack(unsent + self._lines, limits)
        self._lines, self._failed = [], []
        return messages

    def settle(self, results: list[tuple[Notification, SendFailure | None]], now: float) -> int:
        """End a round. Returns how many messages were given up."""
        failed = [(message, failure) for message, failure in results if failure]
        self._failed = [message for message, failure in failed if self._may_retry(message, failure, now)]
        longer = min(max(2 * self._retry_wait, self._rate.first_retry), self._rate.last_retry)
        self._retry_wait = longer if self._failed else 0.0
        self._retry_at = now + self._retry_wait
        return len(failed) - len(self._failed)

    def _may_retry(self, message: Notification, failure: SendFailure, now: float) -> bool:
        if failure is SendFailure.UNREACHABLE and not message.delivered:
            return True
        if message.first_failed_at is None:
            message.first_failed_at = now
        message.unanswered += failure is SendFailure.UNANSWERED
        # Two copies of an alarm are better than none, and more would be noise.
        return message.unanswered < 2 and now - message.first_failed_at < self._rate.give_up_after


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _fitted(line: NewsLine, size: int) -> NewsLine:
    text = plain(line.text)
    if _size(text) > size:
        text = text.encode(errors="replace")[: size - 3].decode(errors="ignore") + "..."
    return line._replace(text=text)


def _fill(lines: list[NewsLine], limits: SizeLimits) -> list[Notification]:
    messages: list[Notification] = []
    for line in lines:
        last = messages[-1] if messages else None
        if last and len(last.lines) < limits.lines and _size(f"{last.text}\n{line.text}") <= limits.size:
            last.lines.append(line)
        else:
            messages.append(Notification([line]))
    return messages


def _pack(lines: list[NewsLine], limits: SizeLimits) -> list[Notification]:
    """As few messages as hold the lines. If that is too many, urgent lines come first and the last are only counted."""
    size = min(limits.size, LONGEST_LINE)
    lines = [_fitted(line, size) for line in lines]
    if len(messages := _fill(lines, limits)) <= _MOST_PARTS:
        return messages
    kept = _fill(sorted(lines, key=lambda line: not line.is_urgent), limits)
    left_out = [line for message in kept[_MOST_PARTS - 1 :] for line in message.lines]
    counts = Counter(line.text.partition(" ")[0] for line in left_out)
    summary = f"{len(left_out)} more: " + ", ".join(f"{count} {label}" for label, count in counts.items())
    return [*kept[: _MOST_PARTS - 1], Notification([_fitted(NewsLine(summary, left_out[0].is_urgent), size)])]
