"""What the fuzzer has found, cut down."""

import pytest
from awkward import check
from parsing import tqdm

REPORT = "\n{'loss': 1.5, 'learning_rate': 0.001, 'epoch': 0.5}\n"


@pytest.mark.parametrize(
    "log",
    [
        pytest.param(
            tqdm(10, 40)
            + "\n[step=70/900]\n'grad_norm': 2.5, 'learning_rate': 0.1, 'epoch': 0.25\n"
            + tqdm(20, 40)
            + REPORT,
            id="a derived step time after the clock changes hands",
        ),
        pytest.param(
            "40/40 [x]" + tqdm(39, 40) + tqdm(40, 40) + REPORT * 2 + REPORT.replace("1.5", "1.25") + REPORT,
            id="whole and fractional epochs together",
        ),
        pytest.param(
            f"step 1 loss 2.5 lr 0.5\nstep 2 loss 2.25\nstep {'9' * 19} loss 2 x: 1\n" + "step 2 loss 2.25 x: 3\n" * 3,
            id="a borrowed step and then the same step printed",
        ),
        pytest.param(
            "step 1 loss 2.5\nstep 2 loss nan\nstep 2 loss 2.0\nstep 2 loss 2.0\nstep 2 loss nan\nstep 2 loss 2.0\n",
            id="a repeated NaN where a NaN already stands",
        ),
        pytest.param("10:00:00 step 1 loss 2.5\n10:1e308:00 step 2 loss 2.25 1e-320 it/s\n", id="absurd times"),
        pytest.param(
            "Epoch 1/3\n"
            + tqdm(2, 3, postfix="loss=2.5").replace("2/", "9" * 19 + "/")
            + tqdm(8, 8, postfix="loss=2.5") * 3,
            + tqdm(2, 3, postfix="loss=2.5").replace("2/", "9" * 19 + "/")
            + tqdm(8, 8, postfix="loss=2.5") * 3,
            id="a bar of another length whose step is out of range",
        ),
        pytest.param(
            "[50/900] acc: 0.5\n" + "".join(tqdm(step, 8, postfix=f"loss=0.{9 - step}5") for step in range(1, 6)),
            id="a derived step time after another counter that was further on",
        ),
    ],
)
def test_awkward_log(log):
    check(log.encode())
