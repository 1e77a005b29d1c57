"""Whatever happens to a file, no point is lost or counted twice."""

import errno
import gzip
import json
import os
import resource

import pytest
from following import TIME_LIMIT, FolderFollower, Follower, append, loss_at, span, steps
from spiketail.sources.file import HOLE_SECONDS
from spiketail.sources.log_reader import REWRITE_SECONDS


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "job.out"
    path.write_text(steps(1, 20))
    return path


@pytest.fixture
def follower(log):
    follower = Follower(log)
    yield follower
    follower.monitor.stop()


def test_appended_lines_are_added(log, follower):
    append(log, steps(21, 25))
    assert follower.segments() == [span(1, 25)]
    assert follower.job.series["loss"].last == (25, loss_at(25))


def test_a_half_written_line_is_provisional(log, follower):
    append(log, "step 21 | loss 2.")
    assert follower.segments() == [span(1, 20)]
    append(log, "5")
    assert follower.poll().provisional["loss"] == (21, 2.5)
    append(log, "5\n")
    assert (follower.poll().series["loss"].last, follower.job.provisional) == ((21, 2.55), {})


def test_the_first_point_of_a_job_is_drawn(log):
    log.write_text(steps(1, 1))
    follower = Follower(log)
    assert follower.segments() == [[1]]
    append(log, steps(2, 2))
    assert follower.segments() == [[1, 2]]


def test_a_file_that_does_not_exist_yet(tmp_path):
    follower = Follower(tmp_path / "later.out")
    assert follower.job.diagnosis.state == "waiting"
    assert "later.out: no such file" in follower.job.problem
    (tmp_path / "later.out").write_text(steps(1, 5))
    assert (follower.segments(), follower.job.problem) == ([span(1, 5)], None)


@pytest.mark.parametrize("seen_empty", [False, True])
def test_a_requeue_keeps_the_history_as_an_earlier_segment(log, follower, seen_empty):
    if seen_empty:
        log.write_text("")
        assert follower.segments() == [span(1, 20)]
    log.write_text(steps(11, 15))
    assert follower.segments() == [span(1, 20), span(11, 15)]
    assert follower.events() == [("restart", 1)]
    assert [follower.monitor.locate(follower.job.id, "loss", n, 2) for n in (0, 1)] == [None, (str(log), 2)]


def test_rewritten_in_place_and_longer_between_two_polls(log, follower):
    log.write_text(steps(1, 40, shift=0.01))
    assert follower.segments() == [span(1, 20), span(1, 40)]


def test_a_rewrite_that_differs_from_some_step_on(log, follower):
    log.write_text(steps(1, 10) + steps(11, 14, shift=0.01))
    assert follower.segments() == [span(1, 20), span(1, 14)]
    log.write_text("a new header\n" + steps(1, 10) + steps(11, 16, shift=0.01))
    assert follower.segments() == [span(1, 20), span(1, 16)]


def test_a_copy_that_arrives_in_pieces_adds_only_what_is_new(log, follower):
    append(log, TIME_LIMIT)
    follower.poll()
    whole = steps(1, 20) + TIME_LIMIT + steps(21, 30)
    for size in (0, 100, 333, 50, 490, len(whole)):
        log.write_text(whole[:size])
        assert follower.poll().facts.step >= 20
    assert follower.segments() == [span(1, 30)]
    assert follower.events() == [("time_limit", 1)]


def test_a_rewrite_of_history_that_is_no_longer_held_exactly(tmp_path):
    log = tmp_path / "job.out"
    log.write_text(steps(1, 40_000))
    follower = Follower(log)
    log.write_text("a new header\n" + steps(1, 40_010))
    assert follower.poll().series["loss"].count == 40_010
    log.write_text(steps(1, 1002) + steps(1003, 1100, shift=0.5))
    assert follower.poll().series["loss"].count == 40_010 + 1100


def test_the_provisional_point_of_a_truncated_log_is_kept(log, follower):
    append(log, "step 21 | loss 3.0 ")
    follower.poll()
    log.write_text(steps(11, 15))
    assert follower.segments() == [span(1, 21), span(11, 15)]


