"""What the fuzzer has found, cut down."""

import pytest
from awkward import check
from parsing import parse, tqdm

REPORT = "\n{'loss': 1.5, 'learning_rate': 0.001, 'epoch': 0.5}\n"


@pytest.mark.parametrize(
    "log",
    [
        pytest.param(
            "step 70 acc: 0.5 | 2.0 it/s\n" + "".join(f"iter {step} loss 2.5 | 2.0 it/s\n" for step in (1, 2, 3)),
            id="a derived step time after the clock changes hands",
        ),
        pytest.param(
            " 50%|#| 40/40 [00:40<00:40%|#| 40/40 [00:40<00:40, 2.00s/it]" + REPORT + REPORT.replace("1.5", "1.25") * 3,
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
            + tqdm(2, 3, postfix="acc=0.5").replace("2/", "9" * 19 + "/")
            + tqdm(8, 8, postfix="acc=0.75")
            + "\n",
            id="a bar of another length whose step is out of range",
        ),
        pytest.param(
            "[50/900] acc: 0.5\n" + "".join(tqdm(step, 8, postfix=f"loss=0.{9 - step}5") for step in range(1, 6)),
            id="a derived step time after another counter that was further on",
        ),
    ],
)
def test_awkward_log(log):
    data = log.encode()
    check(data)
    assert parse(data, range(len(data))) == parse(data)
