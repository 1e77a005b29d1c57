"""Help for the tests of binary decoders."""


def feed_in_pieces(decoder, data, size):
    """The records and the notes, when the bytes arrive `size` at a time."""
    records = [record for start in range(0, len(data), size) for record in decoder.feed(data[start : start + size])]
    return records, decoder.notes
