"""A probe's result in words, for the command and the app."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from ..series.formatting import number_ranges, printable
from .probe import Gpu, Probe, StackGroup, Worker, some

_FRAMES_SHOWN = 12


def describe(result: Probe) -> list[str]:
    """Lines that are safe to print."""
    workers = sum(len(group.workers) for group in result.groups)
    places = f", in {_counted(len(result.groups), 'place')}" if any(group.frames for group in result.groups) else ""
    lines = [f"Job {result.slurm_id}: {_counted(workers, 'process', 'processes')}{places}."]
    for group in result.groups:
        lines += ["", _who(group.workers), *(f"    {line}" for line in _where(group))]
    lines += ["", *_gpu_lines(result.gpus)] if result.gpus else []
    lines += ["", *result.notes] if result.notes else []
    return list(map(printable, lines))


def _who(workers: Sequence[Worker]) -> str:
    hosts = some(list(dict.fromkeys(worker.host for worker in workers)))
    ranks = [worker.rank for worker in workers if worker.rank is not None]
    if len(workers) == 1:
        return f"{f'rank {ranks[0]}' if ranks else 'a process'} on {hosts}, pid {workers[0].pid}"
    numbers = f" ({some(number_ranges(ranks))})" if ranks else ""
    return f"{len(workers):,} {'ranks' if len(ranks) == len(workers) else 'processes'}{numbers} on {hosts}"


def _where(group: StackGroup) -> list[str]:
    if not group.frames:
        return [f"no stack; asleep in the kernel's {group.kernel_wait}" if group.kernel_wait else "no stack"]
    lines = [f"{function} ({file}{f':{line}' if line else ''})" for function, file, line in group.frames]
    if len(lines) <= _FRAMES_SHOWN + 1:
        return lines
    # The user's own code is mostly among the outermost frames.
    half = _FRAMES_SHOWN // 2
    return [*lines[:half], f"... {len(lines) - 2 * half} more", *lines[-half:]]


def _gpu_lines(gpus: Sequence[Gpu]) -> Iterator[str]:
    """Idle GPUs come first: ranks that wait in a collective keep their GPUs busy, and the late one does not."""
    for label, group in groupby(sorted(gpus, key=_activity), key=_activity):
        members = list(group)
        names = some([f"{gpu.host}:{gpu.number}" for gpu in members])
        percents = [gpu.percent for gpu in members if gpu.percent is not None]
        used = [round(gpu.used_mib / 1024) for gpu in members if gpu.used_mib is not None]
        figures = [f"{_span(percents)}% use"] * bool(percents) + [f"{_span(used)} GiB"] * bool(used)
        yield f"{_counted(len(members), f'{label[1]} GPU')} ({names}): {', '.join(figures) or 'no figures'}"


def _activity(gpu: Gpu) -> tuple[int, str]:
    return (2, "other") if gpu.percent is None else (0, "idle") if gpu.percent < 10 else (1, "busy")


def _span(values: Sequence[int]) -> str:
    return "-".join(map(str, sorted({min(values), max(values)}))) if values else ""


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
