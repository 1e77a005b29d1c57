"""Tells people of critical alerts and of the ends of jobs, through Apprise. The URLs are secrets: never show one."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...series import InputError
from ..snapshot import Snapshot
from .channel import Channel, ShowNotice
from .news import ChangeTracker, has_ended
from .outbox import NewsLine, SendRate

if TYPE_CHECKING:
    from ..engine.monitor import Monitor

VARIABLE = "SPIKETAIL_NOTIFY"
_LAST_WAIT = 10.0  # seconds for the last messages; whoever sent a signal will not wait much longer


def load_urls(table: Mapping[str, Any]) -> list[str]:
    """The URLs in the environment, else those in the [notify] settings."""
    urls = table.get("urls", [])
    if set(table) - {"urls"} or not isinstance(urls, list) or not all(isinstance(url, str) for url in urls):
        raise InputError('[notify] has one setting, a list of Apprise URLs: urls = ["...", "..."]')
    return os.environ[VARIABLE].split() if VARIABLE in os.environ else urls


class Notifier:
    """Listens to a monitor, and passes its news to a channel for each URL."""

    def __init__(self, urls: list[str], *, old_news: bool, rate: SendRate | None = None) -> None:
        self._changes = ChangeTracker(old_news=old_news)
        self._latest = Snapshot()
        self.channels = [Channel(number, url, rate or SendRate()) for number, url in enumerate(urls, 1)]

    def attach(self, monitor: Monitor) -> None:
        if self.channels:
            self.start(monitor.notice)
            monitor.subscribe(self.update)

    def start(self, notice: ShowNotice) -> None:
        for channel in self.channels:
            channel.start(notice)

    def update(self, snapshot: Snapshot) -> None:
        self._latest = snapshot
        if lines := [
            NewsLine(str(change), change.is_urgent) for change in self._changes.update(snapshot) if change.news
        ]:
            self._post(lines)

    def raise_alarm(self, text: str) -> None:
        """Tell of a trouble of spiketail's own."""
        self._post([NewsLine(text, is_urgent=True)])

    def close(self, status: int) -> list[str]:
        """Send what is left, given the program's exit status, and say what could not be sent."""
        running = [job.name for job in self._latest.jobs if not has_ended(job) and job.diagnosis.state != "idle"]
        # Quitting and Ctrl-C are deliberate; other signals are how admins, limits and lost connections end a program.
        if running and status > 128 and (number := status - 128) != signal.SIGINT:
            more = f" and {len(running) - 5} more" if len(running) > 5 else ""
            how = f"spiketail on {os.uname().nodename} was ended by {signal.Signals(number).name}"
            self.raise_alarm(f"STOPPED {how}, and no longer watches {', '.join(running[:5])}{more}")
        for channel in self.channels:
            channel.close()
        deadline = time.monotonic() + _LAST_WAIT
        return [failure for channel in self.channels if (failure := channel.join(deadline - time.monotonic()))]

    def _post(self, lines: list[NewsLine]) -> None:
        for channel in self.channels:
            channel.post(lines)
