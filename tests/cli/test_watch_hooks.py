"""When `watch` runs its hook, on the things that happen to logs overnight."""

import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from following import append, loss_at, steps
from news import serving
from watching import Session

RECORD = 'echo "$SPIKETAIL_KIND $SPIKETAIL_START_STEP" >> "$RAN"'
EXIT = "srun: error: gpu01: task 0: Exited with exit code 1\n"


def nans(first, last):
    return "".join(f"step {step} | loss nan\n" for step in range(first, last + 1))


def crash(error):
    return f'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    main()\n{error}\n{EXIT}'


@pytest.fixture(autouse=True)
def ran(tmp_path, monkeypatch):
    """A function that gives what the hook has recorded."""
    record = tmp_path / "ran"
    record.touch()
    (tmp_path / "work/runs/a").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("RAN", str(record))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.delenv("SPIKETAIL_NOTIFY", raising=False)
    return lambda: record.read_text().splitlines()


def test_it_runs_again_as_a_spike_becomes_a_divergence_and_then_nan(ran):
    append("t.log", steps(1, 200))
    session = Session("t.log", command=RECORD)
    for step in range(201, 400):
        append("t.log", steps(step, step, shift=5 + (step - 200) / 5))
        session.step()
    append("t.log", nans(400, 410))
    session.run(10)
    kinds = [line.split()[0] for line in ran()]
    assert kinds in (["spike", "divergence", "nonfinite"], ["spike", "shift", "divergence", "nonfinite"])


def test_one_blow_up_of_several_series_runs_it_once(ran):
    append("t.log", "".join(f"step {n} | loss {loss_at(n)} | grad_norm 1.{n % 7}\n" for n in range(1, 200)))
    session = Session("t.log", command=RECORD)
    session.step()
    append("t.log", "".join(f"step {n} | loss nan | grad_norm nan\n" for n in range(200, 230)))
    session.run(10)
    assert ran() == ["nonfinite 200"]


def test_it_gets_the_new_fields(ran):
    append(
        "t.log",
        "".join(f"2026-03-01 10:00:{n:02} step {n} | loss {loss_at(n) if n < 50 else 'nan'}\n" for n in range(55)),
    )
    names = ("TIME", "NEWS", "STATE", "STEP", "RANK", "INCIDENT")
    Session("t.log", command=f'echo "{"/".join(f"$SPIKETAIL_{name}" for name in names)}" > "$RAN"').step()
    assert ran()[0].startswith("2026-03-01T10:00:50/critical/running/54//i")


def link():
    os.symlink("t.log", "runs/a/latest.log")


def rotate():
    os.rename("runs/a/t.log", "runs/a/t.log.1")
    append("runs/a/t.log", nans(211, 215))


def copy_and_truncate():
    Path("runs/a/t.log.1").write_text(Path("runs/a/t.log").read_text())
    Path("runs/a/t.log").write_text(nans(211, 215))


def rename_the_folder():
    os.rename("runs/a", "runs/b")


def trim():
    Path("runs/a/t.log").write_text(steps(150, 200) + nans(201, 211))


def trim_past_the_start_of_the_trouble():
    Path("runs/a/t.log").write_text(nans(205, 211))


def copy():
    os.mkdir("runs/backup")
    Path("runs/backup/t.log").write_text(Path("runs/a/t.log").read_text())


@pytest.mark.parametrize("target", ["runs", "runs/*/*.log*"])
@pytest.mark.parametrize(
    "change", [link, rotate, copy_and_truncate, rename_the_folder, trim, trim_past_the_start_of_the_trouble, copy]
)
def test_the_same_run_under_another_name_does_not_run_it_again(ran, change, target, capsys):
    append("runs/a/t.log", steps(1, 200))
    session = Session(target, command=RECORD)
    session.step()
    append("runs/a/t.log", nans(201, 210))
    session.step()
    change()
    session.run(40)
    assert ran() == ["nonfinite 201"]
    out = capsys.readouterr().out
    assert "WITHDRAWN" not in out


@pytest.mark.parametrize("pause", [False, True])
def test_nor_does_a_table_that_is_saved_anew_with_other_last_digits(ran, pause):
    def save(digits, last):
        rows = (f"{n},{loss_at(n) + 1 / 3:.{digits}f}" if n <= 200 else f"{n},nan" for n in range(1, last + 1))
        Path("metrics.csv").write_text("\n".join(["step,loss", *rows, ""]))

    save(6, 210)
    session = Session("metrics.csv", command=RECORD)
    session.step()
    if pause:
        Path("metrics.csv").write_text("")
        session.step()
    save(7, 211)
    session.run(40)
    assert ran() == ["nonfinite 201"]


