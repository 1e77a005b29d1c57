import math
import struct
import sys
import tracemalloc

import numpy as np
import pytest
from decoding import feed_in_pieces, parse_files, read_files, settings_in
from hypothesis import given, settings
from hypothesis import strategies as st
from spiketail.parsers import Parser
from spiketail.parsers.binary.decoder import DAMAGED, MAX_RECORD, OVERSIZED, Record
from spiketail.parsers.binary.tensorboard import TensorBoardDecoder, recognises
from spiketail.series import InputError
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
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
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto", None)
    with pytest.raises(InputError, match=r"install spiketail\[tensorboard\]"):
        TensorBoardDecoder()


NOW = 1_772_359_200


def event_file(opened, *scalars):
    """Each scalar is a tag, a step and a value, logged a second after the last."""
    events = [Event(wall_time=NOW + opened, file_version="brain.Event:2")]
    for time, (tag, step, value) in enumerate(scalars, NOW + opened + 1):
        summary = value if isinstance(value, Summary) else Summary(value=[{"tag": tag, "simple_value": value}])
        events.append(Event(wall_time=time, step=step, summary=summary))
    return b"".join(framed(event.SerializeToString()) for event in events)


def losses(steps, tag="train_loss"):
    return [(tag, step, 64 - step) for step in steps]


def text(tag, content):
    return tag, 0, Summary(value=[{"tag": tag, "tensor": make_tensor_proto(content)}])


@pytest.mark.parametrize(
    ("tensor", "value"),
    [
        ({"dtype": "DT_HALF", "half_val": [0x3E00]}, 1.5),
        ({"dtype": "DT_HALF", "tensor_content": b"\x00\x7c"}, math.inf),
        ({"dtype": "DT_BFLOAT16", "half_val": [0xC020]}, -2.5),
    ],
)
def test_half_precision(tensor, value):
    assert TensorBoardDecoder().feed(event(1, {"tag": "loss", "tensor": tensor}))[0].values == {"loss": value}


def test_points_have_their_records_times():
    times = [stamp for batch in read_files(event_file(0, *losses([1, 2]))) for stamp in batch.times]
    assert [(stamp.step, stamp.time.isoformat()) for stamp in times] == [
        (step, f"2026-03-01T10:00:0{step}+00:00") for step in (1, 2)
    ]


def test_only_lightnings_placeholder_is_dropped():
    parsed = parse_files(event_file(0, ("hp_metric", 0, -1), ("reward", 1, -1), ("hp_metric", 5, 0.5)))
    assert parsed.series == {"reward": [(1, -1)], "hp_metric": [(5, 0.5)]}


@pytest.mark.parametrize("size", [11, 1 << 20])
@pytest.mark.parametrize(("resumed_at", "kinds"), [(6, ["launch"]), (5, ["launch", "restart"])])
def test_a_file_that_carries_on_the_training_is_a_launch(resumed_at, kinds, size):
    killed = event_file(0, *losses(range(1, 7)))[:-9]
    parsed = parse_files(killed, event_file(100, *losses([resumed_at, 9])), size=size)
    assert [step for step, _ in parsed.series["loss"]] == [1, 2, 3, 4, 5, resumed_at, 9]
    assert (parsed.kinds, parsed.facts.notes) == (kinds, ())


def test_files_may_also_be_run_together():
    assert parse_files(event_file(0, *losses([1, 2])) + event_file(9, *losses([3, 4]))).kinds == ["launch"]


def test_a_test_after_training_is_no_launch():
    training = event_file(0, *losses([1, 2, 3]), ("epoch", 3, 1), ("val_acc", 3, 0.5))
    testing = event_file(100, ("hp_metric", 0, -1), ("epoch", 3, 1), ("val_acc", 3, 0.5), ("f1", 3, 0.5))
    assert parse_files(training, testing).kinds == []


def test_another_ranks_file_adds_only_its_nan_and_later_steps():
    other = event_file(1, ("train_loss", 1, 9), ("train_loss", 2, 9), ("train_loss", 3, math.nan), ("train_loss", 6, 9))
    parsed = parse_files(event_file(0, *losses(range(1, 6))), other)
    assert parsed.values("loss") == [63, 62, 61, 60, 59, 9]
    assert (parsed.kinds, parsed.nonfinite) == ([], [("loss", 3)])


