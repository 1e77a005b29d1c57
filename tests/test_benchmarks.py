"""The benchmarks still run, on next to nothing. Their figures are not judged here."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")


def bench(cache, *rows):
    options = ["--scale", "0.0005", "--runs", "1", "--cache", cache, "--lnav", "", "--toolong", ""]
    command = [sys.executable, "-m", "benchmarks", *rows, *options]
    return subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True)


def test_only_the_chosen_rows_are_measured(tmp_path):
    run = bench(tmp_path, "million", "first-*")
    assert run.returncode == 0, run.stdout + run.stderr
    rows = [line.split()[1] for line in run.stdout.splitlines() if line.startswith("|")][2:]
    assert rows == ["million", "million", "million", "first-screen"]


def test_a_wrong_answer_is_not_timed(tmp_path):
    (tmp_path / "megatron-500.log").write_text("nothing here\n")
    run = bench(tmp_path, "million")
    assert run.returncode == 1
    assert "FAILED: report found 0 of the 500 losses" in run.stdout


@pytest.mark.parametrize("layout", ["appended", "two-streams", "overwritten"])
def test_each_incident_in_a_day_of_restarts_is_announced_once(layout):
    command = [sys.executable, "-m", "benchmarks.month", layout, "1"]
    run = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True)
    assert (run.returncode, run.stderr, len(run.stdout.splitlines())) == (0, "", 1)
