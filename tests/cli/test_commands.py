"""report, export and the entry point, as a user or a script meets them."""

import csv
import gzip
import io
import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys

import pytest
from following import TIME_LIMIT, loss_at, span, steps
from spiketail.cli.arguments import COMMANDS, LIVE, parse
from spiketail.cli.main import main
from spiketail.monitor import read
from spiketail.series import InputError

SPIKETAIL = [sys.executable, "-m", "spiketail"]
TWO_METRICS = "step 1 | loss 2.5 | lr 0.001\nstep 2 | loss nan | lr 0.002\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))

    def run(*arguments, **files):
        for name, content in files.items():
            (tmp_path / f"{name}.log").write_bytes(content.encode() if isinstance(content, str) else content)
        status = main(arguments)
        return status, *capsys.readouterr()

    return run


def jobs(out):
    return json.loads(out, parse_constant=pytest.fail)["jobs"]


def test_the_json_report(run):
    status, out, err = run("report", "--json", "a.log", a=TWO_METRICS + TIME_LIMIT)
    (job,) = jobs(out)
    assert (status, err) == (1, "")
    assert (job["name"], job["paths"], job["step"]) == ("a.log", ["a.log"], 2)
    assert (job["state"], job["cause"], job["timing"]) == ("failed", "time_limit", None)
    loss = {"count": 2, "first": [1, 2.5], "last": [2, "nan"], "min": 2.5, "max": 2.5, "nonfinite": 1}
    assert job["series"]["loss"] == loss
    assert [(event["kind"], event["path"], event["line"]) for event in job["events"]] == [("time_limit", "a.log", 3)]
    assert ("nonfinite", "critical", 2) in [(a["kind"], a["severity"], a["start_step"]) for a in job["alerts"]]


def test_a_number_cut_off_by_the_end_is_kept_but_raises_no_alert(run):
    status, out, _ = run("report", "--json", "a.log", a=steps(1, 200) + "step 201 | loss 300")
    assert (status, jobs(out)[0]["alerts"], jobs(out)[0]["series"]["loss"]["last"]) == (0, [], [201, 300])


def test_with_no_terminal_the_app_is_a_report(run):
    assert run("a.log", a=steps(1, 30)) == run("report", "a.log")
    assert "loss" in run("a.log")[1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"\x7fELF\x02\x01\x01" + bytes(range(256)) * 9, "binary"),
        (b"\x1f\x8b" + b"damaged" * 9, "damaged"),
    ],
    ids=["missing", "binary", "damaged"],
)
def test_bad_input_gets_one_line_and_spares_other_jobs(run, content, cause):
    files = {"good": steps(1, 9)} | ({"bad": content} if content else {})
    status, out, err = run("report", "bad.log", "good.log", **files)
    assert (status, err.count("\n"), "good.log" in out) == (2, 1, True)
    assert "bad.log" in err and cause in err
    assert run("export", "bad.log") == (2, "", err)


def test_a_file_name_cannot_act_on_the_terminal(run):
    assert "\x1b" not in "".join(run("report", "\x1b[2Ja.log", "\x1b]0;b\x07.log", **{"\x1b[2Ja": steps(1, 9)})[1:])


def test_export_as_csv_and_json_lines(run):
    rows = "segment,step,metric,value\n0,1,loss,2.5\n0,1,lr,0.001\n0,2,loss,nan\n0,2,lr,0.002\n"
    assert run("export", "a.log", a=TWO_METRICS) == (0, rows, "")
    out = run("export", "a.log", "--metric", "lo*", "--format", "jsonl")[1]
    assert [json.loads(line, parse_constant=pytest.fail) for line in out.splitlines()] == [
        {"segment": 0, "step": 1, "metric": "loss", "value": 2.5},
        {"segment": 0, "step": 2, "metric": "loss", "value": "nan"},
    ]


def test_export_writes_each_value_as_python_does(run):
    draw = random.Random(1)
    values = [draw.uniform(-1, 1) * 10.0**power for power in range(-30, 30) for _ in range(5)]
    values += [0.0, 1e-4, 9.999e-5, 1e15, 1e16, 3.0, float("inf")]
    log = "".join(json.dumps({"step": step, "loss": value}) + "\n" for step, value in enumerate(values, 1))
    rows = run("export", "a.log", a=log)[1].splitlines()[1:]
    assert [row.split(",")[3] for row in rows] == list(map(repr, values))


def test_export_says_what_it_could_not_do(run):
    status, out, err = run("export", "a.log", "--metric", "acc", a=TWO_METRICS, b=TWO_METRICS)
    assert (status, out, err) == (2, "", "spiketail: no metric matches 'acc'; the nearest are: lr, loss\n")


def test_exported_names_stay_text(run):
    names = ["=cmd()", "@sum", 'a,"b"', "x\x1b[2Jy", "mfu%d {0}"]
    lines = "".join(json.dumps({"step": n, "loss": 1 / n} | dict.fromkeys(names, n / 7)) + "\n" for n in span(1, 5))
    out = run("export", "a.log", a=lines)[1]
    rows = list(csv.reader(io.StringIO(out)))
    assert {len(row) for row in rows} == {4}
    assert "\x1b" not in out and len({row[2] for row in rows[1:]}) > 1
    assert not any(row[2].startswith(("=", "@")) for row in rows)


