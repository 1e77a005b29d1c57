"""The `metrics/<key>` files of MLflow's file store."""

from __future__ import annotations

from .decoder import DAMAGED, Decoder, Record, Remark

_LONGEST_LINE = 4096


class MlflowDecoder(Decoder):
    """Each line is a time in milliseconds, a value and a step, and perhaps a data set's name."""

    def __init__(self, key: str) -> None:
        super().__init__()
        self._key = key
        self._has_steps = False

    def _decode(self, buffer: bytes, records: list[Record | Remark]) -> int:
        *lines, unfinished = buffer.split(b"\n")
        for line in lines:
            self._count += 1
            try:
                time, value, step = [*line.split(), b"0"][:3]  # before MLflow 1.0 there was no step
                record = Record(self._count, int(step[:18]), float(time) / 1000, {self._key: float(value)})
            except ValueError:
                if line.strip():
                    self._note(DAMAGED)
                continue
            # `log_metric` with no step writes 0 every time.
            self._has_steps |= record.step != 0
            records.append(record if self._has_steps else record._replace(step=self._count - 1))
        return len(buffer) - len(unfinished[:_LONGEST_LINE])
