"""Each sample is diagnosed as its README describes it."""

from pathlib import Path

import pytest
from spiketail import sample_logs
from spiketail.monitor import read

# The state, its cause, the last step, and an alert: its kind, the steps in which it starts, and whether it ends.
STORIES = {
    "trainer-blowup.log": ("finished", None, 600, ("nonfinite", range(396, 401), False)),
    "trainer_state.json": ("finished", None, 600, ("nonfinite", range(400, 401), False)),
    "lightning-early-stop.log": ("finished", None, 240, None),
    "megatron-spike.log": ("finished", None, 2000, ("spike", range(1240, 1241), True)),
    "megatron-crash.log": ("failed", "oom", 1130, ("crash", range(1130, 1131), False)),
    "neox-scale-collapse.log": ("cancelled", None, 1100, ("scale_collapse", range(700, 830), False)),
    "neox-comms-slowdown.log": ("failed", "time_limit", 1040, ("slowdown", range(610, 611), False)),
    "composer-divergence.log": ("finished", None, 1000, ("divergence", range(700, 731), False)),
}


@pytest.mark.parametrize("name", STORIES)
def test_the_diagnosis_tells_the_story(name):
    state, cause, step, incident = STORIES[name]
    run = read(Path(sample_logs.__file__).with_name(name))
    assert (run.diagnosis.state, run.facts.step) == (state, step)
    if state == "failed":
        assert run.diagnosis.cause == cause
    if incident:
        kind, starts, ends = incident
        alert = next(alert for alert in run.alerts if alert.kind == kind)
        assert alert.start_step in starts
        assert (alert.end_step is not None) == ends
    else:
        assert not run.alerts
