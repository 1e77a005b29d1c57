import random
import re

import pytest
from spiketail.monitor.logs.raw_text import GONE, MAX_LINE_BYTES, RawText
from spiketail.sources.chunk import CHUNK_BYTES, Chunk


def transcribed(path, data):
    """Of a file, or of a pipe if the path is None."""
    transcript = RawText(str(path))
    if path:
        path.write_bytes(data)
    for at in range(0, len(data), CHUNK_BYTES):
        part = data[at : at + CHUNK_BYTES]
        transcript.add(Chunk(part, offset=at + len(part) if path else None))
    return transcript


@pytest.fixture(scope="module")
def lines():
    rng = random.Random(0)
    return [f"<{number}> {'x' * rng.randrange(120)}" for number in range(1, 50_001)]


def test_any_lines_of_a_large_file(tmp_path, lines):
    transcript = transcribed(tmp_path / "log", "\n".join(lines).encode())
    assert len(transcript) == 50_000
    assert transcript.tail() == tuple(lines[-40:])
    for first in [1, 2, 49_990, 50_001, *range(3, 50_000, 997)]:
        assert transcript.lines(first, 1000) == tuple(lines[first - 1 : first + 999])


def test_matching_lines_are_listed_and_read(tmp_path, lines):
    transcript = transcribed(tmp_path / "log", "\n".join(lines).encode())
    assert transcript.matching(re.compile("^<"), 1, 60_000) == list(range(1, 50_001))
    assert transcript.matching(re.compile(r"<\d?777>"), 778, 3777) == [1777, 2777, 3777]
    assert transcript.lines_at([5, 6, 40_000]) == (lines[4], lines[5], lines[39_999])


def test_a_line_is_matched_as_it_is_shown(tmp_path):
    transcript = transcribed(tmp_path / "log", b"\x1b[31mloss\x1b[0m: 3\r\nloss: 3\rdone\n\n")
    assert transcript.matching(re.compile("^loss: 3$"), 1, 9) == [1]
    assert transcript.matching(re.compile("^$"), 1, 9) == [3]


def test_lines_are_made_fit_to_show(tmp_path):
    bar = b"".join(b"\r%d%%" % n for n in range(300_000))
    data = b"\xef\xbb\xbfa\x1b[2Jb\r\n" + bar + b"\r  \n" + b"y" * 2_000_000 + b"\n\xff\n"
    shown = ("ab", "299999%", "y" * MAX_LINE_BYTES + "...", "\ufffd")
    assert transcribed(tmp_path / "log", data).lines(1, 9) == shown


def test_a_pipe_keeps_only_its_end(lines):
    transcript = transcribed(None, "\n".join(lines).encode())
    assert transcript.lines(1, 2) == (GONE, GONE)
    assert transcript.lines(transcript.first_line - 1, 2) == (GONE, lines[transcript.first_line - 1])
    assert transcript.matching(re.compile("<40000>"), 1, 50_000) == [40_000]
