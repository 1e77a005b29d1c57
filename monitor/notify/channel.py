"""Sends lines to one Apprise URL on a thread of its own, so a service that hangs holds up nothing else."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...series import InputError
from ...series.formatting import printable

if TYPE_CHECKING:
    from apprise import NotifyBase

Notice = Callable[[str, "str | None"], None]

# Together these fit Discord's 2,000 characters, the least of the usual services.
MAX_LINES = 6
MAX_LINE = 300
_MAX_QUEUED = 1_000
# What Slack, Discord, Teams, Markdown or HTML would act on: mentions, links, emphasis, entities and :emoji:.
_MARKUP = re.compile(r"[@<>&#*~`|\[\]\\]|(?<![^\W_])_|_(?![^\W_])|:(?=//|[A-Za-z+][\w+-]{0,40}:)")


def plain(text: str) -> str:
    """Text with its markup characters in their full-width forms, since no one way of escaping suits every service."""
    return _MARKUP.sub(lambda match: chr(ord(match[0]) + 0xFEE0), printable(text))


@dataclass(slots=True)
class SendRate:
    """When a channel may next send: a few messages at once, then one every two minutes. Failures back off."""

    burst: int = 5
    interval: float = 120.0
    first_retry: float = 5.0
    last_retry: float = 600.0


class Outbox:
    """Lines that wait for their turn. All that waited go in one message."""

    def __init__(self, pace: SendRate) -> None:
        self.lines: list[str] = []
        self.ready_at = float("-inf")
        self._pace = pace
        self._rested_at = float("-inf")  # when a whole burst will be allowed again
        self._retry = 0.0

    def message(self) -> str:
        """The first lines say how it began, and the last how things stand."""
        lines = [plain(line)[:MAX_LINE] for line in self.lines]
        if len(lines) > MAX_LINES:
            half = MAX_LINES // 2
            lines[half:-half] = [f"({len(lines) - MAX_LINES} more)"]
        return "\n".join(lines)

    def sent(self, count: int, now: float) -> None:
        del self.lines[:count]
        self._retry = 0.0
        self._rested_at = max(self._rested_at, now) + self._pace.interval
        self.ready_at = self._rested_at - (self._pace.burst - 1) * self._pace.interval

    def failed(self, now: float) -> None:
        del self.lines[_MAX_QUEUED // 2 : -_MAX_QUEUED // 2]
        self._retry = min(max(2 * self._retry, self._pace.first_retry), self._pace.last_retry)
        self.ready_at = now + self._retry


class Channel:
    def __init__(self, number: int, url: str, pace: SendRate) -> None:
        self.name = f"notification URL {number}"
        self._url = url
        self._service: NotifyBase | None = None
        self._outbox = Outbox(pace)
        self._closing = False
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    def load(self) -> NotifyBase:
        """Check the URL. Importing Apprise's services takes half a second."""
        if self._service is None:
            try:
                from apprise import Apprise
            except ImportError:
                raise InputError("notifications need Apprise: pip install 'spiketail[notify]'") from None
            if (service := Apprise.instantiate(self._url)) is None:
                raise InputError(f"{self.name} is not one that Apprise can use; its documentation gives each form")
            self._service = service
            self.name += f" ({service.service_name})"
        return self._service

    def send(self, message: str) -> str | None:
        """Send at once. Returns why that failed, if it did."""
        from apprise import NotifyFormat, NotifyType

        kind = NotifyType.FAILURE if re.search("^(CRITICAL|FAILED|STOPPED)", message, re.M) else NotifyType.INFO
        # Apprise.notify would use a pool of threads that can keep the process from exiting.
        with suppress(Exception):  # whatever a service raises may quote the URL
            if self.load().notify(body=message, title="spiketail", notify_type=kind, body_format=NotifyFormat.TEXT):
                return None
        return f"{self.name} failed; check the URL, and that this machine can reach the service"

    def start(self, notice: Notice) -> None:
        thread = threading.Thread(target=self._serve, args=(notice,), name="notify", daemon=True)
        try:
            thread.start()
            self._thread = thread
        except RuntimeError:
            notice(self.name, f"{self.name} is off: too many processes (see ulimit -u)")

    def post(self, lines: list[str]) -> None:
        with self._changed:
            self._outbox.lines += lines
            self._changed.notify()

    def close(self) -> None:
        """Give what is waiting one last try, out of turn."""
        with self._changed:
            self._closing = True
            self._changed.notify()

    def join(self, timeout: float) -> str | None:
        """After close: wait, and say what was lost."""
        if self._thread and self._outbox.lines:
            self._thread.join(max(timeout, 0))
        return f"{self.name}: the last message was not sent" if self._outbox.lines else None

    def _serve(self, notice: Notice) -> None:
        key, outbox = self.name, self._outbox
        try:
            self.load()
        except InputError as error:
            return notice(key, str(error))
        last_try = False
        while not last_try:
            with self._changed:
                self._changed.wait_for(lambda: self._closing or outbox.lines)
                self._changed.wait_for(lambda: self._closing, max(outbox.ready_at - time.monotonic(), 0))
                last_try, count, message = self._closing, len(outbox.lines), outbox.message()
            if count:
                failure = self.send(message)
                with self._changed:
                    outbox.failed(time.monotonic()) if failure else outbox.sent(count, time.monotonic())
                notice(key, failure and f"{failure}. It will be tried again")