@pytest.mark.parametrize("indent", [2, None])
def test_a_trainer_state_adds_only_its_new_points(tmp_path, indent):
    def save(last):
        history = [{"epoch": step / 1000, "loss": loss_at(step), "step": step} for step in range(10, last + 1, 10)]
        path = tmp_path / f"checkpoint-{last}" / "trainer_state.json"
        path.parent.mkdir()
        state = {"epoch": last / 1000, "global_step": last, "log_history": history, "max_steps": 1000}
        path.write_text(json.dumps(state, indent=indent))
        return path

    follower = Follower(save(100))
    for last in (200, 300):
        follower.aim(save(last))
    assert follower.segments() == [list(range(10, 301, 10))]
    assert (follower.job.facts.step, follower.job.facts.total_steps) == (300, 1000)


def test_a_csv_that_gains_a_column(tmp_path):
    log = tmp_path / "metrics.csv"
    log.write_text("step,train_loss\n" + "".join(f"{n},{loss_at(n)}\n" for n in span(1, 9)))
    follower = Follower(log)
    log.write_text("step,train_loss,val_loss\n" + "".join(f"{n},{loss_at(n)},\n" for n in span(1, 10)) + "10,,3.5\n")
    assert (follower.segments(), follower.segments("val_loss")) == ([span(1, 10)], [[10]])


def test_a_renamed_file_is_read_to_its_end(log, follower):
    append(log, steps(21, 22))
    moved = log.rename(log.with_name("job.out.1"))
    assert follower.segments() == [span(1, 22)]
    append(moved, steps(23, 24))
    log.write_text(steps(25, 30))
    assert follower.segments() == [span(1, 30)]


def test_deleted_and_recreated(log, follower):
    log.unlink()
    assert "is gone" in follower.poll().problem
    log.write_text(steps(1, 22))
    assert (follower.segments(), follower.job.problem) == ([span(1, 22)], None)


def test_a_symlink_that_is_repointed(log, tmp_path):
    link, other = tmp_path / "latest.out", tmp_path / "next.out"
    link.symlink_to(log)
    follower = Follower(link)
    other.write_text(steps(16, 30))
    link.unlink()
    link.symlink_to(other)
    assert follower.segments() == [span(1, 20), span(16, 30)]


@pytest.mark.parametrize(
    ("call", "code", "words"),
    [
        ("open", errno.EACCES, "permission denied"),
        ("pread", errno.ESTALE, "Stale"),
        ("pread", errno.EIO, "output error"),
    ],
)
def test_errors_that_pass(log, follower, monkeypatch, call, code, words):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    append(log, steps(21, 25))
    with monkeypatch.context() as patch:
        patch.setattr(os, call, fail)
        assert follower.segments() == [span(1, 20)]
        assert words in follower.job.problem
    assert (follower.segments(), follower.job.problem) == ([span(1, 25)], None)


@pytest.mark.parametrize("after", ["", steps(24, 25)])
def test_a_hole_that_fills(log, follower, after):
    append(log, b"\0" * len(steps(21, 23)) + after.encode())
    follower.poll()
    follower.poll(after=HOLE_SECONDS - 1 if after else 1000)
    with log.open("r+") as file:
        file.write(steps(1, 25))
    assert follower.segments() == [span(1, 25)]


def test_a_hole_that_stays_is_skipped(log, follower):
    append(log, b"\0" * 700_000 + steps(24, 25).encode())
    assert follower.segments() == [span(1, 20)]
    follower.poll(after=HOLE_SECONDS)
    assert follower.segments() == [[*span(1, 20), 24, 25]]


def test_truncated_under_a_writer_that_does_not_append(log, follower):
    log.write_bytes(b"\0" * log.stat().st_size + steps(21, 25).encode())
    follower.poll()
    follower.poll(after=HOLE_SECONDS)
    assert follower.segments() == [span(1, 25)]


def test_a_fifo_outlives_its_writers(tmp_path):
    os.mkfifo(fifo := tmp_path / "pipe")
    follower = Follower(fifo)
    for first in (1, 6):
        append(fifo, steps(first, first + 4))
        assert follower.segments() == [span(1, first + 4)]
    assert follower.monitor.lines_at(follower.job.id, str(fifo), [10, 11]).result() == (steps(10, 10).strip(),)
    follower.monitor.stop()


def test_an_archive_that_grows_and_is_replaced(tmp_path):
    log, packed = tmp_path / "job.gz", gzip.compress(steps(1, 20).encode()) + gzip.compress(steps(21, 30).encode())
    log.write_bytes(packed[:1])
    follower = Follower(log)
    for at in range(1, len(packed), 50):
        append(log, packed[at : at + 50])
        follower.poll()
    assert follower.segments() == [span(1, 30)]
    log.write_bytes(gzip.compress(steps(1, 33).encode()))
    assert (follower.segments(), follower.job.problem) == ([span(1, 33)], None)


