import json
from datetime import datetime, timedelta, timezone

import pytest
from parsing import tqdm
from spiketail.parsers import Parser, time_of_line
from spiketail.parsers.analyse.analyser import Analyser
from spiketail.parsers.catalogue import Catalogue
from spiketail.parsers.scan.scanner import Scanner
from spiketail.parsers.times import recent_lines
from spiketail.parsers.times.spellings import read_clock
from spiketail.series.timestamps import Timeline, Timestamp

START = datetime(2026, 3, 14, 15, 9, 26)


def batches(text, size=1 << 30):
    data, parser, read = text.encode(), Parser(), []
    for start in range(0, len(data), size):
        read += parser.feed(data[start : start + size], more=size > 1000)
        parser.fork().finish()
    return read + parser.finish()


def times_of(text, size=1 << 30):
    return [stamp for batch in batches(text, size) for stamp in batch.times]


def log(steps, spelling="%Y-%m-%d %H:%M:%S", seconds=60, start=START):
    return "".join(f"{start + timedelta(seconds=seconds * n):{spelling}} step {n} loss {1 / n:.6f}\n" for n in steps)


@pytest.mark.parametrize(
    ("line", "time"),
    [
        ("2026-03-14 15:09:26,500 - INFO - step 1", "2026-03-14T15:09:26.500000"),
        (" [2026-03-14 15:09:26.25] iteration 1", "2026-03-14T15:09:26.250000"),
        ("2026/03/14 15:09:26 - mmengine", "2026-03-14T15:09:26"),
        ("2026-03-14T15:09:26Z step", "2026-03-14T15:09:26+00:00"),
        ("2026-03-14T15:09:26-05:30 step", "2026-03-14T15:09:26-05:30"),
        ("2026-03-14 15:09:26 +0100 step", "2026-03-14T15:09:26+01:00"),
        ("2026-03-14 15:09:26 - 1000 steps", "2026-03-14T15:09:26"),
        ("\x1b[32m2026-03-14\x1b[0m 15:09:26 | INFO", "2026-03-14T15:09:26"),
        ("[rank0]:[INFO|trainer.py:20] 2026-03-14 15:09:26 >> saving", "2026-03-14T15:09:26"),
        ("03/14/2026 03:09:26 PM step", "2026-03-14T15:09:26"),
        ("03/14/2026 12:09:26 AM step", "2026-03-14T00:09:26"),
        ("14.03.2026 15:09:26 step", "2026-03-14T15:09:26"),
        ("03/03/2026 15:09:26 step", "2026-03-03T15:09:26"),
        ("03/04/2026 15:09:26 - INFO - __main__ - step", "2026-03-04T15:09:26"),
        ("I20260314 15:09:26.000000 12 train.py:7] step", "2026-03-14T15:09:26"),
        ("Sat Mar 14 15:09:26 2026 step", "2026-03-14T15:09:26"),
        ("Sat Mar 14 15:09:26 UTC 2026", "2026-03-14T15:09:26+00:00"),
        ("Sat Mar  7 03:09:26 PM EDT 2026", "2026-03-07T15:09:26"),
        ("Sat, 14 Mar 2026 15:09:26 INFO step", "2026-03-14T15:09:26"),
        ("slurmstepd: error: *** JOB 2 ON gpu-a.cluster CANCELLED AT 2026-03-14T15:09:26 ***", "2026-03-14T15:09:26"),
        (
            '{"aa": 1, "bb": 2, "cc": 3, "dd": 4, "ee": 5, "ff": 6, "time": "2026-03-14 15:09:26"}',
            "2026-03-14T15:09:26",
        ),
        (tqdm(1, 9).strip() + "2026-03-14 15:09:26 step", "2026-03-14T15:09:26"),
        ("2026-03-14 15:09:26 " + tqdm(1, 9).strip(), "2026-03-14T15:09:26"),
        ("2026-03-14 15:09:26 step 1 [2.0it/s] next 2026-03-15 00:00:00", "2026-03-14T15:09:26"),
    ],
)
def test_spellings_with_a_date(line, time):
    assert time_of_line(line).isoformat() == time


