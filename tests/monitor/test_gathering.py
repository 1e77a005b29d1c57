"""Which files make one run, what it is called, and what it then holds."""

import gzip
import json
import os
import time

import pytest
from following import loss_at, span, steps
from run_files import EVENTS, LATER_EVENTS, event_file, write
from spiketail.monitor import read
from spiketail.monitor.once import find_jobs

LIGHTNING = "GPU available: False, used: False\nTPU available: False, using: 0 TPU cores\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def losses(first=1, last=20, tag="loss", shift=0.0):
    return event_file(span(first, last), lambda step: {tag: loss_at(step, shift)})


def table(first=1, last=20):
    return "step,loss\n" + "".join(f"{step},{loss_at(step)}\n" for step in span(first, last))


def runs(*targets, separate=False):
    specs, _ = find_jobs(targets or ["."], join=False, separate=separate)
    return {spec.name: sorted(map(os.path.normpath, spec.paths)) for spec in specs}


def assert_one_run(files, name):
    write(files)
    assert runs() == {name: sorted(files)}


# TensorBoard


def test_each_folder_of_event_files_is_a_run():
    write({f"a/{EVENTS}": losses(), f"a/{LATER_EVENTS}": losses(21, 30), f"b/{EVENTS}": losses()})
    assert runs() == {"a": [f"a/{EVENTS}", f"a/{LATER_EVENTS}"], "b": [f"b/{EVENTS}"]}
    assert read("a").series["loss"].steps.tolist() == span(1, 30)


@pytest.mark.parametrize("other", ["validation", "val", "eval", "test"])
def test_only_its_folder_says_that_a_loss_is_for_validation(other):
    both = event_file(span(1, 5), lambda step: {"loss": 4, "accuracy": 0.5})
    assert_one_run({f"a/train/{EVENTS}": losses(), f"a/{other}/{EVENTS}": both}, "a")
    series = read("a").series
    assert (len(series["loss"]), set(series["val_loss"].values), len(series["val_accuracy"])) == (20, {4}, 5)


def test_a_test_set_beside_a_validation_set_is_kept_apart():
    write({f"a/{name}/{EVENTS}": losses(shift=shift) for shift, name in enumerate(["train", "val", "test"])})
    series = read("a").series
    assert [round(series[name].values[0]) for name in ("loss", "val_loss", "test_loss")] == [3, 4, 5]


def test_a_trial_called_test_is_a_run_of_its_own():
    write({f"runs/test/{EVENTS}": losses(), f"runs/real/{EVENTS}": losses()})
    assert set(runs()) == {"test", "real"}


@pytest.mark.parametrize("separator", ["_", "/"])
def test_add_scalars_makes_subfolders_of_one_run(separator):
    files = {
        f"a/loss{separator}{key}/{EVENTS}": losses(shift=shift) for shift, key in enumerate(["train", "val", "kl"])
    }
    assert_one_run({f"a/{EVENTS}": losses(1, 0), **files}, "a")
    series = read("a").series
    assert [round(series[name].values[0]) for name in ("loss", "val_loss", f"loss{separator}kl")] == [3, 4, 5]


def test_add_scalars_with_a_tag_that_names_both_phases():
    tag = "Training vs. Validation Loss"
    write({f"a/{EVENTS}": losses(1, 0), f"a/{tag}_Training/{EVENTS}": losses(tag=tag)})
    write({f"a/{tag}_Validation/{EVENTS}": losses(tag=tag, shift=1)})
    series = read("a").series
    assert [round(series[name].values[0]) for name in ("loss", "val_loss")] == [3, 4]


def test_two_tools_with_the_same_losses_are_one_run():
    write({f"tb/a/{EVENTS}": losses(), "csv/x/metrics.csv": table(), f"tb/b/{EVENTS}": losses(shift=1)})
    assert runs() == {"x": ["csv/x/metrics.csv", f"tb/a/{EVENTS}"], "b": [f"tb/b/{EVENTS}"]}


def test_the_same_losses_are_no_evidence_in_a_rerun():
    write({f"tb/a/{EVENTS}": losses(), f"tb/b/{EVENTS}": losses(), "csv/x/metrics.csv": table()})
    assert len(runs()) == 3
    os.utime("csv/x/metrics.csv", (1000, 1000))
    assert len(runs("csv", "tb/a")) == len(runs("*/[ax]")) == 2


