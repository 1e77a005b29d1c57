"""Looks at each target again now and then, so that one dead mount hides no other target's logs."""

from __future__ import annotations

import threading
from collections.abc import Callable

from .runs import Found

INTERVAL = 2.0
MAX_INTERVAL = 60.0
_REST = 100  # a look is followed by a rest this many times as long, so a large tree costs 1% of a core
_PATIENCE = 0.2  # seconds, before the look goes on in the background
_STUCK = 10.0  # seconds, before the user is told
_MAX_THREADS = 3


class _Search:
    """One target, what was last found there, and when to look again."""

    def __init__(self, target: str, now: float) -> None:
        self.found = Found(target)
        self.due = now
        self.busy = threading.Lock()


class Searches:
    """The targets that are being followed. Looks are made on threads of their own, as any of them may hang."""

    def __init__(
        self, find: Callable[[str, Found], Found], clock: Callable[[], float], interval: float = INTERVAL
    ) -> None:
        self._find, self._interval = find, interval
        self._clock = clock
        self._searches: dict[str, _Search] = {}
        self._threads: list[threading.Thread] = []

    def add(self, target: str) -> None:
        self._searches.setdefault(target, _Search(target, self._clock()))

    def found(self) -> list[Found]:
        return [self._latest(search) for search in self._searches.values()]

    def refresh(self, wait: bool) -> None:
        """Look at the targets that are due. A thread that hangs at one is overtaken by the next call's."""
        now = self._clock()
        due = [search for search in self._searches.values() if search.due <= now and not search.busy.locked()]
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        if wait:
            self._look(due)
        elif due and len(self._threads) < _MAX_THREADS:
            thread = threading.Thread(target=self._look, args=(due,), name="discover", daemon=True)
            try:
                thread.start()
            except RuntimeError:  # the process limit
                return self._look(due)
            self._threads.append(thread)
            thread.join(_PATIENCE)

    def _look(self, searches: list[_Search]) -> None:
        for search in searches:
            if search.due <= (start := self._clock()) and search.busy.acquire(blocking=False):
                try:
                    search.found = self._find(search.found.target, search.found)
                except (OSError, ValueError) as error:  # the current folder is gone, or the target is no path
                    search.found = Found(search.found.target, problem=f"{search.found.target}: {error}")
                finally:
                    now = self._clock()
                    search.due = now + min(max(self._interval, _REST * (now - start)), MAX_INTERVAL)
                    search.busy.release()

    def _latest(self, search: _Search) -> Found:
        found = search.found
        if self._clock() - search.due > _STUCK and (search.busy.locked() or len(self._threads) == _MAX_THREADS):
            return found._replace(problem=f"{found.target}: waiting for the file system")
        return found