@pytest.mark.parametrize(
    ("line", "since"),
    [
        ("W0314 15:09:26.000 12 api.py:7] sending", "year"),
        ("[03/14 15:09:26] d2.utils.events", "year"),
        ("Mar 14 15:09:26 host train[1]: step", "year"),
        ("[rank0]:[15:09:26] step", "day"),
        ("03/04/2026 15:09:26 step", "day"),
        ("26-03-14 15:09:26 step", "day"),
        ("2026-02-31 15:09:26 step", "day"),
    ],
)
def test_a_date_is_never_guessed(line, since):
    clock = read_clock(line)
    assert (clock.time, clock.since, clock.seconds % 86_400) == (None, since, 54_566)


@pytest.mark.parametrize(
    "line",
    [
        "step 5 eta 2026-03-14 15:09:26",
        "step 5 took 15:09:26",
        "saved out/2026-03-14_15:09:26/model.pt",
        "the data set was last seen on disk on 2026-03-14 15:09:26",
        "[15:09:26<20:00:00, 2.00it/s]",
        "00:15:09:26:aa:bb is up",
        "25:09:26 step",
    ],
)
def test_a_time_that_is_not_the_lines_own(line):
    assert read_clock(line) is None


def test_points_and_events_get_their_own_lines_times():
    text = log([1, 2, 3]) + "2026-03-14 16:00:00 RuntimeError: CUDA out of memory\nValueError: no time here\n"
    assert [(stamp.line, stamp.step, stamp.time) for stamp in times_of(text)] == [
        (n, n, START + timedelta(minutes=n)) for n in (1, 2, 3)
    ]
    assert [event.time for batch in batches(text) for event in batch.events] == [datetime(2026, 3, 14, 16), None]


def test_a_long_log_keeps_few_times_but_those_of_its_ends_and_restarts():
    text = log(range(1, 20_001)) + log(range(101, 200))
    times = times_of(text)
    assert [stamp.step for stamp in times[:300]] == list(range(1, 301))
    assert 1400 < len(times) < 1700
    assert (20_001, 101) in [stamp[:2] for stamp in times]
    assert [batch.last_time.step for batch in batches(text) if batch.last_time][-1] == 199
    assert batches(text)[-1].last_time.time == START + timedelta(minutes=199)
    assert times_of(text, size=30_011) == times


def test_the_first_leap_or_nan_between_two_timed_points_is_timed_too():
    lines = log(range(1, 9000)).splitlines(keepends=True)
    usual = {stamp.step for stamp in times_of("".join(lines))}
    first, second = [step for step in sorted(usual) if step > 8000][:2]
    for step, loss in {first + 2: "5", first + 5: "5", second + 3: "nan", second + 4: "nan"}.items():
        lines[step - 1] = f"{lines[step - 1].rpartition(' ')[0]} {loss}\n"
    assert {stamp.step for stamp in times_of("".join(lines))} - usual == {first + 2, second + 3}


def test_timestamps_are_not_sought_in_a_segment_that_has_long_had_none():
    text = log(range(1, 300), spelling="-") + log(range(300, 400)) + log(range(1, 4))
    assert times_of(text)[0][:2] == times_of(text, 999)[0][:2] == (400, 1)


def test_text_that_is_let_go_keeps_its_times(monkeypatch):
    text = log(range(1, 1500))
    expected = times_of(text)
    monkeypatch.setattr(recent_lines, "_MOST_BYTES", 100)
    assert times_of(text, size=2000) == times_of(text) == expected


def test_a_point_that_waits_keeps_its_time_while_events_come_out():
    text = "Saving model checkpoint to out/checkpoint-0\n" + log([1, 2, 3])
    first_two_lines = text.index("\n", 50) + 1
    assert [stamp.step for stamp in times_of(text, first_two_lines)] == [1, 2, 3]


def test_a_bars_points_take_no_time_from_the_message_after_them():
    frames = "".join(tqdm(step, 9, postfix=f"loss={1 / step:.3f}") for step in range(1, 9))
    assert times_of(frames + "\r2026-03-14 15:09:26 all is well\n") == []
    killed = batches(frames + "2026-03-14 15:09:26 RuntimeError: CUDA out of memory\n")
    assert ([b.last_time for b in killed if b.last_time], [e.time for b in killed for e in b.events]) == ([], [START])


def test_a_last_point_with_no_time_leaves_the_latest_that_there_is():
    assert batches(log([1, 2]) + "step 3 loss 0.1\n")[-1].last_time.step == 2


def test_a_message_after_a_bar_has_its_time_however_it_arrives():
    text = "".join(tqdm(n, 9) + "\r" + log([n]).replace("\n", "\r\n") for n in range(1, 6))
    assert [stamp.step for stamp in times_of(text)] == [1, 2, 3, 4, 5]
    assert times_of(text, size=1) == times_of(text)


