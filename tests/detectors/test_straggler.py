"""One rank against the others, from the text of their lines."""

from math import nan

import pytest
from msgspec.structs import replace
from spiketail.detectors import Detectors
from spiketail.detectors.state.outcome import Liveness
from spiketail.parsers import Parser

USUAL = {"loss": 2.0, "step_time": 1.0, "data_time": 0.01}


def line(rank, step, label=None, **values):
    fields = " | ".join(
        f"{name} {value * (1 + rank / 100):.3f}" for name, value in (USUAL | values).items() if value is not None
    )
    return f"[rank{rank if label is None else label}]: step {step}/900 | {fields}\n"


def run(odd=(2,), steps=range(20, 41), ranks=4, usual=None, **values):
    """The lines of each rank, of which those in `odd` print these values at these steps."""
    return [
        [line(rank, step, **(usual or {}) | (values if rank in odd and step in steps else {})) for step in range(1, 41)]
        for rank in range(ranks)
    ]


def interleaved(ranks, block=1):
    return "".join("".join(lines[start : start + block]) for start in range(0, 40, block) for lines in ranks)


def batches(text, size=1 << 20):
    parser, data = Parser(), text.encode()
    return [b for start in range(0, len(data), size) for b in parser.feed(data[start : start + size])] + parser.finish()


def stragglers(*files, size=1 << 20, kind="straggler"):
    detectors = Detectors()
    for number, text in enumerate(files):
        for batch in batches(text, size):
            detectors.feed(replace(batch, path=f"{number}.log"))
    return [alert for alert in detectors.diagnose(Liveness(), batch.facts).alerts if alert.kind == kind]


@pytest.mark.parametrize("block, size", [(1, 1 << 20), (1, 150), (10, 1 << 20), (10, 333)])
def test_a_loss_that_is_far_off_is_red(block, size):
    (alert,) = stragglers(interleaved(run(loss=50), block), size=size)
    assert (alert.severity, alert.rank, alert.start_step, alert.raised_step) == ("critical", 2, 20, 27)
    assert alert.message == "the loss of rank 2 is far off from step 20: about 51, against 2.06 on the others"


def test_a_slow_rank_is_one_yellow_alert_that_names_the_phase():
    (alert,) = stragglers(interleaved(run(odd=[0], step_time=2, data_time=1)))
    assert (alert.severity, alert.rank, alert.metric) == ("warning", 0, "data_time")
    assert alert.message.startswith("rank 0 is slow in the data phase from step 20")


def test_a_rank_may_be_both_slow_and_far_off():
    assert {alert.metric for alert in stragglers(interleaved(run(loss=50, step_time=2)))} == {"loss", "step_time"}


@pytest.mark.parametrize(
    "ranks",
    [
        run(loss=5),
        run(loss=50, steps=[1], ranks=16),
        run(loss=50, steps=range(20, 27)),
        run(loss=50, steps=range(2, 41, 2)),
        run(loss=50, odd=[1], ranks=2),
        run(loss=50, odd=[2, 3], ranks=6),
        run(loss=50, usual={"loss": 0}),  # only the last stage of a pipeline has a loss
        run(step_time=1.4),
        run(data_time=0.1),
        run(data_time=0.04, usual={"step_time": None}),
        run(step_time=2, odd=[2, 3], ranks=6),
    ],
)
def test_differences_that_are_no_straggler(ranks):
    assert stragglers(interleaved(ranks)) == []


def test_with_no_step_time_a_timer_is_judged_in_seconds():
    assert len(stragglers(interleaved(run(data_time=0.1, usual={"step_time": None})))) == 1


def test_it_ends_when_the_rank_is_back_among_the_others():
    assert [alert.end_step for alert in stragglers(interleaved(run(loss=50, steps=range(5, 20))))] == [27]


def test_it_ends_with_its_attempt():
    assert [
        alert.end_step for alert in stragglers(interleaved(run(loss=50)) + "Start training\n" + interleaved(run()))
    ] == [40]


def test_a_label_that_repeats_on_each_node_names_no_rank():
    text = "".join(line(r, s, r % 4, loss=50 if r == 2 and s > 5 else 2) for s in range(1, 20) for r in range(8))
    (alert,) = stragglers(text)
    assert alert.rank is None and "local rank 2 of one node" in alert.message


