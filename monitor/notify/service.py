"""One Apprise URL. Apprise says only whether all went well, so this also finds out who has a message, and why not."""

from __future__ import annotations

import logging
import sys
from typing import Any

from ...series import InputError
from .outbox import Notification, SendFailure, SizeLimits

_TITLE = "spiketail"
_LARGEST, _MOST_LINES = 1800, 20  # more is not read on a telephone, and Discord stops at 2,000 characters
# Apprise waits 4 s. A webhook that does its work before it answers takes longer, and would be sent the message again.
_ANSWER_SECONDS = 30.0
# By name, as they come from urllib3, socket and ssl. Each is raised before anything has been sent.
_CANNOT_CONNECT = frozenset(
    {"NewConnectionError", "ConnectTimeoutError", "ConnectionRefusedError", "gaierror", "SSLCertVerificationError"}
)


class _FailureLog(logging.Logger):
    """Stands in for a service's logger, whose lines may quote the URL.

    Services catch their errors and log them, so the error that is being handled at that moment is the cause.
    """

    def __init__(self) -> None:
        super().__init__("apprise")
        self.failures: set[SendFailure] = set()

    def handle(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self.failures.add(_failure_of(sys.exc_info()[1]))

    def trace(self, *_args: object, **_options: object) -> None:
        """Apprise adds these two levels to its loggers."""

    deprecate = trace


def _failure_of(error: BaseException | None) -> SendFailure:
    if not isinstance(error, OSError):
        return SendFailure.REFUSED
    while error is not None:
        if any(kind.__name__ in _CANNOT_CONNECT for kind in type(error).__mro__):
            return SendFailure.UNREACHABLE
        error = error.__context__
    return SendFailure.UNANSWERED


class Service:
    """Importing Apprise's services takes half a second, so make this only when it is needed."""

    def __init__(self, url: str, name: str) -> None:
        try:
            from apprise import Apprise, URLBase
        except ImportError:
            raise InputError("notifications need Apprise: pip install 'spiketail[notify]'") from None
        plugin: Any = Apprise.instantiate(url)
        if plugin is None:
            raise InputError(f"{name} is not one that Apprise can use; its documentation gives each form")
        if "rto=" not in url and plugin.socket_read_timeout == URLBase.socket_read_timeout:
            plugin.socket_read_timeout = _ANSWER_SECONDS
        self._plugin = plugin
        self.name = str(plugin.service_name)
        # A service with no titles gets the title as a first line, so it is given none.
        self._title = _TITLE if plugin.title_maxlen >= len(_TITLE) else ""
        size = min(plugin.body_maxlen or _LARGEST, _LARGEST) - len(self._title)
        self.limits = SizeLimits(size, min(plugin.body_max_line_count or _MOST_LINES, _MOST_LINES))

    def send(self, message: Notification, *, is_test: bool = False) -> SendFailure | None:
        """Send to those of the URL's targets that do not have the message yet. May block."""
        from apprise import NotifyFormat, NotifyType

        plugin, log = self._plugin, _FailureLog()
        plugin.logger = log
        # Services ask these before and after each target, but Apprise keeps the answers only for its own retries.
        plugin.is_delivered = lambda key, per_message=False: repr(key) in message.delivered
        plugin.mark_delivered = lambda key, per_message=False: message.delivered.add(repr(key))
        # To Opsgenie and Jira, INFO is a note on an open alert: with none open, nothing is sent and all seems well.
        kind = NotifyType.WARNING if is_test else NotifyType.FAILURE if message.is_urgent else NotifyType.INFO
        options = {"title": self._title, "notify_type": kind, "body_format": NotifyFormat.TEXT, "overflow": "truncate"}
        try:
            # Apprise.notify would use a pool of threads that can keep the process from exiting.
            if plugin.notify(body=message.text, **options):
                return None
        except Exception as error:  # not recorded for SPIKETAIL_DEBUG, as it may quote the URL
            log.failures.add(_failure_of(error))
        # Of several targets, one that may have the message decides how often it is sent again.
        return next(
            (each for each in (SendFailure.UNANSWERED, SendFailure.UNREACHABLE) if each in log.failures),
            SendFailure.REFUSED,
        )