def test_another_series_is_timed_until_there_is_a_loss():
    text = "".join(f"2026-03-14 15:09:2{n} step {n} reward {n}.5\n" for n in (1, 2, 3))
    assert [stamp.step for stamp in times_of(text + log([4, 5, 6]))] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("spelling", ["[%H:%M:%S]", "[%m/%d %H:%M:%S]", "%d/%m/%Y %H:%M:%S"])
def test_a_clock_runs_on_past_midnight_and_new_year(spelling):
    times = times_of(log(range(1, 9), spelling, seconds=3600, start=datetime(2025, 12, 31, 20)))
    assert [stamp.seconds - times[0].seconds for stamp in times] == [3600 * n for n in range(8)]


def test_a_dated_clock_that_goes_back_is_believed():
    times = times_of(log([1, 2]) + log([3], start=START - timedelta(days=2)))
    assert times[2].seconds - times[1].seconds == 60 - 2 * 86_400


@pytest.mark.parametrize("scale", [1, 1000])
def test_a_column_of_unix_times_is_the_clock_and_no_series(scale):
    text = "".join(json.dumps({"step": n, "loss": 1 / n, "timestamp": (1772359200 + n) * scale}) + "\n" for n in (1, 2))
    assert [stamp.time.isoformat() for stamp in times_of(text)] == [f"2026-03-01T10:00:0{n}+00:00" for n in (1, 2)]
    assert {name for batch in batches(text) for name in batch.series} == {"loss"}


@pytest.mark.parametrize(("name", "value"), [("tokens", 1772359200), ("wall_time", 12)])
def test_other_columns_stay_series(name, value):
    text = f"step,loss,{name}\n1,2.5,{value}\n2,2.4,{value + 1}\n"
    assert times_of(text) == []
    assert name in {name for batch in batches(text) for name in batch.series}


def test_a_timeline_gives_back_its_times():
    zoned = START.replace(tzinfo=timezone(timedelta(hours=2)))
    timeline = Timeline()
    timeline.add([Timestamp(5, 1, 100, START), Timestamp(9, 2, 90, zoned), Timestamp(12, 3, 160, None)])
    assert [timeline.time_at(line) for line in (4, 5, 8, 12)] == [None, START, START, None]
    assert timeline.time_at(9).isoformat() == zoned.isoformat()
    assert [column.tolist() for column in timeline.elapsed()] == [[5, 9, 12], [1, 2, 3], [0, 0, 60]]
    timeline.add([Timestamp(9, 7, 130, None)])
    assert [column.tolist() for column in timeline.elapsed()] == [[5, 9], [1, 7], [0, 30]]


def test_a_year_less_clock_keeps_a_pause_of_days():
    times = times_of(log([1, 2], "[%m/%d %H:%M:%S]", seconds=3 * 86_400))
    assert times[1].seconds - times[0].seconds == 3 * 86_400


def test_a_bars_points_take_no_time_from_an_event_after_them():
    frames = "".join(tqdm(step, 9, postfix=f"loss={1 / step:.3f}") for step in range(1, 9))
    assert times_of("val loss 2.5\n" + frames + "\r2026-03-14 18:00:00 Saved checkpoint to out/a.pt\n") == []


@pytest.mark.parametrize("line", ["[ab:09:26] step 1", "[:09:26] step 1"])
def test_minutes_and_seconds_with_no_hour_are_no_time(line):
    assert read_clock(line) is None


def test_with_no_loss_the_first_series_is_timed_however_the_log_is_cut():
    text = "".join(
        f"{START + timedelta(seconds=n)} step {n} {'acc' if n % 2 else 'reward'} 0.{n}5\n" for n in range(1, 200)
    )
    assert {stamp.step % 2 for stamp in times_of(text, 45)} == {1}


def test_forgetting_lines_keeps_the_times_of_those_that_follow():
    recent, scanner = recent_lines.RecentLines(), Scanner(Analyser(), Catalogue())
    for line in (1, 2):
        scan = scanner.read(log([line]).encode(), line, None)
        recent.add(scan, scan.rows)
    recent.forget_before(2)
    assert recent.clock_at(1, of_point=True) is None
    assert recent.clock_at(2, of_point=True).time == START + timedelta(minutes=2)
    recent.forget_before(3)
    assert recent.clock_at(2, of_point=True) is None