def test_a_name_that_is_not_utf8(tmp_path):
    path = os.fsdecode(os.fsencode(tmp_path) + b"/caf\xe9.out")
    append(path, steps(1, 3))
    assert Follower(path).segments() == [span(1, 3)]


def test_a_binary_file_is_a_problem_until_it_is_replaced(log):
    log.write_bytes(b"\x7fELF\x02\x01\x01" + bytes(range(256)) * 20)
    follower = Follower(log)
    assert "binary" in follower.job.problem
    log.write_text(steps(1, 3))
    assert (follower.segments(), follower.job.problem) == ([span(1, 3)], None)


BANNER = "starting the job\n"


def rotate(log, how):
    """As logrotate does, keeping every part."""
    for older in sorted(log.parent.glob(f"{log.name}.*"), key=lambda path: -int(path.name.split(".")[2])):
        number = int(older.name.split(".")[2])
        older.rename(log.with_name(older.name.replace(f".{number}", f".{number + 1}")))
    if how == "rename":
        log.rename(f"{log}.1")
    else:
        append(f"{log}.1" + ".gz" * (how == "gzip"), (gzip.compress if how == "gzip" else bytes)(log.read_bytes()))
    log.write_text("")


@pytest.mark.parametrize("how", ["rename", "copy", "gzip"])
@pytest.mark.parametrize("polled", [False, True])
@pytest.mark.parametrize("target", ["job.out", "job.out*", ""])
def test_every_line_is_read_through_rotations(log, how, polled, target):
    follower = FolderFollower(log.parent / target)
    for first in (21, 31, 41):
        append(log, steps(first, first + 9))
        rotate(log, how)
        if polled:
            follower.rest()
    append(log, "step 51 | loss nan\n")
    follower.rest()
    assert (follower.segments(), follower.job.problem, follower.events()) == ([span(1, 51)], None, [])
    assert [(alert.path, alert.line) for alert in follower.job.diagnosis.alerts] == [(str(log), 1)]


@pytest.mark.parametrize("name", ["job.out.1", "old.out"])
def test_a_writer_that_keeps_its_old_descriptor_is_read_on(log, follower, name):
    moved = log.rename(log.with_name(name))
    log.write_text("")
    follower.poll(after=5)
    follower.poll(after=5)
    append(moved, steps(21, 25))
    assert follower.segments() == [span(1, 25)]


def test_the_moment_of_a_rotation_opens_no_second_tab(log):
    follower = FolderFollower(log.parent)
    log.rename(f"{log}.1")
    assert follower.rest().name == "job.out"


@pytest.mark.parametrize("seen_empty", [False, True])
def test_a_table_that_loses_its_header(tmp_path, seen_empty):
    def rows(first, last):
        return "".join(f"{step},{loss_at(step)}\n" for step in span(first, last))

    (table := tmp_path / "metrics.csv").write_text("step,loss\n" + rows(1, 20))
    follower = Follower(table)
    table.write_text("")
    for _ in range(2 * seen_empty):
        follower.poll(after=5)
    append(table, rows(21, 22))
    follower.poll(after=1)
    follower.poll(after=REWRITE_SECONDS)
    assert follower.segments() == [span(1, 22)]


def test_a_trimmed_log_goes_on_and_its_lines_are_those_of_the_file(log, follower):
    log.write_text(steps(11, 22) + "step 23 | loss nan\n")
    assert (follower.segments(), follower.events()) == ([span(1, 23)], [])
    assert [alert.line for alert in follower.job.diagnosis.alerts] == [13]


@pytest.mark.parametrize("again", ["", BANNER, BANNER + steps(1, 5)], ids=["empty", "loading", "same seed"])
def test_a_new_launch_in_the_same_file_clears_the_old_verdict(log, again):
    log.write_text(BANNER + steps(1, 20) + TIME_LIMIT)
    follower = Follower(log)
    assert follower.job.diagnosis.state == "failed"
    log.write_text(again)
    follower.poll(after=1)
    job = follower.poll(after=REWRITE_SECONDS)
    assert (job.diagnosis.state, job.facts.step) == ("running", 5 if "step" in again else None)