def test_trials_below_a_sweep_that_has_an_event_file_stay_apart():
    write({f"sweep/{EVENTS}": losses(1, 0), f"sweep/run_1/{EVENTS}": losses(), f"sweep/run_2/{EVENTS}": losses()})
    assert set(runs()) == {"sweep", "run_1", "run_2"}


def test_add_hparams_makes_a_subfolder_named_by_the_time():
    assert_one_run({f"a/{EVENTS}": losses(), f"a/1700000100.25/{EVENTS}": losses(1, 0)}, "a")


# Trainer and Lightning


def test_trainers_launches_are_one_run_but_pytorchs_are_not():
    trainer = event_file([0], lambda step: {"args/text_summary": 0}) + losses(tag="train/loss")
    write({f"sft/runs/Jan02_a/{EVENTS}": trainer, f"sft/runs/Jan03_b/{LATER_EVENTS}": trainer})
    write({f"own/runs/Jan04_a/{EVENTS}": losses(), f"own/runs/Jan05_b/{LATER_EVENTS}": losses()})
    assert {name: len(paths) for name, paths in runs().items()} == {"sft": 2, "Jan04_a": 1, "Jan05_b": 1}


def test_a_trainer_state_brings_the_event_files_of_its_folder():
    state = json.dumps({"log_history": [{"loss": 3.0, "step": 10}]})
    assert_one_run({"sft/checkpoint-10/trainer_state.json": state, f"sft/runs/Jan02/{EVENTS}": losses()}, "sft")


def version(number, first, last, hparams="lr: 0.1\n"):
    folder = f"lightning_logs/version_{number}"
    return {f"{folder}/metrics.csv": table(first, last), f"{folder}/hparams.yaml": hparams}


@pytest.mark.parametrize(
    ("second", "checkpoint", "names"),
    [
        (version(1, 11, 30), "epoch=0-step=10.ckpt", ["version_0"]),
        (version(1, 11, 30), "last.ckpt", ["version_0"]),
        (version(1, 1, 30), "last.ckpt", ["version_0", "version_1"]),
        (version(1, 11, 30), None, ["version_0", "version_1"]),
        (version(1, 5, 30), "epoch=0-step=10.ckpt", ["version_0", "version_1"]),
        (version(1, 11, 30, "lr: 0.2\n"), "last.ckpt", ["version_0", "version_1"]),
    ],
    ids=["resumed", "from last", "afresh", "no checkpoint", "before the checkpoint", "other settings"],
)
def test_a_version_joins_the_one_that_it_resumes(second, checkpoint, names):
    write(
        version(0, 1, 15) | second | ({f"lightning_logs/version_0/checkpoints/{checkpoint}": ""} if checkpoint else {})
    )
    assert list(runs()) == names
    if len(names) == 1:
        assert read(".").series["loss"].steps.tolist() == span(1, 15) + span(11, 30)


def test_lightnings_last_frame_names_the_version_that_it_ended_in():
    write(version(0, 1, 15) | version(1, 11, 30) | {"lightning_logs/version_0/checkpoints/last.ckpt": "", "b.out": ""})
    write({"a.out": "Epoch 6/6  50/50 0:00:04 12.13it/s v_num: 1.000 train_loss: 0.035\n"})
    assert {name: len(paths) for name, paths in runs().items()} == {"a.out": 4, "b.out": 1}


def test_a_version_is_named_with_the_folder_that_its_owner_chose():
    assert_one_run({f"tb/wide/version_0/{EVENTS}": losses()}, "wide/version_0")


def test_a_log_that_lightning_left_empty_offers_the_metric_files():
    write({"job.out": LIGHTNING, **version(0, 1, 20)})
    (note,) = read("job.out").notes
    assert "writes nothing to a file until training ends" in note
    assert "also wrote lightning_logs/version_0/metrics.csv; open the folder ." in note
    assert (len(read(".").series["loss"]), read(".").notes) == (20, ())


# MLflow


def test_an_mlflow_run_has_a_file_for_each_metric():
    def metric(*values):
        return "".join(f"{1700000000000 + step} {value} {step}\n" for step, value in enumerate(values))

    folder = "mlruns/1/" + "ab" * 16
    write(
        {
            "mlruns/0/meta.yaml": "name: Default\n",
            f"{folder}/meta.yaml": "run_id: abc\nexperiment_id: '1'\nrun_name: wide-net\nstatus: 3\nend_time: 1\n",
        }
    )
    write({f"{folder}/metrics/train_loss_step": metric(3, 2, 1), f"{folder}/metrics/train_loss_epoch": metric(2.5)})
    write({f"{folder}/metrics/eval/f1": metric(0.5), f"{folder}/params/lr": "0.1", f"{folder}/artifacts/x.log": ""})
    for target in (".", folder):
        run = read(target)
        assert (run.name, run.diagnosis.state, run.settings) == ("wide-net", "finished", {"lr": 0.1})
        assert [run.series[name].values.tolist() for name in ("loss", "train_loss_epoch")] == [[3, 2, 1], [2.5]]
        assert run.series["eval/f1"].values.tolist() == [0.5]
    write({f"{folder}/meta.yaml": "run_id: abc\nlifecycle_stage: deleted\n"})
    assert runs() == {}