def test_a_new_launch_that_meets_the_same_nan_runs_it_again(ran):
    append("t.log", steps(1, 200) + nans(201, 210))
    session = Session("t.log", command=RECORD)
    session.step()
    Path("t.log").write_text("loading the model\n")
    session.run(16)
    append("t.log", steps(1, 200) + nans(201, 210))
    session.run(6)
    assert ran() == ["nonfinite 201"] * 2


@pytest.mark.parametrize("name", ["metrics.csv", "trainer_state.json"])
def test_so_does_one_that_overwrites_a_metric_file(ran, name, capsys):
    def save(last):
        rows = [{"step": n, "loss": loss_at(n) if n <= 200 else math.nan} for n in range(1, last + 1)]
        table = "step,loss\n" + "".join(f"{row['step']},{row['loss']}\n" for row in rows)
        Path(name).write_text(table if name.endswith("csv") else json.dumps({"log_history": rows}, indent=2))

    save(210)
    session = Session(name, command=RECORD)
    for last in (20, 210):
        session.run(40)
        save(last)
    session.run(40)
    assert ran() == ["nonfinite 201"] * 2
    assert "WITHDRAWN" not in capsys.readouterr().out


def test_three_launches_that_each_die_of_another_error_run_it_three_times(ran):
    Path("t.log").write_text("starting\n")
    session = Session("t.log", command='echo "$SPIKETAIL_MESSAGE" >> "$RAN"')
    errors = ["ImportError: no yaml", "KeyError: 'lr'", "ValueError: bad shape"]
    for error in errors:
        Path("t.log").write_text(crash(error))
        session.run(6)
    assert len(ran()) == 3
    assert all(error in message for error, message in zip(errors, ran(), strict=True))


def test_two_runs_that_fail_alike_each_run_it(ran):
    for name in "ab":
        append(f"runs/{name}.log", steps(1, 200))
    session = Session("runs", command=RECORD)
    for name in "ab":
        session.run(6)
        append(f"runs/{name}.log", nans(201, 210))
    session.run(6)
    assert ran() == ["nonfinite 201"] * 2


@pytest.mark.parametrize(("end", "expected"), [(steps(204, 400), []), ("", ["nonfinite 201"])])
def test_a_log_that_is_copied_in_runs_it_only_for_what_is_still_wrong(ran, end, expected):
    append("runs/new.log", steps(1, 20))
    session = Session("runs", command=RECORD)
    session.run(6)
    append("runs/old.log", steps(1, 200, shift=1) + nans(201, 203) + end)
    session.run(20)
    assert (len(session.monitor.snapshot.jobs), ran()) == (2, expected)


@pytest.mark.parametrize("is_there_at_start", [False, True])
@pytest.mark.parametrize(
    ("half", "rest"),
    [
        ("Killed", " 2 idle loader workers\n"),
        ("Terminated", " 2 idle loader workers\n"),
        ("step 201 | loss 30", "1e-2\n"),
        ("step 201 | loss inf", "o: none today\n"),
        ("step 201 | loss nan", "oGPT\n"),
    ],
)
def test_a_half_written_line_does_not_run_it(ran, half, rest, is_there_at_start, capsys):
    append("t.log", steps(1, 200) + half * is_there_at_start)
    session = Session("t.log", command=RECORD)
    session.step()
    append("t.log", half * (not is_there_at_start))
    assert [session.step(seconds) for seconds in (1, 10, 200, 20, 300, 20)] == [None] * 6
    append("t.log", rest + steps(202, 220))
    session.run(10)
    assert ran() == []
    assert not {"CRITICAL", "FAILED", "CANCELLED"} & set(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("half", "rest", "seconds", "expected"),
    [
        ("step 201 | loss inf", "\n", 1, ["nonfinite 201"]),
        ("step 201 | loss inf", "", 901, ["nonfinite 201"]),
        ("Killed", "", 901, ["crash 200"]),
        ("", "step 201 | loss inf\nstep 202 | loss inf", 1, ["nonfinite 201"]),
        ("", "step 201 | loss inf\nsaving", 1, ["nonfinite 201"]),
        ("", crash("KeyError: 'lr'").removesuffix(f"\n{EXIT}"), 61, ["crash 200"]),
    ],
)
def test_it_runs_once_the_line_is_whole_or_nothing_more_can_come(ran, half, rest, seconds, expected):
    append("t.log", steps(1, 200) + half)
    session = Session("t.log", command=RECORD)
    session.step()
    assert ran() == []
    append("t.log", rest)
    session.step(0)
    session.step(seconds)
    assert ran() == expected


