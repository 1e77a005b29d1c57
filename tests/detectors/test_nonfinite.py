"""NaN and infinity in losses and gradient norms."""

import numpy as np
from detector_runs import Run, curve, event, jitter

NAN = float("nan")


def with_nans(start, stop=100):
    values = jitter(100, 0.01)
    values[start:stop] = NAN
    return values


def told(run):
    return [(alert.metric, alert.start_step) for alert in run.alerts if alert.kind == "nonfinite"]


def test_a_losss_parts_follow_it_in_silence_but_gradients_and_later_nans_do_not():
    assert told(Run().feed(loss=with_nans(50), aux_loss=with_nans(50), grad_norm=with_nans(52))) == [
        ("loss", 50),
        ("grad_norm", 52),
    ]
    assert told(Run().feed(aux_loss=with_nans(40), loss=with_nans(50))) == [("aux_loss", 40), ("loss", 50)]
    assert told(Run().feed(loss=with_nans(50, 55), aux_loss=with_nans(51, 53))) == [("loss", 50)]
    assert told(Run().feed(loss=with_nans(50, 55), aux_loss=with_nans(51)))[1:] == [("aux_loss", 51)]
    assert told(Run().feed(loss=with_nans(50, 55), aux_loss=with_nans(70, 72)))[1:] == [("aux_loss", 70)]
    run = Run().feed(loss=with_nans(50, 55)).feed(aux_loss=with_nans(51, 53), segment=1, line=5000)
    assert told(run) == [("loss", 50), ("aux_loss", 51)]


def test_gradients_may_overflow_for_longer_while_the_scaler_searches():
    def is_red(run):
        return [alert.severity == "critical" for alert in run.alerts]

    assert is_red(Run().feed(grad_norm=with_nans(0, 30))) == [False]
    assert is_red(Run().feed(grad_norm=with_nans(0, 45))) == [True]
    assert is_red(Run().feed(grad_norm=with_nans(1, 30))) == [True]
    assert is_red(Run().feed(grad_norm=[1.0]).feed(grad_norm=with_nans(0, 30), first=1)) == [True]
    assert is_red(Run().feed(grad_norm=[NAN] * 2).feed(grad_norm=[NAN] * 20, first=2)) == [False]
    assert is_red(Run().feed(grad_norm=[NAN] * 2).feed(grad_norm=[NAN] * 20, first=2, segment=1)) == [False] * 2
    assert is_red(Run().feed(grad_norm=[NAN, 1.0, *[NAN] * 30])) == [True]
    assert is_red(Run().feed(grad_norm=[1.0]).feed(grad_norm=with_nans(0, 30), segment=1, line=5000)) == [False]


def test_a_nan_ends_with_its_own_files_segment():
    def is_open(**later):
        return Run().feed(loss=with_nans(50)).feed(**later).alerts[0].open

    assert is_open(lr=[0.1], first=100)
    assert is_open(lr=[0.1], segment=1, path="job.err")
    assert not is_open(lr=[0.1], segment=1)
    assert not is_open(loss=[2.0], segment=1, path="next.out")


def test_a_printed_nan_counts_as_the_losss():
    assert told(Run().feed(event("nan", 99), loss=curve(100))) == [("loss", 99)]


def test_thousands_of_nan_series_are_not_all_tracked():
    run = Run().feed(**{f"layer_loss_{n:04}": [1.0, np.nan] for n in range(300)})
    (detector,) = [d for d in run.detectors._kinds._detectors if type(d).__name__ == "NonfiniteValues"]
    assert (len(run.alerts), len(detector.kept())) == (1, 256)
