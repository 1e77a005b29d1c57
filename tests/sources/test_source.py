import gzip
import os
import time

import pytest
from spiketail.series import InputError
from spiketail.sources import archive
from spiketail.sources.chunk import CHUNK_BYTES, is_text
from spiketail.sources.source import Source


def chunks(path):
    source = Source(str(path), time.monotonic, follow=False, patience=1)
    while not (chunk := source.read()).ended:
        yield chunk.data
    yield chunk.data
    source.close()


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES, 2 * CHUNK_BYTES + 1])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: gzip.compress(data) + bytes(512)])
def test_every_byte_arrives_in_bounded_chunks(tmp_path, size, pack):
    data = (b"some text\n" * size)[:size]
    (path := tmp_path / "log").write_bytes(pack(data))
    parts = list(chunks(path))
    assert b"".join(parts) == data
    assert max(map(len, parts)) <= CHUNK_BYTES


def test_a_gzip_bomb_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "FREE_BYTES", 4 << 20)
    (path := tmp_path / "bomb.gz").write_bytes(gzip.compress(b"\n" * (8 << 20)) * 1000)
    sizes = []
    with pytest.raises(InputError, match=r"stopped at 4 MB.*zcat"):
        sizes.extend(map(len, chunks(path)))
    assert sum(sizes) < 5 << 20


def test_a_single_reading_does_not_wait_for_holes(tmp_path):
    (path := tmp_path / "log").write_bytes(b"loss 2.5\nloss 2" + bytes(100) + b"7\n" + bytes(100))
    assert b"".join(chunks(path)) == b"loss 2.5\nloss 2\r7\n"


@pytest.mark.parametrize(
    "start", [b"\x48\0\0\0\0\0\0\0", b":W&B\xe1\xbe\0", b"\x89PNG\r\n\x1a\n\0", "a".encode("utf-16")]
)
def test_the_nuls_of_a_binary_file_are_no_holes(tmp_path, start):
    (path := tmp_path / "log").write_bytes(data := start + bytes(100))
    assert not is_text(data)
    assert b"".join(chunks(path)) == data


def test_a_device_is_refused():
    with pytest.raises(InputError, match="not a file or a pipe"):
        next(chunks(os.devnull))


@pytest.mark.parametrize("follow", [False, True])
def test_the_nuls_of_an_archive_are_no_holes(tmp_path, follow):
    """`gzip FILE` stores the time and the name, so its header looks like text that is followed by a NUL."""
    text, path = b"step 1 loss 2.5\n" * 100, tmp_path / "job.out.gz"
    with gzip.GzipFile(path, "wb", 6, mtime=0x61626364) as file:
        file.write(text)
    source = Source(str(path), lambda: 0.0, follow=follow, patience=0)
    assert (source.read().data, source.damage) == (text, None)
    source.close()
