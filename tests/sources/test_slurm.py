import pytest
from slurm_recording import Replay
from spiketail.sources.slurm import client
from spiketail.sources.slurm.client import Slurm, run_command
from spiketail.sources.slurm.output import expand, read_queue, seconds


@pytest.fixture
def squeue(tmp_path, monkeypatch):
    """Put a script in the place of squeue, and return the answer that it leads to."""

    def ask(script):
        (tmp_path / "squeue").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "squeue").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
        scheduler = Slurm(lambda: 0)
        scheduler.ask(["--me"])
        scheduler.wait(None)
        return scheduler.answer

    return ask


@pytest.mark.parametrize(
    "text, value",
    [("1:00", 60), ("2:03:04", 7384), ("365-00:00:01", 31_536_001), ("UNLIMITED", None), ("INVALID", None)],
)
def test_times(text, value):
    assert seconds(text) == value


@pytest.mark.parametrize(
    "pattern, name",
    [("%15j", "0000000042"), ("%3x-%j", "%j-42"), ("%%j%", "%j%"), ("%q", "%q"), (r"a\\b\%j", r"a\b%j")],
)
def test_patterns(pattern, name):
    assert expand(pattern, {"j": 42, "x": "%j"}) == name


@pytest.mark.parametrize("blank", ["", "N/A", "(null)"])
def test_newer_versions_give_the_default_as_a_pattern_and_no_error_path(blank):
    text = Replay("busy", "/w")(["squeue", "--jobs=3_1"]).stdout.decode()
    cells = text.split("\x1f")
    cells[11:13] = "slurm-%A_%a.out", blank
    (job,) = read_queue("a warning from a site's wrapper\n" + "\x1f".join(cells))
    assert job.paths == ("/w/slurm-3_1.out",)


def test_a_users_filters_do_not_reach_squeue(monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "debug")
    monkeypatch.setenv("SLURM_CONF", "/site.conf")
    assert run_command(["sh", "-c", "echo $SQUEUE_PARTITION$SLURM_CONF"]).stdout == b"/site.conf\n"


def test_an_error_is_quoted(squeue):
    error = squeue("echo 'slurm_load_jobs error: Unable to contact slurm controller' >&2; exit 1").error
    assert "(slurm_load_jobs error: Unable to contact slurm controller)" in error


def test_a_query_that_hangs_is_given_up(squeue, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT", 0.05)
    assert "no reply" in squeue("exec sleep 600").error
