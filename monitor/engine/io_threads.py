"""The threads that make calls which may hang."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

PATIENCE = 0.05  # seconds that a call waits behind others before it gets a thread of its own
_IDLE_SECONDS = 30.0


class IoThreads:
    """One daemon thread, and more only while calls hang. A ThreadPoolExecutor would join those at exit."""

    def __init__(self) -> None:
        self._calls: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._ready = threading.Condition()
        self._threads = self._idle = 0
        self._progress = 0.0
        self._running = False  # until then, calls are made by the thread that submits them

    def start(self) -> None:
        self._running = True

    def stop(self) -> None:
        with self._ready:
            self._running = False
            while self._calls:
                self._calls.pop()[1].cancel()
            self._ready.notify_all()

    @property
    def backlog(self) -> int:
        return len(self._calls)

    def submit(self, call: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._ready:
            if self._running and (self._threads or self._spawn()):
                if not self._calls:
                    self._progress = time.monotonic()
                self._calls.append((call, future))
                self._ready.notify()
                return future
        _make(call, future)
        return future

    def tend(self) -> None:
        """Add a thread if calls have been waiting behind one that does not return."""
        with self._ready:
            if self._calls and not self._idle and time.monotonic() - self._progress >= PATIENCE:
                self._spawn()

    def _spawn(self) -> bool:
        self._progress = time.monotonic()
        with suppress(RuntimeError):  # the user's process limit
            threading.Thread(target=self._serve, name="spiketail-io", daemon=True).start()
            self._threads += 1
            return True
        return False

    def _serve(self) -> None:
        crowded_since = None
        while True:
            with self._ready:
                # Idle threads take turns, so a spare one is told by its company, not by how long it waits.
                crowded_since = (crowded_since or time.monotonic()) if self._idle else None
                spare = crowded_since is not None and time.monotonic() - crowded_since > _IDLE_SECONDS
                self._idle += 1
                self._ready.wait_for(lambda: self._calls or not self._running or spare)  # noqa: B023
                self._idle -= 1
                if not self._calls:
                    self._threads -= 1
                    return
                call = self._calls.popleft()
                self._progress = time.monotonic()
            _make(*call)
            del call


def _make(call: Callable[[], T], future: Future[T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)
