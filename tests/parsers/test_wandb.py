import math
import os
import struct
import subprocess
import sys
import zlib

import pytest
from decoding import feed_in_pieces, parse_files, read_files, settings_in
from spiketail.parsers.binary import wandb
from spiketail.parsers.binary.decoder import DAMAGED, OVERSIZED, Record
from spiketail.parsers.binary.wandb import MAGIC, WandbDecoder, recognises
from spiketail.series import InputError
from wandb.proto import wandb_internal_pb2

BLOCK = 32768
TRAINING = """
import wandb
run = wandb.init(mode="offline", name="first try", config={"optim": {"lr": 0.5}, "hf_token": "abc"},
    settings=wandb.Settings(x_disable_stats=True, x_disable_meta=True))
run.log({"loss": 2.5, "val": {"top": {"5": 1}}, "a.b": -float("inf"), "note": "12", "flag": True, "list": [1]})
run.log({"loss": float("nan"), "weights": wandb.Histogram([1, 2])})
run.log({f"layer/{index}": index for index in range(3000)}, step=10)
for step in range(11, 500):
    run.log({"loss": 1 / step}, step=step)
run.config.update({"late": [1]})
run.finish(exit_code=3)
"""


@pytest.fixture(scope="module")
def real_run(tmp_path_factory):
    home = tmp_path_factory.mktemp("wandb")
    environment = {"PATH": os.defpath, "HOME": str(home), "WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    subprocess.run([sys.executable, "-c", TRAINING], cwd=home, env=environment, check=True, capture_output=True)
    return next(home.glob("wandb/offline-run-*/*.wandb")).read_bytes()


def fragment(data, kind=1):
    return struct.pack("<IHB", zlib.crc32(bytes([kind]) + data), len(data), kind) + data


def run_file(*fragments):
    return MAGIC + b"\0" + b"".join(fragments)


def row(**values):
    items = [{"key": key, "value_json": text} for key, text in values.items()]
    return wandb_internal_pb2.Record(history={"item": items}).SerializeToString()


def rows_in(records):
    return [record for record in records if isinstance(record, Record)]


def test_the_runs_name_config_and_exit(real_run):
    batches = read_files(real_run)
    assert settings_in(batches) == {"optim.lr": 0.5, "hf_token": "***", "late": "[1]"}
    assert [batch.run_name for batch in batches if batch.run_name] == ["first try"]
    assert [event.text for batch in batches for event in batch.events] == ["the run ended with exit code 3"]


def test_reads_what_wandb_writes(real_run):
    assert recognises(real_run[:32])
    decoder = WandbDecoder()
    first, second, wide, *rest = rows_in(decoder.feed(real_run))
    assert (first.step, first.values) == (0, {"loss": 2.5, "val.top.5": 1, "a.b": -math.inf})
    assert 1.7e9 < first.time <= second.time
    assert {name: math.isnan(value) for name, value in second.values.items()} == {"loss": True}
    assert (wide.step, wide.values) == (10, {f"layer/{index}": index for index in range(3000)})
    assert [(record.step, record.values) for record in rest] == [(n, {"loss": 1 / n}) for n in range(11, 500)]
    assert decoder.notes == ()


@pytest.mark.parametrize("size", [5, 4099, BLOCK])
@pytest.mark.parametrize("hole", [0, 100, 40000])
def test_cuts_change_nothing(real_run, size, hole):
    data = real_run[:50000] + bytes(hole) + real_run[50000 + hole :]
    whole = feed_in_pieces(WandbDecoder(), data, len(data))
    assert repr(feed_in_pieces(WandbDecoder(), data, size)) == repr(whole)


def test_damage_costs_only_its_block(real_run):
    sound = {record.step: record.values for record in rows_in(WandbDecoder().feed(real_run))}
    decoder = WandbDecoder()
    records = rows_in(decoder.feed(real_run[:20] + b"\xff" * 8 + real_run[28:]))
    assert [record.step for record in records[-489:]] == list(range(11, 500))
    assert all(record.values == sound[record.step] for record in records)
    assert decoder.notes == (DAMAGED,)


def test_older_writers_nest_values_as_json():
    message = row(
        _step="4",
        _timestamp="1000.5",
        _runtime="3",
        val='{"loss": 2, "top": {"1": 0.5}, "name": "x", "ok": true}',
        norm='"Infinity"',
        image='{"_type": "image-file", "width": 28}',
        deep='{"a":' * 5000,
        torn='{"a": 1',
    )
    values = {"val.loss": 2, "val.top.1": 0.5, "norm": math.inf}
    assert WandbDecoder().feed(run_file(fragment(message))) == [Record(1, 4, 1000.5, values)]


def test_the_size_of_an_image_is_no_metric():
    leaves = {("image", "_type"): '"image-file"', ("image", "width"): "28", ("images_seen",): "9"}
    items = [{"nested_key": key, "value_json": text} for key, text in leaves.items()]
    message = wandb_internal_pb2.Record(history={"item": items}).SerializeToString()
    assert WandbDecoder().feed(run_file(fragment(message))) == [Record(1, None, None, {"images_seen": 9})]


@pytest.mark.parametrize("step", ["NaN", "1e300", '"seven"'])
def test_an_impossible_step_is_unknown(step):
    assert WandbDecoder().feed(run_file(fragment(row(_step=step, loss="1")))) == [Record(1, None, None, {"loss": 1})]


@pytest.mark.parametrize("padding", range(8))
def test_the_end_of_a_block_is_padded(padding):
    filler = fragment(bytes(BLOCK - 14 - padding), kind=3)
    tail = bytes(padding) if padding < 7 else fragment(b"", kind=2)
    data = run_file(filler, tail, fragment(row(loss="1"), kind=1 if padding < 7 else 4))
    assert feed_in_pieces(WandbDecoder(), data, 1000) == ([Record(1, None, None, {"loss": 1})], ())


def test_a_half_written_record_waits_and_a_fork_is_independent():
    message = row(loss="1")
    decoder = WandbDecoder()
    rest = fragment(message[5:], kind=4)
    assert decoder.feed(run_file(fragment(message[:5], kind=2), rest[:-1])) == []
    assert decoder.fork().feed(rest[-1:]) == decoder.feed(rest[-1:]) == [Record(1, None, None, {"loss": 1})]


def test_an_endless_record_is_dropped(monkeypatch):
    monkeypatch.setattr(wandb, "MAX_RECORD", 1000)
    pieces = [fragment(bytes(400), kind) for kind in (2, 3, 3, 3, 4)]
    data = run_file(*pieces, fragment(row(loss="1")))
    assert feed_in_pieces(WandbDecoder(), data, 100) == ([Record(1, None, None, {"loss": 1})], (OVERSIZED,))


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb.proto", None)
    with pytest.raises(InputError, match=r"install spiketail\[wandb\]"):
        WandbDecoder()


def record(**fields):
    return fragment(wandb_internal_pb2.Record(**fields).SerializeToString())


def history(*rows):
    return [fragment(row(_step=str(own), **{k: str(v) for k, v in values.items()})) for own, values in enumerate(rows)]


def steps_of(*fragments, name="loss"):
    return [step for step, _ in parse_files(run_file(*fragments)).series[name]]


@pytest.mark.parametrize(
    ("metric", "steps"),
    [
        ({"glob_name": "*", "step_metric": "frames"}, [100, 200]),
        ({"name": "train/loss", "step_metric": "frames"}, [100, 200]),
        ({"name": "val/loss", "step_metric": "frames"}, [0, 1]),
        ({"name": "score", "step_metric": "frames"}, [0, 1]),
        ({"glob_name": "*", "step_metric": "epoch"}, [0, 1]),
        ({"glob_name": "*", "step_metric": "share"}, [0, 1]),
        ({"glob_name": "*"}, [0, 1]),
    ],
)
def test_the_declared_axis(metric, steps):
    rows = history(*({"loss": 3 - n, "frames": 100 * n, "epoch": 5, "share": n / 10} for n in (1, 2)))
    assert steps_of(record(metric=metric), *rows) == steps


def test_a_metric_that_is_defined_with_no_axis_declares_none():
    assert steps_of(record(metric={"name": "loss"}), *history({"loss": 3, "iter": 10}, {"loss": 2, "iter": 20})) == [
        10,
        20,
    ]


def test_an_impossible_value_is_no_step():
    assert steps_of(*history({"loss": 3, "iter": 7}, {"loss": 2, "iter": 1e300}, {"loss": 1, "iter": 9}))[-1] == 9
    assert steps_of(*history(*[{"a": 1}] * 5, {"loss": 3, "iter": 1e300}, {"loss": 2, "iter": 1e300})) == [5, 6]


def test_rows_with_one_key_and_with_several_are_one_curve():
    assert steps_of(*history(*({"loss": 9 - n} | ({"acc": n} if n % 3 else {}) for n in range(8)))) == list(range(8))


def test_the_first_declared_axis_stands_and_is_believed_when_it_goes_back():
    declared = [record(metric={"glob_name": "*", "step_metric": key}) for key in ("frames", "other")]
    frames = [10, 20, 30, 40, 50, 11, 12, 13]
    assert steps_of(*declared, *history(*({"loss": 99 - n, "frames": n} for n in frames))) == frames


@pytest.mark.parametrize("key", ["trainer/step", "train/global_step", "iter"])
def test_a_usual_key_is_the_axis_also_of_rows_without_it(key):
    rows = history({"loss": 3, key: 10}, {"loss": 2, key: 20}, {"val_loss": 2}, {"loss": 1, key: 30})
    assert parse_files(run_file(*rows)).series == {"loss": [(10, 3), (20, 2), (30, 1)], "val_loss": [(20, 2)]}


def test_a_key_that_stands_still_or_starts_again_loses_no_point():
    rows = history(*({"loss": 9 - n, "step": step} for n, step in enumerate([10, 20, 20, 10, 20])))
    assert steps_of(*rows) == [10, 20, 21, 22, 32]


@pytest.mark.parametrize(("code", "kind"), [(0, "finished"), (1, "exit"), (255, "cancelled")])
def test_exit_codes(code, kind):
    [event] = parse_files(run_file(record(exit={"exit_code": code}), bytes(0))).events
    assert (event.kind, event.fatal) == (kind, True)


@pytest.mark.parametrize("size", [5, 1 << 20])
def test_a_resumed_run_goes_on_in_a_second_file(size):
    first, second = (
        history(*({"loss": 1 / step, "global_step": step} for step in steps)) for steps in (range(1, 9), range(5, 11))
    )
    across_a_block = fragment(bytes(BLOCK - 14), kind=3)
    files = run_file(*first, record(preempting={})), run_file(across_a_block, *second)
    torn = files[0] + first[0][:20]
    for parsed in (parse_files(torn, files[1], size=size), parse_files(b"".join(files), size=size)):
        assert [step for step, _ in parsed.series["loss"]] == [*range(1, 9), *range(5, 11)]
        assert (parsed.kinds, parsed.facts.notes) == (["preempted", "launch", "restart"], ())


def test_a_row_with_one_key_moves_the_run_on():
    parsed = parse_files(run_file(*history({"loss": 3}, {"loss": 2}, {"loss": 1, "acc": 0.5}, {"acc": 0.75})))
    assert (parsed.series["acc"], parsed.facts.step) == ([(2, 0.5), (3, 0.75)], 3)