def test_a_bar_that_is_drawn_to_its_bracket_is_a_whole_line(ran):
    def bar(step, loss):
        return f"\r 20%|##        | {step}/1000 [00:10<00:40, 20.00it/s, loss={loss}]"

    append("t.log", "".join(bar(step, loss_at(step)) for step in range(1, 201)) + bar(201, "nan")[:-1])
    session = Session("t.log", command=RECORD)
    session.step()
    assert ran() == []
    append("t.log", "]")
    session.step()
    assert ran() == ["nonfinite 201"]


def test_a_restart_that_meets_the_same_nan_between_two_polls_runs_it_again(ran):
    append("t.log", steps(1, 200) + nans(201, 210))
    session = Session("t.log", command=RECORD)
    session.step()
    append("t.log", steps(101, 200) + nans(201, 210))
    session.step()
    assert ran() == ["nonfinite 201"] * 2


def test_a_launch_that_overwrites_only_the_error_log_ends_the_old_nan_and_has_its_own(ran, capsys):
    append("job.out", "loading the model\n" + steps(1, 200) + nans(201, 210))
    append("job.err", crash("KeyError: 'lr'"))
    session = Session("job.out", command=RECORD)
    session.step()
    Path("job.err").write_text("")
    append("job.out", "loading the model\n")
    session.run(8)
    append("job.out", steps(1, 200) + nans(201, 210))
    session.run(4)
    assert ran() == ["crash 210", "nonfinite 201"]
    assert "open again" not in capsys.readouterr().out


def test_each_launch_that_dies_alike_on_one_node_runs_it_at_once(ran):
    append("job.err", "")
    append("job.out", "")
    session = Session("job.out", command=RECORD)
    for launch in range(1, 4):
        append("job.out", "resuming from checkpoint ckpt/step_100\n" + steps(101, 200))
        session.step(60)
        append("job.err", crash("KeyError: 'lr'"))
        session.step()
        assert ran() == ["crash 200"] * launch


def test_a_crash_that_proves_wrong_is_withdrawn_aloud(ran, capsys):
    append("t.log", steps(1, 20) + crash("ConnectionError: reset").removesuffix(EXIT))
    session = Session("t.log", command=RECORD)
    while not ran():
        session.step()
    for step in range(21, 25):
        append("t.log", steps(step, step))
        session.step()
    assert session.run(30) is None
    labels = [line.split()[2] for line in capsys.readouterr().out.splitlines() if "WARNING" not in line]
    assert (labels, ran()) == (["CRITICAL", "FAILED", "WITHDRAWN", "RUNNING"], ["crash 20"])


def watch(command, *targets, **options):
    return subprocess.Popen([sys.executable, "-m", "spiketail", "watch", "--exec", command, *targets], **options)


def test_it_runs_although_standard_output_is_closed(ran):
    append("t.log", steps(1, 200) + nans(201, 210))
    closed, output = os.pipe()
    os.close(closed)
    with watch(f"echo told && {RECORD} && kill $PPID", "t.log", stdout=output, stderr=subprocess.PIPE) as process:
        os.close(output)
        assert b"standard output is closed" in process.communicate(timeout=60)[1]
    assert ran() == ["nonfinite 201"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_hooks_that_wait_when_a_signal_comes_are_run_or_reported(ran, number):
    for job in range(10):
        append(f"runs/{job}.log", steps(1, 50, shift=job) + nans(51, 55))
    os.mkfifo("gate")
    with (
        open(os.open("gate", os.O_RDWR), "wb", buffering=0) as gate,
        watch(f"read line < gate; {RECORD}", "runs", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process,
    ):
        assert all(b"CRITICAL" in process.stdout.readline() for _ in range(10))
        process.send_signal(number)
        gate.write(b"\n" * 10)
        errors = process.communicate(timeout=60)[1]
    assert len(ran()) + errors.count(b"was not run, as spiketail was stopped") == 10
    assert number == signal.SIGINT or len(ran()) == 10


def test_a_hook_that_fails_is_sent_as_a_notification():
    append("t.log", steps(1, 50) + nans(51, 55))
    with serving() as server, watch("exit 3", "t.log", env=os.environ | {"SPIKETAIL_NOTIFY": server.url()}) as process:
        try:
            while "HOOK the command for t.log (nonfinite) failed with status 3" not in server.message():
                pass
        finally:
            process.kill()
