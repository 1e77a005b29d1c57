"""Logs made to exhaust the reader, each read by the real command under a cap on memory and CPU time."""

import gzip
import json
import resource
import subprocess
import sys
from itertools import islice, product

import pytest
from following import loss_at, steps

MEMORY, CPU_SECONDS = 400 << 20, 60
BEFORE, AFTER = steps(1, 50).encode(), steps(51, 100).encode()


def report(path, *pieces):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    with path.open("wb") as file:
        file.writelines(pieces)
    command = [sys.executable, "-m", "spiketail", "report", "--json", str(path)]
    done = subprocess.run(command, capture_output=True, preexec_fn=cap, check=False)
    path.unlink()
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)["jobs"][0]


def words(count):
    return map("".join, islice(product("bcdfghjklmpqrvwxz", repeat=4), count))


MIDDLES = {
    "a 100 MB line": (lambda: [b"x=1 " * 250_000] * 100 + [b"\n"], "1 MB"),
    "deep JSON": (lambda: [b'{"a":' * 100_000, b"1", b"}" * 100_000, b"\n"], None),
    "long runs of one character": (lambda: [bytes([char]) * 500_000 + b" 1\n" for char in b"1 [=a|.\x1b"], None),
    "invalid UTF-8": (lambda: [b"\xff\xfe\xc3 3 \x80\r\n"], None),
    "distinct shapes": (lambda: [f"note {word} took 3 tries\n".encode() for word in words(20_000)], None),
    "distinct names": (
        lambda: [f"step 50 | loss 3 | m_{word} 0.5\n".encode() for word in words(5_500)],
        "5,000",
    ),
}


@pytest.mark.parametrize("kind", MIDDLES)
def test_the_points_on_both_sides_are_read(tmp_path, kind):
    middle, note = MIDDLES[kind]
    status, job = report(tmp_path / "a.log", b"\xef\xbb\xbf", BEFORE, *middle(), AFTER)
    loss = job["series"]["loss"]
    assert (status, loss["count"], loss["first"], loss["last"]) == (
        2 if note else 0,
        100,
        [1, loss_at(1)],
        [100, loss_at(100)],
    )
    assert note is None or note in " ".join(job["notes"])


def test_a_gzip_bomb_is_stopped_and_what_came_before_it_is_kept(tmp_path):
    megabyte = gzip.compress(b"x" * (1 << 20))
    status, job = report(tmp_path / "a.log.gz", gzip.compress(BEFORE), *[megabyte] * 10_000)
    assert (status, job["series"]["loss"]["count"]) == (2, 50)
    assert "stopped at 64 MB" in job["problem"]
