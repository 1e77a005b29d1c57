"""Work that alternates between computing and calls that may hang, so that those can be made on other threads."""

from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

# It yields each blocking call, and is sent its result or thrown its exception.
Work = Generator[Callable[[], Any], Any, None]


def run_here(work: Work) -> None:
    """Do all of a piece of work on this thread."""
    with suppress(StopIteration):
        call = next(work)
        while True:
            try:
                result = call()
            except Exception as error:
                call = work.throw(error)
            else:
                call = work.send(result)
