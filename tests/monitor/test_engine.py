import itertools
import os
import threading
import time

import pytest
from following import TIME_LIMIT, Clock, Follower, append, logs, loss_at, span, steps, wait_for
from spiketail.detectors import Detectors
from spiketail.monitor.engine.monitor import Monitor
from spiketail.monitor.job import job, preview
from spiketail.monitor.logs import log_file as log_module
from spiketail.monitor.spec import JobSpec
from spiketail.sources.file import GrowingFile

NAN = "step {} | loss nan\n"


def written(path, text):
    path.write_text(text)
    return path


def test_an_unchanged_job_keeps_its_snapshot_and_nobody_is_told(tmp_path):
    follower, heard = Follower(written(tmp_path / "a.out", steps(1, 9) + NAN.format(10))), []
    follower.monitor.subscribe(heard.append)
    before = follower.job
    assert follower.poll(after=20) is before
    assert heard == []
    assert follower.poll(after=120).silent_minutes == 2
    assert heard == [follower.monitor.snapshot]


def test_silence_starts_as_the_age_of_the_file_and_then_ignores_the_wall_clock(tmp_path, monkeypatch):
    log = written(tmp_path / "a.out", steps(1, 9))
    os.utime(log, (time.time() - 7230,) * 2)
    follower = Follower(log)
    assert follower.job.silent_minutes == 120
    monkeypatch.setattr(time, "time", lambda: 4e9)
    assert follower.poll().silent_minutes == 120
    append(log, steps(10, 10))
    assert follower.poll().silent_minutes == 0


def test_a_job_that_was_seen_growing_stalls(tmp_path):
    follower = Follower(log := written(tmp_path / "a.out", steps(1, 9)))
    for step in span(10, 15):
        append(log, steps(step, step))
        assert follower.poll(after=10).diagnosis.state == "running"
    assert follower.poll(after=7200).diagnosis.state == "stalled"


def test_a_wait_in_the_queue_is_not_taken_for_the_rhythm_of_a_job(tmp_path):
    follower = Follower(log := written(tmp_path / "a.out", steps(1, 50)))
    append(log, steps(51, 52))
    follower.poll(after=10)
    append(log, steps(21, 30))
    follower.poll(after=86_400)
    assert follower.poll(after=7200).diagnosis.state == "stalled"


def test_a_document_that_is_saved_hourly_does_not_stall_in_between(tmp_path):
    os.utime(log := written(tmp_path / "a.csv", "step,loss\n1,3.0\n2,2.9\n"), (time.time() - 3590,) * 2)
    follower = Follower(log)
    log.write_text("step,loss,lr\n1,3.0,0.1\n2,2.9,0.1\n3,2.8,0.1\n")
    follower.poll(after=10)
    assert follower.poll(after=3600).diagnosis.state == "running"


def test_out_and_err_are_one_job_and_each_series_comes_from_one(tmp_path):
    out, err = written(tmp_path / "a.out", steps(1, 9)), tmp_path / "a.err"
    follower = Follower(out, err)
    assert follower.job.problem is None
    err.write_text("".join(f"step {n} | loss 9.0 | lr 0.1\n" for n in span(1, 9)) + TIME_LIMIT)
    assert follower.segments() == follower.segments("lr") == [span(1, 9)]
    assert follower.job.series["loss"].max < 4
    assert [follower.monitor.locate(follower.job.id, name, 0, 1)[0] for name in ("loss", "lr")] == [str(out), str(err)]
    assert [(event.kind, event.path) for event in follower.job.diagnosis.events] == [("time_limit", str(err))]


def test_paths_that_come_and_go(tmp_path):
    out, err = written(tmp_path / "a.out", steps(1, 9)), written(tmp_path / "a.err", TIME_LIMIT)
    follower = Follower(scheduler="PENDING")
    assert (follower.job.diagnosis.state, follower.job.problem) == ("waiting", None)
    follower.aim(err)
    follower.aim(out, err)
    follower.aim()
    append(out, steps(10, 12))
    assert follower.segments() == [span(1, 9)]
    follower.aim(out, err)
    assert (follower.segments(), follower.events()) == ([span(1, 12)], [("time_limit", 1)])


def test_a_chain_is_successive_segments(tmp_path):
    first, second, third = (str(tmp_path / f"{n}.out") for n in range(3))
    append(first, steps(1, 20) + TIME_LIMIT)
    append(second, steps(16, 30))
    follower = Follower(second, chain=((first,),))
    follower.aim(third, chain=((first,), (second,)))
    append(second, steps(31, 32))
    assert follower.segments() == [span(1, 20), span(16, 32)]
    assert (follower.job.problem, follower.job.diagnosis.state) == (None, "running")
    append(third, steps(30, 35))
    assert follower.segments() == [span(1, 20), span(16, 32), span(30, 35)]
    assert follower.monitor.locate(follower.job.id, "loss", 1, 2) == (second, 2)


