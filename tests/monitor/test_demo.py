import threading
from pathlib import Path

import pytest
from spiketail import sample_logs
from spiketail.cli.commands.demo import SCRIPT, Copy, replay
from spiketail.monitor import read

SAMPLES = Path(sample_logs.__file__).parent


def test_every_sample_log_is_replayed():
    assert set(SCRIPT) == {path.name for path in SAMPLES.glob("*.log")}


@pytest.mark.parametrize("name", SCRIPT)
def test_a_copy_grows_into_its_sample(tmp_path, name):
    copy, sizes = Copy(tmp_path, name), []
    while copy.advance(elapsed=5 * len(sizes)):
        sizes.append(copy.path.stat().st_size)
    assert len(sizes) > 3
    assert sizes == sorted(set(sizes))
    assert copy.path.read_bytes() == (SAMPLES / name).read_bytes()


def test_all_start_healthy_and_one_turns_red_within_seven_seconds(tmp_path):
    copies = [Copy(tmp_path, name) for name in SCRIPT]

    def severities(elapsed):
        for copy in copies:
            copy.advance(elapsed)
        return {alert.severity for copy in copies for alert in read(copy.path).alerts}

    assert severities(0) == set()
    assert "critical" in severities(7)


def test_the_logs_exist_from_the_start_and_nothing_is_left_behind():
    with replay() as paths:
        assert all(Path(path).stat().st_size for path in paths)
    assert not Path(paths[0]).parent.exists()
    assert "demo" not in [thread.name for thread in threading.enumerate()]
