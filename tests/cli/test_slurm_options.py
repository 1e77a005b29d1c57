from datetime import datetime

import pytest
from spiketail.cli.main import main
from spiketail.cli.targets import parse_since

NOW = datetime(2026, 3, 4, 12).timestamp()


@pytest.mark.parametrize(
    "text, seconds",
    [("12h", 43200), ("90m", 5400), ("1d6h", 108000), ("1.5 Hours", 5400), ("1w", 604800), ("2026-03-04", 43200)],
)
def test_since(text, seconds):
    assert parse_since(text, NOW) == NOW - seconds


@pytest.mark.parametrize(
    "words, message",
    [
        (["--me", "--since", "12"], "try 12m, 12h or 12d"),
        (["--me", "--since", "1month"], "'1month' is no duration or date; try 30m, 12h"),
        (["--me", "--since", ""], "is no duration or date"),
        (["--me", "--since", "9999-01-01"], "in the future"),
        (["--me", "--since", "400d"], "more than a year ago"),
        (["--user", "no such user"], "there is no user 'no such user'"),
        (["job.out", "--since", "1h"], "add --me or --user NAME"),
        (["--name", "llm*"], "squeue is not on PATH"),  # it stands for --me
    ],
)
def test_bad_options_are_explained(words, message, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["report", *words]) == 2
    assert message in capsys.readouterr().err