def test_launches_that_die_before_their_first_step_are_each_a_failure(log):
    log.write_text("")
    follower, incidents = Follower(log), set()
    for error in ("ImportError: no flash_attn", "KeyError: 'lr'", "FileNotFoundError: [Errno 2] data.bin"):
        log.write_text(f'{BANNER}Traceback (most recent call last):\n  File "train.py", line 1, in <module>\n{error}\n')
        for _ in range(3):
            job = follower.poll(after=60)
        assert (job.diagnosis.state, job.diagnosis.root.text) == ("failed", error)
        incidents |= {alert.incident for alert in job.diagnosis.alerts if alert.open and error in alert.message}
    assert len(incidents) == 3


def test_a_log_that_is_archived_once_its_job_is_over_is_no_problem(log, follower):
    append(log, TIME_LIMIT)
    follower.poll()
    log.unlink()
    assert (follower.poll().problem, follower.job.diagnosis.state) == (None, "failed")


def test_a_renamed_folder_is_the_same_job(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/x.log").write_text(steps(1, 5) + "step 6 | loss nan\n")
    before = (follower := FolderFollower(tmp_path)).job
    (tmp_path / "a").rename(tmp_path / "b")
    append(tmp_path / "b/x.log", "step 7 | loss nan\n")
    job = follower.rest()
    assert (job.id, job.problem, job.series["loss"].count) == (before.id, None, 7)
    assert [(a.id, a.path) for a in job.diagnosis.alerts] == [
        (before.diagnosis.alerts[0].id, str(tmp_path / "b/x.log"))
    ]


def test_an_earlier_file_of_a_chain_that_grows_again(tmp_path):
    (first := tmp_path / "slurm-1.log").write_text(steps(1, 20))
    (tmp_path / "slurm-2.log").write_text(steps(11, 30))
    follower = FolderFollower(tmp_path, join=True)
    append(first, "step 21 | loss nan\n")
    assert [alert.kind for alert in follower.rest().diagnosis.alerts] == ["nonfinite"]


def test_more_logs_than_descriptors(tmp_path):
    logs = [tmp_path / f"{number}.{stream}" for number in range(140) for stream in ("out", "err")]
    for log in logs:
        log.write_text(steps(1, 3) if log.suffix == ".out" else "a warning\n")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        follower = FolderFollower(tmp_path, one=False)
        for log in logs[::2]:
            append(log, steps(4, 4))
        follower.poll(after=5)
        follower.monitor.stop()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [(job.problem, job.facts.step) for job in follower.monitor.snapshot.jobs] == [(None, 4)] * 140


def test_a_secret_is_masked_in_the_raw_lines(log, follower):
    append(log, "export HF_TOKEN=\x1b[1mhf_abcdefghijklmnopqrstuvwxyz012345\x1b[0m\n")
    job = follower.poll()
    assert follower.monitor.lines_at(job.id, str(log), [21]).result() == ("export HF_TOKEN=***",)


def test_a_table_that_is_saved_anew_with_an_earlier_row_changed(tmp_path):
    rows = [f"{step},{loss_at(step)}\n" for step in span(1, 900)]
    (table := tmp_path / "metrics.csv").write_text("step,loss\n" + "".join(rows))
    follower = Follower(table)
    table.write_text("step,loss\n" + "".join([*rows[:400], "401,nan\n401,nan\n", *rows[401:]]))
    assert follower.poll(after=5).series["loss"].nonfinite == 1


def test_a_log_that_is_packed_after_its_end_is_the_same_job(log):
    follower = FolderFollower(log.parent)
    append(f"{log}.gz", gzip.compress(log.read_bytes()))
    log.unlink()
    assert (follower.rest().paths, follower.segments()) == ((f"{log}.gz",), [span(1, 20)])


def test_a_rerun_that_may_yet_be_another_ranks_block_is_judged_at_once(tmp_path):
    path = tmp_path / "nohup.out"
    path.write_text(steps(1, 100) + "step 101 | loss nan\n")
    follower = Follower(path)
    assert follower.job.diagnosis.verdict.level == "critical"

    append(path, steps(1, 40))
    assert follower.poll(1).diagnosis.verdict.level == "ok"

    append(path, steps(41, 60, shift=30))
    (alert,) = (alert for alert in follower.poll(1).diagnosis.alerts if alert.open)
    assert (alert.kind, alert.severity, alert.segment, alert.start_step) == ("shift", "critical", 1, 41)
    assert follower.monitor.explain(follower.job.id, alert.id).what.startswith("Loss rose 11x")

    append(path, steps(61, 400, shift=30))
    assert [settled.id for settled in follower.poll(1).diagnosis.alerts if settled.open] == [alert.id]
