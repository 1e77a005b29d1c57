"""Help for the tests of binary decoders."""

from parsing import Parsed
from spiketail.parsers import Parser


def feed_in_pieces(decoder, data, size):
    """The records and the notes, when the bytes arrive `size` at a time."""
    records = [record for start in range(0, len(data), size) for record in decoder.feed(data[start : start + size])]
    return records, decoder.notes


def read_files(*files, path="", size=1 << 20):
    """The batches of files that go through one parser, as those of one run do."""
    parser, batches = Parser(path=path), []
    for data in files:
        for start in range(0, len(data), size):
            batches += parser.feed(data[start : start + size])
            parser.fork().finish()
        parser.next_file()
    return batches + parser.finish()


def parse_files(*files, **options):
    return Parsed().add(read_files(*files, **options))


def settings_in(batches):
    return {name: value for batch in batches for name, value in batch.settings.items()}
