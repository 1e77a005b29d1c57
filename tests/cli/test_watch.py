"""Notifications here go only to a server that the test starts on loopback."""

import json
import os
import pty
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from news import serving
from spiketail.cli.commands.watch import LINGER
from spiketail.cli.main import main
from watching import Session

OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n"
TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    main()\n'
CAUGHT = TRACEBACK.replace("<module>", "fetch") + "ConnectionError: reset\n"


def steps(first, last, loss=None):
    return "".join(
        f"step {n}/300 | loss {loss or round(3 - n / 300 + n % 3 / 100, 4)}\n" for n in range(first, last + 1)
    )


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.delenv("SPIKETAIL_NOTIFY", raising=False)
    return tmp_path


def test_each_new_critical_alert_runs_the_hook_once_and_old_ones_never(work, capsys):
    append("a.log", steps(1, 100) + steps(101, 101, 40) + steps(102, 200))
    session = Session("a.log", command='echo "$SPIKETAIL_JOB $SPIKETAIL_KIND $SPIKETAIL_START_STEP" >> ran')
    session.step()
    assert " RECOVERED a.log: spike at step 101: " in capsys.readouterr().out
    assert not os.path.exists("ran")
    for step in (201, 202, 203):
        append("a.log", steps(step, step, "nan"))
        assert session.step() is None
    (line,) = capsys.readouterr().out.splitlines()
    assert " CRITICAL a.log: nonfinite at step 201: " in line
    assert (work / "ran").read_text() == "a.log nonfinite 201\n"


def test_json_is_one_alert_a_line(capsys):
    append("a\x1b[2J.log", steps(1, 50) + steps(51, 300, "nan"))
    session = Session("a\x1b[2J.log", as_json=True)
    session.step()
    (line,) = capsys.readouterr().out.splitlines()
    alert = json.loads(line)
    assert line.isprintable()
    assert (alert["job"], alert["kind"], alert["start_step"], alert["end_step"]) == (
        "a\x1b[2J.log",
        "nonfinite",
        51,
        None,
    )
    assert session.run(200) == 1


def test_it_lingers_after_the_end_and_longer_if_the_log_grows(capsys):
    append("a.log", steps(1, 300) + OOM + "srun: error: gpu01: task 0: Exited with exit code 1\n")
    session = Session("a.log")
    assert [session.step(), session.step(9)] == [None, None]
    append("a.log", "cleaning up\n")
    assert [session.step(), session.step(9), session.step()] == [None, None, 1]
    assert capsys.readouterr().out.endswith(" FAILED a.log (oom) at step 300\n")


def test_a_total_that_is_reached_is_only_probably_the_end(capsys):
    append("a.log", steps(1, 300))
    session = Session("a.log")
    assert (session.run(60), capsys.readouterr().out) == (None, "")
    assert session.run(200) == 0
    assert capsys.readouterr().out.endswith(" FINISHED a.log at step 300, probably\n")


def test_a_log_that_was_already_quiet_is_said_to_be_once(capsys):
    append("a.log", steps(1, 100))
    os.utime("a.log", (0, time.time() - 7230))
    assert Session("a.log").run(200) is None
    (line,) = capsys.readouterr().out.splitlines()
    assert line.endswith(" IDLE a.log at step 100: nothing has been written for 120 min, and no end is logged")


@pytest.mark.parametrize(
    ("before", "pause", "after", "kinds", "status"),
    [
        (steps(1, 300), 26, "fold 2\n" + steps(1, 299) + steps(300, 300, "nan"), ["nonfinite"], 1),
        (
            steps(1, 300) + "saving checkpoint\n",
            16,
            TRACEBACK + "OSError: [Errno 28] No space left on device\n",
            ["crash"],
            1,
        ),
        (steps(1, 100) + CAUGHT, 30, steps(101, 300), [], 0),
        (steps(1, 100) + CAUGHT + steps(101, 200), 2, TRACEBACK + "ConnectionError: reset\n", ["crash"], 1),
    ],
    ids=["next fold", "final save", "caught error", "caught and then fatal"],
)
def test_it_stays_through_a_pause_and_leaves_with_reports_status(work, before, pause, after, kinds, status):
    append("a.log", before)
    (work / "ran").touch()
    session = Session("a.log", command='echo "$SPIKETAIL_KIND" >> ran')
    assert session.run(pause) is None
    append("a.log", after)
    assert session.run(400) == main(["report", "a.log"]) == status
    assert (work / "ran").read_text().split() == kinds