# Text logs with metric files


def test_the_files_of_one_folder_are_one_run_named_after_it():
    files = {"a/train.log": steps(1, 20), "a/nohup.out": "", "a/metrics.csv": table(), f"a/{EVENTS}": losses()}
    assert_one_run(files, "a")
    assert len(runs(".", separate=True)) == 4
    assert runs("a/train.log") == {"train.log": ["a/train.log"]}


def test_of_several_logs_the_one_with_the_same_losses_joins_a_folders_metrics():
    write({"wide.log": steps(1, 20), "deep.log": steps(1, 20, shift=1), "empty.log": "", "metrics.csv": table()})
    assert runs()["wide.log"] == ["metrics.csv", "wide.log"]


def test_a_table_of_validation_values_joins_the_one_of_training():
    assert_one_run({"a/train_log.csv": table(), "a/val_log.csv": table(10, 12)}, "a")
    assert [len(read("a").series[name]) for name in ("loss", "val_loss")] == [20, 3]


def test_an_err_goes_with_an_out_rather_than_a_log():
    write(dict.fromkeys(["a.out", "a.err", "a.log"], ""))
    assert runs() == {"a.log": ["a.log"], "a.out": ["a.err", "a.out"]}
    assert runs("a.log") == {"a.log": ["a.log"]}


def test_tables_with_names_of_their_own_go_with_the_log_of_that_name():
    write({"exp1.log": "", "exp1_metrics.csv": table(), "exp2.log": "", "exp3_metrics.csv": table()})
    assert runs() == {
        "exp1.log": ["exp1.log", "exp1_metrics.csv"],
        "exp2.log": ["exp2.log"],
        "exp3_metrics.csv": ["exp3_metrics.csv"],
    }


@pytest.mark.parametrize("log", ["job.out", "logs/job.out"])
@pytest.mark.parametrize(
    ("text", "joined"),
    [("", True), (steps(99, 99, shift=1), True), (steps(1, 20), True), (steps(1, 20, shift=1), False)],
)
def test_a_projects_only_log_joins_its_only_run_if_their_losses_agree(log, text, joined):
    write({log: text, f"tb/{EVENTS}": losses(5, 20)})
    assert len(runs()) == (1 if joined else 2)


def test_a_log_does_not_choose_between_two_runs():
    write({"job.out": "", f"a/{EVENTS}": losses(), f"b/{EVENTS}": losses()})
    assert len(runs()) == 3


def test_a_run_that_ended_long_before_a_log_did_is_not_its_run():
    write({f"old/{EVENTS}": losses()}, mtime=time.time() - 86_400)
    write({"job.out": "", f"new/{EVENTS}": losses()})
    assert runs()["project"] == ["job.out", f"new/{EVENTS}"]


def test_a_run_that_began_long_after_a_log_ended_is_not_its_run():
    write({"job.out": ""}, mtime=1_600_000_000)
    write({f"tb/{EVENTS}": losses()})
    assert len(runs()) == 2


@pytest.mark.parametrize(
    ("line", "joined"),
    [
        ("Namespace(lr=0.1, output_dir='/scratch/x/out/wide')", True),
        ("  log_dir ........... out/wide", True),
        ("Saving model checkpoint to ./out/wide/checkpoint-5", True),
        ("Log Directory: out/wide", True),
        ("Namespace(lr=0.1, init_from='out/wide')", False),
        ("output_dir=out/wide\noutput_dir=out/deep", False),
    ],
)
def test_a_log_joins_the_folder_that_it_says_it_writes_to(line, joined):
    write({"logs/a.out": f"{line}\n", "logs/b.out": "", f"out/wide/{EVENTS}": losses(), f"out/deep/{EVENTS}": losses()})
    assert runs()["a.out"] == ["logs/a.out", f"out/wide/{EVENTS}"][: 1 + joined]


