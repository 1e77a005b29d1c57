import json
import os
import pickle
import random
import tracemalloc

import pytest
from following import steps
from spiketail.cli.commands.report_json import job_json
from spiketail.monitor.once import all_jobs, read_job
from spiketail.monitor.settings import Settings
from spiketail.parsers import flight_recorder
from spiketail.parsers.flight_recorder import DumpParser
from spiketail.series.dump_names import dump_rank


def dump(*groups):
    """Each group is its number in this rank, its name, and its last collectives entered and completed."""
    return {
        "version": "2.10",
        "pg_status": {
            str(number): {"last_enqueued_collective": entered, "last_completed_collective": completed}
            for number, _, entered, completed in groups
        },
        "entries": [
            {"pg_id": number, "process_group": (name, ""), "is_p2p": name == "pipe", "time_created_ns": 17 * 10**17}
            for number, name, _, _ in groups
            if name
        ],
    }


def read(data, size=1 << 20):
    parser = DumpParser(3)
    for start in range(0, len(data), size):
        parser.add(data[start : start + size])
    (batch,) = parser.finish()
    return batch


def counts(batch):
    return [(event.process.group, event.process.enqueued, event.process.completed) for event in batch.events]


@pytest.mark.parametrize(
    "path, rank",
    [
        ("nccl_trace_rank_12", 12),
        ("a/comm_lib_trace_rank_0.json", 0),
        ("outputs/comm_traces/rank_7", 7),
        ("trace_3", 3),
        ("trace_3.json", None),
        ("trace_rank_3.json", None),
        ("rank_3", None),
        ("nccl_trace_rank_3.log", None),
    ],
)
def test_names(path, rank):
    assert dump_rank(path) == rank


@pytest.mark.parametrize("size", [1, 7, 1 << 20])
@pytest.mark.parametrize("encode", [lambda tree: pickle.dumps(tree, 2), lambda tree: json.dumps(tree).encode()])
def test_both_forms_give_the_counts_however_they_are_cut(encode, size):
    batch = read(encode(dump((0, "0", "65", "64"), (1, "5", 1, -1))), size)
    assert counts(batch) == [("0", 65, 64), ("5", 1, 0)]
    assert {(event.rank, event.time.timestamp()) for event in batch.events} == {(3, 1.7e9)}


def test_groups_that_cannot_be_compared_are_kept_apart():
    batch = read(pickle.dumps(dump((0, None, 4, 4), (1, None, 9, 9), (2, "pipe", 7, 6))))
    assert counts(batch) == [("0", 4, 4), ("1 of rank 3", 9, 9), ("2 of rank 3", 7, 6)]


def test_a_dump_with_no_entries_has_no_time():
    (event,) = read(pickle.dumps(dump((0, None, 4, 4)))).events
    assert event.time is None


def test_a_dump_is_parsed_only_where_it_may_end(monkeypatch):
    attempts = []
    monkeypatch.setattr(flight_recorder, "_load", lambda data: attempts.append(data) or json.loads(data))
    read(b'{"entries": [], "pg_status": {}}', size=1)
    assert len(attempts) == 2  # at each closing brace


def test_a_pickle_that_names_a_function_is_refused_and_nothing_is_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    batch = read(pickle.dumps(dump((0, "0", 1, 1)) | {"version": MakesAFolder()}))
    assert (batch.events, list(tmp_path.iterdir())) == ((), [])
    assert "names a Python class or function" in batch.facts.notes[0]


@pytest.mark.parametrize(
    "data, why",
    [
        (pickle.dumps(dump((0, "0", 1, 1)))[:-9], "damaged or cut short"),
        (b"[" * 100_000, "damaged or cut short"),
        (b'{"traceEvents": []}', "no counts of collectives"),
        (pickle.dumps([1]), "no counts of collectives"),
        (json.dumps(dump((0, "0", float("inf"), 1))).encode(), "no counts of collectives"),
    ],
    ids=range(5),
)
def test_other_files_get_a_note(data, why):
    assert why in read(data).facts.notes[0]


