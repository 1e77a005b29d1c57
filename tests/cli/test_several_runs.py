"""A sweep through report, export, plot and Python, and a run beside its baseline."""

import json
import sys

import pytest
from following import TIME_LIMIT, Follower, span
from run_files import write
from spiketail import cli
from spiketail.cli.main import main
from spiketail.monitor import read_all
from spiketail.monitor.once import read_baseline
from spiketail.monitor.settings import Settings


def trial(lr, best, loss=lambda step: 2 - step / 100):
    rows = (
        f"step {step}/40 | loss {loss(step):.4f}\n"
        + f"step {step} | val_acc {best - abs(step - 30) / 1000:.3f}\n" * (step % 10 == 0)
        for step in span(1, 40)
    )
    return f"Namespace(lr={lr}, batch_size=32, api_key='hunter2-{lr}')\n{''.join(rows)}Training complete\n"


@pytest.fixture(autouse=True)
def sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("COLUMNS", "120")
    write({"runs/a.log": trial(0.1, 0.6), "runs/b.log": trial(0.01, 0.8), "runs/c.log": trial(0.001, 0.7)})
    write({"runs/d.log": trial(1, 0.1).partition("step 21/")[0] + TIME_LIMIT})


@pytest.fixture
def run(capsys):
    return lambda *arguments: (main(arguments), *capsys.readouterr())


def rows(out):
    return [line.split() for line in out.split("\n\n")[1].splitlines()]


def test_the_table_has_the_worst_first_and_then_the_best(run):
    status, out, _ = run("report", "runs")
    titles, *body = rows(out)
    assert (status, out.splitlines()[0]) == (1, "4 runs: 1 failed, 3 finished.")
    assert titles == ["run", "state", "step", "lr", "loss", "best", "val_acc", "at", "trend", "trouble"]
    assert [row[1] for row in body] == ["d.log", "b.log", "c.log", "a.log"]
    assert body[1][:8] == ["✔", "b.log", "finished", "40", "0.01", "1.6", "0.8", "30"]
    assert "time limit" in " ".join(body[0])
    assert ("d.log failed" in out, "b.log finished." in out, "hunter2" in out) == (True, False, False)


def test_a_narrow_table_keeps_the_result_and_the_trouble(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    table = run("report", "runs", "--ascii")[1].split("\n\n")[1]
    assert (table.isascii(), max(map(len, table.splitlines()))) == (True, 60)
    assert ("best val_acc" in table, "trouble" in table, "trend" in table) == (True, True, False)


@pytest.mark.parametrize(("column", "order"), [("val_acc", "bcad"), ("lr", "cbad")])
def test_sorting(run, column, order):
    assert "".join(row[1][0] for row in rows(run("report", "runs", "--sort", column)[1])[1:]) == order
    assert (
        "".join(job["name"][0] for job in json.loads(run("report", "runs", "--json", "--sort", column)[1])["jobs"])
        == order
    )


def test_an_unknown_column_gets_the_nearest(run):
    status, out, err = run("report", "runs", "--sort", "val_ac")
    assert (status, out, "the nearest are val_acc" in err) == (2, "", True)


def test_names_stay_text_in_markdown(run):
    write({"runs/[x](http:evil) | `@all` <b>.log": trial(5, 0.2) + "```\n# heading\n"})
    out = run("report", "runs", "--markdown")[1]
    assert "| `` [x](http:evil) \\| `@all` <b>.log `` | finished | 40 | 5 | 1.6 | 0.2 | 30 |" in out
    assert "\n```text\nd.log failed" in out


def test_export_names_each_run_when_there_are_several(run):
    write({"runs/=1+1,%s.log": "step 1 | loss 9\n"})
    status, out, _ = run("export", "runs", "--metric", "loss")
    assert (status, out.splitlines()[:3]) == (
        0,
        ["run,segment,step,metric,value", '"\'=1+1,%s.log",0,1,loss,9.0', "a.log,0,1,loss,1.99"],
    )
    first = run("export", "runs", "--format", "jsonl")[1].splitlines()[0]
    assert json.loads(first) == {"run": "=1+1,%s.log", "segment": 0, "step": 1, "metric": "loss", "value": 9}


def test_export_goes_on_past_a_run_that_cannot_be_read_but_does_not_exit_0(run):
    write({"runs/0.log": bytes(range(256)) * 9})
    status, out, err = run("export", "runs")
    assert (status, "0.log" in err, {line[0] for line in out.splitlines()[1:]}) == (2, True, set("abcd"))


def test_a_join_of_hundreds_of_files_leaves_none_out(run):
    write({f"chain/job-{number}.out": f"step {number} | loss 2.5\n" for number in span(1, 250)})
    assert len(run("export", "--join", "chain", "--metric", "loss")[1].splitlines()) == 251


def test_read_all():
    assert [(each.name, each.settings["lr"], each.diagnosis.best.value) for each in read_all("runs")][:2] == [
        ("a.log", 0.1, 0.6),
        ("b.log", 0.01, 0.8),
    ]


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("SVG", b"<?xml")])
def test_plot_writes_each_kind_of_picture(run, tmp_path, suffix, magic):
    assert run("plot", "runs/d.log", "-o", f"out.{suffix}") == (0, "", "")
    assert (tmp_path / f"out.{suffix}").read_bytes().startswith(magic)


