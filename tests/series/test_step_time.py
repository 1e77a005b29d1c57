import numpy as np
from spiketail.series.step_time import typical_step_time


def test_a_pause_for_a_checkpoint_does_not_move_it():
    assert typical_step_time(np.array([2.0, 2.1, 90.0, 1.9, 2.0])) == 2.0


def test_only_recent_steps_count():
    assert typical_step_time(np.array([9.0] * 500 + [2.0] * 26)) == 2.0


def test_what_is_no_duration_is_left_out():
    assert typical_step_time(np.array([np.nan, -1.0, 0.0, np.inf, np.inf, 3.0])) == 3.0
    assert typical_step_time(np.array([0.0, np.nan])) is None
