"""The files that logging tools write, made by hand."""

import os
import struct
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import masked_crc32c

EVENTS = "events.out.tfevents.1700000000.node.42.0"
LATER_EVENTS = "events.out.tfevents.1700000900.node.43.0"


def record(**fields):
    message = Event(wall_time=1.7e9 + fields.get("step", 0), **fields).SerializeToString()
    length = struct.pack("<Q", len(message))
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in (length, message))


def scalars(step, values):
    """The records of one step, a tag each."""
    summaries = (Summary(value=[Summary.Value(tag=tag, simple_value=value)]) for tag, value in values.items())
    return b"".join(record(step=step, summary=summary) for summary in summaries)


def event_file(steps, values):
    """`values` gives a step's tags and their values."""
    return record(file_version="brain.Event:2") + b"".join(scalars(step, values(step)) for step in steps)


def write(files, mtime=None):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        if mtime:
            os.utime(name, (mtime, mtime))