def test_a_log_with_no_end_keeps_it_waiting():
    append("a.log", steps(1, 100))
    session = Session("a.log")
    assert [session.step(), session.step(3600)] == [None, None]


def test_it_stays_while_slurm_says_that_the_job_lives(capsys):
    append("llm-1.out", steps(1, 100) + OOM)
    session = Session("1", scene="running")
    assert [session.step(), session.step(30)] == [None, None]
    session.slurm.scene = "timeout"
    assert [session.step(28), session.step(1), session.step(LINGER)] == [None, None, 1]
    assert " FAILED llm 1 (" in capsys.readouterr().out


@pytest.mark.parametrize(
    "target, scene, words",
    [
        ("999", "busy", "999: no such file or Slurm job"),
        ("--me", None, "squeue is not on PATH"),
        ("x", None, "x: no such"),
    ],
)
def test_bad_input_is_named_once_and_exits_2(target, scene, words, capsys):
    session = Session(target, scene=scene)
    session.step()
    assert session.step(LINGER) == 2
    assert capsys.readouterr().err.count(words) == 1


def test_a_slurm_that_is_down_is_waited_for():
    append("a.log", steps(1, 300))
    session = Session("a.log", "1", scene=TimeoutError("no reply"))
    assert [session.step(), session.step(30)] == [None, None]


def test_a_full_disk_does_not_stop_the_hooks(monkeypatch, capsys):
    append("a.log", steps(1, 50) + steps(51, 52, "nan"))
    with suppress(OSError), open("/dev/full", "w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        Session("a.log", command="touch ran").step()
    assert os.path.exists("ran")
    assert "cannot write the output: No space left on device" in capsys.readouterr().err


@contextmanager
def spawn(*args, url, **options):
    env = os.environ | {"SPIKETAIL_NOTIFY": url, "TERM": "xterm"}
    with subprocess.Popen([sys.executable, "-m", "spiketail", *args], env=env, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_command_notifies_and_tells_of_its_own_termination(work):
    append("a.log", steps(1, 50) + steps(51, 51, "nan"))
    with serving() as server, spawn("watch", "a.log", url=server.url(), stdout=subprocess.PIPE) as process:
        assert server.message().startswith("CRITICAL a.log: nonfinite at step 51")
        assert b"CRITICAL" in process.stdout.readline()
        process.terminate()
        assert server.message().endswith("was ended by SIGTERM, and no longer watches a.log")
        assert process.wait(20) == 128 + signal.SIGTERM


def test_the_app_notifies_too():
    append("a.log", steps(1, 50))
    controller, terminal = pty.openpty()
    drawn = threading.Event()

    def drain():
        with suppress(OSError), open(controller, "rb", buffering=0) as screen:
            while data := screen.read(65536):
                if b"2.853" in data:
                    drawn.set()

    threading.Thread(target=drain, daemon=True).start()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with serving() as server, spawn("a.log", url=server.url(), **streams) as process:
        os.close(terminal)
        assert drawn.wait(30)
        append("a.log", steps(51, 51, "nan"))
        assert server.message().startswith("CRITICAL a.log: nonfinite at step 51")
        process.terminate()
        assert server.message().startswith("STOPPED ")


def test_watch_does_not_import_the_screen():
    code = (
        "import sys, spiketail.cli.commands.watch; print({'textual', 'rich', 'plotext', 'apprise'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"set()\n"


def test_a_test_message_goes_to_each_url_and_none_is_printed(work, capsys):
    with serving() as good, serving(500) as bad:
        (work / "c.toml").write_text(f'[notify]\nurls = ["{bad.url("s3cret")}", "{good.url("s3cret")}"]')
        assert main(["notify-test", "--config", "c.toml"]) == 1
        assert good.message().startswith("TEST ")
    out, err = capsys.readouterr()
    assert out == "notification URL 2 (JSON): sent\n"
    assert err.startswith("spiketail: notification URL 1 (JSON) failed")
    assert "s3cret" not in err


@pytest.mark.parametrize(
    "argv, urls, words", [(["notify-test"], "", "no notification URL"), (["watch", "a.log"], "s3cret", "URL 1 is not")]
)
def test_a_mistake_in_the_urls_stops_it_at_once(argv, urls, words, monkeypatch, capsys):
    monkeypatch.setenv("SPIKETAIL_NOTIFY", urls)
    assert main(argv) == 2
    err = capsys.readouterr().err
    assert words in err
    assert "s3cret" not in err
