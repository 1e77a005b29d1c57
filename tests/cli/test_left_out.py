"""No command leaves data out and exits 0."""

import gzip
import os
import warnings
from collections import Counter
from pathlib import Path

import pytest
from following import append, steps
from run_files import event_file, write
from slurm_tables import Session as SlurmSession
from slurm_tables import accounted
from spiketail.cli.commands.report import exit_status
from spiketail.cli.main import main
from spiketail.monitor import read
from spiketail.monitor.once import read_job
from spiketail.monitor.settings import Settings
from spiketail.monitor.targets import targets
from watching import Session

LOG = steps(1, 400) + "Training complete\n"
PACKED = gzip.compress(LOG.encode())
EVENTS = event_file(range(1, 41), lambda step: {"loss": 3 - step / 100})


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


GAPS = {
    "cut short": {"a/train.log.gz": PACKED[:-200]},
    "checksum": {"a/train.log.gz": flipped(PACKED, len(PACKED) - 6)},
    "neither text nor another archive": {"a/train.log.gz": PACKED + bytes(range(1, 9)) * 9},
    "train.log.1.gz: the archive is cut short": {"a/train.log.1.gz": PACKED[:-200], "a/train.log": steps(401, 420)},
    "lines over 1 MB": {"a/train.log": "x" * (2 << 20) + "\n" + LOG},
    "damaged records": {"a/events.out.tfevents.1700000000.n.1.0": flipped(EVENTS, len(EVENTS) // 2)},
    "binary": {"a/events.out.tfevents.1700000000.n.1.0": EVENTS, "a/metrics.csv": bytes(range(256)) * 9},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))


@pytest.mark.parametrize("words", GAPS)
@pytest.mark.parametrize("command", [["report"], ["report", "--json"], ["export"]])
def test_a_gap_is_named_and_the_rest_is_printed(command, words, capsys):
    write(GAPS[words])
    assert main([*command, "a"]) == 2
    out, err = capsys.readouterr()
    assert (words in err, "loss" in out) == (True, True)


def test_a_picture_with_a_gap_is_drawn(capsys):
    write(GAPS["cut short"])
    assert (main(["plot", "a", "-o", "a.svg"]), os.path.exists("a.svg")) == (2, True)
    assert "cut short" in capsys.readouterr().err


@pytest.mark.parametrize("words", GAPS)
def test_python_gets_a_warning(words):
    write(GAPS[words])
    with pytest.warns(UserWarning, match=words):
        assert len(read("a").series["loss"]) > 30


@pytest.mark.parametrize("words", GAPS)
def test_a_run_that_is_followed_is_not_green(words, capsys):
    write(GAPS[words], mtime=1_700_000_000)
    session = Session("a")
    session.step()
    assert session.monitor.snapshot.jobs[0].verdict.level == "warning"
    assert words in capsys.readouterr().err


def test_an_archive_that_is_still_being_written_has_no_gap():
    append("train.log.gz", PACKED[:-200])
    session = Session("train.log.gz")
    session.step()
    assert session.monitor.snapshot.jobs[0].verdict.level == "ok"
    append("train.log.gz", PACKED[-200:])
    assert session.run(100) == 0


def test_settings_that_cannot_be_read_cost_no_data():
    write({"a/events.out.tfevents.1700000000.n.1.0": EVENTS, "a/hparams.yaml": "a: [1\n"})
    assert (main(["report", "a"]), main(["export", "a"])) == (0, 0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert "YAML" in read("a").notes[0]


def test_a_job_that_has_run_and_whose_log_is_not_found():
    (spec,) = SlurmSession("--me", accounts=[accounted(3, "COMPLETED", 0, 600, name="j3")], since=100).poll()
    job = read_job(spec, Settings()).snapshot()
    assert (job.diagnosis.state, exit_status([job])) == ("finished", 2)
    assert "only Slurm's word is known of j3 3" in job.notes[0]


def test_watch_does_not_exit_0_if_it_did_not_follow_every_run(monkeypatch, capsys):
    monkeypatch.setattr(targets, "MAX_FOLLOWED", 2)
    write({f"runs/{name}.log": LOG for name in "abc"})
    assert Session("runs").run(100) == 2
    assert "1 of 3 runs are not followed" in capsys.readouterr().err


def test_links_to_folders_are_followed_once_where_they_lead_to_logs(capsys):
    write({"runs/a/train.log": LOG, "scratch/b/train.log": steps(1, 20, shift=1)})
    write({f"images/{'deep/' * 30}train.log": LOG, "images/config.json": "{}"})
    for link, target in {"b": "scratch/b", "b2": "scratch/b", "latest": "runs/a", "up": ".", "data": "images"}.items():
        os.symlink(Path(target).absolute(), f"runs/{link}")
    assert main(["export", "runs"]) == 0
    rows = Counter(row[0] for row in capsys.readouterr().out.splitlines()[1:])
    assert rows == {"a": 400, "b": 20}
