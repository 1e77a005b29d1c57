import json
import os
import time

import pytest
from spiketail.monitor.notify.hooks import MAX_RUNNING, TIMEOUT, Hooks


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def finish(hooks):
    failures = []
    while hooks.busy:
        failures += hooks.poll()
        time.sleep(0.005)
    return failures


def test_the_alert_arrives_as_data_and_never_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("SPIKETAIL_NOTIFY", "secret")
    text = "$(touch ran) `touch ran`; touch ran '\" "
    alert = {"job": text, "message": "a\0b\x1b[2J\nc", "path": "\udcff.out", "start_step": 410, "end_step": None}
    hooks = Hooks("cat > stdin; echo $SPIKETAIL_JOB > unquoted; env | grep ^SPIKETAIL_ | sort > env")
    hooks.add(alert)
    assert finish(hooks) == []
    (line,) = (tmp_path / "stdin").read_text().splitlines()
    assert json.loads(line) == alert
    assert line.isprintable()
    assert (tmp_path / "env").read_text().splitlines() == [
        "SPIKETAIL_END_STEP=",
        f"SPIKETAIL_JOB={text}",
        "SPIKETAIL_MESSAGE=abc",
        "SPIKETAIL_PATH=.out",
        "SPIKETAIL_START_STEP=410",
    ]
    assert not os.path.exists("ran")


def test_a_failure_is_told_even_if_the_command_reads_nothing():
    hooks = Hooks("exit 3")
    hooks.add({"job": "a", "kind": "crash", "message": "x" * 1_000_000})
    assert finish(hooks) == ["--exec: the command for a (crash) failed with status 3"]


def test_commands_that_hang_are_few_at_once_and_are_killed_in_the_end(tmp_path):
    now = [0.0]
    hooks = Hooks('[ "$SPIKETAIL_JOB" = last ] && touch last || sleep 600', clock=lambda: now[0])
    for name in ["hangs"] * MAX_RUNNING + ["last"]:
        hooks.add({"job": name, "kind": "crash"})
    assert hooks.poll() == hooks.poll() == []
    assert not (tmp_path / "last").exists()
    now[0] = TIMEOUT
    assert (
        finish(hooks)
        == ["--exec: the command for hangs (crash) was killed, as it still ran after 10 minutes"] * MAX_RUNNING
    )
    assert (tmp_path / "last").exists()


def test_a_run_that_waits_is_dropped_when_its_incident_is_over(tmp_path):
    hooks = Hooks('touch "$SPIKETAIL_JOB"')
    for name in "ab":
        hooks.add({"job": name, "kind": "spike"}, incident=name)
    (told,) = hooks.cancel("a")
    assert told == "--exec: the command for a (spike) was not run, as the trouble was over before its turn came"
    assert (finish(hooks), os.listdir()) == ([], ["b"])


def test_a_command_that_cannot_start_is_reported():
    hooks = Hooks("true " + "x" * 1_000_000)
    hooks.add({"job": "a", "kind": "crash"})
    assert finish(hooks) == ["--exec: the command for a (crash) could not be started: Argument list too long"]