def test_deepspeeds_tags_count_samples():
    tags = [(f"Train/Samples/{tag}", step, 2) for step in (64, 128) for tag in ("train_loss", "lr", "loss_scale")]
    parsed = parse_files(event_file(0, *tags))
    assert (set(parsed.series), parsed.facts.axis) == ({"loss", "lr", "loss_scale"}, "sample")


def test_hparams():
    batches = read_files(
        event_file(0, ("", 0, hparams_pb({"lr": 0.5, "n": 3, "on": True, "a": "None", "api_key": "x"})))
    )
    assert repr(settings_in(batches)) == repr({"a": None, "api_key": "***", "lr": 0.5, "n": 3, "on": True})


@pytest.mark.parametrize(
    "content", ['{"lr": 0.5}', "|param|value|\n|-|-|\n|lr|0.5|", "Namespace(lr=0.5)", "{'lr': 0.5}"]
)
def test_settings_as_text(content):
    assert settings_in(read_files(event_file(0, text("args/text_summary", content)))) == {"lr": 0.5}
    assert settings_in(read_files(event_file(0, text("samples/text_summary", content)))) == {}


@pytest.mark.parametrize(
    ("arguments", "total"),
    [('"num_train_epochs": 3, "max_steps": 9', 9), ('"num_train_epochs": 3, "max_steps": -1', None),
     ('"num_train_epochs": 3, "max_steps": "9"', None), ('"max_steps": 9', None)],
)  # fmt: skip
def test_trainers_total_and_its_end(arguments, total):
    parsed = parse_files(
        event_file(0, text("args", f"{{{arguments}}}"), *losses([1, 2]), ("train/train_samples_per_second", 2, 5))
    )
    assert (parsed.facts.total_steps, parsed.kinds) == (total, ["finished"])


def test_no_series_is_made_of_a_secret():
    assert set(parse_files(event_file(0, *losses([1, 2]), ("api_key", 2, 1234))).series) == {"loss"}


def test_trainers_closing_summary_is_no_series():
    summary = [(f"train/{tag}", 2, 5) for tag in ("train_runtime", "train_samples_per_second", "train_loss")]
    assert set(parse_files(event_file(0, *losses([1, 2], "train/loss"), *summary)).series) == {"loss"}
    assert parse_files(event_file(0, *losses([1, 2], "train/train_loss"))).values("loss") == [63, 62]


def test_trainers_run_time_alone_is_no_end():
    parsed = parse_files(event_file(0, *losses([1, 2], "train/loss"), ("train/train_runtime", 2, 5)))
    assert (set(parsed.series), parsed.kinds) == ({"loss"}, [])


def test_points_are_saved_up_only_until_a_batch_is_full():
    parser = Parser()
    assert parser.feed(event_file(0, *losses(range(9))), more=True) == []
    assert parser.feed(b"".join(map(loss, range(9, 20_000))), more=True)
    assert parser.feed(loss(20_000))


def test_each_tag_has_steps_of_its_own():
    lone = event_file(0, *(scalar for n in range(1, 5) for scalar in [("loss", 100 * n, 9 - n), ("acc", n, n / 10)]))
    assert [step for step, _ in parse_files(lone).series["acc"]] == [1, 2, 3, 4]


def test_records_of_several_tags_are_one_curve_whichever_comes_first():
    records = (event(n, *({"tag": tag, "simple_value": 9 - n} for tag in ("ab"[n % 2], "loss"))) for n in range(8))
    assert parse_files(event_file(0) + b"".join(records)).values("loss") == [9, 8, 7, 6, 5, 4, 3, 2]


def test_records_of_several_tags_share_one_count_of_steps():
    tags = {100: "a", 200: "b", 300: "a", 400: "b"}
    records = (event(n, *({"tag": tag, "simple_value": 900 - n} for tag in (own, "loss"))) for n, own in tags.items())
    parsed = parse_files(event_file(0) + b"".join(records))
    assert (parsed.series["loss"], parsed.facts.step) == ([(n, 900 - n) for n in tags], 400)
    assert parsed.series["step_time"][-1] == (400, 1)
