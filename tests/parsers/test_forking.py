"""The rule that forks of the assembler rely on, checked on every field of its state."""

from pathlib import Path

import msgspec
import numpy as np
import pytest
from parsing import FORMAT_TABLES
from spiketail.parsers.assemble.forking import Forkable
from spiketail.parsers.catalogue import Catalogue
from spiketail.parsers.text_parser import TextParser

SAMPLES = [sample["text"].encode() for table in FORMAT_TABLES.values() for sample in table["samples"]]
LOGS = [path.read_bytes()[:40_000] for path in sorted((Path(__file__).parents[2] / "sample_logs").glob("*.log"))]


def contents(value, may_change=True):
    """Everything that the state holds, as plain values. Fails on a field that a fork would share and could change."""
    if isinstance(value, Forkable):
        assert may_change, f"{type(value).__name__} is held where fork() does not reach it"
        return {name: contents(field) for name, field in msgspec.structs.asdict(value).items()}
    if isinstance(value, dict):
        return {key: contents(item, False) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, msgspec.Struct):
        assert value.__struct_config__.frozen, f"{type(value).__name__} is neither frozen nor Forkable"
        return [contents(field, False) for field in msgspec.structs.astuple(value)]
    if isinstance(value, tuple):
        return [contents(item, False) for item in value]
    assert isinstance(value, (str, int, float, np.generic, frozenset, Catalogue, type(None))), type(value)
    return "the catalogue" if isinstance(value, Catalogue) else repr(value)


@pytest.mark.parametrize("log", SAMPLES + LOGS, ids=range(len(SAMPLES + LOGS)))
def test_a_fork_that_reads_on_leaves_every_field_of_the_original_alone(log):
    parser = TextParser()
    parser.feed(log[: len(log) // 2])
    before = contents(parser.assembler)
    fork = parser.fork()
    fork.feed(log[len(log) // 2 :] + log)
    fork.finish()
    assert contents(parser.assembler) == before
    assert contents(fork.assembler) != before


def test_a_list_breaks_the_rule():
    class State(Forkable):
        seen: list

    with pytest.raises(AssertionError, match="list"):
        contents(State([]))
