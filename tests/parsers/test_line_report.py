"""The kinds of line that `spiketail explain` lists."""

from spiketail.parsers.line_report import Explainer


def test_a_kind_keeps_its_first_line_and_its_count_across_reads():
    explainer = Explainer()
    for step in range(1, 5):
        explainer.feed(f"step {step} loss {9 - step}.125\n".encode())
    [kind] = explainer.finish()
    assert (kind.line, kind.example, kind.count) == (1, "step 1 loss 8.125", 4)
