"""What is advised, for each kind of trouble and of run."""

from typing import get_args

import pytest
from ending_logs import OOM, TIMED_OUT, hello, look, on_rank, slurm, steps, traceback
from spiketail.detectors.alert import Alert, AlertKind, Diagnosis, Finding
from spiketail.detectors.narrative.advice import WayBack, advise
from spiketail.detectors.narrative.findings.metrics import CutOff, NeverMoved, NoSignal, Slowed
from spiketail.series.roles import classify

LM, CLASSIFIER = ["loss"], ["loss", "val_acc"]
RL = ["loss", "reward", "kl", "entropy", "completions/mean_length"]
SAVED, SAVED_TOO_LATE, NEVER_SAVED = WayBack(True, True), WayBack(False, True), WayBack(False, False)


def alert(kind, metric="loss", finding=None, severity="critical", end_step=None):
    return Alert(kind, kind, severity, metric, "job.out", 1, 0, 5, 5, end_step, finding or Finding())


def advice(subject, names=LM, way_back=SAVED, beside=(), at_a_boundary=False):
    diagnosis = Diagnosis(alerts=(subject, *beside))
    return " ".join(advise(subject, diagnosis, classify(names), way_back, at_a_boundary))


@pytest.mark.parametrize("kind", sorted(set(get_args(AlertKind)) - {"crash", "rule"}))
def test_no_kind_rolls_back_to_nothing(kind):
    assert "roll back" not in advice(alert(kind), way_back=SAVED_TOO_LATE).lower()


def test_it_says_plainly_when_there_is_no_way_back():
    assert advice(alert("divergence")).startswith("Roll back, and lower the learning rate.")
    assert advice(alert("divergence"), way_back=SAVED_TOO_LATE).startswith("There is no checkpoint from before")
    assert advice(alert("divergence"), way_back=NEVER_SAVED).startswith("The log shows no checkpoint.")


@pytest.mark.parametrize(
    ("subject", "names", "said", "unsaid"),
    [
        (alert("divergence"), LM, "QK-norm", "policy"),
        (alert("divergence"), CLASSIFIER, "learning rate", "QK-norm"),
        (alert("divergence", "Loss_G"), ["Loss_D", "Loss_G"], "side that is winning", "QK-norm"),
        (alert("shift"), CLASSIFIER, "If it jumps again", "policy"),
        (alert("decline", "reward"), RL, "closer to its reference", "the evaluation"),
        (alert("decline", "val_acc"), CLASSIFIER, "the evaluation", "policy"),
        (alert("divergence", "kl"), RL, "KL coefficient", "QK-norm"),
        (alert("nonfinite"), RL, "bf16", "policy"),
        (alert("collapse", "entropy"), RL, "entropy bonus", "masked"),
        (alert("collapse"), LM, "masked", "entropy"),
        (alert("plateau", "reward"), RL, "explores", "labels"),
        (alert("plateau"), LM, "labels", "explores"),
        (alert("plateau", "loss", NeverMoved(2.0)), LM, "fit a single batch", "warm-up"),
        (alert("plateau", "loss", NeverMoved(2.0, lr_is_zero=True)), LM, "warm-up", "labels"),
        (alert("plateau", "val_loss"), ["loss", "val_loss"], "evaluation mode", "single batch"),
        (alert("plateau", "entropy"), RL, "explores", "evaluation mode"),
        (alert("nonfinite", "Loss_G"), ["Loss_D", "Loss_G"], "bf16", "side that is winning"),
        (alert("stall"), RL, "py-spy", "explor"),
        (alert("plateau", "reward_std", NoSignal(1, 0, None)), RL, "Equal rewards", "labels"),
        (alert("plateau", "clipped", CutOff(0, 1, None)), RL, "limit on length", "labels"),
        (alert("slowdown", "step_time", Slowed(1, 2, None, "data")), LM, "data loader", "collectives"),
    ],
)
def test_advice_fits_the_kind_of_run(subject, names, said, unsaid):
    text = advice(subject, names)
    assert (said in text, unsaid in text) == (True, False)


def test_advice_heeds_the_other_alerts():
    nan, over = alert("nonfinite"), alert("nonfinite", end_step=9)
    assert advice(alert("grad_spike"), beside=[nan]) == ""
    assert advice(alert("grad_spike"), beside=[over, alert("shift", severity="warning")]).startswith("Nothing, unless")
    assert advice(alert("collapse"), beside=[nan]).startswith("A zero loss with NaN gradients")
    assert advice(alert("spike"), beside=[nan]).startswith("Roll back")
    assert advice(alert("spike")).startswith("Wait")
    assert advice(alert("shift"), beside=[nan], at_a_boundary=True).endswith("reshuffle the data around the jump.")


def test_only_a_red_spike_has_advice_once_it_is_over():
    over = [alert("spike", end_step=9), alert("spike", severity="warning", end_step=9), alert("shift", end_step=9)]
    assert [advice(subject)[:12] for subject in over] == ["It came back", "", ""]


@pytest.mark.parametrize(
    ("ending", "way_back", "said"),
    [
        (traceback(OOM), SAVED, "micro-batch size"),
        ("srun: error: Node failure on n4\n", SAVED, "last checkpoint without that node (sbatch --exclude=n4)"),
        (slurm("NODE FAILURE"), NEVER_SAVED, "Launch it again on other nodes"),
        (slurm("TIME LIMIT"), SAVED, "Resume from the last checkpoint."),
        (slurm("TIME LIMIT"), NEVER_SAVED, "The log shows no checkpoint"),
        ("Aborting training due to NaN loss.\n", SAVED, "Roll back, and lower"),
        (on_rank(0, TIMED_OUT), SAVED, "the rank that reported nothing"),
        (hello(2) + on_rank(0, TIMED_OUT), SAVED, "only lost contact with it"),
        (on_rank(0, "RuntimeError: Ranks 6 failed to pass monitoredBarrier in 9 ms"), SAVED, "only lost contact"),
        (traceback("ray.exceptions.ActorDiedError: x") + "ip: 10.0.0.9\n", SAVED, "only lost contact"),
    ],
)
def test_advice_after_a_crash(ending, way_back, said):
    diagnosis = look(steps(1, 100) + ending)
    (crash,) = (alert for alert in diagnosis.alerts if alert.kind == "crash")
    assert said in " ".join(advise(crash, diagnosis, classify(LM), way_back, False))


def test_a_crash_of_no_known_cause_has_no_advice():
    assert advice(alert("crash", None)) == ""
