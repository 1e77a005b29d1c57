"""The one exception that is the user's to fix."""


class InputError(Exception):
    """A log, target or setting that cannot be used. The message is one line that names the cause and the fix."""
