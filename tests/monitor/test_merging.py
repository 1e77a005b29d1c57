"""Where several files of a run hold a series, and live views of such runs."""

import math
import os
import tempfile
from pathlib import Path

import pytest
from following import TIME_LIMIT, FolderFollower, append, loss_at, span, steps
from hypothesis import given, settings
from hypothesis import strategies as st
from run_files import EVENTS, event_file, scalars, write
from spiketail.cli.commands.report_json import job_json
from spiketail.cli.main import main
from spiketail.monitor import read
from spiketail.monitor.once import only_job, read_job
from spiketail.monitor.settings import Settings


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def events(logged, shift=0.5):
    return event_file(logged, lambda step: {"train/loss": loss_at(step, shift)})


def source_of_loss():
    """The text's losses are near 3, and the event file's near 3.5."""
    loss = read(".").series["loss"]
    return "text" if loss.values.max() < 3.5 else "events", len(loss)


@pytest.mark.parametrize(("logged", "fullest"), [(19, ("text", 20)), (20, ("events", 20)), (30, ("events", 30))])
def test_the_fullest_file_gives_a_series_and_a_metric_file_wins_a_tie(logged, fullest):
    write({"train.log": steps(1, 20), EVENTS: events(span(1, logged))})
    assert source_of_loss() == fullest


@pytest.mark.parametrize(("reports", "fullest"), [(21, ("events", 20)), (41, ("text", 41))])
def test_true_steps_count_for_more_than_numbered_reports(reports, fullest):
    write({"train.log": "".join(f"loss: {loss_at(n)}\n" for n in range(reports)), EVENTS: events(span(1, 20))})
    assert source_of_loss() == fullest


def test_trainers_two_spellings_are_one_series():
    text = "".join(f"step {step} | loss 2.5 | entropy 1.5\n" for step in span(1, 5))
    write({"train.log": text, EVENTS: event_file(span(1, 9), lambda step: {"train/entropy": 1.5})})
    assert {name: len(points) for name, points in read(".").series.items() if "entropy" in name} == {"entropy": 9}


def test_export_writes_only_the_fullest(capsys):
    write({"train.log": steps(1, 30), EVENTS: events(span(1, 5))})
    assert main(["export", ".", "--metric", "loss"]) == 0
    assert capsys.readouterr().out.splitlines()[1:] == [f"0,{step},loss,{loss_at(step)}" for step in span(1, 30)]


def red(run):
    return [(alert.kind, alert.start_step, alert.path) for alert in run.alerts if alert.severity == "critical"]


def test_a_nan_in_the_thinner_file_is_raised():
    write({"train.log": steps(1, 5) + "step 6 | loss nan\n", EVENTS: events(span(1, 40))})
    assert (source_of_loss(), red(read("."))) == (("events", 40), [("nonfinite", 6, "train.log")])


def test_a_nan_in_both_files_is_raised_once():
    write({"train.log": steps(1, 5) + "step 6 | loss nan\n"})
    write({EVENTS: event_file(span(1, 9), lambda step: {"loss": math.nan if step > 5 else 3})})
    assert red(read(".")) == [("nonfinite", 6, EVENTS)]


def test_a_blow_up_after_the_fullest_file_stops_is_raised():
    thin = [f"step {step} | loss {loss_at(step, 50 * (step > 400))}\n" for step in range(10, 600, 10)]
    write({"train.log": "".join(thin), EVENTS: events(span(1, 300))})
    run = read(".")
    assert (len(run.series["loss"]), run.facts.step) == (300, 590)
    assert [(start, path) for _, start, path in red(run)] == [(410, "train.log")]


def test_a_nan_of_one_rank_is_raised():
    write({"rank0.log": steps(1, 20), "rank1.log": steps(1, 9) + "step 10 | loss nan\n" + steps(11, 19)})
    assert red(read(".")) == [("nonfinite", 10, "rank1.log")]


def test_a_file_that_falls_behind_gives_way_to_one_that_goes_on():
    write({"train.log": steps(1, 20), EVENTS: events(span(1, 20))})
    follower = FolderFollower(".")
    append("train.log", steps(21, 22))
    assert follower.poll(after=1).series["loss"].count == 20
    assert follower.poll(after=3).series["loss"].last == (22, loss_at(22))


def test_files_that_turn_out_to_be_one_run_become_one_tab():
    write({f"a/validation/{EVENTS}": events([10])})
    follower = FolderFollower(".")
    first = follower.job
    write({f"a/train/{EVENTS}": events(span(1, 10))})
    job = follower.rest()
    assert (job.id, job.name, job.series["loss"].count, job.series["val_loss"].count) == (first.id, "a", 10, 1)


def test_a_tab_goes_when_its_files_join_an_older_one():
    write({f"tb/{EVENTS}": events(span(1, 10), shift=0), "job.out": steps(1, 3, shift=1)})
    follower = FolderFollower(".", one=False)
    assert len(follower.monitor.snapshot.jobs) == 2
    write({"job.out": steps(1, 10)})
    follower.rest()
    assert [sorted(job.paths) for job in follower.monitor.snapshot.jobs] == [["job.out", f"tb/{EVENTS}"]]


