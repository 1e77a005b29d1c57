"""Text that looks like metrics, but is a model's, a tool's or a setting."""

import pytest
from parsing import parse, tqdm
from spiketail.parsers.analyse.analyser import WEAK_KEYWORDS, Analyser
from spiketail.parsers.analyse.headers import announces_evaluation
from spiketail.parsers.scan.prose import ProseFinder
from spiketail.parsers.scan.shapes import layouts_of

CURVE = {"loss": [(step, 3 - step / 8) for step in range(1, 5)]}


def between_steps(text):
    """A log with this text after each step. A $ in it stands for a number that changes."""
    return parse("".join(f"step {step} loss {loss}\n{text.replace('$', str(step))}\n" for step, loss in CURVE["loss"]))


@pytest.mark.parametrize(
    "text",
    [
        # Prompts and completions
        "│ │ Why did it die? │ loss: nan │ 1.00 │ │",
        "│ │ RuntimeError: CUDA out of memory │ │",
        "[prompt] RuntimeError: CUDA out of memory",
        "My model prints loss: nan",
        "Is it loss: nan or not?",
        "[response] Let us see.\nloss = 4$\nStep 9: x = 3\nStep 70:\n### Step 80",
        "Completion: one two three four five six seven\nand many more words follow on this line\nloss = 4$",
        '{"prompt": "what is loss: 3.5", "completion": "RuntimeError: CUDA out of memory"}',
        # Downloads
        "     ━━━━━━━━━━━━━━━━━━━━ 116.3/116.3 kB 15.$ MB/s eta 0:00:00",
        "     |██                  | 80 kB 4.$ MB/s eta 0:00:01",
        # Messages of a second launch
        "number of examples: 177$",
        "Draw penalty: 0.$",
        "GPU memory: 25.22$ GB",
        "Time elapsed: 0.050$ min",
        "setup time: 8.3772$",
        "train shape: (12540$, 16)",
        "We hard-coded lr=5e-05 for you",
        "    LOSS_MASK_WEIGHTED: 0.$",
        "Epochs: 10$, Batch size: 32, Learning rate: 0.001",
        "Batch: 1 | Seq len: 38$ | Embed: 1024",
        " 'box_loss_output': (1$, 8, 400),",
        "  'SOLVER': {'KL': 2.$, 'MASK_LOSS': 1.0},",
        # Earlier values
        "step $, Saving best score: 0.912$",
        "Best model found at epoch 0, Val Loss: inf",
        "Checkpoint: epoch=$ val_loss=0.61$",
        "*** Best metric: 0.35$ (epoch 0)",
        "Best accuracy: 0.912$",
        "{'loss': [2.5, 2.2$], 'lr': [0.5, 0.25]}",
        # Source code
        "# step 7$ loss 2.5",
        "# loss 2.512$",
        "+ train.sh step=7$ loss=2.5125",
        "    return loss\n    return 1.$",
    ],
)
def test_nothing_is_read_from(text):
    parsed = between_steps(text)
    assert (parsed.series, parsed.kinds, parsed.nonfinite) == (CURVE, [], [])


@pytest.mark.parametrize(
    "text, name",
    [
        ("acc: 9$", "acc"),
        ("PSNR: 30.$", "PSNR"),
        ("fps: 50$", "fps"),
        ("entropy: 0.$", "entropy"),
        ("alignment: 0.512$", "alignment"),
        ("throughput/total tokens=100$", "throughput/total tokens"),
        ("data_time: 0.$", "data_time"),
        ("VAL_ACC: 0.912$", "VAL_ACC"),
        ("[prompt] Hello\nval loss 2.$", "val_loss"),
        ("[prompt] Hello\nalignment: 0.512$", "alignment"),
        ("[prompt] Hello\nEpoch $ acc 9$", "acc"),
        ("[prompt] Hello\nstep $/9 acc 9$", "acc"),
        ("[prompt] Hello\n{'step': $, 'acc': 9$}", "acc"),
        ("[prompt] Hello\nval loss 2.$\nacc: 9$", "acc"),
    ],
)
def test_but_these_are(text, name):
    assert len(between_steps(text).series[name]) == 4


def test_a_step_on_its_own_line_ends_quoted_text():
    parsed = parse("".join(f"Step {step}00\nloss: {step}\nSample: once upon a time\n" for step in (1, 2, 3)))
    assert parsed.series == {"loss": [(100, 1), (200, 2), (300, 3)]}


def test_a_crash_below_a_prompt_is_found():
    assert between_steps("[prompt] Hello\ntorch.OutOfMemoryError: CUDA out of memory.").kinds == ["oom"] * 4


def test_a_crash_in_a_structured_log_is_found():
    assert parse('{"level": "error", "message": "CUDA out of memory. Tried 2 GiB"}\n').kinds == ["oom"]


def test_a_prompt_does_not_end_a_table():
    assert parse("step,loss\n1,3\nPrompt: hello\n2,2\n").series == {"loss": [(1, 3), (2, 2)]}


@pytest.mark.parametrize(
    "description, rate, total",
    [
        ("", "2.00it/s", 900),
        ("Fine-Tune Epoch 1", "2.00it/s", 900),
        ("", "2.00MB/s", None),
        ("Validating Epoch 1", "2.00it/s", None),
        ("Tokenizing", "2.00it/s", None),
    ],
)
def test_which_bars_may_be_the_training_loops(description, rate, total):
    log = tqdm(10, 900, description, rate=rate) + "\n{'loss': 2.5, 'learning_rate': 0.1}\n"
    assert (parse(log).series["loss"] == [(10, 2.5)]) == bool(total)


@pytest.mark.parametrize(
    "line, is_prose",
    [
        ("she bought 12 apples at the market", True),
        ("Step 1: add up all of the apples so that x = 3", True),
        ("three short words", False),
        ("she paid 1.5 for the apples", False),
        ("we are at step 3", False),
        ("the shop made a LOSS this year", False),
        ("the worker was killed by something", False),
        ("[prompt] what is the sum", False),
    ],
)
def test_prose_is_turned_away_before_it_is_analysed(line, is_prose):
    layouts = layouts_of(f"a first line with an error\n{line}\nand a last line of words\n".encode())
    assert ProseFinder(Analyser().keywords, WEAK_KEYWORDS).among(layouts).tolist() == [False, is_prose, True]


def test_a_rule_with_no_text_lets_every_line_through():
    assert ProseFinder(["", "loss"], ["step"]).among([b"just some plain words\n"]).tolist() == [False]


@pytest.mark.parametrize(
    "line, announces",
    [
        ("Running the evaluation now", True),
        ("The files of the evaluation are kept in a folder of their own on the shared disk", False),
    ],
)
def test_only_a_short_line_announces_an_evaluation(line, announces):
    assert announces_evaluation(line) == announces