def test_alerts_at_start_up_are_historic_and_keep_their_lines(tmp_path):
    follower = Follower(log := written(tmp_path / "a.out", steps(1, 99) + NAN.format(100) + steps(101, 2000)))
    (old,) = (alert for alert in follower.job.diagnosis.alerts if alert.kind == "nonfinite")
    append(log, NAN.format(2001))
    new = follower.poll().diagnosis.alerts[-1]
    append(log, steps(2002, 2003))
    assert (old.id in follower.poll().historic, new.id in follower.job.historic) == (True, False)
    log.write_text("")
    follower.poll()
    assert (100, "step 100 | loss nan") in follower.monitor.excerpt(follower.job.id, old.id)
    assert [line for line, _ in follower.monitor.excerpt(follower.job.id, new.id)] == span(1993, 2003)
    assert "NaN" in follower.monitor.explain(follower.job.id, new.id).what


def test_alerts_in_a_log_that_turns_up_later_are_news(tmp_path):
    clock = Clock()
    monitor = Monitor(clock=clock, file_events=False)
    written(tmp_path / "a.out", steps(1, 9) + NAN.format(10))
    monitor.open(str(tmp_path))
    monitor.settle()
    written(tmp_path / "b.out", steps(1, 9) + NAN.format(10))
    clock.now += 120
    monitor.settle()
    assert [(len(job.diagnosis.alerts), len(job.historic)) for job in monitor.snapshot.jobs] == [(1, 1), (1, 0)]


def test_a_closed_job_stays_closed_until_it_is_opened_again(tmp_path):
    monitor, log = Monitor(file_events=False), str(written(tmp_path / "a.out", steps(1, 9)))
    monitor.open(log)
    monitor.settle()
    monitor.close(closed := monitor.snapshot.jobs[0].id)
    monitor.settle()
    assert monitor.snapshot.jobs == ()
    assert (len(monitor.trace(closed, "loss", None, None, 9)), monitor.lines_at(closed, log, [1]).result()) == (0, ())
    monitor.open(log)
    monitor.settle()
    assert monitor.snapshot.jobs[0].series["loss"].count == 9


def test_zooming_into_old_history_reads_it_again(tmp_path, monkeypatch):
    monkeypatch.setattr(log_module, "_RESUMPTION_SPACING", 1)
    follower = Follower(log := written(tmp_path / "a.out", steps(1, 60_000) + steps(40_001, 80_000, shift=0.01)))
    assert follower.trace(50_000, 50_020).coarse
    revision = follower.job.revision
    assert follower.poll().revision > revision
    for start in (50_000, 49_990):
        trace, wanted = follower.trace(start, start + 20), span(start, start + 20)
        assert (trace.first_steps.tolist(), trace.coarse) == (wanted * 2, False)
        assert trace.last.tolist() == [loss_at(step, shift) for shift in (0, 0.01) for step in wanted]
        assert trace.lines.tolist() == wanted + [step + 20_000 for step in wanted]

    log.write_text(steps(70_001, 70_005))
    follower.poll()
    follower.trace(10, 20)
    settled = follower.poll()
    assert follower.trace(10, 20).coarse
    assert follower.poll() is settled


def test_the_end_of_a_large_log_is_shown_first(tmp_path, monkeypatch):
    monkeypatch.setattr(preview, "LARGE_BYTES", 1 << 20)
    log = written(tmp_path / "a.out", steps(1, 60_000) + NAN.format(60_001))
    release, read = threading.Event(), GrowingFile.read
    monkeypatch.setattr(GrowingFile, "read", lambda *args: release.wait(20) and read(*args))
    monitor = Monitor(file_events=False)
    monitor.open(str(log))
    monitor.start()
    (early,) = wait_for(monitor, lambda snapshot: snapshot.jobs and snapshot.jobs[0].series).jobs
    assert (early.loading, early.facts.step, early.diagnosis.alerts) == (0, 60_001, ())
    assert monitor.trace(early.id, "loss", None, None, 50).first_steps[0] > 50_000
    release.set()
    (late,) = wait_for(monitor, lambda snapshot: snapshot.jobs[0].loading is None).jobs
    monitor.stop()
    assert (late.series["loss"].count, late.diagnosis.alerts[-1].kind) == (60_001, "nonfinite")


def test_a_read_that_hangs_stops_only_its_own_job(tmp_path, monkeypatch):
    release, read = threading.Event(), GrowingFile.read
    monkeypatch.setattr("spiketail.monitor.engine.monitor.HUNG_SECONDS", 0.2)
    monkeypatch.setattr(
        GrowingFile, "read", lambda file, path, size: ("dead" in path and release.wait(20), read(file, path, size))[1]
    )
    monitor = Monitor(file_events=False)
    for name in ("dead1", "dead2", "live"):
        monitor.add(JobSpec(name, name, logs(written(tmp_path / name, steps(1, 9)))))
    monitor.start()
    jobs = wait_for(monitor, lambda s: len(s.jobs) == 3 and s.jobs[1].problem and s.jobs[2].series).jobs
    assert ["stale" in (job.problem or "") for job in jobs] == [True, True, False]
    release.set()
    wait_for(monitor, lambda snapshot: all(job.series and not job.problem for job in snapshot.jobs))
    monitor.stop()


