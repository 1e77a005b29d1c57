import math
import struct
import sys
import tracemalloc

import numpy as np
import pytest
from decoding import feed_in_pieces
from hypothesis import given, settings
from hypothesis import strategies as st
from spiketail.parsers.binary.decoder import DAMAGED, MAX_RECORD, OVERSIZED, Record
from spiketail.parsers.binary.tensorboard import TensorBoardDecoder, recognises
from spiketail.series import InputError
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary import Writer
from tensorboard.summary.writer.record_writer import masked_crc32c
from tensorboard.util.tensor_util import make_tensor_proto


def header(length):
    packed = struct.pack("<Q", length)
    return packed + struct.pack("<I", masked_crc32c(packed))


def framed(message):
    return header(len(message)) + message + struct.pack("<I", masked_crc32c(message))


def event(step, *values):
    return framed(Event(wall_time=1000 + step, step=step, summary=Summary(value=values)).SerializeToString())


def loss(step):
    return event(step, Summary.Value(tag="loss", simple_value=step / 2))


def steps(records):
    return [record.step for record in records]


def test_reads_what_tensorboard_writes(tmp_path):
    writer = Writer(str(tmp_path))
    for step, value in enumerate([2.5, 0.0, math.inf]):
        writer.add_scalar("train/loss", value, step, wall_time=1000 + step)
    writer.close()
    data = next(tmp_path.iterdir()).read_bytes()
    assert recognises(data[:32])
    assert TensorBoardDecoder().feed(data) == [
        Record(2, 0, 1000, {"train/loss": 2.5}),
        Record(3, 1, 1001, {"train/loss": 0}),
        Record(4, 2, 1002, {"train/loss": math.inf}),
    ]


@pytest.mark.parametrize(
    "head", [b"", b"step 1 loss 2.5\tlr 0.1", bytes(12) + b"\tloss", "a\tb".encode("utf-32-le") * 3]
)
def test_other_files_are_not_recognised(head):
    assert not recognises(head)


def test_only_scalars_are_kept():
    def tensor(tag, value, dtype=None, plugin=""):
        metadata = {"plugin_data": {"plugin_name": plugin}}
        return Summary.Value(tag=tag, tensor=make_tensor_proto(value, dtype), metadata=metadata)

    data = event(
        7,
        Summary.Value(tag="zero", simple_value=0),
        Summary.Value(tag="nan", simple_value=math.nan),
        Summary.Value(tag="packed", tensor={"dtype": "DT_FLOAT", "tensor_content": struct.pack("<f", 1.5)}),
        tensor("double", np.float64(0.1)),
        tensor("count", np.int64(1 << 40), plugin="scalars"),
        tensor("boxed", [3], "int32"),
        tensor("vector", [1.0, 2.0]),
        tensor("text", "hello"),
        tensor("_hparams_/session_start_info", 0.0, plugin="hparams"),
        Summary.Value(tag="histogram", histo={"min": 1}),
        Summary.Value(tag="torn", tensor={"dtype": "DT_FLOAT", "tensor_content": b"abc"}),
    )
    [record] = TensorBoardDecoder().feed(data)
    assert math.isnan(record.values.pop("nan"))
    assert record.values == {"zero": 0, "packed": 1.5, "double": 0.1, "count": 1 << 40, "boxed": 3}


def test_a_half_written_record_waits_and_a_fork_is_independent():
    decoder = TensorBoardDecoder()
    assert steps(decoder.feed(loss(1) + loss(2)[:-1])) == [1]
    assert steps(decoder.fork().feed(loss(2)[-1:] + loss(9))) == [2, 9]
    assert decoder.feed(loss(2)[-1:]) == [Record(2, 2, 1002, {"loss": 1})]
    assert decoder.notes == ()


@pytest.mark.parametrize(
    "damage",
    [b"\xff" * 40, bytes(5000), b"x", loss(5)[:-8] + bytes(8), struct.pack("<QI", 1 << 20, 0), framed(b"\xff\xff")],
    ids=["garbage", "hole", "stray byte", "zeroed value", "false length", "not a message"],
)
def test_reading_resumes_after_damage(damage):
    decoder = TensorBoardDecoder()
    assert steps(decoder.feed(loss(1) + damage + loss(2) + loss(3))) == [1, 2, 3]
    assert decoder.notes == (DAMAGED,)


def test_a_huge_record_is_passed_over_in_little_memory():
    decoder, megabyte = TensorBoardDecoder(), bytes(1 << 20)
    tracemalloc.start()
    decoder.feed(header(MAX_RECORD * 4))
    for _ in range(MAX_RECORD * 4 >> 20):
        decoder.feed(megabyte)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20
    assert steps(decoder.feed(bytes(4) + loss(1))) == [1]
    assert decoder.notes == (OVERSIZED,)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(0, 300).map(loss) | st.binary(max_size=30) | st.just(loss(1)[:20])), st.integers(1, 60))
def test_cuts_change_nothing(parts, size):
    data = b"".join(parts)
    assert feed_in_pieces(TensorBoardDecoder(), data, size) == feed_in_pieces(TensorBoardDecoder(), data, 1 << 20)


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto.event_pb2", None)
    with pytest.raises(InputError, match=r"install spiketail\[tensorboard\]"):
        TensorBoardDecoder()
