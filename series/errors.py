"""The errors that are the user's to fix, and the record of those that are ours."""

import os
import traceback
from contextlib import suppress


class InputError(Exception):
    """A log, target or setting that cannot be used. The message is one line that names the cause and the fix."""


def record_internal_error(error: BaseException) -> None:
    """Append the traceback of an error that was caught to the file that SPIKETAIL_DEBUG names, if it names one."""
    path = os.environ.get("SPIKETAIL_DEBUG")
    if not path or isinstance(error, InputError):
        return
    # The error has been handled, so a debug file that cannot be written must not raise another.
    with suppress(OSError), open(path, "a", encoding="utf-8", errors="backslashreplace") as file:
        file.write("".join(traceback.format_exception(error)) + "\n")


def describe_error(error: BaseException, doing: str) -> str:
    """One line on a failure, be it the input's fault or ours. Ours is also recorded."""
    if isinstance(error, InputError):
        return str(error)
    record_internal_error(error)
    return (
        f"spiketail failed while {doing} ({type(error).__name__}: {str(error)[:200]}); "
        "please report this, with the traceback that SPIKETAIL_DEBUG=FILE writes"
    )
