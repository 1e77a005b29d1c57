"""The names of the files that PyTorch's flight recorder writes. A dump does not say whose it is, but its name does."""

from __future__ import annotations

from .patterns import lazy_regex

# PyTorch adds the rank to a prefix, which is nccl_trace_rank_ or comm_lib_trace_rank_ unless the user sets another.
# torchtitan's is comm_trace/rank_ or comm_traces/rank_. A plain trace_0.json is more likely the profiler's.
_DUMP = lazy_regex(
    r"(?:(?:nccl|comm|comm_lib|fr|flight|recorder)_traces?(?:[-_/]rank)?_|trace(?:_rank)?_(?=[0-9]+\Z))"
    r"([0-9]{1,7})(?:\.(?:json|pkl|pickle))?\Z"
)


def dump_rank(path: str) -> int | None:
    """The global rank whose dump a file is. None for other files."""
    match = _DUMP.search(path)
    return int(match[1]) if match else None
