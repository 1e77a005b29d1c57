"""Sends news to one Apprise URL on a thread of its own, so a service that hangs holds up nothing else."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from ...series.errors import describe_error
from .outbox import NewsLine, Notification, Outbox, SendRate
from .service import Service

ShowNotice = Callable[[str, "str | None"], None]  # by a key; None takes the notice away

_LONGEST_SLEEP = 3600.0


class Channel:
    """One URL, and what waits to be sent to it. It goes by its number, as the URL is a secret."""

    def __init__(self, number: int, url: str, rate: SendRate, clock: Callable[[], float] = time.monotonic) -> None:
        self.name = self._key = f"notification URL {number}"
        self._url = url
        self._clock = clock
        self._service: Service | None = None
        self._outbox = Outbox(rate)
        self._is_closing = self._is_sending = False
        self._given_up = 0  # messages, since the start
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    def load(self) -> Service:
        """Check the URL."""
        if self._service is None:
            self._service = Service(self._url, self.name)
            self.name += f" ({self._service.name})"
        return self._service

    def send_test(self, text: str) -> str | None:
        """Send at once, and only once. Returns why that failed, if it did."""
        message = Notification([NewsLine(text)])
        if not (failure := self.load().send(message, is_test=True)):
            return None
        return f"{self.name} failed{' for some of its targets' if message.delivered else ''}: {failure.value}"

    def start(self, notice: ShowNotice) -> None:
        thread = threading.Thread(target=self._serve, args=(notice,), name="notify", daemon=True)
        try:
            thread.start()
            self._thread = thread
        except RuntimeError:
            notice(self._key, f"{self.name} is off: too many processes (see ulimit -u)")

    def post(self, lines: list[NewsLine]) -> None:
        with self._changed:
            self._outbox.add(lines)
            self._changed.notify()

    def send_due(self, notice: ShowNotice) -> None:
        """One round of sending, if one is due. May block."""
        service = self.load()
        with self._changed:
            if not self._outbox or not (self._is_closing or self._outbox.ready_at <= self._clock()):
                return
            messages, self._is_sending = self._outbox.take(service.limits, self._clock()), True
        results = [(message, service.send(message)) for message in messages]
        with self._changed:
            given_up = self._outbox.settle(results, self._clock())
            self._given_up, self._is_sending = self._given_up + given_up, False
        failures = [failure for _, failure in results if failure]
        outlook = "It will be tried again" if len(failures) > given_up else "It will not be sent again"
        notice(self._key, f"{self.name} failed: {failures[-1].value}. {outlook}" if failures else None)

    def close(self) -> None:
        """Give what is waiting one last try, out of turn."""
        with self._changed:
            self._is_closing = True
            self._changed.notify()

    def join(self, timeout: float) -> str | None:
        """After close: wait, and say what was lost."""
        with self._changed:
            has_work = bool(self._outbox) or self._is_sending
        if self._thread and has_work:
            self._thread.join(max(timeout, 0))
        if self._is_sending:
            return f"{self.name}: the last message was not seen to arrive"
        if self._outbox:
            return f"{self.name}: the last message was not sent"
        return f"{self.name}: {self._given_up} of its messages were not seen to arrive" if self._given_up else None

    def _serve(self, notice: ShowNotice) -> None:
        try:
            self.load()
            is_last_round = False
            while not is_last_round:
                with self._changed:
                    while not self._is_closing and (wait := self._outbox.ready_at - self._clock()) > 0:
                        self._changed.wait(min(wait, _LONGEST_SLEEP))
                    is_last_round = self._is_closing
                self.send_due(notice)
        except Exception as error:
            notice(self._key, describe_error(error, f"sending to {self.name}"))