_ONE_LIST_MANY_TIMES = b"]q\x00" + b"](h\x00h\x00eq\x00" * 80
_COSTLY = {
    "a memo's index": (b"Nr\xff\xff\xff\x7f", "damaged"),
    "a string's length": (b"X\xff\xff\xff\xff", "damaged"),
    "the length of some bytes": (b"\x96" + (1 << 36).to_bytes(8, "little"), "damaged"),
    "a frame's length": (b"\x95" + (1 << 36).to_bytes(8, "little") + b"N", "no counts"),
    "millions of dicts": (b"}" * 2_600_000, "over 2,500,000 values"),
    "a key that is nested deeply": (b"}N" + b"\x85" * 10_000 + b"Ns", "damaged"),
    "a key that doubles 80 times": (b"}Nq\x00" + b"h\x00\x86q\x00" * 80 + b"Ns", "damaged"),
    "a name that does": (
        _ONE_LIST_MANY_TIMES + b"}\x8c\x07entries]}\x8c\x05pg_idh\x00sas\x8c\x09pg_status}s",
        "no counts",
    ),
}


@pytest.mark.parametrize("name", _COSTLY)
def test_a_small_pickle_that_would_cost_much_is_refused(name):
    opcodes, why = _COSTLY[name]
    tracemalloc.start()
    note = read(b"\x80\x02" + opcodes + b".", 1 << 22).facts.notes[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert why in note and peak < 20 << 20


def test_too_many_values_or_groups_are_refused():
    assert "over 2,500,000 values" in read(b"[" + b"[]," * 1_300_000).facts.notes[0]
    many = dump(*((number, None, 1, 1) for number in range(10_001)))
    assert "over 10,000 process groups" in read(pickle.dumps(many)).facts.notes[0]


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_dump_with_any_bytes_damaged_gives_counts_or_a_note(protocol):
    chance, whole = random.Random(0), pickle.dumps(dump((0, "0", 65, 64), (1, "5", 1, -1)), protocol)
    for _ in range(2000):
        damaged = bytearray(whole)
        for place in chance.sample(range(len(whole)), 2):
            damaged[place] = chance.randrange(256)
        batch = read(bytes(damaged))
        assert len(batch.events) <= 2 and not (batch.events and batch.facts.notes)


@pytest.mark.parametrize(
    "ages, culprit",
    [
        ({}, 2),
        ({"job.out": 1800}, 2),  # silent until the time-out
        ({"job.out": 9000}, None),  # an earlier job's log
        ({"dumps": 1800}, None),  # the run went on
        ({"dumps/nccl_trace_rank_2": 800}, None),  # from another hang
        ({"other.out": 0}, None),  # either run's
    ],
)
def test_dumps_name_the_rank_that_is_behind_in_the_run_that_they_are_of(tmp_path, ages, culprit):
    (tmp_path / "dumps").mkdir()
    for rank in range(4):
        (tmp_path / f"dumps/nccl_trace_rank_{rank}").write_bytes(pickle.dumps(dump((0, "0", 9 - (rank == 2), 8))))
    for name in {"job.out", *(name for name in ages if name.endswith(".out"))}:
        (tmp_path / name).write_text(steps(1, 20))
    for name, age in ages.items():
        for path in tmp_path.glob("dumps/*" if name == "dumps" else name):
            os.utime(path, (path.stat().st_mtime - age,) * 2)
    report = job_json(read_job(all_jobs([str(tmp_path)], join=False)[0], Settings()).snapshot())
    assert (report["culprit"] and report["culprit"]["rank"], report["step"]) == (culprit, 20)


def test_a_damaged_dump_is_not_read_again_until_it_grows():
    parser = DumpParser(3)
    parser.add(b'{"entries": [')
    (first,), (second,) = parser.finish(), parser.finish()
    assert first.facts.notes
    assert second is first


def test_a_pickle_with_hundreds_of_objects_is_read():
    groups = [(number, str(number), 4, 3) for number in range(200)]
    assert counts(read(pickle.dumps(dump(*groups), 2))) == [group[1:] for group in groups]
