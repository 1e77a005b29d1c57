"""The promises of docs/watch.md, on simulated nights. `python tests/night.py 0 10000` runs many more."""

import pytest
from night import broken_promise


@pytest.mark.parametrize("seed", [*range(60), 14511, 18646, 60981, 64003, 67494, 98712, 98925])
def test_watch_keeps_its_promises(seed):
    assert broken_promise(seed) is None
