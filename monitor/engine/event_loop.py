"""The engine's loop: tasks take turns on one thread, and their blocking calls are made on others."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from ..work import Work
from .io_threads import PATIENCE, IoThreads

T = TypeVar("T")

_READ_AHEAD = 4  # calls that are made before their turn comes; each may hold a chunk in memory
_LONGEST_PAUSE = 0.25


@dataclass(eq=False)
class Task:
    """Work that is done again and again, with at most one call in flight."""

    begin: Callable[[], Work]
    pause: Callable[[], float]
    close: Callable[[], None]
    work: Work | None = None
    due: float = -math.inf
    waiting_since: float = math.inf
    removed: bool = False

    def wake(self, at: float = -math.inf) -> None:
        self.due = min(self.due, at)


class EventLoop:
    """Other threads may call `post`, `submit`, `paused` and `stop`."""

    def __init__(
        self, clock: Callable[[], float], between: Callable[[], float], failed: Callable[[Exception], None]
    ) -> None:
        """`between` is called after each slice, and returns the time by which to call it again."""
        self._failed = failed
        self._clock = clock
        self._between = between
        self._tasks: list[Task] = []
        self._calls: deque[tuple[Task, Callable[[], Any]]] = deque()
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._io_threads = IoThreads()
        self._unpaused = threading.Event()
        self._unpaused.set()
        self._thread: threading.Thread | None = None
        self._stopped = False

    @property
    def threaded(self) -> bool:
        return self._thread is not None

    def add(
        self, begin: Callable[[], Work], pause: Callable[[], float], close: Callable[[], None] = lambda: None
    ) -> Task:
        self._tasks.append(Task(begin, pause, close))
        return self._tasks[-1]

    def remove(self, task: Task) -> None:
        self._tasks.remove(task)
        task.removed = True
        if task.work is None:
            self._io_threads.submit(task.close)

    def post(self, action: Callable[[], None]) -> None:
        self._inbox.put(action)

    def submit(self, call: Callable[[], T]) -> Future[T]:
        future = self._io_threads.submit(call)
        if self.threaded:
            self.post(lambda: None)  # it may be stuck behind a call that hangs
        return future

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._unpaused.clear()
        try:
            yield
        finally:
            self._unpaused.set()

    def start(self) -> None:
        self._io_threads.start()
        self._thread = threading.Thread(target=self._run, name="spiketail-engine", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped = True
        self.post(lambda: None)
        if self._thread and self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(1.0)
        self._io_threads.stop()
        for task in self._tasks:
            if task.work is None:
                task.close()

    def settle(self, *, everything: bool) -> bool:
        """Run on this thread until nothing is due. Returns whether there was anything to do."""
        for task in self._tasks if everything else ():
            task.wake()
        self._dispatch()
        busy = not self._inbox.empty()
        while not self._inbox.empty():
            self._inbox.get()()
            self._dispatch()
        return busy

    def _run(self) -> None:
        while not self._stopped:
            try:
                self._turn()
            except Exception as error:  # or the screen would go stale with no word
                self._failed(error)
                time.sleep(PATIENCE)

    def _turn(self) -> None:
        deadline = min(self._between(), self._dispatch())
        timeout = min(deadline - self._clock(), PATIENCE if self._io_threads.backlog or self._calls else math.inf)
        with suppress(Empty):
            action = self._inbox.get(timeout=max(timeout, 0.0))
            self._unpaused.wait(_LONGEST_PAUSE)
            action()
        self._io_threads.tend()

    def _dispatch(self) -> float:
        """Begin the tasks that are due and hand out their calls. Returns when the next is due."""
        now, next_due = self._clock(), math.inf
        for task in self._tasks:
            if task.work is None and task.due <= now:
                task.work, task.due = task.begin(), math.inf
                self._advance(task, partial(next, task.work))
            if task.work is None:
                next_due = min(next_due, task.due)
        while self._calls and self._inbox.qsize() + self._io_threads.backlog < _READ_AHEAD:
            task, call = self._calls.popleft()
            task.waiting_since = now
            self._io_threads.submit(call).add_done_callback(partial(self._returned, task))
        return next_due

    def _returned(self, task: Task, future: Future[Any]) -> None:
        if not future.cancelled():
            self.post(partial(self._resume, task, future))

    def _resume(self, task: Task, future: Future[Any]) -> None:
        task.waiting_since = math.inf
        if task.removed or task.work is None:
            self._io_threads.submit(task.close)
        elif error := future.exception():
            self._advance(task, partial(task.work.throw, error))
        else:
            self._advance(task, partial(task.work.send, future.result()))

    def _advance(self, task: Task, step: Callable[[], Callable[[], Any]]) -> None:
        try:
            self._calls.append((task, step()))
        except StopIteration:
            task.work, task.due = None, min(task.due, _next_due(self._clock(), task.pause()))


def _next_due(now: float, pause: float) -> float:
    """On a whole second, or a multiple of a shorter pause, so that idle tasks share one wake-up."""
    tick = min(pause, 1.0)
    return math.floor((now + pause) / tick + 0.01) * tick if pause else now
