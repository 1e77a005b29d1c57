"""What must hold for any bytes at all."""

from itertools import pairwise

from parsing import parse
from spiketail.detectors import Detectors
from spiketail.detectors.state.outcome import Liveness
from spiketail.parsers import Parser
from spiketail.series import InputError, Store


def check(log):
    try:
        whole = parse(log)
    except InputError:
        return
    assert parse(log, [len(log) // 3, 2 * len(log) // 3], peek=True) == whole
    for name, points in whole.series.items():
        places = [(segment, step) for segment, (step, _) in zip(whole.segments[name], points, strict=True)]
        assert all(before <= after for before, after in pairwise([(0, 0), *places])), name

    parser, detectors, store = Parser(), Detectors(), Store()
    for batch in parser.feed(log) + parser.finish():
        store.add(batch)
        detectors.feed(batch)
    for alert in detectors.diagnose(Liveness(), whole.facts).alerts:
        assert detectors.explain(alert, store, whole.facts).what
