"""File events, which only make a poll come sooner: they do not cross NFS, and may fail at any time."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress

# A change is told one or two steps after it is made. Each step is a wake-up, also when nothing happens.
_STEP_MS = 30
_RETRY_SECONDS = 60.0
_START_SECONDS = 0.4  # importing watchfiles must not compete with the first screen


class FileEvents:
    """Calls `changed` with the paths that were written to, from a thread of its own."""

    def __init__(self, changed: Callable[[set[str]], None]) -> None:
        self._changed = changed
        self._paths: frozenset[str] = frozenset()
        self._interrupt = threading.Event()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="spiketail-events", daemon=True)

    def start(self) -> None:
        with suppress(RuntimeError):  # no thread to spare
            self._thread.start()

    def watch(self, paths: Iterable[str]) -> None:
        if (paths := frozenset(paths)) != self._paths:
            self._paths = paths
            self._interrupt.set()

    def stop(self) -> None:
        self._stopped.set()
        self._interrupt.set()
        # A thread that is inside Rust while Python shuts down can abort the process.
        if self._thread.is_alive():
            self._thread.join(0.5)

    def _run(self) -> None:
        self._stopped.wait(_START_SECONDS)
        while not self._stopped.is_set():
            self._interrupt.clear()
            # Out of inotify watches, a name that is not UTF-8, or a Rust panic, which is no Exception.
            with suppress(BaseException):
                self._follow(self._paths)
            if not self._stopped.is_set():
                self._interrupt.wait(_RETRY_SECONDS)

    def _follow(self, paths: frozenset[str]) -> None:
        # Folders are watched, as a watch on a file ends when the file is replaced.
        names: dict[str, set[str]] = {}
        for path in paths:
            names.setdefault(os.path.realpath(path), set()).add(path)
        folders = [folder for folder in set(map(os.path.dirname, names)) if os.path.isdir(folder)]
        if not folders or self._stopped.is_set():
            return
        import watchfiles

        for changes in watchfiles.watch(
            *folders,
            watch_filter=lambda _, name: name in names,
            step=_STEP_MS,
            debounce=_STEP_MS - 1,
            stop_event=self._interrupt,
            force_polling=False,
            recursive=False,
        ):
            self._changed({path for _, name in changes for path in names[name]})