def test_ranks_with_a_file_each_are_compared_in_any_order():
    files = ["".join(lines) for lines in run(data_time=1)]
    for order, path in ((files, "2.log"), (files[::-1], "1.log")):
        assert [(a.rank, a.start_step, a.path, a.line) for a in stragglers(*order, size=500)] == [(2, 20, path, 20)]


@pytest.mark.parametrize("ranks", [run(loss=50, odd=[1], ranks=2), run(loss=50, steps=range(5, 20))])
def test_across_files_it_takes_three_ranks_and_trouble_that_lasts(ranks):
    assert stragglers(*map("".join, ranks)) == []


def nan_ranks(text, size=1 << 20):
    return [alert.rank for alert in stragglers(text, size=size, kind="nonfinite")]


def spreading(first, ranks=4):
    """These ranks are NaN from step 25, and the others from the next."""
    return [
        [line(rank, step, loss=nan if step > 25 - (rank in first) else 2) for step in range(1, 41)]
        for rank in range(ranks)
    ]


@pytest.mark.parametrize("block, size", [(1, 1 << 20), (1, 150), (10, 1 << 20), (10, 333)])
@pytest.mark.parametrize("first, named", [([0], 0), ([3], 3), ([1, 2], None), ([], None)])
def test_a_nan_names_the_only_rank_that_had_it_first(block, size, first, named):
    assert set(nan_ranks(interleaved(spreading(first), block), size)) == {named}


def test_each_passing_nan_names_its_own_rank():
    ranks = run(odd=[2], steps=[10], loss=nan)
    ranks[1][29] = line(1, 30, loss=nan)
    assert nan_ranks(interleaved(ranks)) == [2, 1]


def test_a_nan_names_no_rank_until_another_has_reported_that_step():
    before = "".join(line(rank, step) for step in range(1, 9) for rank in range(4)) + line(2, 9, loss=nan)
    assert (nan_ranks(before), nan_ranks(before + line(0, 9))) == ([None], [2])


@pytest.mark.parametrize("per_node", [2, 4])
def test_a_nan_under_a_label_that_repeats_on_each_node_names_no_rank(per_node):
    lines = (line(r, s, r % per_node, loss=nan if (r, s) == (5, 9) else 2) for s in range(1, 12) for r in range(8))
    assert nan_ranks("".join(lines)) == [None]


@pytest.mark.parametrize("label", ["{node}: ", "[default0]:"])
def test_a_line_s_own_rank_is_believed_before_a_launcher_s_label(label):
    text = interleaved(run(loss=50))
    for node in range(4):
        text = text.replace(f"[rank{node}]: ", label.format(node=node) + f"[rank {8 * node}] ")
    assert [alert.rank for alert in stragglers(text)] == [16]


def test_a_nan_that_is_only_printed_names_no_rank():
    assert nan_ranks(interleaved(run()) + "Loss is nan\n") == [None]


def test_it_ends_though_the_rank_is_still_the_highest():
    ranks = run(odd=[3], loss=50, steps=range(5, 20))
    ranks[3][19:] = [line(3, step, loss=2.5) for step in range(20, 41)]
    assert [alert.end_step for alert in stragglers(interleaved(ranks))] == [27]


def test_ranks_that_are_far_off_by_turns_are_no_stragglers():
    ranks = [[line(rank, step, loss=50 if step % 4 == rank else 2) for step in range(1, 41)] for rank in range(4)]
    assert stragglers(interleaved(ranks)) == []


def test_a_rank_that_is_known_to_be_slow_is_still_red_for_its_loss():
    ranks = run(step_time=2, steps=range(5, 41))
    ranks[2][19:] = [line(2, step, step_time=2, loss=50) for step in range(20, 41)]
    assert [(alert.metric, alert.start_step) for alert in stragglers(interleaved(ranks))] == [
        ("step_time", 5),
        ("loss", 20),
    ]


def test_two_ranks_that_are_slow_in_different_ways_have_an_alert_each():
    ranks = run(step_time=2)
    ranks[1] = run(odd=[1], data_time=0.5)[1]
    assert {(alert.rank, alert.metric) for alert in stragglers(interleaved(ranks))} == {
        (1, "data_time"),
        (2, "step_time"),
    }


def test_a_file_of_several_ranks_is_not_also_compared_as_one_rank_s():
    ranks = run(odd=[0], loss=50, ranks=6)
    assert [alert.rank for alert in stragglers(interleaved(ranks[:4]), *map("".join, ranks[4:]))] == [0]