def test_lightning_numbers_its_folder_by_the_slurm_job():
    write({"fit-4711.out": LIGHTNING, "fit-4712.out": LIGHTNING, **version(4711, 1, 9), **version(4712, 1, 9)})
    assert runs()["fit-4712.out"][1:] == sorted(version(4712, 1, 9))


def test_settings_go_only_to_a_run_that_has_the_folder_to_itself():
    write(
        {"a/train.log": "", "a/args.json": "{}", "b/x.log": "", "b/y.log": "", "b/args.json": "{}", "config.yaml": ""}
    )
    assert runs() == {"train.log": ["a/args.json", "a/train.log"], "x.log": ["b/x.log"], "y.log": ["b/y.log"]}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("metrics.csv", bytes(range(256)) * 9, "binary"),
        ("hparams.yaml", "a: [1\n", "YAML"),
        (LATER_EVENTS, b"\1" * 99, "damaged"),
    ],
    ids=["table", "settings", "events"],
)
def test_a_damaged_file_costs_that_file_only(name, content, cause):
    write({f"a/{EVENTS}": losses(), f"a/{name}": content})
    run = read("a")
    assert len(run.series["loss"]) == 20
    assert [note for note in run.notes if name in note and cause in note]


def test_a_foreign_file_among_the_event_files_does_not_cost_the_later_ones():
    write({f"a/{EVENTS}": bytes(range(256)) * 9, f"a/{LATER_EVENTS}": losses()})
    run = read("a")
    assert (len(run.series["loss"]), len(run.notes), EVENTS in run.notes[0]) == (20, 1, True)


# Text logs with one another


@pytest.mark.parametrize(
    "older",
    [("train.log.2.gz", "train.log.1"), ("train.log.2027-01-02", "train.log.2027-01-03"), ("train.log-20270102.gz",)],
)
def test_rotated_parts_are_one_log(older):
    names = [*older, "train.log"]
    texts = [steps(20 * number + 1, 20 * number + 20).encode() for number in range(len(names))]
    texts[0] = texts[0].replace(b"step 7 | loss 3", b"step 7 | loss nan | x 3")
    assert_one_run(
        {n: gzip.compress(t) if n.endswith("gz") else t for n, t in zip(names, texts, strict=True)}, "train.log"
    )
    assert runs(*names) == runs("train.log*") == runs()
    run = read(".")
    assert (run.series["loss"].steps.tolist(), set(run.series["loss"].segments)) == (span(1, 20 * len(names)), {0})
    assert (run.alerts[0].path, run.alerts[0].line) == (older[0], 7)


def test_an_alert_has_the_line_of_its_own_part():
    write({"train.log.1": steps(1, 20), "train.log": steps(21, 22) + "step 23 | loss nan\n"})
    assert [(alert.path, alert.line) for alert in read(".").alerts] == [("train.log", 3)]


@pytest.mark.parametrize(
    "names", [["t.log.1", "t.log.2"], ["t.log", "t.log.0", "t.log.1"], ["t.log", "t.log.4711"], ["a-1.out", "a-2.out"]]
)
def test_numbered_logs_that_are_no_rotation_stay_apart(names):
    write(dict.fromkeys(names, ""))
    assert list(runs()) == names


def test_a_numbered_log_that_is_newer_than_the_plain_one_is_no_older_part():
    write({"t.log": "a"}, mtime=1000)
    write({"t.log.1": "b"})
    assert len(runs()) == 2


@pytest.mark.parametrize(
    "names",
    [
        ["a/stdout.log", "a/stderr.log"],
        ["job_out.log", "job_err.log"],
        ["train.log", "train.err"],
        ["out/441.out", "err/441.err"],
        ["stdout/441.log", "stderr/441.log"],
        ["out.txt", "err.txt"],
        ["441_0_log.out", "441_0_log.err", "441_1_log.out", "441_1_log.err"],
        ["output_11.log", "error_11.log"],
        ["train_rank0.log", "train_rank1.log"],
        ["log.txt", "log.txt.rank1", "log.txt.rank2"],
        ["workerlog.0", "workerlog.1"],
        ["j-11.out", "j-11-0.out", "j-11-1.out", "j-11-1.err"],
        ["j-11.out", "tr/11_abcdefgh/attempt_0/0/stdout.log", "tr/11_zyxwvuts/attempt_0/0/stderr.log"],
    ],
)
def test_the_files_of_one_launch(names):
    write(dict.fromkeys(names, ""))
    assert list(runs().values()) == [sorted(names)]


