"""A second stage is judged by itself, and a resumed run against what it went back to."""

import pytest
from detector_runs import Run, curve
from loops import lines
from spiketail.parsers import Parser

BY_EPOCH, BY_STEP = "Epoch {n}/200 | Loss: {loss}", "Epoch {n}/200 | Loss: {loss} | Step: {n}"


@pytest.mark.parametrize("second, is_red", [(BY_STEP, False), (BY_EPOCH, True)])
def test_a_higher_loss_from_a_later_step(second, is_red):
    losses = curve(201)
    log = lines(BY_EPOCH, range(1, 201), lambda n: losses[n]) + lines(second, range(120, 201), lambda n: 90 * losses[n])
    parser, run = Parser(), Run()
    for batch in parser.feed(log.encode()) + parser.finish():
        run.detectors.feed(batch)
    assert any(alert.severity == "critical" for alert in run.alerts) == is_red
