import signal

import pytest


@pytest.fixture(autouse=True, scope="session")
def keep_to_this_machine():
    """No test may reach the developer's own notification services or Slurm cluster."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPIKETAIL_NOTIFY", "")
        patch.setenv("SLURM_CONF", "/dev/null")
        yield


@pytest.fixture(autouse=True, scope="session")
def interruptible_children():
    """A shell ignores Ctrl-C for a command in the background, and the processes that tests start would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
