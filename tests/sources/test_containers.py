import bz2
import gzip
import json
import lzma
import random
import sys

import pytest
from spiketail.series import InputError
from spiketail.sources.archive import BAD_CHECKSUM, BAD_END, FOREIGN_BYTES, Archive, is_archive
from spiketail.sources.chunk import Chunk
from spiketail.sources.container_logs import Unwrapper


def zstd_compress(data):
    zstd = __import__("compression" if sys.version_info >= (3, 14) else "backports", fromlist=["zstd"]).zstd
    return zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: True})


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstd_compress]
LOG = "".join(f"step {step} loss {random.Random(step).random()}\n" for step in range(4000)).encode()
SHORT = LOG[: LOG.index(b"step 40 ")]


def chunks(data, size):
    for start in range(0, len(data), size):
        more = start + size < len(data)
        yield Chunk(data[start : start + size], more=more, ended=not more, offset=start + size)


def unpack(data, size=1 << 19, into=None):
    """The text, the damage, and whether the archive was whole."""
    archive, text = Archive(), [] if into is None else into
    for chunk in chunks(data, size):
        archive.feed(chunk)
        while True:
            unpacked = archive.read(5000)
            assert len(unpacked.data) <= 5000
            text.append(unpacked.data)
            if archive.wants_input and unpacked.more == chunk.more:
                break
    return b"".join(text), archive.damage, archive.complete


def flipped(data, at):
    damaged = bytearray(data)
    damaged[at] ^= 0x10
    return bytes(damaged)


@pytest.mark.parametrize("pack", PACKERS)
@pytest.mark.parametrize("size", [1, 7, 1 << 19])
def test_members_padding_and_text_follow_one_another(pack, size):
    data = pack(SHORT) + pack(b"") + bytes(8) + b"Bye (for now)\n" + pack(b"50%") + b"CANCELLED\nB"
    assert is_archive(data[:size])
    assert unpack(data, size) == (SHORT + b"Bye (for now)\n50%\rCANCELLED\nB", None, True)


@pytest.mark.parametrize("pack", PACKERS)
def test_a_long_log(pack):
    assert unpack(pack(LOG) * 2) == (LOG * 2, None, True)


@pytest.mark.parametrize("start", [b"", b"step 1", b"BZ is no archive", b"(base) $"])
def test_text_is_no_archive(start):
    assert not is_archive(start)


def test_text_that_begins_like_an_archive_is_passed_through():
    assert is_archive(b"B")
    assert unpack(b"Batch 1 loss 2\n", 1) == (b"Batch 1 loss 2\n", None, True)


@pytest.mark.parametrize("at", range(-8, 0))
@pytest.mark.parametrize("size", [3, 1 << 19])
def test_a_bad_gzip_trailer_costs_no_text(at, size):
    damaged = flipped(gzip.compress(SHORT), at)
    assert unpack(damaged, size) == (SHORT, BAD_CHECKSUM, True)
    assert unpack(damaged + gzip.compress(LOG[:9000]), size) == (SHORT + LOG[:9000], BAD_CHECKSUM, True)


@pytest.mark.parametrize("pack", PACKERS[1:])
def test_nor_does_a_bad_trailer_of_another_kind(pack):
    assert unpack(flipped(pack(LOG), -3)) == (LOG, BAD_END, True)


def test_damage_that_turns_out_not_to_be_at_the_end_is_an_error():
    archive = Archive()
    archive.feed(Chunk(flipped(lzma.compress(SHORT), -3)))
    assert archive.read(1 << 19).data == SHORT
    archive.feed(Chunk(lzma.compress(SHORT)))
    with pytest.raises(InputError, match="damaged"):
        archive.read(1 << 19)


@pytest.mark.parametrize("pack", PACKERS)
def test_damage_within_is_an_error_after_the_text_before_it(pack):
    second, text = pack(LOG), []
    with pytest.raises(InputError, match=r"the archive is damaged \(.+\); copy it again"):
        unpack(pack(SHORT) + second[:10] + b"\xff" * 40 + second[50:] + pack(SHORT), into=text)
    assert b"".join(text).startswith(SHORT)


@pytest.mark.parametrize("pack", PACKERS)
def test_an_archive_that_is_cut_short_is_not_complete(pack):
    assert unpack(pack(SHORT) + pack(LOG)[:20]) == (SHORT, None, False)


def test_foreign_bytes_after_an_archive_are_left_out():
    assert unpack(gzip.compress(SHORT) + b"\x01\x02\x03\n" * 500, 1000) == (SHORT, FOREIGN_BYTES, True)


def test_a_python_built_without_a_library_says_so(monkeypatch):
    packed = lzma.compress(SHORT)
    monkeypatch.setitem(sys.modules, "lzma", None)
    with pytest.raises(InputError, match="xz -dc"):
        unpack(packed)


def unwrap(data, size):
    unwrapper = Unwrapper()
    return b"".join(unwrapper.unwrap(chunk).data for chunk in chunks(data, size))


def docker(text):
    record = {"log": text, "stream": "stdout", "time": "2026-03-01T10:00:00.123456789Z"}
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


@pytest.mark.parametrize("size", [1, 5, 1 << 19])
class TestContainerLogs:
    def test_docker(self, size):
        data = docker('\r 1%|█| {"loss": ') + docker("2.5}\n") + b"plain\n" + docker("last\n")[:-1]
        assert unwrap(data, size).decode() == '\r 1%|█| {"loss": 2.5}\nplain\nlast\n'

    def test_a_torn_docker_record_costs_only_itself(self, size):
        torn = docker("two\n")[:10] + docker("three\n")
        assert unwrap(docker("one\n") + torn + docker("four\n"), size) == b"one\n" + torn + b"four\n"

    def test_cri(self, size):
        records = ["stdout P loss 2", "stdout F .5", "stderr F ", "stderr F   File x"]
        data = "".join(f"2026-03-01T10:00:00.123456789+01:00 {record}\n" for record in records)
        assert unwrap(data.encode(), size) == b"loss 2.5\n\n  File x\n"

    @pytest.mark.parametrize(
        "log", [b'{"loss": 2}\n', b'{"log":"epoch 1","loss":2}\n', b"2026-03-01T10:00:00Z step 1\n", b"12", b"a\nb"]
    )
    def test_other_logs_are_left_alone(self, size, log):
        assert unwrap(log, size) == log


def test_only_a_plain_log_can_be_read_again_by_offset():
    assert Unwrapper().unwrap(Chunk(docker("a\n"), offset=70)).offset is None
    assert Unwrapper().unwrap(Chunk(b"plain", offset=5)) == Chunk(b"plain", offset=5)