@pytest.mark.parametrize(
    "names",
    [
        ["lora_rank4.log", "lora_rank8.log"],
        ["slurm-11_0.out", "slurm-11_1.out"],
        ["j-11-0.out", "j-11-1.out"],
        ["j-11.out", "j-11-5.out"],
        ["441_3_0_log.out", "441_4_0_log.out"],
        ["out/441.out", "err/442.err"],
        ["tr/none_abcdefgh/attempt_0/0/stdout.log", "tr/none_zyxwvuts/attempt_0/0/stdout.log"],
    ],
)
def test_files_that_only_look_like_one_launch(names):
    write(dict.fromkeys(names, ""))
    assert len(runs()) == len(names)


def test_a_files_name_gives_its_events_their_rank():
    write({"rank0.log": steps(1, 9), "rank1.log": steps(1, 9) + "torch.OutOfMemoryError: CUDA out of memory.\n"})
    assert [(event.kind, event.rank, event.path) for event in read(".").diagnosis.events] == [("oom", 1, "rank1.log")]


def test_a_link_to_a_log_is_no_second_run():
    write({"a.log": ""})
    os.symlink("a.log", "latest.log")
    assert runs() == runs("a.log", "latest.log") == runs(".", "latest.log") == {"a.log": ["a.log"]}


# What must not be joined, hidden or lost


def test_of_two_common_logs_only_the_one_with_the_tables_losses_joins_it():
    write({"a/train.log": steps(1, 20, shift=1), "a/run.log": steps(1, 20), "a/metrics.csv": table()})
    assert runs() == {"a": ["a/metrics.csv", "a/run.log"], "train.log": ["a/train.log"]}


@pytest.mark.parametrize(("days", "count"), [(0, 1), (30, 2)])
def test_a_folders_only_log_may_print_other_losses_unless_it_is_old(days, count):
    write({"train.log": steps(1, 20, shift=1)}, mtime=time.time() - days * 86_400)
    write({"metrics.csv": table()})
    assert len(runs()) == count


def test_a_packed_log_is_compared_by_its_text():
    write({"job.out.gz": gzip.compress(steps(1, 20, shift=1).encode()), f"tb/{EVENTS}": losses()})
    assert len(runs()) == 2


def test_seeds_are_not_tasks():
    write(dict.fromkeys(["resnet50.log", "resnet50-0.log", "resnet50-1.log"], ""))
    assert len(runs()) == 3


def test_a_fresh_version_that_logs_less_often_is_no_resume():
    write(version(0, 1, 15) | version(1, 1, 1) | {"lightning_logs/version_0/checkpoints/best.ckpt": ""})
    write({"lightning_logs/version_1/metrics.csv": "step,loss\n49,3.0\n99,2.9\n"})
    assert len(runs()) == 2


@pytest.mark.parametrize("stray", [{"run-x.wandb": ""}, {"meta.yaml": "author: x\n", "metrics/notes.md": ""}])
def test_a_tools_file_hides_no_log(stray):
    write({"a.log": "", "logs/b.log": "", **stray})
    assert {"a.log", "logs/b.log"} <= {path for paths in runs().values() for path in paths}


def test_a_folder_that_cannot_be_listed_is_named(monkeypatch):
    def scandir(path, real=os.scandir):
        if path.endswith("closed"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    write({"a.log": "", "closed/b.log": ""})
    monkeypatch.setattr(os, "scandir", scandir)
    assert find_jobs(["."], join=False)[1].problems == {".": ".: closed was not searched: Permission denied"}


@pytest.mark.parametrize(("packed", "count"), [(steps(1, 20), 1), (steps(51, 70), 2)])
def test_a_packed_part_is_dropped_only_if_it_is_a_copy(packed, count):
    write({"t.log.1": steps(1, 20), "t.log.1.gz": gzip.compress(packed.encode()), "t.log": steps(21, 30)})
    assert len(runs()) == count


def test_a_glob_skips_pipes_and_may_be_spelled_with_a_dot():
    write({"a/train.log": steps(1, 20), f"a/tb/{EVENTS}": losses()})
    os.mkfifo("a/pipe")
    assert runs("./a/*") == runs("a/*") == {"a": [f"a/tb/{EVENTS}", "a/train.log"]}


def test_a_log_that_is_begun_afresh_says_anew_where_it_writes():
    write({f"x/{name}/{EVENTS}": losses() for name in "ab"} | {"other.log": ""})
    for name in "ab":
        write({"fit.log": f"output_dir=x/{name}\n" + "padding\n" * 40_000})
        assert runs()["fit.log"] == ["fit.log", f"x/{name}/{EVENTS}"]