def test_export_and_read_give_every_point_of_a_joined_run(run, tmp_path):
    out = run("export", "--join", "1.log", "2.log", **{"1": steps(1, 40_000), "2": steps(39_001, 41_000)})[1]
    wanted = [(0, step) for step in span(1, 40_000)] + [(1, step) for step in span(39_001, 41_000)]
    assert out.splitlines()[1:] == [f"{segment},{step},loss,{loss_at(step)}" for segment, step in wanted]
    loss = read(tmp_path, join=True).series["loss"]
    assert list(zip(loss.segments.tolist(), loss.steps.tolist(), strict=True)) == wanted
    assert loss.values.tolist() == [loss_at(step) for _, step in wanted]


def test_read_gives_the_diagnosis_or_says_why_not(tmp_path):
    (log := tmp_path / "a.log").write_text(TWO_METRICS)
    run = read(log)
    assert [(alert.kind, bool(run.explanations[alert.id].what)) for alert in run.alerts] == [("nonfinite", True)]
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "b.log")


def test_an_archive_that_is_cut_short_says_so(run):
    (job,) = jobs(run("report", "--json", "a.log", a=gzip.compress(steps(1, 5000).encode())[:-3000])[1])
    assert job["notes"] == ["a.log: the archive is cut short"]
    assert 1000 < job["series"]["loss"]["count"] < 5000


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input(pack):
    done = subprocess.run([*SPIKETAIL, "report", "--json", "-"], input=pack(steps(1, 50_000).encode()), stdout=-1)
    assert (done.returncode, jobs(done.stdout)[0]["series"]["loss"]["count"]) == (0, 50_000)
    assert jobs(done.stdout)[0]["state"] == "idle"


def test_export_streams_and_ends_quietly_when_interrupted():
    with subprocess.Popen([*SPIKETAIL, "export", "-"], stdin=-1, stdout=-1, stderr=-1, text=True) as process:
        process.stdin.write(steps(1, 5))
        process.stdin.flush()
        assert [process.stdout.readline() for _ in range(2)][1] == f"0,1,loss,{loss_at(1)}\n"
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, "")


def test_output_that_is_closed_or_full(tmp_path):
    (log := tmp_path / "a.log").write_text(steps(1, 50_000))
    with subprocess.Popen([*SPIKETAIL, "export", log], stdout=-1, stderr=-1) as process:
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (141, b"")
    if os.path.exists("/dev/full"):
        with open("/dev/full", "w") as full:
            done = subprocess.run([*SPIKETAIL, "report", log], stdout=full, stderr=-1, text=True)
        assert (done.returncode, done.stderr) == (2, "spiketail: No space left on device\n")


@pytest.mark.skipif(not os.path.exists("/proc/self/task"), reason="counts threads through /proc")
def test_a_report_needs_one_thread_and_no_home_and_leaves_the_environment_alone(tmp_path):
    (log := tmp_path / "a.log").write_text(steps(1, 9))
    code = "import os; from spiketail.cli.main import main; s = main(); "
    code += "print(s, len(os.listdir('/proc/self/task')), os.environ['OPENBLAS_NUM_THREADS'])"
    environment = {"OPENBLAS_NUM_THREADS": "64", "HOME": "/nonexistent", "PYTHONIOENCODING": "ascii"}
    out = subprocess.check_output([sys.executable, "-c", code, "report", log], env=environment, encoding="ascii")
    assert out.splitlines()[-1] == "0 1 64"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[alerts", "not valid TOML"),
        ("colour = 1", "unknown setting 'colour'"),
        ("alerts = 1", "alerts must be a table"),
        ("[formats]\nmine = 1", "formats.mine must be a table"),
        ("[alerts]\nloudness = 1", "loudness"),
    ],
)
def test_a_mistake_in_the_settings_is_named(run, tmp_path, text, complaint):
    (config := tmp_path / "spiketail" / "config.toml").parent.mkdir()
    config.write_text(text)
    status, _, err = run("report", "a.log", a=steps(1, 9))
    assert (status, err.count("\n")) == (2, 1)
    assert err.startswith(f"spiketail: {config}: ") and complaint in err


def test_settings_take_effect(run):
    files = {"a": TWO_METRICS, "settings": '[alerts]\nmute = ["nonfinite"]'}
    assert (run("report", "a.log", **files)[0], run("--config", "settings.log", "report", "a.log")[0]) == (1, 0)
    assert "cannot read the settings" in run("report", "a.log", "--config", "none.toml")[2]


def test_options_and_targets_mix():
    args = parse(["report", "a", "--json", "-", "--me"])
    assert (args.module, args.targets, args.json) == ("report", ["a", "-", "--me"], True)
    assert (parse(["--", "report"]).module, parse(["a", "report"]).targets) == ("live", ["a", "report"])


def test_every_example_in_the_help_parses():
    for name, command in [(None, LIVE), *COMMANDS.items()]:
        for example in command.examples:
            args = parse(shlex.split(example.partition(" > ")[0]))
            assert name is None or args.module == command.module


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_completion_offers_commands_and_files(run):
    script = run("completion", "bash", result="")[1]
    script += 'COMP_WORDS=(spiketail re) COMP_CWORD=1; _shtab_spiketail; echo "${COMPREPLY[@]}"'
    assert sorted(subprocess.check_output(["bash", "-c", script], text=True).split()) == ["report", "result.log"]