@pytest.mark.parametrize("events", ["work", "exhausted"])
def test_a_running_monitor_sees_appends(tmp_path, monkeypatch, events):
    if events == "work":
        monkeypatch.setattr("spiketail.monitor.engine.monitor.POLL_SECONDS", 1e6)
    else:
        monkeypatch.setattr("watchfiles.watch", lambda *_, **__: (_ for _ in ()).throw(OSError("no watches left")))
    monitor, log = Monitor(), written(tmp_path / "a.out", steps(1, 9))
    monitor.open(str(log))
    monitor.start()
    wait_for(monitor, lambda snapshot: snapshot.jobs and snapshot.jobs[0].loading is None)
    # The watch is set up in the background, so one append might come before it.
    for step in span(10, 400):
        append(log, steps(step, step))
        if monitor.snapshot.jobs[0].series["loss"].count > 9 or time.sleep(0.05):
            break
    monitor.stop()
    assert monitor.snapshot.jobs[0].series["loss"].count > 9


def test_with_no_thread_to_spare_for_reading_the_engine_reads(tmp_path, monkeypatch):
    start = threading.Thread.start

    def only_the_engine(thread):
        if thread.name != "spiketail-engine":
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", only_the_engine)
    monitor = Monitor()
    monitor.add(JobSpec("a", "a", logs(written(tmp_path / "a.out", steps(1, 9)))))
    monitor.start()
    assert wait_for(monitor, lambda s: s.jobs and s.jobs[0].series).jobs[0].series["loss"].count == 9
    monitor.stop()


@pytest.mark.parametrize("stage", ["parser", "detector"])
def test_a_fault_of_ours_stays_in_its_own_job(tmp_path, monkeypatch, stage):
    owner = type(job.Parser()) if stage == "parser" else Detectors
    feed = owner.feed

    def faulty(self, data, *args):
        if b"poison" in data if stage == "parser" else data.path.endswith("bad"):
            raise ZeroDivisionError("oops")
        return feed(self, data, *args)

    monkeypatch.setattr(owner, "feed", faulty)
    monitor = Monitor(file_events=False)
    monitor.subscribe(lambda _: 1 / 0)
    for name, text in (("bad", "poison\n"), ("good", "")):
        monitor.add(JobSpec(name, name, logs(written(tmp_path / name, text + steps(1, 9)))))
    monitor.settle()
    monitor.settle()
    bad, good = monitor.snapshot.jobs
    assert "ZeroDivisionError: oops" in bad.problem
    assert (good.problem, good.series["loss"].count, bool(bad.series)) == (None, 9, stage == "detector")
    assert "ZeroDivisionError" in monitor.snapshot.notices[0]


def test_checkpoints_are_looked_for_beside_the_log(tmp_path):
    follower = Follower(written(tmp_path / "a.out", steps(1, 9)))
    (tmp_path / "ckpt-1").mkdir()
    paths = ["ckpt-1", f"{tmp_path}/ckpt-1", f"{tmp_path}/ckpt-2", "ckpt-2", f"{tmp_path}/elsewhere/ckpt", "a\0b"]
    found = [follower.monitor.checkpoint_exists(follower.job.id, path).result() for path in paths]
    assert found == [True, True, False, None, None, None]


@pytest.mark.parametrize("seconds_a_read, largest", [(0.001, 512 << 10), (5.0, 16 << 10)])
def test_a_log_that_is_slow_to_parse_is_read_in_small_pieces(tmp_path, monkeypatch, seconds_a_read, largest):
    sizes, read, ticks = [], GrowingFile.read, itertools.count(step=seconds_a_read)
    monkeypatch.setattr(time, "thread_time", lambda: next(ticks))
    monkeypatch.setattr(GrowingFile, "read", lambda file, path, size: sizes.append(size) or read(file, path, size))
    follower = Follower(written(tmp_path / "a.out", steps(1, 40_000)))
    assert follower.job.series["loss"].count == 40_000
    assert (sizes[0], max(sizes[1:])) == (64 << 10, largest)


def test_an_excerpt_that_is_read_from_disk_is_not_read_over_and_over(tmp_path):
    lines = "".join(f"step {step} | loss 3.0 | {'x' * 4000}\n" for step in span(1, 30))
    follower = Follower(written(tmp_path / "a.out", lines + TIME_LIMIT))  # which returns only once nothing is due
    (alert,) = (alert for alert in follower.job.diagnosis.alerts if alert.kind == "crash")
    assert follower.monitor.excerpt(follower.job.id, alert.id)[-1] == (31, TIME_LIMIT.strip())