def test_a_picture_says_who_won_how_runs_differ_and_what_went_wrong(run, tmp_path):
    write({"runs/_$\\frac$.log": trial(2, 0.2, loss=lambda step: 2.0 if step < 25 else float("nan"))})
    run("plot", "runs", "-o", "all.svg")
    picture = (tmp_path / "all.svg").read_text()  # each text is there as a comment
    for text in ("5 runs. Best: b.log, val_acc 0.8 at step 30", "lr=0.01", "incident", "_$\\frac$.log"):
        assert f"<!-- {text} -->" in picture
    run("plot", "runs/_$\\frac$.log", "--metric", "loss", "-o", "one.svg")
    assert "<!-- non-finite loss at 25 -->" in (tmp_path / "one.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "runs/a.log"], "must end in .png"),
        (["-o", "x.png", "--metric", "los"], "nearest are: loss"),
        (["-o", "no/x.png"], "No such"),
    ],
)
def test_plot_refuses_clearly(run, arguments, words):
    status, _, err = run("plot", "runs", *arguments)
    assert (status, words in err, err.count("\n")) == (2, True, 1)


def test_plot_names_its_extra(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "spiketail.cli.figure", raising=False)
    monkeypatch.delattr(cli, "figure", raising=False)
    assert run("plot", "runs", "-o", "x.png")[::2] == (2, "spiketail: to draw pictures, install spiketail[plot]\n")


def curve(last, gap=lambda step: 0.0, unit="step"):
    return "".join(
        f"{unit} {step} | loss {5 * step**-0.2 + gap(step) + step * 7 % 5 / 100:.4f}\n" for step in span(1, last)
    )


@pytest.mark.parametrize(
    ("today", "start"),
    [
        (curve(100, lambda step: 0.3 * (step > 50)), 51),
        (curve(100), None),
        (curve(100, lambda step: -0.3), None),
        (curve(100, lambda step: 0.02), None),
        (curve(100, lambda step: 0.3 * (20 < step < 80)), None),
        (curve(100, lambda step: 0.3 * (step > 90)), None),
        (curve(100, lambda step: 0.3, "epoch"), None),
        (curve(100, lambda step: 0.3 * (step > 50)) + curve(100).split("\n", 50)[-1], None),
    ],
    ids=["behind", "equal", "ahead", "a hair behind", "caught up", "only lately", "other unit", "rolled back"],
)
def test_a_run_that_stays_worse_than_its_baseline_is_yellow(run, today, start):
    write({"yesterday.log": curve(200), "today.log": today})
    (job,) = json.loads(run("report", "today.log", "--baseline", "yesterday.log", "--json")[1])["jobs"]
    behind = [(alert["severity"], alert["start_step"]) for alert in job["alerts"] if alert["kind"] == "behind"]
    assert behind == ([("warning", start)] if start else [])


def test_the_screen_can_draw_the_baseline():
    settings = Settings().with_baseline(read_baseline("runs/b.log", Settings()))
    monitor = Follower("runs/a.log", settings=settings).monitor
    baseline = monitor.snapshot.baseline
    assert (baseline.name, monitor.trace(baseline.id, "val_acc", 30, 30, 9).mean.tolist()) == ("b.log", [0.8])


def test_a_baseline_must_be_one_run_with_metrics(run):
    assert "that is 4 jobs" in run("report", "runs/a.log", "--baseline", "runs")[2]
    assert "the baseline cannot be used: no.log: no such file" in run("report", "runs", "--baseline", "no.log")[2]


@pytest.mark.parametrize(
    "name", ["{}" + "-long" * 9, "long-" * 9 + "{}", "long-" * 9 + "{}" + "-long" * 9, "a b " * 9 + "{}"]
)
def test_long_names_stay_different_in_the_table(run, name):
    write({f"long/{name.format(seed)}.log": trial(0.1, 0.6) for seed in (1, 2)})
    first, second = run("report", "long")[1].splitlines()[3:5]
    assert first != second


def test_runs_that_call_themselves_alike_are_told_apart_by_their_places(run):
    for folder in ("aaa", "bbb"):
        meta = f"run_id: {folder}\nexperiment_id: 0\nrun_name: baseline\n"
        write({f"mlruns/0/{folder}/meta.yaml": meta, f"mlruns/0/{folder}/metrics/loss": "1700000000000 2.5 1\n"})
    assert [row[1:3] for row in rows(run("report", "mlruns")[1])[1:]] == [["baseline", "(aaa)"], ["baseline", "(bbb)"]]