def test_an_older_event_file_that_still_grows_is_not_missed():
    write({EVENTS: events(span(1, 10)), EVENTS.replace(".0", ".1"): event_file([5], lambda step: {"acc": 0.5})})
    follower = FolderFollower(".")
    append(EVENTS, scalars(11, {"train/loss": math.nan}))
    assert follower.rest().series["loss"].nonfinite == 1


@st.composite
def runs(draw):
    """The final contents of a run's files, each as the pieces in which it is written."""
    last = draw(st.integers(5, 60))
    trouble, onset = draw(st.sampled_from([None, math.nan, 40.0])), draw(st.integers(2, last))
    logged = span(1, last)
    if draw(st.booleans()):
        logged += span(max(1, last - 8), last + 10)  # a resume

    def loss(step):
        return trouble + loss_at(step) if trouble and step >= onset else loss_at(step)

    def every():
        interval, lost = draw(st.sampled_from([1, 2, 5])), draw(st.integers(0, 3))
        kept = [step for step in logged if step % interval == 0]
        return kept[: len(kept) - lost]

    ending = draw(st.sampled_from(["", TIME_LIMIT, "torch.OutOfMemoryError: CUDA out of memory.\n"]))
    files = {
        "job.out": "".join(f"step {step} | loss {loss(step):.4f} | lr 0.01\n" for step in every()).encode(),
        "job.err": ("UserWarning: slow loader\n" + ending).encode(),
        EVENTS: event_file(every(), lambda step: {"train/loss": loss(step), "train/grad_norm": 1.5}),
        "metrics.csv": ("step,loss\n" + "".join(f"{step},{loss(step)}\n" for step in every())).encode(),
        "hparams.yaml": b"lr: 0.01\nwidth: 64\n",
    }
    names = ["job.out", *draw(st.lists(st.sampled_from(list(files)[1:]), unique=True, min_size=1))]
    cuts = {name: sorted(draw(st.lists(st.integers(0, len(files[name])), max_size=3))) for name in names}
    return {
        name: [files[name][a:b] for a, b in zip([0, *cuts[name]], [*cuts[name], None], strict=True)] for name in names
    }


def comparable(snapshot):
    document = job_json(snapshot)
    # Only a live view can tell a job that is slow from one that has stalled.
    for part in (document, *document["attempts"]):
        part["state"] = "idle" if part["state"] in ("stalled", "running") else part["state"]
    document["attempts"][-1]["end"] = None
    document["alerts"] = [alert for alert in document["alerts"] if alert["kind"] != "stall"]
    return {key: value for key, value in document.items() if key not in ("verdict", "certain")}


@settings(max_examples=int(os.environ.get("EXAMPLES", 40)), deadline=None, derandomize=True)
@given(runs(), st.randoms(use_true_random=False))
def test_live_equals_report_however_the_files_interleave(pieces, random):
    with tempfile.TemporaryDirectory() as folder:
        follower = FolderFollower(folder, one=False)
        turns = [name for name in pieces for _ in pieces[name]]
        random.shuffle(turns)
        for name in turns:
            append(Path(folder, name), pieces[name].pop(0))
            follower.write_time(Path(folder, name))
            follower.poll(after=random.choice([0.1, 1, 3]))
        follower.rest()
        follower.poll(after=1000)  # for an error that might have been caught
        (live,) = follower.monitor.snapshot.jobs
        follower.monitor.stop()
        assert comparable(live) == comparable(read_job(only_job([folder], join=False), Settings()).snapshot())


def trainer_streams(last):
    """Trainer reports every 4 steps, to .out, and clears its bar in .err to do so."""
    out = "".join(f"{{'loss': {loss_at(step)}, 'epoch': {step / 80:.4f}}}\n" for step in range(4, last + 1, 4))
    frames = {
        step: f"\r{step * 100 // 80:3d}%|###       | {step}/80 [00:10<00:10,  2.00it/s]" for step in span(0, last)
    }
    return out, "".join(
        frame + f"\r{' ' * 50}\r{frame}" * (step > 0 and step % 4 == 0) for step, frame in frames.items()
    )


def test_a_bar_in_err_numbers_the_dicts_in_out(capsys):
    write(dict(zip(["job.out", "job.err"], trainer_streams(0), strict=True)))
    follower = FolderFollower("job.out")
    for name, before, after in zip(["job.out", "job.err"], trainer_streams(0), trainer_streams(42), strict=True):
        append(name, after.removeprefix(before))
    job, wanted = follower.rest(), list(range(4, 41, 4))
    assert (follower.segments(), job.facts.step, job.facts.total_steps) == ([wanted], 42, 80)
    main(["export", "job.out", "--metric", "loss"])
    assert [int(row.split(",")[1]) for row in capsys.readouterr().out.splitlines()[1:]] == wanted
